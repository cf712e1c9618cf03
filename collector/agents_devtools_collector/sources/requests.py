"""Give a model call the messages of its request. The client leaves that work to us."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, TypedDict

from msgspec import Raw, json

from agents_devtools_protocol import limits
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.providers import api_named, responses
from agents_devtools_protocol.wire.history import history_of

_LONGEST_REMEMBERED, _REMEMBERED_BYTES = 64 * 1024, 32 * limits.MIB


class _Kind(TypedDict, total=False):
    role: Any
    type: Any
    execution: Any


_kind = json.Decoder(_Kind).decode


class Translations:
    """Each request repeats the last, so the turns that were translated are remembered."""

    def __init__(self) -> None:
        self._turns: dict[tuple[str, bytes], bytes] = {}
        self._bytes = 0

    def of(self, api: str, request: dict[str, Raw]) -> list[bytes | Raw]:
        """Each item is the JSON of one or more messages."""
        name, items = history_of(api, request)
        if api == "chat" and items:  # the shape that the others are brought to
            return [item for item in items if memoryview(item)[0] == ord("{")]
        return list(filter(None, self._messages(api, request, name, items)))

    def _messages(
        self, api: str, request: dict[str, Raw], name: str, items: list[Raw]
    ) -> Iterator[bytes]:
        yield _translated(api, json.encode(request | {name: []} if items else request))
        for turn in _turns(api, items):
            if (messages := self._turns.get((api, turn))) is None:
                messages = _translated(api, b'{"%b":[%b]}' % (name.encode(), turn))
                self._remember((api, turn), messages)
            yield messages

    def _remember(self, key: tuple[str, bytes], messages: bytes) -> None:
        if (size := len(key[1]) + len(messages)) <= _LONGEST_REMEMBERED:
            if self._bytes > _REMEMBERED_BYTES:
                self._turns, self._bytes = {}, 0
            self._turns[key] = messages
            self._bytes += size + 200


def _translated(api: str, request: bytes | Raw) -> bytes:
    return json.encode(api_named(api).messages(decode_json(request)))[1:-1]


def _turns(api: str, items: list[Raw]) -> Iterator[bytes]:
    """In the Responses API, several items make one message of the model's."""
    if api != "responses":
        yield from map(bytes, items)
        return
    objects = (item for item in items if memoryview(item)[0] == ord("{"))
    for _, turn in groupby(objects, lambda item: responses.is_the_models(dict(_kind(item)))):
        yield b",".join(turn)
