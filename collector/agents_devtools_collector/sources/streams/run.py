"""Write one run of a stream as span events."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agents_devtools_collector.sources.values import Object, envelope, known
from agents_devtools_protocol import Envelope

CUT = "The stream ended before the run did"


class Moment(NamedTuple):
    """`is_known` is false for a time that only keeps the order."""

    ms: float
    is_known: bool


@dataclass
class Stream:
    """What the runs of one stream share. Translators append their events to `out`."""

    agent: str
    name: str
    seed: str
    request: Object = field(default_factory=dict)
    now: Moment = Moment(0, False)  # noqa: RUF009 - immutable
    out: list[Envelope] = field(default_factory=list)
    _ids_made: int = 0

    def emit(self, event_type: str, payload: Object, at: Moment | None = None) -> None:
        ms = (at or self.now).ms
        self.out.append(envelope(event_type, self.agent, self.name, known(payload), ms))

    def make_id(self) -> str:
        """For a run that has none: the same on every reading of the same file."""
        self._ids_made += 1
        return "run-" + hashlib.sha256(f"{self.seed} {self._ids_made}".encode()).hexdigest()[:12]


@dataclass
class _Open:
    fields: Object
    started: Moment
    text: list[str] = field(default_factory=list)


class Run:
    """The root span has the run's id."""

    def __init__(self, stream: Stream, run_id: str, name: str, **fields: Any) -> None:
        self.id = run_id
        self.open: dict[str, _Open] = {}
        self._stream = stream
        self._counted = 0
        self.start(run_id, "agent", name, parent=None, **fields)

    @property
    def is_over(self) -> bool:
        return self.id not in self.open

    def new_id(self, label: str) -> str:
        self._counted += 1
        return f"{label}-{self._counted}"

    def start(
        self,
        span_id: str,
        kind: str,
        name: str,
        parent: str | None = "",
        at: Moment | None = None,
        **fields: Any,
    ) -> None:
        """`parent` is the root unless it is given."""
        identity = {"spanId": span_id, "runId": self.id, "kind": kind, "name": name}
        identity["parentId"] = self.id if parent == "" else parent  # type: ignore[assignment]
        self.open[span_id] = _Open(identity, at or self._stream.now)
        self._stream.emit("span:start", identity | fields, at)

    def delta(self, span_id: str, piece: str, field: str = "text") -> None:
        if piece:
            self._counted += 1
            if field == "text":
                self.open[span_id].text.append(piece)
            self.note("span:delta", spanId=span_id, position=self._counted, **{field: piece})

    def text_of(self, span_id: str) -> str:
        return "".join(self.open[span_id].text)

    def end(self, span_id: str, status: str = "ok", **fields: Any) -> None:
        span, now = self.open.pop(span_id), self._stream.now
        is_timed = span.started.is_known and now.is_known and status != "interrupted"
        ending = {"status": status, "timed": None if is_timed else False}
        self._stream.emit("span:end", span.fields | ending | fields)

    def instant(
        self, kind: str, name: str, status: str = "ok", span_id: str = "", **fields: Any
    ) -> str:
        """Work of which only the result was told."""
        span_id = span_id or self.new_id(kind)
        identity = {"spanId": span_id, "runId": self.id, "parentId": self.id, "kind": kind}
        self._stream.emit("span:end", identity | {"name": name, "status": status} | fields)
        return span_id

    def note(self, event_type: str, /, **payload: Any) -> None:
        self._stream.emit(event_type, {"runId": self.id} | payload)

    def finish(self, status: str, **fields: Any) -> None:
        """End the run, and whatever it leaves open."""
        for span_id in reversed([one for one in self.open if one != self.id]):
            if status in ("ok", "waiting"):
                is_pending = self.open[span_id].fields["kind"] in ("tool", "agent")
                self.end(span_id, status if is_pending else "ok")
            elif status == "cancelled":
                self.end(span_id, status)
            else:
                self.end(
                    span_id,
                    "interrupted",
                    error=CUT if status == "interrupted" else "The run failed first",
                )
        self.end(self.id, status, **fields)
