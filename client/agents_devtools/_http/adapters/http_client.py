"""http.client, which carries urllib, urllib3, requests and botocore.

Those read a response in many ways, all of which go through its file. So that is where we listen.
"""

from collections.abc import Callable
from io import BytesIO
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from agents_devtools._http.adapters.sdks import scoped
from agents_devtools._http.addresses import url_at
from agents_devtools._http.sending import begin
from agents_devtools._patching.integration import Function, Integration
from agents_devtools_protocol.wire.endpoints import may_be_call

_awaited: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # by connection


class _BodyDecoder:
    """Takes the body out of HTTP/1.1's framing, and knows when it is whole."""

    def __init__(self, attempt: Any, response: Any) -> None:
        self.attempt = attempt
        self._is_chunked = bool(response.chunked)
        self._left: int | None = 0 if self._is_chunked else response.length
        self._line = b""

    def take(self, data: bytes, is_eof: bool) -> None:
        place = 0
        while place < len(data):
            if self._left is None or self._left > 0:
                chunk = data[place:] if self._left is None else data[place : place + self._left]
                place += len(chunk)
                self.attempt.feed(chunk)
                self._left = self._left and self._left - len(chunk)
                if self._left == 0 and not self._is_chunked:
                    self.attempt.end(True)
                    return
            else:
                end = data.find(b"\n", place) + 1 or len(data)
                self._line, place = self._line + data[place:end], end
                if self._line.endswith(b"\n"):
                    size, self._line = self._line.partition(b";")[0].strip(), b""
                    self._left = int(size, 16) if size else 0
                    if size and not self._left:
                        self.attempt.end(True)
                        return
        if is_eof:
            is_whole = self._left is None
            cut = ConnectionError("The connection closed before the reply was complete")
            self.attempt.end(is_whole, None if is_whole else cut)


class _FileTee:
    """Puts its methods on a response's file, which so stays the object that it was."""

    def __init__(self, file: Any, body: _BodyDecoder, take: Callable[[bytes, bool], None]) -> None:
        self._file, self._attempt, self._take = file, body.attempt, take
        self._read, self._read1, self._readline = file.read, file.read1, file.readline
        self._readinto, self._close = file.readinto, file.close
        file.read, file.read1, file.readline = self.read, self.read1, self.readline
        file.readinto, file.close = self.readinto, self.close

    def _through(self, read: Function, argument: Any) -> Any:
        try:
            return read(argument)
        except BaseException as error:
            self._attempt.end(False, error)
            raise

    def read(self, size: int | None = -1) -> Any:
        data = self._through(self._read, size)
        if data is not None:
            self._take(data, size is None or size < 0 or len(data) < size)
        return data

    def read1(self, size: int = -1) -> Any:
        data = self._through(self._read1, size)
        self._take(data, not data and size != 0)
        return data

    def readline(self, size: int | None = -1) -> Any:
        data = self._through(self._readline, size)
        self._take(data, not data and size != 0)
        return data

    def readinto(self, buffer: Any) -> Any:
        size = self._through(self._readinto, buffer)
        if size is not None:
            self._take(bytes(memoryview(buffer)[:size]), not size and len(buffer) > 0)
        return size

    def close(self) -> None:
        """A response closes its file, at the latest when it is freed. That ends the cycle here."""
        file = self._file
        try:
            del file.read, file.read1, file.readline, file.readinto, file.close
        except AttributeError:  # it has been closed before
            pass
        self._attempt.closed()
        self._close()


def _begin(
    connection: Any,
    method: str,
    url: str,
    body: Any = None,
    headers: Any = None,
    *_: Any,
    **__: Any,
) -> Any:
    if not may_be_call(url.partition("?")[0]) or connection in _awaited:
        return None
    given = {name.lower(): value for name, value in (headers or {}).items()}
    if (attempt := begin(method, url_at(connection, url), body, given.get)) is not None:
        _awaited[connection] = attempt
    return attempt


def _beginning(integration: Integration, skipped: int) -> Callable[[Function], Function]:
    """The connection is the argument after `skipped` others."""
    begin, from_memory = integration.guard(_begin), integration.guard(_answered_from_memory)

    def wrap(original: Function) -> Function:
        def request(*args: Any, **kwargs: Any) -> Any:
            if (attempt := begin(*args[skipped:], **kwargs)) is None:
                return original(*args, **kwargs)
            try:
                with attempt:
                    response = original(*args, **kwargs)
            except BaseException:
                _awaited.pop(args[skipped], None)
                raise
            if response is not None and _awaited.pop(args[skipped], None):
                from_memory(attempt, response)
            return response

        return request

    return wrap


def _answered_from_memory(attempt: Any, response: Any) -> None:
    """vcrpy puts a connection of its own into urllib3, and answers from memory."""
    header = response.headers.get
    attempt.answered(response.status, header("content-type"), header("content-encoding"))
    if isinstance(content := getattr(response, "_content", None), BytesIO):
        attempt.feed(content.getvalue())
    attempt.end(True)


def install(integration: Integration, module: ModuleType) -> None:
    if module.__name__ != "http.client":
        # urllib3 connects before it asks, and a failure to connect is part of the call.
        integration.patch(module.HTTPConnectionPool, "_make_request", _beginning(integration, 1))
        scoped(integration, module.HTTPConnectionPool, "urlopen")
        return

    @integration.guard
    def follow(attempt: Any, response: Any) -> None:
        header = response.getheader
        attempt.answered(response.status, header("content-type"), header("content-encoding"))
        if response.fp is None or response.length == 0:
            attempt.end(True)
        else:
            body = _BodyDecoder(attempt, response)
            _FileTee(response.fp, body, integration.guard(body.take))

    def responding(original: Function) -> Function:
        def getresponse(self: Any, *args: Any, **kwargs: Any) -> Any:
            if not _awaited or (attempt := _awaited.pop(self, None)) is None:
                return original(self, *args, **kwargs)
            with attempt:
                response = original(self, *args, **kwargs)
            follow(attempt, response)
            return response

        return getresponse

    integration.patch(module.HTTPConnection, "request", _beginning(integration, 0))
    integration.patch(module.HTTPConnection, "getresponse", responding)
