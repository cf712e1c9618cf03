"""Whether two requests come from the same agent, whatever its task is."""

import re
from functools import lru_cache

from agents_devtools_collector.replay.requests import Item, Request
from agents_devtools_protocol.wire.history import SYSTEM_NAMES

_TOOLS = ("tools", "functions", "toolConfig")
_WORDS = re.compile(rb"[^\W\d]+|[\x80-\xff]{1,3}").findall
_SYNTAX = frozenset(
    b"role system developer content parts type text cache_control ephemeral".split()
)
_TEMPLATE = 16  # characters at the start of a task


def are_of_one_agent(one: Request, other: Request) -> bool:
    """Whether they offer the same tools or, if they offer none, have much the same prompt."""
    if (tools := _tools_of(one)) != _tools_of(other):
        return False
    ours, theirs = _instructions(one), _instructions(other)
    is_alike = ours == theirs or 2 * len(ours & theirs) > len(ours | theirs)
    return bool(tools) or is_alike or _task(one) == _task(other)


def _tools_of(request: Request) -> list[int | None]:
    offered = filter(None, map(request.members.get, _TOOLS))
    return [one.loose for one in offered if one.text not in (b"[]", b"null")]


def _instructions(request: Request) -> set[bytes]:
    items = [*filter(None, map(request.members.get, SYSTEM_NAMES))]
    items += [one for one in request.history[:1] if any(m.role == "system" for m in one.messages)]
    return set().union(*map(_words_of, items))


@lru_cache(64)
def _words_of(item: Item) -> frozenset[bytes]:
    return frozenset(_WORDS(item.text)) - _SYNTAX


def _task(request: Request) -> str:
    return next((one.excerpt[:_TEMPLATE] for one in request.messages() if one.role == "user"), "")
