"""Whether a tool's result says that the tool failed. Every source is judged by this."""

import re
from typing import Any

from agents_devtools_collector.conversation.result_fields import fields_in
from agents_devtools_protocol.conversation import text_in
from agents_devtools_protocol.values import Object, as_object, as_text, decoded

FROM_RESULT = {"error_from": "result"}  # the attribute of a span whose verdict is from its text

_LONGEST_ERROR = 2_000
_EDGE = 300  # how many characters are read at each end of a text
_DEEPEST = 6  # wrappers around a result

_BEGINS_AS_AN_ERROR = re.compile(
    r"""\s*(?:❌\s*)?(?:
        <(?:tool_use_)?error> | \[(?i:(?:tool[ _])?error)[\]:] | Traceback\ \(most\ recent
        | (?:\w+\.)*(?:[A-Z]\w*)?(?:Error|Exception)(?::(?!\ (?i:\(?none|null)\)?$)|\(|$)
        | (?:\w+\.)*(?:exceptions|errors?|exc)\.[A-Z]\w*[:(]
        | (?:(?:\w+\.)+\w*|[A-Z][a-z]\w*)
          (?:Timeout|TimeoutExpired|NotFound|Denied|Refused|Exceeded|Failure):\ (?![\d.]+\w?$)
        | (?i:(?:tool|mcp|input\ validation|validation|unexpected|execution|fatal|api|http)[ _])?
          (?i:error|exception)
            (?: \s*(?::(?!\ (?i:\(?none|null)\)?$)|!|-\ |$) | \ -?\d{3,5}: | \ code:
              | \ (?:executing|calling|running|invoking|occurred|while|when|during|found)\b
              | \ (?!handling(?::|\ in\ ))(?:\w+ing|in|from)\b(?:[^\n.]|\.(?!\s)){0,200}?:\s )
        | An\ (?:unexpected\ )?(?:error|exception)\ (?:has\ )?occurred
        | (?i:tool\ (?:call\ |execution\ |\S+\ )?failed|failed\ to\ |fatal:\ )
        | (?i:(?:[a-z]+\ ){0,2}failed)(?::(?!\ \d+\b)|\ with\ (?:error|status))
        | (?i:(?:script|command|execution|request|operation)\ failed)[.!]?(?:\n|$)
        | Command\ .{1,250}\ (?:returned\ non-zero\ exit\ status|timed\ out\ after)\ -?\d
    )""",
    re.VERBOSE,
).match
# What a shell tool writes around a command's output, which may itself say anything.
_EXIT_TAG = re.compile(r"<(?:return|exit)_?code>\s*(-?\d{1,10})\s*</").search
_EXIT_LINE = re.compile(
    r"""^[\[(]?(?:error:\ )?
    (?: (?:exit|return)[ _]?(?:code|status)(?::\ ?|=|\ )
      | (?:(?:the\ )?(?:command|process|script)\ )?(?:exited|failed|finished|completed|succeeded)
        \ (?:with\ |\()(?:exit\ |return\ )?(?:code|status):?\ )
    (-?\d{1,10})(?:\.?[\])]?[.:]?|\ \([^\n]*\)|,\ std[^\n]*)\r?$""",
    re.VERBOSE | re.MULTILINE,
).finditer
_OUTPUT_BEGINS = re.compile(r"(?im)^(?:output:|stdout:|<output>|<stdout>)").search
_FRAME_LINES = 5

_EXIT_CODES = ("returncode", "return_code", "returnCode", "exit_code", "exitCode", "exit_status")
_SUCCESS_FLAGS = ("success", "ok", "succeeded", "successful", "Success")
_ERROR_FLAGS = ("isError", "is_error")
_FAILED, _SUCCEEDED = ("error", "failed", "failure", "fail"), ("ok", "success", "succeeded")
_NO_ERROR = ("", "none", "null", "false", "no", "ok", "n/a", "0")
_REASONS = ("error", "error_message", "errorMessage", "message", "reason", "detail")
_WRAPPERS = ("result", "output", "content", "response", "text")
_WRAPPING_TYPES = ("text", "input_text", "json", "tool", "tool_result")
_BESIDE_CONTENT = frozenset(
    {*_ERROR_FLAGS, "structuredContent", "structured_content", "meta", "_meta"}
)
_TELLING = frozenset({
    *_EXIT_CODES, *_SUCCESS_FLAGS, *_ERROR_FLAGS, *_WRAPPERS, "status", "error", "Error",
    "type", "role",
})  # fmt: skip
_TEXT_PARTS = re.compile(r"""\[\s*\{\s*["'](?:type|text)["']""").match


def failure_in(result: Object) -> str | None:
    """The error of a tool's message, by its `is_error` or else by what its `content` says."""
    content = result.get("content")
    is_data = isinstance(content, list) and not _are_parts(content)
    text = as_text(content) if is_data else text_in(result)
    error = _failure(text, _DEEPEST)
    if error is None and result.get("is_error") is True:
        error = text or "The tool failed"
    return error and error[:_LONGEST_ERROR]


