"""Select one run of a recording, with what it needs. Its id is known only after inference, and may
change with the last event, so this reads the lines twice."""

import shlex
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Raw, Struct, json

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.history.sessions import as_text, project_of, sessions
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.pipeline.places import Places, completed
from agents_devtools_collector.pipeline.run_needs import runs_needed_by
from agents_devtools_collector.pipeline.steps import Step
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.segments import SEGMENT_BYTES, Segment, encode_lines
from agents_devtools_protocol import VERSION
from agents_devtools_protocol.values import envelope

_NOTE = "devtools:selected"
_ENDS_WORK = (":run:completed", ":run:failed", ":run:interrupted", "task:completed", "task:failed")
_LIST_RUNS = "select run_id, status, input from runs"


class Selected(Struct, rename="camel"):
    """The last event of the selection says which run it is for, and where that was recorded."""

    run_id: str
    folders: dict[str, str] = {}  # by the names of `own_folders`


class _Event(Struct):
    type: str
    payload: Raw
    timestamp: float
    agent: str | None = None
    name: str | None = None


class _Line(Struct):
    seq: int
    event: _Event
    sender: str | None = None


class _Subject(Struct, rename="camel"):
    span_id: Any = None
    run_id: Any = None
    fiber_id: Any = None
    sender: Any = None
    launch: Any = None


_read_line, _read_subject = json.Decoder(_Line).decode, json.Decoder(_Subject).decode


def own_folders() -> dict[str, str]:
    """Those that differ on another machine, by the names that a file of calls has for them."""
    folders = {}
    with suppress(OSError, RuntimeError):
        folders["<rootdir>"] = project_of(Path.cwd())
        folders["<home>"] = Path.home()
    return {name: as_text(one) for name, one in folders.items() if one != one.parent}


def selected_in(lines: bytes) -> Selected | None:
    if (place := lines.rfind(b'"type":"%b"' % _NOTE.encode())) >= 0:
        with suppress(DecodeError):
            text = lines[lines.rfind(b"\n", 0, place) + 1 :].partition(b"\n")[0]
            if (event := _read_line(text).event).type == _NOTE:
                return json.decode(event.payload, type=Selected)
    return None


def segments_of(inputs: Inputs, packer: Packer, wanted: str | None) -> Iterator[Segment]:
    """All of them, or those of the run whose id begins with `wanted`. Raises InputError."""
    if wanted is None:
        yield from inputs.segments(packer)
        return
    places, earlier = Places(Step), None
    try:
        with tempfile.TemporaryFile() as spool:
            for segment in inputs.segments(packer):
                spool.write(segment.lines)
                earlier = selected_in(segment.lines) or earlier
                for step, event_type, given in places.take(segment.lines):
                    with suppress(DecodeError, RecursionError):
                        step.take(event_type, given)
            run = _run_named(wanted, places, inputs)
            chosen = _Choice(runs_needed_by(run, places.spans, Expander(packer.blobs)), places)
            spool.seek(0)
            while lines := spool.readlines(SEGMENT_BYTES):
                yield chosen.of(lines)
    except OSError as error:
        raise InputError(f"Cannot write to {tempfile.gettempdir()}: {error.strerror}.") from None
    if last := chosen.last_of_a_span:
        folders = earlier.folders if earlier else _recorded_folders(inputs, last.timestamp)
        payload = {"runId": run, "folders": folders}
        note = envelope(_NOTE, last.agent, last.name, payload, last.timestamp)
        note.v, note.seq = VERSION, chosen.seq + 1
        yield Segment(packer.clean(encode_lines([note])), [note.seq])


def listing(sql: str, inputs: Inputs) -> str:
    """The command that runs `sql` on the same files. Those of a collector have no name."""
    files = shlex.join(inputs.names) if inputs.identity else ""
    return f'agents-devtools query "{sql}" {files}'.strip()


def _run_named(wanted: str, places: Places[Step], inputs: Inputs) -> str:
    if run := completed(wanted, (one.run for one in places.spans), "runs"):
        return run
    name = ", ".join(inputs.names)
    if span := next((one for one in places.spans if one.span_id == wanted), None):
        raise InputError(f"{wanted} is the id of a span. For its run, give --run {span.run}.")
    raise InputError(f"{name} has no run {wanted}. To list its runs: {listing(_LIST_RUNS, inputs)}")


def _recorded_folders(inputs: Inputs, ms: float) -> dict[str, str]:
    """No event names the program's folder. Its session does, and otherwise it is taken for ours."""
    paths = {one.resolve() for one in inputs.paths}
    kept = (one for one in sessions(None) if one.kind == "run" and one.started_at <= ms)
    session = next((one for one in kept if one.path.resolve() in paths), None)
    return own_folders() | ({"<rootdir>": session.project} if session else {})


class _Choice:
    """Tells the events of some runs from all others."""

    def __init__(self, runs: set[str], places: Places[Step]) -> None:
        self.seq = 0
        self.last_of_a_span: _Event | None = None
        self._places, self._runs = places, runs
        spans = [one for one in places.spans if one.run in runs]
        self._span_ids = {one.span_id for one in spans}
        self._senders = {one.sender for one in spans}
        self._launches = {one.launch for one in spans}
        # The Cloudflare instances that ran one of them as a fiber or task, and whether it is open.
        self._is_at_work: dict[tuple[str | None, str | None], bool] = {}

    def of(self, lines: Iterable[bytes]) -> Segment:
        kept = {}
        for text in lines:
            with suppress(DecodeError, RecursionError):
                if self._admits(line := _read_line(text)):
                    kept[line.seq], self.seq = text, line.seq
        return Segment(b"".join(kept.values()), list(kept))

    def _admits(self, line: _Line) -> bool:
        event, about = line.event, _read_subject(line.event.payload)
        span_id, run = str(about.span_id or ""), str(about.run_id or about.fiber_id or "")
        if event.type.startswith("span:"):
            span = self._places.by_key.get((run or span_id, span_id))
            if is_ours := (span.run if span else run) in self._runs:
                self.last_of_a_span = event
            return is_ours
        if run or span_id:  # a call's first run id is its own id
            is_ours = run in self._runs or not self._span_ids.isdisjoint((run, span_id))
            if is_ours and event.type.startswith(("fiber:run:", "task:")):
                self._is_at_work[event.agent, event.name] = not event.type.endswith(_ENDS_WORK)
            return is_ours and event.type != _NOTE
        # These name no turn, and tell how the open one went.
        if event.type.startswith(("chat:", "message:", "stream:")):
            return self._is_at_work.get((event.agent, event.name), False)
        if event.type in ("destroy", "worker:started"):
            last = self.last_of_a_span
            return last is not None and (last.agent, last.name) == (event.agent, event.name)
        # The end of a process and a loss of events can decide a run's status.
        if not event.type.startswith("devtools:"):
            return False
        if about.launch:
            return str(about.launch) in self._launches
        return not (sender := about.sender or line.sender) or str(sender) in self._senders
