"""Find the address of a collector, and check whether one is running there."""

import _socket  # importing `socket` and `urllib` would use a fifth of `run`'s start-up budget
import os

_DEFAULT_URL = "http://127.0.0.1:4111"  # copied from the protocol package, which imports `typing`
_ANSWER_SECONDS, _PATIENT_SECONDS = 3, 10
_LONGEST_ANSWER = 1 << 20

TAKEN = "it belongs to another `run`"


class Address:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self.token = token
        self._loan: _socket.socket | None = None

    @classmethod
    def expected(cls, port: int | None, token: str | None) -> "Address":
        """Take the address from the flags, or else from the environment as the client does."""
        given = os.environ.get("AGENTS_DEVTOOLS_URL", "").strip() or _DEFAULT_URL
        url, _, query = (given if port is None else f"127.0.0.1:{port}").partition("?")
        if query and not token:
            from urllib.parse import parse_qsl

            token = dict(parse_qsl(query)).get("token")
        url = url if "://" in url else f"http://{url}"
        token = token or os.environ.get("AGENTS_DEVTOOLS_TOKEN", "")
        return cls(url.rstrip("/").removesuffix("/ingest"), token)

    def borrow(self) -> str | None:
        """Return why events cannot be sent here, or None if they can. On success the connection
        stays open, which keeps alive a collector that another `run` started."""
        answer = self._ask("GET /api/status", "Agents-Devtools-Borrow: 1\r\n")  # see `web/app.py`
        status = answer[9:12]
        # A collector that only shows files has no `recording` field.
        if status == b"200" and b'"recording":' in answer:
            return None
        self.give_back()
        if status == b"401":
            return "it refuses the token" if self.token else "it needs a token"
        if status == b"409":
            return TAKEN
        return "what answers there does not collect" if answer else "nothing answers there"

    def tell(self, launch: str, news: str, body: bytes) -> bytes | None:
        """Tell `web/launches.py` that a launch has begun or ended, and return its answer. The
        connection stays open, so that the session ends if we are killed."""
        answer = self._ask(f"POST /api/launches/{launch}/{news}", "", body)
        return answer.partition(b"\r\n\r\n")[2] if answer[9:12] == b"200" else None

    def give_back(self) -> None:
        if self._loan:
            self._loan.close()
            self._loan = None

    def _ask(self, what: str, headers: str, body: bytes = b"") -> bytes:
        try:
            return self._exchange(what, f"{headers}Content-Length: {len(body)}\r\n", body)
        except (OSError, ValueError, OverflowError):
            return b""

    def _exchange(self, what: str, headers: str, body: bytes) -> bytes:
        scheme, _, rest = self.url.partition("://")
        authority, slash, path = rest.partition("/")
        authority = authority.rpartition("@")[2]
        host, colon, port = authority.rpartition(":")
        if not colon or "]" in port:
            host, port = authority, "443" if scheme == "https" else "80"
        request = f"{what.replace(' ', f' {slash}{path}')} HTTP/1.0\r\nHost: {authority}\r\n"
        request += f"Connection: keep-alive\r\n{headers}"
        request += f"Authorization: Bearer {self.token}\r\n" * bool(self.token)
        self._loan = self._loan or _connect(host.strip("[]"), int(port), scheme == "https")
        if body:  # a busy collector must not lose a session, or mistake one answer for the next
            self._loan.settimeout(_PATIENT_SECONDS)
        self._loan.sendall(request.encode() + b"\r\n" + body)
        answer = b""
        while not _is_whole(answer) and (more := self._loan.recv(65536)):
            answer += more
        return answer


def _is_whole(answer: bytes) -> bool:
    head, has_body, body = answer.partition(b"\r\n\r\n")
    length = head.lower().partition(b"\r\ncontent-length:")[2].partition(b"\r\n")[0]
    return len(answer) >= _LONGEST_ANSWER or bool(has_body and length and len(body) >= int(length))


def _connect(host: str, port: int, is_secure: bool) -> _socket.socket:
    if host == "127.0.0.1" and not is_secure:
        direct = _socket.socket()
        direct.settimeout(_ANSWER_SECONDS)
        if code := direct.connect_ex((host, port)):
            direct.close()
            raise OSError(code)
        return direct
    import socket

    opened = socket.create_connection((host, port), _ANSWER_SECONDS)
    if not is_secure:
        return opened
    import ssl

    return ssl.create_default_context().wrap_socket(opened, server_hostname=host)