def _failure(text: str, depth: int) -> str | None:
    if not (text := text.lstrip()) or not depth:
        return None
    if text[0] == '"':
        said = decoded(text)
        return _failure(text[1:] if said is text else as_text(said), depth - 1)
    if text[0] == "[" and _TEXT_PARTS(text):
        parts = decoded(text)
        return _failure(text_in({"content": parts}), depth - 1) if _are_parts(parts) else None
    if fields := fields_in(text):
        if error := _failure_of_fields(fields, text, depth):
            return error
        if text[0] == "{":
            return None
    if (code := _exit_code_around(text)) is not None:
        return _exit_error(code, _output_in(text)) if code else None
    return text if _BEGINS_AS_AN_ERROR(text[:_EDGE]) else None


def _are_parts(value: Any) -> bool:
    """Whether it is the content of a message, and not a list of records that have a `text`."""
    return isinstance(value, list) and all(
        isinstance(one, dict)
        and ("text" not in one or len(one) == 1 or one.get("type") in ("text", "input_text"))
        for one in value
    )


def _failure_of_fields(fields: Object, text: str, depth: int) -> str | None:
    """Only the members at the top count. Those further in describe the tool's data."""
    if _TELLING.isdisjoint(fields):
        return None
    # Codex's shell puts the exit code in `metadata`.
    holder = as_object(fields.get("metadata")) | fields if "output" in fields else fields
    code = next((holder[key] for key in _EXIT_CODES if type(holder.get(key)) is int), None)
    if code:
        said = (fields.get(key) for key in ("stderr", "error", "output", "stdout", "message"))
        return _exit_error(code, as_text(next(filter(None, said), "")))
    flags = [fields[key] for key in _SUCCESS_FLAGS if type(fields.get(key)) is bool]
    status = status.lower() if isinstance(status := fields.get("status"), str) else None
    is_fine = code == 0 or True in flags or status in _SUCCEEDED
    if (
        False in flags
        or status in _FAILED
        or any(fields.get(key) is True for key in _ERROR_FLAGS)
        or (not is_fine and _is_an_error(fields.get("error", fields.get("Error"))))
    ):
        return _reason(fields) or text
    return _failure(inner, depth - 1) if (inner := _unwrapped(fields)) else None


def _is_an_error(value: Any) -> bool:
    """A number is a measurement, such as that of a fit."""
    if isinstance(value, str):
        return value[:10].strip().lower() not in _NO_ERROR
    if isinstance(value, dict):
        return any(value.values())
    return value is True or (isinstance(value, list) and bool(value))


def _reason(fields: Object) -> str:
    said = (as_object(fields.get(key)).get("message") or fields.get(key) for key in _REASONS)
    reason = next((one for one in said if one and isinstance(one, str)), None)
    return reason or (text_in(fields) if isinstance(fields.get("content"), list) else "")


def _unwrapped(fields: Object) -> str:
    """The result inside the object that Gemini, MCP or a framework's message puts around it."""
    if fields.get("type", fields.get("role")) in _WRAPPING_TYPES:
        keys = [key for key in (*_WRAPPERS, "value", "data") if key in fields][:1]
    else:
        keys = [key for key in fields if key not in _BESIDE_CONTENT]
        keys = keys if len(keys) == 1 and keys[0] in _WRAPPERS else []
    return as_text(fields[keys[0]]) if keys else ""


def _exit_code_around(text: str) -> int | None:
    head = text[:_EDGE]
    tail = head if len(text) <= _EDGE else text[-_EDGE:].partition("\n")[2]
    head, tail = head.lower(), tail.lower()
    if not ("code" in head or "code" in tail or "status" in head or "status" in tail):
        return None
    if begins := _OUTPUT_BEGINS(head):
        head = head[: begins.start()]
    head = "\n".join(head.split("\n")[:_FRAME_LINES])
    tail = "\n".join(tail.rstrip().split("\n")[-_FRAME_LINES:])
    first, last = list(_EXIT_LINE(head))[:1], list(_EXIT_LINE(tail))[-1:]
    # A header is known by the output that it announces. Else the last word is the tool's own.
    found = _EXIT_TAG(head) or next(iter(first + last if begins else last + first), None)
    found = found or _EXIT_TAG(tail)
    return int(found[1]) if found else None


def _output_in(text: str) -> str:
    head, marker, output = text[: _EDGE + _LONGEST_ERROR].partition("Output:\n")
    return output if marker and len(head) < _EDGE else text[:_LONGEST_ERROR]


def _exit_error(code: int, output: str) -> str:
    label = f"Exit code {code}"
    return output if output.startswith(f"{label}\n") else f"{label}\n{output}".strip()
