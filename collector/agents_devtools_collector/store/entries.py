"""Read a v1 entry leniently: it may have unknown fields, other time units or wrong types."""

from contextlib import suppress
from datetime import UTC, datetime

from msgspec import DecodeError, Raw, Struct, json

from agents_devtools_protocol import VERSION, Envelope, Event, channel_for, limits
from agents_devtools_protocol.lenient_json import lenient, raw_members
from agents_devtools_protocol.values import CONTENT, Object

Fields = dict[str, Raw]

_LATEST_MILLISECONDS = 10**14
_LARGEST_COUNTER = 2**52
_OPENERS: dict[type, int] = {dict: ord("{"), list: ord("["), str: ord('"')}


class BadEntry(Exception):
    """One entry cannot be stored. The message says why."""


class _BriefEvent(Struct, gc=False):
    type: str
    payload: Raw
    agent: str | None = None


class _Line(Struct, gc=False):
    """The little that most readers need of a stored line, whatever other fields it has."""

    event: _BriefEvent
    sender: str | None = None


read_line = json.Decoder(_Line).decode


def fields_of(raw: Raw | bytes | str, what: str) -> Fields:
    try:
        return lenient(raw_members, raw)
    except DecodeError:
        raise BadEntry(f"{what} is not a JSON object") from None


def has_shape(fields: Fields, **members: type) -> bool:
    """Whether each of these members is there, and is a `dict`, a `list` or a `str` as given."""
    return fields.keys() >= members.keys() and all(
        memoryview(fields[name])[0] == _OPENERS[kind] for name, kind in members.items()
    )


def read_entry(entry: Fields) -> Envelope:
    """Convert an envelope, an `/ingest` entry or a bare event to an Envelope. Raises BadEntry."""
    blobs = entry.pop("$pieces", None)
    size = sum(map(len, entry.values()))
    if "event" in entry and "type" not in entry:
        fields = fields_of(entry.pop("event"), "`event`")
    else:
        fields, entry = entry, {}
    event = _take_event(fields)
    check_size(event, size)
    entry.pop("v", None)
    channel, sender, isolate = (_take(entry, key) for key in ("channel", "sender", "isolate"))
    envelope = Envelope(
        v=VERSION,
        seq=_counter(_take(entry, "seq")),
        received_at=to_milliseconds(_take(entry, "receivedAt")),
        channel=channel if isinstance(channel, str) and channel else channel_for(event.type),
        event=event,
        sender=sender[:64] if isinstance(sender, str) and sender else None,
        counter=_counter(_take(entry, "counter")),
        isolate=isolate if isinstance(isolate, bool) else None,
        blobs=_blobs(blobs),
    )
    if fields or entry:
        envelope.event = _with_unknown_fields(event, fields, entry)  # type: ignore[assignment]
    return envelope


def check_size(event: Event, size: int) -> None:
    """Raises BadEntry if the event is too large. `size` is the length of its JSON."""
    content = 0
    if size > limits.EVENT_BYTES and event.type.startswith("span:"):
        with suppress(BadEntry):
            fields = fields_of(event.payload, "the payload")
            content = sum(len(fields.get(name, b"")) for name in CONTENT)
    if size - content > limits.EVENT_BYTES:
        raise BadEntry(f"the event is over the limit of {limits.EVENT_BYTES // limits.MIB} MiB")
    if content > limits.HISTORY_BYTES:
        raise BadEntry(f"the span is over the limit of {limits.HISTORY_BYTES // limits.MIB} MiB")


def _blobs(raw: Raw | None) -> list[Raw] | None:
    try:
        return None if raw is None else json.decode(raw, type=list[Raw])
    except (DecodeError, RecursionError):
        return []


def payloads_of(envelopes: list[Envelope]) -> list[Raw] | None:
    """Return the payloads, or None if an event with unknown fields is kept as raw text."""
    try:
        return [envelope.event.payload for envelope in envelopes]
    except AttributeError:
        return None


def event_of(envelope: Envelope) -> Event:
    """Return the event's known fields, even if `read_entry` has kept it as raw text."""
    event: Event | Raw = envelope.event
    if isinstance(event, Raw):
        return _take_event(raw_members(raw_members(json.encode(envelope))["event"]))
    return event


def _with_unknown_fields(event: Event, in_event: Fields, in_envelope: Fields) -> Raw:
    """Raw text is written verbatim, so the envelope's own extra fields can follow the event."""
    whole = json.encode(raw_members(json.encode(event)) | in_event)
    return Raw(whole + b"," + json.encode(in_envelope)[1:-1] if in_envelope else whole)


def _take_event(fields: Fields) -> Event:
    event_type = _take(fields, "type")
    if not isinstance(event_type, str) or not event_type:
        raise BadEntry("`type` is missing or is not a string")
    timestamp = time_of({"timestamp": _take(fields, "timestamp")})
    return Event(
        type=event_type,
        agent=_take_label(fields, "agent"),
        name=_take_label(fields, "name"),
        payload=fields.pop("payload", Raw(b"{}")),
        timestamp=timestamp,
    )


def _take(fields: Fields, key: str) -> object:
    try:
        return json.decode(fields.pop(key, b"null"))
    except DecodeError:  # a number too large for a float
        return None


def _take_label(fields: Fields, key: str) -> str | None:
    written = bytes(fields.get(key, b"")).decode()
    value = _take(fields, key)
    return value if value is None or isinstance(value, str) else written


def _counter(value: object) -> int | None:
    if isinstance(value, str) and value.isdecimal() and len(value) < 20:
        value = int(value)
    return value if type(value) is int and 0 <= value <= _LARGEST_COUNTER else None


def to_milliseconds(value: object) -> float | None:
    """Read epoch seconds, milliseconds, microseconds or nanoseconds, or ISO 8601."""
    if isinstance(value, str):
        value = _parse_time(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    if not 0 <= value < _LATEST_MILLISECONDS * 10**6:  # NaN fails this too
        return None
    # For the years 2001 to 5138, the ranges of the units do not overlap.
    if 10**9 <= value < 10**11:
        return round(value * 1000, 3)
    while value >= _LATEST_MILLISECONDS:
        value /= 1000
    return value


def time_of(line: Object) -> float:
    """Raises BadEntry."""
    if (timestamp := to_milliseconds(line.get("timestamp"))) is None:
        raise BadEntry("`timestamp` is missing or is not a time")
    return timestamp


def _parse_time(text: str) -> float | None:
    if ":" not in text:
        with suppress(ValueError):
            return float(text)
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        return None
    return round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000, 3)
