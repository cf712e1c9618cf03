"""Read the body of `POST /ingest`."""

import codecs
from dataclasses import dataclass, field

from msgspec import DecodeError, Raw, ValidationError, json

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.sources.entries import BadEntry, fields_of, read_entry
from agents_devtools_collector.sources.repair import repair
from agents_devtools_protocol import Batch, Envelope, limits

_decode_plain = json.Decoder(Batch[Envelope]).decode
_decode_loose = json.Decoder(Batch[Raw]).decode


class TooManyEvents(InputError):
    pass


@dataclass
class Delivery:
    """A batch's entries. `refused` gives the cause for each that is not in `envelopes`, by its
    place in the batch."""

    envelopes: list[Envelope]
    refused: dict[int, str] = field(default_factory=dict)
    sender: str | None = None
    first: int | None = None
    held: bool = False


def read_batch(body: bytes) -> Delivery:
    """Raises InputError if `body` is not a batch at all."""
    body = _valid_utf8(body.removeprefix(codecs.BOM_UTF8))
    try:
        batch = _decode_plain(body)
    except (DecodeError, RecursionError):
        return _read_carefully(body)
    if len(body) > limits.EVENT_BYTES:
        return _read_carefully(body)
    _check_length(len(batch.events))
    return Delivery(batch.events, {}, batch.sender, batch.first, batch.held)


def _valid_utf8(body: bytes) -> bytes:
    """Raw payloads would carry any other bytes into the log."""
    try:
        body.decode()
    except UnicodeDecodeError:
        return body.decode(errors="replace").encode()
    return body


def _read_carefully(body: bytes) -> Delivery:
    try:
        batch = _decode_loose(repair(body.decode()))
    except ValidationError as error:
        shape = '{"v":1,"events":[{"channel":…,"event":…}]}'
        raise InputError(f"The body is not a batch of the form {shape}: {error}") from None
    except DecodeError as error:
        raise InputError(f"The body is not JSON: {error}") from None
    _check_length(len(batch.events))
    delivery = Delivery([], {}, batch.sender, batch.first, batch.held)
    for place, raw in enumerate(batch.events):
        try:
            delivery.envelopes.append(read_entry(fields_of(raw, "the entry")))
        except BadEntry as error:
            delivery.refused[place] = str(error)
    return delivery


def _check_length(events: int) -> None:
    if events > limits.BATCH_EVENTS:
        raise TooManyEvents(
            f"The batch holds {events:,} events; the limit is {limits.BATCH_EVENTS:,}."
        )
