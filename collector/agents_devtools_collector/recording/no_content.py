"""Take what people and models wrote out of a recording.

Content can be under any name in a payload of a user's own, so this lists what stays, not what goes.
"""

from msgspec import DecodeError, Raw, json

_Fields = dict[str, Raw]

_ENVELOPE = frozenset({"v", "seq", "receivedAt", "channel", "sender", "counter"})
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
    "tool_call_id", "memory_type", "role", "idempotent",
})  # fmt: skip

_decode = json.Decoder(_Fields).decode


def without_content(line: bytes) -> bytes:
    """One event's line of a recording. It gains a line break."""
    envelope = _decode(line)
    event = _decode(envelope["event"])
    family = json.decode(event["type"], type=str).partition(":")[0]
    given = _object(event.get("payload"))
    payload = _plain(given, _PAYLOAD.union(_PAYLOAD_BY_FAMILY.get(family, ())))
    if attributes := _plain(_object(given.get("attributes")), _ATTRIBUTES):
        payload["attributes"] = attributes
    if family == "devtools" and "reasons" in given:
        payload["reasons"] = given["reasons"]
    stripped = _plain(event, _EVENT) | {"payload": payload}
    return json.encode(_plain(envelope, _ENVELOPE) | {"event": stripped}) + b"\n"


def _object(value: Raw | None) -> _Fields:
    try:
        return _decode(value or b"{}")
    except (DecodeError, RecursionError):
        return {}


def _plain(fields: _Fields, names: frozenset[str]) -> dict[str, object]:
    """The named fields, unless they hold a list or an object, in which anything may be."""
    return {
        name: value
        for name, value in fields.items()
        if name in names and memoryview(value)[0] not in b"[{"
    }
