"""What a replay needs to answer in a tool's place. It is the `reply` of the tool's span."""

from typing import Any

from msgspec import Raw, Struct

from agents_devtools_protocol.hold import Hold

# Where a tool's call was seen, unless a framework showed it: then `via` is the integration's name.
FUNCTION, COMMAND, TRACE = "function", "command", "trace"
NOTHING = Raw()  # only this very object is left out of the JSON


class ToolResult(Struct, rename="camel", omit_defaults=True, gc=False):
    """With only `via`, the framework ended the call before the tool's body began."""

    via: str
    tool: str | None = None  # its name, if the span has another
    asked_by: str | None = None  # the model call, if the span does not say
    # One of these tells how it ended.
    is_output: bool = False  # it returned the span's `output`
    value: Raw = NOTHING  # plain JSON
    typed: Raw = NOTHING  # with the names of its types
    raised: Raw = NOTHING
    cancelled_after: float | None = None  # seconds
    lost: str | None = None  # why it cannot be rebuilt
    hands_off: bool = False  # it only steers its framework, so a replay runs it

    @property
    def can_be_served(self) -> bool:
        has_ended = self.is_output or self.value or self.typed or self.raised
        return bool(has_ended) or self.cancelled_after is not None


class Question(Struct):
    """What the client asks the relay before a tool."""

    name: str
    via: str = ""
    input: Any = None
    id: str | None = None  # of the tool call
    call: int | None = None  # the recorded call that asked for it
    is_new: bool = False  # a live call did
    trouble: str | None = None  # why the client has stopped before it
    # For `--break`.
    follows: int | None = None  # the `number` in the marks of the call that asked for it
    is_ahead: bool = False  # it is yet to be called, and could not wait then
    error: str | None = None  # it has run, and raised this


class Verdict(Struct):
    may_run: bool = False
    result: ToolResult | None = None
    text: str = ""  # of the error, if it gets nothing else
    # For `--break`.
    hold: Hold | None = None
    arguments: dict[str, Any] = {}  # those that were edited
    is_given: bool = False  # the user typed its `result`, which is a plain `value`
    error: str | None = None  # it is to raise one with this message
    stops_on_error: bool = False  # ask again if it raises
    goes_on: bool = False  # what it has raised stands
    marks: dict[str, Any] = {}  # attributes for its span
