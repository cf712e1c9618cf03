"""Give a model call the messages of its request. The client leaves that work to us."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, TypedDict

from msgspec import DecodeError, Raw, Struct, json

from agents_devtools_collector.sources.entries import payloads_of
from agents_devtools_protocol import Envelope, limits
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.providers import APIS, api_named, responses
from agents_devtools_protocol.wire.history import history_of

_CARRIERS = ("span:start", "span:update", "span:end")
_LONGEST_REMEMBERED, _REMEMBERED_BYTES = 64 * 1024, 32 * limits.MIB


class _Call(Struct, gc=False):
    api: str = ""
    request: Raw = Raw()
    input: Raw = Raw()


class _Kind(TypedDict, total=False):
    role: Any
    type: Any
    execution: Any


_read = json.Decoder(_Call).decode
_members = json.Decoder(dict[str, Raw]).decode
_kind = json.Decoder(_Kind).decode


class Translations:
    """Each request repeats the last, so the turns that were translated are remembered."""

    def __init__(self) -> None:
        self._turns: dict[tuple[str, bytes], bytes] = {}
        self._bytes = 0

    def add_to(self, envelopes: list[Envelope]) -> None:
        payloads = payloads_of(envelopes)
        if payloads is not None and b'"api' not in b"".join(payloads):
            return
        for envelope in envelopes:
            event = envelope.event
            if isinstance(event, Raw) or event.type not in _CARRIERS:
                continue
            try:
                call = _read(event.payload)
            except (DecodeError, RecursionError):
                continue
            if call.request and not call.input and call.api in APIS and envelope.pieces is None:
                try:
                    messages = b",".join(filter(None, self._messages(call)))
                except Exception:  # a foreign shape costs only the translation
                    continue
                if messages:
                    rest = memoryview(event.payload)[:-1]
                    event.payload = Raw(b"".join([rest, b',"input":[', messages, b"]}"]))

    def _messages(self, call: _Call) -> Iterator[bytes]:
        members = _members(call.request)
        name, items = history_of(call.api, members)
        if not items:
            yield _translated(call.api, call.request)
            return
        if call.api == "chat":  # the shape that the others are brought to
            yield from (bytes(item) for item in items if memoryview(item)[0] == ord("{"))
            return
        yield _translated(call.api, json.encode(members | {name: []}))
        for turn in _turns(call.api, items):
            if (messages := self._turns.get((call.api, turn))) is None:
                messages = _translated(call.api, b'{"%b":[%b]}' % (name.encode(), turn))
                self._remember((call.api, turn), messages)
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
