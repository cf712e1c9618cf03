"""Recognise a side call that is given a conversation as one text, as for a title or a summary."""

import re
from itertools import islice

from agents_devtools_collector.conversation.calls import C, Call
from agents_devtools_collector.conversation.compaction import wrote
from agents_devtools_collector.conversation.messages import EXCERPT_START
from agents_devtools_collector.conversation.relations import have_same_instructions

_SPEAKER = re.compile(r"(?im)^(?:#+ (?:user|assistant)$|(?:user|human|assistant|ai):)")
_MESSAGES_READ, _FIRST_MESSAGES, _CALLS_TRIED = 200, 20, 16
_TELLING_TEXT = 20  # characters


def quotes_in(call: Call) -> list[str]:
    """The starts of the first messages of its transcript. Empty if it has none."""
    only = call.history.first
    if only is None or call.history.count > 1:
        return []
    text = only.excerpt[:EXCERPT_START].lstrip()
    if not _SPEAKER.match(text):
        return []
    if (only.characters or 0) > EXCERPT_START:  # its last line may be half of a label
        text = text[:-12] + text[-12:].partition("\n")[0]
    return [quote for one in _SPEAKER.split(text)[:3] if (quote := one.strip())]


def quoted_by(call: Call, quotes: list[str], candidates: list[C]) -> C | None:
    """The latest call whose messages those are."""
    is_telling = sum(map(len, quotes)) >= _TELLING_TEXT
    for one in sorted(candidates, key=lambda one: -one.started)[:_CALLS_TRIED]:
        is_before = one.reply is not None and one.started <= call.started and call.may_follow(one)
        is_near = one.id in (call.lineage or ()) or (is_telling and one.source == call.source)
        if is_before and is_near and not (one.is_in_mid_task or have_same_instructions(one, call)):
            said = [one.reply, *islice(reversed(one.history), _MESSAGES_READ)]
            texts = [message.excerpt.strip() for message in said if message]
            if all(any(_is_quote(quote, text) for text in texts) for quote in quotes):
                return one
    return None


def _is_quote(quote: str, text: str) -> bool:
    """A quote may be cut short, and other lines may follow the last one."""
    return text.startswith(quote) or quote.startswith(f"{text}\n")


def summarised_for(call: Call, side_calls: list[C]) -> C | None:
    """The last call of the conversation whose summary, by one of `side_calls`, `call` holds."""
    given = [one for one in islice(call.history, _FIRST_MESSAGES) if one.role == "user"]
    for side_call in reversed(side_calls[-_CALLS_TRIED:]):
        if (last := side_call.previous) and any(wrote(side_call, one) for one in given):
            while later := [one for one in last.followers if _comes_between(one, call)]:
                last = later[-1]
            is_open = last.reply and not last.is_in_mid_task and call.may_follow(last)
            return last if is_open and have_same_instructions(last, call) else None
    return None


def _comes_between(follower: Call, call: Call) -> bool:
    is_before = follower is not call and follower.started <= call.started
    return is_before and follower.relation != "side call"
