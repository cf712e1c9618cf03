"""The v1 wire and file format, shared with the TypeScript agents-devtools."""

from agents_devtools_protocol import limits
from agents_devtools_protocol.channels import channel_for
from agents_devtools_protocol.messages import VERSION, Batch, Envelope, Event, Header

__version__ = "0.1.0"

DEFAULT_PORT = 4111
DEFAULT_URL = f"http://127.0.0.1:{DEFAULT_PORT}"

__all__ = [
    "DEFAULT_PORT",
    "DEFAULT_URL",
    "VERSION",
    "Batch",
    "Envelope",
    "Event",
    "Header",
    "channel_for",
    "limits",
]
