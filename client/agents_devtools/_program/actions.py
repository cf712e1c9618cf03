"""Recognise a command that a reply spelled out, in its text or in a tool's arguments."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec import json

from agents_devtools._program import watching
from agents_devtools._program.ask import Ask
from agents_devtools._program.tool_call import ToolCall
from agents_devtools._tracing.span import enclosing_span
from agents_devtools_protocol.tool_result import COMMAND

_CODE_BLOCK = r"(?s)```[^\n`]*\n(.+?)\n?```"
_INTERPRETER = r"(?:.*[/\\])?(?:python[\d.]*|node|(?:ba|z)?sh)(?:\.exe)?"
_LONGEST_SCRIPT = 100_000


def tool_for(ask: Ask, line: str, words: list[str]) -> ToolCall | None:
    """The tool that this command is, if the reply has it in a tool's arguments or in its text."""
    spellings = [line, " ".join(words), *words[2:][-1:], _script_in(words)]
    spellings = [one.strip() for one in spellings if one.strip()]
    for call_id, name, arguments in ask.requests():
        is_due = ask.left.get(name, 0) > 0 or name in ask.marks.get("tools", ())  # or it would run
        if is_due and any(_runs(one, spellings) for one in _texts_in(arguments)):
            watching.take(ask, name)
            return ToolCall.started(ask, name, arguments, enclosing_span(), None, call_id, COMMAND)
    said = "" if ask.asked else ask.text()
    blocks = (one.strip() for one in re.findall(_CODE_BLOCK, said))
    command = next((one for one in spellings if _is_set_off(one, said)), None)
    if command := command or next((one for one in blocks if _runs(one, spellings)), None):
        ask.call._emitter.open_work.add("tools")
        if ask.tool_wait is not None:
            ask.tool_wait.open()
        given = {"command": command}
        return ToolCall.started(ask, "command", given, enclosing_span(), None, via=COMMAND)
    return None


def _texts_in(arguments: object) -> Iterator[str]:
    for value in arguments.values() if type(arguments) is dict else [arguments]:
        if type(value) is list and all(type(one) is str for one in value):
            yield " ".join(value)
        elif type(value) is str:
            yield value.strip()


def _runs(written: str, spellings: list[str]) -> bool:
    """The program may put something before a command, such as `cd /repo &&` or `timeout 30`."""
    wrapped = rf"(?:&&|;|\n|\btimeout \S+|-l?c) *['(]?{re.escape(written)}(?![\w./-])"
    return bool(written) and (
        written in spellings or (written in spellings[0] and bool(re.search(wrapped, spellings[0])))
    )


def _is_set_off(command: str, said: str) -> bool:
    """Whether it stands in the text as code does, and not as a few words of a sentence."""
    for one in (command, json.encode(command).decode()[1:-1]):
        if one in said and re.search(
            rf'(?m)(?:^|[`">\[:$]) *{re.escape(one)} *(?:$|[`"<\]])', said
        ):
            return True
    return False


def _script_in(words: list[str]) -> str:
    """The program may have put the reply's code in a file, to run it from there."""
    program, *rest = (words[0].split() if len(words) == 1 else words) or [""]
    path = next((one for one in rest if one[:1] != "-"), "")
    with suppress(OSError, ValueError):
        is_script = re.fullmatch(_INTERPRETER, program) and os.path.isfile(path)
        if is_script and os.path.getsize(path) < _LONGEST_SCRIPT:
            with open(path, encoding="utf-8") as file:
                return file.read()
    return ""
