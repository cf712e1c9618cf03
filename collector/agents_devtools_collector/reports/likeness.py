"""Match the inputs of two batches by their particular words. A doubtful match is not made."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from math import sqrt
from statistics import median
from typing import NamedTuple

from agents_devtools_collector.reports.particulars import ID_OR_TIME, Words

_IS_AN_ID = re.compile(r"\d").search
_ID_WEIGHT = 3
_MOST_CANDIDATES = 24
_LEAST_LIKENESS, _WITH_THE_SAME_IDS, _OF_TOO_FEW = 0.5, 0.6, 0.75
_MARGIN = 0.85  # a rival's likeness has to stay below this share of the best
_OF_ANOTHER_TURN = 0.75


class Input(NamedTuple):
    words: Words
    own: Words  # without those of its conversation's earlier turns
    turn: int  # how many runs of its conversation came before
    prompt: str | None  # a digest
    is_free: bool


def matches(before: list[Input], after: list[Input]) -> list[tuple[int, int]]:
    """The places of the free inputs that belong together. The others only show what is usual."""
    before, after = _comparable(before, after), _comparable(after, before)
    found = _with_the_same_words(before, after)
    free = [
        {n for n, one in enumerate(inputs) if one.is_free} - {pair[side] for pair in found}
        for side, inputs in enumerate((before, after))
    ]
    if not (free[0] and free[1]):
        return found
    scored = list(_Scores(before, after).mutual_best(*free))
    # Where most inputs came through word for word, one that is only similar is another input.
    usual = [1.0] * (len(before) - len(free[0])) + [score for score, _, _ in scored]
    least = max(_LEAST_LIKENESS, 2 * median(usual) - 1.1) if usual[2:] else _OF_TOO_FEW
    least = _LEAST_LIKENESS if len(before) == len(after) == 1 else least
    for score, old, new in scored:
        ids = [set(filter(_IS_AN_ID, one.words)) for one in (before[old], after[new])]
        if score >= least or (score >= _WITH_THE_SAME_IDS and ids[0] and ids[0] == ids[1]):
            found.append((old, new))
    return found


def _comparable(own: list[Input], other: list[Input]) -> list[Input]:
    """Without the words that say nothing of which input it is."""
    shared = {word for one in other for word in one.words}
    strange = {word for one in own for word in one.words} - shared
    if len(own) == 1 < len(other):  # one input does not show what its template is
        dropped = {word for word in strange if not _IS_AN_ID(word)}
    else:
        dropped = {word for word in strange if ID_OR_TIME.match(word)}
        if sum(not dropped.isdisjoint(one.words) for one in own) * 2 <= len(own):
            return own
    return [one._replace(words=tuple(w for w in one.words if w not in dropped)) for one in own]


def _with_the_same_words(before: list[Input], after: list[Input]) -> list[tuple[int, int]]:
    found = list(
        _sharing(before, after, lambda one: one.words and (frozenset(one.words), one.turn))
    )
    # "3 minus 4" and "4 minus 3" differ only in order, which counts unless the template changed it.
    if all(before[old].words == after[new].words for old, new in found):
        found = list(_sharing(before, after, lambda one: one.words and (one.words, one.turn)))
    return [(old, new) for old, new in found if before[old].is_free and after[new].is_free]


def _sharing(
    before: list[Input], after: list[Input], key: Callable[[Input], Hashable]
) -> Iterator[tuple[int, int]]:
    """Pair the inputs that share a key, unless several prompts on one side have that key."""
    groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, inputs in enumerate((before, after)):
        for place, one in enumerate(inputs):
            groups[key(one)][side].append(place)
    for shared, (olds, news) in groups.items():
        prompts = {before[n].prompt for n in olds}, {after[n].prompt for n in news}
        if shared and len(prompts[0]) == len(prompts[1]) == 1:
            yield from zip(olds, news, strict=False)


class _Scores:
    """The cosine of two sets of words. A word weighs more the rarer it is, and an id most."""

    def __init__(self, before: list[Input], after: list[Input]) -> None:
        self._sides = before, after
        counts = [Counter(word for one in side for word in one.words) for side in self._sides]
        self._counts = counts[0] | counts[1]
        self._ids = set(filter(_IS_AN_ID, self._counts))
        self._weights = {
            word: (_ID_WEIGHT if word in self._ids else 1) / count
            for word, count in self._counts.items()
        }
        self._totals = [[self._weight(one.words) for one in side] for side in self._sides]
        self._has_id = [[not self._ids.isdisjoint(one.words) for one in s] for s in self._sides]

    def mutual_best(self, olds: set[int], news: set[int]) -> Iterator[tuple[float, int, int]]:
        """Pairs in which each is clearly the other's best."""
        holders: dict[str, list[int]] = defaultdict(list)
        for new in sorted(news):
            for word in self._sides[1][new].words:
                holders[word].append(new)
        of_old: dict[int, list[tuple[float, int]]] = defaultdict(list)
        of_new: dict[int, list[tuple[float, int]]] = defaultdict(list)
        for old in sorted(olds):
            words = set(self._sides[0][old].words)
            for new in self._candidates(self._sides[0][old].words, holders):
                score = self._score(words, old, new)
                of_old[old].append((score, new))
                of_new[new].append((score, old))
        for old, scores in of_old.items():
            if (best := _clear_best(scores)) and _clear_best(of_new[best[1]]) == (best[0], old):
                yield best[0], old, best[1]

    def _candidates(self, words: Words, holders: dict[str, list[int]]) -> set[int]:
        """The inputs that hold its rarest words. Their number is bounded, so the work is linear."""
        found: set[int] = set()
        for word in sorted(filter(holders.__contains__, words), key=self._counts.__getitem__):
            if len(found) + len(holders[word]) > _MOST_CANDIDATES:
                break
            found.update(holders[word])
        return found

    def _score(self, words: set[str], old: int, new: int) -> float:
        one, other = self._sides[0][old], self._sides[1][new]
        shared = [word for word in other.words if word in words]
        if self._has_id[0][old] and self._has_id[1][new] and self._ids.isdisjoint(shared):
            return 0
        score = self._weight(shared) / sqrt(self._totals[0][old] * self._totals[1][new])
        # Two turns with a like history may still ask for different things.
        if (one.turn or other.turn) and one.prompt != other.prompt:
            sizes = self._weight(one.own) * self._weight(other.own)
            own = self._weight([word for word in other.own if word in one.own])
            score = min(score, own and own / sqrt(sizes))
        return score if one.turn == other.turn else score * _OF_ANOTHER_TURN

    def _weight(self, words: Words | list[str]) -> float:
        return sum(self._weights.get(word, 0) for word in words)


def _clear_best(scores: list[tuple[float, int]]) -> tuple[float, int] | None:
    best, *rivals = sorted(scores, reverse=True)
    return best if (rivals[0][0] if rivals else 0) < best[0] * _MARGIN else None
