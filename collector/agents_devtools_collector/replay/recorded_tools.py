"""The tools of a recording: what each returned or raised, and inside which other tool it ran."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from msgspec import DecodeError, Raw, Struct, json, structs

from agents_devtools_collector.conversation.payloads import Payload
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.references import MISSING
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.tool_result import ToolResult
from agents_devtools_protocol.values import Object, as_object, as_text

_OF_A_REQUEST = re.compile(r"(.+)-t\d+").fullmatch  # the id of an inferred tool


class Node(Struct, eq=False):
    """A span, with its values still packed."""

    id: str
    run_id: str
    after: str | None  # the latest model call of its run, when it began
    follows: str | None  # the same of its thread or task
    parent_id: str | None = None
    kind: str | None = None
    name: str = ""
    asked_by: str | None = None
    status: str = "running"
    error: str = ""
    is_inferred: bool = False
    attributes: Object = {}
    input: bytes = b""
    output: bytes = b""
    results: list[bytes] = []


class RecordedTool(Struct, eq=False):
    """One call of a tool. A span has several if its framework tried the tool again."""

    name: str
    span: Node
    call: str | None  # the span of the model call that asked for it, or else that came before it
    result: ToolResult | None  # with no value; see `RecordedTools.result_of`
    packed_result: bytes = b""

    @property
    def call_id(self) -> str:
        return as_text(self.span.attributes.get("tool_call_id"))

    @property
    def can_be_served(self) -> bool:
        return self.result is not None and self.result.can_be_served


class RecordedTools:
    def __init__(self, expander: Expander) -> None:
        self.spans: dict[str, Node] = {}
        self._expander = expander
        self._latest_calls: dict[str, str] = {}  # by run

    def take(self, event_type: str, given: Payload) -> None:
        """Called with each event of a span, in order."""
        span = self.spans.get(given.span_id)
        if given.withdrawn:
            if span and span.run_id == given.run:
                del self.spans[span.id]
            return
        if span is None:
            span = Node(given.span_id, given.run, self._latest_calls.get(given.run), given.follows)
            self.spans[span.id] = span
        span.kind, span.name = given.kind or span.kind, as_text(given.name) or span.name
        span.parent_id, span.asked_by = (
            given.parent_id or span.parent_id,
            given.asked_by or span.asked_by,
        )
        span.is_inferred |= given.inferred
        if event_type == "span:end":
            span.run_id, span.status = given.run, as_text(given.status) or "ok"
            span.error = as_text(given.error)
        if given.output and not (given.from_wire and span.output):
            span.output = bytes(given.output)
        if span.kind == "llm" or (given.from_wire and given.reply):
            self._latest_calls[given.run] = span.id
            return
        if given.input and not (given.from_wire and span.input):
            span.input = bytes(given.input)
        if given.attributes:
            span.attributes |= as_object(decode_json(given.attributes))
        if given.reply and not span.attributes.get("api"):
            span.results.append(bytes(given.reply))

    @cached_property
    def calls(self) -> list[RecordedTool]:
        """In the order in which they began. Ask only once all events have been taken."""
        return [tool for span in self.spans.values() for tool in self._calls_of(span)]

    def around(self, span: Node | None) -> Iterator[Node]:
        """The spans that enclose this one, the innermost first."""
        seen = {span}
        while span and (span := self.spans.get(span.parent_id or "")) and span not in seen:
            seen.add(span)
            yield span

    def outer_tools(self, span: Node | None) -> Iterator[RecordedTool]:
        """The tools that it ran inside, apart from those that only hand over."""
        for outer in self.around(span):
            if (tool := self._by_span.get(outer)) and not (tool.result and tool.result.hands_off):
                yield tool

    def is_a_part(self, tool: RecordedTool) -> bool:
        """Whether this span, which has no result, only shows work that another tool stands for."""
        outer = next(self.outer_tools(tool.span), None)
        if outer and outer.result and (outer.span not in self._agents or tool.name in outer.name):
            return True
        return tool.span in self._around_their_own

    @cached_property
    def _by_span(self) -> dict[Node, RecordedTool]:
        return {one.span: one for one in self.calls}

    @cached_property
    def _agents(self) -> set[Node]:
        """The spans that have a model call inside."""
        return {
            outer for one in self.spans.values() if one.kind == "llm" for outer in self.around(one)
        }

    @cached_property
    def _around_their_own(self) -> set[Node]:
        """As a framework's span is around that of MCP."""
        tools = (one for one in self.calls if one.result)
        return {outer for one in tools for outer in self.around(one.span) if one.name in outer.name}

    def text(self, packed: bytes) -> bytes:
        return self._expander.whole(packed)

    def value(self, packed: bytes) -> object:
        return decode_json(self.text(packed)) if packed else None

    def last_items(self, request: bytes, name: str) -> list[object]:
        """The last entry of a request's list, if it has one."""
        members = self._expander.members(self._expander.as_in_a_blob(request))
        items = self._expander.items(members.get(name, b""))
        return [decode_json(self._expander.built(one)) for one in items[-1:]]

    def result_of(self, tool: RecordedTool) -> ToolResult:
        """With its whole value."""
        result = json.decode(self._expander.whole(tool.packed_result), type=ToolResult)
        if result.is_output:
            result.value, result.is_output = Raw(self._expander.whole(tool.span.output)), False
        return result

    def _calls_of(self, span: Node) -> Iterator[RecordedTool]:
        request = _OF_A_REQUEST(span.id) if span.is_inferred else None
        call = span.asked_by or (request[1] if request else span.after)
        for packed in span.results:
            with suppress(DecodeError, RecursionError):
                result = self._outline(span, packed)
                name = result.tool or span.name
                yield RecordedTool(name, span, result.asked_by or call, result, packed)
        if not span.results and span.kind == "tool" and not span.attributes.get("hosted"):
            yield RecordedTool(span.name, span, call, None)

    def _outline(self, span: Node, packed: bytes) -> ToolResult:
        """All results may not fit in memory, so only a mark stands for each value."""
        text = self._expander.whole(packed)
        result = json.decode(text, type=ToolResult)
        if MISSING in text or (result.is_output and not span.output):
            return ToolResult(result.via, result.tool, lost="is missing from the recording")
        values = (one for one in ("value", "typed", "raised") if getattr(result, one))
        return structs.replace(result, **dict.fromkeys(values, Raw(b"0")))
