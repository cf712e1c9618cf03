"""One model call, read from its row: what it was sent, what it said, and what it was billed."""

from functools import cached_property

from msgspec import Raw, Struct, json

from agents_devtools_collector.analysis.context.caches import Cache, cache_of
from agents_devtools_collector.analysis.context.parts import Part
from agents_devtools_collector.analysis.context.trees import (
    EMPTY,
    Node,
    Trees,
    node_of,
    split_off_system,
)
from agents_devtools_collector.conversation.messages import Said, reply_in, said_in
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.otel.conventions import TOOL_ATTRIBUTES, tool_definitions
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text
from agents_devtools_protocol.wire.history import HISTORY_NAMES, PROMPT_NAMES, SYSTEM_NAMES

_NO_SETTINGS = frozenset({
    "model", *PROMPT_NAMES, *HISTORY_NAMES, *SYSTEM_NAMES, "tools", "functions",
    "previous_response_id", "diagnostics",
})  # fmt: skip
# With one of these, the provider adds content that it has kept.
_STORED = ("previous_response_id", "conversation", "cachedContent", "cached_content")
_READ_ATTRIBUTES = (
    "provider", "api", "host", "usage", "response_id", "service_tier", "speed",
    "cache_miss_reason", "cache_missed_tokens", "from_log",
)  # fmt: skip
_NULL = Raw(b"null")


class Row(Struct):
    """As the macro `_call` gives it."""

    seq: int
    last_seq: int
    run_id: str
    status: str
    start: float  # epoch milliseconds
    end: float | None
    model: str | None
    provider: str | None
    billed_at: str | None
    input_tokens: int | None
    cached_tokens: int | None
    cache_write_tokens: int | None
    replayed: bool = False
    input: Raw = _NULL
    request: Raw = _NULL
    output: Raw = _NULL
    attributes: Raw = _NULL


class Call:
    def __init__(self, row: Row, trees: Trees) -> None:
        self.row = row
        self.trees = trees
        self._request = bytes(row.request)
        self.is_from_wire = self._request != b"null"
        messages = trees.expander.as_in_a_blob(row.input)
        request = trees.members(trees.expander.as_in_a_blob(self._request))
        if "messages" in (arguments := trees.members(messages)):  # of the user's own function
            request, messages = request or arguments, arguments["messages"]
        attributes = as_object(decode_json(row.attributes))
        self.attributes = {name: attributes.get(name) for name in _READ_ATTRIBUTES}
        self.settings = self._settings(request)
        self.stored = self._stored(request)
        self.tools = self._tools(request, attributes)
        everything = EMPTY if messages == b"null" else trees.tree(messages)
        self.system, self.history = split_off_system(everything)
        self.said, self.hosted = self._reply(trees.expander.whole(bytes(row.output)))
        row.input = row.request = row.output = row.attributes = _NULL

    @cached_property
    def cache(self) -> Cache:
        return cache_of(self.row.model or "", self.attributes, self.settings)

    @cached_property
    def parts(self) -> Node:
        """All that it was sent. A reported size beyond that is stored, or left out of a log."""
        if not (self.system.count or self.history.count or self.stored):
            return EMPTY  # its messages are unknown, and so is the share of its tools
        sent = node_of(one for one in (self.system, self.tools, self.history) if one.count)
        rest = (self.row.input_tokens or 0) - sent.tokens
        is_partial = self.stored or (self.attributes["from_log"] and not self.tools.count)
        if not is_partial or rest < 1:
            return sent
        kind = "stored" if self.stored else "unlogged"
        return node_of([Part(kind, None, None, rest, hash(rest)), *sent.children])

    @property
    def scale(self) -> float:
        """What makes the estimates add up to the reported input."""
        reported, estimated = self.row.input_tokens, self.parts.tokens
        return reported / estimated if reported and estimated else 1.0

    @property
    def is_summed(self) -> bool:
        """Whether the usage is of several prompts: the provider ran tools, or compacted."""
        steps = as_objects(as_object(self.attributes["usage"]).get("iterations"))
        return bool(self.hosted) or len(steps) > 1

    @property
    def cacheable(self) -> int:
        """How many of its tokens the cache holds afterwards, by the usage."""
        row = self.row
        if self.is_summed:
            return 0
        if self.cache.is_explicit or row.cache_write_tokens:
            return (row.cached_tokens or 0) + (row.cache_write_tokens or 0)
        tokens = (row.input_tokens or 0) // self.cache.step * self.cache.step
        return tokens if tokens >= self.cache.minimum or row.cached_tokens else 0

    @cached_property
    def has_marker(self) -> bool:
        return self.has_member("cache_control") or self.has_member("cachePoint")

    @property
    def lacks_marker(self) -> bool:
        """Whether its provider caches only what is marked, and it marked nothing."""
        row = self.row
        if not self.cache.needs_marker or row.cached_tokens or row.cache_write_tokens:
            return False
        # A gateway may add markers, and leave the cache out of the usage.
        is_known = row.cache_write_tokens == 0 or self.attributes["api"] in ("anthropic", "bedrock")
        return is_known and not self.attributes["from_log"] and not self.has_marker

    def has_member(self, name: str, value: str = "{") -> bool:
        """Anywhere in its request. Inside a text the quotes would be escaped."""
        return self.trees.expander.mentions(self._request, f'"{name}":{value}')

    def _settings(self, request: dict[str, bytes]) -> Object:
        settings = {}
        for name, value in request.items():
            if name == "toolConfig" and "tools" in (inner := self.trees.members(value)):
                name, value = "toolChoice", inner.get("toolChoice", b"null")  # Bedrock's
            if name not in _NO_SETTINGS and value != b"null":
                settings[name] = decode_json(self.trees.expander.built(value))
        return settings

    def _stored(self, request: dict[str, bytes]) -> str:
        given = (
            decode_json(self.trees.expander.built(request[one]))
            for one in _STORED
            if one in request
        )
        return next((as_text(as_object(one).get("id") or one) for one in given if one), "")

    def _tools(self, request: dict[str, bytes], attributes: Object) -> Node:
        given = request.get("tools") or request.get("functions")
        given = given or self.trees.members(request.get("toolConfig", b"null")).get("tools")
        named = {key: one for key, one in attributes.items() if key.startswith(TOOL_ATTRIBUTES)}
        if named and not given:
            whole = decode_json(self.trees.expander.whole(json.encode(named)))
            given = self.trees.expander.as_in_a_blob(json.encode(tool_definitions(whole)))
        return self.trees.tree(given, of_tools=True) if given else EMPTY

    def _reply(self, output: bytes) -> tuple[Said | None, list[str]]:
        if output == b"null":
            return None, []
        if output.startswith(b'"'):
            return said_in({"content": decode_json(output)}), []
        hosted = as_object(decode_json(output)).get("hosted_tools")
        if said := reply_in(Raw(output)):  # calls are remembered, and arguments may be large
            said = said._replace(calls=[one._replace(arguments="") for one in said.calls])
        return said, [as_text(one.get("name")) for one in as_objects(hosted)]
