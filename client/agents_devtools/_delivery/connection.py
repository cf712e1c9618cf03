"""One kept-open HTTP connection to the collector.

It uses a bare socket because programs instrument, mock and proxy `http.client`, which would put our
traffic in the agent's own traces. Proxy variables are never read.
"""

import os
import socket
from time import monotonic
from typing import Any
from urllib.parse import quote, urlsplit

from agents_devtools_protocol import ATTEMPT_HEADER

_ATTEMPT = ATTEMPT_HEADER.encode()
_NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)
_LONGEST_RESPONSE = 1024 * 1024
# The system's buffers fill within this time, so a later write shows that the collector is reading.
_BUFFERING_SECONDS = 0.3

Response = tuple[int, float]  # the status, and the seconds to wait before another try


class HttpConnection:
    """Posts batches to one endpoint. Used by one thread at a time."""

    def __init__(self, endpoint: str) -> None:
        """Raises ValueError if `endpoint` is not an HTTP URL."""
        url = urlsplit(endpoint if "://" in endpoint else f"http://{endpoint}")
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError(endpoint)
        path = url.path.rstrip("/").removesuffix("/ingest") + "/ingest"
        token = os.environ.get("AGENTS_DEVTOOLS_TOKEN")
        query = url.query or (token and f"token={quote(token)}")
        target = f"{path}?{query}" if query else path
        authority = url.netloc.rpartition("@")[2]
        self.url = f"{url.scheme}://{authority}{target}"
        self.given_url = self.url if url.query else self.url.partition("?")[0]  # without the token
        self.is_loopback = url.hostname in ("localhost", "::1") or url.hostname.startswith("127.")
        self.peer: tuple[int, Any] | None = None  # the family and address last connected to
        self.progress = 0  # rises whenever the collector takes a batch, or part of a large one
        self.has_answered = False
        self.silent_at: float | None = None  # when we last gave up waiting for the collector
        self._host = url.hostname
        self._port = url.port or (443 if url.scheme == "https" else 80)
        self._head = (
            f"POST {target} HTTP/1.1\r\nHost: {authority}\r\n"
            "Content-Type: application/json\r\nContent-Length: "
        ).encode("ascii")
        self._socket: socket.socket | None = None
        self._inode = 0
        self._unanswered: list[bytes] | None = None
        self._attempts = 0
        self._tls = None
        if url.scheme == "https":
            import ssl  # slow to import, and rarely needed

            self._tls = ssl.create_default_context()

    @property
    def is_open(self) -> bool:
        return self._socket is not None

    def post(self, body: list[bytes], timeout: float) -> Response:
        """Send `body` and read the answer. Raises OSError or ValueError if there is none."""
        deadline = monotonic() + timeout
        if body is not self._unanswered:
            self._unanswered, self._attempts = body, 0
        if (sock := self._own_socket()) is not None:
            try:
                return self._exchange(sock, body, deadline)
            except ConnectionError:
                pass  # the collector has restarted; it recognises a repeated batch by its counter
        return self._exchange(self._connect(timeout), body, deadline)

    def post_without_waiting(self, body: bytes, timeout: float) -> None:
        """Send a small body on a connection of its own, and read no answer. Any thread may call
        it. Raises OSError."""
        if self.peer is None:
            return
        family, address = self.peer
        opened = socket.socket(family)
        try:
            opened.settimeout(timeout)
            opened.connect(address)
            if self._tls is not None:
                opened = self._tls.wrap_socket(opened, server_hostname=self._host)
            request = self._head + b"%d\r\n\r\n%b" % (len(body), body)
            opened.sendall(request, 0 if self._tls else _NO_SIGPIPE)
        finally:
            opened.close()

    def is_alive(self) -> bool:
        """Whether the collector still holds its end. Does not wait."""
        try:
            if (sock := self._own_socket()) is not None:
                sock.settimeout(0)
                sock.recv(1)
        except OSError as error:
            if isinstance(error, BlockingIOError) or type(error).__name__ == "SSLWantReadError":
                return True
        self.close()
        return False

    def close(self) -> None:
        sock, self._socket = self._own_socket(), None
        if sock is not None:
            try:
                sock.close()
            except OSError:
                pass

    def _own_socket(self) -> socket.socket | None:
        """A daemonizing program closes every descriptor, so ours may now be one of its files."""
        if (sock := self._socket) is not None and _inode_of(sock) != self._inode:
            sock.detach()
            self._socket = None
        return self._socket

    def _connect(self, timeout: float) -> socket.socket:
        # Passing the host as bytes avoids importing the IDNA codec on a background thread.
        address = (self._host.encode("ascii"), self._port)
        opened = socket.create_connection(address, timeout)  # type: ignore[arg-type]
        self._socket, self._inode = opened, _inode_of(opened)
        self.peer = opened.family, opened.getpeername()
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls is not None:
            self._socket = None
            self._socket = opened = self._tls.wrap_socket(opened, server_hostname=self._host)
        return opened

    def _exchange(self, sock: socket.socket, body: list[bytes], deadline: float) -> Response:
        self._attempts += 1
        head = self._head + b"%d\r\n%b: %d\r\n\r\n" % (
            sum(map(len, body)),
            _ATTEMPT,
            self._attempts,
        )
        try:
            self._write(sock, [head + body[0], *body[1:]], deadline)
            status, retry_after = self._read_response(sock, deadline)
            if status < 300:
                self._unanswered, self.has_answered, self.silent_at = None, True, None
                self.progress += 1
            return status, retry_after
        except BaseException:
            self.close()
            raise

    def _write(self, sock: socket.socket, parts: list[bytes], deadline: float) -> None:
        buffered_at = monotonic() + _BUFFERING_SECONDS
        for part in parts:
            rest = memoryview(part)
            while rest:
                sock.settimeout(_time_left(deadline))
                rest = rest[sock.send(rest, 0 if self._tls else _NO_SIGPIPE) :]
                if self.has_answered and monotonic() > buffered_at:
                    self.progress += 1

    def _read_response(self, sock: socket.socket, deadline: float) -> Response:
        received = b""
        while b"\r\n\r\n" not in received:
            received = _receive_more(sock, received, deadline)
        head, _, body = received.partition(b"\r\n\r\n")
        status_line, *lines = head.lower().split(b"\r\n")
        status = int(status_line[9:12])
        headers = {name: value.strip() for name, _, value in (x.partition(b":") for x in lines)}
        length = b"0" if status == 204 else headers.get(b"content-length")
        while length is not None and len(body) < int(length):
            body = _receive_more(sock, body, deadline)
        if length is None or headers.get(b"connection") == b"close":
            self.close()
        wait = headers.get(b"retry-after", b"")
        return status, float(wait) if wait.isdigit() else 0.0


def _inode_of(sock: socket.socket) -> int:
    try:
        return os.fstat(sock.fileno()).st_ino
    except OSError:  # the program closed it, or this is Windows, where a socket is not a file
        return 0


def _time_left(deadline: float) -> float:
    if (left := deadline - monotonic()) <= 0:
        raise TimeoutError
    return left


def _receive_more(sock: socket.socket, received: bytes, deadline: float) -> bytes:
    if len(received) > _LONGEST_RESPONSE:
        raise ValueError("not a collector's response")
    sock.settimeout(_time_left(deadline))
    if not (more := sock.recv(65536)):
        raise ConnectionResetError
    return received + more
