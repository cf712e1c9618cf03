"""How two lists of parts differ, and two texts. The work grows with the difference."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import islice
from re import compile as pattern
from typing import Literal, NamedTuple

from agents_devtools_collector.analysis.context.parts import Part
from agents_devtools_collector.analysis.context.trees import Node, parts_in

_AROUND, _QUOTED = 40, 160  # characters
_MOST_WORDS = 3_000
_WORDS = pattern(r"\s+|[^\s\u2e80-\ud7ff]{1,60}|.").findall

Placed = tuple[int, Part]  # with its place in the list


class Change(NamedTuple):
    how: Literal["added", "removed", "moved", "edited"]
    old: Part | None
    new: Part | None
    old_place: int  # for an added part, that of the part which it comes before
    new_place: int

    @property
    def part(self) -> Part:
        part = self.new or self.old
        assert part is not None
        return part


def changes(old: Node, new: Node) -> list[Change]:
    """In the order of the lists."""
    if (appended := _appended(old, new)) is not None:
        return [Change("added", None, part, old.count, place) for place, part in appended]
    before, after = _unshared(old, new)
    matcher = SequenceMatcher(None, [one.digest for one in before], [one.digest for one in after])
    old_places, new_places = _places(before), _places(after)
    blocks = [
        (
            old_places[a], new_places[c],
            _placed(before[a:b], old_places[a]), _placed(after[c:d], new_places[c]),
        )
        for how, a, b, c, d in matcher.get_opcodes()
        if how != "equal"
    ]  # fmt: skip
    gone: dict[int, deque[int]] = defaultdict(deque)
    for place, part in (one for _, _, removed, _ in blocks for one in removed):
        gone[part.digest].append(place)
    moves = {
        place: gone[part.digest].popleft()
        for *_, added in blocks
        for place, part in added
        if gone[part.digest]
    }
    moved = set(moves.values())
    found: list[Change] = []
    for old_place, new_place, removed, added in blocks:
        found += _paired(
            [one for one in removed if one[0] not in moved],
            [one for one in added if one[0] not in moves],
            old_place,
            new_place,
        )
        found += [Change("moved", one, one, moves[at], at) for at, one in added if at in moves]
    return sorted(found, key=lambda change: (change.new_place, change.new is not None))


def _appended(old: Node, new: Node) -> list[Placed] | None:
    """The usual case: nothing else has changed."""
    if new.count < old.count:
        return None
    last = islice(parts_in(new, backwards=True), new.count - old.count)
    added = list(enumerate(reversed(list(last)), old.count))
    checksum = old.checksum + sum(part.digest for _, part in added)
    moment = old.moment + sum(place * part.digest for place, part in added)
    return added if (checksum, moment) == (new.checksum, new.moment) else None


def _unshared(old: Node, new: Node) -> tuple[list[Node | Part], list[Node | Part]]:
    """Both lists, with each node that they share left whole."""
    sides: list[list[Node | Part]] = [[old], [new]]
    for height in range(max(old.height, new.height), 0, -1):
        shared = {one.digest for one in sides[0]} & {one.digest for one in sides[1]}
        sides = [
            [
                inner
                for one in side
                for inner in (
                    one.children
                    if isinstance(one, Node) and one.height == height and one.digest not in shared
                    else (one,)
                )
            ]
            for side in sides
        ]
    return sides[0], sides[1]


def _places(items: list[Node | Part]) -> list[int]:
    places = [0]
    for one in items:
        places.append(places[-1] + (one.count if isinstance(one, Node) else 1))
    return places


def _placed(items: list[Node | Part], start: int) -> list[Placed]:
    return list(enumerate((part for one in items for part in parts_in(one)), start))


def _paired(
    removed: list[Placed], added: list[Placed], old_place: int, new_place: int
) -> Iterator[Change]:
    """A part in the place of another of its kind is an edit, unless it stands for several."""

    def role(part: Part) -> tuple[str, str | None]:
        return part.kind, part.name if part.kind == "tools" else part.answers

    waiting: dict[tuple[str, str | None], deque[Placed]] = defaultdict(deque)
    for one in added:
        waiting[role(one[1])].append(one)
    for place, part in removed:
        may_be_edited = len(removed) <= len(added) or part.kind == "system" or role(part)[1]
        if may_be_edited and waiting[role(part)]:
            at, successor = waiting[role(part)].popleft()
            yield Change("edited", part, successor, place, at)
        else:
            yield Change("removed", part, None, place, new_place)
    for at, part in (one for rest in waiting.values() for one in rest):
        yield Change("added", None, part, old_place + len(removed), at)


def shared_ends(old: str, new: str) -> tuple[int, int]:
    """How many characters they have in common at the start, and then at the end."""
    most = min(len(old), len(new))
    start = _longest(most, lambda a, b: old[a:b] == new[a:b])
    end = _longest(most - start, lambda a, b: old[-b : len(old) - a] == new[-b : len(new) - a])
    return start, end


def _longest(most: int, is_same: Callable[[int, int], bool]) -> int:
    same = 0
    while same < most:
        middle = (same + most + 1) // 2
        same, most = (middle, most) if is_same(same, middle) else (same, middle - 1)
    return same


def excerpts(old: str, new: str) -> tuple[str, str]:
    """Both texts around their first difference."""
    start, end = shared_ends(old, new)
    first = max(start - _AROUND, 0)
    first = max(first, old.rfind("\n", first, start) + 1) if start else 0

    def around(text: str) -> str:
        differs_until = min(len(text) - end, start + _QUOTED)
        last = differs_until + _AROUND
        if (line_end := text.find("\n", max(differs_until, start + 1), last)) >= 0:
            last = line_end
        is_cut = first > 0 and text[first - 1] != "\n", text[last : last + 1] not in ("", "\n")
        return "…" * is_cut[0] + text[first:last] + "…" * is_cut[1]

    return around(old), around(new)


def word_changes(old: str, new: str) -> list[tuple[str, str]]:
    """Stretches that are the `same`, `gone` or `new`. Long ones are shortened."""
    start, end = shared_ends(old, new)
    start, end = max(start - 2 * _AROUND, 0), max(end - 2 * _AROUND, 0)
    before, after = (
        _WORDS(text[start : len(text) - end][: _MOST_WORDS * 10])[:_MOST_WORDS]
        for text in (old, new)
    )
    stretches = [("same", "…")] * bool(start)
    blocks: list[tuple[bool, int, int, int, int]] = []
    for how, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
        # Changes that only a space parts read better as one.
        if how != "equal" and len(blocks) > 1 and "".join(before[blocks[-1][1] : a]).isspace():
            (_, a, _, c, _), _ = blocks[-2:]
            del blocks[-2:]
        blocks.append((how == "equal", a, b, c, d))
    for is_same, a, b, c, d in blocks:
        if is_same:
            stretches.append(("same", _shortened("".join(before[a:b]), _AROUND)))
        else:
            sides = ("gone", before[a:b]), ("new", after[c:d])
            stretches += [(side, _shortened("".join(one), _QUOTED)) for side, one in sides if one]
    is_cut = end or len(stretches) > 60 or _MOST_WORDS in (len(before), len(after))
    return stretches[:60] + [("same", "…")] * bool(is_cut)


def _shortened(text: str, edge: int) -> str:
    return text if len(text) <= edge * 3 else f"{text[:edge]} … {text[-edge:]}"
