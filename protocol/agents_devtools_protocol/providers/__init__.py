"""A file for each format in which a provider takes a request and gives a reply."""

from functools import cache
from importlib import import_module
from typing import Protocol, cast

from agents_devtools_protocol.values import Object

APIS = (
    "chat",
    "responses",
    "anthropic",
    "gemini",
    "interactions",
    "bedrock",
    "ollama",
    "embeddings",
)


class Api(Protocol):
    """The pure functions of each module. They take parsed JSON, and may raise on odd shapes."""

    def messages(self, request: Object) -> list[Object]:
        """What the model was sent, in the shape of Chat Completions."""

    def read(self, reply: Object) -> Object:
        """The fields of `span:end` that a whole reply gives."""

    def delta_of(self, event: Object) -> tuple[str, str]:
        """The text and the reasoning that one event of a stream adds."""

    def is_last(self, event: Object) -> bool:
        """Whether nothing follows this event."""

    def assemble(self, events: list[Object]) -> Object:
        """The whole reply that these events add up to. This may modify the events."""


@cache
def api_named(name: str) -> Api:
    if name not in APIS:
        raise LookupError(name)
    return cast("Api", import_module(f"{__name__}.{name}"))
