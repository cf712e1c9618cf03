"""Find one run of a recording, with the other runs that it needs. Its id is known only after
inference, and may change with the last event, so all lines are read before any is chosen."""

import shlex
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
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


class _Subject(Struct, rename="camel"):
    span_id: Any = None
    run_id: Any = None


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


class RunFinder:
    """Give it all lines, and then ask for a run."""

    def __init__(self, inputs: Inputs, packer: Packer) -> None:
        self.places = Places(Step)
        self._inputs, self._packer = inputs, packer
        self._earlier: Selected | None = None

    def take(self, lines: bytes) -> None:
        self._earlier = selected_in(lines) or self._earlier
        for step, event_type, given in self.places.take(lines):
            with suppress(DecodeError, RecursionError):
                step.take(event_type, given)

    def find(self, wanted: str, others: Iterable[str] = ()) -> tuple[str, set[str]]:
        """The run whose id begins with `wanted`, and all that it needs. `others` are the ids of
        runs that may have no span. Raises InputError."""
        spans, inputs = self.places.spans, self._inputs
        if run := completed(wanted, chain((one.run for one in spans), others), "runs"):
            return run, runs_needed_by(run, spans, Expander(self._packer.blobs))
        if span := next((one for one in spans if one.span_id == wanted), None):
            raise InputError(f"{wanted} is the id of a span. For its run, give --run {span.run}.")
        name, command = ", ".join(inputs.names), listing(_LIST_RUNS, inputs)
        raise InputError(f"{name} has no run {wanted}. To list its runs: {command}")

    def note(self, run: str, agent: str | None, name: str | None, ms: float, seq: int) -> Segment:
        """The event that ends the selection of `run`."""
        earlier = self._earlier
        folders = earlier.folders if earlier else _recorded_folders(self._inputs, ms)
        note = envelope(_NOTE, agent, name, {"runId": run, "folders": folders}, ms)
        note.v, note.seq = VERSION, seq
        return Segment(self._packer.clean(encode_lines([note])), [seq])


def segments_of(inputs: Inputs, packer: Packer, wanted: str | None) -> Iterator[Segment]:
    """All of them, or for a replay the spans of the run whose id begins with `wanted`. That needs
    no DuckDB, which is slow to start. Raises InputError."""
    if wanted is None:
        yield from inputs.segments(packer)
        return
    finder, last = RunFinder(inputs, packer), None
    try:
        with tempfile.TemporaryFile() as spool:
            for segment in inputs.segments(packer):
                spool.write(segment.lines)
                finder.take(segment.lines)
            run, runs = finder.find(wanted)
            spool.seek(0)
            while lines := spool.readlines(SEGMENT_BYTES):
                kept = {}
                for text, last in _spans_of(runs, lines, finder.places):
                    kept[last.seq] = text
                yield Segment(b"".join(kept.values()), list(kept))
    except OSError as error:
        raise InputError(f"Cannot write to {tempfile.gettempdir()}: {error.strerror}.") from None
    if last:
        event = last.event
        yield finder.note(run, event.agent, event.name, event.timestamp, last.seq + 1)


def listing(sql: str, inputs: Inputs) -> str:
    """The command that runs `sql` on the same files. Those of a collector have no name."""
    files = shlex.join(inputs.names) if inputs.identity else ""
    return f'agents-devtools query "{sql}" {files}'.strip()


def _recorded_folders(inputs: Inputs, ms: float) -> dict[str, str]:
    """No event names the program's folder. Its session does, and otherwise it is taken for ours."""
    paths = {one.resolve() for one in inputs.paths}
    kept = (one for one in sessions(None) if one.kind == "run" and one.started_at <= ms)
    session = next((one for one in kept if one.path.resolve() in paths), None)
    return own_folders() | ({"<rootdir>": session.project} if session else {})


def _spans_of(
    runs: set[str], lines: Iterable[bytes], places: Places[Step]
) -> Iterator[tuple[bytes, _Line]]:
    for text in lines:
        with suppress(DecodeError, RecursionError):
            if (line := _read_line(text)).event.type.startswith("span:"):
                about = _read_subject(line.event.payload)
                span_id, run = str(about.span_id or ""), str(about.run_id or "")
                span = places.by_key.get((run or span_id, span_id))
                if (span.run if span else run) in runs:
                    yield text, line
