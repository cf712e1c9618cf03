"""Where `--break` pauses."""

import re
from collections.abc import Iterator

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.replay.fork import call_named
from agents_devtools_collector.replay.recorded import Recording
from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.reports.figures import listed, shortened

ERROR = "error"
_MOST_NAMED = 20
_HELD_BACK = " A live reply reaches the program only once it is whole, and has not failed."
_IS_AN_ID = re.compile(r"[0-9a-f]{16}").fullmatch


class Breaks:
    def __init__(self, given: tuple[int | str, ...], recording: Recording | None) -> None:
        """Raises InputError."""
        self._given = given
        self._spans: dict[Recorded, int | str] = {}  # with what the user typed for each
        self._reached: set[int | str] = set()
        self.failing = _failing(recording) if recording and ERROR in given else set()
        for one in given:
            if recording and (span := _span_named(one, recording)):
                self._spans[span] = one
            elif isinstance(one, str) and not recording and _IS_AN_ID(one):
                raise InputError(
                    f"--break {one}: a new run has new span ids. To pause at a recorded span, "
                    f"give: agents-devtools replay --break {one}"
                )

    @property
    def spans(self) -> list[Recorded]:
        return list(self._spans)

    @property
    def stops_on_error(self) -> bool:
        return ERROR in self._given

    @property
    def tools(self) -> set[str]:
        names = {one for one in self._given if isinstance(one, str)}
        return names - {ERROR, *self._spans.values()}

    def has(self, place: Recorded | int | str | None) -> bool:
        """Whether to pause at this span, call number, tool name or `ERROR`. Notes it as reached."""
        given = self._spans.get(place) if isinstance(place, Recorded) else place
        if given is None or given not in self._given:
            return False
        self._reached.add(given)
        return True

    def clear(self) -> None:
        self._given = ()

    def opening(self) -> str:
        text = f"Pausing at {listed(list(map(self._worded, self._given)), _MOST_NAMED)}."
        return text + _HELD_BACK * self.stops_on_error

    def closing(self) -> Iterator[str]:
        if left := [self._worded(one) for one in self._given if one not in self._reached]:
            yield f"The program never came to {listed(left, _MOST_NAMED)}."

    def _worded(self, given: int | str) -> str:
        if isinstance(given, int):
            return f"call {given}"
        if given in self._spans.values():
            return f"the span {given}"
        return "an error" if given == ERROR else f"the tool {shortened(given, 60)}"


def _failing(recording: Recording) -> set[Recorded]:
    """The calls that failed, and those that led to a failure at which nothing else can pause."""
    failed = [one for one in recording.tools.calls if one.span.status == "error"]
    held = {one.call for one in failed if one.result}
    found = {one.call for one in failed if one.call and not one.result}
    for call in recording.calls:
        is_last = (later := recording.tools.next_call.get(call)) is None or later.run != call.run
        ends_badly = is_last and recording.has_failed_root(call)
        if call.status in ("error", "interrupted") or (ends_badly and call not in held):
            found.add(call)
    return found


def _span_named(given: int | str, recording: Recording) -> Recorded | None:
    """None for `error`, a tool's name, or a call that only a live part could make."""
    if isinstance(given, int):
        return recording.numbered[given - 1] if given <= len(recording.numbered) else None
    names = {one.name: None for one in recording.tools.calls}
    for call in recording.calls:
        offered = call.attributes.get("tools")
        names |= dict.fromkeys(map(str, offered if isinstance(offered, list) else ()))
    if given == ERROR or given in names:
        return None
    seen = (one.span for one in recording.tools.calls if one.result)
    if len(tools := {one for one in seen if one.span_id.startswith(given)}) == 1:
        return tools.pop()
    if not any(one.span_id.startswith(given) for one in recording.places.spans):
        known = f" Its tools are: {listed(list(names), _MOST_NAMED)}." * bool(names)
        raise InputError(f"--break {given}: {recording.name} has no such tool or span.{known}")
    return call_named(given, recording, "--break")
