"""What SQL needs of each call, to find the one before it: see `sql/macros/context.sql`.

A call *offers* keys, and *wants* those that its previous call would have offered. Its
*guesses* meet another's *hints* in the same way, but only within one run or conversation.
"""

import re
from collections.abc import Hashable, Iterator
from itertools import islice, pairwise

from agents_devtools_collector.analysis.context.calls import Call
from agents_devtools_collector.analysis.context.trees import parts_in
from agents_devtools_collector.conversation.messages import UNIQUE_ID, Said
from agents_devtools_protocol.values import Object

_REPLIES_TRIED, _PARTS_READ = 3, 200
_UNIQUE_TEXT, _EDGE, _OPENING = 200, 48, 200  # characters
_NUMERALS = b"0123456789abcdef"  # without them, a prompt is the same whatever its clock or ids
_SUMMARY = re.compile(r"(?i)summar|compact|so far|earlier conversation|摘要|总结|요약").search


def outline(call: Call) -> Object:
    system = "\n".join(call.trees.text_of(part) for part in parts_in(call.system))
    opening = list(islice(parts_in(call.history), 2))
    if not system and opening:
        agent = hash(call.trees.text_of(opening[0])[:_OPENING])
    else:
        agent = hash(system.encode(errors="replace").translate(None, _NUMERALS))
    names = frozenset(part.name for part in parts_in(call.tools))
    start, toolset = hash(system[:_EDGE]), hash(names) if names else 0
    offers: list[Hashable] = [("history", call.history.checksum)] if opening else []
    origin = opening[0].digest if opening else 0
    wants = list(_keys_of_earlier_replies(call, origin))
    is_first = not wants
    if call.said:
        last = next(parts_in(call.history, backwards=True), None)
        offers += _keys_of_reply(call.said, last.digest if last else 0, origin)
        offers.append(("answered", call.history.checksum, call.said.digest))
    if stored := call.attributes["response_id"]:
        offers.append(("stored", str(stored)))
    if call.stored and "conversation" in call.settings:
        offers.append(("stored", call.stored))
    hints: list[Hashable] = []
    guesses: list[Hashable] = []
    if opening:
        # After a compaction nothing may be left of the earlier replies.
        task, summary = ("task", opening[0].digest), ("summary", start)
        unanswered, first = ("asked", start, toolset), ("first", agent)
        hints += [task, summary]
        hints += [unanswered] * bool(call.said and call.said.calls) + [first] * is_first
        guesses += [task] * (len(opening) > 1) + [unanswered]
        guesses += [summary] * any(_SUMMARY(part.preview) for part in opening) + [first] * is_first
    same_prompt = hash(("first", agent, toolset)) if is_first and opening else None
    return {
        "offers": [*map(hash, offers), *filter(None, [same_prompt])],
        "wants": [hash(key) for key in [("stored", call.stored)] * bool(call.stored) + wants],
        "hints": list(map(hash, hints)),
        "guesses": list(map(hash, guesses)),
        "same_prompt": same_prompt,
        "system": [
            agent,
            start,
            hash((system.partition("\n")[0], toolset)),
            *_keys_that_outlast_an_edit(system),
        ],
        "toolset": toolset,
        "cacheable": call.cacheable,
        "reports_cache": call.row.cached_tokens is not None or call.cache.omits_zero,
        "is_suspect": bool(call.attributes["cache_miss_reason"]) or call.lacks_marker,
        "is_summed": call.is_summed,
    }


def _keys_that_outlast_an_edit(system: str) -> list[int]:
    longest = max(system.replace(". ", "\n").splitlines(), key=len, default="")
    keys = [system[-_EDGE:], *[longest] * (len(longest) > _EDGE)]
    if len(system) < _EDGE * 3 and len(words := system.split()) > 2:
        keys += [" ".join(words[:n] + words[n + 1 :]) for n in range(len(words) + 1)]
    return list(map(hash, keys))


def _keys_of_reply(said: Said, after: int, origin: int) -> list[Hashable]:
    keys: list[Hashable] = [("id", one.id) for one in said.calls[:20] if len(one.id) >= UNIQUE_ID]
    # A chat may keep only its questions and answers, and drop the steps between them.
    keys += [("said", said.digest, after), ("said", said.digest, origin)]
    return [*keys, ("said", said.digest)] if said.length >= _UNIQUE_TEXT else keys


def _keys_of_earlier_replies(call: Call, origin: int) -> Iterator[Hashable]:
    """The best first. The latest reply may be another agent's, or the program's own words."""
    checksum, tried = call.history.checksum, 0
    for part, before in pairwise(islice(parts_in(call.history, backwards=True), _PARTS_READ)):
        checksum -= part.digest
        if part.said and before.kind != "assistant":
            keys = _keys_of_reply(part.said, before.digest, origin)
            ids = keys[:1] if part.said.calls and len(part.said.calls[0].id) >= UNIQUE_ID else []
            exact = "answered", checksum, part.said.digest
            yield from [*ids, exact, *keys[-3:], ("history", checksum)]
            if (tried := tried + 1) == _REPLIES_TRIED:
                return
