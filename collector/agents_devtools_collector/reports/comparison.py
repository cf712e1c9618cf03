"""Align two runs step by step, and two lists of runs run by run."""

import re
from collections.abc import Callable, Hashable, Iterator
from difflib import SequenceMatcher
from itertools import starmap, zip_longest
from typing import Any, NamedTuple, TypeVar

import msgspec

from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.figures import Row, known_sum
from agents_devtools_collector.reports.shared_values import SharedValues, size_behind
from agents_devtools_collector.store.abridging import MARK
from agents_devtools_protocol.values import as_object
from agents_devtools_protocol.wire.history import HISTORY_NAMES, PROMPT_NAMES, SYSTEM_NAMES

T = TypeVar("T")
Pair = tuple[Row | None, Row | None]
Placed = tuple[int, Any]

_GIVEN = ("model", "input", "request")  # known when a step begins
# The members of a request that `model` and `input` already stand for.
_TRANSLATED = ("model", *PROMPT_NAMES, *HISTORY_NAMES, *SYSTEM_NAMES)
# Made up anew for every call.
_MADE_UP = (
    "tool_call_id", "tool_use_id", "call_id", "toolUseId", "signature", "thoughtSignature",
    "encrypted_content", "previous_response_id", "prompt_cache_key",
)  # fmt: skip
_AN_ID = re.compile(rf'"(?:id|{"|".join(_MADE_UP)})":"[^"]*"'.encode())
VALUES = ("input", "request", "output")
_LONG_BYTES = 64 * 1024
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
_OF_A_SIDE = ("first_seq", "status", *TOTALS, "self_ms", "retry", "is_critical")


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
        stories[conversation] = hash((stories.get(conversation), run["input"]))
        told.append(run | {"story": stories[conversation]})
    return told


def compare_steps(first: Data, before: list[Row], second: Data, after: list[Row]) -> Iterator[Row]:
    """A row for each step of either run, with its `change`: same, changed, added or removed."""
    pairs = list(_aligned(before, after, (_with_arguments, _outline)))
    shared = SharedValues()
    shared.prefetch(first, [one for old, new in pairs for one in _references(old, new)])
    shared.prefetch(second, [one for old, new in pairs for one in _references(new, old)])
    return starmap(_Comparer(shared, first, second).compared, pairs)


def _references(step: Row | None, other: Row | None) -> list[str]:
    """Those of a step that the other does not have. An equal value need not be read."""
    fields = [one for one in VALUES if step and other and step[one] != other[one]]
    return [step[one] for one in fields if step and size_behind(step[one])]


class Verdict(NamedTuple):
    """What `first_divergence` needs of a compared step."""

    depth: int
    is_same: bool
    differs_at_its_start: bool


def verdict_on(step: Row) -> Verdict:
    is_outcome = "repeated" not in step and any(
        one["field"] in _OUTCOME for one in step["differences"][:1]
    )
    return Verdict(step["depth"], step["change"] == "same", not is_outcome)


def first_divergence(steps: list[Verdict]) -> int | None:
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
    return sums | {name: any(run[name] for run in runs) for name in _PARTIAL}


def _outline(step: Row) -> Hashable:
    return step["depth"], step["kind"], step["name"]


def _with_arguments(step: Row) -> Hashable:
    return _outline(step), step["input"] if step["kind"] == "tool" else None


def _aligned(
    before: list[T], after: list[T], keys: tuple[Callable[[T], Hashable], ...]
) -> Iterator[tuple[T | None, T | None]]:
    """Match by the first key, and what is left between its matches by the next."""
    if not keys:
        yield from ((step, None) for step in before)
        yield from ((None, step) for step in after)
        return
    left, right = list(map(keys[0], before)), list(map(keys[0], after))
    # Agents repeat their steps, and the longest match may lie a turn off. A common start cannot.
    same = next((n for n, (a, b) in enumerate(zip_longest(left, right)) if a != b), len(left))
    yield from zip(before[:same], after[:same], strict=True)
    before, after = before[same:], after[same:]
    for tag, start, end, low, high in SequenceMatcher(
        None, left[same:], right[same:]
    ).get_opcodes():
        if tag == "equal":
            yield from zip(before[start:end], after[low:high], strict=True)
        else:
            yield from _aligned(before[start:end], after[low:high], keys[1:])


