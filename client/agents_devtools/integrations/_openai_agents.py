"""The OpenAI Agents SDK.

A tracing processor would not do. Applications replace the list of processors or turn tracing off,
and a trace has no prompt, answer or outcome. So runs are seen at the runner, and their parts at
the SDK's span classes, which are used whether or not it traces.
"""

import sys
from contextlib import nullcontext
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from agents_devtools._base.wrappers import Function
from agents_devtools._patching.integration import Integration, NotTheLibrary
from agents_devtools._program.watching import watch_body
from agents_devtools._tracing.exceptions import outcome_of
from agents_devtools._tracing.manual_span import ManualSpan, ModelCall
from agents_devtools._tracing.span import enclosing_span
from agents_devtools.integrations._messages import Message, as_json, field, listed, prompt_of
from agents_devtools_protocol.providers import responses
from agents_devtools_protocol.providers.chat import read_openai_usage
from agents_devtools_protocol.values import decoded, known

_CANCELLED = "Function span cancelled"
_HANDLES_FAILURE = "maybe_invoke_function_tool_failure_error_function"


class _AgentRun(ManualSpan):
    __slots__ = ("has_begun",)
    has_begun: bool


class _RunObserver:
    def __init__(self, integration: Integration, agents: ModuleType) -> None:
        self._integration = integration
        self._current_trace = agents.get_current_trace
        self._current_span = agents.get_current_span
        self._works: WeakKeyDictionary[Any, ManualSpan] = WeakKeyDictionary()
        self._watched_tools: set[str] = set()

    def tools_listed(self, _: object, tools: list[Any]) -> None:
        """Watch each tool beneath the SDK's error handling, so a replay raises what it raised."""
        for tool in tools:
            invoke = getattr(tool, "on_invoke_tool", None)
            if watch_body(getattr(invoke, "_invoke_tool_impl", invoke), self._integration.name):
                self._watched_tools |= {tool.name, getattr(tool, "qualified_name", tool.name)}

    def begin_run(
        self, _runner: object, starting_agent: Any, input: Any, **options: Any
    ) -> _AgentRun:
        conversation = (
            field(options.get("run_config"), "group_id")
            or field(self._current_trace(), "group_id")
            or options.get("conversation_id")
            or field(options.get("session"), "session_id")
            or field(field(input, "_trace_state"), "group_id")
        )
        # A run that resumes is given the state of the one that paused.
        given = getattr(input, "_original_input", input)
        prompt = given if type(given) is str else prompt_of(messages_of_items(given))
        name = starting_agent.name
        run = _AgentRun.begin(
            self._integration, name, "agent", prompt, conversation_id=conversation
        )
        run.has_begun = False
        return run.enter()

    def read_result(self, run: _AgentRun, result: Any) -> None:
        run.set(output=result.final_output)
        if getattr(result, "interruptions", None):
            run.set(status="waiting")

    def follow_stream(self, run: _AgentRun, result: Any) -> None:
        def finish(task: Any) -> None:
            # `exception()` would silence asyncio's warning about an error that nobody read.
            error = getattr(result, "_stored_exception", None) or getattr(task, "_exception", None)
            if error is None:
                self._integration.guard(self.read_result)(run, result)
                was_stopped = getattr(result, "_cancel_mode", "none") != "none"
                if task.cancelled() or (was_stopped and result.final_output is None):
                    run.set(status="cancelled")
            run.finish(error)

        task = getattr(result, "run_loop_task", None) or result._run_impl_task  # its earlier name
        task.add_done_callback(self._integration.guard(finish))

    def span_started(self, span: Any, mark_as_current: bool = False) -> None:
        if span not in self._works and (work := self._begin(span.span_data)) is not None:
            self._works[span] = work
            # A streamed model call is open while its consumer works, and is not that work's parent.
            if mark_as_current and not isinstance(work, ModelCall):
                work.enter()

    def _begin(self, data: Any) -> ManualSpan | None:
        kind, integration = data.type, self._integration
        if kind in ("task", "turn"):
            return None
        if kind in ("generation", "response"):
            model = getattr(data, "model", None)
            return ModelCall.begin(integration, model or "model", "llm", model=model).announce()
        if kind == "function":
            given, is_watched = decoded(data.input), data.name in self._watched_tools
            return ManualSpan.begin(integration, data.name, "tool", given, watches_body=is_watched)
        if kind == "handoff":
            return ManualSpan.begin(integration, "handoff", "handoff")
        if kind == "agent":
            run = enclosing_span()
            if isinstance(run, _AgentRun) and not run.has_begun:
                run.has_begun = True
                if run.name == data.name:
                    return None  # the run's own span stands for its first agent
            return ManualSpan.begin(integration, data.name, "agent")
        name = getattr(data, "name", kind)
        if name == "Agent run":  # the SDK's way of turning tracing off for a streamed run
            return None
        return ManualSpan.begin(integration, name, "step", getattr(data, "data", None))

    def span_failed(self, span: Any, error: Any) -> None:
        work = self._works.get(span)
        if work is None or work.has_failed:
            return
        if error["message"] == _CANCELLED:
            work.set(status="cancelled")
        elif not isinstance(work, ModelCall) or work.needs_result:
            work.fail(error["message"], field(error.get("data"), "error"))

    def span_finished(self, span: Any, error: BaseException | None) -> None:
        if (work := self._works.pop(span, None)) is not None:
            self._integration.guard(_read_span)(work, span.span_data)
            # The SDK ends an agent's span in a `finally`, and does not say that it was cancelled.
            unwinding = sys.exception()
            if work.kind == "agent" and unwinding and outcome_of(unwinding) == "cancelled":
                error = unwinding
            work.finish(error)

    def tool_called(self, context: Any, *_: Any) -> None:
        if (work := self._current_tool()) is not None:
            work.restate(input=decoded(context.tool_arguments), tool_call_id=context.tool_call_id)

    def tool_failed(self, error: BaseException) -> None:
        """The SDK keeps a handled error's text out of its own span."""
        if (work := self._current_tool()) is not None:
            work.note_exception(error)

    def tool_paused(self, *_: Any, run_item: object = None, **__: Any) -> None:
        is_paused = type(run_item).__name__ == "ToolApprovalItem"
        if is_paused and (work := self._current_tool()) is not None:
            work.set(status="waiting")

    def _current_tool(self) -> ManualSpan | None:
        span = self._current_span()
        work = None if span is None else self._works.get(span)
        return work if work is not None and work.kind == "tool" else None


