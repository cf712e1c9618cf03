"""How well an earlier call fits a reply in the history of a later one."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from agents_devtools_collector.conversation.calls import Call
from agents_devtools_collector.conversation.history import EMPTY, History
from agents_devtools_collector.conversation.messages import Message

UNIQUE_ID = 12  # characters; a shorter id may only count the calls of one reply
CLOCK_SKEW = 1_000  # milliseconds

_MESSAGES_READ, _MESSAGES_COMPARED = 500, 16
_TELLING_TEXT, _UNIQUE_TEXT = 12, 200  # characters
# Looking for these first is ten times as fast as the pattern.
_SUMMARY_WORDS = (
    "summar", "so far", "compact", "earlier", "previous", "prior", "progress",
    "notes", "recap", "摘要", "总结", "요약",
)  # fmt: skip
_SUMMARY = re.compile(
    r"""^\W*(?:summary|notes|progress|recap|previously|so\ far|摘要|总结|요약)\b
    | <summary | compact(?:ed|ion) | (?:conversation|context|history)\ summar
    | summary\ of\ (?:\w+\ )?(?:earl|prev|prior|conv|work|progress|step|what|chat|hist|sess|think)
    | (?:summary|progress|work|conversation|done|notes|findings|happened|know)\W+so\ far
    | (?:earlier|previous|prior)\ (?:conversation|context|messages|steps|work|session)
    | (?:对话|历史|之前|此前).{0,6}(?:摘要|总结) | 대화.{0,4}요약""",
    re.VERBOSE,
).search


class Anchor(NamedTuple):
    """A reply in a history, with what stands before and after it."""

    reply: Message
    history: History
    place: int
    fingerprint: int  # of the messages before it
    after: list[Message]

    def before(self) -> list[Message]:
        """The nearest first."""
        start = len(self.after) + 1
        return list(islice(reversed(self.history), start, start + _MESSAGES_COMPARED))


def anchors_in(history: History) -> Iterator[Anchor]:
    """The latest first."""
    after: list[Message] = []
    fingerprint, place = history.fingerprint, history.count
    for message in islice(reversed(history), _MESSAGES_READ):
        fingerprint -= place * message.loose
        place -= 1
        if message.role == "assistant" and not message.is_media:
            yield Anchor(message, history, place, fingerprint, after[::-1])
        after.append(message)


class Fit(NamedTuple):
    """A better fit compares as greater. The whole history counts before any single message."""

    has_same_id: bool
    has_same_reply: bool
    is_complete: bool  # the earlier call sent all that stands before the reply, in that order
    is_consistent: bool  # nothing stands before the reply that the earlier call cannot explain
    has_same_ids: bool  # in the messages that agree, from the reply backwards
    has_same_results: bool
    agreeing: int  # how many do
    is_in_time: bool
    has_same_scope: bool
    has_same_source: bool
    is_next_in_thread: bool
    is_in_thread: bool
    is_free: bool
    is_whole: bool  # the earlier call sent that, and nothing else
    ended: float

    def is_beyond_doubt(self, reply: Message) -> bool:
        has_its_ids = self.has_same_ids and (self.has_same_id or not any(reply.ids))
        return self.is_whole and self.is_free and self.has_same_reply and has_its_ids


def fit(
    call: Call, anchor: Anchor, before: list[Message], earlier: Call, is_canned: bool
) -> Fit | None:
    """None if they are not to be joined. A reply `is_canned` if several calls gave it or its id."""
    if earlier.ended is None or earlier is call or are_apart(earlier, call):
        return None
    reply, own, sent = anchor.reply, earlier.reply, earlier.history
    asked = set(filter(None, own.ids)) if own and own.tools else set()
    same_id = bool(reply.ids) and reply.ids[0] in asked
    same_reply = own is not None and own.loose == reply.loose
    is_whole = sent is not None and sent.fingerprint == anchor.fingerprint
    if not (same_id or same_reply or is_whole):
        return None
    # Only another process can have another clock.
    if (
        earlier.started > call.started + CLOCK_SKEW
        and earlier.source == call.source
        and not is_whole
    ):
        return None
    in_thread, is_free = earlier.id in (call.lineage or ()), not is_taken(earlier, call)
    same_source = earlier.source == call.source
    same_scope = call.scope is not None and call.scope == earlier.scope
    is_in_time = earlier.ended <= call.started + CLOCK_SKEW
    theirs = list(islice(reversed(sent or EMPTY), _MESSAGES_COMPARED * 2))
    # Programs shorten old results, so any two results agree.
    pairs = list(takewhile(lambda pair: _agree(*pair), zip(before, theirs, strict=False)))
    equal = sum(a.loose == b.loose for a, b in pairs)
    is_consistent = is_whole or _is_consistent(before, sent, theirs)
    if (
        same_id
        and own
        and {*reply.tools} <= {*own.tools}
        and not is_canned
        and _has_own_id(reply, before)
    ):
        is_enough = True
    elif is_whole:  # the program may have changed the reply
        is_trusted = in_thread or same_scope or own is None
        is_enough = same_id or same_reply or (same_source and is_free and is_trusted)
    elif (is_consistent and equal) or (in_thread and (same_id or sent is None)):
        is_enough = True
    else:
        # Examples in a prompt are the model's messages too, and then the earlier call had them.
        prior = next((one.loose for one in theirs if one.role == "assistant"), None)
        is_news = (
            same_reply and prior != reply.loose and (same_id or not (asked and any(reply.ids)))
        )
        is_near = in_thread or same_scope or (same_source and bool(reply.tools or not before))
        length = _TELLING_TEXT if reply.tools else (reply.characters or 0)
        is_own = not is_canned or (is_consistent and bool(before)) or (in_thread and is_free)
        is_enough = is_news and is_own and length >= (_TELLING_TEXT if is_near else _UNIQUE_TEXT)
    if not is_enough:
        return None
    first, their_first = anchor.history.first, sent and sent.first
    has_task = first and their_first and first.loose == their_first.loose
    # A sliding window may keep the task, and drop what follows it.
    is_complete = is_whole or bool(
        has_task and len(pairs) >= max(min(anchor.place - 1, len(before)), 1)
    )
    return Fit(
        same_id, same_reply, is_complete, is_consistent, all(a.ids == b.ids for a, b in pairs),
        equal == len(pairs) and is_complete, 0 if is_complete else len(pairs),
        is_in_time, same_scope, same_source, in_thread and is_free, in_thread, is_free, is_whole,
        earlier.ended,
    )  # fmt: skip


def _has_own_id(reply: Message, before: list[Message]) -> bool:
    """Some models use even a long id again."""
    return len(reply.ids[0]) >= UNIQUE_ID and all(reply.ids[0] not in one.ids for one in before)


def _agree(one: Message, other: Message) -> bool:
    return one.loose == other.loose or (one.is_result and other.is_result)


def _is_consistent(before: list[Message], sent: History | None, theirs: list[Message]) -> bool:
    """Programs drop messages, shorten results and add a summary. They do not make up what the
    user or the model said. `theirs` are the last messages of `sent`."""
    if sent is None:
        return False
    known = {one.loose for one in (*theirs, *islice(sent, 3))}
    if sent.count > len(theirs):  # what lies further back is not compared
        before = before[
            : max((n for n, one in enumerate(before) if one.loose in known), default=0) + 1
        ]
    return all(
        one.loose in known or one.is_result or one.is_media or is_summary(one) for one in before
    )


def is_summary(message: Message) -> bool:
    """Whether it announces itself as the summary of earlier messages."""
    text = "" if message.is_result else message.excerpt.lower()
    return any(map(text.__contains__, _SUMMARY_WORDS)) and bool(_SUMMARY(text))


def are_apart(earlier: Call, call: Call) -> bool:
    """Whether their sender has put them in different conversations."""
    ids = earlier.conversation_id, call.conversation_id
    return all(ids) and ids[0] != ids[1]


def is_taken(earlier: Call, call: Call) -> bool:
    """Whether another call had gone on from `earlier` before this one began."""
    return any(one is not call and one.started <= call.started for one in earlier.followers)
