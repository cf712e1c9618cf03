"""Turn OTLP records into our events. A span arrives finished, so it is one `span:end`."""

import re
from collections.abc import Iterable, Iterator

from agents_devtools_protocol import NO_TIME, Envelope
from agents_devtools_protocol.conversation import read_messages, read_reply
from agents_devtools_protocol.otel.conventions import describe
from agents_devtools_protocol.otel.records import (
    CONSUMER,
    PARENT_IS_REMOTE,
    SAYS_IF_REMOTE,
    SERVER,
    LogRecord,
    Origin,
    Record,
    Rejected,
    Span,
)
from agents_devtools_protocol.providers.common import finish_reason
from agents_devtools_protocol.traceparent import run_id_of
from agents_devtools_protocol.values import Object, as_object, as_text, envelope, known, parsed

_LATEST_NANOS = 10**20
# Frameworks raise these for control flow. They are no failures.
_CONTROL_FLOW = {
    "GraphInterrupt": "waiting", "NodeInterrupt": "waiting", "ApprovalRequired": "waiting",
    "CallDeferred": "waiting", "ParentCommand": "ok", "CancelledError": "cancelled",
    "GeneratorExit": "cancelled", "AbortError": "cancelled", "GraphDrained": "cancelled",
    "RunCancelled": "cancelled",
}  # fmt: skip
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message|gen_ai\.choice")
_DETAILS_EVENT = "gen_ai.client.inference.operation.details"
_ERROR = r"(?>[\w<>]+\.)*+(\w+(?:: .*)?)$"
_RAISED = re.compile(rf"^{_ERROR}", re.MULTILINE)
_MEMBER = re.compile(rf"^ {{4,}}\| {_ERROR}", re.MULTILINE)
_MOST_CAUSES = 16
_STRANDS = "strands.telemetry.tracer"
_LEVELS = ("", "trace", "debug", "info", "warn", "error", "fatal")


def translate(records: Iterable[Record]) -> Iterator[Envelope | Rejected]:
    for record in records:
        try:
            if isinstance(record, Span):
                yield _span(record)
            elif isinstance(record, LogRecord):
                yield _log_record(record)
            else:
                yield record
        except RecursionError:
            yield Rejected("its attributes are nested too deep")


