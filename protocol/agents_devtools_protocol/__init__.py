"""The v1 wire and file format, shared with the TypeScript agents-devtools.

PYTEST_DONT_REWRITE, or pytest warns that `run` has imported this before it.
"""

from typing import TYPE_CHECKING

from agents_devtools_protocol import limits
from agents_devtools_protocol.channels import channel_for

if TYPE_CHECKING:
    from agents_devtools_protocol.messages import VERSION, Batch, Envelope, Event, Header, Hello
else:

    def __getattr__(name):
        """Load the message classes on first use, so that `--help` does not import msgspec."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from agents_devtools_protocol import messages

        return getattr(messages, name)


__version__ = "0.3.0"

# Events that come with no time are given times counted from 2000-01-01, in milliseconds.
NO_TIME = 946_684_800_000

# The Python client numbers its tries of a batch in this header, which also permits a long history.
ATTEMPT_HEADER = "Agents-Devtools-Attempt"

# A collector answers this UDP datagram at once, and says whether it is taking a batch.
PING, PONG_BUSY, PONG_IDLE = b"agents-devtools?", b"busy", b"idle"

# In a replay: the variable with the relay's URL, and the header that carries a call's ticket.
RELAY_VARIABLE = "_AGENTS_DEVTOOLS_RELAY"
TICKET_HEADER = "Agents-Devtools-Ticket"

# Lists the variables that lead to a tap or a proxy of ours. See `replaced.py`.
REPLACED_VARIABLE = "_AGENTS_DEVTOOLS_REPLACED"

DEFAULT_PORT, DEFAULT_TAP_PORT = 4111, 4112
DEFAULT_URL = f"http://127.0.0.1:{DEFAULT_PORT}"

# The names that come from the package's other modules.
__all__ = ["VERSION", "Batch", "Envelope", "Event", "Header", "Hello", "channel_for", "limits"]
