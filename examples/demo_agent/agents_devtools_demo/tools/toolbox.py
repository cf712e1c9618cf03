"""Describe tools to the model, and run its calls. Whatever goes wrong, the model is told."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from agents_devtools import Hook
from agents_devtools_demo.turn import Message, Turn


class Arguments(msgspec.Struct, forbid_unknown_fields=True):
    """A subclass is a tool's JSON Schema and its checks; its docstring describes the tool."""


@dataclass
class Tool:
    arguments: type[Arguments]
    run: Callable[[Any, Turn], Awaitable[dict[str, Any]]]
    needs_approval: bool = False
    timeout: float = 10.0


class Toolbox:
    def __init__(self, tools: dict[str, Tool], observability: Hook) -> None:
        self.tools = tools
        self.schemas = [_schema(name, tool) for name, tool in tools.items()]
        self._observability = observability

    async def answer_next_call(self, turn: Turn, approved: bool | None) -> Message | None:
        """The observation, or None if the call has to wait for a person."""
        call = turn.pending_calls[0]
        name, given = call["function"]["name"], _parsed(call["function"]["arguments"])
        try:
            with self._observability.span(name, "tool", given, tool_call_id=call["id"]) as span:
                if name not in self.tools:
                    raise LookupError(f"There is no such tool. Use: {', '.join(self.tools)}.")
                tool = self.tools[name]
                arguments = msgspec.convert(given, tool.arguments)
                if "citations" in given:  # the page checks them against what the run retrieved
                    span.set(citations=given["citations"])
                if not tool.needs_approval or approved:
                    result = await _run(tool, arguments, turn)
                elif approved is None:
                    span.set(status="waiting")
                    return None
                else:
                    result = {"declined": "A person said no."}
                    span.set(status="cancelled")
                span.set(output=result)
        except Exception as error:  # outside the span, which has recorded it with its stack
            result = {"error": str(error)}
            turn.problem = f"The tool {name} failed: {str(error).rstrip('.')}."
        turn.tool_succeeded[name] = "error" not in result
        return turn.observe(result)


async def _run(tool: Tool, arguments: Arguments, turn: Turn) -> dict[str, Any]:
    try:
        async with asyncio.timeout(tool.timeout):
            return await tool.run(arguments, turn)
    except TimeoutError as error:
        raise TimeoutError(f"No result within {tool.timeout:g} s.") from error


def _parsed(arguments: str) -> Any:
    """Text that is no JSON stays text, for the trace to show and the check to refuse."""
    try:
        return msgspec.json.decode(arguments or "{}")
    except ValueError:
        return arguments


def _schema(name: str, tool: Tool) -> dict[str, Any]:
    parameters = msgspec.json.schema(tool.arguments)["$defs"][tool.arguments.__name__]
    function = {
        "name": name,
        "description": parameters.pop("description"),
        "parameters": parameters,
    }
    return {"type": "function", "function": function}
