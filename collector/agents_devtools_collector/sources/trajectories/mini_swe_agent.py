"""A trajectory of mini-swe-agent: its messages, with the provider's whole reply in their `extra`.

Commands are written as text or, from version 2, also as tool calls.
"""

import re

from agents_devtools_collector.conversation.messages import ToolCall, tool_calls_in
from agents_devtools_collector.sources.trajectories.builder import Builder, command, number
from agents_devtools_collector.sources.transcripts.steps import Thread, id_of
from agents_devtools_collector.sources.whole_messages import read_response
from agents_devtools_collector.store.entries import Fields, has_shape, to_milliseconds
from agents_devtools_protocol.conversation import read_messages, text_in
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text, known

_BLOCKS = re.compile(
    r"(?s)```(?:bash|mswea_bash_command)\s*\n(.*?)(?:\n```|\Z)"
    r"|<(?:bash_code|mswea_bash_command)>(.*?)(?:</(?:bash_code|mswea_bash_command)>|\Z)"
).findall
_SUBMITS = re.compile(r"COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT|MINI_SWE_AGENT_FINAL_OUTPUT").search
_NEW_TASK = "The user added a new task: "
_NOT_RUN = ("Command not executed", "Commands not executed", "Interrupted by user")
_STATUSES = {"Submitted": "ok", "": "unknown", "KeyboardInterrupt": "cancelled"}


def recognises(fields: Fields) -> bool:
    is_named = bytes(fields.get("trajectory_format", b"")).startswith(b'"mini-swe-agent')
    return has_shape(fields, messages=list) and (
        is_named or (has_shape(fields, info=dict) and b'"exit_status"' in bytes(fields["info"]))
    )


def wrote(messages: list[Object]) -> bool:
    """Whether a bare list of messages is its own, as the first versions saved them."""
    return any(
        "actions" in _extra(one)
        or (one.get("role") == "user" and text_in(one).startswith("<returncode>"))
        for one in messages
    )


def read(document: Object, name: str) -> list[Thread]:
    items, info = as_objects(document["messages"]), as_object(document.get("info"))
    out = Builder(id_of(document), "mini-swe-agent", name, [])
    model = as_object(as_object(info.get("config")).get("model")).get("model_name")
    # Version 2 does not time the task, so when the first call began is not known.
    out.now, began = next(filter(None, map(_time, items)), None), None
    reading = _Reading(out, as_text(model) or None)
    for item in items:
        out.now = max(at, out.now or at) if (at := _time(item)) else out.now
        reading.add(item, began if at else None)
        began = at
    reading.close_commands(as_text(info.get("submission")))
    ending = as_text(info.get("exit_status") or reading.exit_status)
    status = _STATUSES.get(ending, "error")
    cost = number(as_object(info.get("model_stats")).get("instance_cost"))
    fields = {
        "output": info.get("submission") or None,
        "costUsd": None if out.runs else cost or None,
        "timed": False if items and not _time(items[0]) else None,
    }
    cause = as_text(_extra(items[-1]).get("exception_str")) if items else ""
    error = f"It ended with {ending}: {cause}".removesuffix(": ")
    out.end(status, error if status == "error" else None, fields)
    out.thread.lacks.append("call_starts" if out.now else "times")
    if not reading.has_usage:
        out.thread.lacks.append("call_usage" if cost else "usage")
    return [out.thread]


class _Reading:
    def __init__(self, out: Builder, model: str | None) -> None:
        self.exit_status = ""
        self.has_usage = False
        self._out, self._model = out, model
        self._has_task = False
        self._commands: list[ToolCall] = []  # that wait for their output

    def add(self, item: Object, began: float | None) -> None:
        out, extra = self._out, _extra(item)
        if item.get("role") == "exit":
            self.close_commands(text_in(item))
            self.exit_status = as_text(extra.get("exit_status"))
        elif item.get("role") == "assistant" or item.get("object") == "response":
            self.close_commands()
            fields = read_response(extra.get("response", item)) or {}
            if "role" in item:
                fields["output"] = _message(item)
            self._call(fields, extra, began)
            self._commands = _commands_in(fields.get("output"), extra)
        else:
            if "response" in extra:  # a reply in the wrong format is billed, and then left out
                kept = [*out.history]
                self._call(read_response(extra["response"]) or {}, extra, None)
                out.replace_history(kept)
            self._given(_message(item), extra, began)

    def close_commands(self, submission: str = "") -> None:
        """The command that submits ends the program, and gets no message."""
        for call in self._commands:
            self._tool(call, {"content": submission} if _SUBMITS(call.arguments) else None, {})
        self._commands = []

    def _call(self, fields: Object, extra: Object, began: float | None) -> None:
        self.has_usage |= "inputTokens" in fields
        cost = known({"costUsd": number(extra.get("cost")) or None})
        self._out.call({"model": self._model} | fields | cost, began)

    def _given(self, message: Object, extra: Object, began: float | None) -> None:
        text = text_in(message)
        if text.startswith(_NEW_TASK):
            self.close_commands()
            self._out.end("ok")
            self._has_task, self.exit_status = False, ""
        elif self._commands:
            self._answer(self._commands.pop(0), text, extra, began)
        is_prompt = message["role"] == "user" and not self._has_task
        self._has_task |= is_prompt
        self._out.add_input(message, is_prompt=is_prompt)
        if "actions" in extra:  # a person typed them
            self._commands = _commands_in(None, extra)

    def _answer(self, call: ToolCall, text: str, extra: Object, began: float | None) -> None:
        if text.startswith(_NOT_RUN) or extra.get("exception_info") == "action was not executed":
            self._tool(call, None, {"status": "ok" if _SUBMITS(call.arguments) else "cancelled"})
        elif "returncode" in extra:
            said = {"output": extra.get("raw_output"), "error": extra.get("exception_info") or None}
            result = as_text(known(said) | {"returncode": int(number(extra["returncode"]) or 0)})
            # The outputs of one reply's commands are stamped together, after the last.
            is_alone = self._out.history[-1]["role"] != "tool" and not self._commands
            output = {"output": extra.get("raw_output", text)}
            self._tool(call, {"content": result}, output, began if is_alone else None)
        else:
            is_late = text.startswith("The last command <command>") and "timed out" in text
            self._tool(call, {"content": text, "is_error": is_late}, {}, began)

    def _tool(
        self, call: ToolCall, result: Object | None, ending: Object, began: float | None = None
    ) -> None:
        self._out.tool(call, result, ending, began)
        has_submitted = _SUBMITS(call.arguments) and "<returncode>" not in as_text(result)
        self.exit_status = "Submitted" if has_submitted else ""


def _commands_in(reply: Object | None, extra: Object) -> list[ToolCall]:
    if reply and (calls := tool_calls_in(reply)):
        return list(calls)
    if "actions" in extra:
        return [command(one.get("command")) for one in as_objects(extra["actions"])]
    blocks = _BLOCKS(text_in(reply or {}))
    return [command("".join(blocks[0]))] if len(blocks) == 1 else []  # else none is run


def _message(item: Object) -> Object:
    return read_messages([{key: one for key, one in item.items() if key != "extra"}])[-1]


def _extra(item: Object) -> Object:
    return as_object(item.get("extra"))


def _time(item: Object) -> float | None:
    return to_milliseconds(item.get("timestamp", _extra(item).get("timestamp")))
