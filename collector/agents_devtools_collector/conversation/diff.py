"""How two histories differ, or any two JSON values. The work grows with the difference."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, takewhile, zip_longest
from operator import eq
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec import json

from agents_devtools_collector.conversation.history import History
from agents_devtools_collector.conversation.messages import CACHE_MARKERS, Message, digest
from agents_devtools_protocol.values import as_object
from agents_devtools_protocol.wire.history import REPLY_ID_NAMES

T = TypeVar("T")
Placed = tuple[int, Message]  # with its place in the list

# A provider or framework makes these up anew for every call.
MADE_UP = frozenset({
    "tool_call_id", "tool_use_id", "call_id", "toolUseId", "signature", "thoughtSignature",
    "encrypted_content", "prompt_cache_key", *REPLY_ID_NAMES,
})  # fmt: skip
_HOLD_AN_ID = ("functionCall", "functionResponse", "audio")
_TYPES_WITH_AN_ID = ("tool_use", "_call", "_call_output", "message", "reasoning", "item_reference")


class Change(NamedTuple):
    how: Literal["added", "removed", "moved", "edited"]
    old: Message | None
    new: Message | None
    old_place: int  # for an added message, that of the message which it comes before
    new_place: int

    @property
    def message(self) -> Message:
        message = self.new or self.old
        assert message is not None
        return message


class Difference(NamedTuple):
    path: str
    old: Any
    new: Any


def shared_start(old: Iterable[object], new: Iterable[object]) -> int:
    return sum(takewhile(bool, map(eq, old, new)))


def blocks(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[bool, slice, slice]]:
    """Divide two lists into stretches that are equal, and stretches that are not."""
    # Agents repeat their steps, and the longest match may lie a turn off. A common start cannot.
    same = shared_start(old, new)
    yield True, slice(0, same), slice(0, same)
    if same in (len(old), len(new)) or set(old[same:]).isdisjoint(new[same:]):
        yield False, slice(same, len(old)), slice(same, len(new))
        return
    for how, a, b, c, d in SequenceMatcher(None, old[same:], new[same:]).get_opcodes():
        yield how == "equal", slice(same + a, same + b), slice(same + c, same + d)


def aligned(
    old: Sequence[T], new: Sequence[T], *keys: Callable[[T], Hashable]
) -> Iterator[tuple[T | None, T | None]]:
    """Pair by the first key, and what is left between its pairs by the next."""
    if not (keys and old and new):
        yield from ((one, None) for one in old)
        yield from ((None, one) for one in new)
        return
    for is_equal, left, right in blocks(list(map(keys[0], old)), list(map(keys[0], new))):
        if is_equal:
            yield from zip(old[left], new[right], strict=True)
        else:
            yield from aligned(old[left], new[right], *keys[1:])


def changes(old: History, new: History) -> list[Change]:
    """What the model sees differently, in the order of the lists."""
    if old.seen == new.seen:
        return []
    before, after = _unshared(old, new)
    old_places, new_places = _places(before), _places(after)
    unequal = [
        (
            old_places[left.start], new_places[right.start],
            _placed(before[left], old_places[left.start]),
            _placed(after[right], new_places[right.start]),
        )
        for is_equal, left, right in blocks([m.seen for m in before], [m.seen for m in after])
        if not is_equal
    ]  # fmt: skip
    gone: dict[int, deque[int]] = defaultdict(deque)
    for place, message in (one for _, _, removed, _ in unequal for one in removed):
        gone[message.seen].append(place)
    moves = {
        place: gone[message.seen].popleft()
        for *_, added in unequal
        for place, message in added
        if gone.get(message.seen)
    }
    moved = set(moves.values())
    found: list[Change] = []
    for old_place, new_place, removed, added in unequal:
        found += _edits(
            [one for one in removed if one[0] not in moved],
            [one for one in added if one[0] not in moves],
            old_place,
            new_place,
        )
        found += [Change("moved", one, one, moves[at], at) for at, one in added if at in moves]
    return sorted(found, key=lambda change: (change.new_place, change.new is not None))


def _unshared(old: History, new: History) -> list[list[History | Message]]:
    """Both lists, with each node that they share left whole."""
    sides: list[list[History | Message]] = [[old], [new]]
    for height in range(max(old.height, new.height), 0, -1):
        shared = {one.seen for one in sides[0]} & {one.seen for one in sides[1]}
        sides = [
            [
                inner
                for one in side
                for inner in (
                    one.children
                    if isinstance(one, History) and one.height == height and one.seen not in shared
                    else (one,)
                )
            ]
            for side in sides
        ]
    return sides


def _places(items: list[History | Message]) -> list[int]:
    return [0, *accumulate(one.count if isinstance(one, History) else 1 for one in items)]


def _placed(items: list[History | Message], start: int) -> list[Placed]:
    messages = (inner for one in items for inner in (one if isinstance(one, History) else [one]))
    return list(enumerate(messages, start))


def _edits(
    removed: list[Placed], added: list[Placed], old_place: int, new_place: int
) -> Iterator[Change]:
    """A message in the place of another of its kind is an edit, unless it stands for several."""

    def kind(one: Message) -> tuple[str, object]:
        return one.role, one.name if one.role == "tools" else one.ids if one.is_result else ()

    waiting: dict[tuple[str, object], deque[Placed]] = defaultdict(deque)
    for one in added:
        waiting[kind(one[1])].append(one)
    for place, message in removed:
        may_be_edited = len(removed) <= len(added) or message.role == "system" or kind(message)[1]
        if may_be_edited and waiting[kind(message)]:
            at, successor = waiting[kind(message)].popleft()
            yield Change("edited", message, successor, place, at)
        else:
            yield Change("removed", message, None, place, new_place)
    for at, message in (one for rest in waiting.values() for one in rest):
        yield Change("added", None, message, old_place + len(removed), at)


def differences(
    old: Any, new: Any, path: str, is_same: Callable[[Any, Any], bool], absent: object = None
) -> Iterator[Difference]:
    """Where two JSON values differ. `is_same` compares what is neither an object nor a list.
    `absent` stands for a member or an item that one of them lacks."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            members = old.get(key, absent), new.get(key, absent)
            yield from differences(*members, f"{path}.{key}", is_same, absent)
    elif isinstance(old, list) and isinstance(new, list):
        sides = list(enumerate(old)), list(enumerate(new))
        # An added message must not make all those after it look changed.
        keys = (lambda one: digest_of(one[1])), (lambda one: kind_of(one[1]))
        are_objects = all(isinstance(one, dict) for one in (*old[:1], *new[:1]))
        for left, right in aligned(*sides, *keys) if are_objects else zip_longest(*sides):
            place = f"{path}[{(right or left or (0,))[0]}]"
            items = left[1] if left else absent, right[1] if right else absent
            yield from differences(*items, place, is_same, absent)
    elif not is_same(old, new) or isinstance(old, bool) != isinstance(new, bool):
        yield Difference(path, old, new)


