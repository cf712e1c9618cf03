"""A span processor for the OpenTelemetry SDK, for whatever else is instrumented.

It is called from the class through which every provider calls its own processors. So it sees
providers made before and after it, sets none, and changes no provider's list.
"""

import re
import sys
from functools import partial
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from msgspec import Raw

from agents_devtools._frameworks import for_frameworks, is_hooked
from agents_devtools._integration import Integration
from agents_devtools._span import Span, enclosing_span, innermost, span_finders
from agents_devtools._values import freeze, text, without_keys
from agents_devtools.integrations import _opentelemetry_values as values
from agents_devtools.integrations._manual_span import (
    ManualSpan,
    ModelCall,
    UnclassifiedSpan,
    announced_call,
)
from agents_devtools_protocol.otel.conventions import is_about_agents, kind_of

# Instrumentation that reports the same work as one of our integrations, by the end of its name.
_COVERED_BY = {
    "openai": "openai",
    "openai_v2": "openai",
    "openai.v1": "openai",
    "anthropic": "anthropic",
    "com.anthropic.sdk.python": "anthropic",
    "openai_agents": "openai-agents",
    "langchain": "langchain",
    "langsmith": "langchain",
    "pydantic-ai": "pydantic-ai",
}


class _Call(ModelCall):
    __slots__ = ("scope",)
    scope: str


class _Processor:
    def __init__(self, integration: Integration, api: Any) -> None:
        self._integration = integration
        self._current = api.get_current_span
        self._open: dict[int, ManualSpan] = {}
        # For a span that is not shown, this holds the nearest one above it that is.
        self._shown_as: WeakKeyDictionary[Any, Span] = WeakKeyDictionary()

    def innermost(self) -> Span | None:
        return self._shown(self._current()) if self._open else None

    def _shown(self, span: Any) -> Span | None:
        return (
            self._shown_as.get(span)
            if span.is_recording() or span.get_span_context().is_valid
            else None
        )

    def on_start(self, _group: object, span: Any, parent_context: Any = None) -> None:
        span_id = span.context.span_id
        if span_id in self._open:  # processors can be nested
            return
        parent = self._shown(self._current(parent_context))
        scope = span.instrumentation_scope.name
        is_of_agent = is_about_agents(span.attributes) or scope.startswith("openinference.")
        kind = kind_of(span.name, span.attributes) if is_of_agent else None
        is_repeat = _is_covered(scope) or (kind == "llm" and _repeats_open_call(scope, parent))
        if is_repeat or not (is_of_agent or _is_part_of_a_run(span, parent)):
            if parent is not None:
                self._shown_as[span] = parent
            if is_repeat:
                self._disown_export(span)
            return
        fields = values.translated(span)
        kind = fields["kind"]
        work = (
            _Call if kind == "llm" else UnclassifiedSpan if kind == "step" else ManualSpan
        ).begin(
            self._integration,
            fields["name"],
            kind,
            parent=parent,
            prepare=partial(_take_ids, fields),
            **values.arguments(fields, for_frameworks(self._integration.emitter).captures_content),
        )
        self._open[span_id] = self._shown_as[span] = work
        self._disown_export(span)
        if isinstance(work, _Call):
            work.scope = scope
            work.announce()

    def on_end(self, _group: object, span: Any) -> None:
        if (work := self._open.pop(span.context.span_id, None)) is not None:
            if not isinstance(work, ModelCall) or work.needs_result:
                self._integration.guard(_read)(work, span)
            work.finish()

    def _disown_export(self, span: Any) -> None:
        """The program may send this span to the collector as well, which then leaves that out."""
        if "opentelemetry.exporter.otlp" in sys.modules:
            ids = {
                "spanId": f"{span.context.span_id:016x}",
                "runId": f"{span.context.trace_id:032x}",
            }
            self._integration.emitter.send("span:seen", ids)


def _take_ids(fields: dict[str, Any], work: Span, outer: Span | None) -> None:
    """With the ids of its trace, a span meets its log records and other processes' spans."""
    payload = work._payload
    payload.span_id = payload.run_id = fields["spanId"]
    payload.wrapper = fields.get("wrapper")
    if outer is None and ("parentId" not in fields or "remoteParent" in fields):
        payload.run_id, payload.parent_id = fields["runId"], fields.get("parentId")
        payload.remote_parent = fields.get("remoteParent")


def _is_covered(scope: str) -> bool:
    covering = _COVERED_BY.get(scope.rpartition("instrumentation.")[2], "")
    # MCP's SDK repeats a tool call, on either side.
    return is_hooked(covering) or scope == "mcp-python-sdk"


def _is_part_of_a_run(span: Any, parent: Span | None) -> bool:
    """A web request or a query is no run of an agent, though it may be part of one."""
    if parent is not None or enclosing_span() is not None:
        return True
    return span.parent is None and span.kind.name == "INTERNAL"


def _repeats_open_call(scope: str, parent: Span | None) -> bool:
    """Two layers may report one call, but one instrumentation's siblings are two calls."""
    call = announced_call()
    if isinstance(call, _Call) and call.scope == scope:
        return call._outer is not innermost(enclosing_span(), parent)
    return call is not None


def _read(work: ManualSpan, span: Any) -> None:
    fields, payload = values.translated(span), work._payload
    if isinstance(work, UnclassifiedSpan):
        payload.kind = "step"
        if fields["kind"] == "llm" and work.holds_model_call:  # the wire has shown the call
            fields = {key: value for key, value in fields.items() if "Token" not in key}
        else:
            payload.kind = fields["kind"]
    with_content = work._emitter.captures_content
    work.set(status=fields["status"], **values.arguments(fields, with_content))
    payload.name, payload.first_token_ms = text(fields["name"]), fields.get("firstTokenMs")
    if with_content and fields["status"] == "error":
        payload.error = fields.get("error") and without_keys(text(fields["error"], 10_000))
        for name in ("stack", "causes"):  # a traceback's text holds the messages
            setattr(
                payload,
                name,
                fields.get(name) and Raw(without_keys(bytes(freeze(fields[name])).decode())),
            )
    elif "error" in fields:
        named = re.match(r"\w+(?:Error|Exception)(?=:|$)", fields["error"])
        payload.error = named[0] if named else "Error"


def install(integration: Integration, sdk: ModuleType) -> None:
    processor = _Processor(integration, sdk.trace_api)

    for group in (sdk.SynchronousMultiSpanProcessor, sdk.ConcurrentMultiSpanProcessor):
        integration.before(group, "on_start", processor.on_start)
        integration.before(group, "on_end", processor.on_end)
    span_finders.append(integration.guard(processor.innermost))
