"""Which message answers which tool request."""

import re
from collections.abc import Iterator

from agents_devtools_collector.conversation.calls import ToolRequest
from agents_devtools_protocol.conversation import text_in
from agents_devtools_protocol.values import Object

_OBSERVATION = re.compile(r"\s*(?:Call id: \S+\s*(?:Observation:\s*)?|Observation:\s*)")


def is_observation(message: Object) -> bool:
    """A tool's result in a user's message, as a loop without tool calls sends it."""
    return message["role"] == "user" and bool(_OBSERVATION.match(text_in(message)))


def paired(requests: list[ToolRequest], new: list[Object]) -> Iterator[tuple[ToolRequest, Object]]:
    """By id, else by name, else in order."""
    results = [message for message in new if message["role"] == "tool"]
    if not results and (observed := next(filter(is_observation, new), None)):
        content = _OBSERVATION.sub("", text_in(observed), 1) if len(requests) == 1 else None
        yield from ((request, {"content": content}) for request in requests)
        return
    left, unplaced = list(requests), []
    for result in results:
        call_id = result.get("tool_call_id")
        if request := next((one for one in left if call_id and one.id == call_id), None):
            left.remove(request)
            yield request, result
        else:
            unplaced.append(result)
    for result in unplaced:
        name = result.get("name")
        if request := next((one for one in left if not name or one.name == name), None):
            left.remove(request)
            yield request, result
