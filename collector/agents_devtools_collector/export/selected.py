"""The part of some files that the flags of `export` select."""

from collections.abc import Iterator
from math import inf

from agents_devtools_collector.base.selection import EVERYTHING, Selection
from agents_devtools_collector.export.part import Part, lines_of, whole_part
from agents_devtools_collector.history.sessions import named
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.queries import packed_lines, run_named
from agents_devtools_collector.pipeline.inputs import Inputs, is_archive
from agents_devtools_collector.pipeline.one_run import RunFinder
from agents_devtools_collector.redaction.redactor import Redactor
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.segments import last_seq_in

_MARGIN_MS = 3_600_000


def to_read(files: tuple[str, ...], selection: Selection) -> Selection:
    """What must be read for the rest of all that `selection` cuts through. That is everything, but
    an archive or the history is too large for that. Raises InputError."""
    history = named("history") if "history" in files else None
    if history is None and not any(map(is_archive, files)):
        return EVERYTHING
    since, until = selection.since, selection.until
    periods = [(one.started_at, one.ended_at or inf) for one in history or ()]
    periods = [period for period in periods if selection.overlaps(*period)]
    return selection._replace(
        since=None if since is None else min([since, *(one for one, _ in periods)]) - _MARGIN_MS,
        until=None if until is None else max([until, *(one for _, one in periods)]) + _MARGIN_MS,
    )


def selected_part(index: Index, selection: Selection) -> Part:
    """All the runs and other things that have an event in `selection`."""
    given = {"since": selection.since, "before": selection.until, "agents": list(selection.agents)}
    [(shown,)] = run_named(index, "export_selected", given)
    return whole_part(index, shown)


def lines_of_run(
    index: Index, inputs: Inputs, wanted: str, redactor: Redactor | None
) -> Iterator[bytes]:
    """The run whose id begins with `wanted`, and those that it needs. Raises InputError."""
    finder = RunFinder(inputs, Packer(index.blobs, redactor))
    for lines in packed_lines(index, {}):
        finder.take(lines)
    run, runs = finder.find(wanted, [one for (one,) in run_named(index, "export_hosts", {})])
    for shown, agent, name, ms in run_named(index, "export_runs", {"runs": list(runs)}):
        for lines in lines_of(index, whole_part(index, shown)):
            yield lines
        yield finder.note(run, agent, name, ms, last_seq_in(lines) + 1).lines
