"""Where a command's data comes from: files, or a running collector."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING

import click

from agents_devtools_collector.base.errors import InputError, QueryError
from agents_devtools_collector.base.selection import EVERYTHING, Selection
from agents_devtools_collector.base.text import printable
from agents_devtools_collector.cli.options import was_typed
from agents_devtools_collector.reports.data import Data, LocalData
from agents_devtools_collector.settings import Settings

if TYPE_CHECKING:
    from agents_devtools_collector.index.index import Index
    from agents_devtools_collector.pipeline.inputs import Inputs
    from agents_devtools_collector.sources.files import Skipped

NOTHING_SELECTED = "Warning: no event matches --since, --until and --agent. Case counts."
_FAULTS_PRINTED = 5


@contextmanager
def open_data(
    files: tuple[str, ...], url: str | None, settings: Settings, selection: Selection = EVERYTHING
) -> Iterator[Data]:
    check_one_source(files, url)
    if files:  # the readers and DuckDB are slow to import, and asking a collector needs neither
        from agents_devtools_collector.pipeline.inputs import Inputs

        with indexed(Inputs.from_paths(files, selection), settings) as index:
            yield LocalData(index)
    else:
        for name in ("rules", "prices", "redact"):
            if getattr(settings, name) and was_typed(name):
                advice = "Give it to the collector when it starts."
                raise click.UsageError(f"--{name} is for files. {advice}")
        from agents_devtools_collector.reports.remote import RemoteData  # a replay waits for us

        collector = RemoteData(url)
        with suppress(InputError):  # the command itself will say so, or wait for it
            if discarded := collector.status().get("discarded"):
                message = f"the oldest {discarded:,} events were discarded. --record keeps all."
                click.echo(f"Warning: {message}", err=True)
        with nullcontext() if selection == EVERYTHING else collector.only(selection):
            yield collector


def check_one_source(files: tuple[str, ...], url: str | None) -> None:
    if files and url:
        raise click.UsageError("Give files or --url, not both.")


@contextmanager
def indexed(inputs: "Inputs", settings: Settings, *, for_export: bool = False) -> Iterator["Index"]:
    from agents_devtools_collector.index.engine import Engine
    from agents_devtools_collector.pipeline.loading import Loading

    # The thread that reads the files needs a core. Where there are only two, this also spares
    # DuckDB from merging the results of two threads, which costs much of what the second saves.
    engine = Engine(settings, for_export=for_export, spare_cores=0 if for_export else 1)
    with closing(engine):
        with closing(Loading(engine, inputs, settings)) as loading:
            index = loading.open()
            loading.load()
        warn_of_gaps(inputs)
        if index.unloadable:
            click.echo(f"Warning: {index.unloadable:,} events could not be indexed.", err=True)
        try:
            yield index
        except (QueryError, BrokenPipeError):  # the reading must not be done again for that
            loading.save()
            raise
        loading.save()


def warn_of_gaps(inputs: "Inputs") -> None:
    """Call once they have been read."""
    warn_of_skipped(inputs.skipped)
    if inputs.has_selected_nothing:
        click.echo(NOTHING_SELECTED, err=True)


def warn_of_skipped(skipped: "Skipped") -> None:
    for fault in skipped.lines[:_FAULTS_PRINTED]:
        message = "Warning: skipped line {line} of {file}: {cause}".format(**fault)
        click.echo(printable(message), err=True)
    if skipped.count > _FAULTS_PRINTED:
        click.echo(f"Warning: {skipped.count:,} lines were skipped in all.", err=True)
