"""How well an earlier call fits a reply in the history of a later one."""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from agents_devtools_collector.conversation.calls import CLOCK_SKEW, Call
from agents_devtools_collector.conversation.compaction import is_summary
from agents_devtools_collector.conversation.history import History
from agents_devtools_collector.conversation.messages import EXCERPT_END, EXCERPT_START, Message
from agents_devtools_collector.conversation.turns import is_acknowledgement, without_insertions

UNIQUE_ID = 12  # characters; a shorter id may only count the calls of one reply

_MESSAGES_READ, _MESSAGES_COMPARED = 500, 16
_TELLING_TEXT, _UNIQUE_TEXT = 12, 200  # characters


class Anchor(NamedTuple):
    """A reply in a history."""

    reply: Message
    place: int
    fingerprint: int  # of the messages before it
    after: list[Message]

    @property
    def ids(self) -> tuple[str, ...]:
        """Of its tool calls. If the history only names the reply, its results give them."""
        if self.reply.ids or not self.reply.is_reference:
            return self.reply.ids
        results = takewhile(lambda one: one.role == "tool", self.after)
        return tuple([one for result in results for one in result.ids])


def anchors_in(history: History) -> Iterator[Anchor]:
    """The replies in a history, the latest first."""
    after: list[Message] = []
    fingerprint, place = history.fingerprint, history.count
    for message in islice(reversed(history), _MESSAGES_READ):
        fingerprint -= place * message.loose
        place -= 1
        if message.role == "assistant" and not message.is_media:
            yield Anchor(message, place, fingerprint, after[::-1])
        after.append(message)


class Fit(NamedTuple):
    """A better fit compares as greater, so the shared history counts before thread and time."""

    has_same_id: bool
    has_same_reply: bool
    is_complete: bool  # the earlier call sent all that stands before the reply, in that order
    is_consistent: bool  # nothing stands before the reply that the earlier call cannot explain
    has_same_ids: bool  # in the messages before the reply
    has_same_results: bool
    overlap: int  # unless it is complete, how many messages are equal from the reply backwards
    is_in_time: bool
    has_same_scope: bool
    has_same_source: bool
    is_in_thread: bool
    is_free: bool  # no other call has gone on from it
    is_whole: bool  # it sent what stands before the reply, and nothing else
    ended: float


