"""Translate Agent Studio's task streams."""

from collections import defaultdict, deque
from typing import Any

from agents_devtools_collector.sources.streams.run import CUT, RunWriter, StreamState
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text, known

_OUTCOMES = {"completed": "ok", "failed": "error", "cancelled": "cancelled"}
_REFUSALS = {"approval_required": "waiting", "tool_blocked": "error", "permission_denied": "error"}


class TaskStream:
    label = "Agent Studio"

    def __init__(self, stream: StreamState) -> None:
        self._stream = stream
        self._tasks: dict[str, _Task] = {}

    @staticmethod
    def recognises(event: Object) -> bool:
        return "taskId" in event and "payload" in event and isinstance(event.get("type"), str)

    def feed(self, event: Object) -> None:
        task_id = as_text(event.get("taskId")) or "task"
        payload = as_object(event.get("payload"))
        if task_id not in self._tasks:
            self._tasks[task_id] = _Task(
                RunWriter(self._stream, task_id, "task", input=payload.get("input"))
            )
        task = self._tasks[task_id]
        # A reconnect replays from the start. Events of one millisecond can share an id.
        mark = hash(as_text(event))
        if event.get("id") is None or mark not in task.seen:
            task.seen.add(mark)
            task.feed(as_text(event.get("type")), payload)

    def finish(self) -> list[RunWriter]:
        unfinished = [task for task in self._tasks.values() if not task.run.is_over]
        for task in unfinished:
            task.cut()
        return [task.run for task in unfinished]


class _Task:
    def __init__(self, run: RunWriter) -> None:
        self.run = run
        self.seen: set[int] = set()
        self._spans: dict[str, str] = {}
        self._calls: defaultdict[str, deque[str]] = defaultdict(deque)
        self._answer: str | None = None
        self._outcome: tuple[str, str | None] | None = None

    def feed(self, kind: str, payload: Object) -> None:
        run = self.run
        if run.is_over and kind in ("task_retry", "task_created", "plan_start"):
            run.start(run.id, "agent", "task", parent=None)
        if kind == "task_retry":
            self._outcome = self._answer = None
        if run.is_over or not self._translate(kind, payload):
            run.note(f"studio:{kind}", **payload)

    def cut(self) -> None:
        self._finish(*self._outcome or ("interrupted", CUT))

    def _translate(self, kind: str, payload: Object) -> bool:
        """Return False if the event must also be kept as it came."""
        run = self.run
        if kind in ("plan_start", "evaluation_start"):
            step = kind.removesuffix("_start")
            self._spans[step] = run.new_id(step)
            run.start(self._spans[step], step, step, input=payload.get("input"))
        elif kind == "plan_update":
            self._conclude("plan", payload.get("plan") or payload)
        elif kind == "evaluation_complete":
            self._conclude("evaluation", payload)
        elif kind.startswith("tool_") or kind in _REFUSALS:
            return self._tool(kind, payload)
        elif kind == "rag_retrieve":
            documents = [
                document | known({"source": as_object(document.get("metadata")).get("title")})
                for document in as_objects(payload.get("documents"))
            ]
            run.instant(
                "retrieval",
                "retrieve",
                input=payload.get("query"),
                output=documents,
                durationMs=payload.get("duration"),
            )
        elif kind == "memory_update":
            run.instant(
                "memory",
                "remember",
                input=payload.get("items"),
                attributes=known({"memory_type": payload.get("memoryType")}),
            )
        elif kind == "reflection":
            run.instant("reflection", "reflect", output=payload)
        elif kind == "state_update":
            run.note("state:update", snapshot=payload)
        elif kind == "final_answer":
            self._add_to_answer(payload)
        elif kind in ("task_failed", "task_cancelled"):
            self._outcome = _OUTCOMES[kind.removeprefix("task_")], _message(payload.get("error"))
            return False
        elif kind == "task_complete":
            earlier = self._outcome or ("ok", None)
            status = _OUTCOMES.get(as_text(payload.get("status")), earlier[0])
            error = _message(payload.get("error")) or earlier[1]
            self._finish(status, error if status == "error" else None, attributes=payload)
        else:
            return kind == "task_created"
        return True

    def _conclude(self, kind: str, output: Any) -> None:
        if (span_id := self._spans.pop(kind, "")) in self.run.open:
            self.run.end(span_id, output=output)
        else:
            self.run.instant(kind, kind, output=output)

    def _tool(self, kind: str, payload: Object) -> bool:
        run, name = self.run, as_text(payload.get("toolName")) or "tool"
        calls = self._calls[as_text(payload.get("toolCallId")) or name]
        if kind == "tool_start":
            calls.append(run.new_id("tool"))
            rest = {
                field: value
                for field, value in payload.items()
                if field not in ("toolName", "args")
            }
            run.start(calls[-1], "tool", name, input=payload.get("args"), attributes=rest)
            return True
        status = {"tool_success": "ok", "tool_error": "error"}.get(kind) or _REFUSALS.get(kind)
        if status is None:
            return False
        ending: Object = {"output": payload.get("result")}
        if status != "ok":
            ending["error"] = _message(payload.get("error") or payload.get("reason"))
        while calls and calls[0] not in run.open:  # an earlier attempt left this call behind
            calls.popleft()
        if status == "waiting":
            run.instant("step", f"approval of {name}", status, attributes={"waiting_for": payload})
        elif calls:
            run.end(calls.popleft(), status, **ending)
        else:
            run.instant("tool", name, status, **ending)
        return True

    def _add_to_answer(self, payload: Object) -> None:
        run = self.run
        span_id = self._spans.get("answer", "")
        if span_id not in run.open and (payload.get("delta") or payload.get("content")):
            span_id = self._spans["answer"] = run.new_id("answer")
            run.start(span_id, "step", "answer", attributes={"role": "assistant"})
        if span_id in run.open:
            run.delta(span_id, as_text(payload.get("delta")))
            if payload.get("content") or payload.get("done"):
                self._answer = as_text(payload.get("content")) or run.text_of(span_id)
                run.end(span_id, output=self._answer)

    def _finish(self, status: str, error: str | None, **fields: Any) -> None:
        if (span_id := self._spans.get("answer", "")) in self.run.open:
            self._answer = self.run.text_of(span_id)
        self.run.finish(status, error=error, output=self._answer, **fields)


def _message(error: Any) -> str | None:
    return as_text(as_object(error).get("message") or error) or None
