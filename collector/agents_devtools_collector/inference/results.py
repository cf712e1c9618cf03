"""Which message answers which tool request, and whether it tells of a failure."""

import re
from collections.abc import Iterator

from agents_devtools_collector.inference.calls import ToolRequest
from agents_devtools_collector.inference.messages import text_in
from agents_devtools_protocol.values import Object, as_object, as_text, parsed

_LONGEST_ERROR = 2_000
_OBSERVATION = re.compile(r"\s*(?:Call id: \S+\s*(?:Observation:\s*)?|Observation:\s*)")
_BEGINS_AS_AN_ERROR = re.compile(
    r"""\s*(?:❌\s*)?(?:
        <(?:tool_use_)?error> | \[(?i:(?:tool[ _])?error)[\]:] | Traceback\ \(most\ recent
        | (?:\w+\.)*(?:[A-Z]\w*)?(?:Error|Exception)(?:[:(]|$)
        | (?i:(?:tool|mcp|input\ validation|validation|unexpected|execution)[ _])?
          (?i:error|exception)
            (?: \s*(?:[:!]|-\ |$) | \ -?\d{3,5}: | \ code:
              | \ (?:executing|calling|running|invoking|occurred|while|when|during|found)\b
              | \ (?!handling(?::|\ in\ ))(?:\w+ing|in|from)\b[^\n.]{0,80}: )
        | An\ (?:unexpected\ )?(?:error|exception)\ (?:has\ )?occurred
        | (?i:tool\ (?:call\ |execution\ |\S+\ )?failed|failed\ to\ |failed:)
    )""",
    re.VERBOSE,
).match
_PYTHON_DICTIONARY = re.compile(r"\{'error': ['\"{]").match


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


def failure_in(result: Object) -> str | None:
    text = text_in(result)
    if result.get("is_error") is True or _tells_of_failure(text):
        said = as_object(parsed(text)).get("error") if len(text) < _LONGEST_ERROR else None
        said = as_object(said).get("message") or said
        return (said if isinstance(said, str) else text)[:_LONGEST_ERROR] or "The tool failed"
    return None


def _tells_of_failure(text: str) -> bool:
    if not text.startswith("{") or len(text) > 10 * _LONGEST_ERROR:
        return bool(_BEGINS_AS_AN_ERROR(text[:300].removeprefix('"')))
    fields = as_object(parsed(text))
    if len(fields) == 1 and fields.keys() <= {"result", "output", "content", "response"}:
        return _tells_of_failure(as_text(next(iter(fields.values()))))  # Gemini needs an object
    error = fields.get("error")
    is_message = error is True or (bool(error) and isinstance(error, str | dict))
    is_negative = any(fields.get(key) is False for key in ("ok", "success"))
    return (
        bool(_PYTHON_DICTIONARY(text))
        or any(fields.get(key) is True for key in ("isError", "is_error"))
        or (is_message and (is_negative or next(iter(fields)) == "error"))
        or next(iter(fields.items()), None) == ("status", "error")
    )