def digest_of(value: Any) -> int:
    return digest(json.encode(value, order="sorted"))


def kind_of(value: Any) -> str:
    """Only items of one kind are edits of each other."""
    return str(as_object(value).get("role"))


def essential(value: Any, name: str = "") -> Any:
    """The member `name` without what differs between equal calls: made-up ids and cache markers."""
    if isinstance(value, list):
        items = [essential(one) for one in value if as_object(one).keys() != {"cachePoint"}]
        # A text becomes a block in order to carry a marker.
        is_text = len(items) == 1 and as_object(items[0]).keys() == {"type", "text"}
        return items[0]["text"] if is_text and name in ("content", "system") else items
    if not isinstance(value, dict):
        return value
    has_made_up_id = (
        "function" in value
        or "role" in value
        or name in _HOLD_AN_ID
        or str(value.get("type")).endswith(_TYPES_WITH_AN_ID)
    )
    return {
        key: essential(one, key)
        for key, one in value.items()
        if key not in MADE_UP
        and not (key == "id" and has_made_up_id)
        and not (key in CACHE_MARKERS and isinstance(one, dict))
    }


def essential_data(value: Any) -> Any:
    """`essential` for a tool's input or output. Outside a message, an id or signature is data."""
    if isinstance(value, list):
        return list(map(essential_data, value))
    if not isinstance(value, dict):
        return value
    is_message = (
        ("role" in value and not value.keys().isdisjoint(("content", "parts", "tool_calls")))
        or not value.keys().isdisjoint(("tool_call_id", "tool_use_id", "toolUseId"))
        or str(value.get("type")).endswith(("tool_use", "_call", "_call_output"))
    )
    if is_message:
        return essential(value)
    return {key: essential_data(one) for key, one in value.items()}