class Evidence:
    """What a call's history says about the call that gave one of its replies."""

    def __init__(self, call: Call, anchor: Anchor, is_canned: bool) -> None:
        """The reply `is_canned` if several calls gave it, or its id."""
        self._call, self._anchor, self._is_canned = call, anchor, is_canned
        start = len(anchor.after) + 1
        self._before = list(islice(reversed(call.history), start, start + _MESSAGES_COMPARED))

    def fit(self, earlier: Call) -> Fit | None:
        """None if the two are not to be joined."""
        call, (reply, place, fingerprint, _), own = self._call, self._anchor, earlier.reply
        ids = self._anchor.ids
        same_id = bool(own and own.tools and any(ids) and ids[0] in own.ids)
        same_reply = own is not None and own.loose == reply.loose
        is_whole = earlier.history.count > 0 and earlier.history.fingerprint == fingerprint
        if earlier.ended is None or not (same_id or same_reply or is_whole):
            return None
        if not call.may_follow(earlier, trusts_clock=not is_whole):
            return None
        theirs = list(islice(reversed(earlier.history), _MESSAGES_COMPARED * 2))
        agreeing, equal, has_same_ids = _compare(self._before, theirs)
        # A sliding window may keep the task, and drop what follows it.
        is_window = agreeing >= max(min(place - 1, _MESSAGES_COMPARED), 1)
        is_complete = is_whole or (is_window and call.has_task_of(earlier))
        is_consistent = is_whole or self._is_consistent(earlier, theirs, self._before)
        if same_reply and not is_complete and (shared := self._overlap_if_rebuilt(earlier, theirs)):
            is_consistent, equal = True, max(equal, shared)
        found = Fit(
            same_id, same_reply, is_complete, is_consistent,
            has_same_ids, is_complete and equal == agreeing,
            0 if is_complete else equal, earlier.ended <= call.started + CLOCK_SKEW,
            call.scope is not None and call.scope == earlier.scope, call.source == earlier.source,
            earlier.id in (call.lineage or ()), not earlier.is_taken_before(call), is_whole,
            earlier.ended,
        )  # fmt: skip
        if is_whole and not (same_id or same_reply):  # the program may have changed the reply
            is_near = found.is_in_thread or found.has_same_scope or own is None
            is_near |= reply.is_reference
            return found if is_near and found.has_same_source and found.is_free else None
        shares_history = is_whole or (found.is_consistent and equal > 0)
        return found if shares_history or self._suffices(found, earlier, theirs) else None

    def is_beyond_doubt(self, fit: Fit) -> bool:
        has_its_ids = fit.has_same_ids and (fit.has_same_id or not any(self._anchor.reply.ids))
        return fit.is_whole and fit.is_free and fit.has_same_reply and has_its_ids

    def _overlap_if_rebuilt(self, earlier: Call, theirs: list[Message]) -> int:
        """Some programs build each request anew: they insert or move messages of their own, and
        add to the last one. This counts the equal messages without all that, if they fit."""
        if earlier.source != self._call.source:
            return 0
        ours, sent = (
            [one for one in without_insertions(messages) if not is_acknowledgement(one)]
            for messages in (self._before, theirs)
        )
        if not (ours and sent and _is_within(ours[0], sent[0])):
            return 0
        if not self._is_consistent(earlier, theirs, ours[1:]):
            return 0
        return 1 + len(list(takewhile(_agree, zip(ours[1:], sent[1:], strict=False))))

    def _is_consistent(self, earlier: Call, theirs: list[Message], before: list[Message]) -> bool:
        """Programs drop messages, shorten results and add a summary. They do not make up what the
        user or the model said."""
        known = {one.loose for one in (*theirs, *islice(earlier.history, 3))}
        # What lies further back is not compared, or was not sent.
        if earlier.history.count > len(theirs) or earlier.held.history:
            oldest = max((n for n, one in enumerate(before) if one.loose in known), default=0)
            before = before[: oldest + 1]
        unknown = (one for one in before if one.loose not in known)
        return all(one.is_result or one.is_media or is_summary(one) for one in unknown)

    def _suffices(self, fit: Fit, earlier: Call, theirs: list[Message]) -> bool:
        """Whether the reply alone is enough, where the histories tell nothing or disagree."""
        reply, ids, own = self._anchor.reply, self._anchor.ids, earlier.reply
        if fit.is_in_thread and (fit.has_same_id or not theirs):
            return True
        if own and fit.has_same_id and not self._is_canned and {*reply.tools} <= {*own.tools}:
            is_reused = any(ids[0] in one.ids for one in self._before)
            if len(ids[0]) >= UNIQUE_ID and not is_reused:
                return True
        # Examples in a prompt are the model's messages too, and then the earlier call had them.
        prior = next((one.loose for one in theirs if one.role == "assistant"), None)
        has_other_id = own and own.tools and any(own.ids) and any(reply.ids) and not fit.has_same_id
        if not fit.has_same_reply or prior == reply.loose or has_other_id:
            return False
        is_next = fit.is_in_thread and fit.is_free
        if self._is_canned and not (is_next or (fit.is_consistent and self._before)):
            return False
        is_near = fit.is_in_thread or fit.has_same_scope
        has_no_history = not self._before or (earlier.held.history and not theirs)
        is_near |= fit.has_same_source and bool(reply.tools or has_no_history)
        length = _TELLING_TEXT if reply.tools else reply.characters or 0
        return length >= (_TELLING_TEXT if is_near else _UNIQUE_TEXT)


def _is_within(kept: Message, sent: Message) -> bool:
    """Whether a user's message is the one that was sent, without lines before or after it."""
    if not kept.role == sent.role == "user" or not kept.excerpt:
        return False
    start, end = kept.excerpt[:EXCERPT_START], kept.excerpt[-EXCERPT_END:]
    return kept.loose == sent.loose or (
        (kept.characters or 0) < (sent.characters or 0)
        and (
            sent.excerpt.startswith(f"{start}\n"[:EXCERPT_START])
            or sent.excerpt.endswith((f"\n{end}"[-EXCERPT_END:], f": {end}"[-EXCERPT_END:]))
        )
    )


def _compare(ours: list[Message], theirs: list[Message]) -> tuple[int, int, bool]:
    """How many agree in a row, how many of those are equal, and whether they have the same ids."""
    if ours == theirs[: len(ours)]:  # a reader gives the same objects for the same JSON
        return len(ours), len(ours), True
    pairs = list(takewhile(_agree, zip(ours, theirs, strict=False)))
    equal = sum(one.loose == other.loose for one, other in pairs)
    return len(pairs), equal, all(one.ids == other.ids for one, other in pairs)


def _agree(pair: tuple[Message, Message]) -> bool:
    """Programs shorten old results, so any two results agree."""
    one, other = pair
    return one.loose == other.loose or (one.is_result and other.is_result)
