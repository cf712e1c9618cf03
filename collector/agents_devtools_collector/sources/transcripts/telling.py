"""Tell a transcript's steps as span events: a run for each prompt, with its calls and tools."""

from collections.abc import Iterator
from typing import NamedTuple

from agents_devtools_collector.conversation.tool_failure import failure_in
from agents_devtools_collector.sources.transcripts.history import History, Shelf
from agents_devtools_collector.sources.transcripts.steps import (
    Call,
    Compaction,
    Ending,
    Instructions,
    Lack,
    Result,
    Said,
    Step,
    Thread,
)
from agents_devtools_protocol import Envelope
from agents_devtools_protocol.conversation import text_in
from agents_devtools_protocol.values import Object, as_objects, as_text, envelope, known, parsed

_CUT_OFF = {"status": "interrupted", "error": "The log has no more of it"}
_MEANWHILE_MS = 1_000  # a message that was typed while tools ran is logged with their results


class _Tool(NamedTuple):
    call_id: str
    fields: Object
    began: float


class Teller:
    """For all the files of one reading, since a log may copy another, or be its sub-agent's."""

    def __init__(self) -> None:
        self.told: set[str] = set()  # the ids of calls
        self.places: dict[str, Object] = {}  # beneath which tool a sub-agent's thread goes
        self._unseen: dict[str, Envelope] = {}  # the note to give if its log never comes
        self._noted: set[tuple[str, ...]] = set()

    def events(self, thread: Thread) -> Iterator[list[Envelope]]:
        self._unseen.pop(thread.id, None)
        telling = _Telling(self, thread)
        for step in thread.steps:
            telling.take(step)
            if events := telling.events():
                yield events
        telling.close()
        yield telling.events()
        if telling.has_calls and (lacking := (thread.agent, *thread.lacks)) not in self._noted:
            self._noted.add(lacking)
            yield [_note(thread, thread.lacks, thread.steps[-1].at)]

    def expect(self, thread_id: str, parent: Thread, place: Object, at: float) -> None:
        if self.places.setdefault(thread_id, place) is place:
            self._unseen[thread_id] = _note(parent, ["sub_agents"], at)

    def finish(self) -> list[Envelope]:
        return list(self._unseen.values())[:1]


def _note(thread: Thread, lacks: list[Lack], at: float) -> Envelope:
    payload = {"source": thread.agent, "lacks": lacks}
    return envelope("devtools:imported", thread.agent, thread.instance, payload, at)


