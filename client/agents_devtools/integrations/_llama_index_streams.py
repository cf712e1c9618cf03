"""Keep the span of a streamed answer open, and current, while the program reads that answer.

LlamaIndex ends its own span when it returns the stream, which is before the model is even called.
"""

import weakref
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from agents_devtools._base.wrappers import observed
from agents_devtools._tracing.guard import never_raises
from agents_devtools._tracing.manual_span import ManualSpan
from agents_devtools.integrations._llama_index_values import bases_of

_RESPONSES = ("StreamingResponse", "AsyncStreamingResponse", "StreamingAgentChatResponse")
_STREAMS = ("response_gen", "chat_stream", "achat_stream")


def follow_stream(work: ManualSpan, result: Any) -> bool:
    """True if `result` has a stream, which will then end the span."""
    if bases_of(result).isdisjoint(_RESPONSES):
        return False
    answer = _Answer(work)
    for name in _STREAMS:
        source = vars(result).get(name)
        if isinstance(source, GeneratorType | AsyncGeneratorType):
            setattr(result, name, stream := observed(source, lambda: answer))
            # A generator that was never begun runs none of its code when it is dropped.
            weakref.finalize(stream, answer.dropped)
            return True
    return False


@never_raises()
class _Answer:
    def __init__(self, work: ManualSpan) -> None:
        self.work, self._emitter = work, work._emitter
        self._deltas: list[str] = []

    def resumed(self, for_item: bool) -> None:
        self.work.enter()

    def yielded(self, item: Any) -> None:
        self.work.leave()
        delta = item if isinstance(item, str) else getattr(item, "delta", None)
        if isinstance(delta, str):
            self._deltas.append(delta)

    def dropped(self) -> None:
        if self.work.is_open:
            self.work.set(status="cancelled")
            self.ended(None)

    def ended(self, error: BaseException | None, result: object = None) -> None:
        self.work.leave()
        if self.work.is_open:
            self.work.set(output="".join(self._deltas) or None)
            self.work.finish(error)
