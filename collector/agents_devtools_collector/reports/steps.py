"""Format a run's spans as a tree."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from agents_devtools_collector.base.text import printable
from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.figures import Row, duration, shortened, spent, tokens_of
from agents_devtools_collector.reports.findings import UNANSWERED

_DEEPEST_INDENT = 20
_WAITS = {
    "person": "waits for a person",
    "debugger": "stopped in a debugger",
    "breakpoint": "paused at a breakpoint",
    "loop": "waits for its blocked event loop",
    "unknown": "waits where no stack can be had",
}
EDITED = "edited at a breakpoint"
_INCOMPLETE = "some of its events are missing"


def steps_of(data: Data, runs: list[Row], longest: int | None) -> dict[str, list[Row]]:
    """Return each run's spans in tree order, with their `depth`. Texts are cut at `longest`."""
    by_run: dict[str, list[Row]] = {run["run_id"]: [] for run in runs}
    for span in data.read("run_steps", {"runs": list(by_run), "longest": longest}):
        by_run[span["run_id"]].append(span)
    return {run_id: _in_tree_order(spans) for run_id, spans in by_run.items()}


def _in_tree_order(spans: list[Row]) -> list[Row]:
    ids = {span["span_id"] for span in spans}
    has_aside = not all(span["is_critical"] for span in spans)
    children = defaultdict(list)
    for span in spans:
        children[span["parent_id"]].append(span)
    placed: dict[int, Row] = {}
    # A span whose parent never arrived is a root. Spans in a cycle of parents become roots last.
    for root in sorted(spans, key=lambda span: span["parent_id"] in ids):
        waiting = [(root, 0)]
        while waiting:
            span, depth = waiting.pop()
            if span["first_seq"] not in placed:
                placed[span["first_seq"]] = span | {"depth": depth, "has_aside": has_aside}
                waiting += [(child, depth + 1) for child in reversed(children[span["span_id"]])]
    return list(placed.values())


def label(step: Row) -> str:
    kind = step["kind"] != "try" and step["kind"]  # a try's name is "try 1"
    return printable(shortened(" ".join(filter(None, [kind, step["name"]])), 100))


def indent(step: Row) -> str:
    depth: int = step["depth"]
    return "  " * min(depth, _DEEPEST_INDENT)


def _usage(row: Row) -> str:
    return spent(row["duration_ms"], tokens_of(row), row["cost_usd"], row)


def timing_notes(step: Row, has_aside: bool) -> str:
    """The critical path is marked only if some step is off it, which `has_aside` says."""
    notes: list[Any] = [
        step["replayed"] and "from the recording",
        step["retry"] and f"retry {step['retry']}",
        step["self_ms"] is not None and f"self {duration(step['self_ms'])}",
        has_aside and step["is_critical"] and "critical path",
    ]
    return f"[{', '.join(filter(None, notes))}]" * any(notes)


def step_lines(step: Row, longest: int) -> Iterator[str]:
    facts = ", ".join(filter(None, [step["status"], _usage(step), step["inferred"] and "inferred"]))
    yield f"{indent(step)}{label(step)} ({facts}) {timing_notes(step, step['has_aside'])}".rstrip()
    for field in ("input", "output", "error"):
        # A model's input repeats all that came before it.
        if step[field] is not None and (step["kind"], field) != ("llm", "input"):
            yield f"{indent(step)}  · {field}: {printable(shortened(step[field], longest))}"
    if place := where(step):
        yield f"{indent(step)}  · {printable(place)}"


def where(step: Row) -> str | None:
    """Name the user's line where the step waits or failed, or else the line that started it."""
    if step["status"] == "error" and step["line"]:
        return f"failed at: {step['line']}"
    if step["status"] == "interrupted" and step["line"]:
        return f"last seen at: {step['line']}"
    if step["status"] in ("running", "waiting") and (step["line"] or step["waiting_for"]):
        return ": ".join(filter(None, [_WAITS.get(step["waiting_for"], "waits at"), step["line"]]))
    return step["location"] and f"location: {step['location']}"


def run_heading(run: Row) -> str:
    status = run["status"] + f": {UNANSWERED}" * (run["status"] == "unanswered")
    marks = run["incomplete"] and _INCOMPLETE, run["edited"] and EDITED
    facts = ", ".join(filter(None, [status, _usage(run), *marks]))
    return printable(f"Run {run['run_id']} of {run['instance']} ({facts})")
