"""Align two runs step by step."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from agents_devtools_collector.conversation.diff import Difference, aligned
from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.figures import Row, known_sum
from agents_devtools_collector.reports.values import (
    ABSENT,
    LONG_BYTES,
    VALUES,
    ValueComparer,
    size_behind,
)
from agents_devtools_protocol.values import known
from agents_devtools_protocol.wire.history import HISTORY_NAMES, PROMPT_NAMES, SYSTEM_NAMES

GIVEN = ("model", "name", "input", "request")  # known when a step begins
# The members of a request that `model` and `input` already stand for.
_TRANSLATED = ("model", *PROMPT_NAMES, *HISTORY_NAMES, *SYSTEM_NAMES)
_OUTCOME = ("status", "error", "output")
_PARTIAL = ("is_cost_partial", "are_tokens_partial")
TOTALS = ("duration_ms", "input_tokens", "output_tokens", "cost_usd")
_OF_A_SIDE = ("first_seq", "status", *TOTALS, "self_ms", "retry", "is_critical", "replayed")


def compare_steps(
    first: Data, before: list[Row], second: Data, after: list[Row], only: int | None = None
) -> Iterator[Row]:
    """A row for each step of either run, with its `change`: same, changed, added or removed. With
    `only`, just the row at that place, including differences that earlier rows have too."""
    pairs = list(aligned(before, after, _with_arguments, _outline, _role))
    # A tool that was served did not run, so what it does when it runs is no difference.
    served = [(a, b) for a, b in pairs if a and b and (_is_served(a) or _is_served(b))]
    if served:
        old_tools, new_tools = zip(*served, strict=True)
        before, after = _outside(before, old_tools), _outside(after, new_tools)
        pairs = list(aligned(before, after, _with_arguments, _outline, _role))
    pairs = pairs if only is None else pairs[only : only + 1]
    values = ValueComparer(first, second)
    values.fetch([(old[one], new[one]) for old, new in pairs if old and new for one in VALUES])
    return (_compared(old, new, values) for old, new in pairs)


def _is_served(step: Row) -> bool:
    return bool(step["replayed"]) and step["kind"] == "tool"


def _outside(steps: list[Row], tools: tuple[Row, ...]) -> list[Row]:
    """The steps, in tree order, without those beneath the tools."""
    closed = {tool["first_seq"] for tool in tools}
    kept: list[Row] = []
    for step in steps:
        if not (kept and kept[-1]["first_seq"] in closed and step["depth"] > kept[-1]["depth"]):
            kept.append(step)
    return kept


def replayed_share(steps: list[Row]) -> str | None:
    """`wholly` if no model call went to a provider, and None if no replay had a part in it."""
    if not any(step["replayed"] or step["is_replay_miss"] for step in steps):
        return None
    calls = [step for step in steps if step["kind"] == "llm"]
    wrappers = {call["parent_id"] for call in calls}
    is_whole = all(c["replayed"] or c["is_replay_miss"] or c["span_id"] in wrappers for c in calls)
    return "wholly" if is_whole else "partly"


class StepResult(NamedTuple):
    """What `first_divergence` needs of a compared step."""

    depth: int
    is_same: bool
    differs_at_its_start: bool


def result_of(step: Row) -> StepResult:
    is_outcome = "repeated" not in step and any(
        one["field"] in _OUTCOME for one in step["differences"][:1]
    )
    return StepResult(step["depth"], step["change"] == "same", not is_outcome)


def first_divergence(steps: list[StepResult]) -> int | None:
    """Its place in `steps`. A step's outcome comes after all that happens inside it."""
    first = None
    for place, step in enumerate(steps):
        if first is not None and step.depth <= steps[first].depth:
            break
        if not step.is_same:
            first = place
            if step.differs_at_its_start:
                break
    return first


def totals(runs: list[Row]) -> Row:
    """A sum is unknown unless some run gives its figure."""
    exact = {name: known_sum(run[name] for run in runs) for name in TOTALS}
    sums = {name: figure and round(figure, 12) for name, figure in exact.items()}
    shares = {run["replayed"] for run in runs}
    replayed = "partly" if len(shares) > 1 else next(iter(shares), None)
    partial = {name: any(run[name] for run in runs) for name in _PARTIAL}
    return sums | partial | {"replayed": replayed}


def _outline(step: Row) -> Hashable:
    return step["depth"], step["kind"], step["name"]


def _role(step: Row) -> Hashable:
    """A model call is often named after its model, and a run after its program."""
    is_renamable = step["kind"] == "llm" or (step["depth"] == 0 and step["kind"] != "tool")
    return step["depth"], step["kind"], is_renamable or step["name"]


def _with_arguments(step: Row) -> Hashable:
    return _outline(step), step["input"] if step["kind"] == "tool" else None


def _compared(before: Row | None, after: Row | None, values: ValueComparer) -> Row:
    step = before or after or {}
    row = {name: step[name] for name in ("depth", "kind", "name")}
    for side, one in (("before", before), ("after", after)):
        row[side] = one and {name: one[name] for name in _OF_A_SIDE}
        if one and one["name"] != row["name"]:
            row[side]["name"] = one["name"]
        if one and one["kind"] == "tool" and not size_behind(one["input"]):
            row[side]["arguments"] = (one["input"] or "")[:200]
    if before is None or after is None:
        is_history = step["kind"] != "tool" and size_behind(step["input"]) > LONG_BYTES
        given = "…(truncated)" if is_history else values.decoded(step["input"], before is None)
        change = "added" if before is None else "removed"
        row |= known({"edit": step["edit"]})
        return row | {"change": change, "input": given, "differences": []}
    values.repeated = 0
    differences: list[Row] = []
    for field in (*GIVEN, *_OUTCOME):
        old, new = before[field], after[field]
        if field == "name" and before["model"] != after["model"]:
            continue
        # An older recording has no request, which is no change in the agent.
        if old != new and (field != "request" or (old and new)):
            # Once `model` or `input` has shown a difference, the request would only repeat it.
            is_told = field == "request" and bool(differences or values.repeated)
            skipped = _TRANSLATED if is_told else ()
            found = values.differences(step["kind"], field, old, new, skipped)
            differences += (_difference(field, one) for one in found)
    row |= {"change": "changed" if differences or values.repeated else "same"}
    return row | {"differences": differences} | known({"repeated": values.repeated or None})


def _difference(field: str, found: Difference) -> Row:
    row = {"field": field, "path": found.path, "before": found.old, "after": found.new}
    for side in ("before", "after"):
        if row[side] is ABSENT:
            row |= {side: None, "absent": side}
    return row
