"""Pair the runs of two batches by their inputs. A wrong pair is worse than none."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from operator import itemgetter
from typing import Literal, NamedTuple

from agents_devtools_collector.reports.figures import Row
from agents_devtools_collector.reports.likeness import Input, matches
from agents_devtools_collector.reports.particulars import Prompts, Words, words_in

Basis = Literal["input", "likeness", "order", "alone"]
Sides = tuple[list[Row], list[Row]]

_EXACT = (
    ("instance", "name", "story"),
    ("name", "story"),
    ("story",),
    ("input_digest", "first_prompt"),
)


class Pair(NamedTuple):
    before: Row | None
    after: Row | None
    by: Basis | None


def with_stories(runs: list[Row]) -> list[Row]:
    """Give each run a `story`, a hash of its conversation's inputs so far. Many users say
    "thanks", and only what they had said before tells those runs apart."""
    latest: dict[str, Row] = {}
    for run in runs:
        last = latest.get(conversation := run["conversation_id"] or run["run_id"])
        run["story"] = hash((last and last["story"], run["input_digest"]))
        run["turn"] = last["turn"] + 1 if last else 0
        run["first_prompt"] = last and (last["first_prompt"] or last["input"])
        latest[conversation] = run
    if len(latest) == 1:  # a batch may give all its jobs one conversation id
        for run in runs:
            run |= {"turn": 0, "first_prompt": None}
    return runs


def pair_runs(first: Prompts, second: Prompts) -> list[Pair]:
    """In the order of the first side, and then the runs that only the second has."""
    return _Pairing(first, second).pairs()


def _input(words: Words, run: Row, is_free: bool) -> Input:
    said = set(words_in(run["input"] or "")) if run["turn"] else ()
    own = tuple(word for word in words if word in said) if run["turn"] else words
    return Input(words, own, run["turn"], run["input_digest"], is_free)


class _Pairing:
    def __init__(self, first: Prompts, second: Prompts) -> None:
        self._prompts = first, second
        self._partners: dict[str, tuple[Row, Basis]] = {}
        self._taken: set[str] = set()

    def pairs(self) -> list[Pair]:
        before, after = everything = self._prompts[0].runs, self._prompts[1].runs
        for fields in _EXACT:
            for group in self._open_groups(everything, itemgetter(*fields), itemgetter(*fields)):
                self._by_prompt(group)
        if len(before) == len(after) == 1:
            self._join(self._free(everything), "alone")
        if all(self._free(everything)):
            self._by_likeness(everything, "first_call")
            self._without_inputs(everything)
        paired = [Pair(run, *self._partners.get(run["run_id"], (None, None))) for run in before]
        return paired + [Pair(None, run, None) for run in self._free(everything)[1]]

    def _by_prompt(self, group: Sides) -> None:
        """Pair runs with equal prompts. They may differ elsewhere, as in the system prompt."""
        if len(group[0]) == len(group[1]) == 1 and group[0][0]["input"] is not None:
            self._join(group, "input")
            return
        texts = [set(map(one.digest, runs)) for one, runs in zip(self._prompts, group, strict=True)]
        if len(texts[0]) == len(texts[1]) == 1 and group[0][0]["input"] is not None:
            self._trials(group, "input")
            return
        for equal in self._open_groups(group, self._prompts[0].digest, self._prompts[1].digest):
            if self._prompts[0].digest(equal[0][0]) is not None:
                self._trials(equal, "input")

    def _by_likeness(self, sides: Sides, call: str) -> None:
        """Runs with the same text count once, or it would look like the template."""
        trials, inputs = [], []
        for side, (prompts, runs) in enumerate(zip(self._prompts, sides, strict=True)):
            by_text: dict[int | None, list[Row]] = defaultdict(list)
            for run in runs:
                by_text[prompts.digest(run, call)].append(run)
            trials.append(groups := [group for text, group in by_text.items() if text is not None])
            words = prompts.particulars([group[0] for group in groups], call)
            are_free = [self._has_free(side, group) for group in groups]
            inputs.append(list(map(_input, words, [group[0] for group in groups], are_free)))
        for old, new in matches(*inputs):
            group = trials[0][old], trials[1][new]
            if call == "first_call":
                self._trials(group, "likeness")
            else:
                self._by_outcome(group, "likeness")

    def _trials(self, group: Sides, by: Basis) -> None:
        """Pair runs that began alike. A later model call may show that their inputs differ."""
        if all(len(runs) > 1 for runs in group):
            first, second = self._prompts
            later = (
                lambda run: first.digest(run, "last_call"),
                lambda run: second.digest(run, "last_call"),
            )
            if len(set(map(later[0], group[0]))) > 1:
                for equal in self._open_groups(group, *later):
                    self._by_outcome(equal, by)
                if all(self._free(group)):
                    self._by_likeness(group, "last_call")
        self._by_outcome(group, by)

    def _by_outcome(self, group: Sides, by: Basis) -> None:
        """Trials of one input have no order, so one that failed on both sides is no change."""
        if len(group[0]) + len(group[1]) > 2:
            for key in itemgetter("status", "answer_digest", "spans"), itemgetter("status"):
                for alike in self._open_groups(group, key, key):
                    self._join(self._free(alike), by)
        self._join(self._free(group), by)

    def _without_inputs(self, sides: Sides) -> None:
        """Pair runs with no recorded input by order, but only if no outcome depends on that."""
        blank = [
            [run for run in runs if prompts.digest(run) is None]
            for prompts, runs in zip(self._prompts, self._free(sides), strict=True)
        ]
        outline = itemgetter("status", "spans")
        for key in itemgetter("instance", "name", "user"), itemgetter("name", "user"):
            for olds, news in self._open_groups((blank[0], blank[1]), key, key):
                if len(olds) == len(news) == 1:
                    self._join((olds, news), "alone")
                elif list(map(outline, olds)) == list(map(outline, news)):
                    self._join(self._free((olds, news)), "order")

    def _open_groups(self, sides: Sides, *keys: Callable[[Row], Hashable]) -> Iterator[Sides]:
        """The runs that share a key, paired or not, if each side has a free one among them."""
        groups: dict[Hashable, Sides] = defaultdict(lambda: ([], []))
        for side, key in enumerate(keys):
            for run in sides[side]:
                groups[key(run)][side].append(run)
        return (one for one in groups.values() if all(self._free(one)))

    def _has_free(self, side: int, runs: Iterable[Row]) -> bool:
        return any(run["run_id"] not in (self._partners, self._taken)[side] for run in runs)

    def _free(self, sides: Sides) -> Sides:
        return (
            [run for run in sides[0] if run["run_id"] not in self._partners],
            [run for run in sides[1] if run["run_id"] not in self._taken],
        )

    def _join(self, sides: Sides, by: Basis) -> None:
        for old, new in zip(*sides, strict=False):
            self._partners[old["run_id"]] = new, by
            self._taken.add(new["run_id"])
