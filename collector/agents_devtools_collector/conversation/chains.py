"""Find the earlier call whose conversation a request goes on with. When in doubt, there is none."""

from collections.abc import Hashable, Iterator
from itertools import islice
from typing import NamedTuple

from agents_devtools_collector.conversation.calls import Call, Calls
from agents_devtools_collector.conversation.messages import (
    UNIQUE_ID,
    Context,
    History,
    Said,
    quoted_ids,
    said_in,
)
from agents_devtools_protocol.values import Object

_REPLIES_TRIED = 3  # a program may put words of its own in the model's mouth
_TELLING_TEXT, _UNIQUE_TEXT = 12, 200  # characters
_RETRY_MILLISECONDS = 120_000


class Link(NamedTuple):
    earlier: Call
    new: list[Object]  # the messages since its reply


def keys_of(call: Call) -> Iterator[Hashable]:
    """What a later request may find an ended call by."""
    if call.context:
        yield "asked", call.context
    if said := call.said:
        yield "said", said.digest, call.context and call.context.last
        if said.length >= _TELLING_TEXT:
            yield "said", said.digest, None
        yield from (("id", one.id) for one in said.calls[:20] if one.id)
    if call.server_conversation:
        yield "stored", call.server_conversation


def retried_by(calls: Calls, call: Call) -> Call | None:
    """A call that failed, and had the same messages or was sent on to another provider."""
    last = call.context and call.context.last
    # In another provider's format the history has other bytes, but it ends with the same words.
    fallen_back = [
        one
        for one in calls.among(call.lineage and call.lineage[:1])
        if one.api != call.api and last and one.context and one.context.last == last
    ]
    for earlier in reversed(calls.find(("failed", call.context)) + fallen_back):
        is_next = call.lineage is None or earlier.span_id in call.lineage
        is_soon = call.started - (earlier.ended or 0) < _RETRY_MILLISECONDS
        is_open = earlier.has_failed and not earlier.is_continued
        if is_next and is_soon and is_open and earlier.source == call.source:
            return earlier
    return None


def link_of(calls: Calls, call: Call, history: History, stored_id: str) -> Link | None:
    """`stored_id` names a response or conversation that the provider has kept."""
    if stored_id and (kept := calls.find(("stored", stored_id))):
        earlier = max(kept, key=lambda one: one.ended or 0)
        return Link(earlier, history.after(next((place for place, _ in history.replies()), None)))
    replies = history.replies()
    for place, message in islice(replies, _REPLIES_TRIED):
        said, context = said_in(message), history.context(place)
        call.prior = said.digest if call.prior is None else call.prior
        ids = [one.id for one in said.calls] or quoted_ids(message)
        for found in _candidates(calls, call, said, ids, context):
            ranked = [(_rank(call, one, said, ids, context), one) for one in dict.fromkeys(found)]
            rank, best = max(ranked, key=lambda pair: pair[0], default=((), None))
            if rank:
                break
        if best and rank:
            # Some programs give each of a reply's tool calls a message of its own.
            asked = {one.id for one in best.requests if one.id}
            for further, other in replies if 0 < len(said.calls) < len(asked) else ():
                if not any(one.id in asked - {*ids} for one in said_in(other).calls):
                    break
                place = further
            return Link(best, history.after(place))
    return None


def _candidates(
    calls: Calls, call: Call, said: Said, ids: list[str], context: Context
) -> Iterator[list[Call]]:
    """The id of a tool call outranks all else, and mostly spares us the others."""
    same_id = calls.find(("id", ids[0])) if ids else []
    if same_id and len(ids[0]) >= UNIQUE_ID and len(same_id) == 1:
        yield same_id
    alike = ("said", said.digest, context.last), ("said", said.digest, None), ("asked", context)
    yield calls.among(call.lineage) + calls.find(*alike) + same_id


def _rank(
    call: Call, earlier: Call, said: Said, ids: list[str], context: Context
) -> tuple[float, ...]:
    """How well `earlier` fits a reply in the history of `call`. Empty if it is not to be joined."""
    is_other_conversation = (
        call.has_own_conversation
        and earlier.has_own_conversation
        and call.conversation_id != earlier.conversation_id
    )
    if earlier.ended is None or is_other_conversation:
        return ()
    reply, before = earlier.said or Said(0, 0, []), earlier.context
    asked = {one.id for one in reply.calls if one.id}
    same_id = bool(ids) and ids[0] in asked
    same_words = reply.digest == said.digest
    same_source = earlier.source == call.source
    follows = earlier.span_id in (call.lineage or ())
    # The request of a call that was recalled from a recording is not known.
    same_last = before.last == context.last if before else follows
    is_unused = not earlier.is_continued
    # Examples in a prompt are the model's messages too, and then the earlier request had them.
    is_news = same_words and earlier.prior != said.digest and (same_id or not (asked and any(ids)))
    is_near = follows or (same_source and (context.last is None or bool(said.calls)))
    if not (
        (same_words and same_last)
        or (same_id and (same_last or follows or len(ids[0]) >= UNIQUE_ID))
        or (is_news and said.length >= (_TELLING_TEXT if is_near else _UNIQUE_TEXT))
        or (before == context and same_source and is_unused and (follows or not earlier.said))
    ):
        return ()
    return (
        same_id,
        same_words,
        same_last,
        before is not None and before.size == context.size,
        before is not None and before.opening == context.opening,
        (earlier.run is None) == (call.run is None),
        same_source,
        follows and is_unused,
        follows,
        is_unused,
        earlier.ended,
    )
