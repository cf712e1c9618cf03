"""A span processor for the OpenTelemetry SDK, for whatever else is instrumented.

It is patched into the class that every provider uses to call its processors. So it sees providers
made before or after it, and does not set a provider or change any provider's list.
"""

import re
import sys
from collections.abc import Mapping
from functools import cache, partial
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from msgspec import Raw

from agents_devtools._patching.frameworks import for_frameworks, is_hooked
from agents_devtools._patching.integration import Integration
from agents_devtools._tracing.manual_span import (
    ManualSpan,
    ModelCall,
    UnclassifiedSpan,
    announced_call,
)
from agents_devtools._tracing.span import RemoteSpan, Span, enclosing_span, innermost, span_finders
from agents_devtools._values.encoding import freeze, text, without_keys
from agents_devtools.integrations import _opentelemetry_scopes as scopes
from agents_devtools.integrations import _opentelemetry_values as values
from agents_devtools_protocol.otel.conventions import is_about_agents, kind_of
from agents_devtools_protocol.traceparent import run_id_of
from agents_devtools_protocol.values import Object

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
    "llama_index": "llama-index",
    "pydantic-ai": "pydantic-ai",
    "logfire.openai": "openai",
    "logfire.anthropic": "anthropic",
    "logfire.openai_agents": "openai-agents",
}
_IS_BILLED = re.compile("Token|costUsd").search


_Start = tuple[str, Object]  # a span's name and attributes when it began


class _InstrumentedCall(ModelCall):
    __slots__ = ("scope",)
    scope: str


_SPAN_CLASSES: dict[str, type[ManualSpan]] = {"llm": _InstrumentedCall, "step": UnclassifiedSpan}


class Processor:
    def __init__(self, integration: Integration, api: Any) -> None:
        self._integration = integration
        self._current = api.get_current_span
        self._open: dict[int, tuple[ManualSpan, _Start]] = {}
        # For a span that is not shown, this holds the nearest one above it that is.
        self._shown_as: WeakKeyDictionary[Any, Span] = WeakKeyDictionary()
        # The current span may be a wrapper, as Logfire's are, that shares only its ids.
        self._by_id: WeakValueDictionary[int, Any] = WeakValueDictionary()

    def innermost(self) -> Span | None:
        return self._shown(self._current()) if self._open else None

    def is_open(self, span: Any) -> bool:
        return span.context.span_id in self._open

    def _shown(self, span: Any) -> Span | None:
        context = span.get_span_context()
        shown: Span | None = getattr(context, "shown_as", None)  # set by our fallback tracer
        if shown is None and (started := self._by_id.get(context.span_id)) is not None:
            return self._shown_as.get(started)
        return shown

    def _note(self, span: Any, shown: Span) -> None:
        self._by_id[span.context.span_id], self._shown_as[span] = span, shown

    def on_start(self, _group: object, span: Any, parent_context: Any = None) -> Span | None:
        """Returns the span of ours that will be the parent of work inside `span`."""
        span_id = span.context.span_id
        if span_id in self._open:  # processors can be nested
            return None
        parent = self._shown(self._current(parent_context))
        scope = span.instrumentation_scope.name
        attributes = values.attributes_of(span, scope)
        is_of_agent = is_about_agents(attributes) or scope.startswith("openinference.")
        is_repeat = _is_left_out(scope, span.name) or (
            is_of_agent
            and _repeats_open_call(scope, parent)
            and kind_of(span.name, attributes) == "llm"
        )
        if is_repeat or not (is_of_agent or _is_part_of_a_run(span, parent)):
            if parent is not None:
                self._note(span, parent)
            if is_repeat:
                self._disown_export(span)
            return parent
        fields = values.translated(span, attributes.copy())
        kind = fields["kind"]
        work = _SPAN_CLASSES.get(kind, ManualSpan).begin(
            self._integration,
            fields["name"],
            kind,
            parent=parent,
            prepare=partial(_take_ids, fields),
            **values.arguments(fields, for_frameworks(self._integration.emitter).captures_content),
        )
        self._open[span_id] = work, (span.name, attributes)
        # ADK 1 keeps a call's span current while its tools and sub-agents run.
        holder = (kind == "llm" and scopes.is_framework(scope) and work._outer) or work
        self._note(span, holder)
        self._disown_export(span)
        if isinstance(work, _InstrumentedCall):
            work.scope = scope
            work.announce()
        return holder

    def on_end(self, _group: object, span: Any) -> None:
        if (opened := self._open.pop(span.context.span_id, None)) is not None:
            work, start = opened
            if not isinstance(work, ModelCall) or work.needs_result:
                self._integration.guard(_read)(work, span, start)
            work.finish()

    def _disown_export(self, span: Any) -> None:
        """The program may also export this span, so tell the collector to skip that copy."""
        if "opentelemetry.exporter.otlp" in sys.modules:
            ids = {
                "spanId": f"{span.context.span_id:016x}",
                "runId": run_id_of(f"{span.context.trace_id:032x}"),
            }
            self._integration.emitter.send("span:seen", ids)


