"""Find the call that each call goes on from, in any order of arrival. When in doubt, there is none.

A call that has ended is filed under keys, such as the digest of its reply. A later call looks up
the keys that its history implies. Unless it is sure of what it finds, it waits under those keys.
"""

from collections.abc import Hashable, Iterator
from typing import Generic

from msgspec import Struct

from agents_devtools_collector.conversation import compaction, relations, resumed, transcript_calls
from agents_devtools_collector.conversation.calls import C, Call, CallIndex, Relation
from agents_devtools_collector.conversation.evidence import (
    UNIQUE_ID,
    Anchor,
    Evidence,
    Fit,
    anchors_in,
)
from agents_devtools_collector.conversation.messages import Message
from agents_devtools_collector.conversation.turns import is_acknowledgement

_REPLIES_TRIED = 3  # a call may be missing, and a program may put words in the model's mouth
_ACKNOWLEDGEMENTS_TRIED = 10  # beside those replies
_RELINKS = 3  # of one call, when another arrives
_MESSAGE_BYTES = 500


class Link(Struct, Generic[C], gc=False):
    earlier: C
    relation: Relation
    new: list[Message]  # the messages since its reply
    is_certain: bool = False  # no call that has yet to arrive could fit better
    is_consistent: bool = True
    is_after_reply: bool = True  # False if a summary has replaced the reply


