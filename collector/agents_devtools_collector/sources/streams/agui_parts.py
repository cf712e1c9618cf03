"""The messages and the tool calls of one AG-UI run."""

from collections.abc import Callable
from typing import Any

from agents_devtools_collector.sources.streams.run import Moment, Run, Stream
from agents_devtools_collector.sources.values import Object, as_object, as_objects, as_text, parsed

Violation = Callable[[str], None]


class Messages:
    """Text and reasoning. A message becomes a span with its first text, since many stay empty."""

    def __init__(self, run: Run, stream: Stream, violation: Violation) -> None:
        self._run = run
        self._stream = stream
        self._violation = violation
        self._announced: dict[str, tuple[Moment, str]] = {}
        self._chunked: str | None = None
        self._last_id = ""
        self._answer_id: str | None = None
        self._answer = ""

    def are_open(self) -> bool:
        return any(
            key != self._chunked and not key.startswith("thought:") for key in self._announced
        )

    def answer(self) -> str:
        if self._answer_id is not None and self._answer_id in self._run.open:
            return self._run.text_of(self._answer_id)
        return self._answer

    def feed(self, kind: str, event: Object, parent: str) -> None:
        is_thought = not kind.startswith("TEXT_")
        step = kind.rpartition("_")[2]
        if step == "START" and not event.get("messageId"):
            self._last_id = self._run.new_id("message")
        self._last_id = (
            as_text(event.get("messageId")) or self._last_id or self._run.new_id("message")
        )
        key = f"thought:{self._last_id}" if is_thought else self._last_id
        key = f"message:{key}" if key == self._run.id else key
        if self._chunked not in (None, key):
            self._end(self._chunked)
        if step == "END":
            if key not in self._announced and not is_thought:
                self._violation(f"{kind} for a message that was not started")
            self._end(key)
            return
        if key in self._announced:
            if step == "START" and not is_thought:
                self._violation(f"{kind} for a message that was open")
        else:
            if step == "CONTENT" and not is_thought:
                self._violation(f"{kind} for a message that was not started")
            self._announced[key] = self._stream.now, as_text(event.get("role")) or "assistant"
            self._chunked = key if step == "CHUNK" else None
        if piece := as_text(event.get("delta")):
            self._add(key, piece, parent, is_thought, bool(event.get("subagentRunId")))

    def settle(self, messages: list[Object]) -> None:
        """Some servers stream no text, and give the answer only in a snapshot."""
        last = messages[-1] if messages else {}
        if self._answer_id is None and last.get("role") == "assistant":
            self._answer = as_text(last.get("content"))

    def _add(self, key: str, piece: str, parent: str, is_thought: bool, is_subagent: bool) -> None:
        started, role = self._announced[key]
        if key not in self._run.open:
            name = "reasoning" if is_thought else "message"
            role = "assistant" if is_thought else role
            self._run.start(key, "step", name, parent, started, attributes={"role": role})
        self._run.delta(key, piece, "reasoning" if is_thought else "text")
        if role == "assistant" and not is_thought and not is_subagent:
            self._answer_id = key

    def _end(self, key: str) -> None:
        self._announced.pop(key, None)
        self._chunked = None
        if key in self._run.open:
            if key == self._answer_id:
                self._answer = self._run.text_of(key)
            self._run.end(key)


class Tools:
    """A call lasts until its result: TOOL_CALL_END only says that the arguments are complete."""

    def __init__(self, run: Run, history: list[Object], violation: Violation) -> None:
        self._run = run
        self._violation = violation
        self._arguments: dict[str, list[str]] = {}
        self._pending: set[str] = set()
        self._results: dict[str, tuple[str, Any]] = {}
        self._last_id = ""
        self._earlier = {
            call["id"]: call["function"]
            for one in history
            for call in one.get("tool_calls", [])
            if isinstance(call["id"], str)
        }

    def are_pending(self) -> bool:
        return bool(self._pending)

    def feed(self, step: str, event: Object, parent: str) -> None:
        call_id = as_text(event.get("toolCallId")) or self._last_id or self._run.new_id("call")
        call_id = self._last_id = f"call:{call_id}" if call_id == self._run.id else call_id
        if step == "RESULT":
            self._result(call_id, event.get("content"), event.get("error"))
            self._results[as_text(event.get("messageId"))] = call_id, event.get("content")
            return
        if call_id not in self._pending:
            if step in ("ARGS", "END"):
                self._violation(f"TOOL_CALL_{step} for a call that was not started")
            if step == "END":
                return
            self._pending.add(call_id)
            self._arguments[call_id] = []
            name = as_text(event.get("toolCallName")) or "tool"
            self._run.start(call_id, "tool", name, parent, attributes={"tool_call_id": call_id})
        elif step == "START":
            self._violation("TOOL_CALL_START for a call that was open")
        if step == "END":
            self._send_arguments(call_id)
        elif call_id in self._arguments:
            self._arguments[call_id].append(as_text(event.get("delta")))
        elif step == "ARGS":
            self._violation("TOOL_CALL_ARGS came after TOOL_CALL_END")

    def flush(self) -> None:
        for call_id in list(self._arguments):
            self._send_arguments(call_id)

    def settle(self, messages: list[Object]) -> None:
        """LangGraph reports a failed call only in a snapshot of the messages."""
        for message in as_objects(messages):
            if (call_id := as_text(message.get("toolCallId"))) in self._pending:
                self._result(
                    call_id,
                    message.get("content"),
                    message.get("error") and (message.get("content") or message["error"]),
                )

    def revise(self, event: Object) -> None:
        """Pydantic AI says only afterwards that a result was a failure."""
        note = as_object(as_object(parsed(event.get("encryptedValue"))).get("pydantic_ai"))
        result = self._results.get(as_text(event.get("entityId")))
        outcomes = {"retried": "error", "failed": "error", "denied": "cancelled"}
        if result and (status := outcomes.get(as_text(note.get("outcome")))):
            self._run.note("span:update", spanId=result[0], status=status, error=as_text(result[1]))

    def _send_arguments(self, call_id: str) -> None:
        if arguments := "".join(self._arguments.pop(call_id, [])):
            self._run.note("span:update", spanId=call_id, input=parsed(arguments))

    def _result(self, call_id: str, content: Any, error: Any) -> None:
        output = parsed(content)
        fields = as_object(output)
        if fields.get("error") and fields.get("status") in ("failed", "error"):
            error = fields.get("message") or fields["error"]
        ending = {"output": output, "error": as_text(error) if error else None}
        status = "error" if error else "ok"
        self._send_arguments(call_id)
        self._pending.discard(call_id)
        if call_id in self._run.open:
            self._run.end(call_id, status, **ending)
        elif all(call_id != done for done, _ in self._results.values()):
            # The call was made by the run that this one resumes.
            call = self._earlier.get(call_id, {})
            name = call.get("name") or "resumed tool call"
            self._run.instant(
                "tool",
                name,
                status,
                call_id,
                input=parsed(call.get("arguments")),
                attributes={"tool_call_id": call_id},
                **ending,
            )
