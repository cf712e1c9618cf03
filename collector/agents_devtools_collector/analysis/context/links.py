"""Link stored model calls, and judge each one's use of the cache. The result fills `_calls`."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator

from msgspec import DecodeError

from agents_devtools_collector.analysis.context.breaks import Pair, reported_miss, wasted_usd
from agents_devtools_collector.analysis.context.calls import StoredCall
from agents_devtools_collector.analysis.prices import Tariff
from agents_devtools_collector.analysis.rows import Row
from agents_devtools_collector.conversation.link import Linker
from agents_devtools_collector.conversation.relations import (
    MOST_SIBLINGS,
    instructions_of,
    relation_of,
)
from agents_devtools_protocol.values import Object

# What a call of a foreign shape may raise. It is marked, and the others are still judged.
UNREADABLE = DecodeError, RecursionError, TypeError, ValueError, LookupError

_LEAST_CACHED = 512  # tokens
# Conversations with the same prompt share its cache, unless one of these prevents it.
_OF_ANY_CONVERSATION = (("unmarked", ""), ("system", "clock"), ("tools", "order"))


class Links:
    """For one thread at a time."""

    def __init__(self, tariff_of: Callable[[Row], Tariff]) -> None:
        self._tariff_of = tariff_of
        self._linker: Linker[StoredCall] = Linker()

    def add(self, calls: Iterable[StoredCall]) -> list[Object]:
        """The rows of these calls, and of the others that they may have changed."""
        changed: dict[StoredCall, None] = {}
        for given in calls:
            known = self._linker.by_id.get(given.id)
            # Time travel reads an older state of a call, which must not replace a newer one.
            call = (
                known if known and known.row.last_seq >= given.row.last_seq else self._link(given)
            )
            changed[call] = None
            changed |= dict.fromkeys(self._neighbours(call))
        rows = [self._row(one) for one in changed if self._linker.by_id.get(one.id, one) is one]
        for forgotten in self._linker.evict():
            forgotten.same_prompt = None
        return rows

    def forget(self, ranges: list[tuple[int, int]]) -> None:
        """Drop the calls that began in these ranges of seqs, which are in order."""
        for call in list(self._linker.by_id.values()):
            place = bisect_left(ranges, (call.row.seq + 1, 0))
            if place and call.row.seq <= ranges[place - 1][1]:
                self._linker.forget(call)

    def _link(self, call: StoredCall) -> StoredCall:
        self._linker.add(call)
        link, prompt = self._linker.begin(call), _prompt_of(call)
        keys = [(prompt, call.scope), *[(prompt, None)] * _is_opening(call)]
        if link is None and not call.held.history:
            alike = (one for key in keys for one in self._linker.by_key.get(key, ())[-1:])
            call.same_prompt = next((one for one in alike if one.started <= call.started), None)
        if call.same_prompt:
            self._linker.file(call, ("after", call.same_prompt.id))
        if call.ended is not None:
            list(self._linker.end(call))
            if not (call.has_failed or call.held.history) and call.history.count:
                self._linker.file(call, *keys)
        return call

    def _neighbours(self, call: StoredCall) -> Iterator[StoredCall]:
        """Whether a call is a side call, or only shares a prompt, depends on those after it."""
        yield from call.followers
        if earlier := call.previous:
            yield from self._linker.find(("after", earlier.id))
            yield from earlier.followers[-MOST_SIBLINGS:]
            yield from earlier.previous.followers[-MOST_SIBLINGS:] if earlier.previous else ()

    def _row(self, call: StoredCall) -> Object:
        earlier, relation = call.previous, relation_of(call)
        # Only a call that was answered has left anything in the cache.
        cached = earlier.origin if earlier and earlier.has_failed else earlier
        if earlier is None and call.same_prompt and _goes_on_from(call, call.same_prompt):
            earlier = cached = call.same_prompt
            relation = "continues"
        if relation == "side call":
            cached = None
        elif relation == "continues" and cached and Pair(cached, call).is_compaction:
            relation = "compacts"
        ids = {"first_seq": call.row.seq, "previous_seq": earlier and earlier.row.seq}
        try:
            miss = self._miss(call, cached, relation == "compacts")
        except UNREADABLE:
            return ids | {"relation": "unreadable"}
        facts = {"is_summed": call.is_summed, "has_held_history": bool(call.held.history)}
        return ids | facts | {"relation": relation, "miss": miss}

    def _miss(self, call: StoredCall, cached: StoredCall | None, compacts: bool) -> Object | None:
        if call.row.replayed or (call.row.input_tokens or 0) < _LEAST_CACHED:
            return None  # the usage of a replayed call is that of another day
        compared = cached or call.same_prompt
        miss = Pair(compared, call).miss() if compared else reported_miss(call)
        if miss and not cached and miss.reason[:2] not in _OF_ANY_CONVERSATION:
            miss = reported_miss(call)
        if miss is None:
            return None
        reason, cause, before, after = miss.reason
        # Some programs put the summary into the system prompt.
        is_meant = compacts and (reason == "messages" or (reason, cause) == ("system", "edit"))
        return {
            "reason": reason, "cause": cause, "text_before": before, "text_after": after,
            "missed_tokens": miss.tokens, "is_compaction": is_meant,
            "wasted_usd": wasted_usd(call, miss.tokens, self._tariff_of(call.row)),
            "compared_seq": compared and compared.row.seq,
        }  # fmt: skip


def _prompt_of(call: StoredCall) -> Hashable:
    first = call.history.first
    return call.source, call.toolset, instructions_of(call) or (first and first.preview)


def _is_opening(call: StoredCall) -> bool:
    """The last message may be the start of the answer, which the program has written."""
    last = call.history.last
    return call.history.replies == (last is not None and last.role == "assistant")


def _goes_on_from(call: StoredCall, earlier: StoredCall) -> bool:
    """Inside one run or conversation, an agent may keep its history in one text, or rewrite it."""
    if earlier.scope != call.scope or earlier.followers:
        return False
    has_same_task = call.history.count > 1 and call.has_task_of(earlier)
    return has_same_task or earlier.is_in_mid_task or (_is_opening(call) and _is_opening(earlier))
