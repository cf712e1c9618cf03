"""Redact streamed text. Its `span:delta` events may each hold only a few letters of a secret.

A delta is checked together with the text before it, and is nearly always stored unchanged. Only an
ending that may start a secret, such as `sk-pr` or `password = hun`, is held back. That ending is
stored with the next delta that settles it, or as an extra delta when the span or its process ends.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple

from msgspec import DecodeError, Raw, Struct, json
from msgspec.structs import replace

from agents_devtools_collector.redaction.credentials import replaced, suspect_places
from agents_devtools_collector.redaction.redactor import Redactor
from agents_devtools_collector.redaction.secret_rules import Range
from agents_devtools_collector.redaction.token_shapes import unfinished_token
from agents_devtools_collector.store.entries import event_of
from agents_devtools_collector.store.packing import replace_payload
from agents_devtools_collector.store.survey import surveyed
from agents_devtools_protocol import Envelope, Event, limits
from agents_devtools_protocol.lenient_json import raw_members
from agents_devtools_protocol.values import known

_CONTEXT = 400  # characters of earlier text that are checked together with the next delta
_LONGEST_HELD = 65_536
_REMEMBERED_BYTES, _BYTES_OF_A_STREAM = 16 * limits.MIB, 600
_GATHERED_BYTES = limits.MIB
# An ending is in doubt if one of these, coming next, would change what counts as a secret.
_RANDOM = "Zq8vT3mKp1Lw" * 4
_CONTINUATIONS = (_RANDOM.encode(), _RANDOM.encode() + b"@", b"\n")
_REACH_OF_A_KEY = 500  # how far after its body the last line of a private key may come
_WORDS_OF_A_PATTERN = 8
_FIELDS = ("text", "reasoning")
_GONE = ("devtools:client:ended", "devtools:client:lost")

_Key = tuple[object, object, str]  # the run, the span, and `text` or `reasoning`


class _DeltaPayload(Struct, rename="camel", gc=False):
    run_id: str | int | None = None
    span_id: str | int | None = None
    text: Any = None
    reasoning: Any = None
    position: Any = None
    sender: Any = None


_read = json.Decoder(_DeltaPayload).decode


class _DeltaSource(NamedTuple):
    """The source of a stream's latest delta. Keeping the envelope would pin its whole batch."""

    channel: str
    agent: str | None
    name: str | None
    timestamp: float
    sender: str | None
    position: int | None


class _TextStream(Struct, frozen=True, gc=False):
    stored: str = ""  # the end of the text that is already stored, before redaction
    held: str = ""
    searched: int = 0  # how much was held when it was last searched
    origin: _DeltaSource | None = None


_NEW = _TextStream()


class _Delta(Struct, gc=False):
    place: int  # its index in the batch
    text: str
    position: Any


