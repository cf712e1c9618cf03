"""Say how long a Node process's work has stood still, as the Python client does for itself.

The process only sends a tick each second, once all that it had to tell is delivered.
"""

from collections.abc import Iterator

from msgspec import Struct

from agents_devtools_collector.conversation.payloads import read_payload
from agents_devtools_collector.conversation.tracked import TrackedCall
from agents_devtools_protocol import Envelope, Event
from agents_devtools_protocol.hold import WAITS_FOR
from agents_devtools_protocol.values import envelope

_YOUNGEST, _STUCK, _LONG_STUCK = 1_500, 60_000, 300_000  # milliseconds, as in the rule `stuck-run`


class _Wait(Struct):
    run_id: str
    since: float
    parent_id: str | None = None
    due: float = _YOUNGEST
    is_paused: bool = False  # the process has said so itself, and a report would unsay it


class Waits:
    def __init__(self) -> None:
        self._spans: dict[str, _Wait] = {}
        self._gaps: dict[str, _Wait] = {}  # by the call whose tools have not been answered

    @property
    def has_open_spans(self) -> bool:
        return bool(self._spans)

    def see(self, event: Event) -> None:
        if event.type not in ("span:start", "span:delta", "span:end", "span:waiting"):
            return
        span = read_payload(event.payload)
        wait = self._spans.get(span.span_id)
        if event.type == "span:start":
            self._spans[span.span_id] = _Wait(span.run, event.timestamp, span.parent_id)
        elif event.type == "span:end":
            self._spans.pop(span.span_id, None)
        elif wait:
            wait.is_paused = span.waiting_for == WAITS_FOR
            wait.since, wait.due = event.timestamp, _STUCK

    def reports(self, tick: Event, waiting: list[TrackedCall]) -> Iterator[Envelope]:
        now = tick.timestamp
        self._gaps = {
            call.id: self._gaps.get(call.id) or _Wait(call.run_id, call.ended or now)
            for call in waiting
        }
        parents = {wait.parent_id for wait in self._spans.values()}
        for key, waits in (("spanId", self._spans), ("follows", self._gaps)):
            for name, wait in waits.items():
                if key == "spanId" and name in parents:
                    wait.since = now
                if (still := now - wait.since) >= wait.due and not wait.is_paused:
                    wait.due = _next_report(still)
                    payload = {key: name, "runId": wait.run_id, "stillMs": round(still)}
                    yield envelope("span:waiting", tick.agent, tick.name, payload, now)


def _next_report(still: float) -> float:
    if still < _STUCK:
        return _STUCK
    return min(still * 1.25, _LONG_STUCK) if still < _LONG_STUCK else still * 1.5
