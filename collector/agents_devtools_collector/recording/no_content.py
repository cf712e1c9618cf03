"""Take what people and models wrote out of a recording.

Content can be under any name in a payload of a user's own, so this lists what stays, not what goes.
"""

from msgspec import DecodeError, Raw, json

from agents_devtools_protocol.lenient_json import raw_members

_Fields = dict[str, Raw]

_ENVELOPE = frozenset({"v", "seq", "receivedAt", "channel", "sender", "counter", "isolate"})
_EVENT = frozenset({"type", "agent", "name", "timestamp"})
_PAYLOAD = frozenset({
    "spanId", "runId", "parentId", "conversationId", "incidentId", "connectionId", "fiberId",
    "requestId", "toolCallId", "id", "sender", "pid",
    "kind", "fiberName", "definition", "callback", "method", "toolName", "model", "integration",
    "version", "type", "transport", "recoveryKind",
    "status", "state", "level", "error", "reason", "code", "timed", "remoteParent", "wrapper",
    "causeId", "fromWire", "replayed", "waitedMs", "failed", "until",
    "inferred", "withdrawn", "ownRunId", "follows", "commit", "stillMs", "waitingFor", "ongoing",
    "confirms", "attempt", "attempts", "maxAttempts", "count", "position",
    "durationMs", "elapsedMs", "firstTokenMs", "dueAt", "intervalMs", "timeoutMs",
    "inputTokens", "outputTokens", "cachedTokens", "costUsd",
})  # fmt: skip
# These names are harmless only where we know what they hold.
_PAYLOAD_BY_FAMILY = {
    "span": {"name"}, "task": {"step"}, "mcp": {"url"}, "protocol": {"message"},
}  # fmt: skip
_ATTRIBUTES = frozenset({
    "provider", "finish_reason", "reasoning_tokens", "cache_write_tokens", "scripted",
    "host", "service_tier", "speed", "retries", "hosted", "api", "fault",
    "tool_call_id", "memory_type", "role", "idempotent", "unreported_attempts",
})  # fmt: skip
_BILLED = ("usage", "other_usage", "billed_tools")  # as the translator gives them
_OUR_OWN = {"devtools:imported": ("source", "lacks"), "devtools:refused": ("misconfigured",)}


def without_content(line: bytes) -> bytes:
    """One event's line of a recording. It gains a line break."""
    envelope = raw_members(line)
    event = raw_members(envelope["event"])
    family = (kind := json.decode(event["type"], type=str)).partition(":")[0]
    given = _object(event.get("payload"))
    payload = _plain(given, _PAYLOAD.union(_PAYLOAD_BY_FAMILY.get(family, ())))
    own = _object(given.get("attributes"))
    billed = {name: own[name] for name in _BILLED if name in own and "api" in own}
    if attributes := _plain(own, _ATTRIBUTES) | billed:
        payload["attributes"] = attributes
    payload |= {name: given[name] for name in _OUR_OWN.get(kind, ()) if name in given}
    if family == "devtools" and "reasons" in given:
        payload["reasons"] = given["reasons"]
    stripped = _plain(event, _EVENT) | {"payload": payload}
    return json.encode(_plain(envelope, _ENVELOPE) | {"event": stripped}) + b"\n"


def _object(value: Raw | None) -> _Fields:
    try:
        return raw_members(value or b"{}")
    except (DecodeError, RecursionError):
        return {}


def _plain(fields: _Fields, names: frozenset[str]) -> dict[str, object]:
    """The named fields, unless they hold a list or an object, in which anything may be."""
    return {
        name: value
        for name, value in fields.items()
        if name in names and memoryview(value)[0] not in b"[{"
    }
