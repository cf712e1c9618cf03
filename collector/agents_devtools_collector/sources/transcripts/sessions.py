"""Turn the steps of a transcript into events. `conversation/` writes its runs and tools."""

from collections.abc import Callable, Iterator

from msgspec import json

from agents_devtools_collector.conversation.calls import Source
from agents_devtools_collector.conversation.messages import tool_calls_in
from agents_devtools_collector.conversation.spans import outcome_of, place_in, requests_of
from agents_devtools_collector.conversation.tracked import Run, ToolRequest
from agents_devtools_collector.conversation.turns import paired
from agents_devtools_collector.sources.transcripts.sharing import (
    Messages,
    SharingWriter,
    extended,
    is_long,
    shared,
)
from agents_devtools_collector.sources.transcripts.steps import (
    Compaction,
    Delegation,
    Ending,
    Input,
    Instructions,
    Lack,
    Reply,
    Result,
    Step,
    Thread,
    ToolUse,
)
from agents_devtools_collector.sources.transcripts.sub_agents import SubAgents
from agents_devtools_collector.store.shared_values import Shared
from agents_devtools_protocol import Envelope
from agents_devtools_protocol.conversation import text_in
from agents_devtools_protocol.values import Object, envelope, known

_CUT_OFF = {"status": "interrupted", "error": "The log has no more of it"}
_UNIQUE_ID = 16  # characters; a gateway may number its replies from 1 each time that it starts
_MEANWHILE_MS = 1_000  # a message that was typed while tools ran is logged with their results


class Sessions:
    """Shared by files read together, since a log may copy another or be its sub-agent's."""

    def __init__(self) -> None:
        self.call_ids: set[str] = set()
        self.sub_agents = SubAgents()
        self.inputs: dict[str, int] = {}  # the tokens of the first call with each short id
        self._relatives: set[str] = set()
        self._unseen: dict[str, Envelope] = {}  # the note to give if a sub-agent's log never comes
        self._threads: set[str] = set()
        self._noted: set[tuple[str, ...]] = set()

    def events(self, thread: Thread, is_growing: bool) -> Iterator[list[Envelope]]:
        """If its log `is_growing`, the last run is not cut off, and goes on running."""
        for name in (thread.id, *thread.aliases):
            self._unseen.pop(name, None)
            self._threads.add(name)
        self._relatives.update(filter(None, (thread.parent_id, thread.forked_from)))
        player, calls = _Player(self, thread), len(self.call_ids)
        for step in thread.steps:
            player.play(step)
            yield player.spans.take()
        player.finish(is_growing)
        yield player.spans.take()
        if (
            len(self.call_ids) > calls
            and (lacks := (thread.agent, *thread.lacks)) not in self._noted
        ):
            self._noted.add(lacks)
            yield [_note(thread, thread.lacks, thread.steps[-1].at)]

    def expect(self, thread_id: str, parent: Thread, place: Object, at: float) -> None:
        self.sub_agents.name(thread_id, place, at)
        if thread_id not in self._threads:
            self._unseen[thread_id] = _note(parent, ["sub_agents"], at)

    def has_read(self, thread_id: str) -> bool:
        return thread_id in self._threads

    def ties(self) -> set[str]:
        """The ids by which other logs could change these events, or be changed by them."""
        return self.call_ids | self._threads | self._relatives | self.sub_agents.named.keys()

    def finish(self) -> list[Envelope]:
        return list(self._unseen.values())[:1]


def _note(thread: Thread, lacks: list[Lack], at: float) -> Envelope:
    payload = {"source": thread.agent, "lacks": lacks}
    note = envelope("devtools:imported", thread.agent, thread.instance, payload, at)
    note.seq = 0
    return note


def _beneath(request: ToolRequest, run: Run) -> Object:
    return {"runId": run.id, "parentId": request.span_id}