class Deltas:
    """Not thread-safe."""

    def __init__(self, redactor: Redactor | None) -> None:
        self._is_on = redactor is not None
        self._redactor = redactor = redactor or Redactor()
        self._streams: dict[_Key, _TextStream] = {}  # ordered from least to most recently used
        self._holding: set[_Key] = set()
        self._bytes = 0
        self._unwritten: dict[_Key, _TextStream | None] = {}
        # We cannot tell how a match of a user's pattern starts, so the last words are always held.
        has_spaces = any(re.search(r" |\\s", one.pattern) for one in redactor.patterns)
        self._words_held = _WORDS_OF_A_PATTERN if has_spaces else 1 if redactor.patterns else 0

    def apply(self, envelopes: list[Envelope], *, is_last: bool = False) -> list[Envelope]:
        """Redact the deltas in place, and insert a delta for each ending that is released."""
        if not self._is_on:
            return envelopes
        self._unwritten = {}
        if not (self._holding or _has_deltas(envelopes)):
            return envelopes
        events = _events_of(envelopes)
        arrived = _deltas_in(events)
        doubtful = [key for key, deltas in arrived.items() if not self._passes(key, deltas)]
        if not (doubtful or self._holding or self._bytes > _REMEMBERED_BYTES):
            return envelopes
        ends = self._ends_in(events)
        for key in doubtful:
            deltas = arrived[key]
            is_over = is_last or ends.get(key[:2], -1) > deltas[-1].place
            self._redact(key, deltas, envelopes, is_over)
        let_go = {key: len(events) for key in self._oldest() if key not in arrived}
        self._unwritten |= dict.fromkeys(let_go)
        if is_last:
            let_go |= dict.fromkeys(self._holding, len(events))
        let_go |= {(*span, field): place for span, place in ends.items() for field in _FIELDS}
        result = envelopes.copy()
        for key, place in sorted(let_go.items(), key=itemgetter(1), reverse=True):
            if key in self._holding and key not in arrived:
                result.insert(place, self._rest_of(key))
        return result

    def written(self) -> None:
        """Commit the last `apply`. Without this it is forgotten, as a failed batch is resent."""
        for key, stream in self._unwritten.items():
            self._holding.discard(key)
            if before := self._streams.pop(key, None):
                self._bytes -= _size(key, before)
            if stream:
                self._streams[key] = stream
                self._bytes += _size(key, stream)
                if stream.held:
                    self._holding.add(key)
        self._unwritten = {}

    def of_files(self, batches: Iterable[list[Envelope]]) -> Iterator[list[Envelope]]:
        """Redact files in large batches, so that few endings are held and become extra events."""
        gathered: list[Envelope] = []
        size = 0
        for envelopes in batches:
            if not (gathered or self._holding or _has_deltas(envelopes)):
                yield envelopes
                continue
            if size > _GATHERED_BYTES:
                yield self.apply(gathered)
                self.written()
                gathered, size = [], 0
            gathered += envelopes
            size += sum([len(event.payload) + 200 for event in _events_of(envelopes)])
            size += sum([len(blob) for one in envelopes for blob in one.blobs or ()])
        yield self.apply(gathered, is_last=True)

    def _passes(self, key: _Key, deltas: list[_Delta]) -> bool:
        """Return whether the deltas can be stored unchanged, and if so remember their text."""
        stream = self._streams.get(key, _NEW)
        text = stream.stored + "".join([delta.text for delta in deltas])
        continued = text.rstrip("\\") + _RANDOM + "@"
        if stream.held or self._words_held or suspect_places(json.encode(continued)):
            return False
        self._unwritten[key] = _TextStream(text[-_CONTEXT:])
        return True

    def _redact(
        self, key: _Key, deltas: list[_Delta], envelopes: list[Envelope], is_over: bool
    ) -> None:
        stream = self._streams.get(key, _NEW)
        first, last = deltas[0].position, deltas[-1].position
        earlier = stream.origin and stream.origin.position
        if type(first) is int and earlier is not None and first <= earlier:
            stream = _NEW  # the stream is being resent, including the text that was held
        texts, stream = self._settled(stream, [delta.text for delta in deltas], is_over)
        for delta, text in zip(deltas, texts, strict=True):
            changes: dict[str, object] = {key[2]: text} if text != delta.text else {}
            if delta is deltas[-1] and stream.held:
                changes["held"] = len(stream.held)
            if changes:
                envelope = envelopes[delta.place]
                members = raw_members(event_of(envelope).payload)
                replace_payload(envelope, json.encode(members | changes))
        envelope = envelopes[deltas[-1].place]
        event, position = event_of(envelope), last if type(last) is int else None
        origin = _DeltaSource(
            envelope.channel, event.agent, event.name, event.timestamp, envelope.sender, position
        )
        self._unwritten[key] = replace(stream, origin=origin)

    def _settled(
        self, stream: _TextStream, texts: list[str], is_over: bool
    ) -> tuple[list[str], _TextStream]:
        """Return what to store for each of the texts, and the stream's new state."""
        held = stream.held + "".join(texts)
        # Searching a long secret again for each of its deltas would take quadratic time.
        if not is_over and stream.searched > _CONTEXT and len(held) < stream.searched * 1.1:
            return [""] * len(texts), replace(stream, held=held)
        whole, start = (stream.stored + held).encode(), len(stream.stored.encode())
        secrets = self._redactor.secrets_in(whole)
        cut = len(whole) if is_over else max(self._start_of_doubt(whole, secrets), start)
        if len(whole) - cut > _LONGEST_HELD:
            cut = len(whole)
        ends = accumulate(
            map(len, map(str.encode, texts)), initial=start + len(stream.held.encode())
        )
        stored, done = [], start
        for number, end in enumerate(list(ends)[1:], 1):
            end = max(min(end, cut), done)
            inside = [(max(a, done) - done, b - done) for a, b in secrets if a < end > done < b]
            delta = replaced(whole[done:end], inside)
            # Each delta is later redacted alone, where `password = getp` would look like a secret.
            if number < len(texts) and len(delta) > 8 and self._redactor.secrets_in(delta):
                stored.append("")
            else:
                stored.append(delta.decode(errors="replace"))
                done = max(end, done + inside[-1][1]) if inside else end
        before, held = whole[:done].decode(errors="ignore"), whole[done:].decode(errors="ignore")
        return stored, _TextStream(before[-_CONTEXT:], held, len(held))

    def _start_of_doubt(self, text: bytes, secrets: list[Range]) -> int:
        if len(whole := text.rstrip(b"\\")) < len(text):  # an escape is cut in two
            cut = self._start_of_doubt(whole, self._redactor.secrets_in(whole))
            return cut if cut < len(whole) else len(text)
        doubts = [len(text), unfinished_token(text)]
        for more in _CONTINUATIONS:
            doubts += (start for start, _ in {*secrets} ^ {*self._redactor.secrets_in(text + more)})
        for start, end in secrets:
            is_open = text.startswith(b"----", start) and not text.endswith(b"-----", 0, end)
            if len(text) - end <= (_REACH_OF_A_KEY if is_open else 0):
                doubts.append(start)
        if self._words_held:
            words = re.match(rb"(?:\S*\s?){%d}" % self._words_held, text[:-_CONTEXT:-1])
            assert words
            doubts.append(len(text) - len(words[0].rstrip()))
        cut = min(doubts)
        while text[cut : cut + 1] and text[cut] & 0xC0 == 0x80:  # the middle of a character
            cut -= 1
        return next((start for start, end in secrets if start < cut < end), cut)

    def _ends_in(self, events: list[Event]) -> dict[tuple[object, object], int]:
        """Return the index of the event that ends each span, or that ends its process."""
        ends: dict[tuple[object, object], int] = {}
        for place, event in enumerate(events):
            if event.type == "span:end" and (payload := _payload_of(event)):
                ends[payload.run_id, payload.span_id] = place
            elif event.type in _GONE and (payload := _payload_of(event)) and payload.sender:
                for key in self._holding:
                    if (origin := self._streams[key].origin) and origin.sender == payload.sender:
                        ends[key[:2]] = place
        return ends

    def _oldest(self) -> Iterator[_Key]:
        """Yield the streams that must be forgotten to make room."""
        excess = self._bytes - _REMEMBERED_BYTES
        for key, stream in self._streams.items():
            if excess <= 0:
                return
            excess -= _size(key, stream)
            yield key

    def _rest_of(self, key: _Key) -> Envelope:
        origin = self._streams[key].origin
        assert origin
        [text], stream = self._settled(self._streams[key], [""], is_over=True)
        self._unwritten.setdefault(key, stream)
        position = None if origin.position is None else origin.position + 1
        payload = known({"spanId": key[1], "runId": key[0], "position": position, key[2]: text})
        event = Event(
            type="span:delta",
            agent=origin.agent,
            name=origin.name,
            payload=Raw(json.encode(payload)),
            timestamp=origin.timestamp,
        )
        return Envelope(channel=origin.channel, event=event)


def _has_deltas(envelopes: list[Envelope]) -> bool:
    return "span:delta" in surveyed(envelopes).types


def _events_of(envelopes: list[Envelope]) -> list[Event]:
    events = [envelope.event for envelope in envelopes]
    return list(map(event_of, envelopes)) if Raw in map(type, events) else events


def _deltas_in(events: list[Event]) -> dict[_Key, list[_Delta]]:
    found: dict[_Key, list[_Delta]] = defaultdict(list)
    for place, event in enumerate(events):
        if event.type == "span:delta" and (one := _payload_of(event)):
            if type(one.text) is str:
                found[one.run_id, one.span_id, "text"].append(_Delta(place, one.text, one.position))
            if type(one.reasoning) is str:
                delta = _Delta(place, one.reasoning, one.position)
                found[one.run_id, one.span_id, "reasoning"].append(delta)
    return found


def _payload_of(event: Event) -> _DeltaPayload | None:
    try:
        return _read(event.payload)
    except (DecodeError, RecursionError):
        return None


def _size(key: _Key, stream: _TextStream) -> int:
    letters = len(f"{key[0]}{key[1]}{stream.origin}") + len(stream.stored) + len(stream.held)
    return _BYTES_OF_A_STREAM + letters
