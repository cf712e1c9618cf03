"""The agent's side of agents-devtools: `observability = devtools()`."""

from agents_devtools._helpers import Connection, Recovery, Schedule
from agents_devtools._hook import Hook, devtools
from agents_devtools._span import Span
from agents_devtools_protocol import __version__

__all__ = ["Connection", "Hook", "Recovery", "Schedule", "Span", "__version__", "devtools"]
