"""A model call as the program sees it: where it was made, and which tools its reply asks for."""

import sys
from _weakref import ReferenceType
from time import monotonic, perf_counter
from types import FunctionType

from agents_devtools._program.tool_wait import ToolWait
from agents_devtools._stacks.frames import instructions_from
from agents_devtools._stacks.holders import Holder
from agents_devtools._tracing.span import Span, tool_at
from agents_devtools_protocol.conversation import text_in
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text, parsed
from agents_devtools_protocol.wire.asked import Asked, AskedTools, may_ask
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.reply import Reply


def root_of(span: Span) -> Span:
    while span._outer is not None:
        span = span._outer
    return span


class Ask:
    """Open from the call until the next call of the same work, or until that work has ended."""

    # Most calls never change these.
    is_open = True
    has_call_failed = False
    is_cut_short = False  # by Ctrl-C, in the call or in a tool
    has_acted = False  # whether a tool or a command was seen to run
    has_tool_failed = False  # whether the latest of them failed
    marks: Object = {}  # noqa: RUF012 - what a replay said of the call; never changed
    earlier_parts: "tuple[Ask, ...]" = ()  # calls with tools to run, whose reply this one finishes
    held_ahead = 0  # under `--break`, how many of its tools the relay was told of before their turn
    head: Head | None = None
    tools: AskedTools | None = None
    _taken = 0
    _message: Object | None = None

    def __init__(
        self, call: Span, call_id: str, api: str, holder: Holder, tool_wait: ToolWait | None
    ) -> None:
        self.call, self.call_id, self.holder, self.tool_wait = call, call_id, holder, tool_wait
        self.root = root_of(call)
        self.root_began = self.root._started or perf_counter()
        self.tool = call._outer and tool_at(call._outer)  # the one that runs this sub-agent
        self.stack = instructions_from(sys._getframe(2))
        self.active_at = monotonic()
        self.asked: list[Asked] = []
        self.left: dict[str, int] = {}  # how many calls of each tool are still to come
        self.entered: list[str] = []
        self.sites: list[object] = []  # in a replay, where each was called from
        self.functions: dict[str, list[ReferenceType[FunctionType]]] = {}
        self.doubted: list[str] = []  # tools whose functions may only share their names
        self.chunks: list[bytes] = []
        self._api = api

    def more_tools(self, is_whole: bool) -> list[Asked]:
        """The tools that the new chunks ask for. Raises if the reply cannot be read."""
        head, self.head = self.head, None  # if this raises, the reply is not read again
        if head is None:
            return []
        new, self._taken = b"".join(self.chunks[self._taken :]), len(self.chunks)
        asked = []
        if self.tools is not None or may_ask(head, new):
            self.tools = self.tools or AskedTools(head)
            asked = self.tools.feed(new) + (self.tools.finish() if is_whole else [])
        self.head, self._message = head, None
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
        """The reply's message. This is slow for a long stream, so the usual tool call avoids it."""
        if self._message is None and self.head is not None:
            reply = Reply(self._api, self.head)
            reply.feed(b"".join(self.chunks))
            self._message = as_object(reply.outcome(True).get("output"))
        return self._message or {}
