"""The tools of a recording: what each returned or raised, and inside which other tool it ran."""

import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec import DecodeError, Raw, Struct, json, structs

from agents_devtools_collector.pipeline.places import Places
from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.references import MISSING
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.tool_result import ToolResult
from agents_devtools_protocol.values import as_text

_OF_A_REQUEST = re.compile(r"(.+)-t\d+").fullmatch  # the id of an inferred tool


class RecordedTool(Struct, eq=False):
    """One call of a tool. A span has several if its framework tried the tool again."""

    name: str
    span: Recorded
    call: Recorded | None  # the model call that asked for it, or else the last one of its run
    result: ToolResult | None  # with no value; see `RecordedTools.result_of`
    packed_result: bytes = b""

    @property
    def call_id(self) -> str:
        return as_text(self.span.attributes.get("tool_call_id"))

    @property
    def can_be_served(self) -> bool:
        return self.result is not None and self.result.can_be_served


class RecordedTools:
    def __init__(self, places: Places[Recorded], expander: Expander) -> None:
        self.calls: list[RecordedTool] = []  # in the order in which they began
        # A worker's span may have begun before its run was known, and end in another.
        ended_as = {(one.sender, one.span_id): one for one in places.spans if one.packed_results}
        spans = [
            one
            for one in places.spans
            if not one.is_withdrawn and ended_as.get((one.sender, one.span_id), one) is one
        ]
        # The model calls, by id. A tool of another process may arrive before its call does.
        self.model_calls: dict[str | None, Recorded] = {
            one.span_id: one for one in spans if one.kind == "llm"
        }
        self.next_call: dict[Recorded | None, Recorded] = {}  # of the same run, or else thread
        self._outer, self._expander = places.outer, expander
        latest: dict[str, Recorded] = {}  # by run
        for span in spans:
            if span.kind == "llm":
                self.next_call[latest.get(span.run) or self.model_calls.get(span.follows)] = span
                latest[span.run] = span
            else:
                self.calls += self._calls_of(span, latest.get(span.run))
        self._by_span = {one.span: one for one in self.calls}
        self._agents = {outer for one in self.model_calls.values() for outer in self._outer(one)}
        # The spans that wrap a tool of the same name, as a framework's span wraps that of MCP.
        self._around_their_own = {
            outer
            for one in self.calls
            for outer in (self._outer(one.span) if one.result else ())
            if one.name in outer.name
        }

    def outer_tools(self, span: Recorded) -> Iterator[RecordedTool]:
        """The tools that it ran inside, apart from those that only hand over."""
        for outer in self._outer(span):
            if (tool := self._by_span.get(outer)) and not (tool.result and tool.result.hands_off):
                yield tool

    def is_a_part(self, tool: RecordedTool) -> bool:
        """Whether this span, which has no result, only shows work that another tool stands for."""
        outer = next(self.outer_tools(tool.span), None)
        if outer and outer.result and (outer.span not in self._agents or tool.name in outer.name):
            return True
        return tool.span in self._around_their_own

    def value(self, packed: bytes) -> object:
        return decode_json(self._expander.whole(packed)) if packed else None

    def result_of(self, tool: RecordedTool) -> ToolResult:
        """The result with its value, which `tool.result` leaves out."""
        result = json.decode(self._expander.whole(tool.packed_result), type=ToolResult)
        if result.is_output:
            result.value = Raw(self._expander.whole(tool.span.packed_output))
        return structs.replace(result, is_output=False)

    def _calls_of(self, span: Recorded, latest: Recorded | None) -> Iterator[RecordedTool]:
        request = _OF_A_REQUEST(span.span_id) if span.is_inferred else None
        call = self.model_calls.get(request[1] if request else span.asked_by, latest)
        results = []
        for packed in span.packed_results:
            with suppress(DecodeError, RecursionError):
                results.append((self._outline(span, packed), packed))
        # A span's start says only that its body is watched.
        ended = [one for one in results if one[0] != ToolResult(one[0].via)]
        for result, packed in ended or results[:1]:
            asker = self.model_calls.get(result.asked_by, call)
            yield RecordedTool(result.tool or span.name, span, asker, result, packed)
        if not results and span.kind == "tool" and not span.attributes.get("hosted"):
            yield RecordedTool(span.name, span, call, None)

    def _outline(self, span: Recorded, packed: bytes) -> ToolResult:
        """All results may not fit in memory, so only a mark stands for each value."""
        text = self._expander.whole(packed)
        result = json.decode(text, type=ToolResult)
        if result.is_output:
            text = self._expander.whole(span.packed_output) or MISSING
        if MISSING in text:
            return ToolResult(result.via, result.tool, lost="is missing from the recording")
        values = (one for one in ("value", "typed", "raised") if getattr(result, one))
        return structs.replace(result, **dict.fromkeys(values, Raw(b"0")))
