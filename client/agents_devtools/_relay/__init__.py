"""In a re-run, take model calls to the collector's relay. Only a re-run imports this.

Unlike the rest of the client it fails closed: a call that cannot be taken there raises, and does
not go to the provider.
"""

import os
import socket
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from msgspec import DecodeError, json

from agents_devtools._emitter import OFF
from agents_devtools._frameworks import HTTP_LIBRARIES
from agents_devtools._imports import when_imported
from agents_devtools._integration import Integration
from agents_devtools.integrations._wire._scope import marks, open_scope
from agents_devtools_protocol import RELAY_VARIABLE
from agents_devtools_protocol.wire.endpoints import may_be_call
from agents_devtools_protocol.wire.retries import is_retry

_ANSWER_SECONDS = 60

_url: str | None = None  # "" once a test has ended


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
    global _url
    is_first, _url = _url is None, url
    with ExitStack() as each:  # one that does not fit must not leave the others as they are
        for name, kind in reversed(HTTP_LIBRARIES.items()) if is_first else ():
            each.callback(when_imported, name, partial(_install, kind))


def follow_the_environment() -> None:
    if _url is None and (url := os.environ.get(RELAY_VARIABLE)):
        point_at(url)


def _install(kind: str, module: ModuleType) -> None:
    try:
        libraries = import_module(f"{__name__}.libraries")
        getattr(libraries, f"of_{kind}")(Integration("relay", "", OFF).patch, module)
    except Exception as error:
        message = f"agents-devtools cannot replay through this version of {module.__name__}"
        raise RuntimeError(message) from error


def is_wanted(url: str) -> bool:
    return bool(_url) and may_be_call(url.partition("?")[0])


def ticket_for(
    method: str, url: str, body: object, header: Callable[[str], Any], is_again: bool = False
) -> Ticket | None:
    """None if the request is to go its own way. Raises ConnectionError if the relay has gone."""
    relay = urlsplit(_url or "")
    question = {"method": method, "url": url}
    if (scope := open_scope()) is not None:
        is_again, scope.has_asked = is_again or scope.has_asked, True
    question |= {"retry": "1"} if is_again or is_retry(header) else {}
    content = body.encode(errors="replace") if isinstance(body, str) else body
    content = content if isinstance(content, bytes | bytearray) else b""
    head = f"POST {relay.path}?{urlencode(question)} HTTP/1.0\r\nContent-Length: {len(content)}"
    marks.set(None)
    try:
        with socket.create_connection(("127.0.0.1", relay.port), _ANSWER_SECONDS) as connection:
            connection.sendall(f"{head}\r\n\r\n".encode() + content)
            with connection.makefile("rb") as reply:
                answer = json.decode(reply.read().partition(b"\r\n\r\n")[2])
        marks.set(answer["marks"])
    except (OSError, DecodeError, KeyError) as error:
        message = "The collector of this re-run does not answer, so the model call was not sent"
        raise ConnectionError(message) from error
    return (
        Ticket(answer["ticket"], relay.port or 0, answer["forwards"]) if answer["ticket"] else None
    )
