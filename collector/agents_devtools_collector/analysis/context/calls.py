"""A stored model call: what it was sent, what it said, and what it was billed."""

from msgspec import json

from agents_devtools_collector.analysis.billing import find_listing
from agents_devtools_collector.analysis.context.caches import Cache, cache_of, input_limit
from agents_devtools_collector.analysis.rows import NULL, Row
from agents_devtools_collector.conversation.calls import Call, Source
from agents_devtools_collector.conversation.diff import digest_of
from agents_devtools_collector.conversation.history import (
    EMPTY,
    History,
    StoredReader,
    history_of,
    split_off_system,
)
from agents_devtools_collector.conversation.messages import Message, message_of, reply_in
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.otel.conventions import TOOL_ATTRIBUTES, tool_definitions
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text
from agents_devtools_protocol.wire.history import (
    HISTORY_NAMES,
    PROMPT_NAMES,
    REPLY_NAMES,
    SYSTEM_NAMES,
    held_for,
)

_NO_SETTINGS = frozenset({
    "model", *PROMPT_NAMES, *HISTORY_NAMES, *SYSTEM_NAMES, *REPLY_NAMES, "tools", "functions",
    "diagnostics",
})  # fmt: skip
_INSTRUCTIONS = ("instructions", "system_instruction")
_READ_ATTRIBUTES = (
    "provider", "api", "host", "usage", "service_tier", "speed", "cache_retention", "cache_ttl",
    "cache_miss_reason", "cache_missed_tokens", "from_log",
)  # fmt: skip


class StoredCall(Call, kw_only=True, eq=False):
    row: Row
    reader: StoredReader
    request: bytes
    attributes: Object
    settings: Object
    cache: Cache
    tools: History
    has_instructions: bool  # a system prompt that a provider which holds the history does not keep
    hosted: list[str]  # the tools that the provider ran
    same_prompt: "StoredCall | None" = None  # without a previous call, one that began alike
    _parts: History | None = None

    @property
    def has_stored(self) -> bool:
        """Whether the provider adds content of its own keeping to the request."""
        return bool(self.held.history or self.held.has_content or self.history.has_references)

    @property
    def parts(self) -> History:
        """All that it was sent. A reported size beyond that is stored, or left out of a log."""
        if self._parts is None:
            sent = [one for one in (self.system, self.tools, self.history) if one.count]
            rest = (self.row.input_tokens or 0) - sum(one.tokens for one in sent)
            is_partial = self.has_stored or (self.attributes["from_log"] and not self.tools.count)
            role, key = "stored" if self.has_stored else "unlogged", digest_of(rest)
            unseen = [Message(role, key, key, key, rest)] * bool(is_partial and rest >= 1)
            # If its messages are unknown, so is the share of its tools.
            is_known = self.system.count or self.history.count or self.has_stored
            self._parts = history_of([*unseen, *sent]) if is_known else EMPTY
        return self._parts

    @property
    def scale(self) -> float:
        """What makes the estimates add up to the reported input."""
        reported, estimated = self.row.input_tokens, self.parts.tokens
        return reported / estimated if reported and estimated else 1.0

    @property
    def limit(self) -> int | None:
        """The input limit of its model, or the whole window if this call was above that."""
        row = self.row
        listed = find_listing(row.model, row.provider, row.billed_at) if row.model else None
        if not (row.model and listed and (window := listed.model.context_window)):
            return None
        limit = input_limit(window, row.provider, row.model, self.settings)
        return limit if (row.input_tokens or 0) <= limit else window

    @property
    def is_refused(self) -> bool:
        """Whether it failed with no usage, so that its input is in no total."""
        return self.row.status == "error" and not self.row.input_tokens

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

    @property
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
        """Whether it is anywhere in the request. Text cannot match, as its quotes are escaped."""
        return self.reader.expander.mentions(self.request, f'"{name}":{value}')


def read_call(row: Row, reader: StoredReader) -> StoredCall:
    """The row gives up its values, so that only their digests stay in memory."""
    expander = reader.expander
    messages = expander.as_in_a_blob(row.input)
    request = expander.members(expander.as_in_a_blob(row.request))
    if "messages" in (arguments := expander.members(messages)):  # of the user's own function
        request, messages = request or arguments, arguments["messages"]
    given = as_object(decode_json(row.attributes))
    attributes = {name: given.get(name) for name in _READ_ATTRIBUTES}
    settings = _settings(request, reader)
    reply = reply_in(expander.whole(bytes(row.output)))
    hosted = as_objects(reply.holder.get("hosted_tools")) if reply else []
    sent = [] if messages == b"null" else reader.children(messages)
    system, history = split_off_system(sent)
    tools = _tools(request, given, reader)
    call = StoredCall(
        id=str(row.seq),
        source=Source(row.instance, None, None),
        started=row.start,
        ended=row.end,
        has_failed=row.status in ("error", "interrupted"),
        system=system,
        history=history,
        toolset=digest_of(sorted({one.name or "" for one in tools})) if tools.count else 0,
        model=row.model,
        reply=message_of(reply) if reply else None,
        held=held_for(request, expander.built),
        response_id=as_text(given.get("response_id")),
        row=row,
        reader=reader,
        request=bytes(row.request),
        attributes=attributes,
        settings=settings,
        cache=cache_of(row.model or "", attributes, settings),
        tools=tools,
        has_instructions=any(request.get(one, b"null") != b"null" for one in _INSTRUCTIONS),
        hosted=[as_text(one.get("name")) for one in hosted],
    )
    row.input = row.request = row.output = row.attributes = NULL
    return call


def _settings(request: dict[str, bytes], reader: StoredReader) -> Object:
    settings = {}
    for name, value in request.items():
        if name == "toolConfig" and "tools" in (inner := reader.expander.members(value)):
            name, value = "toolChoice", inner.get("toolChoice", b"null")  # Bedrock's
        if name not in _NO_SETTINGS and value != b"null":
            settings[name] = decode_json(reader.expander.built(value))
    return settings


def _tools(request: dict[str, bytes], attributes: Object, reader: StoredReader) -> History:
    expander = reader.expander
    given = request.get("tools") or request.get("functions")
    given = given or expander.members(request.get("toolConfig", b"null")).get("tools")
    named = {key: one for key, one in attributes.items() if key.startswith(TOOL_ATTRIBUTES)}
    if named and not given:
        whole = decode_json(expander.whole(json.encode(named)))
        given = expander.as_in_a_blob(json.encode(tool_definitions(whole)))
    return reader.tools(given) if given else EMPTY