class Linker(CallIndex[C]):
    _latest: C | None = None  # the last to end, which may have written a summary
    _newest = 0.0  # the latest start
    _has_resumed = False  # whether any call has finished another's reply

    def begin(self, call: C) -> Link[C] | None:
        """Link a call that has been added, and whose request is known."""
        link = self._link(call)
        new = len(link.new) if link else call.history.count
        self.grow(call, (new + 1) * _MESSAGE_BYTES + call.history.count)
        self._newest = max(self._newest, call.started)
        return link

    def end(self, call: C) -> Iterator[tuple[C, Link[C], C | None]]:
        """File a call that has ended. Gives each call that arrived before it and now has another
        link, with that link and its former previous call."""
        self.file(call, *self._keys_of(call))
        self._latest = call
        waiting = self._may_follow(call)
        tries: dict[C, int] = {}
        while waiting:
            later = waiting.pop(0)
            former = later.previous
            tries[later] = tries.get(later, 0) + 1
            link = self._link(later) if tries[later] <= _RELINKS else None
            if link and link.earlier is not former:
                yield later, link, former
                # That frees one call and takes another, which may change what fits others best.
                waiting += self._may_follow(later) + (self._may_follow(former) if former else [])

    def _keys_of(self, call: C) -> list[Hashable]:
        history, reply = call.history, call.reply
        keys: list[Hashable] = [("held", call.response_id)] if call.response_id else []
        if call.held.conversation:
            keys.append(("held", call.held.conversation))
        if call.held.is_resumed or (history.replies and resumed.prefill_of(call)):
            keys.append(("resumed", resumed.last_turn(call, True).fingerprint))
            self._has_resumed = True
        if last := history.last:
            sent = ("failed", last.loose) if call.has_failed else ("sent", history.fingerprint)
            keys.append(sent)
        if history.count > 1:
            keys.append(("agent", call.source, call.toolset))
        if reply:
            keys += (reply.loose, history.first and history.first.loose), reply.loose
            if reply.tools:
                keys += [("id", one) for one in reply.ids[:20] if one]
        return keys

    def _may_follow(self, call: C) -> list[C]:
        """The later calls that wait for one like it, go on from the same call, or may retry it."""
        after = max(call.started, (call.ended or 0) - 1)
        if after > self._newest:
            return []
        found = self.find(*[("waits", key) for key in self._keys_of(call)])
        found += call.previous.followers[-relations.MOST_SIBLINGS :] if call.previous else ()
        if call.has_failed and (last := call.history.last):
            found += self.find(("sent", call.history.fingerprint), ("failed", last.loose))
        later = {one: None for one in found if one.started >= after and one is not call}
        return sorted(later, key=lambda one: one.started)

    def link_for(
        self, call: C, wanted: list[Hashable], replies: int | None = _REPLIES_TRIED
    ) -> Link[C] | None:
        """Find its link without storing it. The keys that were looked up are added to `wanted`."""
        link = None
        if call.held.history:
            link = self._by_held_id(call, wanted)
        elif call.history.replies or call.held.is_resumed:
            link = self._by_cut_reply(call, wanted)
        if link is None and call.history.replies:
            link = self._by_reply(call, wanted, replies)
        link = link or self._by_summary(call, wanted) or self._by_transcript(call, wanted)
        last = call.history.last
        if call.lineage and (dropped := self._with_dropped_reply(call, link)):
            return dropped
        if (key := ("failed", last and last.loose)) not in self.by_key:
            return link
        origin = link.earlier if link else None
        if retried := [one for one in self.find(key) if relations.may_retry(call, one, origin)]:
            latest = max(reversed(retried), key=lambda one: one.started)
            return Link(latest, "retries", [], bool(link and link.is_certain))
        return link

    def _link(self, call: C) -> Link[C] | None:
        wanted: list[Hashable] = []
        link = self.link_for(call, wanted)
        if wanted and not (link and link.is_certain):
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
        if call.held.has_tools:
            call.toolset = link.earlier.toolset
        if link.relation == "side call":
            self.file(call, ("side call", call.source))
        call.origin = link.earlier.origin if link.relation == "retries" else link.earlier
        return link

    def _with_dropped_reply(self, call: C, link: Link[C] | None) -> Link[C] | None:
        """The call just before, if the program left its reply out and says what was wrong."""
        for earlier in self.among(call.lineage and call.lineage[:1]):
            is_near = link is None or link.earlier in (earlier, earlier.origin)
            if is_near and (new := relations.after_dropped_reply(earlier, call)):
                return Link(earlier, "retries", new, bool(link and link.is_certain))
        return None

    def _by_held_id(self, call: C, wanted: list[Hashable]) -> Link[C] | None:
        wanted.append(key := ("held", call.held.history))
        kept = [one for one in self.find(key) if one is not call]
        if not call.held.reply:  # a conversation goes on from its latest answered call
            kept = [one for one in kept if not one.has_failed and one.started <= call.started]
        if not kept:
            return None
        new = call.history.since_last_reply()
        answered = {one for message in new for one in message.ids}

        def likeness(one: C) -> tuple[bool, bool, bool, float]:
            """Some servers give every reply the same id."""
            has_asked = bool(one.reply and answered.intersection(one.reply.ids))
            is_in_thread = bool(call.held.reply) and one.id in (call.lineage or ())
            return one.started <= call.started, has_asked, is_in_thread, one.started

        earlier = max(reversed(kept), key=likeness)
        is_certain = bool(call.held.reply) and len(kept) == 1
        return Link(earlier, "continues" if call.history.count else "resumes", new, is_certain)

    def _by_cut_reply(self, call: C, wanted: list[Hashable]) -> Link[C] | None:
        """The call whose reply this one finishes, or that finished the last one in its history."""
        is_open = call.held.is_resumed or bool(resumed.prefill_of(call))
        if not (is_open or self._has_resumed):
            return None
        turn = resumed.last_turn(call, is_open)
        keys: list[Hashable] = [("resumed", turn.fingerprint)]
        if is_open:
            keys += ("sent", turn.fingerprint), ("failed", turn.prompt)
            wanted += keys
        if (earlier := resumed.latest_part(call, turn, self.find(*keys))) is None:
            return None
        return Link(earlier, "resumes" if is_open else "continues", turn.after)

    def _by_reply(self, call: C, wanted: list[Hashable], replies: int | None) -> Link[C] | None:
        anchors = anchors_in(call.history)
        for number, anchor in enumerate(_first(anchors, replies)):
            earlier, fit = self._giver(call, anchor, wanted)
            if earlier is None:
                continue
            # Some programs give each of a reply's tool calls a message of its own.
            others = {*(earlier.reply.ids if earlier.reply else ())} - {"", *anchor.reply.ids}
            for further in anchors if others and anchor.reply.tools else ():
                if others.isdisjoint(further.reply.ids):
                    break
                anchor = further
            is_certain, is_consistent = not (fit or number), fit is None or fit.is_consistent
            relation: Relation = "compacts" if compaction.has_shrunk(earlier, call) else "continues"
            return Link(earlier, relation, anchor.after, is_certain, is_consistent)
        return None

    def _giver(self, call: C, at: Anchor, wanted: list[Hashable]) -> tuple[C | None, Fit | None]:
        """The call that gave this reply, and how well it fits unless that is certain."""
        reply, first = at.reply, call.history.first if at.place else None
        by_id: list[Hashable] = [("id", one) for one in at.ids[:1]]
        if len(holders := self.find(*by_id)) == 1 and len(at.ids[0]) >= UNIQUE_ID:
            [only] = holders
            is_same = only.reply and only.reply.loose == reply.loose
            if (
                is_same
                and only.history.fingerprint == at.fingerprint
                and call.may_follow(only, False)
            ):
                return only, None
        keys = [("sent", at.fingerprint), (reply.loose, first and first.loose), reply.loose, *by_id]
        wanted += keys
        evidence = Evidence(call, at, len(holders or self.by_key.get(reply.loose, ())) > 1)
        # Most calls send all that the one before them did, which spares us the look-alikes.
        for some in (keys[:1], keys):
            candidates = dict.fromkeys(self.among(call.lineage) + self.find(*some))
            fits = {one: fit for one in candidates if (fit := evidence.fit(one))}
            best = max(fits, key=fits.__getitem__, default=None)
            if best and evidence.is_beyond_doubt(fits[best]):
                break
        return best, fits[best] if best else None

    def _by_summary(self, call: C, wanted: list[Hashable]) -> Link[C] | None:
        latest = self.by_id.get(call.lineage[0]) if call.lineage else self._latest
        if not (summaries := compaction.summaries_in(call, latest)):
            return None
        wanted.append(key := ("agent", call.source, call.toolset))
        candidates = list(dict.fromkeys(self.among(call.lineage) + self.find(key)))
        earlier = compaction.compacted_by(call, summaries, candidates)
        return Link(earlier, "compacts", [], is_after_reply=False) if earlier else None

    def _by_transcript(self, call: C, wanted: list[Hashable]) -> Link[C] | None:
        """A side call that is told of a conversation, or the call that goes on from its summary."""
        if quotes := transcript_calls.quotes_in(call):
            wanted.append(key := ("agent", call.source, call.toolset))
            candidates = list(dict.fromkeys(self.among(call.lineage) + self.find(key)))
            earlier = transcript_calls.quoted_by(call, quotes, candidates)
            return Link(earlier, "side call", []) if earlier else None
        side_calls = self.find(("side call", call.source))
        earlier = transcript_calls.summarised_for(call, side_calls) if side_calls else None
        return Link(earlier, "compacts", call.history.since_last_reply()) if earlier else None


def _first(anchors: Iterator[Anchor], replies: int | None) -> Iterator[Anchor]:
    """The first `replies` anchors, not counting acknowledgements. With None, all of them."""
    counted = 0
    for number, anchor in enumerate(anchors, 1):
        yield anchor
        counted += not is_acknowledgement(anchor.reply)
        if replies and (counted >= replies or number >= replies + _ACKNOWLEDGEMENTS_TRIED):
            return


def _descends_from(call: Call | None, ancestor: Call) -> bool:
    while call is not None and call is not ancestor:
        call = call.previous
    return call is not None
