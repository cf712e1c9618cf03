"""Compare two runs, or two recordings."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO

import click
import msgspec

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.text import printable
from agents_devtools_collector.cli.data import open_data
from agents_devtools_collector.conversation.text_diff import shared_ends
from agents_devtools_collector.reports.differing import compare, runs_of, worth_showing
from agents_devtools_collector.reports.figures import (
    Row,
    count,
    counted,
    dollars,
    duration,
    shortened,
)
from agents_devtools_collector.reports.steps import indent, label, timing_notes
from agents_devtools_collector.settings import Settings

_LONGEST_VALUE = 160
_SPOOLED_PAST_BYTES = 16 * 1024 * 1024
_SIGNS = {"same": " ", "changed": "~", "added": "+", "removed": "-"}
_COLOURS = {"same": None, "changed": "yellow", "added": "green", "removed": "red"}
_REPLAYED = {"wholly": "replayed", "partly": "partly replayed"}
_FIGURES: dict[str, tuple[str, Callable[[float | None], str]]] = {
    "duration_ms": ("Time", duration),
    "input_tokens": ("Input tokens", count),
    "output_tokens": ("Output tokens", count),
    "cost_usd": ("Cost", dollars),
}


def run_diff(
    files: tuple[str, ...], url: str | None, settings: Settings, runs: tuple[str, ...], style: str
) -> bool:
    """Whether the two sides took the same steps."""
    if len(runs) not in (0, 2) or len(files) > 2 or (not runs and len(files) != 2):
        raise click.UsageError("Give two files, or --run twice with one file, two or a collector.")
    with ExitStack() as stack:
        first = stack.enter_context(open_data(files[:1], url, settings))
        second = stack.enter_context(open_data(files[1:], url, settings)) if files[1:] else first
        ids = runs or (None, None)
        spool = stack.enter_context(SpooledTemporaryFile(_SPOOLED_PAST_BYTES))
        keep = partial(_spooled, spool) if style == "json" else _in_lines
        result = compare(first, runs_of(first, ids[0]), second, runs_of(second, ids[1]), keep)
        if not result["runs"]:
            raise InputError("Neither file holds a run, so there are no steps to compare.")
        if style == "json":
            for part in _json_parts(result, spool):
                click.echo(printable(part.decode()), nl=False)
            click.echo()
        else:
            for line in _lines(result):
                click.echo(line)
    return bool(result["same"])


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


def _in_lines(step: Row, shown: set[int]) -> Row:
    """With the lines that show its values in the place of those."""
    has_arguments = step["kind"] == "tool" and step.get("input") is not None
    arguments = shortened(_written(step["input"]), _LONGEST_VALUE) if has_arguments else None
    return step | {"input": arguments, "differences": list(_difference_lines(step, shown))}


def _lines(result: Row) -> Iterator[str]:
    differing = [one for one in result["runs"] if one["first_divergence"] is not None]
    for one in differing:
        yield from _run_lines(one)
        yield ""
    total = counted(len(result["runs"]), "run")
    yield (
        f"Steps differ in {len(differing):,} of {total}."
        if differing
        else f"The same steps in {total}."
    )
    before, after = result["before"], result["after"]
    has_replay = before["replayed"] or after["replayed"]
    for name, (title, written) in _FIGURES.items():
        old, new = before[name], after[name]
        if old is None and new is None:
            continue
        line = f"{title:<14}{written(old)}{_mark(before)} → {written(new)}{_mark(after)}"
        if name == "cost_usd" and (before["is_cost_partial"] or after["is_cost_partial"]):
            line += " (some calls have no known cost)"
        elif "tokens" in name and (before["are_tokens_partial"] or after["are_tokens_partial"]):
            line += " (some calls reported no usage)"
        elif old and new is not None and old != new and not has_replay:
            line += f" ({'+' if new > old else '-'}{written(abs(new - old))}, {new / old - 1:+.0%})"
        yield line
    if has_replay:
        yield "What a recording answers takes no time and costs nothing, so this shows no saving."


def _mark(side: Row) -> str:
    return f" ({_REPLAYED[side['replayed']]})" if side["replayed"] else ""


def _run_lines(compared: Row) -> Iterator[str]:
    for sign, side in (("---", "before"), ("+++", "after")):
        run = compared[side]
        about = "no such run"
        if run:
            facts = ", ".join(filter(None, [run["status"], _REPLAYED.get(run["replayed"])]))
            about = f"run {run['run_id']} of {run['instance']} ({facts})"
        yield click.style(printable(f"{sign} {about}"), bold=True)
    steps = compared["steps"]
    place = compared["first_divergence"]
    first = steps[place]
    yield f"First divergence: step {place + 1}, {label(first)} ({first['change']})"
    has_aside = any(not (step["after"] or step["before"])["is_critical"] for step in steps)
    for number, step in enumerate(steps, 1):
        line = f"{_SIGNS[step['change']]} {number:>3} {indent(step)}{label(step)}"
        if step["input"]:
            line += f" {step['input']}"
        if notes := timing_notes(step["after"] or step["before"], has_aside):
            line += f" {notes}"
        yield click.style(line, fg=_COLOURS[step["change"]], dim=step["change"] == "same")
        for detail in step["differences"]:
            yield f"{'':8}{indent(step)}{detail}"


def _difference_lines(step: Row, shown: set[int]) -> Iterator[str]:
    listed, rest = worth_showing(step, shown)
    for one in listed:
        old, new = _written(one["before"]), _written(one["after"])
        # Long texts are shown from just before the place where they part.
        shared, _ = shared_ends(old, new)
        start = max(shared - 30, 0) if len(old + new) > _LONGEST_VALUE else 0
        old, new = (
            shortened("…" * bool(start) + text[start:], _LONGEST_VALUE) for text in (old, new)
        )
        yield f"{printable(one['field'] + one['path'])}: {old} → {new}"
    if rest:
        yield f"({counted(rest, 'difference')} repeated or not shown)"


def _written(value: object) -> str:
    return "(none)" if value is None else printable(msgspec.json.encode(value).decode())