class _Telling:
    def __init__(self, teller: Teller, thread: Thread) -> None:
        self.has_calls = False
        self._teller = teller
        self._thread = thread
        self._is_timed = "times" not in thread.lacks
        self._marks = {} if self._is_timed else {"timed": False, "inferred": True}
        self._made: list[Envelope] = []
        self._shelf = Shelf()
        self._system: History = ()
        self._tools: History = ()
        self._history: History = ()
        self._branches: dict[str, History] = {}
        self._prompt: Said | None = None  # until its run begins
        self._run: Object | None = None
        self._running: list[_Tool] = []
        self._answer: Object | None = None
        self._began = 0.0
        self._now = 0.0  # when the run last moved

    def events(self) -> list[Envelope]:
        made, self._made = self._made, []
        return made

    def take(self, step: Step) -> None:
        match step:
            case Said():
                self._said(step)
            case Call():
                self._call(step)
            case Result():
                self._result(step)
            case Ending():
                self._begin_if_asked()
                self._end({"status": step.status, "error": step.error}, step.at)
            case Instructions():
                self._system = self._shelf.extended((), step.system)
                self._tools = self._shelf.extended((), step.tools or [])
            case Compaction():
                self._history = self._shelf.extended((), step.messages)
        if isinstance(step, Call | Result) or (type(step) is Compaction and not self._answer):
            self._now = max(step.at, self._now)

    def close(self) -> None:
        self._begin_if_asked()
        if self._answer:
            ending = {"status": "ok"}
        elif self._is_timed:
            ending = _CUT_OFF
        else:  # a tool request may be structured output, and a request body has no answer yet
            ending = {"status": "ok" if self._running else "waiting"}
        self._end(ending, self._now)

    def _said(self, said: Said) -> None:
        is_under_way = self._run and not self._answer and not self._running
        if said.run_id and not (is_under_way and said.at - self._now < _MEANWHILE_MS):
            if self._prompt is None or said.at - self._prompt.at >= _MEANWHILE_MS:
                self.close()
            if said.after:
                self._history = self._branches.setdefault(said.after, self._history)
            self._prompt = said
        self._history = self._shelf.extended(self._history, said.messages)

    def _begin_if_asked(self) -> None:
        if self._prompt and not self._prompt.may_be_local:
            self._begin(self._prompt.run_id or "", self._prompt.at)
        self._prompt = None

    def _begin(self, span_id: str, at: float) -> Object:
        thread, prompt = self._thread, self._prompt
        span_id, at = (prompt.run_id or span_id, prompt.at) if prompt else (span_id, at)
        place = self._teller.places.get(thread.id) or {"runId": span_id}
        self._run = {"spanId": span_id, "name": thread.title or thread.agent, "kind": "agent"}
        self._run |= place
        start = {
            "conversationId": thread.conversation_id,
            "input": prompt and "\n".join(map(text_in, prompt.messages)),
            "ownRunId": None if self._is_timed else span_id,
        }
        self._tell("span:start", self._run | start, at)
        self._prompt, self._answer, self._began, self._now = None, None, at, at
        return self._run

    def _end(self, ending: Object, at: float) -> None:
        for tool in self._running if self._is_timed else ():
            status = "cancelled" if ending["status"] == "cancelled" else "interrupted"
            self._tell("span:end", tool.fields | {"status": status, "timed": False}, at)
        if self._run:
            outcome = {"output": self._answer, "timed": at > self._began}
            self._tell("span:end", self._run | outcome | ending, at)
        self._run, self._running = None, []

    def _call(self, call: Call) -> None:
        output = call.fields.get("output")
        if call.id in self._teller.told:
            self._prompt = None
        else:
            self._teller.told.add(call.id)
            self._new_call(call, self._run or self._begin(f"{call.id}-run", call.began or call.at))
        if output:
            self._history = self._shelf.extended(self._history, [output])

    def _new_call(self, call: Call, run: Object) -> None:
        self.has_calls = True
        beneath = {"runId": run["runId"], "parentId": run["spanId"]}
        name = call.fields.get("model") or "model"
        span = beneath | {"spanId": call.id, "name": name, "kind": "llm"}
        began = min(call.began or self._now, call.at)
        attributes = {
            "gen_ai.tool.definitions": self._shelf.reference_to(self._tools),
            "from_log": True,
        }
        sent = {
            "input": self._shelf.reference_to(self._system + self._history),
            "attributes": known(attributes),
        }
        self._tell("span:start", span | sent, began).blobs = self._shelf.take()
        self._retries(call, run["runId"])
        self._tell(
            "span:end", span | {"status": "ok", "timed": began < call.at} | call.fields, call.at
        )
        asked = as_objects((call.fields.get("output") or {}).get("tool_calls"))
        self._answer = None if asked else call.fields.get("output")
        for number, one in enumerate(asked, 1):
            call_id, function = as_text(one["id"]), one["function"]
            fields = beneath | {
                "spanId": f"{call.id}-t{number}",
                "name": function["name"],
                "kind": "tool",
                "input": parsed(function["arguments"] or "{}"),
                "attributes": {"tool_call_id": call_id} if call_id else None,
            }
            self._running.append(_Tool(call_id, fields, call.asked_at.get(call_id, call.at)))
            if self._is_timed:
                self._tell("span:start", fields, self._running[-1].began)

    def _retries(self, call: Call, run_id: str) -> None:
        ids = {"incidentId": f"retry-{call.id}", "runId": run_id, "recoveryKind": "retry"}
        for number, (at, reason) in enumerate(call.failures, 1):
            step = "detected" if number == 1 else "scheduled"
            self._tell("recovery:attempt", ids | {"attempt": number}, at)
            self._tell(f"recovery:{step}", ids | {"reason": reason}, at)
        if call.failures:
            error = call.fields.get("error")
            self._tell("recovery:attempt", ids | {"attempt": len(call.failures) + 1}, call.at)
            step = "failed" if error else "completed"
            self._tell(f"recovery:{step}", ids | {"reason": error}, call.at)

    def _result(self, result: Result) -> None:
        message = result.message
        self._history = self._shelf.extended(self._history, [message])
        call_id, name = message.get("tool_call_id"), message.get("name")
        answered = [one for one in self._running if call_id and one.call_id == call_id] or [
            one
            for one in self._running
            if not (call_id and one.call_id) and name in (None, one.fields["name"])
        ]
        if not answered:
            return
        self._running.remove(tool := answered[0])
        error = None if result.ending else failure_in(message)
        ending = result.ending or {"status": "error" if error else "ok", "error": error}
        output = {"output": parsed(message.get("content"))}
        self._tell("span:end", tool.fields | ending | output, max(result.at, tool.began))
        if result.thread_id:
            place = {"runId": tool.fields["runId"], "parentId": tool.fields["spanId"]}
            self._teller.expect(result.thread_id, self._thread, place, result.at)

    def _tell(self, event_type: str, payload: Object, at: float) -> Envelope:
        thread = self._thread
        made = envelope(event_type, thread.agent, thread.instance, known(payload | self._marks), at)
        made.seq = 0  # as if recorded: nothing is left to infer
        self._made.append(made)
        return made
