"""Record agent spans that would be dropped because the program has set no tracer provider.

Until it sets one, the API's proxy gets our fallback tracer in place of the no-op tracer. Our spans
hide their ids, so no header, log line or exporter changes.
"""

import traceback
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import time_ns
from types import ModuleType, SimpleNamespace
from typing import Any

from opentelemetry import trace  # the program has imported it

from agents_devtools._base.ids import new_id
from agents_devtools._base.wrappers import Function
from agents_devtools._patching.integration import Integration
from agents_devtools.integrations._opentelemetry import Processor, is_wanted, processor_of

_MOST_EVENTS = 128  # as in the SDK
_NO_RESOURCE = SimpleNamespace(attributes={})


class _FallbackContext(trace.SpanContext):
    """Equals the context that the program would have without us, and also carries our span.

    A no-op tracer passes on its parent's context, so our tree stays connected through its spans.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return trace.SpanContext, self.__getnewargs__()


class _FallbackSpan(trace.Span):
    """Has the attributes of an SDK span that the processor reads."""

    resource = _NO_RESOURCE
    links = ()
    dropped_attributes = dropped_events = dropped_links = 0

    def __init__(
        self, tracer: "_FallbackTracer", name: str, kind: trace.SpanKind, outer: trace.SpanContext
    ) -> None:
        self._tracer = tracer
        self.instrumentation_scope = SimpleNamespace(name=tracer.scope)
        self.name, self.kind = name, kind
        self.parent = getattr(outer, "own_ids", outer if outer.is_valid else None)
        span_id = new_id()
        trace_id = self.parent.trace_id if self.parent else int(span_id + new_id(), 16)
        self.context = trace.SpanContext(trace_id, int(span_id, 16), is_remote=False)
        self._public = _FallbackContext(*outer.__getnewargs__())
        vars(self._public)["own_ids"] = self.context
        self.start_time = time_ns()
        self.end_time: int | None = None
        self.status = trace.Status()
        self.attributes: dict[str, Any] = {}
        self.events: deque[SimpleNamespace] = deque(maxlen=_MOST_EVENTS)

    def __reduce__(self) -> tuple[Any, ...]:
        """A program may copy or pickle its state with a span in it, as it could before."""
        return trace.NonRecordingSpan, (self._public,)

    def get_span_context(self) -> trace.SpanContext:
        return self._public

    def is_recording(self) -> bool:
        return self.end_time is None

    def update_name(self, name: str) -> None:
        self.name = name

    def set_attribute(self, key: str, value: Any) -> None:
        self.attributes.update(self._plain([(key, value)]))

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        self.attributes.update(self._plain(attributes))

    def add_event(self, name: str, attributes: Any = None, timestamp: int | None = None) -> None:
        given = self._plain(attributes)
        self.events.append(
            SimpleNamespace(name=name, timestamp=timestamp or time_ns(), attributes=given)
        )

    def add_link(self, context: trace.SpanContext, attributes: Any = None) -> None:
        pass

    def set_status(self, status: Any, description: str | None = None) -> None:
        if self.status.status_code is not trace.StatusCode.OK:  # OK cannot be changed
            code = getattr(status, "status_code", status)
            if code is trace.StatusCode.ERROR:
                said = getattr(status, "description", description)
                self.status = trace.Status(code, said if isinstance(said, str) else None)
            elif code is trace.StatusCode.OK:
                self.status = trace.Status(code)

    def record_exception(
        self,
        exception: BaseException,
        attributes: Any = None,
        timestamp: int | None = None,
        escaped: bool = False,
    ) -> None:
        described = self._tracer.integration.guard(_described)(exception)
        self.add_event("exception", described, timestamp)

    def end(self, end_time: int | None = None) -> None:
        if self.end_time is None:
            self.end_time = time_ns()
            self._tracer.integration.guard(self._tracer.processor.on_end)(None, self)

    def _plain(self, attributes: Any) -> dict[str, Any]:
        return self._tracer.integration.guard(_plain)(attributes) or {}


def _plain(attributes: Any) -> dict[str, Any]:
    return {
        str.__str__(key): _plain_value(value)
        for key, value in dict(attributes or ()).items()
        if isinstance(key, str) and value is not None
    }


def _plain_value(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain_value(one) for one in value]
    return str.__str__(value) if isinstance(value, str) else value  # it may be a str enum


def _described(error: BaseException) -> dict[str, str]:
    return {
        "exception.type": type(error).__qualname__,
        "exception.message": str(error),
        "exception.stacktrace": "".join(traceback.format_exception(error)),
    }


class _FallbackTracer:
    def __init__(
        self, integration: Integration, processor: Processor, scope: str, idle: trace.Tracer
    ) -> None:
        self.integration = integration
        self.processor = processor
        self.scope = scope
        self._idle = idle

    def start_span(self, *args: Any, **kwargs: Any) -> trace.Span:
        span = self.integration.guard(self._start)(*args, **kwargs)
        return span or self._idle.start_span(*args, **kwargs)

    @contextmanager
    def start_as_current_span(self, *args: Any, **kwargs: Any) -> Iterator[trace.Span]:
        manager = self.integration.guard(self._use)(*args, **kwargs)
        with manager or self._idle.start_as_current_span(*args, **kwargs) as span:
            yield span

    def _use(
        self,
        name: str,
        context: Any = None,
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
        attributes: Any = None,
        links: Any = None,
        start_time: int | None = None,
        record_exception: bool = True,
        set_status_on_exception: bool = True,
        end_on_exit: bool = True,
    ) -> Any:
        span = self._start(name, context, kind, attributes)
        return span and trace.use_span(span, end_on_exit, record_exception, set_status_on_exception)

    def _start(
        self,
        name: str,
        context: Any = None,
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
        attributes: Any = None,
        *_: Any,
        **__: Any,
    ) -> trace.Span | None:
        outer = trace.get_current_span(context).get_span_context()
        if self.integration.emitter.is_on and is_wanted(self.scope, name, attributes or {}):
            span = _FallbackSpan(self, _plain_value(name), kind, outer)
            span.set_attributes(attributes)
            shown = self.processor.on_start(None, span, context)
            vars(span.get_span_context())["shown_as"] = shown
            if self.processor.is_open(span):
                return span
            outer = span.get_span_context()
        # Before version 1.40, the API's own span would not pass the context on.
        return trace.NonRecordingSpan(outer) if type(outer) is _FallbackContext else None


def install(integration: Integration, api: ModuleType) -> None:
    processor = processor_of(integration, api)

    def choosing(original: Function) -> Function:
        def choose(proxy: Any) -> Any:
            tracer = original(proxy)
            is_idle = tracer is getattr(proxy, "_noop_tracer", None)
            scope = getattr(proxy, "_instrumenting_module_name", None)
            if is_idle and type(scope) is str:
                return _FallbackTracer(integration, processor, scope, tracer)
            return tracer

        return choose

    integration.patch(api.ProxyTracer, "_tracer", choosing)
