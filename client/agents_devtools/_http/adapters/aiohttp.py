"""aiohttp's client. A request's bytes exist only once the session has built it."""

from contextvars import ContextVar
from types import ModuleType
from typing import Any

from agents_devtools._http.sending import begin, follow, followed
from agents_devtools._patching.integration import Function, Integration
from agents_devtools_protocol.wire.endpoints import may_be_call

_attempts: ContextVar[list[Any] | None] = ContextVar("agents_devtools_attempts", default=None)


def _built(request: Any) -> None:
    """A redirect builds another request, which is the same attempt."""
    attempts = _attempts.get()
    if attempts == [] and may_be_call(request.url.path):
        body = getattr(request.body, "_value", None)
        if attempt := begin(request.method, str(request.url), body, request.headers.get):
            attempts.append(attempt)


def _answered(attempt: Any, session: Any, response: Any, is_unpacked: bool | None) -> None:
    is_unpacked = session.auto_decompress if is_unpacked is None else is_unpacked
    encoding = None if is_unpacked else response.headers.get("content-encoding")
    attempt.answered(response.status, response.headers.get("content-type"), encoding)
    content = response.content
    if response._body is not None or content.at_eof():
        attempt.feed(response._body)
        attempt.end(True)
        return
    follow(attempt, content, response)
    content.on_eof(lambda: _end_if_read(content, attempt))


def _end_if_read(content: Any, attempt: Any) -> None:
    # Taking a chunk lets aiohttp go on parsing, and so reach the end before we have that chunk.
    if content.at_eof() and not attempt.is_reading:
        attempt.end(True)


def _taking(original: Function) -> Function:
    def take(self: Any, *args: Any) -> Any:
        if (attempt := followed.get(id(self))) is None:
            return original(self, *args)
        attempt.is_reading = True
        try:
            chunk = original(self, *args)
        finally:
            attempt.is_reading = False
        attempt.feed(chunk)
        _end_if_read(self, attempt)
        return chunk

    return take


def _broken(content: Any, error: Any, *_: Any) -> None:
    if (attempt := followed.get(id(content))) is not None:
        attempt.end(False, error if isinstance(error, BaseException) else None)


def _closing(response: Any) -> None:
    if (attempt := followed.get(id(response.content))) is not None:
        attempt.closed()


def install(integration: Integration, aiohttp: ModuleType) -> None:
    built, answered = integration.guard(_built), integration.guard(_answered)

    def building(original: Function) -> Function:
        def build(self: Any, *args: Any, **kwargs: Any) -> None:
            original(self, *args, **kwargs)
            built(self)

        return build

    def requesting(original: Function) -> Function:
        async def request(self: Any, *args: Any, **kwargs: Any) -> Any:
            attempts: list[Any] = []
            outer = _attempts.get()
            _attempts.set(attempts)
            try:
                response = await original(self, *args, **kwargs)
                if attempts:
                    answered(attempts[0], self, response, kwargs.get("auto_decompress"))
                return response
            except BaseException as error:
                if attempts:
                    attempts[0].end(False, error)
                raise
            finally:
                attempts[:] = [None]
                _attempts.set(outer)

        return request

    integration.patch(aiohttp.ClientSession, "_request", requesting)
    integration.patch(aiohttp.ClientRequest, "__init__", building)
    integration.patch(aiohttp.StreamReader, "_read_nowait_chunk", _taking)
    integration.before(aiohttp.StreamReader, "set_exception", _broken)
    integration.before(aiohttp.ClientResponse, "release", _closing)
    integration.before(aiohttp.ClientResponse, "close", _closing)
