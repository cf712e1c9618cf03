"""Take model calls and tools to the collector's relay. Only a replay imports this module.

Unlike the rest of the client it fails closed: a call that cannot reach the relay raises, and does
not go to the provider. Only a live run under `--break` then goes on by itself.
"""

import os
import socket
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from msgspec import DecodeError, Struct, convert, json

from agents_devtools._delivery.emitter import OFF
from agents_devtools._http import sockets
from agents_devtools._http.request import Request, is_decided, replay_marks
from agents_devtools._http.retry_scope import open_scope
from agents_devtools._patching import children, own_variables
from agents_devtools._patching.frameworks import HTTP_ADAPTERS
from agents_devtools._patching.imports import when_imported
from agents_devtools._patching.integration import Integration
from agents_devtools._program.serving import Server, last_number
from agents_devtools_protocol import RELAY_VARIABLE
from agents_devtools_protocol.hold import BREAKS_LIVE, Hold
from agents_devtools_protocol.offline.fence import FENCE_VARIABLE, Fence
from agents_devtools_protocol.wire import retries
from agents_devtools_protocol.wire.endpoints import may_be_call

_ANSWER_SECONDS = 60
_GONE = "The collector of this re-run does not answer, so the model call was not sent"


class _Answer(Struct):
    ticket: str | None = None
    marks: dict[str, Any] = {}
    forwards: bool = False
    is_provider: bool = False
    hold: Hold | None = None


class Ticket(NamedTuple):
    """Says that the relay will answer a request, which must carry `text` in a header."""

    text: str
    port: int
    forwards: bool  # the relay will pass the request to the provider, so it needs the body

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port))

    def url_for(self, url: str) -> str:
        return urlsplit(url)._replace(scheme="http", netloc=f"127.0.0.1:{self.port}").geturl()


class Relay:
    """This process's side of the relay. The adapters ask it where each request should go."""

    def __init__(self) -> None:
        self.patch = Integration("relay", "", OFF).patch
        self.url: str | None = None  # None until a replay begins, and "" after a test's has ended
        self._fence: Fence | None = None  # set only when no call may go live
        self._guards_sockets = False
        self.tools = Server(self._post)
        self._inherited: dict[str, str] = {}  # our variables, which every child must get

    def point_at(self, url: str) -> None:
        """With "", model calls go to their providers again."""
        is_first, self.url = self.url is None, url
        given = os.environ.get(FENCE_VARIABLE) if url else None
        self._fence = json.decode(given, type=Fence) if given else None
        own_variables.restore()  # first, so that the fence has the last word on a child's
        ours = (name for name in os.environ if name.lstrip("_").startswith("AGENTS_DEVTOOLS"))
        self._inherited = {name: os.environ[name] for name in ours} if url else {}
        if is_first:
            children.pass_on(self._variables_for_child)
        children.refresh()
        self.tools.start(url.endswith(BREAKS_LIVE)) if url else self.tools.stop()
        with ExitStack() as each:  # if one library cannot be patched, the others still must be
            for name, adapter in reversed(HTTP_ADAPTERS.items()) if is_first else ():
                each.callback(when_imported, name, partial(self._reroute, adapter))
            if is_first:
                each.callback(when_imported, "subprocess", self._stand_in)
            if self._fence and not self._guards_sockets:
                self._guards_sockets = True
                sockets.guard(self.patch, self._check_connection)

    def wants(self, url: str) -> bool:
        """Whether a request to `url` needs `ticket_for` before it may be sent."""
        if is_decided.get():
            return False
        is_call = bool(self.url) and may_be_call(url.partition("?")[0])
        return is_call or (self._fence is not None and self._fence.covers(url))

    def ticket_for(self, request: Request, is_retry: bool = False) -> Any:
        """A `Ticket`, a `HeldCall`, or None if the request goes live. Raises ConnectionError if the
        relay has gone."""
        question = {"method": request.method, "url": request.url}
        if (scope := open_scope()) is not None:
            is_retry, scope.has_asked_relay = is_retry or scope.has_asked_relay, True
        question |= {"retry": "1"} if is_retry or retries.is_retry(request.header) else {}
        question |= {"follows": str(follows)} if (follows := last_number.get()) else {}
        replay_marks.set(None)
        answer = self._ask(question, request.body or b"")
        if answer.hold is None:
            return self._ticket_in(request, answer)
        from agents_devtools._http.held_call import HeldCall

        def ticket_in(given: object) -> Ticket | None:
            return self._ticket_in(request, convert(given, _Answer) if given else self._gone(None))

        return HeldCall(answer.hold, request, ticket_in)

    def _ticket_in(self, request: Request, answer: _Answer) -> Ticket | None:
        self.tools.check_hooks(answer.marks.get("tools", {}))
        replay_marks.set(answer.marks)
        if "number" in answer.marks:
            last_number.set(answer.marks["number"])
        if answer.is_provider and self._fence:
            self._fence.enclose(request.url)
        port = urlsplit(self.url or "").port or 0
        return Ticket(answer.ticket, port, answer.forwards) if answer.ticket else None

    def _reroute(self, adapter: str, module: ModuleType) -> None:
        try:
            import_module(f"agents_devtools.{adapter}").reroute(self, module)
        except Exception as error:
            message = f"agents-devtools cannot replay through this version of {module.__name__}"
            raise RuntimeError(message) from error

    def _stand_in(self, subprocess: ModuleType) -> None:
        import_module("agents_devtools._program.stand_in").install(self.patch, subprocess)

    def _variables_for_child(self, own: Mapping[str, str]) -> dict[str, str]:
        """A child with an environment of its own gets them too, or its calls would go live."""
        ours = {name: own.get(name, value) for name, value in self._inherited.items()}
        return ours | (self._fence.variables_for(own) if self._fence else {})

    def _check_connection(self, url: str) -> None:
        is_closed = self._fence is not None and self._fence.covers(url)
        if is_closed and urlsplit(url).port != urlsplit(self.url).port:
            with suppress(ConnectionError):
                self._ask({"method": "CONNECT", "url": url})  # so that the relay counts the miss
            message = f"agents-devtools: {url.removeprefix('//')} is closed in an offline replay"
            raise ConnectionRefusedError(message)

    def _ask(self, question: dict[str, str], content: bytes = b"") -> _Answer:
        try:
            return json.decode(self._post(question, content), type=_Answer)
        except (OSError, DecodeError) as error:
            return self._gone(error)

    def _gone(self, cause: Exception | None) -> _Answer:
        if not self.tools.fails_open:
            raise ConnectionError(_GONE) from cause
        return _Answer()

    def _post(self, question: dict[str, str], content: bytes) -> bytes:
        url = urlsplit(self.url or "")
        head = f"POST {url.path}?{urlencode(question)} HTTP/1.0\r\nContent-Length: {len(content)}"
        with socket.create_connection((b"127.0.0.1", url.port), _ANSWER_SECONDS) as sock:  # type: ignore[arg-type]
            sock.sendall(f"{head}\r\n\r\n".encode() + content)
            with sock.makefile("rb") as reply:
                return reply.read().partition(b"\r\n\r\n")[2]


_relay = Relay()
point_at, tools = _relay.point_at, _relay.tools


def follow_the_environment() -> None:
    if _relay.url is None and (url := os.environ.get(RELAY_VARIABLE)):
        point_at(url)
