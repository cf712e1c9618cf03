"""The answer of `diff`, for the terminal, the page and MCP."""

from collections.abc import Callable, Iterator

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.reports import comparison, outcomes
from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.figures import Row
from agents_devtools_collector.reports.pairing import Pair, pair_runs, with_stories
from agents_devtools_collector.reports.particulars import Prompts
from agents_devtools_collector.reports.shared_changes import PairChanges, SharedChanges
from agents_devtools_collector.reports.steps import steps_of

_SPANS_AT_ONCE = 8_000
_OF_A_RUN = ("run_id", "instance", "name", "status", "replayed", "edited", *comparison.TOTALS)

# The differing values may not all fit in memory, so only what this returns for a step is held. It
# is also given a set of its own for each pair.
Keep = Callable[[Row, set[int]], object]


def side_of(data: Data, run_id: str | None = None) -> Prompts:
    """All runs, or one. Raises InputError if there is no such run."""
    found = data.read("compared_runs", {"run": run_id, "settled": True})
    if run_id is not None and not found:
        raise InputError(f"There is no run {run_id!r}. The view `runs` lists their ids.")
    return Prompts(data, with_stories(found))


def compare(first: Prompts, second: Prompts, keep: Keep | None = None) -> Row:
    """Without `keep`, no run has its `steps`."""
    pairs = pair_runs(first, second)
    paired = [pair for pair in pairs if pair.by]
    shared = SharedChanges(second.data, len(paired))
    compared: list[Row] = []
    keys = []
    for (old, new, by), left, right in _with_steps(first.data, second.data, pairs):
        steps, results, changes = [], [], PairChanges(right)
        shown: set[int] = set()
        for step in comparison.compare_steps(first.data, left, second.data, right):
            results.append(comparison.result_of(step))
            if paired[1:]:
                changes.take(step)
            if keep:
                steps.append(keep(step, shown))
        shared.take(changes)
        keys.append(changes.keys)
        compared.append({
            "before": _brief(old), "after": _brief(new), "outcome": None, "paired_by": by,
            "answer_changed": outcomes.answer_changed(old, new) if old and new else None,
            "first_divergence": comparison.first_divergence(results), "steps": steps,
        })  # fmt: skip
    for one, own in zip(compared, keys, strict=True):
        differs = not shared.cover(own) if own else one["first_divergence"] is not None
        one["outcome"] = outcomes.outcome_of(one, differs)
    summary = outcomes.tally(compared) | {
        "shared": shared.found(),
        "before": comparison.totals([pair.before for pair in paired if pair.before]),
        "after": comparison.totals([pair.after for pair in paired if pair.after]),
    }
    return {
        "same": all(one["first_divergence"] is None for one in compared),
        "summary": summary,
        "before": comparison.totals(first.runs),
        "after": comparison.totals(second.runs),
        "runs": compared,
    }


def one_step(first: Prompts, second: Prompts, place: int) -> Row:
    """One step of two runs, with all its differences. Raises InputError if there is none."""
    [(_, left, right)] = _with_steps(first.data, second.data, pair_runs(first, second))
    for step in comparison.compare_steps(first.data, left, second.data, right, place):
        return step
    raise InputError(f"These runs have no step {place + 1}.")


def _with_steps(
    first: Data, second: Data, pairs: list[Pair]
) -> Iterator[tuple[Pair, list[Row], list[Row]]]:
    """Read the steps of some pairs at a time, and mark the runs that were replayed."""
    for some in _in_parts(pairs):
        sides = []
        for data, runs in (first, [p.before for p in some]), (second, [p.after for p in some]):
            present = list(filter(None, runs))
            steps = steps_of(data, present, None) if present else {}
            for run in present:
                run["replayed"] = comparison.replayed_share(steps[run["run_id"]])
            sides.append([steps[run["run_id"]] if run else [] for run in runs])
        yield from zip(some, *sides, strict=True)


def _in_parts(pairs: list[Pair]) -> Iterator[list[Pair]]:
    start = spans = 0
    for end, pair in enumerate(pairs, 1):
        spans += max(run["spans"] or 0 for run in (pair.before, pair.after) if run)
        if spans >= _SPANS_AT_ONCE or end == len(pairs):
            yield pairs[start:end]
            start, spans = end, 0


def _brief(run: Row | None) -> Row | None:
    if run is None:
        return None
    texts = {"input": run["input"], "answer": outcomes.answer_of(run), "error": run["error"]}
    return {name: run[name] for name in _OF_A_RUN} | texts