def _event(event_type: str, origin: Origin, payload: Object, nanos: int) -> Envelope:
    return envelope(event_type, origin.agent, origin.name, known(payload), nanos // 1000 / 1000)


def _is_id(text: str, digits: int) -> bool:
    return len(text) == digits and text.count("0") < digits


def _span(span: Span) -> Envelope | Rejected:
    if not _is_id(span.trace_id, 32) or not _is_id(span.span_id, 16):
        return Rejected("a span needs a trace id of 16 bytes and a span id of 8, not all zero")
    end = span.end_nanos or span.start_nanos
    if not 0 < end < _LATEST_NANOS:
        return Rejected("a span has no usable time")
    return _event("span:end", span.origin, span_fields(span), end)


def span_fields(span: Span) -> Object:
    """The payload of `span:end`. This consumes the span's attributes."""
    # This instrumentation wraps each trace in a span that is OK even if the agents failed.
    is_wrapper = span.origin.scope.endswith("openai_agents") and not span.parent_id
    payload: Object = {"spanId": span.span_id, "runId": run_id_of(span.trace_id)}
    payload["parentId"] = span.parent_id if span.parent_id.strip("0") else None
    for event in span.events:
        if event.name == _DETAILS_EVENT:
            span.attributes = event.attributes | span.attributes
    payload |= describe(span.name, span.attributes)
    if not payload["parentId"] and payload["attributes"].get("openinference.span.kind") == "CHAIN":
        payload["kind"] = "agent"
    if span.origin.scope == _STRANDS and payload["kind"] == "agent":
        # These are the sums of the agent's whole life, and not of this run.
        payload |= dict.fromkeys(("inputTokens", "outputTokens", "cachedTokens"))
        payload["attributes"].pop("cache_write_tokens", None)
    payload |= _outcome(span)
    if 0 < span.start_nanos <= span.end_nanos:
        payload["durationMs"] = (span.end_nanos // 1000 - span.start_nanos // 1000) / 1000
    if "agents_devtools.kind" in payload["attributes"]:
        _restore_forwarded(payload)
    payload["remoteParent"] = _has_remote_parent(span) or None
    payload["wrapper"] = is_wrapper or None
    if span.events:
        _add_span_events(span, payload)
    attributes = payload["attributes"]
    if span.name != payload["name"]:
        attributes["otel.name"] = span.name
    if span.links:
        attributes["otel.links"] = span.links
    if any(span.dropped):
        dropped = zip(("attributes", "events", "links"), span.dropped, strict=True)
        attributes |= {f"otel.dropped_{what}": count for what, count in dropped if count}
    if not payload["parentId"] or payload["remoteParent"]:
        attributes["otel.resource"] = span.origin.resource
    return payload


def _restore_forwarded(payload: Object) -> None:
    """Restore the fields that another collector's `--forward` sent as attributes of our own."""
    for field in ("kind", "name", "status", "error", "timed"):
        payload[field] = payload["attributes"].pop(f"agents_devtools.{field}", None)
    if payload["timed"] is False:
        payload["durationMs"] = None


def _has_remote_parent(span: Span) -> bool:
    """A remote parent may report elsewhere, so the run does not wait for it."""
    if span.flags & SAYS_IF_REMOTE:
        return bool(span.flags & PARENT_IS_REMOTE)
    return bool(span.parent_id) and span.kind in (SERVER, CONSUMER)


def _outcome(span: Span) -> Object:
    if not span.has_failed and not span.events:
        return {"status": "ok"}
    raised = [event.attributes for event in span.events if event.name == "exception"]
    exception = raised[-1] if raised else {}
    kind = as_text(exception.get("exception.type") or span.attributes.get("error.type"))
    kind = kind.rpartition(".")[2]
    summary, marker, trace = span.status_message.partition("Traceback (most recent call last)")
    named = kind or re.split(r"\W", summary, maxsplit=1)[0]
    if named in _CONTROL_FLOW and (span.has_failed or raised):
        return {"status": _CONTROL_FLOW[named]}
    if not span.has_failed:
        return {"status": "ok"}
    message = as_text(exception.get("exception.message")) or summary.strip()
    stack = exception.get("exception.stacktrace") or (marker + trace) or None
    return {
        "status": "error",
        "error": (message if message.startswith(kind) else f"{kind}: {message}".removesuffix(": "))
        or None,
        "stack": stack,
        "causes": _causes(as_text(stack)) or None,
    }


def _causes(traceback: str) -> list[Object]:
    """The causes that a Python traceback lists, the nearest first."""
    members = _MEMBER.findall(traceback) if "    | " in traceback else []
    found = [("member", error) for error in members]
    *earlier, _ = traceback.split("\n\nThe above exception was the direct cause of")
    for part in reversed(earlier):
        found += [("cause", error) for error in _RAISED.findall(part)[-1:]]
    return [{"relation": relation, "error": error} for relation, error in found[:_MOST_CAUSES]]


def _add_span_events(span: Span, payload: Object) -> None:
    others = []
    for name, nanos, attributes in span.events:
        if name.endswith((".chunk", ".firstChunk")) or name == "First Token Stream Event":
            is_within = 0 < span.start_nanos <= nanos <= span.end_nanos
            if payload.get("firstTokenMs") is None and is_within:
                payload["firstTokenMs"] = (nanos - span.start_nanos) / 1e6
        elif payload["kind"] == "tool" and name == "gen_ai.tool.message":  # Strands sends these
            payload["input"] = parsed(attributes.get("content"))
        elif payload["kind"] == "tool" and name == "gen_ai.choice":
            payload["output"] = _tool_result(parsed(attributes.get("message")))
        elif _MESSAGE_EVENT.fullmatch(name):
            is_strands = span.origin.scope == _STRANDS
            reported = _message(name, _with_plain_text(attributes) if is_strands else attributes)
            if "message" in reported:
                payload["input"] = [*(payload.get("input") or []), reported["message"]]
            else:
                payload["output"] = reported["output"]
                if reason := finish_reason(attributes.get("finish_reason")):
                    payload["attributes"].setdefault("finish_reason", reason)
        elif name != _DETAILS_EVENT and (name != "exception" or not payload.get("stack")):
            others.append({"name": name, "afterMs": (nanos - span.start_nanos) / 1e6} | attributes)
    if others:
        payload["attributes"]["otel.events"] = others


def _tool_result(blocks: object) -> object:
    only = as_object(blocks[0]) if isinstance(blocks, list) and len(blocks) == 1 else {}
    return parsed(*only.values()) if only.keys() in ({"text"}, {"json"}) else blocks


def _with_plain_text(attributes: Object) -> Object:
    """Strands gives a message as the JSON of a list of blocks."""
    plain = {}
    for key in attributes.keys() & {"content", "message"}:
        blocks = parsed(attributes[key])
        if isinstance(blocks, list) and all(as_object(one).keys() == {"text"} for one in blocks):
            plain[key] = "\n".join(as_text(one["text"]) for one in blocks)
    return attributes | plain


def _message(event_name: str, body: Object) -> Object:
    if event_name == "gen_ai.choice":
        return {"output": read_reply([body.get("message", body)])}
    role = event_name.split(".")[1]
    fields = {"role": role, "tool_call_id": body.get("id") if role == "tool" else None} | body
    return {"message": read_messages([fields])[-1]}


def _log_record(record: LogRecord) -> Envelope:
    nanos = record.nanos if 0 < record.nanos < _LATEST_NANOS else int(NO_TIME) * 10**6
    name = record.event_name or as_text(record.attributes.get("event.name"))
    run_id = run_id_of(record.trace_id) if _is_id(record.trace_id, 32) else None
    span_id = record.span_id if run_id and _is_id(record.span_id, 16) else None
    ids = {"spanId": span_id, "runId": run_id}
    if span_id and _MESSAGE_EVENT.fullmatch(name):
        # Send the time as text, because JavaScript would round digits that decide the order.
        update = _message(name, as_object(record.body)) | {"position": str(nanos)}
        return _event("span:update", record.origin, ids | update, nanos)
    if span_id and name == _DETAILS_EVENT:
        described = describe("", {"gen_ai.operation.name": "chat"} | record.attributes)
        update = {"input": described.get("input"), "output": described.get("output")}
        return _event("span:update", record.origin, ids | update, nanos)
    level = _LEVELS[min(max(record.severity + 3, 0) // 4, 6)] or record.severity_text.lower()
    payload = {
        "message": record.body,
        "level": level or None,
        "event": name or None,
        "logger": record.origin.scope or None,
        "attributes": record.attributes or None,
    }
    return _event("log", record.origin, payload | ids, nanos)
