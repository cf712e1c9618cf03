"""The stage before the log: put references in the place of a span's large values."""

from contextlib import suppress

from msgspec import DecodeError, Raw, json

from agents_devtools_collector.redaction.credentials import REDACTED
from agents_devtools_collector.redaction.frames import without_split_secrets
from agents_devtools_collector.redaction.redactor import Redactor, SplitKeys
from agents_devtools_collector.store.blob_reader import BlobReader
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.entries import Fields, event_of
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.references import REFERENCE, canonical, escaped, reference
from agents_devtools_collector.store.shared_values import Shared, Unstored, filled, store
from agents_devtools_collector.store.splitting import Splitter
from agents_devtools_collector.store.survey import SHORT, surveyed
from agents_devtools_protocol import Envelope, Event, limits
from agents_devtools_protocol.lenient_json import decode_json, lenient, raw_members
from agents_devtools_protocol.values import CONTENT, as_object

_SHORTEST_REFERENCE = 39
_SHORT_STRUCTURE = 64 * 1024  # of an attribute, which the views may want to look into
_SHARED = (*CONTENT, "waitingAt")
_MOST_REMEMBERED = 200_000
_REDACTED = REDACTED.encode()

_looks_packed = REFERENCE.search


class Packer:
    """For one thread at a time. Methods raise OSError if the disk fails."""

    def __init__(self, blobs: BlobStore, redactor: Redactor | None = None) -> None:
        self.blobs = blobs
        self.redactor = redactor
        self.clean = redactor.clean if redactor else bytes
        self.blob_reader = BlobReader(blobs, SplitKeys(redactor).clean if redactor else bytes)
        self._splitter = Splitter(blobs, self.clean)
        self._bytes_before = 0

    def pack(self, envelopes: list[Envelope]) -> None:
        """The envelopes must be numbered. This redacts their blobs, but not their other values."""
        unstored = []
        for envelope in _worth_a_look(envelopes):
            event: Event | Raw = envelope.event
            if type(envelope.blobs) is Unstored:
                unstored.append((envelope, envelope.blobs.values))
            elif envelope.blobs is not None:
                self.blob_reader.take_blobs(envelope)
                payload = self.blob_reader.resolved(event_of(envelope).payload)
                replace_payload(envelope, self._with_frames_joined(payload))
                continue
            if isinstance(event, Raw):
                event = event_of(envelope)
            if event.type[:5] == "span:" and _needs_a_look(event.payload):
                self._renew_if_due(envelope.seq or 0)
                if packed := self._packed(event.payload):
                    replace_payload(envelope, packed)
                    envelope.blobs = [] if _looks_packed(packed) else None
        if unstored:
            store([one for _, values in unstored for one in values], self.blobs, self.clean)
        for envelope, values in unstored:
            self._refer(envelope, values)

    def _refer(self, envelope: Envelope, values: list[Shared]) -> None:
        spelt = [reference(one.entry[3:-1], one.size) if one.size else one.entry for one in values]
        if any(one.is_lacking for one in values):
            self.blob_reader.note_a_loss(envelope)
        envelope.event.payload = Raw(filled(bytes(envelope.event.payload), spelt))
        envelope.blobs = []

    def _renew_if_due(self, seq: int) -> None:
        """Forgetting what was seen bounds our memory, and lets older blobs be discarded."""
        added = self.blobs.added_bytes - self._bytes_before
        if self._splitter.remembered > _MOST_REMEMBERED or added > limits.UNRECORDED_BYTES // 8:
            self._splitter = Splitter(self.blobs, self.clean)
            self._bytes_before = self.blobs.added_bytes
            self.blobs.begin_generation(seq)

    def _packed(self, payload: Raw) -> bytes | None:
        try:
            return self._with_references(lenient(raw_members, payload))
        except (DecodeError, RecursionError):  # it is no object, so it stays as it came
            return None

    def _with_references(self, fields: Fields) -> bytes | None:
        packed: dict[str, object] = {}
        for name, value in fields.items():
            if len(value) < _SHORTEST_REFERENCE and name != "reply":
                continue
            if name == "attributes" and _is_object(value) and not REFERENCE.fullmatch(value):
                if inside := self._attributes(value):
                    packed[name] = inside
            elif (
                name == "reply"
                and _has_frames(value)
                and (len(value) >= SHORT or not _looks_packed(value))
            ):
                if (reply := self._stream(value, fields.get("output"))) is not value:
                    packed[name] = reply
            elif (name in _SHARED and len(value) >= SHORT) or _looks_packed(value):
                packed[name] = self._reference(self._splitter.blob_for(name, value))
        return json.encode(fields | packed) if packed else None

    def _attributes(self, attributes: Raw) -> Fields | None:
        members = raw_members(attributes)
        packed = {
            name: self._reference(self._splitter.blob_for(name, value))
            for name, value in members.items()
            if len(value) >= (SHORT if memoryview(value)[0] == ord('"') else _SHORT_STRUCTURE)
            or _looks_packed(value)
        }
        return members | packed if packed else None

    def _stream(self, reply: Raw, output: Raw | None) -> Raw:
        """Frames repeat each other and nothing else, so they are deflated and not split."""
        text = given = canonical(reply)
        if self._may_split_a_secret(output and canonical(output)):
            text = json.encode(without_split_secrets(as_object(decode_json(text)), self.clean))
        if len(reply) < SHORT:
            return reply if text == given else Raw(text)
        return self._reference(self.blobs.put(escaped(self.clean(text)), deflate=True))

    def _may_split_a_secret(self, output: Raw | bytes | None) -> bool:
        """Joining frames is slow, and the output has their text already."""
        return bool(self.redactor) and (not output or _REDACTED in self.clean(bytes(output)))

    def _with_frames_joined(self, payload: bytes) -> bytes:
        """A recording may have a secret in its frames that was not known when it was written."""
        if not self.redactor or b'"reply"' not in payload:
            return payload
        with suppress(DecodeError, RecursionError):
            fields, whole = raw_members(payload), Expander(self.blobs).whole
            output = whole(bytes(fields.get("output", b"")))
            is_suspect = "reply" in fields and self._may_split_a_secret(output)
            if is_suspect and _has_frames(reply := Raw(whole(bytes(fields["reply"])))):
                return json.encode(fields | {"reply": self._stream(reply, None)})
        return payload

    def _reference(self, blob_id: bytes) -> Raw:
        shape = self.blobs.shape(blob_id)
        return Raw(reference(blob_id, shape.size if shape else 0))


def _worth_a_look(envelopes: list[Envelope]) -> list[Envelope]:
    if [one for one in envelopes if one.blobs is not None]:
        return envelopes
    return surveyed(envelopes).may_hold('$piece"', 'frames"')


def _needs_a_look(payload: Raw) -> bool:
    if len(payload) >= SHORT:
        return True
    text = bytes(payload)
    return b'"frames"' in text or (b"$" in text and bool(_looks_packed(text)))


def _has_frames(reply: Raw) -> bool:
    return b'"frames"' in bytes(memoryview(reply)[:200])


def _is_object(value: Raw) -> bool:
    return memoryview(value)[0] == ord("{")


def replace_payload(envelope: Envelope, payload: bytes) -> None:
    if isinstance(event := envelope.event, Raw):  # kept as text, for its unknown fields
        old = b'"payload":%b' % event_of(envelope).payload
        envelope.event = Raw(bytes(event).replace(old, b'"payload":' + payload, 1))
    else:
        event.payload = Raw(payload)
