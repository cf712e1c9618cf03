"""Recognise a history that a summary has replaced."""

import re
from itertools import islice

from agents_devtools_collector.conversation.calls import C, Call
from agents_devtools_collector.conversation.messages import Message
from agents_devtools_collector.conversation.relations import have_same_instructions

COMPACTED_TO = 0.7  # a share of the tokens

_LEAST_COMPACTED = 200  # tokens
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


def is_summary(message: Message) -> bool:
    """Whether it announces itself as the summary of earlier messages."""
    text = "" if message.is_result else message.excerpt.lower()
    for word in _SUMMARY_WORDS:
        if word in text:
            return bool(_SUMMARY(text))
    return False


def has_shrunk(earlier: Call, call: Call) -> bool:
    if call.held.history:  # it sends only what is new, and the provider adds the rest
        return False
    old, new = earlier.history, call.history
    is_shorter = new.count * 2 <= old.count or new.tokens <= old.tokens * COMPACTED_TO
    return is_shorter and old.tokens - new.tokens >= _LEAST_COMPACTED and old.replies > 0


def summaries_in(call: Call, latest: Call | None) -> list[Message]:
    """The messages that say that they are a summary, or that the `latest` call has written."""
    messages = [*call.system][1:] if call.system.count > 1 else []
    if call.history.count > 1:
        messages += [*islice(call.history, 3), *islice(reversed(call.history), 3)]
    elif call.history.first:
        messages.append(call.history.first)
    # A model that writes a summary has read much more than it says.
    writer = latest if latest and latest.history.tokens > 2 * call.history.tokens else None
    return [one for one in messages if is_summary(one) or (writer and wrote(writer, one))]


def compacted_by(call: Call, summaries: list[Message], candidates: list[C]) -> C | None:
    """The call whose history these summaries have replaced, replies and all."""
    pool = [one for one in candidates if _may_be_compacted(one, call, summaries)]
    in_scope = [one for one in pool if call.scope and one.scope == call.scope]
    if not (sure := [one for one in in_scope or pool if call.has_task_of(one)] or in_scope):
        # If every task of a batch begins like a summary, that tells nothing.
        pool = [one for one in pool if not _began_as_a_summary(one)]
        in_thread = [one for one in pool if one.id in (call.lineage or ())]
        busy = [one for one in in_thread or pool if one.is_in_mid_task]
        is_clear = (busy and in_thread) or len(busy or in_thread) == 1
        sure = (busy or in_thread) if is_clear else []
    return max(sure, key=lambda one: one.started, default=None)


def _may_be_compacted(earlier: Call, call: Call, summaries: list[Message]) -> bool:
    old, new = earlier.history, call.history
    is_longer = old.count > new.count or (old.count > 1 and old.tokens > new.tokens)
    is_before = earlier.ended is not None and earlier.started <= call.started
    if not (
        is_longer and is_before and earlier.toolset == call.toolset and call.may_follow(earlier)
    ):
        return False
    # Only the call that wrote the summary may have gone on from it.
    followers = (one for one in earlier.followers if one.relation != "side call")
    others = (one for one in followers if one is not call and one.started <= call.started)
    if any(one.is_in_mid_task or not any(wrote(one, m) for m in summaries) for one in others):
        return False
    known = {one.loose for one in (*earlier.system, *islice(old, 3), *islice(reversed(old), 16))}
    has_other_task = new.first and new.first not in summaries and new.first.loose not in known
    is_news = any(one.loose not in known for one in summaries)
    return is_news and not has_other_task and have_same_instructions(earlier, call)


def wrote(call: Call, message: Message) -> bool:
    reply = call.reply.excerpt[:40].strip() if call.reply else ""
    return len(reply) > 10 and reply in message.excerpt


def _began_as_a_summary(call: Call) -> bool:
    while call.previous and call.relation != "compacts":
        call = call.previous
    first = call.history.first
    return call.relation != "compacts" and first is not None and is_summary(first)