class _Comparer:
    """Each call repeats the history before it. Where that is long, a message that differs is
    listed for the first call that has it, and counted as `repeated` for the others."""

    def __init__(self, shared: SharedValues, first: Data, second: Data) -> None:
        self._shared = shared
        self._first, self._second = first, second
        self._listed: dict[tuple[int, int], tuple[int, object, object]] = {}
        self._gists: dict[int, tuple[int, object]] = {}
        self._is_long = False
        self._repeated = 0

    def compared(self, before: Row | None, after: Row | None) -> Row:
        step = before or after or {}
        if self._shared.make_room(sum(size_behind(step[field]) for field in VALUES)):
            self._listed, self._gists = {}, {}
        row = {name: step[name] for name in ("depth", "kind", "name")}
        for side, one in (("before", before), ("after", after)):
            row[side] = one and {name: one[name] for name in _OF_A_SIDE}
            if one and one["kind"] == "tool" and not size_behind(one["input"]):
                row[side]["arguments"] = (one["input"] or "")[:200]
        if before is None or after is None:
            is_history = step["kind"] != "tool" and size_behind(step["input"]) > _LONG_BYTES
            data = self._second if before is None else self._first
            given = "…(truncated)" if is_history else self._decoded(data, step, "input")
            change = "added" if before is None else "removed"
            return row | {"change": change, "input": given, "differences": []}
        self._repeated = 0
        differences: list[Row] = []
        for field in (*_GIVEN, *_OUTCOME):
            # An older recording has no request, which is no change in the agent.
            if before[field] != after[field] and (
                field != "request" or (before[field] and after[field])
            ):
                is_told = bool(differences or self._repeated)
                differences += self._in_field(before, after, field, is_told)
        row |= {"change": "changed" if differences or self._repeated else "same"}
        return (
            row
            | {"differences": differences}
            | ({"repeated": self._repeated} if self._repeated else {})
        )

    def _in_field(self, before: Row, after: Row, field: str, is_told: bool) -> Iterator[Row]:
        sides = [
            self._decoded(self._first, before, field),
            self._decoded(self._second, after, field),
        ]
        if field == "request" and is_told:
            sides = [
                {key: value for key, value in as_object(side).items() if key not in _TRANSLATED}
                for side in sides
            ]
        self._is_long = field in ("input", "request") and size_behind(after[field]) > _LONG_BYTES
        for path, old, new in self._differences(sides[0], sides[1], ""):
            yield {"field": field, "path": path, "before": old, "after": new}

    def _decoded(self, data: Data, step: Row, field: str) -> Any:
        if (text := step[field]) and MARK in text:
            text = data.read("whole", {"text": text, "is_json": field in VALUES})[0]["text"]
        if field not in VALUES or text is None:
            return text
        try:
            if size_behind(text):
                return self._shared.decoded(data, text)
            return msgspec.json.decode(text)
        except (msgspec.DecodeError, RecursionError):
            return text

    def _differences(self, old: Any, new: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
        if isinstance(old, dict) and isinstance(new, dict):
            for key in old | new:
                if key not in _MADE_UP and not (key == "id" and _is_made_up(old, path)):
                    yield from self._differences(old.get(key), new.get(key), f"{path}.{key}")
        elif isinstance(old, list) and isinstance(new, list):
            for place, one, other in self._paired(old, new):
                if one is other:
                    continue
                if not self._is_long or not isinstance(one or other, dict):
                    yield from self._differences(one, other, f"{path}[{place}]")
                elif (listed := self._listed.get((id(one), id(other)))) is not None:
                    self._repeated += listed[0]
                else:
                    found = list(self._differences(one, other, f"{path}[{place}]"))
                    self._listed[id(one), id(other)] = len(found), one, other  # keeps the ids
                    yield from found
        elif old != new or isinstance(old, bool) != isinstance(new, bool):
            yield path, old, new

    def _paired(self, old: list[Any], new: list[Any]) -> Iterator[tuple[int, Any, Any]]:
        """An added message must not make all those after it look changed."""
        if len(old) == len(new) or not all(isinstance(one, dict) for one in (*old[:1], *new[:1])):
            yield from ((place, *pair) for place, pair in enumerate(zip_longest(old, new)))
            return
        keys = self._gist, lambda _: True
        for one, other in _aligned(list(enumerate(old)), list(enumerate(new)), keys):
            yield (other or one or (0,))[0], one and one[1], other and other[1]

    def _gist(self, placed: Placed) -> int:
        if (known := self._gists.get(id(item := placed[1]))) is None:
            text = _AN_ID.sub(b"", msgspec.json.encode(item, order="sorted"))
            known = hash(text), item  # keeps the id
            if self._is_long:  # only then is a message the same object in each call
                self._gists[id(item)] = known
        return known[0]


def _is_made_up(holder: Row, path: str) -> bool:
    """Whether its `id` is a provider's, and not part of a tool's arguments."""
    if "function" in holder or path.endswith((".functionCall", ".functionResponse", ".audio")):
        return True
    return bool(re.fullmatch(r"\.input\[\d+]|\.messages\[\d+]\.content\[\d+]", path))
