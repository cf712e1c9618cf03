"""Describe the runs, cost and findings of one command, apart from the collector's other data."""

import msgspec

from agents_devtools_collector.base.text import printable
from agents_devtools_collector.reports import findings as text
from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.figures import Row, counted, shortened, spent, tokens_of
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.rulebook import SEVERITIES

_MOST_FINDINGS = 10
_MOST_EVIDENCE = 20  # the most that the view `findings` keeps


def describe_launch(data: Data, launch: str) -> list[str]:
    """Return lines for a terminal, or none if the command sent nothing. `launch` is its hex id."""
    [[cell]] = data.query(catalog.sql_file("launch.sql").replace("$launch", f"'{launch}'")).rows
    totals = msgspec.json.decode(cell)
    if not totals["events"]:
        return []
    found = text.across_instances([_own_part(**one) for one in totals["findings"]])
    found.sort(key=lambda one: list(SEVERITIES).index(one["severity"]))
    size = counted(totals["runs"], "run")
    size += "" if totals["runs"] else f" in {counted(totals['events'], 'event')}"
    lines = [f"{', '.join(filter(None, [size, _usage(totals)]))}. {text.verdict(found, totals)}."]
    if earlier := totals["runs"] - len(totals["latest_runs"]):
        lines.append(f"  ({counted(earlier, 'earlier run')} not shown)")
    for run in reversed(totals["latest_runs"]):
        name = shortened(printable(run["name"] or run["run_id"]), 40)
        facts = ", ".join(filter(None, [_usage(run), run["incomplete"] and "events are missing"]))
        lines.append(f"  {run['status']:<11}  {name}  {facts}".rstrip())
    lines += [f"\n{text.as_text(one)}" for one in found[:_MOST_FINDINGS]]
    if len(found) > _MOST_FINDINGS:
        lines.append(f"\n({counted(len(found) - _MOST_FINDINGS, 'more finding')} not shown)")
    return lines


def _usage(row: Row) -> str:
    tokens = tokens_of(row)
    known = spent(row.get("duration_ms"), tokens, row["cost_usd"], row)
    return known + ", cost unknown" * (tokens is not None and row["cost_usd"] is None)


def _own_part(finding: Row, own_evidence: list[int] | None, own_run_ids: list[str] | None) -> Row:
    """Narrow a finding to this command, and drop any sums that include other commands."""
    evidence, run_ids = sorted(own_evidence or []), sorted(own_run_ids or [])
    if finding["run_ids"]:
        is_whole = len(run_ids) == len(finding["run_ids"])
        is_latest = finding["run_id"] in run_ids
    else:
        is_whole = len(evidence) == len(finding["evidence"]) < _MOST_EVIDENCE
        is_latest = evidence[-1:] == finding["evidence"][-1:]
    if is_whole:
        return finding
    sums = {"occurrences": 1, "wasted_ms": None, "wasted_tokens": None, "wasted_usd": None}
    latest = {"summary": f"{finding['title']}.", "run_id": run_ids[-1] if run_ids else None}
    return finding | sums | {"evidence": evidence} | ({} if is_latest else latest)
