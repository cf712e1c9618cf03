"""Write the data to a file, whole or not at all."""

import gzip
import io
import sys
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import click
import duckdb

from agents_devtools_collector.additions import Additions
from agents_devtools_collector.cli.data import Collector, check_one_source, indexed, warn_of_skipped
from agents_devtools_collector.errors import InputError
from agents_devtools_collector.inputs import Inputs
from agents_devtools_collector.log import header_line, try_lock
from agents_devtools_collector.store import catalog
from agents_devtools_collector.store.export import write_database, write_parquet

_STYLES = {
    ".ndjson": "ndjson", ".jsonl": "ndjson", ".gz": "ndjson",
    ".parquet": "parquet", ".duckdb": "duckdb", ".db": "duckdb",
}  # fmt: skip


def write_export(
    files: tuple[str, ...],
    url: str | None,
    additions: Additions,
    output: str,
    style: str | None,
    view: str | None,
) -> None:
    check_one_source(files, url)
    style = style or ("ndjson" if output == "-" else _STYLES.get(Path(output).suffix.lower()))
    _check_choices(output, style, view)
    if output == "-":
        sys.stdout.buffer.writelines(_recording(files, url))
        sys.stdout.buffer.flush()
        return
    target = Path(output)
    try:
        _check_replaceable(target, files)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=target.parent) as folder:
            draft = Path(folder, target.name).resolve()
            if style == "ndjson":
                is_packed = target.suffix.lower() == ".gz"
                with gzip.open(draft, "wb", 6) if is_packed else draft.open("wb") as file:
                    file.writelines(_recording(files, url))
            else:
                with indexed(_inputs(files, url), additions, for_export=True) as index:
                    if style == "parquet":
                        write_parquet(index, view or "events", draft)
                    else:
                        write_database(index, draft)
            draft.chmod(0o600)
            draft.replace(target)
    except (OSError, duckdb.IOException) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot write {output}: {cause}.") from None
    click.echo(f"Wrote {click.format_filename(output)}", err=True)


def _check_choices(output: str, style: str | None, view: str | None) -> None:
    names = [one.name for one in catalog.public_views()]
    if style is None:
        raise click.UsageError("End OUT in .ndjson, .parquet or .duckdb, or give --format.")
    if output == "-" and style != "ndjson":
        raise click.UsageError("Only NDJSON can go to standard output.")
    if view is not None and style != "parquet":
        raise click.UsageError("--view is for Parquet. `query` prints a view as JSON or CSV.")
    if view is not None and view not in names:
        raise click.UsageError(f"There is no view {view!r}. Choose from: {', '.join(names)}.")


def _check_replaceable(target: Path, files: tuple[str, ...]) -> None:
    if not target.exists():
        return
    if not target.is_file():
        raise InputError(f"{target} is not a regular file.")
    if any(Path(file).exists() and target.samefile(file) for file in files):
        raise InputError(f"{target} is one of the files being read. Choose another name.")
    with io.FileIO(target) as file:
        if not try_lock(file):
            raise InputError(f"A collector is recording to {target}. Choose another name.")


def _recording(files: tuple[str, ...], url: str | None) -> Iterator[bytes]:
    if not files:
        yield from Collector(url).recording()
        return
    inputs = Inputs.from_paths(files)
    yield from chain([header_line()], (chunk.lines for chunk in inputs.chunks()))
    warn_of_skipped(inputs.skipped)


def _inputs(files: tuple[str, ...], url: str | None) -> Inputs:
    if files:
        return Inputs.from_paths(files)
    inputs = Inputs()
    spool = tempfile.TemporaryFile()  # noqa: SIM115 - Inputs closes it once it has been read
    spool.writelines(Collector(url).recording())
    inputs.add("the collector's data", spool)
    return inputs
