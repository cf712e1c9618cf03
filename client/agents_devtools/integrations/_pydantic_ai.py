"""Pydantic AI.

It accepts only one instrumentation, which is the application's to choose. So runs are watched at
`Agent.iter`, which every way of running goes through, tools at the tool manager, and model calls at
each `Model` class.
"""

import sys
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from types import ModuleType
from typing import Any

from agents_devtools._base.wrappers import ASYNC_GENERATOR, COROUTINE, Function, kinds_within
from agents_devtools._patching.frameworks import is_hooked
from agents_devtools._patching.integration import Integration
from agents_devtools._program.watching import watch_body
from agents_devtools._tracing.manual_span import ManualSpan, ModelCall, announced_call
from agents_devtools.integrations._messages import (
    Message,
    as_json,
    content_of,
    field,
    listed,
    message,
    prompt_of,
)
from agents_devtools_protocol.providers.common import finish_reason
from agents_devtools_protocol.values import as_text, decoded, known

_STATUSES = {"ApprovalRequired": "waiting", "CallDeferred": "waiting", "RunCancelled": "cancelled"}


class _ControlFlowSpan(ManualSpan):
    """A run or a tool call. Some of the exceptions that end one are no failure."""

    __slots__ = ()

    def finish(self, error: BaseException | None = None) -> None:
        if status := _STATUSES.get(type(error).__name__):
            self.set(status=status)
            error = None
        super().finish(error)


class _ModelRequest(ModelCall):
    __slots__ = ("model",)
    model: object

    def is_passed_to(self, model: Any) -> bool:
        """A model may call `super()`, or a copy of itself that holds a WebSocket."""
        is_alike = model.model_name == self.name and type(model) is type(self.model)
        return model is self.model or (is_alike and not self.is_claimed)


def install(integration: Integration, pydantic_ai: ModuleType) -> None:
    _hook_runs(integration, pydantic_ai.Agent)
    with integration.optional("tool calls while they run"):
        tools = sys.modules.get("pydantic_ai.tool_manager") or pydantic_ai._tool_manager
        _hook_tools(integration, tools.ToolManager)
    with integration.optional("model calls that do not cross the wire"):
        _hook_models(integration, pydantic_ai.models.Model)


