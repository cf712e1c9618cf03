"""LlamaIndex, through a span handler of its root dispatcher."""

from inspect import BoundArguments, unwrap
from itertools import count
from types import FunctionType, ModuleType
from typing import Any

from llama_index_instrumentation.span_handlers import BaseSpanHandler, NullSpanHandler

from agents_devtools._patching.integration import Integration
from agents_devtools._program.watching import watch_body
from agents_devtools._tracing.manual_span import ManualSpan, ModelCall, announced_call
from agents_devtools._tracing.span import Kind, Span, current_span
from agents_devtools.integrations import _llama_index_values as values
from agents_devtools.integrations._llama_index_streams import follow_stream

_Shown = tuple[str, Kind, Any, str | None]  # a span's name, kind, input and tool call id

_CHATS = ("chat", "achat", "stream_chat", "astream_chat")
# A streamed call is left to the wire, since it is sent only when and where its reply is read.
_CALLS = ("chat", "achat", "complete", "acomplete")
_WRITERS = ("write_response_to_history", "awrite_response_to_history")


class _Work(ManualSpan):
    """One of LlamaIndex's spans that is shown. All others are plumbing."""

    __slots__ = ("bases", "endings", "is_waiting", "owner", "theirs")
    theirs: str  # LlamaIndex's id for it: the class, the method and a UUID
    owner: int  # the id of the object whose method it is
    bases: frozenset[str]  # the names of that object's classes
    is_waiting: bool
    endings: "count[int]"

    def end_half(self) -> None:
        """A streamed chat ends once it has returned and its reply is written, in either order."""
        if next(self.endings):
            self.finish()


class _Spans:
    def __init__(self, integration: Integration) -> None:
        self._integration = integration
        self._open: dict[str, _Work | ModelCall] = {}

    def enter(self, id_: str, given: BoundArguments, instance: Any, parent_id: str | None) -> None:
        method, outer = _method_of(id_), _innermost(current_span.get())
        if method in _CALLS and values.is_a(instance, "BaseLLM"):
            wrapper = announced_call()  # one model may hand the call on to another
            if wrapper is None or wrapper.is_claimed:
                call = ModelCall.begin(self._integration, values.model_name(instance), "llm")
                self._open[id_] = call.announce()
            return
        if values.is_a(instance, "BaseTool"):
            watch_body(_body_of(instance, method), self._integration.name)
        if instance is None:
            shown = _step(method, given, outer) if outer and outer.theirs == parent_id else None
        else:  # a method may call that of its base class
            is_repeat = outer is not None and outer.owner == id(instance)
            shown = None if is_repeat else _shown(method, given, instance, outer)
        if shown is not None:
            name, kind, input, call_id = shown
            work = _Work.begin(
                self._integration,
                name,
                kind,
                input,
                tool_call_id=call_id,
                watches_body=kind == "tool",
            )
            work.theirs, work.owner, work.bases = id_, id(instance), values.bases_of(instance)
            work.is_waiting, work.endings = False, count()
            self._open[id_] = work.enter()

    def leave(
        self, id_: str, given: BoundArguments, instance: Any, result: Any, error: Any
    ) -> None:
        guard = self._integration.guard
        if (work := self._open.pop(id_, None)) is None:
            _plumbing_ended(id_, instance, error)
        elif isinstance(work, ModelCall):
            guard(_read_call)(work, given, result)
            work.finish(error)
        elif values.is_written_to_history(result):
            work.leave()
            work.end_half()
        elif guard(follow_stream)(work, result):
            work.leave()
        elif work.is_waiting or values.is_a(error, "WaitingForEvent"):
            work.set(status="waiting")
            work.finish()
        else:
            if error is None:
                guard(_read)(work, result)
            work.finish(error)


def _body_of(tool: Any, method: str) -> object:
    """A tool's own function, if it has one, since the method wraps its result in much else."""
    function = getattr(tool, "_async_fn" if method == "acall" else "_fn", None)
    if type(function) is FunctionType and values.is_a(tool, "FunctionTool"):
        return function
    return unwrap(getattr(type(tool), method))


def _method_of(id_: str) -> str:
    return id_.partition("-")[0].rpartition(".")[2]


def _innermost(span: Span | None) -> _Work | None:
    while span is not None and not (isinstance(span, _Work) and span.is_open):
        span = span._outer
    return span


