"""The shapes on the wire and in a recording.

`Event` and `Envelope` refuse unknown fields so that none is lost unnoticed: a reader that meets
one takes a slower path that keeps it. Payloads stay raw JSON, which keeps every digit.
"""

from typing import Annotated, Final, Generic, Literal, TypeVar

from msgspec import Meta, Raw, Struct, field

VERSION: Final = 1

# The years 1973 to 5138. A time outside them is in another unit, which a reader has to convert.
_MILLISECONDS = Meta(ge=10**11, lt=10**14)
Timestamp = Annotated[int, _MILLISECONDS] | Annotated[float, _MILLISECONDS]
# JavaScript's integers are exact up to 2**53. Half of that leaves room to keep counting.
Counter = Annotated[int, Meta(ge=0, le=2**52)]
Sender = Annotated[str, Meta(min_length=1, max_length=64)]


class Event(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """Something that happened in an agent, at `timestamp` epoch milliseconds."""

    type: Annotated[str, Meta(min_length=1)]
    agent: str | None = None
    name: str | None = None
    payload: Raw
    timestamp: Timestamp


class Envelope(
    Struct, kw_only=True, rename="camel", omit_defaults=True, forbid_unknown_fields=True, gc=False
):
    """An event in transit or in a recording.

    A client fills in `channel` and `event`, and the collector the rest. `sender` and `counter`
    identify the event, so that a repeat is stored once. `isolate` is copied from the batch. `blobs`
    says that the payload refers to shared blobs, and holds those that are new.
    """

    v: Literal[1] | None = None
    seq: Counter | None = None
    received_at: Timestamp | None = None
    channel: str
    event: Event
    sender: Sender | None = None
    counter: Counter | None = None
    isolate: bool | None = None
    blobs: list[Raw] | None = field(default=None, name="$pieces")


class Hello(Struct):
    """What a process says of itself in its first batch, which may have no event."""

    agent: str
    pid: int
    hooked: list[str]  # the libraries that it had imported by then


EntryT = TypeVar("EntryT", Envelope, Raw)


class Batch(Struct, Generic[EntryT], kw_only=True, omit_defaults=True):
    """The body of `POST /ingest`.

    `first` is the sender's counter for the first event. `held` says that the sender keeps its
    connection open while it lives, so a closed connection means that it has died. `isolate` says
    that the sender is a Worker's isolate, not a process, so its sockets can outlive it. `queued` is
    how many more events the sender has waiting. A batch with `queued` and no events is the last
    from a sender that is exiting without sending them.
    """

    v: Literal[1]
    sender: Sender | None = None
    first: Counter | None = None
    held: bool = False
    isolate: bool | None = None
    hello: Hello | None = None
    queued: Counter = 0
    events: list[EntryT]


class Header(Struct, kw_only=True, rename="camel"):
    """The line that starts each session of a recording."""

    v: Literal[1]
    kind: Literal["session"]
    created_at: int
    tool: str


def omitted(count: int) -> dict[str, str]:
    """Stands for the middle of a history that is past the limit."""
    return {"role": "omitted", "content": f"…(truncated) {count:,} messages are left out"}
