"""What every translator needs: read JSON of any shape, and make an envelope."""

from typing import Any

from msgspec import DecodeError, Raw, json

from agents_devtools_protocol import Envelope, Event, channel_for, limits
from agents_devtools_protocol.lenient_json import decode_json

Object = dict[str, Any]

CONTENT = ("input", "request", "output", "reply")  # the members of a span that may be huge

_encode = json.Encoder().encode
_LONGEST_KEPT_WHEN_CUT = 100_000
_FEW_KEYS = 200


def decoded(value: Any) -> Any:
    """The value that a JSON text holds; anything else as it is."""
    try:
        return decode_json(value) if isinstance(value, str) else value
    except DecodeError:
        return value


def parsed(value: Any) -> Any:
    """Like `decoded`, but only for the text of an object or a list."""
    return decoded(value) if type(value) is str and value[:1] in ("{", "[") else value


def as_object(value: Any) -> Object:
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[Object]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else _encode(value).decode()


def known(fields: Object) -> Object:
    return {key: value for key, value in fields.items() if value is not None}


def envelope(
    event_type: str, agent: str | None, name: str | None, payload: Object, ms: float
) -> Envelope:
    """If the event is over the size limit, its largest values are cut short and marked as cut."""
    encoded = _encode(payload)
    if len(encoded) > limits.EVENT_BYTES:
        has_room = event_type.startswith("span:") and len(encoded) <= limits.HISTORY_BYTES
        whole = CONTENT if has_room else ()
        encoded = _encode({key: one if key in whole else _cut(one) for key, one in payload.items()})
    event = Event(type=event_type, agent=agent, name=name, payload=Raw(encoded), timestamp=ms)
    return Envelope(channel=channel_for(event_type), event=event)


def _cut(value: Any, most_bytes: int = limits.EVENT_BYTES // 4) -> Any:
    text = as_text(value)
    if len(text.encode()) <= most_bytes:
        return value
    if isinstance(value, dict) and len(value) <= _FEW_KEYS:  # cut only its large members
        return {key[:1000]: _cut(item, most_bytes // len(value)) for key, item in value.items()}
    return f"{text[: min(_LONGEST_KEPT_WHEN_CUT, most_bytes // 6)]}…(truncated)"
