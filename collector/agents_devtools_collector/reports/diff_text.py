"""A comparison as lines of text, for the terminal and MCP."""

from collections.abc import Callable, Iterator

from agents_devtools_collector.base.text import printable
from agents_devtools_collector.conversation.text_diff import marked
from agents_devtools_collector.reports.figures import Row, count, counted, dollars, duration
from agents_devtools_collector.reports.steps import EDITED, indent, label, timing_notes

OUTCOMES = {
    "now_failing": "now fails", "status_changed": "status changed",
    "answer_changed": "answer changed", "now_passing": "now passes", "only_before": "only before",
    "only_after": "only after", "still_failing": "still fails", "steps_changed": "steps changed",
    "answer_unknown": "answer unknown", "same": "same",
}  # fmt: skip
_SIGNS = {"same": " ", "changed": "~", "added": "+", "removed": "-"}
_REPLAYED = {"wholly": "replayed", "partly": "partly replayed"}
_SHARED = {"system": "System prompt", "user": "User's message", "model": "Model"}
_FIGURES: dict[str, tuple[str, Callable[[float | None], str]]] = {
    "duration_ms": ("Time", duration),
    "input_tokens": ("Input tokens", count),
    "output_tokens": ("Output tokens", count),
    "cost_usd": ("Cost", dollars),
}


def summary_lines(table: Row) -> Iterator[str]:
    summary = table["summary"]
    paired, outcomes = summary["paired"], summary["outcomes"]
    bases = [
        f"{summary[key]:,} {words}"
        for key, words in (
            ("paired_by_likeness", "inferred from like inputs"),
            ("paired_by_order", "by order, as no input was recorded"),
        )
        if summary[key]
    ]
    line = f"{counted(paired, 'run')} paired" + f" ({'; '.join(bases)})" * bool(bases)
    if summary["unpaired"]:
        sides = f"{outcomes['only_before']:,} only before, {outcomes['only_after']:,} only after"
        line += f", {summary['unpaired']:,} unpaired ({sides})"
    yield f"{line}."
    if not paired:
        yield "No input of one side was recognised on the other. The totals are of all runs."
        yield from total_lines(table["before"], table["after"])
        return
    parts = [
        f"{summary['now_failing']:,} now failing",
        f"{summary['now_passing']:,} now passing",
        outcomes["still_failing"] and f"{outcomes['still_failing']:,} still failing",
        outcomes["status_changed"] and f"{outcomes['status_changed']:,} with another status",
    ]
    unknown = f", {summary['answers_unknown']:,} unknown" * bool(summary["answers_unknown"])
    answers = f"{counted(summary['answers_changed'], 'answer')} changed"
    if with_status := summary["answers_changed"] - outcomes["answer_changed"]:
        answers += f" ({with_status:,} where a run failed or did not finish)"
    yield f"{', '.join(filter(None, parts))}. {answers}{unknown}."
    totals = list(total_lines(summary["before"], summary["after"]))
    yield from ["Of the paired runs:"] * bool(totals and summary["unpaired"]) + totals


def shared_lines(summary: Row, how_to_get_all: str) -> Iterator[str]:
    said = None
    for one in sorted(summary["shared"], key=lambda one: -one["pairs"]):
        if one["pairs"] != said:
            said, paired = one["pairs"], summary["paired"]
            share = "every pair" if said == paired else f"{said:,} of {paired:,} pairs"
            yield f"Changed in {share}:"
        line = difference_line(one | {"path": _SHARED.get(one["what"], one["path"])})
        yield f"  {line}" + f" (cut; {how_to_get_all})" * one["is_cut"]


def total_lines(before: Row, after: Row) -> Iterator[str]:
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


def pair_heading(compared: Row) -> Iterator[str]:
    for sign, side in (("---", "before"), ("+++", "after")):
        about = "no such run"
        if run := compared[side]:
            marks = _REPLAYED.get(run["replayed"]), run["edited"] and EDITED
            facts = ", ".join(filter(None, [run["status"], *marks]))
            about = f"run {run['run_id']} of {run['instance']} ({facts})"
        yield printable(f"{sign} {about}")
    if (place := compared["first_divergence"]) is not None:
        first = compared["steps"][place]
        yield f"First divergence: step {place + 1}, {label(first)} ({first['change']})"


def step_headings(steps: list[Row]) -> Iterator[str]:
    """A line for each step, as `in_words` gives them."""
    has_aside = any(not (step["after"] or step["before"])["is_critical"] for step in steps)
    for number, step in enumerate(steps, 1):
        line = f"{_SIGNS[step['change']]} {number:>3} {indent(step)}{label(step)}"
        notes = timing_notes(step["after"] or step["before"], has_aside)
        yield " ".join(filter(None, [line, printable(step["input"] or ""), notes]))


def detail_lines(step: Row, how_to_get_all: str) -> Iterator[str]:
    lines = list(map(difference_line, step["differences"]))
    lines += map(printable, step.get("edit", "").splitlines())
    if step["repeated"]:
        lines.append(f"({counted(step['repeated'], 'difference')} as in an earlier step)")
    if step["more"]:
        lines.append(f"({counted(step['more'], 'difference')} cut or left out; {how_to_get_all})")
    return (f"{'':8}{indent(step)}{line}" for line in lines)


def difference_line(difference: Row) -> str:
    values = (one or "(none)" for one in difference.get("values", ()))
    return printable(f"{difference['path']}: {' → '.join(values) or marked(difference['words'])}")


def cell_text(cell: Row | None) -> str:
    """What one side of a row came to."""
    if cell is None:
        return ""
    words = "".join(text for _, text in cell["words"])
    if cell["status"] != "ok":
        words = f"{cell['status']}: {words}" if words else str(cell["status"])
    return f"({EDITED}) " * bool(cell["edited"]) + (words or "(no answer recorded)")
