"""Write rows of `spans` as OTLP, in the GenAI conventions."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from agents_devtools_protocol import __version__, limits
from agents_devtools_protocol.conversation import read_messages
from agents_devtools_protocol.traceparent import trace_id_of
from agents_devtools_protocol.values import (
    Object,
    as_object,
    as_objects,
    as_text,
    known,
    parsed,
)

_REQUEST_SPANS, _REQUEST_BYTES = 512, 3 * limits.MIB
_OPERATIONS = {
    "llm": "chat", "tool": "execute_tool", "agent": "invoke_agent", "turn": "invoke_agent",
    "retrieval": "retrieval",
}  # fmt: skip
_COLUMNS = {
    "model": "gen_ai.request.model",
    "conversation_id": "gen_ai.conversation.id",
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cached_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cost_usd": "gen_ai.usage.cost",
    # The conventions have no names for these.
    **{
        column: f"agents_devtools.{column}"
        for column in ("kind", "name", "status", "error", "run_id", "span_id", "first_token_ms")
    },
}
_ATTRIBUTES = {
    "provider": "gen_ai.provider.name",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_creation.input_tokens",
    "tool_call_id": "gen_ai.tool.call.id",
    "user": "user.id",
}
_has_trace_id = re.compile("([0-9a-f]{16}){1,2}").fullmatch
_is_span_id = re.compile("[0-9a-f]{16}").fullmatch


def requests_for(rows: Iterable[Object]) -> Iterator[tuple[bytes, int]]:
    """Yield request bodies small enough for servers to accept, each with its number of spans."""
    by_instance: dict[str, list[Span]] = {}
    count = size = 0
    for row in rows:
        try:
            span = _span(row)
        except RecursionError:
            span = _span(row | {"input": "…(nested too deep)", "output": None, "attributes": None})
        span_size = span.ByteSize()
        if count == _REQUEST_SPANS or (count and size + span_size > _REQUEST_BYTES):
            yield _request(by_instance), count
            by_instance, count, size = {}, 0, 0
        by_instance.setdefault(row["instance"], []).append(span)
        count, size = count + 1, size + span_size
    if count:
        yield _request(by_instance), count


def _request(by_instance: dict[str, list[Span]]) -> bytes:
    request = ExportTraceServiceRequest()
    for instance, spans in by_instance.items():
        agent, _, name = instance.partition("/")
        resource = request.resource_spans.add()
        described = {"service.name": agent, "service.instance.id": name or None}
        resource.resource.attributes.extend(_pairs(described))
        scope = resource.scope_spans.add(spans=spans).scope
        scope.name, scope.version = "agents-devtools", __version__
    return request.SerializeToString()


def _span(row: Object) -> Span:
    run_id, kind = row["run_id"], row["kind"]
    operation = _OPERATIONS.get(kind)
    name = (row["model"] if kind == "llm" else row["name"]) or ""
    start = max(row["start_us"], 0)
    end = start + round((row["duration_ms"] or 0) * 1000)
    span = Span(
        trace_id=bytes.fromhex(trace_id_of(run_id)) if _has_trace_id(run_id) else _id(run_id, 16),
        span_id=_span_id(run_id, row["span_id"]),
        parent_span_id=_span_id(run_id, row["parent_id"]) if row["parent_id"] else b"",
        name=f"{operation or ''} {name}".strip() or kind,
        kind=Span.SPAN_KIND_CLIENT if kind == "llm" else Span.SPAN_KIND_INTERNAL,
        start_time_unix_nano=min(start * 1000, 2**63),
        end_time_unix_nano=min(end * 1000, 2**63),
        attributes=_pairs(_attributes(row, operation)),
    )
    if row["status"] in ("error", "interrupted"):
        span.status.code, span.status.message = Status.STATUS_CODE_ERROR, row["error"] or ""
    if stack := row["stack"]:
        trace = "\n".join(map(as_text, stack)) if isinstance(stack, list) else stack
        raised = _pairs({"exception.message": row["error"], "exception.stacktrace": trace})
        span.events.add(name="exception", time_unix_nano=span.end_time_unix_nano, attributes=raised)
    return span


def _span_id(run_id: str, span_id: str) -> bytes:
    """Keep an id that a `traceparent` may name. Hash any other, the same on every collector."""
    is_otlp = _has_trace_id(run_id) and _is_span_id(span_id)
    return bytes.fromhex(span_id) if is_otlp else _id(f"{run_id} {span_id}", 8)


def _id(text: str, size: int) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:size]


def _attributes(row: Object, operation: str | None) -> Object:
    own = {_ATTRIBUTES.get(key, key): value for key, value in as_object(row["attributes"]).items()}
    reason = own.pop("finish_reason", None)
    fields = {key: row[column] for column, key in _COLUMNS.items()} | {
        "gen_ai.operation.name": operation,
        "gen_ai.response.finish_reasons": reason and [reason],
        "gen_ai.agent.name": row["name"] if operation == "invoke_agent" else None,
        "gen_ai.tool.name": row["name"] if operation == "execute_tool" else None,
        "agents_devtools.inferred": row["inferred"] or None,
        "agents_devtools.timed": False if row["duration_ms"] is None else None,
    }
    given, result = row["input"], row["output"]
    content = {} if operation == "chat" else {"input.value": given, "output.value": result}
    if operation == "execute_tool":
        content = {"gen_ai.tool.call.arguments": given, "gen_ai.tool.call.result": result}
    elif operation == "chat" or (operation == "invoke_agent" and isinstance(given, str | list)):
        ending = known({"finish_reason": reason})
        content["gen_ai.input.messages"] = _messages(given, "user") or None
        replies = [reply | ending for reply in _messages(result, "assistant")]
        content["gen_ai.output.messages"] = replies or None
    return own | known(fields) | {key: as_text(value) for key, value in known(content).items()}


def _messages(value: Any, role: str) -> list[Object]:
    if isinstance(value, str):
        value = {"role": role, "content": value}
    elif isinstance(value, dict) and "role" not in value:
        value = {"role": role, "content": as_text(value)}
    return [{"role": one["role"], "parts": _parts(one)} for one in read_messages(value, role)]


def _parts(message: Object) -> list[Object]:
    content = message.get("content")
    if message["role"] == "tool":
        return [
            {"type": "tool_call_response", "id": message.get("tool_call_id"), "response": content}
        ]
    parts = (
        [{"type": "reasoning", "content": thought}] if (thought := message.get("reasoning")) else []
    )
    for part in [{"text": content}] if isinstance(content, str) else as_objects(content):
        if url := as_object(part.get("image_url")).get("url"):
            parts.append({"type": "uri", "modality": "image", "uri": url})
        else:
            parts.append({"type": "text", "content": part["text"]} if "text" in part else part)
    for call in as_objects(message.get("tool_calls")):
        name, arguments = call["function"]["name"], parsed(call["function"]["arguments"])
        parts.append({"type": "tool_call", "id": call["id"], "name": name, "arguments": arguments})
    return parts


def _pairs(attributes: Object) -> list[KeyValue]:
    return [KeyValue(key=key, value=_value(value)) for key, value in known(attributes).items()]


def _value(value: Any) -> AnyValue:
    """Few servers accept nested values, so those are sent as JSON text."""
    if isinstance(value, bool):
        return AnyValue(bool_value=value)
    if isinstance(value, int) and abs(value) < 2**63:
        return AnyValue(int_value=value)
    if isinstance(value, float):
        return AnyValue(double_value=value)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return AnyValue(array_value=ArrayValue(values=map(_value, value)))
    return AnyValue(string_value=as_text(value))