def _hook_runs(integration: Integration, agent_class: type) -> None:
    @integration.guard
    def begin(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ManualSpan:
        given = args[0] if args else kwargs.get("user_prompt")
        prompt = integration.guard(_prompt)(given)
        return _ControlFlowSpan.begin(integration, agent.name or "agent", "agent", prompt).enter()

    @integration.guard
    def read_start(work: ManualSpan, run: Any) -> None:
        work.restate(conversation_id=getattr(run, "conversation_id", None))

    @integration.guard
    def read_result(work: ManualSpan, run: Any) -> None:
        result = run.result
        if result is None:
            work.set(status="cancelled")  # the caller left before the end
        elif type(result.output).__name__ == "DeferredToolRequests":
            work.set(status="waiting")
        else:
            work.set(output=result.output)

    def iterating(original: Function) -> Function:
        # Pydantic AI names an agent after the caller's variable, and skips frames with a `self`.
        async def iter(self: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            with begin(self, args, kwargs) or nullcontext() as work:
                async with original(self, *args, **kwargs) as run:
                    if work is not None:
                        read_start(work, run)
                    yield run
                if work is not None:
                    read_result(work, run)

        return asynccontextmanager(iter)

    integration.patch(agent_class, "iter", iterating)


def _hook_tools(integration: Integration, manager_class: type) -> None:
    def begin(manager: Any, *args: Any, **kwargs: Any) -> ManualSpan | None:
        given = args[0] if args else kwargs.get("validated") or kwargs["call"]
        call = getattr(given, "call", given)
        name, arguments = call.tool_name, decoded(call.args)
        if field(field(field(field(manager, "tools"), name), "tool_def"), "kind") == "output":
            return None  # the run's answer, which 1.x passes through here as well
        is_watched = watch_body(manager.toolset.call_tool, integration.name)
        work = _ControlFlowSpan.begin(
            integration,
            name,
            "tool",
            arguments,
            tool_call_id=call.tool_call_id,
            watches_body=is_watched,
        )
        return work.enter()

    executing = integration.around(begin, lambda work, given: work.set(output=given), is_async=True)
    # Early 1.x validates and executes in one step.
    has_two_steps = hasattr(manager_class, "validate_tool_call")
    method = "execute_tool_call" if has_two_steps else "handle_call"
    integration.patch(manager_class, method, executing)


def _hook_models(integration: Integration, base: Any) -> None:
    @integration.guard
    def begin(model: Any, messages: Any, *_: Any, **__: Any) -> _ModelRequest | None:
        outer = announced_call()
        is_same_call = isinstance(outer, _ModelRequest) and outer.is_passed_to(model)
        if is_same_call or hasattr(model, "wrapped") or hasattr(model, "models"):
            return None  # the model that it delegates to gets the span
        library = type(getattr(model, "client", None)).__module__.partition(".")[0]
        sent = None if is_hooked(library) else integration.guard(_messages)(messages)
        name = model.model_name
        call = _ModelRequest.begin(
            integration, name, "llm", sent, model=name, provider=model.system
        )
        call.model = model
        return call.announce()

    @integration.guard
    def read_response(call: _ModelRequest, response: Any) -> None:
        if call.needs_result:
            _read_response(call, response.get() if hasattr(response, "get") else response)

    requesting = integration.around(begin, read_response, is_async=True)

    def streaming(original: Function) -> Function:
        async def request_stream(self: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            with begin(self, *args, **kwargs) or nullcontext() as call:
                async with original(self, *args, **kwargs) as stream:
                    if call is not None:
                        call.is_claimed = True  # a later request is not this call's
                    try:
                        yield stream
                    finally:
                        if call is not None:
                            read_response(call, stream)

        return asynccontextmanager(request_stream)

    def hook(model_class: type) -> None:
        # Skip a method of another kind: it delegates to a patched model, or returns its own type.
        for name, kind, wrap in (
            ("request", COROUTINE, requesting),
            ("request_stream", ASYNC_GENERATOR, streaming),
        ):
            if kind in kinds_within(vars(model_class).get(name)):
                integration.patch(model_class, name, wrap)

    def inherited(cls: type, /, **kwargs: Any) -> None:
        super(base, cls).__init_subclass__(**kwargs)

    if "__init_subclass__" not in vars(base):
        base.__init_subclass__ = classmethod(inherited)
    integration.after(base, "__init_subclass__", lambda _, cls: hook(cls))
    for model_class in _subclasses(base):
        hook(model_class)


def _subclasses(base: type) -> set[type]:
    children: list[type] = base.__subclasses__()
    return set(children).union(*map(_subclasses, children))


def _read_response(call: ModelCall, response: Any) -> None:
    fields = {
        "output": _answer(response),
        "model": response.model_name,
        "finish_reason": finish_reason(response.finish_reason),
    }
    usage = response.usage
    if usage.input_tokens or usage.output_tokens:  # zero stands for "not reported"
        fields |= {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cached_tokens": usage.cache_read_tokens or None,
            "cache_write_tokens": usage.cache_write_tokens or None,
            "reasoning_tokens": getattr(usage, "output_reasoning_tokens", None) or None,
        }
    call.set(**known(fields))


def _messages(history: Any) -> list[Message]:
    messages: list[Message] = []
    instructions = None
    for turn in listed(history):
        if turn.kind == "response":
            messages.append(_answer(turn))
            continue
        instructions = turn.instructions or instructions
        for part in turn.parts:
            content = field(part, "content")
            if part.part_kind == "system-prompt":
                messages.append({"role": "system", "content": content})
            elif field(part, "tool_name"):
                messages.append(
                    message("tool", as_text(as_json(content)), tool_call_id=part.tool_call_id)
                )
            elif part.part_kind == "user-prompt":
                messages.append({"role": "user", "content": _user_content(content)})
            elif part.part_kind.startswith("retry"):
                messages.append({"role": "user", "content": as_text(as_json(content))})
    return [{"role": "system", "content": instructions}, *messages] if instructions else messages


def _answer(response: Any) -> Message:
    def parts(kind: str) -> list[Any]:
        return [part for part in response.parts if part.part_kind == kind]

    calls = [
        {"id": one.tool_call_id, "name": one.tool_name, "args": one.args or {}}
        for one in parts("tool-call")
    ]
    words, thoughts = ("".join(one.content for one in parts(kind)) for kind in ("text", "thinking"))
    return message("assistant", words, tool_calls=calls, reasoning=thoughts)


def _prompt(given: Any) -> Any:
    if type(given) is str:
        return given
    return given and prompt_of([{"role": "user", "content": _user_content(given)}])


def _user_content(content: Any) -> Any:
    return content if isinstance(content, str) else content_of(list(map(_block, listed(content))))


def _block(item: Any) -> Any:
    if isinstance(item, str):
        return item
    if item.kind == "image-url":
        return {"type": "image", "url": item.url}
    if item.kind == "binary" and item.is_image:
        return {
            "type": "image",
            "data": b64encode(item.data).decode(),
            "mime_type": item.media_type,
        }
    return field(item, "content") or {"type": item.kind}
