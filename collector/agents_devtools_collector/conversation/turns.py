"""What the messages since a reply mean: the results of its tools, or a new turn of the user's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Protocol, TypeVar

from agents_devtools_collector.conversation.messages import Message
from agents_devtools_protocol.conversation import text_in
from agents_devtools_protocol.values import Object

_LABELS = re.compile(r"(?i)\s*(?:Call id: \S+\s*)?(?:Observations?:\s*)?")
_ACKNOWLEDGES = re.compile(r"(?i)(?:ok|okay|understood|got it|noted|acknowledged)\b").match
_LONGEST_ACKNOWLEDGEMENT = 200  # characters


class _Request(Protocol):
    id: str
    name: str


R = TypeVar("R", bound=_Request)


def between_replies(messages: Sequence[Message]) -> list[list[Message]]:
    """There is more than one list if a call is missing, or if the program added a reply."""
    groups = groupby(messages, lambda one: one.role == "assistant")
    return [list(group) for is_reply, group in groups if not is_reply]


def is_acknowledgement(message: Message) -> bool:
    """A program that adds a message, as of files, often makes up such a reply to keep the turns."""
    is_short = (message.characters or 0) <= _LONGEST_ACKNOWLEDGEMENT and not message.tools
    return message.role == "assistant" and is_short and bool(_ACKNOWLEDGES(message.excerpt))


def without_insertions(latest_first: Iterable[Message]) -> Iterator[Message]:
    """Leave out system messages, and the user's messages that got only an acknowledgement."""
    is_inserted = has_begun = False
    for one in latest_first:
        if one.role != "user":  # at the very end, it is the start of the reply that is asked for
            is_inserted = has_begun and is_acknowledgement(one)
        if one.role != "system" and not (is_inserted and one.role == "user"):
            has_begun = True
            yield one


def begins_turn(new: Sequence[Message], has_results: bool = True) -> bool:
    """Beside results, a user's message is the program's own, such as a reminder or a screenshot.
    `has_results` is false where results are made up, as after structured output."""
    own = list(without_insertions(reversed(new)))[::-1]
    return any(
        any(one.role == "user" and not one.is_result for one in group)
        and not (has_results and any(one.is_result for one in group))
        for group in between_replies(own)
    )


def paired(requests: Sequence[R], results: list[Object]) -> Iterator[tuple[R, Object]]:
    """Each request with its result: by id, else by name, else in order."""
    if results and all(one["role"] != "tool" for one in results):  # one message has them all
        content = _LABELS.sub("", text_in(results[0]), 1) if len(requests) == 1 else None
        yield from ((request, {"content": content}) for request in requests)
        return
    left, unplaced = list(requests), []
    for result in (one for one in results if one["role"] == "tool"):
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
