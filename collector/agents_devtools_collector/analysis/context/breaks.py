"""Whether a call lost a prefix that the call before it left in the cache, and why."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from agents_devtools_collector.analysis.context.caches import REASONS
from agents_devtools_collector.analysis.context.calls import StoredCall
from agents_devtools_collector.analysis.context.lookback import is_out_of_reach
from agents_devtools_collector.analysis.prices import Tariff
from agents_devtools_collector.conversation.compaction import COMPACTED_TO, has_shrunk
from agents_devtools_collector.conversation.diff import Change, changes, shared_start
from agents_devtools_collector.conversation.messages import Message
from agents_devtools_collector.conversation.text_diff import excerpts, shared_ends
from agents_devtools_protocol.providers.common import count, is_usual
from agents_devtools_protocol.values import as_object, as_text

_LEAST_MISSED = 64  # tokens
_ERROR_OF_ESTIMATES = 0.25
_HOUR = 3600
_VOLATILE = re.compile(r"\d:\d\d|\d{4}-\d\d-\d\d|\d{9}|(?=[a-f]*\d)[0-9a-f]{8}").finditer


class Reason(NamedTuple):
    """Why a cache missed. Within a `kind`, each `cause` needs another remedy."""

    kind: str
    cause: str = ""
    before: str | None = None
    after: str | None = None


class Miss(NamedTuple):
    reason: Reason
    tokens: int


class Pair:
    """A call and the one before it in its conversation."""

    def __init__(self, earlier: StoredCall, call: StoredCall) -> None:
        self.earlier, self.call = earlier, call

    @cached_property
    def system(self) -> list[Change]:
        """A system message that the provider holds is neither removed nor added."""
        earlier, call = self.earlier, self.call
        return [
            one
            for one in changes(earlier.system, call.system)
            if not (one.new is None and _holds(call, earlier, one.old_place))
            and not (one.old is None and _holds(earlier, call, one.new_place))
        ]

    @cached_property
    def tools(self) -> list[Change]:
        is_held = self.earlier.held.has_tools or self.call.held.has_tools
        return [] if is_held else changes(self.earlier.tools, self.call.tools)

    @cached_property
    def history(self) -> list[Change]:
        """Where the provider keeps the history, a request holds only what is new."""
        old, new = self.earlier.history, self.call.history
        if self.call.held.history:
            added = list(new)
        elif self.earlier.held.history:  # it begins anew, and the rest cannot be compared
            added = new.since_last_reply()
        else:
            return changes(old, new)
        placed = enumerate(added, new.count - len(added))
        return [Change("added", None, one, old.count, place) for place, one in placed]

    @property
    def is_compaction(self) -> bool:
        earlier, call = self.earlier, self.call
        if call.attributes["cache_miss_reason"] == "context_compacted":
            return True
        if has_shrunk(earlier, call):
            return True
        # The provider has compacted if the request grew and the input shrank.
        before, after = earlier.row.input_tokens, call.row.input_tokens
        is_alike = earlier.row.model == call.row.model and not earlier.is_summed
        has_grown = call.held.history or call.parts.tokens > earlier.parts.tokens
        return bool(is_alike and has_grown and before and after and after <= before * COMPACTED_TO)

    def miss(self) -> Miss | None:
        earlier, call, cached = self.earlier, self.call, self.call.row.cached_tokens
        if call.row.status == "error" or (earlier.row.end or 0) > call.row.start + 1_000:
            return None
        if call.lacks_marker and earlier.lacks_marker:
            return self._unmarked()
        if (cached is None and not call.cache.omits_zero) or not call.row.input_tokens:
            return None
        if earlier.cacheable - (cached or 0) < _LEAST_MISSED:
            return None
        carried, error = self._carried()
        expected = min(earlier.cacheable, carried, call.row.input_tokens)
        missed = round(expected) // call.cache.step * call.cache.step - (cached or 0)
        is_cacheable = cached or call.row.cache_write_tokens or expected >= call.cache.minimum
        if missed < _LEAST_MISSED + error or not is_cacheable:
            return None
        difference = self._difference(missed)
        if difference.kind == "unknown":
            is_exact = earlier.cache.is_explicit or earlier.row.cache_write_tokens
            is_lag = cached and not is_exact and missed <= call.cache.lag + 128
            if is_lag or (cached is None and earlier.row.cached_tokens is None):
                return None
        return Miss(difference, missed)

    def _unmarked(self) -> Miss | None:
        """What a cache marker would have saved."""
        earlier, call = self.earlier, self.call
        if self._has_expired() or earlier.row.model != call.row.model or earlier.is_summed:
            return None
        tokens = self._unchanged_start()
        is_long = earlier.row.input_tokens and tokens >= call.cache.minimum
        return Miss(Reason("unmarked"), tokens) if is_long else None

    def _unchanged_start(self) -> int:
        """How many tokens at the start of the prompt are the same."""
        earlier = self.earlier
        if any(one.old_place < earlier.tools.count for one in self.tools):
            return 0
        stable = earlier.tools.tokens
        if earlier.has_stored and not self.system:  # that comes before the messages
            stable = earlier.parts.tokens - earlier.system.tokens - earlier.history.tokens
        for tree, found in ((earlier.system, self.system), (earlier.history, self.history)):
            first = min((one.old_place for one in found), default=tree.count)
            if first < tree.count:
                stable += sum(part.tokens for part in islice(tree, first))
                stable += sum(self._same(one)[0] for one in found if one.old_place == first)
                break
            stable += tree.tokens
        return round(stable * earlier.scale)

    def _carried(self) -> tuple[float, float]:
        """How many of the earlier call's tokens were sent again, and by how much we may be off."""
        lost = gained = 0.0
        last = self.earlier.history.count - 1
        for change in (*self.system, *self.tools, *self.history):
            old, new = (part.tokens if part else 0 for part in (change.old, change.new))
            is_last = change.old_place == last and change.message.role not in ("system", "tools")
            # Many programs put another message in the place of the last.
            kept = sum(self._same(change)) if is_last and change.how == "edited" else min(old, new)
            lost, gained = lost + old - kept, gained + new - kept
        lost, gained = lost * self.earlier.scale, gained * self.call.scale
        # Each side's total is reported, so the side with less to estimate is the better one.
        side, estimated = (self.earlier, lost) if lost <= gained else (self.call, gained)
        carried = (side.row.input_tokens or 0) - estimated
        return carried, min(estimated, carried) * _ERROR_OF_ESTIMATES

    def _same(self, change: Change) -> tuple[float, float]:
        """The tokens that an edit left at the start, and at the end."""
        if not (change.old and change.new and change.old.characters) or change.old.is_media:
            return 0, 0
        start, end = shared_ends(self._text(change.old), self._text(change.new))
        each = change.old.tokens / change.old.characters
        return start * each, end * each

    def _difference(self, missed: int) -> Reason:
        found = self._differences()
        said = as_text(self.call.attributes["cache_miss_reason"])
        if reason := REASONS.get(said):
            # OpenAI's word for the messages covers the instructions too.
            reasons = (reason, "system") if said == "input_changed" else (reason,)
            return next((one for one in found if one.kind in reasons), Reason(reason))
        first = next(found, Reason("unknown"))
        # A change that lies past the last marker breaks nothing.
        if first.kind in ("system", "messages") and self._has_expired():
            cached = self.earlier.cacheable * (1 - _ERROR_OF_ESTIMATES)
            if self.earlier.cache.is_explicit and self._unchanged_start() >= cached:
                return Reason("expired")
        if first.kind == "unknown" or (first.kind == "messages" and self._is_too_much(missed)):
            if self._has_expired():
                return Reason("expired")
            is_marked = self.call.cache.is_explicit or self.call.row.cache_write_tokens
            if is_marked and first.kind == "messages":
                return first._replace(cause="last")
            return Reason("lookback" if is_out_of_reach(self.earlier, self.call) else "unknown")
        return first

    def _is_too_much(self, missed: int) -> bool:
        """A change of the last message loses only that, unless the only marker stood after it."""
        old = self.earlier.history
        if not (last := old.last) or self._first_changed != old.count - 1:
            return False
        tokens = last.tokens * self.earlier.scale
        return missed > tokens * (1 + _ERROR_OF_ESTIMATES) + self.call.cache.step + _LEAST_MISSED

    @property
    def _first_changed(self) -> int | None:
        found = (one for one in self.history if one.old_place < self.earlier.history.count)
        return min((min(one.old_place, one.new_place) for one in found), default=None)

    def _has_expired(self) -> bool:
        earlier = self.earlier
        seconds = (self.call.row.start - earlier.row.start) / 1000
        if earlier.cache.lifetime is None or seconds <= earlier.cache.lifetime:
            return False
        is_all_long = earlier.has_member("ttl", '"1h"') and not (
            earlier.has_member("cache_control", '{"type":"ephemeral"}')
            or earlier.has_member("ttl", '"5m"')
        )
        return seconds > _HOUR or not is_all_long

    def _differences(self) -> Iterator[Reason]:
        """The first difference of each kind, in the order in which the provider builds a prompt."""
        before, after = self.earlier.row.model, self.call.row.model
        if before and after and before != after:
            yield Reason("model", "", before, after)
        finders = {
            "tools": self._in_tools, "system": self._in_system,
            "settings": self._in_settings, "messages": self._in_history,
        }  # fmt: skip
        yield from filter(None, (finders[kind]() for kind in self.call.cache.order))

    def _in_tools(self) -> Reason | None:
        if not self.tools:
            return None
        old, new = (list(one.tools) for one in (self.earlier, self.call))
        same = shared_start([one.seen for one in old], [one.seen for one in new])
        if old[same:] and new[same:] and old[same].name == new[same].name:
            return self._edit("tools", old[same], new[same])
        names = [[one.name or "" for one in side[same:]] for side in (old, new)]
        cause = "order" if sorted(names[0]) == sorted(names[1]) else "choice"
        if cause == "choice" and (other := self._in_system()) and other.cause != "clock":
            cause = "handoff"
        before, after = (", ".join(side[:8]) + ", …" * (len(side) > 8) for side in names)
        return Reason("tools", cause, before, after)

    def _in_system(self) -> Reason | None:
        if not self.system:
            return None
        return self._edit("system", self.system[0].old, self.system[0].new)

    def _in_settings(self) -> Reason | None:
        old, new = (
            one.settings | {"host": one.attributes["host"]} for one in (self.earlier, self.call)
        )
        for name in ("host", *self.call.cache.settings):
            if old.get(name) != new.get(name):
                before, after = (
                    f"{name}: {as_text(side[name])}" if side.get(name) is not None else ""
                    for side in (old, new)
                )
                return Reason("settings", name, *excerpts(before, after))
        if self.call.lacks_marker and self.earlier.has_marker:
            return Reason("settings", "cache_control", "cache_control", "")
        return None

    def _in_history(self) -> Reason | None:
        if (place := self._first_changed) is None:
            return None
        found = [one for one in self.history if one.old_place == place]
        edit = next((one for one in found if one.how == "edited"), None)
        histories = self.earlier.history, self.call.history
        before, after = (edit.old, edit.new) if edit else (one.at(place) for one in histories)
        difference = self._edit("messages", before, after)
        is_trimmed = any(one.how == "removed" for one in found)
        return difference._replace(cause="trimmed") if is_trimmed else difference

    def _edit(self, reason: str, old: Message | None, new: Message | None) -> Reason:
        before, after = self._text(old), self._text(new)
        if (old and old.is_media) or (new and new.is_media):
            before, after = (
                f"[{part.name}]" if part and part.is_media else text
                for part, text in ((old, before), (new, after))
            )
            after = after.replace("[", "[another ", before == after)
            return Reason(reason, "edit", before[:200], after[:200])
        start, _ = shared_ends(before, after)
        near = max(start - 40, 0)
        is_clock = all(
            any(found.start() - 12 <= start - near <= found.end() + 32 for found in _VOLATILE(text))
            for text in (before[near : start + 40], after[near : start + 40])
        )
        return Reason(reason, "clock" if is_clock else "edit", *excerpts(before, after))

    def _text(self, part: Message | None) -> str:
        return self.call.reader.text_of(part) if part else ""


