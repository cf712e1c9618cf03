"""The part of some files that the flags of `export` select."""

from collections.abc import Iterator
from contextlib import closing
from math import inf
from pathlib import Path

from msgspec import structs

from agents_devtools_collector.base.selection import EVERYTHING, Selection
from agents_devtools_collector.export.part import Part, lines_of, whole_part
from agents_devtools_collector.history.sessions import resolved
from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.queries import run_named
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.pipeline.one_run import RunFinder
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.loss_reports import LossReport
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.segments import encode_lines, last_seq_in
from agents_devtools_protocol import NO_TIME, VERSION

_MARGIN_MS = 3_600_000


def to_read(files: tuple[str, ...], selection: Selection) -> Selection:
    """What must be read for the rest of all that `selection` cuts through. That is everything, but
    an archive or the history is too large for that. Raises InputError."""
    has_history = "history" in files and not Path("history").exists()
    if not (has_history or any(map(_is_archive, files))):
        return EVERYTHING
    since, until = selection.since, selection.until
    periods = (
        [(one.started_at, one.ended_at or inf) for one in resolved("history") or ()]
        if has_history
        else []
    )
    periods = [period for period in periods if selection.overlaps(*period)]
    return selection._replace(
        since=None if since is None else min([since, *(one for one, _ in periods)]) - _MARGIN_MS,
        until=None if until is None else max([until, *(one for _, one in periods)]) + _MARGIN_MS,
    )


def _is_archive(path: str) -> bool:
    return path.startswith("s3://") or any(Path(path).glob("day=*"))


def selected_lines(
    inputs: Inputs, packer: Packer, selection: Selection, run: str | None
) -> Iterator[bytes]:
    """The lines of that run, or else of all that has an event in `selection`. Raises InputError."""
    finder = RunFinder(inputs, packer)
    with (
        closing(Engine(spare_cores=1)) as engine,
        closing(Index(engine, expander=Expander(packer.blobs))) as index,
    ):
        for segment in inputs.segments(packer):
            index.load(segment.lines, segment.has_unknown_fields)
            if run is not None:
                finder.take(segment.lines)
        if index.unloadable:
            index.load(_loss_report(index.unloadable, index.last_seq + 1))
        if run is None:
            part = _of_selection(index, selection)
            inputs.has_selected_nothing = not part.seqs
            yield from lines_of(index, part)
        else:
            yield from _of_run(index, finder, run)


def _loss_report(count: int, seq: int) -> bytes:
    reasons: dict[str, int | None] = {"could not be indexed": count}
    report = LossReport(type="devtools:missing", since=NO_TIME, count=count, reasons=reasons)
    return encode_lines([structs.replace(report.as_envelope(), v=VERSION, seq=seq)])


def _of_selection(index: Index, selection: Selection) -> Part:
    given = {"since": selection.since, "before": selection.until, "agents": list(selection.agents)}
    [(shown,)] = run_named(index, "export_selected", given)
    return whole_part(index, shown)


def _of_run(index: Index, finder: RunFinder, wanted: str) -> Iterator[bytes]:
    run, runs = finder.find(wanted, [one for (one,) in run_named(index, "export_hosts", {})])
    for shown, agent, name, ms in run_named(index, "export_runs", {"runs": list(runs)}):
        for lines in lines_of(index, whole_part(index, shown)):
            yield lines
        yield finder.note(run, agent, name, ms, last_seq_in(lines) + 1).lines
