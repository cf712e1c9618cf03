"""What a re-run tells its user: before it starts, at each miss, and at the end."""

from collections.abc import Callable, Iterable, Iterator

from agents_devtools_collector.base.text import printable
from agents_devtools_collector.replay.embeddings import Embeddings
from agents_devtools_collector.replay.recorded import Recorded, Recording
from agents_devtools_collector.replay.tools import Tools
from agents_devtools_collector.reports.figures import counted
from agents_devtools_collector.settings import RerunPlan

_MOST_LISTED = 20
_UNREAD_GO_LIVE = "Requests to its other APIs do so from the start."
_FLAWS = {
    "redacted": "has [redacted] in the place of a secret",
    "cut": "was cut short when it was recorded",
}


class Account:
    def __init__(
        self, plan: RerunPlan, recording: Recording | None, say: Callable[[str], None]
    ) -> None:
        self.served: set[Recorded] = set()
        self.spoilt: set[Recorded] = set()  # calls answered with a fault or a miss
        self.live: set[int] = set()
        self.injected: list[tuple[int, str]] = []
        self.misses: list[str] = []
        self._plan, self._recording, self._say = plan, recording, say
        self.tools: Tools | None = None
        self.embeddings: Embeddings | None = None
        self._calls = 0
        self._drifted: set[object] = set()
        self._drift: list[str] = []
        self._flaws: list[str] = []

    def next_call(self) -> int:
        self._calls += 1
        return self._calls

    def note_served(
        self, number: int, flaw: str | None, changes: Iterable[tuple[object, list[str]]]
    ) -> None:
        """Note a replayed call. A changed result recurs in later calls, so it is listed once."""
        if flaw:
            self._flaws.append(f"the reply to call {number} {_FLAWS[flaw]}")
        for part, found in changes:
            if part not in self._drifted:
                self._drifted.add(part)
                self._drift += [f"call {number}: {one}" for one in found]

    def missed(self, subject: str, why: list[str]) -> str:
        """Note a miss, and return the text of the error that the agent gets."""
        return self._fail(_told(f"{subject} is not in the recording", why))

    def stopped(self, sentences: str) -> str:
        """Note that the program was stopped before a tool, and return the text of its error."""
        return self._fail(printable(f"agents-devtools: {sentences}"))

    def _fail(self, text: str) -> str:
        self.misses.append(text)
        if len(self.misses) <= _MOST_LISTED:
            self._say(text)
        return text

    def went_live(self, number: int, why: list[str]) -> None:
        self.live.add(number)
        if len(self.live) <= _MOST_LISTED:
            self._say(_told(f"Call {number} goes to the provider", why))

    def opening(self, reach: str = "That holds for what goes through the tap.") -> str:
        """`reach` says which programs an offline replay can stop."""
        lines = self._opening(reach)
        return "\n".join(printable(f"agents-devtools: {line}") for line in lines)

    def closing(self) -> str:
        return "agents-devtools: " + "\n".join(map(printable, self._closing()))

    def _opening(self, reach: str) -> Iterator[str]:
        plan, recording = self._plan, self._recording
        if recording:
            rest = "What a known provider, or a host of the recording, could bill is refused."
            if plan.live_from:
                rest = f"From call {plan.live_from} on, calls go to the provider. {_UNREAD_GO_LIVE}"
            elif plan.goes_live_on_miss:
                rest = "Other calls go to the provider."
            calls = counted(len(recording.calls), "model call")
            yield f"Replaying {recording.name}, which has {calls}. {rest}"
            if plan.is_offline:
                yield reach
            yield from self.tools.opening() if self.tools else ()
            if recording.left_out:
                others = counted(recording.left_out, "other model call")
                yield f"The recording lacks the request and reply of {others}."
            yield from self.embeddings.opening() if self.embeddings else ()
        if plan.faults:
            rest = "" if recording else " All other calls go to the provider."
            yield f"Faults to inject: {_faults(plan.faults)}.{rest}"

    def _closing(self) -> Iterator[str]:
        recording, counts = self._recording, []
        if recording:
            counts.append(
                f"{len(self.served):,} of {len(recording.calls):,} recorded calls replayed"
            )
            counts += [f"{len(self.live):,} live"] * bool(self.live)
            counts += [f"{len(self.misses):,} missed"] * bool(self.misses)
        counts += [f"{counted(len(self.injected), 'fault')} injected"] * bool(self._plan.faults)
        yield f"{', '.join(counts)}."
        yield from self.tools.closing() if self.tools else ()
        yield from self.embeddings.closing() if self.embeddings else ()
        unused = list(self._plan.faults)
        for one in self.injected:
            unused.remove(one)
        if unused:
            yield f"Not injected, since there was no such call or retry: {_faults(unused)}."
        yield from _section("Drift, which --strict would make a miss:", self._drift)
        yield from _section("Not as the provider gave it:", self._flaws)
        unasked = [
            f"call {one.number} ({one.name})"
            for one in (recording.calls if recording else ())
            if one not in self.served
            and one not in self.spoilt
            and not (self.tools and one in self.tools.within_served)
            and one.number < (self._plan.live_from or one.number + 1)
        ]
        if unasked:
            yield f"Recorded, and never asked for: {_listed(unasked, _MOST_LISTED)}."


def _told(what: str, why: list[str]) -> str:
    return "\n".join(map(printable, [f"agents-devtools: {what}: {why[0]}", *why[1:]]))


def _faults(faults: Iterable[tuple[int, str]]) -> str:
    return ", ".join(f"{kind} for call {number}" for number, kind in faults)


def _listed(items: list[str], most: int) -> str:
    return ", ".join(items[:most]) + f" and {len(items) - most:,} more" * (len(items) > most)


def _section(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield title
        yield from (f"  {line}" for line in lines[:_MOST_LISTED])
        yield from [f"  ({len(lines) - _MOST_LISTED:,} more)"] * (len(lines) > _MOST_LISTED)