def _holds(call: StoredCall, other: StoredCall, place: int) -> bool:
    """Whether the provider holds for one call the system message that the other sent there."""
    return bool(call.held.history) and not (place == 0 and other.has_instructions)


def reported_miss(call: StoredCall) -> Miss | None:
    """What the provider says, for a call whose previous one we do not have."""
    reason = REASONS.get(as_text(call.attributes["cache_miss_reason"]))
    tokens = call.attributes["cache_missed_tokens"]
    uncached = (call.row.input_tokens or 0) - (call.row.cached_tokens or 0)
    if reason and isinstance(tokens, int) and min(tokens, uncached) > 0:
        return Miss(Reason(reason), min(tokens, uncached))
    return None


def wasted_usd(call: StoredCall, missed: int, rates: Tariff) -> float | None:
    """The missed tokens come first in the prompt, so they are the first to be written again."""
    is_listed = all(is_usual(call.attributes[name]) for name in ("service_tier", "speed"))
    if rates.input is None or rates.cache_read is None or not is_listed:
        return None
    written = min(call.row.cache_write_tokens or 0, missed)
    usage = as_object(call.attributes["usage"])
    for_long = min(count(usage, "cache_creation.ephemeral_1h_input_tokens") or 0, written)
    paid = (missed - written) * rates.input
    paid += (written - for_long) * (rates.cache_write or rates.input)
    paid += for_long * (rates.cache_write_1h or rates.cache_write or rates.input)
    return round(max(paid - missed * rates.cache_read, 0) / 1e6, 12)
