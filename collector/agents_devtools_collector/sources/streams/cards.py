"""Translate card streams: thoughts, an answer, and cards that cite evidence."""

from typing import Any

from agents_devtools_collector.sources.streams.run import CUT, RunWriter, StreamState
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text, known

_FIELD_OF_TYPE = {
    "thought": "text", "token": "text", "card": "payload", "evidence": "evidence",
    "done": "replyId", "error": "code",
}  # fmt: skip
_ANSWER = "answer"


class CardStream:
    label = "cards"

    def __init__(self, stream: StreamState) -> None:
        self._stream = stream
        self._run: RunWriter | None = None

    @staticmethod
    def recognises(event: Object) -> bool:
        return _FIELD_OF_TYPE.get(as_text(event.get("type"))) in event

    def feed(self, event: Object) -> None:
        if self._run is None or self._run.is_over:
            request = self._stream.request
            asked = {"input": request.get("message"), "conversationId": request.get("threadId")}
            self._run = RunWriter(self._stream, self._stream.make_id(), "reply", **asked)
        run, kind = self._run, as_text(event.pop("type", None))
        if kind == "thought":
            span_id = f"thought-{as_text(event.get('seq'))}"
            self._add(run, span_id, "reasoning", as_text(event.get("text")))
            if event.get("final") and span_id in run.open:
                run.end(span_id)
        elif kind == "token":
            self._add(run, _ANSWER, "text", as_text(event.get("text")))
        elif kind == "evidence":
            evidence = as_object(event.get("evidence"))
            run.instant(
                "retrieval",
                "evidence",
                output=[known({"content": evidence.pop("quote", None)}) | evidence],
            )
        elif kind == "card":
            card = as_object(event.get("payload"))
            cited = [ref.get("evidenceId") for ref in as_objects(card.get("evidenceRefs"))]
            run.instant("step", "card", output={"card": card}, attributes={"citations": cited})
        elif kind == "done":
            self._finish(run, "ok", attributes=event)
        elif kind == "error" and event.get("code") == "aborted":
            self._finish(run, "cancelled")
        elif kind == "error":
            self._finish(run, "error", error=as_text(event.get("message") or event.get("code")))
        else:
            run.note(f"cards:{kind}", **event)

    def finish(self) -> list[RunWriter]:
        if self._run is None or self._run.is_over:
            return []
        self._finish(self._run, "interrupted", error=CUT)
        return [self._run]

    @staticmethod
    def _add(run: RunWriter, span_id: str, field: str, delta: str) -> None:
        if delta and span_id not in run.open:
            run.start(
                span_id,
                "step",
                _ANSWER if field == "text" else field,
                attributes={"role": "assistant"},
            )
        run.delta(span_id, delta, field)

    @staticmethod
    def _finish(run: RunWriter, status: str, **fields: Any) -> None:
        run.finish(status, output=run.text_of(_ANSWER) or None, **fields)
