"""Write one run of a stream as span events."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agents_devtools_protocol import NO_TIME, Envelope
from agents_devtools_protocol.values import Object, as_object, envelope, known

CUT = "The stream ended before the run did"


class Moment(NamedTuple):
    """A time. If `is_known` is false, it is made up and only keeps events in order."""

    ms: float
    is_known: bool


@dataclass
class StreamState:
    """What the runs of one stream share. Translators append their events to `out`."""

    agent: str
    name: str
    seed: str
    request: Object = field(default_factory=dict)
    now: Moment = Moment(NO_TIME, False)  # noqa: RUF009 - immutable
    out: list[Envelope] = field(default_factory=list)
    _ids_made: int = 0

    def emit(self, event_type: str, payload: Object, at: Moment | None = None) -> None:
        ms = (at or self.now).ms
        self.out.append(envelope(event_type, self.agent, self.name, known(payload), ms))

    def make_id(self) -> str:
        """Make an id for a run that has none. The same file always gives the same ids."""
        self._ids_made += 1
        return "run-" + hashlib.sha256(f"{self.seed} {self._ids_made}".encode()).hexdigest()[:12]


class _Open(NamedTuple):
    fields: Object
    started: Moment


class RunWriter:
    """Writes the span events of one run. The root span has the run's id."""

    def __init__(self, stream: StreamState, run_id: str, name: str, **fields: Any) -> None:
        self.id = run_id
        self.open: dict[str, _Open] = {}
        self._stream = stream
        self._counted = 0
        self._texts: dict[str, list[str]] = {}  # a message may continue after its end
        self._metadata: dict[str, Object] = {}
        self._untimed: set[str] = set()
        self._open_at_finish: dict[str, _Open] = {}
        self.start(run_id, "agent", name, parent=None, **fields)

    @property
    def is_over(self) -> bool:
        return self.id not in self.open

    def new_id(self, label: str) -> str:
        self._counted += 1
        return f"{label}-{self._counted}"

    def child_id(self, label: str, reported: str) -> str:
        """Return the source's own id for a span, with a prefix if it is empty or the root's."""
        return f"{label}:{reported}" if reported in ("", self.id) else reported

    def start(
        self,
        span_id: str,
        kind: str,
        name: str,
        parent: str | None = "",
        at: Moment | None = None,
        **fields: Any,
    ) -> None:
        """Start a span. Its parent is the root span by default."""
        identity: Object = {"spanId": span_id, "runId": self.id, "kind": kind, "name": name}
        identity["parentId"] = self.id if parent == "" else parent
        self.open[span_id] = _Open(identity, at or self._stream.now)
        self._stream.emit("span:start", identity | fields, at)

    def delta(self, span_id: str, delta: str, field: str = "text") -> None:
        if delta:
            self._counted += 1
            if field == "text":
                self._texts.setdefault(span_id, []).append(delta)
            self.note("span:delta", spanId=span_id, position=self._counted, **{field: delta})

    def text_of(self, span_id: str) -> str:
        return "".join(self._texts.get(span_id, ()))

    def add_metadata(self, span_id: str, metadata: Any) -> None:
        """Merge metadata by key. It is written when the span ends."""
        if metadata:
            self._metadata.setdefault(span_id, {}).update(as_object(metadata))

    def end(self, span_id: str, status: str = "ok", **fields: Any) -> None:
        span, now = self.open.pop(span_id), self._stream.now
        is_timed = span.started.is_known and now.is_known and status != "interrupted"
        ending = {"status": status, "timed": None if is_timed else False}
        (self._untimed.discard if is_timed else self._untimed.add)(span_id)
        if span_id in self._metadata:
            fields["attributes"] = {"metadata": self._metadata[span_id]}
        self._stream.emit("span:end", span.fields | ending | fields)

    def amend(self, span_id: str, status: str, error: str | None) -> None:
        """Change how a span ended."""
        timed = False if span_id in self._untimed else None
        self.note("span:update", spanId=span_id, status=status, error=error, timed=timed)

    def instant(
        self, kind: str, name: str, status: str = "ok", span_id: str = "", **fields: Any
    ) -> None:
        """Write a span for work of which only the result was reported."""
        span_id = span_id or self.new_id(kind)
        identity = {"spanId": span_id, "runId": self.id, "parentId": self.id, "kind": kind}
        self._stream.emit("span:end", identity | {"name": name, "status": status} | fields)

    def note(self, event_type: str, /, **payload: Any) -> None:
        self._stream.emit(event_type, {"runId": self.id} | payload)

    def finish(self, status: str, **fields: Any) -> None:
        """End the run, and whatever it leaves open."""
        self._open_at_finish = dict(self.open)
        for span_id in reversed([one for one in self.open if one != self.id]):
            if status in ("ok", "waiting"):
                is_pending = self.open[span_id].fields["kind"] in ("tool", "agent")
                self.end(span_id, status if is_pending else "ok")
            elif status == "cancelled":
                self.end(span_id, status)
            else:
                error = CUT if status == "interrupted" else "The run failed first"
                self.end(span_id, "interrupted", error=error)
        self.end(self.id, status, **fields)

    def reopen(self) -> None:
        """Undo `finish`, since the stream continued after all."""
        self.open = self._open_at_finish
        for span in self.open.values():
            self._stream.emit("span:start", span.fields)
