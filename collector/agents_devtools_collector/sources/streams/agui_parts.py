"""Translate the messages and the tool calls of one AG-UI run."""

from dataclasses import dataclass, field
from typing import Any

from agents_devtools_collector.sources.streams.run import Moment, RunWriter, StreamState
from agents_devtools_protocol.values import Object, as_object, as_text, parsed

_LATE_OUTCOMES = {"retried": "error", "failed": "error", "denied": "cancelled"}


class MessageTranslator:
    """Translates text and reasoning. Many messages stay empty, so a span waits for its text."""

    def __init__(self, run: RunWriter, stream: StreamState) -> None:
        self._run = run
        self._stream = stream
        self._announced: dict[str, tuple[Moment, str]] = {}
        self._thought_id = ""
        self._answer_id = ""
        self._restated = ""

    def answer(self) -> str:
        return self._restated or self._run.text_of(self._answer_id)

    def feed(self, kind: str, event: Object, parent: str) -> None:
        step, key = kind.rpartition("_")[2], as_text(event.get("messageId"))
        is_thought = not kind.startswith("TEXT_")
        if is_thought:
            if not key and (step == "START" or not self._thought_id):  # THINKING events have no id
                key = self._run.new_id("message")
            self._thought_id = key or self._thought_id
            key = f"thought:{self._thought_id}"
        else:
            key = self._run.child_id("message", key)
        self._run.add_metadata(key, event.get("metadata"))
        if step == "END":
            self._announced.pop(key, None)
            if key in self._run.open:
                self._run.end(key)
            return
        role = "assistant" if is_thought else as_text(event.get("role")) or "assistant"
        started, role = self._announced.setdefault(key, (self._stream.now, role))
        if delta := as_text(event.get("delta")):
            if key not in self._run.open:
                name = "reasoning" if is_thought else "message"
                self._run.start(key, "step", name, parent, started, attributes={"role": role})
            self._run.delta(key, delta, "reasoning" if is_thought else "text")
            if role == "assistant" and not is_thought and not event.get("subagentRunId"):
                self._answer_id, self._restated = key, ""

    def settle(self, messages: list[Object]) -> None:
        """Take the answer from a snapshot. It overrides streamed text, which may be absent."""
        last = messages[-1] if messages else {}
        is_answer = last.get("role") == "assistant" and not last.get("subagentRunId")
        if is_answer and self._answer_id in ("", last.get("id")):
            self._restated = as_text(last.get("content"))


@dataclass
class _Arguments:
    deltas: list[str] = field(default_factory=list)
    sent: int = 0


class ToolTranslator:
    """Translates tool calls. A call lasts until its result, as TOOL_CALL_END only ends its input.

    `earlier` maps the id of each call made before this run to its name and arguments.
    """

    def __init__(self, run: RunWriter, earlier: dict[str, Object]) -> None:
        self._run = run
        self._earlier = earlier
        self._pending: dict[str, _Arguments] = {}
        self._statuses: dict[str, str] = {}
        self._results: dict[str, tuple[str, Any]] = {}  # by the id of the result's message

    def are_pending(self) -> bool:
        return bool(self._pending)

    def feed(self, step: str, event: Object, parent: str) -> None:
        call_id = self._run.child_id("call", as_text(event.get("toolCallId")))
        self._run.add_metadata(call_id, event.get("metadata"))
        if step == "RESULT":
            self._result(call_id, event.get("content"), event.get("error"))
            self._results[as_text(event.get("messageId"))] = call_id, event.get("content")
        elif step == "END":
            # Chunks of two calls can alternate, each ending the other. The result sends the rest.
            if call_id in self._pending and not self._pending[call_id].sent:
                self._send_arguments(call_id)
        else:
            if call_id not in self._pending:
                self._pending[call_id] = _Arguments()
                name = as_text(event.get("toolCallName")) or "tool"
                self._run.start(call_id, "tool", name, parent, attributes={"tool_call_id": call_id})
            if delta := as_text(event.get("delta")):
                self._pending[call_id].deltas.append(delta)

    def flush(self) -> None:
        """Save the pending calls as the run ends, since the next run may answer them."""
        for call_id, arguments in self._pending.items():
            self._send_arguments(call_id)
            if span := self._run.open.get(call_id):
                made = {"name": span.fields["name"], "arguments": "".join(arguments.deltas) or None}
                self._earlier[call_id] = made

    def settle(self, messages: list[Object]) -> None:
        """Read tool errors from a snapshot. Only it has them, and LangGraph sends no result."""
        for message in messages:
            call_id = self._run.child_id("call", as_text(message.get("toolCallId")))
            content, error = message.get("content"), message.get("error")
            if error in ("error", True):  # `error` is only a flag, and the content has the cause
                error = content or error
            if call_id in self._pending and message.get("toolCallId"):
                self._result(call_id, content, error)
            elif error and self._statuses.get(call_id) == "ok":
                self._amend(call_id, "error", error)

    def revise(self, event: Object) -> None:
        """Mark a result as failed, which Pydantic AI reports only afterwards."""
        note = as_object(as_object(parsed(event.get("encryptedValue"))).get("pydantic_ai"))
        result = self._results.get(as_text(event.get("entityId")))
        if result and (status := _LATE_OUTCOMES.get(as_text(note.get("outcome")))):
            self._amend(result[0], status, result[1])

    def _amend(self, call_id: str, status: str, error: Any) -> None:
        self._statuses[call_id] = status
        self._run.amend(call_id, status, as_text(error))

    def _send_arguments(self, call_id: str) -> None:
        arguments = self._pending[call_id]
        if len(arguments.deltas) > arguments.sent:
            arguments.sent = len(arguments.deltas)
            self._run.note("span:update", spanId=call_id, input=parsed("".join(arguments.deltas)))

    def _result(self, call_id: str, content: Any, error: Any) -> None:
        ending = {"output": parsed(content), "error": as_text(error) if error else None}
        status = "error" if error else "ok"
        if call_id in self._pending:
            self._send_arguments(call_id)
            del self._pending[call_id]
        if call_id in self._run.open:
            self._run.end(call_id, status, **ending)
        elif call_id in self._statuses:
            return
        else:
            call = self._earlier.get(call_id, {})
            self._run.instant(
                "tool",
                call.get("name") or "resumed tool call",
                status,
                call_id,
                input=parsed(call.get("arguments")),
                attributes={"tool_call_id": call_id},
                **ending,
            )
        self._statuses[call_id] = status
