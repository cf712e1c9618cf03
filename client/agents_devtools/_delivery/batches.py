"""The bodies that the transport posts."""

import os
from time import time
from typing import NamedTuple

from msgspec import Raw, json

from agents_devtools_protocol import Envelope, Event, channel_for, limits


class EncodedBatch(NamedTuple):
    """It is kept byte for byte until it is answered, so that a retry is recognised."""

    body: list[bytes]
    first: int  # the counter of its first event
    events: int
    settles: int  # how many entries of the queue it stands for
    reported: dict[str, int]  # the losses that it reports, by reason


def body_of(sender: str, first: int, members: bytes, entries: list[bytes]) -> list[bytes]:
    """`members` are further members of the batch's object, each with its comma."""
    head = b'{"v":1,"sender":"%b","first":%d,%b"events":[' % (sender.encode(), first, members)
    if entries and len(entries[-1]) > limits.CLIENT_BATCH_BYTES:
        # A long history is sent as it is: to join it with the rest would copy it twice.
        return [head + b",".join([*entries[:-1], b""]), entries[-1], b"]}"]
    return [b"%b%b]}" % (head, b",".join(entries))]


def loss_report(reasons: dict[str, int], since: float, until: float) -> bytes:
    """The events were lost between these times, in epoch seconds."""
    report = {"count": sum(reasons.values()), "reasons": reasons, "pid": os.getpid()}
    return own_event("devtools:dropped", report | {"until": until * 1000}, at=since)


def own_event(
    event_type: str,
    payload: object,
    agent: str | None = None,
    name: str | None = None,
    at: float = 0,
) -> bytes:
    body, timestamp = Raw(json.encode(payload)), (at or time()) * 1000
    event = Event(type=event_type, agent=agent, name=name, payload=body, timestamp=timestamp)
    return json.encode(Envelope(channel=channel_for(event.type), event=event))
