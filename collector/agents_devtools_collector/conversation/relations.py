"""Tell retries, compactions and side calls from a call that simply goes on."""

from itertools import islice

from agents_devtools_collector.conversation.calls import C, Call, Relation
from agents_devtools_collector.conversation.evidence import (
    CLOCK_SKEW,
    are_apart,
    is_summary,
    is_taken,
)
from agents_devtools_collector.conversation.history import EMPTY, History
from agents_devtools_collector.conversation.messages import EXCERPT_END, Message
from agents_devtools_collector.conversation.text_diff import shared_ends

COMPACTED_TO = 0.7  # a share of the tokens
MOST_SIBLINGS = 8

_LEAST_COMPACTED = 200  # tokens
_RETRY_MILLISECONDS = 120_000
_NUMERALS = str.maketrans("", "", "0123456789abcdef")


def may_retry(call: Call, failed: Call, origin: Call | None) -> bool:
    """Both end with the same message. `origin` is the call whose reply `call` sends back."""
    is_soon = call.started - failed.started >= 0 and (
        call.started - (failed.ended or 0) < _RETRY_MILLISECONDS
    )
    if not (failed.has_failed and is_soon and failed.source == call.source):
        return False
    if failed is call or is_taken(failed, call) or are_apart(failed, call):
        return False
    if origin is not None and origin is before_retries(failed).previous:
        return True  # the program may have changed the request to mend it
    old, new = failed.history or EMPTY, call.history or EMPTY
    is_same = old.fingerprint == new.fingerprint and _last_ids(old) == _last_ids(new)
    return is_same and (call.lineage is None or failed.id in call.lineage)


def before_retries(call: Call) -> Call:
    while call.relation == "retries" and call.previous:
        call = call.previous
    return call


def _last_ids(history: History) -> list[tuple[str, ...]]:
    return [one.ids for one in islice(reversed(history), 16)]


def has_shrunk(old: History, new: History) -> bool:
    is_shorter = new.count * 2 <= old.count or new.tokens <= old.tokens * COMPACTED_TO
    if not is_shorter or old.tokens - new.tokens < _LEAST_COMPACTED:
        return False
    return any(one.role == "assistant" for one in islice(old, 50))


def summaries_in(call: Call, latest: Call | None) -> list[Message]:
    """The messages that say that they are a summary, or quote the reply of the `latest` call."""
    history = call.history or EMPTY
    messages = [*islice(call.system, 1, None), *islice(history, 3)]
    messages += islice(reversed(history), min(max(history.count - 3, 0), 3))
    quoted = latest.reply.excerpt[:40].strip() if latest and latest.reply else ""
    # A model that writes a summary has read much more than it says.
    has_read = latest and latest.history and latest.history.tokens > 2 * history.tokens
    return [
        one
        for one in messages
        if is_summary(one) or (has_read and quoted[11:] and quoted in one.excerpt)
    ]


def compacted_by(call: Call, summaries: list[Message], candidates: list[C]) -> C | None:
    """The call whose history these summaries have replaced, replies and all."""
    history, first = call.history or EMPTY, (call.history or EMPTY).first
    pool = [one for one in candidates if _may_be_compacted(one, call, summaries)]
    is_sure = False
    for is_kept in (
        lambda one: call.scope is not None and one.scope == call.scope,
        lambda one: first and history.count > 1 and one.history.first.loose == first.loose,
    ):
        if kept := list(filter(is_kept, pool)):
            pool, is_sure = kept, True
    if not is_sure:
        # If every task of a batch begins like a summary, that tells nothing.
        pool = [one for one in pool if not _began_as_a_summary(one)]
        in_thread = [one for one in pool if one.id in (call.lineage or ())]
        busy = [one for one in in_thread or pool if is_in_mid_task(one)]
        pool, is_sure = busy or in_thread, bool(busy and in_thread)
    return max(pool, key=lambda one: one.started) if pool and (is_sure or not pool[1:]) else None


def is_in_mid_task(call: Call) -> bool:
    return call.has_failed or bool(call.reply and call.reply.tools)


def _may_be_compacted(earlier: Call, call: Call, summaries: list[Message]) -> bool:
    old, new = earlier.history or EMPTY, call.history or EMPTY
    if earlier is call or earlier.ended is None or earlier.ended > call.started + CLOCK_SKEW:
        return False
    is_longer = old.count > new.count or (old.count > 1 and old.tokens > new.tokens)
    # The call that wrote the summary goes on from it too.
    is_over = any(
        one is not call
        and one.started <= call.started
        and (is_in_mid_task(one) or not _wrote(one, summaries))
        for one in earlier.followers
    )
    if is_over or not is_longer or earlier.started > call.started or are_apart(earlier, call):
        return False
    known = {one.loose for one in (*earlier.system, *islice(old, 3), *islice(reversed(old), 16))}
    has_other_task = new.first and new.first not in summaries and new.first.loose not in known
    is_news = any(one.loose not in known for one in summaries)
    return is_news and not has_other_task and have_same_instructions(earlier, call)


def _wrote(call: Call, summaries: list[Message]) -> bool:
    reply = call.reply.excerpt[:40].strip() if call.reply else ""
    return bool(reply) and any(reply in one.excerpt for one in summaries)


def _began_as_a_summary(call: Call) -> bool:
    while call.previous:
        call = call.previous
    return any(map(is_summary, islice(call.history or EMPTY, 1)))


def instructions_of(call: Call) -> str:
    """The start and end of its system prompt, without the numerals of any clock or id in it."""
    first = call.system.first
    return first.excerpt.translate(_NUMERALS) if first else ""


def have_same_instructions(earlier: Call, call: Call) -> bool:
    """Whether one system prompt is at most an edit of the other."""
    if earlier.system.seen == call.system.seen:
        return True
    old, new = instructions_of(earlier), instructions_of(call)
    enough = min(min(len(old), len(new)) / 2, EXCERPT_END / 2)
    return bool(old and new) and sum(shared_ends(old, new)) >= enough


def relation_of(call: Call) -> Relation | None:
    """A side call, such as for a title, is known by what comes after it, so this may change."""
    earlier, last = call.previous, (call.history or EMPTY).last
    if earlier is None or call.relation == "retries" or call.followers or (last and last.is_result):
        return call.relation
    if not (distance := _distance(earlier, call)):
        return call.relation
    siblings = [one for one in earlier.followers[-MOST_SIBLINGS:] if one is not call]
    if any(one.followers or _distance(earlier, one) < distance for one in siblings):
        return "side call"
    has_no_tools = earlier.toolset and not call.toolset
    if have_same_instructions(earlier, call):
        return "side call" if has_no_tools and earlier.model != call.model else call.relation
    # Some programs write a new system prompt for each turn.
    is_usual = earlier.previous and not have_same_instructions(earlier.previous, earlier)
    return call.relation if is_usual and not has_no_tools else "side call"


def _distance(earlier: Call, call: Call) -> int:
    is_reinstructed = not have_same_instructions(earlier, call)
    return (earlier.model != call.model) + (earlier.toolset != call.toolset) + is_reinstructed
