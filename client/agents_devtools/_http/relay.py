"""In a re-run, take model calls to the collector's relay. Only a re-run imports this.

Unlike the rest of the client it fails closed: a call that cannot be taken there raises, and does
not go to the provider.
"""

import os
import socket
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from msgspec import DecodeError, Struct, json

from agents_devtools._delivery.emitter import OFF
from agents_devtools._http import sockets
from agents_devtools._http.retry_scope import marks, open_scope
from agents_devtools._patching import children
from agents_devtools._patching.frameworks import HTTP_LIBRARIES
from agents_devtools._patching.imports import when_imported
from agents_devtools._patching.integration import Integration
from agents_devtools_protocol import RELAY_VARIABLE
from agents_devtools_protocol.offline.fence import FENCE_VARIABLE, REPLACED_VARIABLE, Fence
from agents_devtools_protocol.wire.endpoints import may_be_call
from agents_devtools_protocol.wire.retries import is_retry

_ANSWER_SECONDS = 60

_url: str | None = None  # "" once a test has ended
_fence: Fence | None = None  # only with nothing live
_is_guarding = False
_inherited: dict[str, str] = {}  # our variables, which no child may be without


class _Answer(Struct):
    ticket: str | None
    marks: dict[str, Any]
    forwards: bool
    is_provider: bool


class Ticket(NamedTuple):
    text: str
    port: int
    forwards: bool  # to the provider, and so needs the request's body

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port))

    def url_for(self, url: str) -> str:
        return urlsplit(url)._replace(scheme="http", netloc=f"127.0.0.1:{self.port}").geturl()


def point_at(url: str) -> None:
    """With "", model calls go their own way again."""
    global _url, _fence, _is_guarding, _inherited
    is_first, _url = _url is None, url
    given = os.environ.get(FENCE_VARIABLE) if url else None
    _fence = json.decode(given, type=Fence) if given else None
    ours = (name for name in os.environ if name.lstrip("_").startswith("AGENTS_DEVTOOLS"))
    _inherited = {name: os.environ[name] for name in ours} if url else {}
    _restore_own_variables()
    if is_first:
        children.pass_on(_variables_for_child)
    children.refresh()
    with ExitStack() as each:  # one that does not fit must not leave the others as they are
        for name, kind in reversed(HTTP_LIBRARIES.items()) if is_first else ():
            each.callback(when_imported, name, partial(_install, kind))
        if _fence and not _is_guarding:
            _is_guarding = True
            sockets.guard(Integration("relay", "", OFF).patch, _check_connection)


def follow_the_environment() -> None:
    if _url is None and (url := os.environ.get(RELAY_VARIABLE)):
        point_at(url)


def _install(kind: str, module: ModuleType) -> None:
    try:
        libraries = import_module(f"{__package__}.libraries")
        getattr(libraries, f"of_{kind}")(Integration("relay", "", OFF).patch, module)
    except Exception as error:
        message = f"agents-devtools cannot replay through this version of {module.__name__}"
        raise RuntimeError(message) from error


def _restore_own_variables() -> None:
    """Python's requests are checked here, so they need not go through the fence's proxy. Native
    code still gets it, by `children.py`. A variable that a shell has set meanwhile stays."""
    for name, (ours, own) in json.decode(os.environ.pop(REPLACED_VARIABLE, "{}")).items():
        if os.environ.get(name) == ours:
            del os.environ[name]
            os.environ.update({} if own is None else {name: own})


def _variables_for_child(own: Mapping[str, str]) -> dict[str, str]:
    """Also for one with an environment of its own, or its calls would reach the provider."""
    ours = {name: own.get(name, value) for name, value in _inherited.items()}
    return ours | (_fence.variables_for(own) if _fence else {})


def _check_connection(url: str) -> None:
    if _fence is None or not _fence.covers(url) or urlsplit(url).port == urlsplit(_url).port:
        return
    with suppress(ConnectionError):
        _ask({"method": "CONNECT", "url": url})  # which counts the miss
    message = f"agents-devtools: {url.removeprefix('//')} is closed in an offline replay"
    raise ConnectionRefusedError(message)


def is_wanted(url: str) -> bool:
    """Whether to ask the relay about a request."""
    is_call = bool(_url) and may_be_call(url.partition("?")[0])
    return is_call or (_fence is not None and _fence.covers(url))


def ticket_for(
    method: str, url: str, body: object, header: Callable[[str], Any], is_again: bool = False
) -> Ticket | None:
    """None if the request is to go its own way. Raises ConnectionError if the relay has gone."""
    question = {"method": method, "url": url}
    if (scope := open_scope()) is not None:
        is_again, scope.has_asked = is_again or scope.has_asked, True
    question |= {"retry": "1"} if is_again or is_retry(header) else {}
    content = body.encode(errors="replace") if isinstance(body, str) else body
    marks.set(None)
    answer = _ask(question, bytes(content) if isinstance(content, bytes | bytearray) else b"")
    marks.set(answer.marks)
    if answer.is_provider and _fence:
        _fence.enclose(url)
    return (
        Ticket(answer.ticket, urlsplit(_url or "").port or 0, answer.forwards)
        if answer.ticket
        else None
    )


def _ask(question: dict[str, str], content: bytes = b"") -> _Answer:
    relay = urlsplit(_url or "")
    head = f"POST {relay.path}?{urlencode(question)} HTTP/1.0\r\nContent-Length: {len(content)}"
    try:
        with socket.create_connection((b"127.0.0.1", relay.port), _ANSWER_SECONDS) as connection:  # type: ignore[arg-type]
            connection.sendall(f"{head}\r\n\r\n".encode() + content)
            with connection.makefile("rb") as reply:
                return json.decode(reply.read().partition(b"\r\n\r\n")[2], type=_Answer)
    except (OSError, DecodeError) as error:
        message = "The collector of this re-run does not answer, so the model call was not sent"
        raise ConnectionError(message) from error