def _shown(method: str, given: BoundArguments, instance: Any, outer: _Work | None) -> _Shown | None:
    name, bases = type(instance).__name__, values.bases_of(instance)
    is_query = "BaseQueryEngine" in bases and method in ("query", "aquery")
    if is_query or ("BaseChatEngine" in bases and method in _CHATS):
        return name, "agent", values.question(values.first(given)), None
    if "BaseRetriever" in bases and method in ("retrieve", "aretrieve"):
        return name, "retrieval", values.question(values.first(given)), None
    if "BaseNodePostprocessor" in bases and outer is not None:
        return name, "step", None, None
    # An older release reports the call of `run` instead, and not whether the run then failed.
    if "Workflow" in bases and "init_state" in given.arguments:
        name = instance.name if "BaseWorkflowAgent" in bases else name
        return name, "agent", values.task(given), None
    # An agent's step shows the call already.
    if "BaseTool" in bases and not (outer and outer.name == instance.metadata.name):
        return instance.metadata.name, "tool", values.arguments(given), None
    return None


def _step(name: str, given: BoundArguments, outer: _Work) -> _Shown | None:
    """Of an agent's own steps, only the one that calls a tool is shown."""
    if "Workflow" not in outer.bases:
        return None
    if outer.bases.isdisjoint(("BaseWorkflowAgent", "AgentWorkflow")):
        return name, "step", None, None
    asked: Any = given.arguments.get("ev")
    if not values.is_a(asked, "ToolCall"):
        return None
    kind: Kind = "handoff" if asked.tool_name == "handoff" else "tool"
    return asked.tool_name, kind, asked.tool_kwargs, asked.tool_id


def _plumbing_ended(id_: str, instance: Any, error: BaseException | None) -> None:
    if error is None and "response_to_history" not in id_:
        return
    work = _innermost(current_span.get())
    if work is not None and values.is_a(error, "WaitingForEvent"):
        work.is_waiting = True
    while work and _method_of(id_) in _WRITERS and _method_of(work.theirs).endswith("stream_chat"):
        work.set(output=instance.response or None)
        if error is not None:
            work.note_exception(error)
        work.end_half()
        work = _innermost(work._outer)  # one engine may pass on the reply of another


def _read_call(call: ModelCall, given: BoundArguments, result: Any) -> None:
    if not call.has_request:
        call.set(input=values.messages(values.first(given)))
    if call.needs_result and result is not None:
        call.set(output=values.reply(result), model=call.name)


def _read(work: _Work, result: Any) -> None:
    is_tool = work.kind in ("tool", "handoff")
    if result is None and (is_tool or "Workflow" in work.bases):
        work.set(status="cancelled")  # LlamaIndex reports that as an end with no result
    elif is_tool:
        _read_tool(work, getattr(result, "tool_output", result))
    elif work.kind == "retrieval" or "BaseNodePostprocessor" in work.bases:
        work.set(output=values.passages(result))
    else:
        work.set(output=values.answer(result))


def _read_tool(work: ManualSpan, output: Any) -> None:
    if not output.is_error:
        is_data = type(output.raw_output) in (dict, list, int, float, bool)
        work.set(output=output.raw_output if is_data else output.content)
    elif (error := getattr(output, "exception", None)) is not None:
        work.note_exception(error)
    else:
        work.fail("The tool failed", output.content)


class _Handler(BaseSpanHandler):  # type: ignore[misc]
    """Its methods return None, so the base class keeps nothing."""

    enter: Any = None
    leave: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A workflow that is sent to another process takes along a handler that does nothing."""
        return NullSpanHandler, ()

    def new_span(
        self, id_: str, bound_args: Any, instance: Any = None, parent_span_id: Any = None, **_: Any
    ) -> None:
        self.enter(id_, bound_args, instance, parent_span_id)

    def prepare_to_exit_span(
        self, id_: str, bound_args: Any, instance: Any, result: Any, **_: Any
    ) -> None:
        self.leave(id_, bound_args, instance, result, None)

    def prepare_to_drop_span(
        self, id_: str, bound_args: Any, instance: Any, err: Any, **_: Any
    ) -> None:
        self.leave(id_, bound_args, instance, None, err)


def install(integration: Integration, instrumentation: ModuleType) -> None:
    spans, handler = _Spans(integration), _Handler()
    handler.enter, handler.leave = integration.guard(spans.enter), integration.guard(spans.leave)
    instrumentation.get_dispatcher().add_span_handler(handler)
