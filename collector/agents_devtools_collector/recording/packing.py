"""The stage before the log: put references in the place of a span's large values."""

from msgspec import DecodeError, Raw, json

from agents_devtools_collector.recording.adopting import Adopter
from agents_devtools_collector.recording.frames import without_split_secrets
from agents_devtools_collector.recording.pieces import Pieces
from agents_devtools_collector.recording.redaction import Redactor
from agents_devtools_collector.recording.splitting import Splitter
from agents_devtools_collector.sources.entries import Fields, event_of, payloads_of
from agents_devtools_collector.sources.references import REFERENCE, canonical, escaped, reference
from agents_devtools_protocol import Envelope, Event, limits
from agents_devtools_protocol.lenient_json import decode_json, lenient, raw_members
from agents_devtools_protocol.values import CONTENT, as_object

_SHORT = 1024
_SHORT_STRUCTURE = 64 * 1024  # of an attribute, which the views may want to look into
_SHARED = (*CONTENT, "waitingAt")
_MOST_REMEMBERED = 200_000

_looks_packed = REFERENCE.search


class Packer:
    """For one thread at a time. Methods raise OSError if the disk fails."""

    def __init__(self, pieces: Pieces, redactor: Redactor | None = None) -> None:
        self.pieces = pieces
        self.clean = redactor.clean if redactor else bytes
        self.adopter = Adopter(pieces, self.clean)
        self._splitter = Splitter(pieces, self.clean)
        self._bytes_before = 0

    def pack(self, envelopes: list[Envelope]) -> None:
        """They must be numbered. Their pieces are then redacted; the rest of them is not."""
        for envelope in () if _are_all_small(envelopes) else envelopes:
            event: Event | Raw = envelope.event
            if envelope.pieces is not None:
                self.adopter.take_pieces(envelope)
                _replace_payload(envelope, self.adopter.resolved(event_of(envelope).payload))
                continue
            if isinstance(event, Raw):
                event = event_of(envelope)
            if event.type[:5] == "span:" and (
                len(event.payload) >= _SHORT or _looks_packed(event.payload)
            ):
                self._renew_if_due(envelope.seq or 0)
                if packed := self._packed(event.payload):
                    _replace_payload(envelope, packed)
                    envelope.pieces = []

    def _renew_if_due(self, seq: int) -> None:
        """Forgetting what was seen bounds our memory, and lets older pieces be discarded."""
        added = self.pieces.added_bytes - self._bytes_before
        if self._splitter.remembered > _MOST_REMEMBERED or added > limits.UNRECORDED_BYTES // 8:
            self._splitter = Splitter(self.pieces, self.clean)
            self._bytes_before = self.pieces.added_bytes
            self.pieces.begin_generation(seq)

    def _packed(self, payload: Raw) -> bytes | None:
        try:
            return self._with_references(lenient(raw_members, payload))
        except (DecodeError, RecursionError):  # it is no object, or stays as it came
            return None

    def _with_references(self, fields: Fields) -> bytes | None:
        packed: dict[str, object] = {}
        for name, value in fields.items():
            if name == "attributes" and _is_object(value) and not REFERENCE.fullmatch(value):
                if inside := self._attributes(value):
                    packed[name] = inside
            elif name == "reply" and len(value) >= _SHORT and b'"frames"' in bytes(value)[:200]:
                packed[name] = self._reference(self._stream(value, fields.get("output")))
            elif (name in _SHARED and len(value) >= _SHORT) or _looks_packed(value):
                packed[name] = self._reference(self._splitter.piece_for(name, value))
        return json.encode(fields | packed) if packed else None

    def _attributes(self, attributes: Raw) -> Fields | None:
        members = raw_members(attributes)
        packed = {
            name: self._reference(self._splitter.piece_for(name, value))
            for name, value in members.items()
            if len(value) >= (_SHORT if memoryview(value)[0] == ord('"') else _SHORT_STRUCTURE)
            or _looks_packed(value)
        }
        return members | packed if packed else None

    def _stream(self, reply: Raw, output: Raw | None) -> bytes:
        """Frames repeat each other and nothing else, so they are deflated and not split."""
        text = canonical(reply)
        if output and self.clean(said := canonical(output)) != said:
            text = json.encode(without_split_secrets(as_object(decode_json(text)), self.clean))
        return self.pieces.put(escaped(self.clean(text)), deflate=True)

    def _reference(self, piece_id: bytes) -> Raw:
        shape = self.pieces.shape(piece_id)
        return Raw(reference(piece_id, shape.size if shape else 0))


def _are_all_small(envelopes: list[Envelope]) -> bool:
    """Most batches have nothing to pack, which this finds without a loop in Python."""
    payloads = payloads_of(envelopes)
    return (
        payloads is not None
        and [envelope.pieces for envelope in envelopes].count(None) == len(envelopes)
        and max(map(len, payloads), default=0) < _SHORT
        and b"$" not in b"".join(payloads)
    )


def _is_object(value: Raw) -> bool:
    return memoryview(value)[0] == ord("{")


def _replace_payload(envelope: Envelope, payload: bytes) -> None:
    if isinstance(event := envelope.event, Raw):  # kept as text, for its unknown fields
        old = b'"payload":%b' % event_of(envelope).payload
        envelope.event = Raw(bytes(event).replace(old, b'"payload":' + payload, 1))
    else:
        event.payload = Raw(payload)
