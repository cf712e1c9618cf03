"""A tool that `--break` holds before it runs, or when it raises."""

import sys
from collections.abc import Callable
from typing import Any

from msgspec import json, structs

from agents_devtools._base.wrappers import Function, drop_own_frame
from agents_devtools._program import edited
from agents_devtools._program.line import Gone, Line, at_once, running_loop
from agents_devtools._program.tool_call import is_control_flow
from agents_devtools._tracing.span import Span
from agents_devtools._tracing.tool_run import Served, ToolRun
from agents_devtools._values.encoding import describe
from agents_devtools_protocol.hold import Hello
from agents_devtools_protocol.tool_result import COMMAND, Question, Verdict


async def after_hold(
    verdict: Verdict, line: Callable[[Any], Line], when_gone: Callable[[], Verdict]
) -> Verdict:
    """Wait until the relay ends its hold, if there is one, and return the final verdict."""
    if verdict.hold is None:
        return verdict
    try:
        with line(verdict.hold) as held:
            return json.decode(json.encode((await held.ask()).answer), type=Verdict)
    except Gone:
        return when_gone()


class HeldTool:
    """It stands in for the tool's function, and leaves no frame in that one's tracebacks."""

    def __init__(self, server: Any, span: Span, question: Question, verdict: Verdict) -> None:
        """`server` is the `Server` that asked."""
        self._server, self._span, self._question, self._verdict = server, span, question, verdict
        self._shown = json.decode(json.encode(question.input)) or {}
        self.on_served: Callable[[], None] = lambda: None

    def in_place_of(self, run: ToolRun, body: Function, is_async: bool) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            given = at_once(self._arguments(run, body, (args, kwargs), None, False))
            while given:
                try:
                    return body(*given[0], **given[1])
                except BaseException as error:
                    drop_own_frame(error)
                    if (given := at_once(self._again(run, body, given, error, False))) is None:
                        raise
            return run.answer()

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            given = await self._arguments(run, body, (args, kwargs), None, True)
            while given:
                try:
                    return await body(*given[0], **given[1])
                except BaseException as error:
                    drop_own_frame(error)
                    if (given := await self._again(run, body, given, error, True)) is None:
                        raise
            return await run.answer_async()

        return call_async if is_async else call

    def settled(self) -> Served | None:
        """Wait here for a command's verdict, since it has no function to stand in for."""
        shown = self._shown if isinstance(self._shown, dict) else {}
        at_once(self._decide(None, False, any(isinstance(one, str) for one in shown.values())))
        if changed := self._verdict.arguments:
            edits = [(shown.get(name), new) for name, new in changed.items()]
            return Served({"edits": edits}, is_given=True)
        return self._server.outcome(self._question, self._verdict, self.on_served)  # type: ignore[no-any-return]

    async def _again(
        self, run: ToolRun, body: Function, given: Any, error: BaseException, may_await: bool
    ) -> Any:
        is_a_failure = isinstance(error, Exception) and not is_control_flow(error)
        if not (self._verdict.stops_on_error and is_a_failure):
            return None
        if not may_await and running_loop() and len(sys.modules["asyncio"].all_tasks()) > 1:
            return None  # they would all wait, so the next model call pauses instead
        return await self._arguments(run, body, given, describe(error), may_await)

    async def _arguments(
        self, run: ToolRun, body: Function, given: Any, error: str | None, may_await: bool
    ) -> Any:
        """The arguments to run the tool with. Empty if `run` has been given a result instead, and
        None if `error` is to be raised."""
        await self._decide(error, may_await, edited.can_edit(body, given, self._shown))
        verdict = self._verdict
        if verdict.goes_on:
            return None
        if served := self._server.outcome(self._question, verdict, self.on_served):
            run.serve(served)
            return ()
        if verdict.arguments:
            given = edited.edited(body, given, self._shown, verdict.arguments)
            self._shown |= verdict.arguments
        return given

    async def _decide(self, error: str | None, may_await: bool, can_edit: bool) -> None:
        span, question = self._span, self._question
        if error:
            question = structs.replace(question, error=error, input=self._shown)
            self._verdict = self._server.ask(question)

        def line(hold: Any) -> Line:
            hello = Hello(hold.key, span.span_id, span.run_id, span._location, can_edit=can_edit)
            ids = {"spanId": span.span_id, "runId": span.run_id}
            return Line(hold, hello, may_await, span._emitter, ids)

        self._verdict = await after_hold(self._verdict, line, lambda: self._server.gone(question))
        left_out = () if span._emitter.captures_content else ("edit", "first_error")
        span.set(**{name: one for name, one in self._verdict.marks.items() if name not in left_out})


def given_to(via: str, verdict: Verdict) -> Served:
    """What the user typed in a tool's place, in the form that its caller expects."""
    value = None if verdict.result is None else json.decode(verdict.result.value)
    text = verdict.error or (value if isinstance(value, str) else json.encode(value).decode())
    if via == COMMAND:
        ending = {"stderr": text, "status": 1} if verdict.error else {"stdout": text, "status": 0}
        return Served(ending, is_given=True)
    if via == "mcp":
        types: Any = sys.modules["mcp.types"]
        content = [types.TextContent(type="text", text=text)]
        fields = {"content": content, "isError": bool(verdict.error)}
        return Served(types.CallToolResult.model_validate(fields), is_given=True)
    return Served(value, RuntimeError(text) if verdict.error else None, is_given=True)
