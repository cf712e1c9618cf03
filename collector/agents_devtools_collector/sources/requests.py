"""Give a model call the messages of its request. The client leaves that work to us."""

from msgspec import DecodeError, Raw, Struct, json

from agents_devtools_protocol import Envelope
from agents_devtools_protocol.providers import APIS, api_named
from agents_devtools_protocol.values import as_object

_CARRIERS = ("span:start", "span:update", "span:end")


class _Call(Struct, gc=False):
    api: str = ""
    request: Raw = Raw()
    input: Raw = Raw()


_read = json.Decoder(_Call).decode


def add_inputs(envelopes: list[Envelope]) -> None:
    for envelope in envelopes:
        event = envelope.event
        if not isinstance(event, Raw) and event.type in _CARRIERS:
            try:
                call = _read(event.payload)
            except (DecodeError, RecursionError):
                continue
            if call.request and not call.input and call.api in APIS and (found := _messages(call)):
                event.payload = Raw(b'{"input":%b,%b' % (found, bytes(event.payload).lstrip()[1:]))


def _messages(call: _Call) -> bytes | None:
    try:
        messages = api_named(call.api).messages(as_object(json.decode(call.request)))
    except Exception:  # a foreign shape costs only the translation
        return None
    return json.encode(messages) if messages else None
