"""What a span tells the collector."""

from typing import Any

from msgspec import Raw, Struct

from agents_devtools._values.encoding import freeze
from agents_devtools_protocol.tool_result import ToolResult

Named = dict[str, Any]  # small fields of a payload, as they will be encoded


class ShortPayload(Struct, rename="camel", omit_defaults=True, gc=False):
    """All that most spans say. An end names its span in full, so that it still makes sense when
    the start was dropped."""

    span_id: str
    run_id: str
    parent_id: str | None
    name: str
    kind: str | None
    attributes: Raw | dict[str, Raw] | None = None
    input: Raw | None = None
    output: Raw | None = None
    status: Raw | str | None = None
    duration_ms: float | None = None
    location: str | None = None


class Payload(ShortPayload, rename="camel", omit_defaults=True, gc=False):
    """The payload of `span:start` and `span:end`."""

    error: Raw | str | None = None
    source: list[Any] | None = None
    stack: list[str] | None = None
    causes: list[Any] | None = None
    cause_id: str | None = None
    conversation_id: Raw | None = None
    model: Raw | None = None
    input_tokens: Raw | None = None
    output_tokens: Raw | None = None
    cached_tokens: Raw | None = None
    cost_usd: Raw | None = None
    first_token_ms: float | None = None
    remote_parent: bool | None = None
    wrapper: bool | None = None
    follows: str | None = None
    asked_by: str | None = None
    command: str | None = None
    commit: str | None = None
    reply: ToolResult | None = None
    replayed: bool | None = None

    def fill(self, named: Named) -> None:
        for name, value in named.items():
            is_users = value is not None and name in NAMED_FIELDS
            setattr(self, name, freeze(value) if is_users else value)

    def close(self, seconds: float) -> None:
        self.duration_ms = milliseconds(seconds)
        if self.status is None:
            self.status = "ok" if self.error is None else "error"


def milliseconds(seconds: float) -> float:
    return seconds * 1e6 // 1 / 1000


# What `Span.set` puts in a field of its own, and not among the attributes.
NAMED_FIELDS = frozenset(
    {
        "input", "output", "status", "error", "conversation_id", "model", "input_tokens",
        "output_tokens", "cached_tokens", "cost_usd",
    }
)  # fmt: skip
