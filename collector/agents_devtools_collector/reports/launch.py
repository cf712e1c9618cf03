"""Describe the runs, cost and findings of one command, apart from the collector's other data."""

from collections.abc import Iterator

import msgspec

from agents_devtools_collector.base.text import printable
from agents_devtools_collector.reports import findings as text
from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.figures import (
    Row,
    counted,
    dollars,
    shortened,
    spent,
    tokens_of,
)
from agents_devtools_collector.reports.steps import EDITED
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.rulebook import SEVERITIES

_MOST_FINDINGS = 10
_INDENT = " " * 15
_OF_ESTIMATES = (
    "  Estimates are from the sizes of messages. For the real figures, stream with",
    '  stream_options={"include_usage": True}, or start aider with --no-stream.',
)


def launch_totals(data: Data, launch: str) -> Row:
    """`launch` is the command's id."""
    [[cell]] = data.query(catalog.sql_file("launch.sql").replace("$launch", f"'{launch}'")).rows
    return msgspec.json.decode(cell, type=Row)


def describe_launch(totals: Row) -> list[str]:
    """Return lines for a terminal, or none if the command sent nothing."""
    if not totals["events"]:
        return []
    found = text.across_instances(totals["findings"])
    found.sort(key=lambda one: list(SEVERITIES).index(one["severity"]))
    size = counted(totals["runs"], "run")
    size += "" if totals["runs"] else f" in {counted(totals['events'], 'event')}"
    troubled = [f"{n:,} {how}" for how in ("failed", "unanswered") if (n := totals[f"{how}_runs"])]
    figures = ", ".join(filter(None, [size, *troubled, _usage(totals)]))
    lines = [f"{figures}. {text.verdict(found, totals)}."]
    shown = sorted(totals["shown_runs"], key=lambda run: (-run["concern"], run["first_seq"]))
    lines += [line for run in shown for line in _run_lines(run)]
    if hidden := totals["runs"] - len(shown):
        failed = max(totals["failed_runs"] - len(shown), 0)
        among = f", of which {failed:,} failed" * bool(failed)
        lines.append(f"  ({counted(hidden, 'more run')} not shown{among})")
    lines += _OF_ESTIMATES if totals["estimated_tokens"] else ()
    lines += [f"\n{text.as_text(one)}" for one in found[:_MOST_FINDINGS]]
    if len(found) > _MOST_FINDINGS:
        lines.append(f"\n({counted(len(found) - _MOST_FINDINGS, 'more finding')} not shown)")
    return lines


def _run_lines(run: Row) -> Iterator[str]:
    about = f'"{_in_a_line(run["input"], 60)}"' if run["input"] else _in_a_line(run["name"], 60)
    handled = run["status"] == "ok" and run["errors"] and counted(run["errors"], "failed step")
    marks = [handled, run["incomplete"] and "events are missing", run["edited"] and EDITED]
    facts = ", ".join(filter(None, [_usage(run), *marks]))
    parts = [f"{run['status']:<11}", printable(run["run_id"]), about, facts]
    yield "  " + "  ".join(filter(None, parts))
    if run["concern"] and run["error"]:
        yield _INDENT + _in_a_line(run["error"], 200)
    elif run["status"] == "unanswered":
        yield f"{_INDENT}{text.UNANSWERED.capitalize()}."


def _in_a_line(given: str | None, longest: int) -> str:
    return printable(shortened(" ".join((given or "").split()), longest))


def _usage(row: Row) -> str:
    tokens = tokens_of(row)
    known = spent(row.get("duration_ms"), tokens, row["cost_usd"], row)
    estimate, usd = row["estimated_tokens"], row["estimated_cost_usd"]
    if estimate:
        size = ", ".join([counted(estimate, "token"), *[dollars(usd)] * (usd is not None)])
        unknown = f"{'some ' * (tokens is not None)}usage not reported (estimated at {size})"
    else:
        unknown = "cost unknown" * bool(row["cost_usd"] is None and (tokens or row["unpriced"]))
    return ", ".join(filter(None, [known, unknown]))
