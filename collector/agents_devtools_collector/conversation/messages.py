"""What messages say, in a form that survives the small changes that programs make to them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import DecodeError, Raw, json

from agents_devtools_protocol.conversation import read_messages, read_reply, text_in
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text, parsed

UNIQUE_ID = 12  # characters; shorter ids may only count the calls of one reply
_MESSAGES_READ = 500
_THOUGHT = re.compile(r"<think>.*?</think>", re.DOTALL)
_QUOTED_ID = re.compile(r"""\bid['"]?: ['"]?([\w-]{8,})""")


class Asked(NamedTuple):
    """One tool call in a model's message."""

    id: str
    name: str
    arguments: str


class Said(NamedTuple):
    """A model's message. `length` is of its text; a tool call counts as a short sentence."""

    digest: int
    length: int
    calls: list[Asked]


class Context(NamedTuple):
    """Tells histories apart without reading them: digests of both ends, and the size."""

    opening: int
    last: int | None
    size: int


class History:
    """A request's messages, read from the end and only as far as needed.

    An item is the JSON of one or more messages. Places count back from the last message, 0.
    """

    def __init__(self, items: Sequence[bytes | Raw]) -> None:
        self._items = items
        self._unread = len(items)
        self._read: list[tuple[Object, int]] = []  # each with the size of what precedes it
        self._size = self._unread_size = sum(map(len, items))
        self._opening = hash(bytes(memoryview(items[0])[:20_000])) if items else 0

    def at(self, place: int) -> Object | None:
        while place >= len(self._read) and self._unread and place < _MESSAGES_READ:
            self._unread -= 1
            item = self._items[self._unread]
            self._unread_size -= len(item)
            self._read += [(one, self._unread_size) for one in reversed(messages_in(item))]
        return self._read[place][0] if place < len(self._read) else None

    def after(self, place: int | None) -> list[Object]:
        return [message for message, _ in reversed(self._read[:place])]

    def replies(self) -> Iterator[tuple[int, Object]]:
        """The model's messages with their places, the latest first."""
        place = 0
        while (message := self.at(place)) is not None:
            if message["role"] == "assistant":
                yield place, message
            place += 1

    def context(self, before: int = -1) -> Context:
        """Of the whole request, or of the one that ended before that place."""
        last = self.at(before + 1)
        is_cut = last is None or (before >= 0 and last["role"] in ("system", "developer"))
        digest = None if is_cut else hash(text_in(as_object(last)).strip())
        return Context(self._opening, digest, self._read[before][1] if before >= 0 else self._size)


def messages_in(item: bytes | Raw) -> list[Object]:
    messages = []
    with suppress(DecodeError, RecursionError):
        for one in as_objects(decode_json(b"[%b]" % item)):
            if one.get("role") == "function":
                messages.append(one | {"role": "tool"})
            elif one.get("role") in ("assistant", "user", "tool") and _is_plain(one):
                messages.append(one)
            else:
                messages += read_messages([one])
    return messages


def _is_plain(message: Object) -> bool:
    return "parts" not in message and not isinstance(message.get("content"), list)


def reply_in(output: Raw) -> Said | None:
    value = decode_json(output)
    if choices := as_objects(as_object(value).get("choices")):  # a whole response
        value = choices[0].get("message")
    is_plain = as_object(value).get("role") == "assistant" and _is_plain(value)
    message = value if is_plain else read_reply(value)
    return said_in(message) if message else None


def said_in(message: Object) -> Said:
    listed = as_objects(message.get("tool_calls")) or as_objects([message.get("function_call")])
    if calls := list(map(_asked, listed)):
        return Said(hash(tuple((one.name, canonical(one.arguments)) for one in calls)), 20, calls)
    text = "".join(_THOUGHT.sub("", text_in(message)[:20_000]).split())[:5_000]
    return Said(hash(text), len(text), [])


def _asked(call: Object) -> Asked:
    inner = as_object(call.get("function") or call.get("custom")) or call
    arguments = inner.get("arguments", inner.get("input"))
    return Asked(as_text(call.get("id")), as_text(inner.get("name")), as_text(arguments))


def canonical(arguments: Any) -> bytes:
    return json.encode(parsed(arguments) or {}, order="sorted")


def quoted_ids(message: Object) -> list[str]:
    """Some frameworks write a tool call back into the history as text."""
    return _QUOTED_ID.findall(text_in(message)[:2_000])