class _Player:
    def __init__(self, sessions: Sessions, thread: Thread) -> None:
        self._is_timed = "times" not in thread.lacks
        self.spans = SharingWriter({} if self._is_timed else {"timed": False, "inferred": True})
        self._sessions, self._thread = sessions, thread
        self._source = Source(thread.agent, thread.instance, None)
        self._system: Messages = ()
        self._tools: Messages = ()
        self._forces_a_tool = False
        self._history: Messages = ()
        self._branches: dict[str, Messages] = {}
        self._prompt: Input | None = None  # a prompt whose run has not begun yet
        self._run: Run | None = None
        self._running: dict[ToolRequest, float] = {}  # with the time at which each began
        self._answer: Shared | None = None
        self._now = 0.0  # when the run last moved

    def finish(self, is_growing: bool) -> None:
        if is_growing and self._is_timed and (self._prompt or not self._answer):
            self._begin_if_asked()
        elif self._running and not self._forces_a_tool:
            self._end({"status": "unanswered"}, self._now)
        else:
            self._close()

    def play(self, step: Step) -> None:
        match step:
            case Input():
                self._input(step)
            case Reply():
                self._reply(step)
            case Result():
                self._result(step)
            case Ending(is_copy=True):
                self._prompt = None
            case Ending():
                self._end({"status": step.status, "error": step.error} | step.fields, step.at)
            case ToolUse():
                self._tool_use(step)
            case Delegation() if self._run:
                place = place_in(self._run) | known({"parentId": step.span_id})
                self._sessions.expect(step.thread_id, self._thread, place, step.at)
            case Instructions():
                self._system = extended((), map(shared, step.system))
                self._tools = extended((), map(shared, step.tools or []))
                self._forces_a_tool = step.forces_a_tool
            case Compaction():
                self._history = extended((), map(shared, step.messages))
                if self._run and not (self._is_timed or step.messages):  # their results are gone
                    self._end_tools(self._run, lambda one: outcome_of(one, None), step.at)
        if isinstance(step, Reply | Result) or (type(step) is Compaction and not self._answer):
            self._now = max(step.at, self._now)

    def _input(self, given: Input) -> None:
        if given.run_id and not self._joins_the_run(given):
            is_unfinished = self._is_asked or (self._run and not self._answer)
            if is_unfinished and given.after in self._branches:  # the user took it back
                self._end({"status": "cancelled"}, self._prompt.at if self._prompt else self._now)
            elif self._prompt is None or given.at - self._prompt.at >= _MEANWHILE_MS:
                self._close()
            self._prompt = given
        if given.after:
            self._history = self._branches.setdefault(given.after, self._history)
        self._history = extended(self._history, map(shared, given.messages))

    def _joins_the_run(self, given: Input) -> bool:
        is_under_way = bool(self._is_timed and self._run and not self._answer)
        if given.is_notice:
            return is_under_way or self._is_asked
        return is_under_way and not self._running and given.at - self._now < _MEANWHILE_MS

    @property
    def _is_asked(self) -> bool:
        """Whether a prompt waits for the model."""
        return bool(self._prompt and not (self._prompt.may_be_local or self._prompt.is_notice))

    def _begin(self, span_id: str, at: float) -> Run:
        thread, prompt = self._thread, self._prompt
        span_id, at = (prompt.run_id or span_id, prompt.at) if prompt else (span_id, at)
        text = "\n".join(map(text_in, prompt.messages)) if prompt else ""
        place = self._sessions.sub_agents.place_of(thread, text, at) or {"runId": span_id}
        self._run = Run(place["runId"], self._source, at)
        start = {
            "conversationId": thread.conversation_id,
            "input": prompt and (prompt.title or text),
            "ownRunId": None if self._is_timed else span_id,
        }
        root = place | {"spanId": span_id, "name": thread.title or thread.agent}
        self.spans.start_run(self._run, at, root, start)
        self._sessions.sub_agents.begin_run(thread, place_in(self._run), at)
        self._prompt, self._answer, self._now = None, None, at
        return self._run

    def _close(self) -> None:
        self._begin_if_asked()
        # Without times, a tool request that was forced or passed over is structured output, and a
        # file that ends before a reply may only be the request for it.
        unfinished = (
            _CUT_OFF if self._is_timed else {"status": "ok" if self._running else "unknown"}
        )
        self._end({"status": "ok"} if self._answer else unfinished, self._now)

    def _begin_if_asked(self) -> None:
        if self._prompt and self._is_asked:
            self._begin("", self._prompt.at)
        self._prompt = None

    def _end(self, ending: Object, at: float) -> None:
        if self._prompt and ending["status"] == "error":
            self._begin("", self._prompt.at)
        self._begin_if_asked()
        if run := self._run:
            is_shared = ending["status"] in ("cancelled", "unanswered")
            status = ending["status"] if is_shared else "interrupted"
            if self._is_timed:
                self._end_tools(run, lambda _: {"status": status, "timed": False}, at)
            output = self.spans.output(self._answer)
            outcome = {"output": output, "timed": self._is_timed and at > run.started}
            self.spans.end_run(run, at, outcome | ending)
            self._sessions.sub_agents.end_run(self._thread, at)
        self._run, self._running = None, {}

    def _end_tools(self, run: Run, ending: Callable[[ToolRequest], Object], at: float) -> None:
        for request in self._running:
            self.spans.end_tool(self._source, request, place_in(run), ending(request), at)
        self._running = {}

    def _reply(self, reply: Reply) -> None:
        output = shared(said) if (said := reply.fields.get("output")) else None
        sent = reply.fields.get("inputTokens") if len(reply.id) < _UNIQUE_ID else None
        if sent and self._sessions.inputs.setdefault(reply.id, sent) != sent:
            reply.id = f"{reply.id}-{sent}"
        if reply.is_copy or not self._sessions.call_ids.isdisjoint((reply.id, *reply.originals)):
            self._prompt = None
        else:
            self._sessions.call_ids.add(reply.id)
            run = self._run or self._begin(f"{reply.id}-run", reply.began or reply.at)
            self._call(reply, output, run)
        if output:
            self._history = extended(self._history, [output])

    def _call(self, reply: Reply, output: Shared | None, run: Run) -> None:
        name, began = reply.fields.get("model") or "model", min(reply.began or self._now, reply.at)
        span = place_in(run) | {"spanId": reply.id, "name": name, "kind": "llm"} | self.spans.marks
        history = self.spans.list_of(self._system + self._history)
        tools = known({"gen_ai.tool.definitions": self.spans.list_of(self._tools)})
        sent = {"input": history, "attributes": tools | {"from_log": True}}
        self.spans.write("span:start", self._source, span | sent, began)
        self._retries(reply, run.id)
        ending = {"status": "ok", "timed": began < reply.at} | span | reply.fields
        ending["output"] = self.spans.output(output)
        self.spans.write("span:end", self._source, ending, reply.at)
        said = reply.fields.get("output")
        requests = requests_of(reply.id, tool_calls_in(said) if said and reply.awaits_tools else ())
        self._answer = None if requests else output
        for request in requests:
            self._running[request] = at = reply.asked_at.get(request.id, reply.at)
            if self._is_timed:
                self.spans.start_tool(self._source, request, place_in(run), at)
            if task := reply.tasks.get(request.id):
                self._sessions.sub_agents.offer(self._thread, task, _beneath(request, run), at)

    def _tool_use(self, use: ToolUse) -> None:
        if (span_id := use.request.span_id) in self._sessions.call_ids:
            self._prompt = None
            return
        self._sessions.call_ids.add(span_id)
        place = place_in(self._run or self._begin(f"{span_id}-run", use.at))
        if use.began:
            self.spans.start_tool(self._source, use.request, place, use.began)
        ending = {"timed": bool(use.began)} | use.ending
        self.spans.end_tool(self._source, use.request, place, ending, use.at)

    def _retries(self, reply: Reply, run_id: str) -> None:
        def write(step: str, at: float, **fields: object) -> None:
            ids = {"incidentId": f"retry-{reply.id}", "runId": run_id, "recoveryKind": "retry"}
            self.spans.write(f"recovery:{step}", self._source, ids | fields, at)

        for number, (at, reason) in enumerate(reply.failures, 1):
            write("attempt", at, attempt=number)
            write("detected" if number == 1 else "scheduled", at, reason=reason)
        if reply.failures:
            error = reply.fields.get("error")
            write("attempt", reply.at, attempt=len(reply.failures) + 1)
            write("failed" if error else "completed", reply.at, reason=error)

    def _result(self, result: Result) -> None:
        message, run = result.message, self._run
        content = shared(message.get("content"))
        kept = None
        call_id = message.get("tool_call_id")
        # A result with another id is that of a call which the log does not have.
        asked = [one for one in self._running if not (call_id and one.id) or one.id == call_id]
        for request, answer in paired(asked, [message]):
            assert run is not None
            ending = outcome_of(request, answer) | (
                {"error": None, "attributes": None} | result.ending if result.ending else {}
            )
            if ending["output"] is message.get("content") and is_long(content):
                ending["output"] = self.spans.stand_in(content)
                kept = Shared(json.encode(message | {"content": None}), (content,))
            began = self._running.pop(request)
            self.spans.end_tool(self._source, request, place_in(run), ending, max(result.at, began))
            if result.thread_id:
                self._sessions.expect(result.thread_id, self._thread, _beneath(request, run), began)
        self._history = extended(self._history, [kept or shared(message)])
