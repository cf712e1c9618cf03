"""What runs and replays read of a span's events."""

import re
from threading import Lock
from typing import Any

from cachetools import FIFOCache, cached
from msgspec import Raw, Struct, json

from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.values import as_object, as_text

_TRACE_ID = re.compile(r"[0-9a-f]{32}").fullmatch
_FORCES_A_TOOL = re.compile(rb'"(?:name|allowedFunctionNames|allowed_function_names)"').search
# Any other kind of tool than these is called by another name, or brings tools of its own.
_MAY_ADD_TOOLS = re.compile(
    rb'"type": ?"(?!(?:function|custom|object|string|number|integer|boolean|array|null)")'
    rb'|"(?:computerUse|computer_use|defer_loading)"'
).search


class Attributes(Struct, gc=False):
    response_id: Any = None
    tool_call_id: Any = None
    tools: Raw = Raw()


_attributes = json.Decoder(Attributes).decode


class Payload(Struct, rename="camel", gc=False):
    span_id: str = ""
    run_id: str | None = None
    parent_id: str | None = None
    kind: str | None = None
    name: Any = None
    conversation_id: Any = None
    follows: str | None = None
    asked_by: str | None = None  # the call whose reply asked for a tool that the client saw run
    root_id: str | None = None
    started_at: float | None = None
    launch: Any = None
    runtime: Any = None  # "node" from Node's hook, which does not see a plain function run
    guessed: bool = False  # `follows` is only the latest call of its process
    mid_task_only: bool = False  # the failure is not that of a run which had finished
    announced: bool = False
    remote_parent: bool | None = None
    from_wire: bool = False
    inferred: bool = False
    withdrawn: bool = False
    own_run_id: str | None = None
    api: str = ""
    status: Any = None
    error: Any = None
    stack: Any = None
    source: Any = None
    causes: Any = None
    waiting_for: Any = None
    duration_ms: float | None = None
    attributes: Raw = Raw()
    request: Raw = Raw()
    input: Raw = Raw()
    output: Raw = Raw()
    reply: Raw = Raw()

    @property
    def run(self) -> str:
        return self.run_id or self.span_id

    @property
    def is_outermost(self) -> bool:
        """A run id that the sender chose is its own way of grouping, which we leave alone."""
        return not self.parent_id and (self.run == self.span_id or bool(_TRACE_ID(self.run)))

    def read_attributes(self) -> Attributes:
        is_object = self.attributes and memoryview(self.attributes)[0] == ord("{")
        return _attributes(self.attributes) if is_object else Attributes()


read_payload = json.Decoder(Payload).decode


@cached(FIFOCache(64), key=lambda _request, names: bytes(names), lock=Lock())
def offered_by(request: dict[str, Raw], names: Raw) -> frozenset[str]:
    """The tools that its reply may ask for. None are given if it may load more, or group them."""
    listed = decode_json(names) if names else None
    is_known = isinstance(listed, list) and not _MAY_ADD_TOOLS(request.get("tools", b""))
    return frozenset(map(as_text, listed if is_known and listed else ()))


def forces_a_tool(request: dict[str, Raw]) -> bool:
    choice = request.get("tool_choice") or request.get("function_call")
    if config := request.get("toolConfig") or request.get("tool_config"):
        choice = Raw(json.encode(as_object(decode_json(config)) | {"tools": None}))
    return bool(choice and _FORCES_A_TOOL(choice) and b"allowed_tools" not in bytes(choice))
