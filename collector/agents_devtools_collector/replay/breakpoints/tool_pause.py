"""A held tool."""

import json

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.replay.breakpoints.edits import Edit
from agents_devtools_collector.replay.breakpoints.pause import Command, Pause
from agents_devtools_protocol.tool_result import Question
from agents_devtools_protocol.values import Object

_CHOICES = ("run", "result", "error")


class ToolPause(Pause):
    def __init__(self, question: Question, outcome: Object | None, about: Object) -> None:
        """`outcome` is the `recorded` one, or the tool's `own` error, with that as its id."""
        self._outcomes = [outcome] if outcome else []
        arguments = {} if question.input is None else question.input
        own = {"kind": "tool", "name": question.name}
        super().__init__(arguments if isinstance(arguments, dict) else None, own | about)
        self.about["input"] = None if isinstance(arguments, dict) else arguments

    def state(self) -> Object:
        return super().state() | {"choices": _CHOICES, "replies": self._outcomes}

    def check(self, command: Command, edit: Edit | None) -> None:
        if edit and not self.about["canEdit"]:
            raise InputError("This tool's arguments cannot be edited.")
        if edit and (gone := [name for name in edit.old if name not in edit.new]):
            raise InputError(f"The argument {gone[0]} cannot be removed. Give it another value.")
        offered = [*_CHOICES, *(one["id"] for one in self._outcomes if not one.get("isOnlyShown"))]
        if command.do == "try" or (command.do != "edit" and command.give not in offered):
            raise InputError(f"A tool gets one of these: {', '.join(offered)}.")
        if command.do != "edit" and command.give == "result":
            try:
                json.loads(command.text)
            except ValueError as error:
                raise InputError(f"The result is not valid JSON: {error}.") from None
