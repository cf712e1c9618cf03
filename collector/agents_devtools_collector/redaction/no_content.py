"""Remove what people and models wrote from a recording.

In a user's own payload, content can have any name, so this module lists the fields to keep.
"""

import re

from msgspec import DecodeError, Raw, json

from agents_devtools_protocol.lenient_json import decode_json, raw_members
from agents_devtools_protocol.values import as_text

_Fields = dict[str, Raw]

_ENVELOPE = frozenset({"v", "seq", "receivedAt", "channel", "sender", "counter", "isolate"})
_EVENT = frozenset({"type", "agent", "name", "timestamp"})
_PAYLOAD = frozenset({
    "spanId", "runId", "parentId", "conversationId", "incidentId", "connectionId", "fiberId",
    "requestId", "toolCallId", "id", "sender", "pid",
    "kind", "fiberName", "callback", "method", "toolName", "model", "integration",
    "version", "type", "transport", "recoveryKind",
    "status", "level", "timed", "remoteParent", "wrapper",
    "causeId", "fromWire", "replayed", "waitedMs", "failed", "until",
    "inferred", "withdrawn", "ownRunId", "movedTo", "unseen", "follows",
    "askedBy", "commit", "stillMs", "waitingFor",
    "run", "recurs", "unclosed", "refused",
    "ongoing", "confirms", "attempt", "attempts", "maxAttempts", "count", "position", "first",
    "durationMs", "elapsedMs", "firstTokenMs", "dueAt", "intervalMs", "timeoutMs",
    "inputTokens", "outputTokens", "cachedTokens", "costUsd",
})  # fmt: skip
# These names are kept only in the event families where we know what they hold.
_PAYLOAD_BY_FAMILY = {
    "span": {"name"}, "task": {"step", "definition"}, "mcp": {"url", "state"},
    "protocol": {"message"}, "devtools": {"state"},
}  # fmt: skip
# An error often quotes a tool's result or the input that failed. Only its class or status is kept.
_CLASS_OR_STATUS = re.compile(
    r"(?:(?:[a-z_]\w*\.){0,9}(?:[A-Z][A-Za-z0-9]{0,60}?)?"
    r"(?:Error|Exception|Exit|Interrupt|Timeout|Exceeded|NotFound|Denied|Refused)"
    r"|HTTP \d{3}|Exit code -?\d{1,3})(?=[:\n]|\Z)"
).match
_LEFT_OUT = "[left out]"
# The Cloudflare Agents SDK gives its reasons as codes, which the views compare.
_WITH_CODES = ("task", "fiber", "chat")
_WORDS_OF_A_NAME = 6  # some frameworks name a span after its task
_ATTRIBUTES = frozenset({
    "provider", "finish_reason", "reasoning_tokens", "cache_write_tokens", "scripted",
    "host", "service_tier", "speed", "retries", "hosted", "api", "fault", "paused_ms", "given",
    "tool_call_id", "memory_type", "role", "idempotent", "unreported_attempts", "error_from",
    "method", "status_code", "program", "exit_code", "entered", "raised", "after_run",
    "framework_step",
    "cache_retention", "cache_ttl", "requested_service_tier", "requested_speed",
    "requested_cache_ttl", "openai.request.service_tier", "gen_ai.openai.request.service_tier",
})  # fmt: skip
_BILLED = ("usage", "other_usage", "billed_tools", "refusals")  # as the translator names them
_NAMES_AND_NUMBERS = re.compile(rb'(?>"[\w.:/-]{0,100}"|[^"])*+').fullmatch
_OUR_OWN = {
    "devtools:imported": ("source", "lacks"),
    "devtools:refused": ("misconfigured",),
    "devtools:omitted": ("evictedWork",),
}


def without_content(line: bytes) -> bytes:
    """Strip the content from one event's line, and add a line break."""
    envelope = raw_members(line)
    event = raw_members(envelope["event"])
    family = (kind := json.decode(event["type"], type=str)).partition(":")[0]
    given = _object(event.get("payload"))
    payload = _plain(given, _PAYLOAD.union(_PAYLOAD_BY_FAMILY.get(family, ())))
    payload |= _outcome(given, family)
    if len(_text(payload.get("name")).split()) > _WORDS_OF_A_NAME:
        payload["name"] = _LEFT_OUT
    if url := _text(payload.get("url")):
        payload["url"] = re.sub(r"(?s)(?<=://)[^/]*@|[?#].*", "", url)
    own = _object(given.get("attributes"))
    if "path" in own or "program" in own:  # the name of a tool's step has its path or its command
        words = (_text(own.get(name)) for name in ("method", "host", "program"))
        payload["name"] = " ".join(filter(None, words)) or payload.get("name")
    if attributes := _plain(own, _ATTRIBUTES) | _of_the_bill(given, own):
        payload["attributes"] = attributes
    payload |= {name: given[name] for name in _OUR_OWN.get(kind, ()) if name in given}
    if family == "devtools" and "reasons" in given:
        payload["reasons"] = given["reasons"]
    stripped = _plain(event, _EVENT) | {"payload": payload}
    return json.encode(_plain(envelope, _ENVELOPE) | {"event": stripped}) + b"\n"


def _of_the_bill(given: _Fields, own: _Fields) -> dict[str, object]:
    """Keep what the cost of a model call depends on, and our own sentence on why it is unknown."""
    is_translated = "api" in own or "reply" in given
    kept = _plain(own, frozenset({"unread"})) if is_translated else {}
    if is_translated or "finish_reason" in own:
        kept |= {
            name: own[name] for name in _BILLED if name in own and _NAMES_AND_NUMBERS(own[name])
        }
    return kept


def _outcome(given: _Fields, family: str) -> dict[str, object]:
    """Keep the fact that there was an error, since a status may be derived from it."""
    kept: dict[str, object] = {}
    for name in ("error", "reason"):
        if bytes(given.get(name, b"null")) in (b"null", b'""', b"false"):
            kept |= {name: given[name]} if name in given else {}
        elif found := _CLASS_OR_STATUS(text := _text(given[name])):
            kept[name] = found[0]
        else:
            is_code = name == "reason" and family in _WITH_CODES and re.fullmatch("[a-z_-]+", text)
            kept[name] = text if is_code else _LEFT_OUT
    if re.fullmatch(rb'"?-?\d{1,5}"?', given.get("code", b"")):
        kept["code"] = given["code"]
    return kept


def _text(value: object) -> str:
    if isinstance(value, Raw) and memoryview(value)[0] == ord('"'):
        return as_text(decode_json(value))
    return ""


def _object(value: Raw | None) -> _Fields:
    try:
        return raw_members(value or b"{}")
    except (DecodeError, RecursionError):
        return {}


def _plain(fields: _Fields, names: frozenset[str]) -> dict[str, object]:
    """Return the named fields, except lists and objects, which could hold anything."""
    return {
        name: value
        for name, value in fields.items()
        if name in names and memoryview(value)[0] not in b"[{"
    }
