"""LangChain and LangGraph, through a callback handler that every run is given."""

import sys
from contextvars import ContextVar
from types import ModuleType
from typing import Any
from uuid import UUID

from langchain_core.callbacks.base import BaseCallbackHandler
from msgspec import Struct

from agents_devtools._patching.frameworks import is_hooked
from agents_devtools._patching.integration import Integration
from agents_devtools._program.watching import watch_body
from agents_devtools._tracing.manual_span import ManualSpan, ModelCall
from agents_devtools._tracing.span import Kind, Span, span_finders
from agents_devtools.integrations import _langchain_values as values
from agents_devtools.integrations._messages import content_of, field
from agents_devtools_protocol.values import known

# LangGraph uses these exceptions for control flow. None is a failure.
_STATUSES = {"GraphInterrupt": "waiting", "GraphDrained": "cancelled", "GraphBubbleUp": "ok"}
_NO_STEPS: frozenset[str] = frozenset()


class _LangChainRun(Struct):
    """One of LangChain's runs. A hidden one borrows its parent's span."""

    work: ManualSpan
    parent: "_LangChainRun | None"
    is_hidden: bool = False
    children: set[UUID] = set()
    prompt: Any = None
    framework_steps: frozenset[str] = _NO_STEPS  # in a graph, and in the steps beneath it


_runs: dict[UUID | None, _LangChainRun] = {}
_watched_tools: set[str] = set()


def pause(run_id: UUID | None) -> None:
    """Mark a run, and the runs around it, as waiting for a person."""
    run = _runs.get(run_id)
    while run is not None:
        run.work.set(status="waiting")
        run = run.parent


def note_framework_steps(run_id: UUID, names: frozenset[str]) -> None:
    """Name the nodes and routers of a graph's run whose code is not the user's."""
    if (run := _runs.get(run_id)) is not None:
        run.framework_steps = names


def status_of(error: BaseException | None) -> str | None:
    """The status that an exception stands for, if it is only control flow."""
    names = (kind.__name__ for kind in type(error).__mro__)
    return next((_STATUSES[name] for name in names if name in _STATUSES), None)


