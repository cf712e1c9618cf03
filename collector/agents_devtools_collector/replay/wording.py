"""Say how a request differs from a recorded one, in the words of whoever wrote the agent."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from agents_devtools_collector.conversation.diff import Difference, aligned
from agents_devtools_collector.conversation.history import with_tool_names
from agents_devtools_collector.conversation.messages import Message
from agents_devtools_collector.conversation.text_diff import excerpts
from agents_devtools_collector.replay.redacted import visible_differences
from agents_devtools_collector.replay.requests import Item, Request, contents_in
from agents_devtools_protocol.values import as_text
from agents_devtools_protocol.wire.history import PROMPT_NAMES, SYSTEM_NAMES, history_name
from agents_devtools_protocol.wire.tools import name_of, offered_in

_MOST_FOR_A_PART = 3
_MEMBERS = (
    dict.fromkeys(SYSTEM_NAMES, "the system prompt")
    | dict.fromkeys((*PROMPT_NAMES, "input", "contents"), "the prompt")
    | {"model": "the model"}
)
_ROLES = {
    "system": "the system prompt",
    "user": "the user's message",
    "assistant": "the model's earlier reply",
}
_LEADS_TO_TEXT = re.compile(r"(?:\[\d+\]|\.(?:content|parts|text|output))*").fullmatch
_SIGNS = str.maketrans({"\n": "↵", "\r": "␍", "\t": "⇥"})


def changes(recorded: Request, asked: Request) -> Iterator[tuple[object, list[str]]]:
    """For each part that differs: what tells it from other such parts, and how it differs."""
    if recorded == asked:
        return
    if recorded.ending != asked.ending:
        yield "path", [_in_words("the URL's path", Difference("", recorded.ending, asked.ending))]
    for name in recorded.members | asked.members:
        if (old := recorded.members.get(name)) is not (new := asked.members.get(name)):
            yield (old, new), _few(_of_member(name, old and old.value, new and new.value))
    sides = list(enumerate(recorded.history)), list(enumerate(asked.history))
    # A message that comes or goes must not shift the others.
    keys = (lambda one: one[1].loose), (lambda one: one[1].loose is None)
    tools: dict[Message, str | None] = {}
    for left, right in aligned(*sides, *keys):
        if (old := left and left[1]) is not (new := right and right[1]):
            tools = tools or dict(with_tool_names([*recorded.messages(), *asked.messages()]))
            path = f"{history_name(asked.api)}[{(right or left or (0,))[0]}]"
            yield (old, new), _few(_of_item(asked.api, path, old, new, tools))


def _few(sentences: Iterator[str]) -> list[str]:
    return list(islice(sentences, _MOST_FOR_A_PART))


def _of_member(name: str, old: Any, new: Any) -> Iterator[str]:
    before, after = ({name_of(one): one for one in offered_in({name: side})} for side in (old, new))
    if before != after:
        for tool in before | after:
            if tool not in before or tool not in after:
                yield f"the tool {tool} is {'now' if tool in after else 'no longer'} offered"
                continue
            for found in visible_differences(before[tool], after[tool]):
                part = found.path.removeprefix(".function").lstrip(".")
                yield _in_words(f"the {part} of the tool {tool}", found)
    elif list(before) != list(after):
        yield "the tools are offered in another order"
    else:
        for found in visible_differences(old, new):
            subject = _MEMBERS.get(name, f"the setting {name}{found.path}")
            is_plain = name not in _MEMBERS or _LEADS_TO_TEXT(found.path)
            yield _in_words(
                subject if is_plain else f"the field {name}{found.path} of {subject}", found
            )


def _of_item(
    api: str, path: str, old: Item | None, new: Item | None, tools: dict[Message, str | None]
) -> Iterator[str]:
    """An item of a history may hold several messages, such as the results of two tools."""
    found = list(islice(visible_differences(old and old.value, new and new.value), 20))
    before, after = (
        list(zip(one.messages, contents_in(api, one.value), strict=False)) if one and found else []
        for one in (old, new)
    )
    is_told = False
    keys = (lambda one: (one[0].role, one[1].text)), (lambda one: one[0].role)
    for left, right in aligned(before, after, *keys):
        message = (right or left or before[0])[0]
        for one in visible_differences(left and left[1].text, right and right[1].text):
            is_told = True
            yield _in_words(_name_of(message, tools), one)
    # The texts are the same, so it is an id, a cache marker or the like.
    subject = _name_of((after or before)[0][0], tools) if after or before else "a message"
    for one in () if is_told else found:
        yield _in_words(f"the field {path}{one.path} of {subject}", one)


def _name_of(message: Message, tools: dict[Message, str | None]) -> str:
    if message.is_media:
        return f"the attached {message.name}"
    if message.is_result:
        return (
            f"the result of the tool {name}" if (name := tools.get(message)) else "a tool's result"
        )
    return _ROLES.get(message.role, "a message")


def _in_words(subject: str, difference: Difference) -> str:
    """An SDK shows its error as a repr, which would put a backslash before a straight quote."""
    _, recorded, asked = difference
    before, after = (
        f"“{one.translate(_SIGNS)}”" for one in excerpts(as_text(recorded), as_text(asked))
    )
    if recorded is None:
        return f"{subject} is new: {after}"
    if asked is None:
        return f"{subject} is gone: {before}"
    return f"{subject} was {before}, and is now {after}"
