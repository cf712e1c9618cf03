"""The `export` command. It writes its file atomically."""

import gzip
import sys
import tempfile
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import click
import duckdb

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.selection import EVERYTHING, Selection
from agents_devtools_collector.base.whole_file import drafting
from agents_devtools_collector.cli.data import (
    NOTHING_SELECTED,
    check_one_source,
    indexed,
    warn_of_gaps,
)
from agents_devtools_collector.cli.exported import export_header
from agents_devtools_collector.cli.outputs import check_export
from agents_devtools_collector.export.call_file import write_calls
from agents_devtools_collector.export.files import write_database, write_parquet
from agents_devtools_collector.export.html import write_report
from agents_devtools_collector.export.part import lines_of
from agents_devtools_collector.export.selected import lines_of_run, selected_part, to_read
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.pipeline.one_run import own_folders
from agents_devtools_collector.redaction.no_content import without_content
from agents_devtools_collector.replay.folders import Renaming
from agents_devtools_collector.replay.rerun import read_recording
from agents_devtools_collector.reports.data import LocalData
from agents_devtools_collector.reports.remote import RemoteData
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.store.blob_writer import BlobWriter
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.segments import encode_lines
from agents_devtools_protocol import NO_TIME
from agents_devtools_protocol.values import envelope

_STYLES = {
    ".ndjson": "ndjson", ".jsonl": "ndjson", ".gz": "ndjson",
    ".parquet": "parquet", ".duckdb": "duckdb", ".db": "duckdb", ".html": "html",
}  # fmt: skip


def write_export(
    files: tuple[str, ...],
    url: str | None,
    settings: Settings,
    selection: Selection,
    run: str | None,
    output: str,
    style: str | None,
    view: str | None,
    no_content: bool,
    expand: bool,
) -> None:
    check_export(output, files, settings)
    check_one_source(files, url)
    style = style or ("ndjson" if output == "-" else _STYLES.get(Path(output).suffix.lower()))
    style = _checked_style(output, style, view)
    # A table of events has no runs that could be cut in two.
    is_raw = style == "parquet" and view in (None, "events") and run is None
    read = selection if is_raw else to_read(files, selection)
    inputs = Inputs.from_paths(files, read) if files else _downloaded(url, read)
    selection = EVERYTHING if is_raw else selection
    is_expanded = expand and style == "ndjson"  # the other formats always show whole values
    recording = _recording(
        inputs, selection, run, settings, no_content, is_expanded, style == "html"
    )
    if output == "-":
        sys.stdout.buffer.writelines(recording)
        sys.stdout.buffer.flush()
        return
    try:
        with drafting(Path(output)) as draft:
            # Every other format is made from a recording, which a report embeds gzipped.
            ending = {"ndjson": "", "html": ".ndjson.gz"}.get(style, ".ndjson")
            _write_ndjson(recording, source := Path(f"{draft}{ending}"))
            if style == "calls":
                whole = Inputs()
                whole.add(", ".join(inputs.names), source)
                named = {folder: name for name, folder in reversed(own_folders().items())}
                write_calls(read_recording(whole), draft, Renaming(named if run else {}))
            elif style != "ndjson":
                _write_from_views(source, draft, style, view, settings, no_content)
            draft.chmod(0o600)
    except duckdb.OutOfMemoryException:
        raise InputError(
            f"Cannot write {output}: its values do not fit in memory. Export a part with --run, "
            "--since, --until or --agent, or export NDJSON, which holds each message once."
        ) from None
    except (OSError, duckdb.IOException) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot write {output}: {cause}.") from None
    click.echo(f"Wrote {click.format_filename(output)}", err=True)


def _checked_style(output: str, style: str | None, view: str | None) -> str:
    names = [one.name for one in catalog.public_views()]
    if style is None:
        raise click.UsageError("End OUT in .ndjson, .parquet, .duckdb or .html, or give --format.")
    if output == "-" and style != "ndjson":
        raise click.UsageError("Only NDJSON can go to standard output.")
    if view is not None and style != "parquet":
        raise click.UsageError("--view is for Parquet. `query` prints a view as JSON or CSV.")
    if view is not None and view not in names:
        raise click.UsageError(f"There is no view {view!r}. Choose from: {', '.join(names)}.")
    return style


def _recording(
    inputs: Inputs,
    selection: Selection,
    run: str | None,
    settings: Settings,
    no_content: bool,
    expand: bool,
    reports_damage: bool,
) -> Iterator[bytes]:
    if run is None and selection == EVERYTHING:
        packer = Packer(BlobStore(), settings.redactor())
        pages = (segment.lines for segment in inputs.segments(packer))
        yield from _in_form(pages, packer.blobs, no_content, expand)
        warn_of_gaps(inputs)
    else:
        with indexed(inputs, settings) as index:
            if run is not None:
                chosen = lines_of_run(index, inputs, run, settings.redactor())
            elif (part := selected_part(index, selection)).seqs:
                chosen = lines_of(index, part)
            else:
                chosen = iter(())
                click.echo(NOTHING_SELECTED, err=True)
            yield from _in_form(chosen, index.blobs, no_content, expand)
            if index.unloadable:
                yield _loss_report("could not be indexed", index.unloadable)
    # The readers of a report do not see the warnings, so record the damage as an event.
    if reports_damage and (unreadable := inputs.unreported_lines):
        yield _loss_report("unreadable lines of a file", unreadable)


def _loss_report(reason: str, count: int) -> bytes:
    report = {"reasons": {reason: count}}
    return encode_lines([envelope("devtools:refused", None, None, report, NO_TIME)])


def _in_form(
    pages: Iterator[bytes], blobs: BlobStore, no_content: bool, expand: bool
) -> Iterator[bytes]:
    blob_writer, expander = BlobWriter(blobs), Expander(blobs)
    first = list(islice(pages, 1))  # if there is no such run, nothing must be written
    yield export_header()
    for lines in chain(first, pages):
        if no_content:
            yield from map(without_content, lines.split(b"\n")[:-1])
        elif expand:
            yield from (expander.line(line) + b"\n" for line in lines.split(b"\n")[:-1])
        else:
            yield from blob_writer.lines(lines)


def _downloaded(url: str | None, selection: Selection) -> Inputs:
    inputs = Inputs(selection)
    spool = tempfile.TemporaryFile()  # noqa: SIM115 - Inputs closes it once it has been read
    try:
        spool.writelines(RemoteData(url).recording())
        inputs.add("The collector's export", spool)
    except OSError as error:
        raise InputError(f"Cannot write to {tempfile.gettempdir()}: {error.strerror}.") from None
    return inputs


def _write_ndjson(recording: Iterator[bytes], path: Path) -> None:
    with gzip.open(path, "wb", 6) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        file.writelines(recording)


def _write_from_views(
    source: Path, draft: Path, style: str, view: str | None, settings: Settings, no_content: bool
) -> None:
    inputs = Inputs.from_paths((str(source),))
    settings = settings._replace(no_redact=True)  # `source` was redacted as it was written
    if style == "html":
        with indexed(inputs, settings) as index, source.open("rb") as packed:
            write_report(LocalData(index), packed, draft, has_content=not no_content)
        return
    if settings.rules and (style == "duckdb" or view == "findings"):
        click.echo(
            "Warning: your own rules are left out of this format. "
            "`check --format json` and the HTML report have them.",
            err=True,
        )
    with indexed(inputs, settings, for_export=True) as index:
        if style == "parquet":
            write_parquet(index, view or "events", draft)
        else:
            write_database(index, draft)
