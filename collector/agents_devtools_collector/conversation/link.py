"""Find the call that each call goes on from, in any order of arrival. When in doubt, there is none.

A call that has ended is filed under keys, such as the digest of its reply. A later call looks up the
keys that its history implies. Unless it is sure of what it finds, it waits under those keys.
"""

from collections.abc import Hashable, Iterator
from itertools import islice, takewhile
from typing import Generic, NamedTuple

from agents_devtools_collector.conversation import relations
from agents_devtools_collector.conversation.calls import C, Call, CallIndex, Relation
from agents_devtools_collector.conversation.evidence import (
    CLOCK_SKEW,
    UNIQUE_ID,
    Anchor,
    anchors_in,
    are_apart,
    fit,
)
from agents_devtools_collector.conversation.history import EMPTY
from agents_devtools_collector.conversation.messages import Message

_REPLIES_TRIED = 3  # a call may be missing, and a program may put words in the model's mouth
_MESSAGE_BYTES = 500


class Link(NamedTuple, Generic[C]):
    earlier: C
    relation: Relation
    new: list[Message]  # the messages since its reply
    is_certain: bool = False  # no call that has yet to arrive could fit better
    is_consistent: bool = True
    is_after_reply: bool = True  # False if a summary has replaced the reply


class Linker(CallIndex[C]):
    _latest: C | None = None  # it may have written a summary

    def begin(self, call: C) -> Link[C] | None:
        """Link a call that has been added, and whose request is known."""
        link = self._link(call)
        history = call.history or EMPTY
        new = len(link.new) if link else history.count
        self.grow(call, (new + 1) * _MESSAGE_BYTES + history.count)
        if last := history.last:  # a failed attempt at the same request may arrive later
            self.file(call, ("waits", ("failed", last.loose)))
        return link

    def end(self, call: C) -> Iterator[tuple[C, Link[C], C | None]]:
        """File a call that has ended. Gives each call that arrived before it and now has another
        link, with that link and its former previous call."""
        keys, self._latest = list(_keys_of(call)), call
        self.file(call, *keys)
        ended = (call.ended or call.started) - CLOCK_SKEW
        waiting = self.find(*[("waits", key) for key in keys])
        later = {one: None for one in waiting if one.started >= max(call.started, ended)}
        for one in sorted(later, key=lambda one: one.started):
            former = one.previous
            if one is not call and (link := self._link(one)) and link.earlier is not former:
                yield one, link, former

    def link_for(
        self, call: C, wanted: list[Hashable], replies: int | None = _REPLIES_TRIED
    ) -> Link[C] | None:
        """Changes nothing. The keys that it has looked up are added to `wanted`."""
        link = self._by_stored_id(call, wanted) or self._by_reply(call, wanted, replies)
        link = link or self._by_summary(call, wanted)
        if (last := (call.history or EMPTY).last) is None:
            return link
        origin, failed = link and link.earlier, self.find(("failed", last.loose))
        if retried := [one for one in failed if relations.may_retry(call, one, origin)]:
            latest = max(reversed(retried), key=lambda one: one.started)
            return Link(latest, "retries", [], bool(link and link.is_certain))
        return link

    def _link(self, call: C) -> Link[C] | None:
        wanted: list[Hashable] = []
        link = self.link_for(call, wanted)
        if not (link and link.is_certain):
            self.file(call, *[("waits", key) for key in wanted])
        if link is None or (call.followers and _descends_from(link.earlier, call)):
            return None
        if link.earlier is not call.previous:
            if call.previous:
                call.previous.followers.remove(call)
            call.previous = link.earlier
            link.earlier.followers.append(call)
            self.demote(link.earlier)
        call.relation = link.relation
        return link

    def _by_stored_id(self, call: C, wanted: list[Hashable]) -> Link[C] | None:
        if not call.stored_id:
            return None
        wanted.append(key := ("stored", call.stored_id))
        kept = [one for one in self.find(key) if one is not call and not one.has_failed]
        is_response = call.stored_id not in call.stored_as
        if not (kept := [one for one in kept if is_response or one.started <= call.started]):
            return None
        new = takewhile(lambda one: one.role != "assistant", reversed(call.history or EMPTY))
        latest = max(reversed(kept), key=lambda one: one.started)
        return Link(latest, "continues", list(new)[::-1], is_response)

    def _by_reply(self, call: C, wanted: list[Hashable], replies: int | None) -> Link[C] | None:
        history = call.history or EMPTY
        anchors = anchors_in(history)
        for number, anchor in enumerate(islice(anchors, replies)):
            if not (found := self._giver(call, anchor, wanted)):
                continue
            earlier, is_certain, is_consistent = found
            # Some programs give each of a reply's tool calls a message of its own.
            others = set(filter(None, earlier.reply.ids if earlier.reply else ())) - {
                *anchor.reply.ids
            }
            for further in anchors if others and anchor.reply.tools else ():
                if others.isdisjoint(further.reply.ids):
                    break
                anchor = further
            is_shorter = relations.has_shrunk(earlier.history or EMPTY, history)
            relation: Relation = "compacts" if is_shorter and not call.stored_id else "continues"
            return Link(earlier, relation, anchor.after, is_certain and not number, is_consistent)
        return None

    def _giver(
        self, call: C, anchor: Anchor, wanted: list[Hashable]
    ) -> tuple[C, bool, bool] | None:
        """The call that gave this reply, whether that is certain, and whether they agree."""
        reply = anchor.reply
        keys: list[Hashable] = [("id", one) for one in reply.ids[:1]]
        # A unique id settles it, and mostly spares us the rest.
        is_unique = bool(keys) and len(reply.ids[0]) >= UNIQUE_ID and len(self.find(*keys)) == 1
        if is_unique and not are_apart(only := self.find(*keys)[0], call) and only is not call:
            return only, True, True
        keys += ("sent", anchor.fingerprint), (reply.loose, anchor.last), reply.loose
        wanted += keys
        is_canned = len(self.by_key.get(reply.loose, ())) > 1
        candidates = dict.fromkeys(self.among(call.lineage) + self.find(*keys))
        fits = [(found, one) for one in candidates if (found := fit(call, anchor, one, is_canned))]
        if not fits:
            return None
        best, earlier = max(fits, key=lambda pair: pair[0])
        has_same_ids = best.identical == best.agreeing and (best.has_same_id or not any(reply.ids))
        return earlier, best.is_whole and best.has_same_reply and has_same_ids, best.is_consistent

    def _by_summary(self, call: C, wanted: list[Hashable]) -> Link[C] | None:
        key = "agent", call.source, call.toolset
        latest = next(iter(self.among(call.lineage and call.lineage[:1])), self._latest)
        if not (summaries := relations.summaries_in(call, latest)):
            return None
        wanted.append(key)
        candidates = dict.fromkeys(self.among(call.lineage) + self.find(key))
        alike = [one for one in candidates if one.toolset == call.toolset]
        earlier = relations.compacted_by(call, summaries, alike)
        return Link(earlier, "compacts", [], is_after_reply=False) if earlier else None


def _keys_of(call: Call) -> Iterator[Hashable]:
    history, reply = call.history, call.reply
    last = history.last if history else None
    if history and last:
        yield ("failed", last.loose) if call.has_failed else ("sent", history.fingerprint)
        if history.count > 1:
            yield "agent", call.source, call.toolset
    if reply:
        yield from ((reply.loose, last and last.loose), reply.loose)
        yield from (("id", one) for one in reply.ids[:20] if one and reply.tools)
    yield from (("stored", one) for one in call.stored_as)


def _descends_from(call: Call | None, ancestor: Call) -> bool:
    while call is not None and call is not ancestor:
        call = call.previous
    return call is not None
