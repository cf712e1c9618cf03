"""The answer of `diff`, for the terminal and for the page."""

from collections.abc import Callable
from typing import Any

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.conversation.diff import digest_of
from agents_devtools_collector.conversation.text_diff import word_changes
from agents_devtools_collector.reports import comparison
from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.figures import Row
from agents_devtools_collector.reports.steps import steps_of
from agents_devtools_protocol.values import as_text

_DIFFERENCES_SHOWN = 4

Keep = Callable[[Row, set[int]], object]


def runs_of(data: Data, run_id: str | None) -> list[Row]:
    found = data.read("run_outlines", {"run": run_id, "longest": 2000, "settled": True})
    if run_id is not None and not found:
        raise InputError(f"There is no run {run_id!r}. The view `runs` lists their ids.")
    return found[::-1]


def compare(first: Data, before: list[Row], second: Data, after: list[Row], keep: Keep) -> Row:
    """The differing values may not all fit in memory, so only what `keep` returns for a step is
    held. `keep` is also given the set that `worth_showing` needs."""
    old_steps, new_steps = steps_of(first, before, None), steps_of(second, after, None)
    before, after = _marked(before, old_steps), _marked(after, new_steps)
    compared = []
    for old, new in comparison.pair_runs(before, after):
        left, right = (
            old_steps[old["run_id"]] if old else [],
            new_steps[new["run_id"]] if new else [],
        )
        steps, results = [], []
        shown: set[int] = set()
        for step in comparison.compare_steps(first, left, second, right):
            results.append(comparison.result_of(step))
            steps.append(keep(step, shown))
        divergence = comparison.first_divergence(results)
        briefs = {"before": _brief(old), "after": _brief(new)}
        compared.append(briefs | {"first_divergence": divergence, "steps": steps})
    return {
        "same": all(one["first_divergence"] is None for one in compared),
        "before": comparison.totals(before),
        "after": comparison.totals(after),
        "runs": compared,
    }


def _marked(runs: list[Row], steps: dict[str, list[Row]]) -> list[Row]:
    return [run | {"replayed": comparison.replayed_share(steps[run["run_id"]])} for run in runs]


def _brief(run: Row | None) -> Any:
    names = ("run_id", "instance", "name", "status", "replayed", *comparison.TOTALS)
    return run and {name: run[name] for name in names}


def worth_showing(step: Row, shown: set[int]) -> tuple[list[Row], int]:
    """Its first differences, and how many are left. Each prompt repeats the last, so one that is
    in `shown` is only counted."""
    listed = []
    for one in step["differences"]:
        key = digest_of([one["before"], one["after"]])
        if not (one["field"] == "input" and one["path"].startswith("[") and key in shown):
            shown.add(key)
            listed.append(one)
        if len(listed) == _DIFFERENCES_SHOWN:
            break
    return listed, len(step["differences"]) + step.get("repeated", 0) - len(listed)


def side_by_side(first: Data, before: str, second: Data, after: str) -> Row:
    """Two runs, with the differing words in the place of whole values."""
    return compare(first, runs_of(first, before), second, runs_of(second, after), _in_words)


def _in_words(step: Row, shown: set[int]) -> Row:
    listed, step["repeated"] = worth_showing(step, shown)
    step.pop("input", None)
    step["differences"] = [
        {
            "path": one["field"] + one["path"],
            "words": word_changes(as_text(one["before"]), as_text(one["after"])),
        }
        for one in listed
    ]
    return step
