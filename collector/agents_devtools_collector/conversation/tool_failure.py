"""Whether a tool's result tells of a failure."""

import re

from agents_devtools_protocol.conversation import text_in
from agents_devtools_protocol.values import Object, as_object, as_text, parsed

_LONGEST_ERROR = 2_000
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
