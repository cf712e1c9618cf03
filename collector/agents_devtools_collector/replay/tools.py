"""Decide what each tool of a replay gets: its recorded result, a real run, or a stop."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice

from msgspec import json

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.redaction.credentials import REDACTED
from agents_devtools_collector.replay.recorded import Recording
from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.replay.recorded_tools import RecordedTool
from agents_devtools_collector.replay.redacted import visible_differences
from agents_devtools_collector.replay.unserved import Unserved
from agents_devtools_collector.reports.figures import counted, listed, shortened
from agents_devtools_collector.settings import RerunPlan
from agents_devtools_protocol.tool_result import FUNCTION, TRACE, Question, Verdict
from agents_devtools_protocol.values import as_text, known

ALL = "all"
_MOST_NAMED, _MOST_COMPARED = 20, 200
_SAME_AS = {TRACE: FUNCTION}  # both have what the function returned
_CAN_BE_TYPED = re.compile(r"[^\s,](?:[^,]{0,200}[^\s,])?").fullmatch
# A UUID, a timestamp or a temporary folder. Unlike `ID_OR_TIME` of reports/, it must not match a
# hash or a time of day: a tool that gets another commit or appointment has other arguments.
_VARIES = re.compile(
    r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\d{4}-\d\d-\d\d[T ][\d:.]+"
    r"|\b1\d{9}(?:\d{3})?(?:\.\d+)?\b|\btmp[a-z0-9_]{8}\b"
).sub


class Tools:
    def __init__(
        self,
        plan: RerunPlan,
        recording: Recording,
        replaced: Collection[Recorded],
        is_hooked: bool,
        stop: Callable[[str], str],
        paused: Collection[Recorded],
        has_gone_live: Callable[[], bool],
    ) -> None:
        """`replaced` are the calls that a fork sends live, and `paused` the spans of `--break`.
        Raises InputError."""
        self.within_served: set[Recorded] = set()  # the model calls inside the tools that we served
        self._plan, self._recorded, self._stop = plan, recording.tools, stop
        self._is_hooked, self._name = is_hooked, recording.name
        self._is_fork, self._has_gone_live = bool(replaced), has_gone_live
        self._calls = {one.number: one for one in recording.calls}
        self._replied: set[Recorded | None] = {None}  # the calls that the program has had again
        self._served: Counter[str] = Counter()
        self._ran: Counter[str] = Counter()
        self._redacted: dict[str, None] = {}
        self._changed: dict[str, str] = {}
        self._inner_calls: dict[Recorded, list[Recorded]] = defaultdict(list)
        for call in recording.calls:
            for outer in recording.places.outer(call):
                self._inner_calls[outer].append(call)
        unserved = Unserved(recording, replaced, self.is_live, is_hooked, paused)
        self._refuse(unserved.reasons or self._out_of_reach())
        # The tools that are yet to be served, by name, and by name with their call or id.
        self._left: dict[object, dict[RecordedTool, None]] = defaultdict(dict)
        self._asked: dict[Recorded | None, dict[str, str]] = defaultdict(dict)
        self._never_ran: dict[object, list[RecordedTool]] = defaultdict(list)  # by name and id
        self._guarded = {one.name: None for one in unserved.guarded if not self.is_live(one.name)}
        vias = {one.name: one.result.via for one in self._recorded.calls if one.result}
        for tool in unserved.guarded:
            self._asked[tool.call][tool.name] = vias.get(tool.name, FUNCTION)
        for tool in (one for one in self._recorded.calls if one.call not in replaced):
            if tool.result and tool.can_be_served:
                self._asked[tool.call][tool.name] = tool.result.via
                for key in _keys_of(tool):
                    self._left[key][tool] = None
            else:
                self._never_ran[tool.name, tool.call_id].append(tool)

    def is_live(self, name: str) -> bool:
        return ALL in self._plan.live_tools or name in self._plan.live_tools

    def replied(self, number: int) -> dict[str, str]:
        """Note that this recorded call is replayed. Give its tools, and where each is caught."""
        self._replied.add(call := self._calls.get(number))
        asked = self._asked.get(call, {}) if call else {}
        return {name: via for name, via in asked.items() if not self.is_live(name)}

    def stop_unhooked(self, number: int) -> str | None:
        """The error for a program without the hook, if this recorded call's tools must not run."""
        if not (names := list(self.replied(number))):
            return None
        why = f"Stopped before the reply that asks for {_listed(names)}: the tap serves no tool."
        return self._stop(f"{why} {self._to_run(names)}")

    def decide(self, asked: Question) -> Verdict:
        if asked.trouble:
            return self._stopped(asked.name, asked.trouble)
        if self.would_run(asked):
            self._ran[asked.name] += 1
            return Verdict(may_run=True)
        if not ((tool := self.match(asked)) and tool.result):
            return self._stopped(asked.name, "has no recorded result for this call")
        if len({_SAME_AS.get(one, one) for one in (tool.result.via, asked.via)}) > 1:
            return self._stopped(asked.name, "is called in another way than it was recorded")
        return self._serve(tool, asked)

    def would_run(self, asked: Question) -> bool:
        if self.is_live(asked.name) or asked.is_new:
            return True
        if not self._has_gone_live() or asked.call or self.match(asked):
            return False
        # With no known call, it is taken for the work of a live one.
        refused = self._never_ran.get((asked.name, asked.id), ())
        return all(self._changes(one, asked) for one in refused)

    def pass_over(self, tool: RecordedTool | None, name: str, has_run: bool) -> None:
        """At a breakpoint it got something other than its recorded result."""
        self._ran += Counter({name: has_run})
        for key in _keys_of(tool) if tool else ():
            self._left[key].pop(tool, None)  # type: ignore[arg-type]

    def match(self, asked: Question) -> RecordedTool | None:
        if asked.is_new:
            return None
        has_gone_live = self._has_gone_live()

        def due(key: object) -> Iterator[RecordedTool]:
            """Some providers use the same ids again, so a live call's may be a later job's too."""
            left = self._left.get(key, ())
            return (one for one in left if not has_gone_live or one.call in self._replied)

        call = self._calls.get(asked.call or 0)
        by_id = list(due((asked.name, asked.id))) if asked.id else []
        near = [one for one in by_id if one.call is call]
        near = near or [one for one in by_id if not (has_gone_live and self._changes(one, asked))]
        if near := near or (list(due((asked.name, call))) if call else []):
            return min(near, key=lambda one: len(near[1:] and self._changes(one, asked)))
        # Nothing but its arguments ties it to a recorded call, so they must be the same.
        named = () if call else due(asked.name)
        return next((one for one in named if not self._changes(one, asked)), None)

    def _changes(self, tool: RecordedTool, asked: Question) -> list[str]:
        """The arguments that differ, apart from those that do so in every run."""
        recorded = self._recorded.value(tool.span.packed_input)
        found = islice(visible_differences(recorded or {}, asked.input or {}), _MOST_COMPARED)
        return [
            path.lstrip(".") or "input" for path, *sides in found if len({*map(_steady, sides)}) > 1
        ]

    def _serve(self, tool: RecordedTool, asked: Question) -> Verdict:
        # Under a framework's span the function may get other arguments than that span shows.
        is_comparable = tool.span.asked_by or asked.via != FUNCTION
        if is_comparable and (changes := self._changes(tool, asked)):
            if self._plan.is_strict:
                return self._stopped(tool.name, f"now gets another {_shown(changes[0])}")
            self._changed.setdefault(tool.name, changes[0])
        for key in _keys_of(tool):
            del self._left[key][tool]
        result = self._recorded.result_of(tool)
        self._served[tool.name] += 1
        self.within_served.update(self._inner_calls.get(tool.span, ()))
        if REDACTED.encode() in json.encode(result):
            self._redacted[tool.name] = None
        # What a person gave at a breakpoint must not pass for the tool's own result.
        was_given = "paused_ms" in (marks := tool.span.attributes) and "given" in marks
        given = known({"given": marks.get("given"), "edit": marks.get("edit"), "paused_ms": 0})
        return Verdict(result=result, marks=given if was_given else {})

    def _stopped(self, name: str, why: str) -> Verdict:
        text = f"Stopped before the tool {_shown(name)}, which {why}. {self._to_run([name])}"
        return Verdict(text=self._stop(text))

    def _out_of_reach(self) -> dict[str, str]:
        """A sub-agent's tool can run only if the tool around it does."""
        found: dict[str, str] = {}
        for name in set(self._plan.live_tools):
            outers = [
                [one.name for one in self._recorded.outer_tools(tool.span) if one.can_be_served]
                for tool in self._recorded.calls
                if tool.name == name
            ]
            served = [[one for one in names if not self.is_live(one)] for names in outers]
            if served and all(served) and self._is_hooked:
                found |= dict.fromkeys(served[0], f"is the one that calls {_shown(name)}")
        return found

    def _refuse(self, reasons: dict[str, str]) -> None:
        if not reasons:
            return
        lines = [f"  {_shown(name)} {why}." for name, why in islice(reasons.items(), _MOST_NAMED)]
        tools = "a tool" if len(reasons) == 1 else "tools"
        opening = (
            f"A replay of {self._name} would have to run {tools} for real, so nothing was started:"
        )
        raise InputError("\n".join([opening, *lines, self._to_run(reasons)]))

    def _to_run(self, names: Collection[str]) -> str:
        wanted = list(dict.fromkeys([*self._plan.live_tools, *names]))
        wanted = (
            wanted if all(one.isprintable() and _CAN_BE_TYPED(one) for one in wanted) else [ALL]
        )
        it, its = ("it", "its") if len(names) == 1 else ("them", "their")
        how = f"add: --live-tools {shlex.quote(','.join(wanted))}"
        if self._plan.is_of_a_test:
            names = json.format(json.encode(wanted).decode(), indent=0)
            how = f"mark the test agent_replay(live_tools={names})."
        return f"To run {it}, with all {its} effects, {how}"

    def advice(self) -> str:
        """The advice for a miss that follows a served tool."""
        flag = "live_tools" if self._plan.is_of_a_test else "--live-tools"
        return bool(self._served) * (
            f"A tool that was served ({_listed(self._served)}) sets no state in the program. "
            f"If this call needs that, name the tool in {flag}."
        )

    def opening(self) -> Iterator[str]:
        names = {one.name: None for one in self._recorded.calls}
        served = [one for one in names if one in self._left and not self.is_live(one)]
        if ALL in self._plan.live_tools:
            yield "All tools run for real, with all their effects."
            return
        if served and self._is_hooked:
            yield f"These tools get their recorded results, and do not run: {_listed(served)}."
        if self._guarded:
            yield f"Some requests seem never to have run. We watch for: {_listed(self._guarded)}."
        if live := self._plan.live_tools:
            yield f"These tools run for real, with all their effects: {_listed(live)}."
        if unknown := [one for one in live if one not in names and names]:
            yield f"The recording has no tool {_listed(unknown)}. It has: {_listed(names)}."
        if self._is_fork or self._plan.goes_live_on_miss or self._plan.breaks:
            yield "The tools that a live call asks for run for real."
        if not self._is_hooked:
            yield "The tap cannot stop a tool. Whatever your program does, it does again."

    def closing(self) -> Iterator[str]:
        counts = [f"{counted(self._served.total(), 'tool call')} served"] * bool(self._served)
        if self._ran:
            counts.append(
                f"{counted(self._ran.total(), 'tool call')} ran for real ({_listed(self._ran)})"
            )
        if counts:
            yield f"{', and '.join(counts)}."
        for name, part in islice(self._changed.items(), _MOST_NAMED):
            yield f"The tool {_shown(name)} was served, though it now gets another {_shown(part)}."
        if self._redacted:
            yield f"These results had [redacted] in place of a secret: {_listed(self._redacted)}."


def _steady(value: object) -> str:
    return _VARIES("", as_text(value))


def _keys_of(tool: RecordedTool) -> set[object]:
    return {tool.name, (tool.name, tool.call), (tool.name, tool.call_id)}


def _shown(name: str) -> str:
    return shortened(name, 60)


def _listed(names: Iterable[str]) -> str:
    return listed(list(map(_shown, names)), _MOST_NAMED)
