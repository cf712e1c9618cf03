"""Read the body of `POST /ingest`."""

import contextlib
from dataclasses import dataclass, field

from msgspec import DecodeError, Raw, ValidationError, json

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.store.entries import BadEntry, fields_of, read_entry
from agents_devtools_protocol import Batch, Envelope, Hello, limits
from agents_devtools_protocol.lenient_json import lenient

_decode_plain = json.Decoder(Batch[Envelope]).decode
_decode_loose = json.Decoder(Batch[Raw]).decode


class TooManyEvents(InputError):
    pass


@dataclass
class ParsedBatch:
    """A batch's entries. `refused` maps the position of each entry that is not in `envelopes` to
    the cause."""

    envelopes: list[Envelope]
    refused: dict[int, str] = field(default_factory=dict)
    sender: str | None = None
    first: int | None = None
    held: bool = False
    isolate: bool | None = None
    hello: Hello | None = None
    queued: int = 0
    is_wire: bool = False  # its entries are for `sources/wire/`, and are not stored as they are


def read_batch(body: bytes) -> ParsedBatch:
    """Raises InputError if `body` is not a batch at all."""
    if not body.isascii():  # msgspec does not check the encoding of raw JSON
        text = body.decode("utf-8-sig", "replace")
        if "\ufffd" in text or body[0] != ord("{"):  # re-encoding is slower than parsing
            body = text.encode()
    if len(body) <= limits.EVENT_BYTES:
        with contextlib.suppress(DecodeError, RecursionError):
            batch = _decode_plain(body)
            return _parsed(batch, batch.events)
    return _read_carefully(body)


def read_wire_batch(body: bytes) -> ParsedBatch:
    """Only our own client writes these, so anything but the exact form raises InputError."""
    try:
        batch = _decode_plain(body)
    except (DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise InputError(f"The body is not a batch of our JavaScript client: {error}") from None
    if batch.sender is None or batch.first is None:
        raise InputError("The batch lacks its `sender` or `first`.")
    parsed = _parsed(batch, batch.events)
    parsed.is_wire = True
    return parsed


def _read_carefully(body: bytes) -> ParsedBatch:
    try:
        batch = lenient(_decode_loose, body)
    except ValidationError as error:
        shape = '{"v":1,"events":[{"channel":…,"event":…}]}'
        raise InputError(f"The body is not a batch of the form {shape}: {error}") from None
    except DecodeError as error:
        raise InputError(f"The body is not JSON: {error}") from None
    delivery = _parsed(batch, [])
    for place, raw in enumerate(batch.events):
        try:
            delivery.envelopes.append(read_entry(fields_of(raw, "the entry")))
        except BadEntry as error:
            delivery.refused[place] = str(error)
    return delivery


def _parsed(batch: Batch[Envelope] | Batch[Raw], envelopes: list[Envelope]) -> ParsedBatch:
    if (events := len(batch.events)) > limits.BATCH_EVENTS:
        raise TooManyEvents(
            f"The batch holds {events:,} events; the limit is {limits.BATCH_EVENTS:,}."
        )
    sender, first, hello = batch.sender, batch.first, batch.hello
    return ParsedBatch(envelopes, {}, sender, first, batch.held, batch.isolate, hello, batch.queued)
