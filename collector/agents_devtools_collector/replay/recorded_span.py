"""A span of a recording, with its values still packed."""

import re

from msgspec import field

from agents_devtools_collector.conversation.payloads import Payload
from agents_devtools_collector.pipeline.steps import Step
from agents_devtools_protocol.values import as_text

_HIDDEN_HOST = re.compile(r"(?<=//)[^/]*\[redacted\][^/]*").sub


class Recorded(Step):
    name: str = ""
    error: str = ""
    seconds: float = 0
    is_withdrawn: bool = False
    # Of a model call.
    number: int = 0
    packed_reply: bytes = b""
    is_of_node: bool = False
    # Of a tool.
    asked_by: str | None = None
    is_inferred: bool = False
    packed_results: list[bytes] = field(default_factory=list)

    @property
    def url(self) -> str:
        """A user's pattern may have redacted its host or port, which would be no URL."""
        return _HIDDEN_HOST("redacted.invalid", as_text(self.attributes.get("url")))

    def take(self, event_type: str, given: Payload) -> None:
        super().take(event_type, given)
        self.name, self.asked_by = as_text(given.name) or self.name, given.asked_by or self.asked_by
        self.is_inferred |= given.inferred
        self.is_of_node |= given.runtime == "node"
        self.is_withdrawn = given.withdrawn or (self.is_withdrawn and event_type == "span:update")
        if given.request or given.reply:  # each attempt has its own
            self.packed_reply = bytes(given.reply)
        if given.reply and self.kind != "llm" and "api" not in self.attributes:
            self.packed_results.append(self.packed_reply)
        if event_type == "span:end":
            self.error, self.seconds = as_text(given.error), (given.duration_ms or 0) / 1000
