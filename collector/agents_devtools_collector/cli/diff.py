"""Compare two runs, or two recordings."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO

import click
import msgspec

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.text import printable
from agents_devtools_collector.cli.data import open_data
from agents_devtools_collector.cli.diff_table import table_lines
from agents_devtools_collector.reports import diff_text
from agents_devtools_collector.reports.batch import batch_table
from agents_devtools_collector.reports.differences import in_words
from agents_devtools_collector.reports.differing import compare, side_of
from agents_devtools_collector.reports.figures import Row, counted
from agents_devtools_collector.reports.outcomes import worst_first
from agents_devtools_collector.reports.particulars import Prompts
from agents_devtools_collector.settings import Settings

_MOST_ROWS = 20
_SPOOLED_PAST_BYTES = 16 * 1024 * 1024
_COLOURS = {"same": None, "changed": "yellow", "added": "green", "removed": "red"}
_FOR_ALL = "--all shows everything"


def run_diff(
    files: tuple[str, ...],
    url: str | None,
    settings: Settings,
    runs: tuple[str, ...],
    row: int | None,
    is_whole: bool,
    style: str,
) -> bool:
    """Whether the two sides took the same steps."""
    if len(runs) not in (0, 2) or len(files) > 2 or (not runs and len(files) != 2):
        raise click.UsageError("Give two files, or --run twice with one file, two or a collector.")
    with ExitStack() as stack:
        old = stack.enter_context(open_data(files[:1], url, settings))
        new = stack.enter_context(open_data(files[1:], url, settings)) if files[1:] else old
        first, second = map(side_of, (old, new), runs or (None, None))
        if not (first.runs or second.runs):
            raise InputError("Neither file holds a run, so there are no steps to compare.")
        if row is not None:
            first, second = _of_row(first, second, row)
        if style == "json":
            spool = stack.enter_context(SpooledTemporaryFile(_SPOOLED_PAST_BYTES))
            result = compare(first, second, partial(_spooled, spool))
            for part in _json_parts(result, spool):
                click.echo(printable(part.decode()), nl=False)
            click.echo()
            return bool(result["same"])
        if first.runs[1:] or second.runs[1:]:
            result = batch_table(first, second, is_whole)
            lines = _batch_lines(result, files, is_whole)
        else:
            result = compare(first, second, partial(in_words, is_whole=is_whole))
            lines = _pair_lines(result)
        for line in lines:
            click.echo(line)
    return bool(result["same"])


def _of_row(first: Prompts, second: Prompts, number: int) -> tuple[Prompts, Prompts]:
    runs = worst_first(compare(first, second)["runs"])
    if number > len(runs):
        raise InputError(f"There is no row {number}: the last is {len(runs)}.")
    old, new = (
        side_of(side.data, run["run_id"])
        if (run := runs[number - 1][name])
        else Prompts(side.data, [])
        for side, name in ((first, "before"), (second, "after"))
    )
    return old, new


def _spooled(spool: IO[bytes], step: Row, _: set[int]) -> int:
    """Returns its size in the file."""
    try:
        return spool.write(msgspec.json.encode(step))
    except OSError as error:
        raise InputError(f"Cannot write to {gettempdir()}: {error.strerror}.") from None


def _json_parts(result: Row, spool: IO[bytes]) -> Iterator[bytes]:
    """`runs` is the last member of the result, and `steps` that of a run."""
    spool.seek(0)
    yield msgspec.json.encode(result | {"runs": []}).removesuffix(b"]}")
    for place, run in enumerate(result["runs"]):
        yield b"," * bool(place) + msgspec.json.encode(run | {"steps": []}).removesuffix(b"]}")
        for number, size in enumerate(run["steps"]):
            yield b"," * bool(number) + spool.read(size)
        yield b"]}"
    yield b"]}"


def _batch_lines(table: Row, files: tuple[str, ...], is_whole: bool) -> Iterator[str]:
    summary, rows = table["summary"], table["rows"]
    if table["same"]:
        yield f"The same steps in {counted(len(rows), 'run')}."
    yield from diff_text.summary_lines(table)
    if summary["shared"]:
        yield from ("", *diff_text.shared_lines(summary, _FOR_ALL))
    notable = [row for row in rows if row["outcome"] not in ("same", "answer_unknown")]
    shown = rows if is_whole else notable[:_MOST_ROWS]
    if shown:
        yield from ("", *table_lines(shown))
    if table["same"] and not shown:
        return
    if rest := Counter(diff_text.OUTCOMES[row["outcome"]] for row in rows[len(shown) :]):
        left_out = ", ".join(f"{number:,} {name}" for name, number in rest.items())
        yield f"Not listed: {left_out}. --all lists them."
    names = " ".join(one if re.fullmatch(r"last~\d+", one) else shlex.quote(one) for one in files)
    yield from ("", printable(f"The steps of a row: agents-devtools diff {names} --row 1"))


def _pair_lines(result: Row) -> Iterator[str]:
    [compared] = result["runs"]
    if not result["same"]:
        yield from (click.style(line, bold=True) for line in diff_text.pair_heading(compared))
        steps = compared["steps"]
        for step, line in zip(steps, diff_text.step_headings(steps), strict=True):
            yield click.style(line, fg=_COLOURS[step["change"]], dim=step["change"] == "same")
            yield from diff_text.detail_lines(step, _FOR_ALL)
        yield ""
    yield "The same steps in 1 run." if result["same"] else "Steps differ in 1 of 1 run."
    yield from diff_text.total_lines(result["before"], result["after"])
