"""A span processor for the OpenTelemetry SDK, for whatever else is instrumented.

It is called from the class through which every provider calls its own processors. So it sees
providers made before and after it, sets none, and changes no provider's list.
"""

from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from agents_devtools._frameworks import is_hooked
from agents_devtools._integration import Integration
from agents_devtools._span import Span, enclosing_span, innermost, span_finders
from agents_devtools.integrations import _opentelemetry_values as values
from agents_devtools.integrations._manual_span import (
    ManualSpan,
    ModelCall,
    UnclassifiedSpan,
    announced_call,
)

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
        attributes = dict(span.attributes)
        scope = span.instrumentation_scope.name
        kind = values.kind_of(attributes, scope)
        if not _is_shown(span, scope, kind, parent):
            if parent is not None:
                self._shown_as[span] = parent
            return
        work = (
            _Call if kind == "llm" else UnclassifiedSpan if kind in (None, "step") else ManualSpan
        ).begin(
            self._integration,
            values.name_of(attributes, kind) or span.name,
            kind or "step",
            parent=parent,
            **values.request(attributes, kind),
        )
        self._open[span_id] = self._shown_as[span] = work
        if isinstance(work, _Call):
            work.scope = scope
            work.announce()

    def on_end(self, _group: object, span: Any) -> None:
        if (work := self._open.pop(span.context.span_id, None)) is not None:
            if not isinstance(work, ModelCall) or work.needs_result:
                self._integration.guard(_read)(work, span)
            work.finish()


def _is_shown(span: Any, scope: str, kind: str | None, parent: Span | None) -> bool:
    if is_hooked(_COVERED_BY.get(scope.rpartition("instrumentation.")[2], "")):
        return False
    if scope == "mcp-python-sdk":  # it repeats a tool call, on either side
        return False
    if kind == "llm":
        return not _repeats_open_call(scope, parent)
    if kind is not None or parent is not None or enclosing_span() is not None:
        return True
    # A web request or a query is no run of an agent, though it may be part of one.
    return span.parent is None and span.kind.name == "INTERNAL"


def _repeats_open_call(scope: str, parent: Span | None) -> bool:
    """Two layers may report one call, but one instrumentation's siblings are two calls."""
    call = announced_call()
    if isinstance(call, _Call) and call.scope == scope:
        return call._outer is not innermost(enclosing_span(), parent)
    return call is not None


def _read(work: ManualSpan, span: Any) -> None:
    attributes = dict(span.attributes)
    kind = values.kind_of(attributes, span.instrumentation_scope.name)
    if isinstance(work, UnclassifiedSpan):
        if kind == "llm" and work.holds_model_call:  # a hooked client has shown the call
            kind = "step"
        work._payload.kind = kind or "step"
    if work._emitter.captures_content:
        work.set(**values.others(attributes))
    work.set(**values.request(attributes, kind), **values.response(attributes, kind))
    if span.status.status_code.name == "ERROR":
        raised: Any = next((one.attributes for one in span.events if one.name == "exception"), {})
        label = raised.get("exception.type") or attributes.get("error.type") or "Error"
        work.fail(label, raised.get("exception.message") or span.status.description)


def install(integration: Integration, sdk: ModuleType) -> None:
    processor = _Processor(integration, sdk.trace_api)

    for group in (sdk.SynchronousMultiSpanProcessor, sdk.ConcurrentMultiSpanProcessor):
        integration.before(group, "on_start", processor.on_start)
        integration.before(group, "on_end", processor.on_end)
    span_finders.append(integration.guard(processor.innermost))
