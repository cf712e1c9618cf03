"""What a held model call or tool and the relay say to each other: a line of JSON each way.

The relay's answer to a question may be a `Hold`. The client then connects to its port, says
`Hello`, and obeys each `Order` until one has the real answer. Either side ends it by closing.
"""

from typing import Any

from msgspec import Struct

# The relay's URL ends in one of these under `--break`. If the relay has gone, a live run goes on.
BREAKS, BREAKS_LIVE = "?breaks", "?breaks=live"
WAITS_FOR = "breakpoint"  # the `waitingFor` of a paused span
TRY = "try"  # the kind of a span for a request that was sent from a breakpoint
OWN_TRY = "own request"  # the name of one for the call's own request, whose reply was replaced


class Hold(Struct):
    port: int
    key: str


class Hello(Struct):
    key: str
    span_id: str | None = None
    run_id: str | None = None
    location: str | None = None
    blocks_loop: bool = False  # it was called without `await` on an event loop's thread
    can_edit: bool = True  # not if a request's signature covers its body and cannot be renewed


class Order(Struct, omit_defaults=True):
    """What the relay tells a held call or tool to do. It has `pause`, `send` or `answer`."""

    pause: bool = False  # from now on the span waits for a person
    send: bytes | None = None  # a body for the call's own URL and headers; `Sent` is expected
    span: dict[str, Any] | None = None  # its `name` and `edit`, if that request is a try
    answer: dict[str, Any] | None = None  # what the question would have got
    # Beside an answer.
    fails_as: int | None = None  # the call raises what this `send` did, counted from 0
    is_own: bool = False  # it is the reply to the `send` with no `span`, which else counts as a try


class Sent(Struct):
    status: int = 0
    headers: dict[str, str] = {}
    body: bytes = b""  # as `content-encoding` says, if that is among the headers
    error: str | None = None  # what the transport raised
