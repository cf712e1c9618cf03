"""Keep the span of a streamed answer open, and current, while the program reads that answer.

LlamaIndex ends its own span when it returns the stream, which is before the model is even called.
"""

import weakref
from collections.abc import AsyncGenerator, Generator
from contextlib import closing
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from agents_devtools._tracing.guard import never_raises
from agents_devtools._tracing.manual_span import ManualSpan
from agents_devtools.integrations._llama_index_values import bases_of

_RESPONSES = ("StreamingResponse", "AsyncStreamingResponse", "StreamingAgentChatResponse")
_STREAMS = ("response_gen", "chat_stream", "achat_stream")
_END = object()


def follow_stream(work: ManualSpan, result: Any) -> bool:
    """True if `result` has a stream, which will then end the span."""
    if bases_of(result).isdisjoint(_RESPONSES):
        return False
    for name in _STREAMS:
        source = vars(result).get(name)
        if isinstance(source, GeneratorType | AsyncGeneratorType):
            answer = _Answer(work)
            is_async = isinstance(source, AsyncGeneratorType)
            stream = (_read_async if is_async else _read)(source, answer)
            setattr(result, name, stream)
            # A generator that was never begun runs none of its code when it is dropped.
            weakref.finalize(stream, answer.dropped)
            return True
    return False


@never_raises()
class _Answer:
    def __init__(self, work: ManualSpan) -> None:
        self.work, self._emitter = work, work._emitter
        self._deltas: list[str] = []

    def add(self, item: Any) -> None:
        delta = item if isinstance(item, str) else getattr(item, "delta", None)
        if isinstance(delta, str):
            self._deltas.append(delta)

    def dropped(self) -> None:
        if self.work.is_open:
            self.work.set(status="cancelled")
            self.end(None)

    def end(self, error: BaseException | None) -> None:
        if self.work.is_open:
            self.work.set(output="".join(self._deltas) or None)
            self.work.finish(error)


def _read(source: Any, answer: _Answer) -> Generator[Any, None, None]:
    try:
        with closing(source):
            while True:
                answer.work.enter()
                try:
                    item = next(source, _END)
                finally:
                    answer.work.leave()
                if item is _END:
                    break
                answer.add(item)
                yield item
    except BaseException as error:
        answer.end(error)
        raise
    answer.end(None)


async def _read_async(source: Any, answer: _Answer) -> AsyncGenerator[Any, None]:
    try:
        while True:
            answer.work.enter()
            try:
                item = await anext(source, _END)
            finally:
                answer.work.leave()
            if item is _END:
                break
            answer.add(item)
            yield item
    except BaseException as error:
        answer.end(error)
        raise
    answer.end(None)
