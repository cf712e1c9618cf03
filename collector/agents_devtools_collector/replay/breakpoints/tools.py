"""Which tools are held, and what each then gets."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

from msgspec import Raw, structs

from agents_devtools_collector.conversation.tool_failure import failure_in
from agents_devtools_collector.replay.breakpoints.debugger import Debugger
from agents_devtools_collector.replay.breakpoints.edits import Edit
from agents_devtools_collector.replay.breakpoints.holds import Connection
from agents_devtools_collector.replay.breakpoints.pause import Command, PageGone, Reason
from agents_devtools_collector.replay.breakpoints.tool_pause import ToolPause
from agents_devtools_collector.replay.breaks import ERROR
from agents_devtools_collector.replay.recorded_tools import RecordedTool
from agents_devtools_protocol.hold import Order
from agents_devtools_protocol.tool_result import Question, ToolResult, Verdict
from agents_devtools_protocol.values import Object, known


class _Chosen(NamedTuple):
    question: Question
    command: Command | None = None  # None for what the tool would have got anyway
    edit: Edit | None = None
    paused_ms: int | None = None
    stop: str | None = None  # the error for a replay whose page has gone


class HeldTools:
    def __init__(self, debugger: Debugger) -> None:
        self._debugger, self._tools = debugger, debugger.rerun.tools
        # What was chosen before the tool's turn, by the call that asked for it and its name.
        self._ahead: dict[tuple[int | None, str], list[_Chosen]] = defaultdict(list)

    def decide(self, question: Question) -> Verdict:
        debugger = self._debugger
        if question.trouble:
            return debugger.rerun.decide_tool(question)
        debugger.seen_tools.add(question.name)
        if not (question.is_ahead or question.error) and (chosen := self._chosen_ahead(question)):
            return self._verdict(chosen._replace(question=question))
        recorded = self._tools.match(question) if self._tools and not question.error else None
        outcome = self._outcome(question, recorded)
        if reason := self._reason(question, recorded, outcome):
            about = {"reason": reason, "isReplayed": not self._would_run(question)}
            held = partial(self._held, question, outcome, about)
            return Verdict(hold=debugger.holds.expect(held))
        return self._concluded(_Chosen(question))

    def _would_run(self, question: Question) -> bool:
        return self._tools is None or self._tools.would_run(question)

    def _reason(
        self, question: Question, recorded: RecordedTool | None, outcome: Object | None
    ) -> Reason | None:
        breaks = self._debugger.breaks
        if question.error:
            return "error" if breaks.has(ERROR) else None
        is_step = self._debugger.trail.takes_step(question.follows)
        is_named = question.name in breaks.tools and breaks.has(question.name)
        if breaks.has(recorded.span if recorded else None) or is_named:
            return "named"
        if outcome and outcome["error"] and not outcome["isOnlyShown"] and breaks.has(ERROR):
            return "error"
        return "step" if is_step else None

    def _outcome(self, question: Question, recorded: RecordedTool | None) -> Object | None:
        if question.error:
            return {"id": "own", "status": "error", "error": question.error}
        if recorded is None or (recording := self._debugger.rerun.recording) is None:
            return None
        output = recording.tools.value(recorded.span.packed_output)
        error = recorded.span.error or failure_in({"role": "tool", "content": output})
        return {
            "id": "recorded",
            "status": "error" if error else "ok",
            "error": error,
            "output": output,
            "isOnlyShown": self._would_run(question),
        }

    async def _held(
        self, question: Question, outcome: Object | None, about: Object, conn: Connection
    ) -> Order:
        debugger, pause = self._debugger, ToolPause(question, outcome, about)
        place = f"the tool {question.name}"
        try:
            command = await debugger.show(pause, conn, place, debugger.calls.get(question.follows))
            chosen = _Chosen(question, command, pause.edit, pause.paused_ms)
        except PageGone:
            chosen = _Chosen(question, None, None, pause.paused_ms, debugger.page_gone(place))
        if not (question.error and debugger.paused_tools[question.name]):
            debugger.paused_tools[question.name] += 1
        return Order(answer=structs.asdict(self._concluded(chosen)))

    def _concluded(self, chosen: _Chosen) -> Verdict:
        if not (question := chosen.question).is_ahead:
            return self._verdict(chosen)
        self._ahead[question.follows, question.name].append(chosen)
        return Verdict(may_run=True)

    def _chosen_ahead(self, question: Question) -> _Chosen | None:
        if not (waiting := self._ahead.get(key := (question.follows, question.name))):
            return None
        chosen = max(
            waiting,
            key=lambda one: (
                bool(question.id) and one.question.id == question.id,
                one.question.input == question.input,
            ),
        )
        waiting.remove(chosen)
        if not waiting:
            del self._ahead[key]
        return chosen

    def _verdict(self, chosen: _Chosen) -> Verdict:
        question, command, edit, paused_ms, stop = chosen
        debugger, give = self._debugger, command.give if command else "recorded"
        if stop:
            return Verdict(text=stop)
        is_as_asked = give == "run" and not (edit or question.error)
        runs_as_ever = is_as_asked and self._would_run(question)
        if question.error and give in ("own", "recorded"):
            verdict = Verdict(goes_on=True)
        elif command is None or give == "recorded" or runs_as_ever:
            verdict = debugger.rerun.decide_tool(question)
        else:
            if playback := debugger.rerun.playback:
                call = debugger.calls.get(question.follows)
                playback.diverge_at_tool(question, call, give == "run")
            verdict = Verdict(may_run=give == "run", marks={"given": give})
            verdict.marks |= known({"first_error": question.error})
            if give == "result":
                verdict.result = ToolResult(question.via, value=Raw(command.text))
                verdict.is_given = True
            elif give == "error":
                verdict.error = command.text or "The tool failed"
            elif edit:
                verdict.arguments, verdict.marks["edit"] = edit.changed(), edit.diff
        verdict.marks |= known({"paused_ms": paused_ms})
        verdict.stops_on_error = verdict.may_run and debugger.breaks.stops_on_error
        return verdict
