"""A model call as the program sees it: where it was made, and which tools its reply asks for."""

import sys
from _weakref import ReferenceType
from collections import Counter
from time import monotonic, perf_counter
from types import FunctionType

from agents_devtools._program.tool_wait import ToolWait
from agents_devtools._stacks.frames import instructions_from
from agents_devtools._stacks.holders import here
from agents_devtools._tracing.span import Span, tool_at
from agents_devtools_protocol.conversation import text_in
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text, parsed
from agents_devtools_protocol.wire.asked import Asked, AskedTools
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.reply import Reply


class Ask:
    """Open from the call until the next call of the same work, or until that work has ended."""

    def __init__(self, call: Span, call_id: str, api: str, tool_wait: ToolWait | None) -> None:
        self.call, self.call_id, self.tool_wait = call, call_id, tool_wait
        self.root = call
        while self.root._outer is not None:
            self.root = self.root._outer
        self.root_began = self.root._started or perf_counter()
        self.holder = here()
        self.tool = tool_at(call._outer)  # the one that runs this sub-agent
        self.stack = instructions_from(sys._getframe())
        self.active_at = monotonic()
        self.is_open = True
        self.has_call_failed = False
        self.is_cut_short = False  # by Ctrl-C, in the call or in a tool
        self.has_acted = False  # whether a tool or a command was seen to run
        self.has_tool_failed = False  # whether the latest of them failed
        self.asked: list[Asked] = []
        self.left: Counter[str] = Counter()  # how many calls of each tool are still to come
        self.entered: Counter[str] = Counter()
        self.functions: dict[str, list[ReferenceType[FunctionType]]] = {}
        self._api = api
        self._head: Head | None = None
        self._tools: AskedTools | None = None
        self._chunks: list[bytes] = []
        self._message: Object | None = None

    def answered(self, head: Head) -> None:
        self._head, self._tools = head, AskedTools(head)

    def feed(self, chunk: bytes | None) -> list[Asked]:
        """The tools that this chunk asks for. None ends the reply."""
        if (tools := self._tools) is None:
            return []
        self._tools = None  # and it stays so if the reply cannot be read
        if chunk is None:
            return tools.finish()
        self._chunks.append(chunk)
        asked, self._tools, self._message = tools.feed(chunk), tools, None
        return asked

    def text(self) -> str:
        return text_in(self._read_whole())

    def requests(self) -> list[tuple[str, str, object]]:
        """The id, name and arguments of each tool call."""
        return [
            (as_text(call.get("id")), as_text(one.get("name")), parsed(one.get("arguments")))
            for call in as_objects(self._read_whole().get("tool_calls"))
            for one in [as_object(call.get("function"))]
        ]

    def _read_whole(self) -> Object:
        """Slow for a long stream, so the usual tool call does without it."""
        if self._message is None and self._head is not None:
            reply = Reply(self._api, self._head)
            reply.feed(b"".join(self._chunks))
            self._message = as_object(reply.outcome(True).get("output"))
        return self._message or {}