def _take_ids(fields: dict[str, Any], work: Span, outer: Span | None) -> None:
    """Keep OpenTelemetry's ids, which link the span to log records and other processes' spans."""
    payload = work._payload
    payload.span_id = payload.run_id = fields["spanId"]
    payload.wrapper = fields.get("wrapper")
    if outer is None and ("parentId" not in fields or "remoteParent" in fields):
        payload.run_id, payload.parent_id = fields["runId"], fields.get("parentId")
        payload.remote_parent = fields.get("remoteParent")


def is_wanted(scope: str, name: str, attributes: Mapping[str, Any]) -> bool:
    """Whether to record a span that the program itself has not asked to have recorded."""
    if scopes.is_framework(scope) and name == "call_llm":  # ADK's second span around a call
        return False
    is_of_agent = scopes.is_framework(scope) or scope.startswith("openinference.")
    keys = {key: None for key in attributes if isinstance(key, str)}
    return (is_of_agent or is_about_agents(keys)) and not _is_left_out(scope, name)


def _is_left_out(scope: str, name: str) -> bool:
    covering = _COVERED_BY.get(scope.rpartition("instrumentation.")[2], "")
    # MCP's SDK repeats a tool call, on either side.
    return is_hooked(covering) or scope == "mcp-python-sdk" or scopes.is_bookkeeping(scope, name)


def _is_part_of_a_run(span: Any, parent: Span | None) -> bool:
    """A web request or a query is no run of an agent, though it may be part of one."""
    outer = enclosing_span()
    # A remote parent is not enough, since any web request may carry a `traceparent`.
    if parent is not None or (outer is not None and not isinstance(outer, RemoteSpan)):
        return True
    if scopes.is_framework(span.instrumentation_scope.name):
        return scopes.may_be_a_run(span.name)
    return span.parent is None and span.kind.name == "INTERNAL"


def _repeats_open_call(scope: str, parent: Span | None) -> bool:
    """Whether another layer already reports this call. One scope's siblings are separate calls."""
    call = announced_call()
    if isinstance(call, _InstrumentedCall) and call.scope == scope:
        return call._outer is not innermost(enclosing_span(), parent)
    return call is not None


def _read(work: ManualSpan, span: Any, start: _Start) -> None:
    attributes = values.attributes_of(span, span.instrumentation_scope.name)
    if type(work) is ManualSpan and (span.name, attributes) == start and values.is_bare(span):
        return  # its start has said it all
    fields, payload = values.translated(span, attributes), work._payload
    if isinstance(work, UnclassifiedSpan):
        payload.kind = "step"
        if fields["kind"] == "llm" and work.is_beside_model_call:
            work.withdraw()
            return
        if fields["kind"] == "llm" and work.holds_model_call:  # avoid billing the call twice
            fields = {key: value for key, value in fields.items() if not _IS_BILLED(key)}
        else:
            payload.kind = fields["kind"]
        for call in work.unread_calls if payload.kind == "llm" else ():
            call.withdraw()  # this span says more of it
    with_content = work._emitter.captures_content
    work.set(status=fields["status"], **values.arguments(fields, with_content))
    payload.name, payload.first_token_ms = text(fields["name"]), fields.get("firstTokenMs")
    if with_content and fields["status"] == "error":
        payload.error = fields.get("error") and without_keys(text(fields["error"], 10_000))
        for name in ("stack", "causes"):  # a traceback's text holds the messages
            given = fields.get(name)
            setattr(payload, name, given and Raw(without_keys(bytes(freeze(given)).decode())))
    elif "error" in fields:
        named = re.match(r"\w+(?:Error|Exception)(?=:|$)", fields["error"])
        payload.error = named[0] if named else "Error"


@cache
def processor_of(integration: Integration, api: ModuleType) -> Processor:
    """One processor for the SDK's spans and ours, since a provider may be set during a trace."""
    processor = Processor(integration, api)
    span_finders.append(integration.guard(processor.innermost))
    return processor


def install(integration: Integration, sdk: ModuleType) -> None:
    processor = processor_of(integration, sdk.trace_api)
    for group in (sdk.SynchronousMultiSpanProcessor, sdk.ConcurrentMultiSpanProcessor):
        integration.before(group, "on_start", processor.on_start)
        integration.before(group, "on_end", processor.on_end)
