"""Align two runs step by step, and two lists of runs run by run."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from agents_devtools_collector.conversation.diff import aligned, digest_of
from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.figures import Row, known_sum
from agents_devtools_collector.reports.values import LONG_BYTES, VALUES, ValueComparer, size_behind
from agents_devtools_protocol.values import known
from agents_devtools_protocol.wire.history import HISTORY_NAMES, PROMPT_NAMES, SYSTEM_NAMES

Pair = tuple[Row | None, Row | None]

_GIVEN = ("model", "input", "request")  # known when a step begins
# The members of a request that `model` and `input` already stand for.
_TRANSLATED = ("model", *PROMPT_NAMES, *HISTORY_NAMES, *SYSTEM_NAMES)
_OUTCOME = ("status", "error", "output")
_LIKENESSES = (
    ("instance", "name", "input", "story"),
    ("instance", "name", "input"),
    ("name", "input"),
    ("instance", "name"),
    ("name",),
    (),
)
_PARTIAL = ("is_cost_partial", "are_tokens_partial")
TOTALS = ("duration_ms", "input_tokens", "output_tokens", "cost_usd")
_OF_A_SIDE = ("first_seq", "status", *TOTALS, "self_ms", "retry", "is_critical", "replayed")


def pair_runs(before: list[Row], after: list[Row]) -> list[Pair]:
    """Runs that overlap start in any order, so likeness counts first, and then order."""
    partners: dict[int, Row] = {}
    before, free = _with_stories(before), _with_stories(after)
    for fields in _LIKENESSES:
        alike: dict[Hashable, list[Row]] = {}
        for run in reversed(free):
            alike.setdefault(tuple(run[field] for field in fields), []).append(run)
        for place, run in enumerate(before):
            if place not in partners and (found := alike.get(tuple(run[one] for one in fields))):
                partners[place] = found.pop()
        taken = {run["first_seq"] for run in partners.values()}
        free = [run for run in free if run["first_seq"] not in taken]
    paired: list[Pair] = [(run, partners.get(place)) for place, run in enumerate(before)]
    return paired + [(None, run) for run in free]


def _with_stories(runs: list[Row]) -> list[Row]:
    """Many users say "thanks". What each had said before tells their runs apart."""
    stories: dict[str, int] = {}
    told = []
    for run in runs:
        conversation = run["conversation_id"] or run["run_id"]
        stories[conversation] = digest_of([stories.get(conversation), run["input"]])
        told.append(run | {"story": stories[conversation]})
    return told


def compare_steps(first: Data, before: list[Row], second: Data, after: list[Row]) -> Iterator[Row]:
    """A row for each step of either run, with its `change`: same, changed, added or removed."""
    pairs = list(aligned(before, after, _with_arguments, _outline))
    # A tool that was served did not run, so what it does when it runs is no difference.
    served = [(a, b) for a, b in pairs if a and b and (_is_served(a) or _is_served(b))]
    if served:
        old_tools, new_tools = zip(*served, strict=True)
        before, after = _outside(before, old_tools), _outside(after, new_tools)
        pairs = list(aligned(before, after, _with_arguments, _outline))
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


def _with_arguments(step: Row) -> Hashable:
    return _outline(step), step["input"] if step["kind"] == "tool" else None


def _compared(before: Row | None, after: Row | None, values: ValueComparer) -> Row:
    step = before or after or {}
    row = {name: step[name] for name in ("depth", "kind", "name")}
    for side, one in (("before", before), ("after", after)):
        row[side] = one and {name: one[name] for name in _OF_A_SIDE}
        if one and one["kind"] == "tool" and not size_behind(one["input"]):
            row[side]["arguments"] = (one["input"] or "")[:200]
    if before is None or after is None:
        is_history = step["kind"] != "tool" and size_behind(step["input"]) > LONG_BYTES
        given = "…(truncated)" if is_history else values.decoded(step["input"], before is None)
        change = "added" if before is None else "removed"
        return row | {"change": change, "input": given, "differences": []}
    values.repeated = 0
    differences: list[Row] = []
    for field in (*_GIVEN, *_OUTCOME):
        old, new = before[field], after[field]
        # An older recording has no request, which is no change in the agent.
        if old != new and (field != "request" or (old and new)):
            # Once `model` or `input` has shown a difference, the request would only repeat it.
            is_told = field == "request" and bool(differences or values.repeated)
            found = values.differences(field, old, new, _TRANSLATED if is_told else ())
            differences += (
                {"field": field, "path": at, "before": a, "after": b} for at, a, b in found
            )
    row |= {"change": "changed" if differences or values.repeated else "same"}
    return row | {"differences": differences} | known({"repeated": values.repeated or None})