class _Handler(BaseCallbackHandler):  # type: ignore[misc]
    run_inline = True  # otherwise an async run calls it on other threads, in any order

    def __init__(self, integration: Integration) -> None:
        self._integration = integration
        guard = integration.guard
        self._tags, self._metadata = guard(values.tags), guard(values.metadata)
        for name in vars(_Handler):
            if name.startswith("on_"):
                setattr(self, name, integration.guard(getattr(self, name)))

    def __deepcopy__(self, memo: object) -> "_Handler":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A config that is sent to another process takes along a handler that does nothing."""
        return BaseCallbackHandler, ()

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        parent = _runs.get(run.get("parent_run_id"))
        if parent is not None and "langsmith:hidden" in (run.get("tags") or ()):
            _register(run, _LangChainRun(parent.work, parent, is_hidden=True))
            return
        metadata = run.get("metadata") or {}
        name = _name(serialized, run, "chain")
        if parent is None:
            # LangGraph 1.0 does not mark its runs, so there only the input tells.
            resumes = "thread_id" in metadata and type(inputs).__name__ in ("Command", "NoneType")
            is_graph = "ls_integration" in metadata or resumes
            is_agent = is_graph or field(inputs, "messages") is not None
        else:
            is_agent = parent.work.kind == "tool" and field(inputs, "messages") is not None
        if is_agent:
            self._begin(run, name, "agent", self._integration.guard(values.prompt)(inputs))
        elif parent is not None and "langgraph_node" in metadata:
            # Skip a node's input: it is the graph's whole state, which its model calls show anyway.
            self._begin(run, name, "step", None)
        else:
            self._begin(run, name, "step", self._integration.guard(values.plain)(inputs))

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **more: Any) -> None:
        def read(work: ManualSpan) -> None:
            is_agent = work.kind == "agent"
            # A streamed input is known only now.
            if more.get("inputs") is not None and work.is_outermost:
                work.set(input=(values.prompt if is_agent else values.plain)(more["inputs"]))
            work.set(output=(values.answer if is_agent else values.plain)(outputs))

        self._end(run_id, read)

    def on_chat_model_start(self, serialized: Any, messages: Any, **run: Any) -> None:
        self._begin_call(serialized, messages[0], run)

    def on_llm_start(self, serialized: Any, prompts: Any, **run: Any) -> None:
        self._begin_call(serialized, prompts[:1], run)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **_: Any) -> None:
        run = _runs.get(run_id)
        if run is not None and isinstance(run.work, ModelCall) and run.work.needs_result:
            run.work.is_claimed = True  # a later request is not this call's
            if isinstance(words := content_of(token), str) and words:
                run.work.delta(words)

    def on_llm_end(self, response: Any, *, run_id: UUID, **_: Any) -> None:
        def read(work: ManualSpan) -> None:
            if isinstance(work, ModelCall) and work.needs_result:
                work.set(**values.generation(response))

        self._end(run_id, read)

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        arguments = input_str if run.get("inputs") is None else run["inputs"]
        name = _name(serialized, run, "tool")
        call_id, is_watched = run.get("tool_call_id"), name in _watched_tools
        self._begin(run, name, "tool", arguments, tool_call_id=call_id, watches_body=is_watched)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        def read(work: ManualSpan) -> None:
            if not values.is_message(output):
                work.set(output=values.plain(output))
            elif field(output, "status") == "error":
                work.fail("The tool failed", output.content)
            else:
                work.set(output=output.content)

        self._end(run_id, read)

    def on_retriever_start(self, serialized: Any, query: str, **run: Any) -> None:
        self._begin(run, _name(serialized, run, "retriever"), "retrieval", query)

    def on_retriever_end(self, documents: Any, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, lambda work: work.set(output=values.documents(documents)))

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        status = status_of(error)
        if status is None:
            self._end(run_id, None, error)
            return
        if status == "waiting":
            pause(run_id)
        self._end(run_id, lambda work: work.set(status=status))

    on_llm_error = on_tool_error = on_retriever_error = on_chain_error

    def _begin(
        self, run: dict[str, Any], name: str, kind: Kind, input: Any, **fields: Any
    ) -> ManualSpan:
        parent = _runs.get(run.get("parent_run_id"))
        metadata = run.get("metadata") or {}
        if parent is None:
            conversation = metadata.get("thread_id") or metadata.get("session_id")
            fields["conversation_id"] = None if conversation is None else str(conversation)
        if tags := self._tags(run["tags"]) if run.get("tags") else None:
            fields["tags"] = tags
        if own := self._metadata(metadata):
            fields["content"] = {"metadata": own}
        if name == metadata.get("langgraph_node") and kind == "step":
            fields["langgraph_step"] = metadata.get("langgraph_step")
        steps = parent.framework_steps if parent and kind == "step" else _NO_STEPS
        if name in steps:
            fields["framework_step"] = True
        work = (ModelCall if kind == "llm" else ManualSpan).begin(
            self._integration, name, kind, input, parent=parent.work if parent else None, **fields
        )
        if kind == "llm" and (tags or own):  # the HTTP call replaces the start's attributes
            work.set(**known({"tags": tags, "metadata": own if work.captures_content else None}))
        _register(run, _LangChainRun(work, parent, framework_steps=steps))
        return work

    def _begin_call(self, serialized: Any, prompt: Any, run: dict[str, Any]) -> None:
        metadata = run.get("metadata") or {}
        model, provider = metadata.get("ls_model_name"), metadata.get("ls_provider")
        is_left_to_client = provider in ("openai", "anthropic") and is_hooked(provider)
        sent = None if is_left_to_client else self._integration.guard(values.messages)(prompt)
        name = model or _name(serialized, run, "model")
        call = self._begin(run, name, "llm", sent, model=model, provider=provider)
        _runs[run["run_id"]].prompt = prompt if is_left_to_client else None
        if isinstance(call, ModelCall):
            call.announce()

    def _end(self, run_id: UUID, read: Any, error: BaseException | None = None) -> None:
        run = _runs.pop(run_id, None)
        if run is None:
            return
        if run.parent is not None:
            run.parent.children.discard(run_id)
        if error is not None and type(error).__name__ == "CancelledError":
            # LangChain reports no end for a model call that is cancelled with its caller.
            for child in list(run.children):
                self._end(child, None, error)
        if run.is_hidden:
            return
        work = run.work
        if run.prompt is not None and isinstance(work, ModelCall) and not work.has_request:
            # It was answered from a cache, or failed before it was sent.
            work.set(input=self._integration.guard(values.messages)(run.prompt))
        if read is not None:
            try:
                read(work)
            except Exception as own:
                self._integration.missed(own)
        work.finish(error)


def _register(reported: dict[str, Any], run: _LangChainRun) -> None:
    _runs[reported["run_id"]] = run
    if run.parent is not None:
        run.parent.children.add(reported["run_id"])


def _name(serialized: Any, run: dict[str, Any], default: str) -> str:
    return run.get("name") or field(serialized, "name") or default


def _watch_tool(tool: Any, *_: Any, **__: Any) -> None:
    """Beneath `run`, so that callbacks and error handlers work in a replay as they did."""
    if all(watch_body(getattr(tool, one), "langchain", _module_of) for one in ("_run", "_arun")):
        _watched_tools.add(tool.name)


def _module_of(tool: Any) -> object:
    return (field(tool, "func") or field(tool, "coroutine") or type(tool)).__module__


def install(integration: Integration, context: ModuleType) -> None:
    if context.__name__ == "langchain_core.tools.base":
        integration.before(context.BaseTool, "run", _watch_tool)
        integration.before(context.BaseTool, "arun", _watch_tool)
        return

    def innermost_run() -> Span | None:
        # Look the module up, because importing it is circular in older versions.
        if not _runs or (configs := sys.modules.get("langchain_core.runnables.config")) is None:
            return None
        manager = field(configs.var_child_runnable_config.get(), "callbacks")
        run = _runs.get(getattr(manager, "parent_run_id", None))
        return run.work if run else None

    # Making the handler the variable's default lets every thread see it.
    handler = _Handler(integration)
    context.register_configure_hook(ContextVar("agents_devtools_handler", default=handler), True)
    span_finders.append(integration.guard(innermost_run))
