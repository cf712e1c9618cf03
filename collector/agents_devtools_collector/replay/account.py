"""What a re-run tells its user: before it starts, at each miss, and at the end."""

from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile

from agents_devtools_collector.base.text import notice, printable
from agents_devtools_collector.pipeline.places import conversations_of
from agents_devtools_collector.replay.breaks import Breaks
from agents_devtools_collector.replay.conversation_fork import ConversationFork
from agents_devtools_collector.replay.embeddings import Embeddings
from agents_devtools_collector.replay.fork import Fork
from agents_devtools_collector.replay.misses import Why
from agents_devtools_collector.replay.recorded import Recording
from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.replay.tools import Tools
from agents_devtools_collector.reports.figures import counted, listed
from agents_devtools_collector.settings import RerunPlan

_MOST_LISTED = 20
_UNREAD_GO_LIVE = "Any other request to a provider, such as for an image, is sent too."
_BREAKS_GO_LIVE = (
    "A try at a breakpoint goes to the provider, and so does a conversation that you change there."
)
_FLAWS = {
    "redacted": "has [redacted] in the place of a secret",
    "cut": "was cut short when it was recorded",
}


class Account:
    def __init__(
        self,
        plan: RerunPlan,
        recording: Recording | None,
        say: Callable[[str], None],
        breaks: Breaks,
    ) -> None:
        self.served: set[Recorded] = set()
        self.spoilt: set[Recorded] = set()  # calls answered with a fault or a miss
        self.live: set[int] = set()
        self.paused: dict[int, Recorded | None] = {}  # by number, until the user lets them go on
        self.injected: list[tuple[int, str]] = []
        self.misses: list[str] = []
        self._plan, self._recording, self._say, self._breaks = plan, recording, say, breaks
        self.fork: Fork | None = None
        self.tools: Tools | None = None
        self.embeddings: Embeddings | None = None
        self.tries = 0  # the requests that were sent from breakpoints
        self._calls = self._told_live = 0
        self._drifted: set[object] = set()
        self._drift: list[tuple[Recorded, str]] = []
        self._first_drift: Recorded | None = None
        self._flaws: list[str] = []

    def say(self, sentences: str) -> None:
        self._say(notice(sentences))

    def next_call(self) -> int:
        self._calls += 1
        return self._calls

    def note_served(
        self,
        number: int,
        call: Recorded,
        flaw: str | None,
        changes: Iterable[tuple[object, list[str]]],
    ) -> None:
        """Note a replayed call. A changed result recurs in later calls, so it is listed once."""
        self.served.add(call)
        if flaw:
            self._flaws.append(f"the reply to call {number} {_FLAWS[flaw]}")
        for part, found in changes:
            if part not in self._drifted:
                self._drifted.add(part)
                self._first_drift = self._first_drift or (call if found else None)
                self._drift += [(call, f"call {number}: {one}") for one in found]

    def missed(self, what: str, why: Why) -> str:
        """Note a miss, and return the text of the error that the agent gets. That is one line,
        since an SDK shows it as a repr."""
        of_tools = self.tools.advice() if self.tools and why.differences else ""
        advice = [*why.advice, *filter(None, [of_tools])]
        first = f"agents-devtools: {what}: {why.cause}"
        rest = [*map(_sentence, why.differences), *advice]
        self._fail(_indented(first, rest))
        return printable(" ".join([first, *rest]))

    def take_back_miss(self, what: str) -> None:
        """A breakpoint has answered the call. `what` is how the text of its miss begins."""
        self.misses = [one for one in self.misses if not one.startswith(f"agents-devtools: {what}")]

    def stopped(self, sentences: str) -> str:
        """Note that the program was stopped before a tool, and return the text of its error."""
        return self._fail(notice(sentences))

    def _fail(self, text: str) -> str:
        self.misses.append(text)
        if len(self.misses) <= _MOST_LISTED:
            self._say(text)
        return text

    def went_live(self, number: int, why: Why | None) -> None:
        """`why` is None for a call that the user has asked to go live."""
        self.live.add(number)
        self._told_live += bool(why)
        if why and self._told_live <= _MOST_LISTED:
            what = f"agents-devtools: Call {number} goes to the provider: {why.cause}"
            self._say(_indented(what, map(_sentence, why.differences)))

    def opening(self, reach: str = "Only what goes through the tap can be stopped.") -> str:
        """`reach` says which programs an offline replay can stop."""
        return notice(*self._opening(reach))

    def closing(self) -> str:
        text = "\n".join(map(printable, self._closing()))
        return text and f"agents-devtools: {text}"

    def _opening(self, reach: str) -> Iterator[str]:
        plan, recording = self._plan, self._recording
        if recording:
            calls = counted(len(self._of_the_launch()), "model call")
            yield f"Replaying {recording.name}, which has {calls}. {self._what_goes_live()}"
            if plan.is_offline:
                yield reach
            yield from self.tools.opening() if self.tools else ()
            if recording.left_out:
                others = counted(recording.left_out, "other model call")
                yield f"It cannot answer {others}, whose request and reply were not recorded."
            yield from self.embeddings.opening() if self.embeddings else ()
        if plan.faults:
            rest = "" if recording else " All other calls go to the provider."
            yield f"Faults to inject: {_faults(plan.faults)}.{rest}"
        if plan.breaks:
            yield self._breaks.opening()

    def _what_goes_live(self) -> str:
        fork, on_miss = self.fork, self._plan.goes_live_on_miss
        rest = "A call that has no recorded reply goes to the provider."
        if fork is None and self._plan.breaks:
            return " ".join([_BREAKS_GO_LIVE, *[rest] * on_miss, _UNREAD_GO_LIVE])
        if fork is None:
            return rest if on_miss else "A request that a provider could bill is refused."
        if isinstance(fork, ConversationFork):
            start, known = fork.conversations.start, fork.conversations.replaced_by_id
            more = len(fork.replaced) - len(known)
            what = (
                f"The call {start.span_id} and the rest of its conversation go to the "
                f"provider, in the place of {counted(len(known), 'recorded call')}"
                f"{f' and {more:,} more in later runs that go on from it' * bool(more)}. "
                "All other calls are replayed."
            )
        else:
            calls = f"in the place of {counted(len(fork.replaced), 'recorded call')}"
            what = f"From call {self._plan.live_from} on, calls go to the provider, {calls}."
        return " ".join([what, *[rest] * on_miss, _UNREAD_GO_LIVE])

    def _of_the_launch(self) -> list[Recorded]:
        """The recorded calls to expect. With a fork at a span, only those of its launch."""
        calls, fork = self._recording.calls if self._recording else [], self.fork
        if not (isinstance(fork, ConversationFork) and fork.start and fork.is_of_a_launch):
            return calls
        return [one for one in calls if one.launch == fork.start.launch or one in self.served]

    def _in_unasked_turns(self, calls: list[Recorded]) -> set[Recorded]:
        """The calls of turns before the replayed run, which the program may keep in a store."""
        if (recording := self._recording) is None:
            return set()
        conversations, asked = conversations_of(recording.places.spans), self._asked()
        runs = {one.run for one in asked}
        if recording.run:
            return {one for one in calls if one.run != recording.run and one not in asked}
        latest = {conversations.get(one.run): one.number for one in calls if one in asked}
        turns = (one for one in calls if one.run not in runs and one.run in conversations)
        earlier = {one for one in turns if one.number < latest.get(conversations[one.run], 0)}
        if earlier and recording.is_file_of_calls:  # it does not say which turn a sub-agent is of
            earlier.update(takewhile(lambda one: one not in asked, calls))
        return earlier

    def _asked(self) -> set[Recorded]:
        return self.served | self.spoilt | (self.fork.replaced if self.fork else set())

    def _closing(self) -> Iterator[str]:
        calls, counts = self._of_the_launch(), []
        served = self.served.difference(self.paused.values())
        in_tools = (self.tools.within_served if self.tools else set()) - self.served
        earlier = self._in_unasked_turns(calls) - in_tools
        expected = [one for one in calls if one not in in_tools and one not in earlier]
        if self._recording:
            counts.append(f"{len(served):,} of {len(expected):,} recorded calls replayed")
            counts += [f"{len(self.live):,} live"] * bool(self.live)
            counts += [f"{len(self.misses):,} missed"] * bool(self.misses)
        counts += [f"{counted(len(self.injected), 'fault')} injected"] * bool(self._plan.faults)
        yield from [f"{', '.join(counts)}."] * bool(counts)
        if self.tries:
            yield f"Sent to the provider from breakpoints: {counted(self.tries, 'request')}."
        if unanswered := [f"call {number}" for number in self.paused]:
            yield f"Paused, and never answered: {listed(unanswered, _MOST_LISTED)}."
        yield from self._breaks.closing()
        if in_tools:
            more = counted(len(in_tools), "more call")
            yield f"Not needed: {more} inside the tools that got their recorded results."
        if earlier:
            more = counted(len(earlier), "more call")
            yield f"Not needed: {more} of earlier turns, which the program did not repeat."
        if self.fork and not self.fork.has_begun:
            yield self._never_forked()
        yield from self.tools.closing() if self.tools else ()
        yield from self.embeddings.closing() if self.embeddings else ()
        unused = list(self._plan.faults)
        for one in self.injected:
            unused.remove(one)
        if unused:
            yield f"Not injected, since there was no such call or retry: {_faults(unused)}."
        strict = "strict=True" if self._plan.is_of_a_test else "--strict"
        title = f"Drift: replayed although the request has changed ({strict} would refuse that):"
        # A breakpoint may have given the call another reply after all.
        yield from _section(title, [text for call, text in self._drift if call in served])
        if self._first_drift in served and not (self.fork or self._plan.is_of_a_test):
            flag = f"--live-from {self._first_drift.span_id}"
            yield f"  To see what the model makes of the change, add {flag}."
        yield from _section("Replayed, but not quite as the provider gave it:", self._flaws)
        asked = self._asked()
        if unasked := [f"call {one.number} ({one.name})" for one in expected if one not in asked]:
            yield f"Recorded, and never asked for: {listed(unasked, _MOST_LISTED)}."

    def _never_forked(self) -> str:
        text = "The program never made the call that --live-from names."
        start = self.fork and self.fork.start
        if not start or not self.served or self.misses or self._plan.run:
            return text
        advice = f"If the recording has that job twice, choose this one with --run {start.run}."
        return f"{text} {advice}"


def _indented(first: str, rest: Iterable[str]) -> str:
    return "\n  ".join(map(printable, [first, *rest]))


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def _faults(faults: Iterable[tuple[int, str]]) -> str:
    return ", ".join(f"{kind} for call {number}" for number, kind in faults)


def _section(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield title
        yield from (f"  {line}" for line in lines[:_MOST_LISTED])
        yield from [f"  ({len(lines) - _MOST_LISTED:,} more)"] * (len(lines) > _MOST_LISTED)
