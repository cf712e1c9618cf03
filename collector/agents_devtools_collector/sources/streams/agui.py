"""AG-UI, protocol 1.0, and the THINKING events of older servers."""

import copy
from collections.abc import Callable
from typing import Any

import jsonpatch
import jsonpointer

from agents_devtools_collector.sources.messages import read_messages
from agents_devtools_collector.sources.streams.agui_parts import Messages, Tools
from agents_devtools_collector.sources.streams.run import CUT, Run, Stream
from agents_devtools_collector.sources.values import (
    Object,
    as_object,
    as_objects,
    as_text,
    known,
    parsed,
)
from agents_devtools_protocol import limits

_PREFIXES = (
    "RUN_", "STEP_", "TEXT_MESSAGE_", "TOOL_CALL_", "STATE_", "MESSAGES_SNAPSHOT", "ACTIVITY_",
    "REASONING_", "THINKING_", "SUBAGENT_", "RAW", "CUSTOM",
)  # fmt: skip
_PATCH_ERRORS = (
    jsonpatch.JsonPatchException,
    jsonpointer.JsonPointerException,
    TypeError,
    LookupError,
    AttributeError,
    RecursionError,
)


class AgUi:
    label = "AG-UI"

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._current: _Run | None = None
        self._state: Any = stream.request.get("state")

    @staticmethod
    def recognises(event: Object) -> bool:
        kind = event.get("type")
        return isinstance(kind, str) and kind.isupper() and kind.startswith(_PREFIXES)

    def feed(self, event: Object) -> None:
        event.pop("rawEvent", None)  # a copy of what RAW events carry, and most of the bytes
        kind = as_text(event.get("type"))
        current = self._current
        if kind == "RUN_STARTED" or current is None:
            if current is not None and not current.run.is_over:
                current.violation("RUN_STARTED came before the previous run had ended")
                current.cut()
            self._state = current.state if current else self._state
            current = self._current = _Run(self._stream, event, self._state)
            if kind == "RUN_STARTED":
                return
            if kind != "RUN_ERROR":
                current.violation(f"The stream began with {kind}, not RUN_STARTED")
        if current.run.is_over:
            current.violation(f"{kind} came after the run had ended")
            current.keep(event)
        else:
            current.feed(kind, event)

    def finish(self) -> None:
        if self._current and not self._current.run.is_over:
            self._current.cut()


