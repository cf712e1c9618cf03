"""Find the call that each call goes on from, in any order of arrival. When in doubt, there is none.

A call that has ended is filed under keys, such as the digest of its reply. A later call looks up
the keys that its history implies. Unless it is sure of what it finds, it waits under those keys.
"""

from collections.abc import Hashable, Iterator
from itertools import islice, takewhile
from typing import Generic, NamedTuple

from agents_devtools_collector.conversation import relations
from agents_devtools_collector.conversation.calls import C, Call, CallIndex, Relation
from agents_devtools_collector.conversation.evidence import (
    UNIQUE_ID,
    Anchor,
    Fit,
    anchors_in,
    are_apart,
    fit,
)
from agents_devtools_collector.conversation.history import EMPTY
from agents_devtools_collector.conversation.messages import Message

_REPLIES_TRIED = 3  # a call may be missing, and a program may put words in the model's mouth
_RELINKS = 3  # of one call, when another arrives
_MESSAGE_BYTES = 500


class Link(NamedTuple, Generic[C]):
    earlier: C
    relation: Relation
    new: list[Message]  # the messages since its reply
    is_certain: bool = False  # no call that has yet to arrive could fit better
    is_consistent: bool = True
    is_after_reply: bool = True  # False if a summary has replaced the reply


class Linker(CallIndex[C]):
    _latest: C | None = None  # the last to end, which may have written a summary
    _newest = 0.0  # the latest start

    def begin(self, call: C) -> Link[C] | None:
        """Link a call that has been added, and whose request is known."""
        link = self._link(call)
        history = call.history or EMPTY
        new = len(link.new) if link else history.count
        self.grow(call, (new + 1) * _MESSAGE_BYTES + history.count)
        self._newest = max(self._newest, call.started)
        return link

    def end(self, call: C) -> Iterator[tuple[C, Link[C], C | None]]:
        """File a call that has ended. Gives each call that arrived before it and now has another
        link, with that link and its former previous call."""
        self.file(call, *_keys_of(call))
        self._latest = call
        waiting = self._may_follow(call)
        tries: dict[C, int] = {}
        while waiting:
            later = waiting.pop(0)
            former = later.previous
            tries[later] = tries.get(later, 0) + 1
            if (
                tries[later] <= _RELINKS
                and (link := self._link(later))
                and link.earlier is not former
            ):
                yield later, link, former
                # That frees one call and takes another, which may change what fits others best.
                waiting += self._may_follow(later) + (self._may_follow(former) if former else [])

    def _may_follow(self, call: C) -> list[C]:
        """The later calls that wait for one like it, go on from the same call, or may retry it."""
        after = max(call.started, (call.ended or 0) - 1)
        if after > self._newest:
            return []
        found = self.find(*[("waits", key) for key in _keys_of(call)])
        found += call.previous.followers[-relations.MOST_SIBLINGS :] if call.previous else ()
        if call.has_failed and call.history and (last := call.history.last):
            found += self.find(("sent", call.history.fingerprint), ("failed", last.loose))
        later = {one: None for one in found if one.started >= after and one is not call}
        return sorted(later, key=lambda one: one.started)

    def link_for(
        self, call: C, wanted: list[Hashable], replies: int | None = _REPLIES_TRIED
    ) -> Link[C] | None:
        """Changes nothing. The keys that it has looked up are added to `wanted`."""
        link = self._by_stored_id(call, wanted) or self._by_reply(call, wanted, replies)
        link = link or self._by_summary(call, wanted)
        if (last := (call.history or EMPTY).last) is None:
            return link
        origin, failed = link.earlier if link else None, self.find(("failed", last.loose))
        if retried := failed and [one for one in failed if relations.may_retry(call, one, origin)]:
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
            earlier, found = self._giver(call, anchor, wanted)
            if earlier is None:
                continue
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
            is_consistent = found is None or found.is_consistent
            return Link(earlier, relation, anchor.after, not (found or number), is_consistent)
        return None

    def _giver(
        self, call: C, anchor: Anchor, wanted: list[Hashable]
    ) -> tuple[C | None, Fit | None]:
        """The call that gave this reply, and how well it fits unless it is certain."""
        reply = anchor.reply
        by_id: list[Hashable] = [("id", one) for one in reply.ids[:1]]
        holders = self.find(*by_id)
        if len(holders) == 1 and len(reply.ids[0]) >= UNIQUE_ID:
            [only] = holders
            is_same = only.reply and only.reply.loose == reply.loose
            is_whole = only.history and only.history.fingerprint == anchor.fingerprint
            if is_same and is_whole and not are_apart(only, call):
                return only, None
        first = anchor.history.first if anchor.place else None
        whole = "sent", anchor.fingerprint
        keys = [whole, (reply.loose, first and first.loose), reply.loose, *by_id]
        wanted += keys
        is_canned = len(holders or self.by_key.get(reply.loose, ())) > 1
        before = anchor.before()
        # Most calls send all that the one before them did, which spares us the look-alikes.
        for some in ([whole], keys):
            candidates = dict.fromkeys(self.among(call.lineage) + self.find(*some))
            fits = {
                one: f for one in candidates if (f := fit(call, anchor, before, one, is_canned))
            }
            best = max(fits, key=fits.__getitem__, default=None)
            if best and fits[best].is_beyond_doubt(reply):
                break
        return best, fits[best] if best else None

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


def _keys_of(call: Call) -> list[Hashable]:
    history, reply = call.history or EMPTY, call.reply
    keys: list[Hashable] = [("stored", one) for one in call.stored_as]
    if last := history.last:
        keys.append(("failed", last.loose) if call.has_failed else ("sent", history.fingerprint))
    if history.count > 1:
        keys.append(("agent", call.source, call.toolset))
    if reply:
        keys += (reply.loose, history.first and history.first.loose), reply.loose
        keys += [("id", one) for one in reply.ids[:20] if one and reply.tools]
    return keys


def _descends_from(call: Call | None, ancestor: Call) -> bool:
    while call is not None and call is not ancestor:
        call = call.previous
    return call is not None