def messages_of_items(items: Any) -> list[Message]:
    return responses.messages_of_items(as_json(items))


def _read_span(work: ManualSpan, data: Any) -> None:
    if isinstance(work, ModelCall):
        if work.needs_result:
            _read_model_call(work, data)
    elif data.type == "function":
        work.set(**known({"input": decoded(data.input), "output": data.output}))
    elif data.type == "handoff":
        work.set(from_agent=data.from_agent, to_agent=data.to_agent)
    elif data.type == "guardrail":
        work.set(triggered=data.triggered)
    elif data.type == "mcp_tools":
        work.set(server=data.server, output=data.result)


def _read_model_call(call: ModelCall, data: Any) -> None:
    if data.type == "response":
        sent = messages_of_items(data.input)
        answers = messages_of_items(field(data.response, "output"))
        call.set(**known({"model": field(data.response, "model")}))
    else:
        sent, answers = data.input, list(listed(data.output))
        if answers and (items := field(answers[0], "output")):  # how a streamed call is reported
            answers = messages_of_items(items)
    call.set(input=sent or None, output=answers[-1] if answers else None)
    usage = field(data, "usage") or as_json(field(field(data, "response"), "usage")) or {}
    read = read_openai_usage(usage)
    if read.get("input") or read.get("output"):  # zero stands for "not reported"
        figures = {name: read.get(name) or None for name in ("cached", "cache_write", "reasoning")}
        figures |= {name: read.get(name) for name in ("input", "output")}
        call.set(**known({f"{name}_tokens": one for name, one in figures.items()}))


def install(integration: Integration, agents: ModuleType) -> None:
    if "agents.tracing" not in sys.modules:
        raise NotTheLibrary
    observer = _RunObserver(integration, agents)
    guard, patch, before = integration.guard, integration.patch, integration.before
    begin_run = guard(observer.begin_run)

    def streaming(original: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            if (run := begin_run(*args, **kwargs)) is None:
                return original(*args, **kwargs)
            try:
                result = original(*args, **kwargs)
            except BaseException as error:
                run.finish(error)
                raise
            run.leave()  # the run goes on in a task, which has copied this context
            guard(observer.follow_stream)(run, result)
            return result

        return call

    runner = agents.run.AgentRunner
    patch(
        runner, "run", integration.around(observer.begin_run, observer.read_result, is_async=True)
    )
    patch(runner, "run_streamed", streaming)
    for kind in (agents.tracing.spans.SpanImpl, agents.tracing.spans.NoOpSpan):
        before(kind, "start", observer.span_started)
        before(kind, "set_error", observer.span_failed)
        before(kind, "finish", lambda span, *_, **__: observer.span_finished(span, None))
        before(kind, "__exit__", lambda span, _, error, __: observer.span_finished(span, error))
    with integration.optional("what a replay needs of tools"):
        listing = integration.around(lambda *_, **__: nullcontext(), observer.tools_listed)
        patch(agents.agent.AgentBase, "get_all_tools", listing)
    with integration.optional("the ids of tool calls"):
        context = agents.tool_context.ToolContext
        integration.after(context, "from_agent_context", observer.tool_called)
    with integration.optional("that a tool waits for approval"):
        before(agents.tool.FunctionToolResult, "__init__", observer.tool_paused)
    with integration.optional("the stack of a tool that failed"):
        # Versions without it put the error's text in their own span.
        if hasattr(agents.tool, _HANDLES_FAILURE):
            before(agents.tool, _HANDLES_FAILURE, lambda *, error, **_: observer.tool_failed(error))
