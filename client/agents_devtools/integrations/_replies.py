"""Read a model's reply from the bytes that its client reads, as and when the client does.

The caller keeps the client's own response and stream objects, and nothing is read ahead.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self
from weakref import WeakMethod

from agents_devtools._integration import Integration
from agents_devtools.integrations._manual_span import ModelCall, known
from agents_devtools.integrations._messages import Message, assistant, decoded, tool_call

_TAPPED = ("iter_bytes", "aiter_bytes", "close", "aclose")


class Reply:
    """What a model has answered so far."""

    def __init__(self) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.calls: dict[object, tuple[Any, Any, list[str]]] = {}  # id, name, argument pieces
        self.fields: dict[str, Any] = {}
        self.error: object = None
        self.is_over = False

    def note(self, **fields: Any) -> None:
        self.fields.update(known(fields))

    def message(self) -> Message | None:
        calls = [tool_call(id, name, "".join(parts)) for id, name, parts in self.calls.values()]
        if not (self.text or calls or self.reasoning):
            return None
        return assistant("".join(self.text), calls, "".join(self.reasoning))


class Api(NamedTuple):
    """How to read one endpoint's request, its whole reply, and an event of its stream."""

    messages: Callable[[dict[str, Any]], object]
    read_body: Callable[[Reply, dict[str, Any]], None]
    read_event: Callable[[Reply, dict[str, Any]], None]


class Reader:
    """Follows one HTTP response, and ends the call's span with it."""

    def __init__(self, integration: Integration, call: ModelCall, api: Api, is_stream: bool):
        self.is_reading = False
        self._integration = integration
        self._call = call
        self._api = api
        self._is_stream = is_stream
        self._reply = Reply()
        self._unread = bytearray()
        self._data: list[bytearray] = []
        self._texts_sent = self._thoughts_sent = 0
        self._response: Any = None
        self._is_done = False

    def follow(self, response: Any) -> None:
        if response.is_closed or hasattr(response, "_content"):
            self.feed(response.content)
            self.end_of_body()
            return
        self._response = response
        iter_bytes, aiter_bytes, close, aclose = (getattr(response, name) for name in _TAPPED)

        def closing() -> None:
            self.closed()
            close()

        async def closing_async() -> None:
            self.closed()
            await aclose()

        response.iter_bytes = lambda *args, **kwargs: _Tap(self, iter_bytes(*args, **kwargs))
        response.aiter_bytes = lambda *args, **kwargs: _Tap(self, aiter_bytes(*args, **kwargs))
        response.close, response.aclose = closing, closing_async
        self._call.stop_reading = _weakly(self.stop)

    def feed(self, chunk: bytes) -> None:
        if self._is_done:
            return
        try:
            self._unread += chunk
            if self._is_stream and b"\n" in chunk:
                self._read_lines()
        except Exception as error:
            self._give_up(error)

    def end_of_body(self) -> None:
        if self._is_stream:
            self.feed(b"\n\n")
        elif not self._is_done:
            try:
                self._read_whole()
            except Exception as error:
                self._give_up(error)
        self._end(None, "interrupted")

    def closed(self) -> None:
        # httpx closes the response itself, just before the last bytes or an error come out.
        if not self.is_reading:
            self.stop(None)

    def stop(self, error: BaseException | None) -> None:
        self._end(error, "cancelled")

    def __del__(self) -> None:
        self.stop(None)  # the caller dropped the stream

    def _read_whole(self) -> None:
        body = decoded(self._unread)
        if type(body) is dict:
            self._api.read_body(self._reply, body)
        else:
            self._reply.error = "The reply is not a JSON object"
        self._reply.is_over = True

    def _read_lines(self) -> None:
        reply = self._reply
        *lines, self._unread = self._unread.split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif self._data and not line.strip():
                data = b"\n".join(self._data).strip()
                self._data.clear()
                if data == b"[DONE]":
                    reply.is_over = True
                elif type(event := decoded(data)) is dict:
                    self._api.read_event(reply, event)
        if reply.is_over or reply.error:
            self._end(None, "ok")
            return
        if thoughts := reply.reasoning[self._thoughts_sent :]:
            self._call.delta("".join(thoughts), reasoning=True)
        if texts := reply.text[self._texts_sent :]:
            self._call.delta("".join(texts))
        self._texts_sent, self._thoughts_sent = len(reply.text), len(reply.reasoning)

    def _give_up(self, error: Exception) -> None:
        self._integration.warn("A reply could not be read", error)
        self._reply.is_over = True
        self._end(None, "ok")

    def _end(self, error: BaseException | None, if_unfinished: str) -> None:
        if self._is_done:
            return
        self._is_done = True
        call, reply = self._call, self._reply
        try:
            if self._response is not None:
                for name in _TAPPED:
                    vars(self._response).pop(name, None)
                self._response = None
            if reply.error:
                call.fail("The model failed", reply.error)
            elif error is None and not reply.is_over and "finish_reason" not in reply.fields:
                cut = "The stream ended early" if if_unfinished == "interrupted" else None
                call.set(status=if_unfinished, error=cut)
            call.set(output=reply.message(), **reply.fields)
        except Exception as misfit:
            self._integration.warn("A reply could not be read", misfit)
        call.finish(error)


class _Tap:
    """Stands in for either kind of byte iterator. As a class, it leaves their clean-up alone."""

    def __init__(self, reader: Reader, chunks: Any) -> None:
        self._reader = reader
        self._chunks = chunks

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_chunks"), name)

    def __iter__(self) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        self._reader.is_reading = True
        try:
            return self._pass_on(next(self._chunks))
        except BaseException as error:
            self._ended_by(error)
            raise

    async def __anext__(self) -> bytes:
        self._reader.is_reading = True
        try:
            return self._pass_on(await anext(self._chunks))
        except BaseException as error:
            self._ended_by(error)
            raise

    def _pass_on(self, chunk: bytes) -> bytes:
        self._reader.is_reading = False
        self._reader.feed(chunk)
        return chunk

    def _ended_by(self, error: BaseException) -> None:
        if isinstance(error, StopIteration | StopAsyncIteration):
            self._reader.end_of_body()
        else:
            self._reader.stop(error)


def _weakly(stop: Callable[[BaseException | None], None]) -> Callable[[BaseException | None], None]:
    """A span may be kept for long, and must not keep a dropped stream's connection open."""
    reference = WeakMethod(stop)

    def call(error: BaseException | None) -> None:
        if (method := reference()) is not None:
            method(error)

    return call