class _Run:
    def __init__(self, stream: Stream, first: Object, state: Any) -> None:
        request = as_object(first.get("input")) or stream.request
        history = read_messages(request.get("messages"))
        self.state = request.get("state", state)
        self.run = Run(
            stream,
            as_text(first.get("runId") or request.get("runId")) or stream.make_id(),
            "run",
            conversationId=first.get("threadId") or request.get("threadId"),
            input=history or None,
            attributes=known(
                {"parent_run_id": first.get("parentRunId"), "resume": request.get("resume")}
            ),
        )
        self._has_prompt = bool(history)
        self._steps: list[tuple[Any, str, str]] = []
        self._activities: dict[str, Any] = {}
        self._question: Any = None
        self._violations: set[str] = set()
        self._messages = Messages(self.run, stream, self.violation)
        self._tools = Tools(self.run, history, self.violation)
        self._handlers: dict[str, Callable[[Object], None]] = {
            "RUN_FINISHED": self._finished,
            "RUN_ERROR": self._failed,
            "STEP_STARTED": self._step_started,
            "STEP_FINISHED": self._step_finished,
            "STATE_SNAPSHOT": self._state_changed,
            "STATE_DELTA": self._state_changed,
            "MESSAGES_SNAPSHOT": self._messages_snapshot,
            "ACTIVITY_SNAPSHOT": self._activity,
            "ACTIVITY_DELTA": self._activity,
            "SUBAGENT_STARTED": self._subagent_started,
            "SUBAGENT_FINISHED": self._subagent_ended,
            "SUBAGENT_ERROR": self._subagent_ended,
        }

    def feed(self, kind: str, event: Object) -> None:
        owner = as_text(event.get("subagentRunId"))
        owner = owner if owner in self.run.open else ""
        if kind in self._handlers:
            self._handlers[kind](event)
        elif kind == "REASONING_ENCRYPTED_VALUE":
            self._tools.revise(event)
            self.keep(event)
        elif kind.startswith("TOOL_CALL_"):
            self._tools.feed(kind.removeprefix("TOOL_CALL_"), event, owner)
        elif kind.startswith(("TEXT_MESSAGE_", "REASONING_", "THINKING_")):
            steps = [span_id for agent, _, span_id in self._steps if (agent or "") == owner]
            self._messages.feed(kind, event, steps[-1] if steps else owner)
        else:
            if kind == "CUSTOM" and event.get("name") == "on_interrupt":  # LangGraph's pause
                self._question = parsed(event.get("value")) or True
            self.keep(event)

    def keep(self, event: Object) -> None:
        fields = {key: value for key, value in event.items() if key != "type"}
        self.run.note(f"agui:{as_text(event.get('type')).lower()}", **fields)

    def violation(self, message: str) -> None:
        if message not in self._violations:
            self._violations.add(message)
            self.run.note("protocol:violation", message=message, level="warn")

    def cut(self) -> None:
        self._finish("interrupted", {}, error=CUT)

    def _finish(self, status: str, event: Object, **fields: Any) -> None:
        self._tools.flush()
        for usage in as_objects(event.get("usage")):
            attributes = {
                "provider": usage.get("provider"),
                "reasoning_tokens": usage.get("reasoningTokens"),
                "cache_write_tokens": usage.get("cacheWriteInputTokens"),
            }
            counts: Object = {
                key: usage.get(key) for key in ("model", "inputTokens", "outputTokens")
            }
            counts |= {
                "cachedTokens": usage.get("cachedInputTokens"),
                "attributes": known(attributes),
            }
            self.run.instant("step", "usage", **counts)
        self.run.finish(status, output=self._messages.answer() or event.get("result"), **fields)

    def _finished(self, event: Object) -> None:
        outcome = event.get("outcome")
        outcome = outcome if isinstance(outcome, dict) else {"type": outcome}
        question = outcome.get("interrupts") or event.get("interrupt") or self._question
        status = "ok"
        if outcome.get("type") == "cancelled":
            status = "cancelled"
        elif outcome.get("type") == "interrupt" or question or self._tools.are_pending():
            status = "waiting"
        if status == "ok" and (self._messages.are_open() or self._steps):
            self.violation("RUN_FINISHED came while a message or step was open")
        self._finish(
            status,
            event,
            attributes=known({"waiting_for": question, "result": event.get("result")}),
        )

    def _failed(self, event: Object) -> None:
        parts = (as_text(event.get("code")), as_text(event.get("message")))
        self._finish("error", event, error=": ".join(filter(None, parts)) or None)

    def _step_started(self, event: Object) -> None:
        name, owner, span_id = (
            as_text(event.get("stepName")),
            event.get("subagentRunId"),
            self.run.new_id("step"),
        )
        self._steps.append((owner, name, span_id))
        self.run.start(span_id, "step", name, as_text(owner))

    def _step_finished(self, event: Object) -> None:
        name = as_text(event.get("stepName"))
        for step in reversed(self._steps):
            if step[:2] == (event.get("subagentRunId"), name):
                self._steps.remove(step)
                self.run.end(step[2])
                return
        self.violation(f"STEP_FINISHED for {name!r}, which was not started")

    def _patched(self, document: Any, patch: Any, what: str) -> Any:
        try:
            patched = {} if document is None else copy.deepcopy(document)
            for step in as_objects(patch):
                patched = jsonpatch.apply_patch(patched, [copy.deepcopy(step)], in_place=True)
                # Each copy can double the size.
                if step.get("op") == "copy" and len(as_text(patched)) > limits.EVENT_BYTES:
                    return None
            return patched
        except _PATCH_ERRORS:
            if document is not None:
                self.violation(f"{what} does not apply to what came before")
            return None

    def _state_changed(self, event: Object) -> None:
        patch = event.get("delta")
        # After a patch that does not apply the state is unknown, until the next snapshot.
        self.state = (
            event.get("snapshot")
            if patch is None
            else self._patched(self.state, patch, "STATE_DELTA")
        )
        self.run.note("state:update", snapshot=self.state, delta=patch)

    def _activity(self, event: Object) -> None:
        key = as_text(event.get("messageId"))
        if "patch" in event:
            self._activities[key] = self._patched(
                self._activities.get(key), event["patch"], "ACTIVITY_DELTA"
            )
        elif event.get("replace", True) or key not in self._activities:
            self._activities[key] = event.get("content")
        name = as_text(event.get("activityType")) or "activity"
        kind = "plan" if name.lower() == "plan" else "step"
        self.run.instant(kind, name, span_id=key, output=self._activities[key])

    def _messages_snapshot(self, event: Object) -> None:
        messages = as_objects(event.get("messages"))
        self._tools.settle(messages)
        self._messages.settle(messages)
        asked = [place for place, message in enumerate(messages) if message.get("role") == "user"]
        if asked and not self._has_prompt:
            self._has_prompt = True
            history = read_messages(messages[: asked[-1] + 1])
            self.run.note("span:update", spanId=self.run.id, input=history)
        self.keep(event)

    def _subagent_started(self, event: Object) -> None:
        parent = as_text(event.get("parentToolCallId") or event.get("parentSubagentRunId"))
        span_id = as_text(event.get("subagentRunId")) or self.run.new_id("agent")
        if span_id != self.run.id:
            self.run.start(
                span_id, "agent", as_text(event.get("name")), parent, input=event.get("description")
            )

    def _subagent_ended(self, event: Object) -> None:
        span_id = as_text(event.get("subagentRunId"))
        if span_id not in self.run.open or span_id == self.run.id:
            self.violation(f"{event['type']} for a sub-agent that was not started")
        elif event["type"] == "SUBAGENT_ERROR":
            self.run.end(span_id, "error", error=event.get("message"))
        else:
            is_suspended = as_object(event.get("outcome")).get("type") == "suspended"
            self.run.end(span_id, "waiting" if is_suspended else "ok", output=event.get("result"))
