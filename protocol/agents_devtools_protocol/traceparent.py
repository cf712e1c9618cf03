"""The W3C `traceparent` header, and the run that a trace id stands for."""

import re

# Our run ids have half the digits of a trace id. This prefix fills the other half.
_OURS = "a6e275de70015000"
_HEADER = re.compile(
    r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f]{2}"
)


def run_id_of(trace_id: str) -> str:
    return trace_id.removeprefix(_OURS)


def trace_id_of(run_id: str) -> str:
    return run_id if len(run_id) == 32 else _OURS + run_id


def read(header: object) -> tuple[str, str] | None:
    """The ids of the run and the span, if it is well formed."""
    text = header.decode("latin-1") if isinstance(header, bytes) else header
    found = _HEADER.match(text.strip()) if isinstance(text, str) else None
    return (run_id_of(found[1]), found[2]) if found else None


def write(run_id: str, span_id: str) -> str:
    return f"00-{trace_id_of(run_id)}-{span_id}-01"
