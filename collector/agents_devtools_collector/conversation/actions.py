"""Commands that a reply wrote as text. Their output comes back as a message of the user's."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Raw

from agents_devtools_collector.conversation.messages import Message
from agents_devtools_collector.conversation.tracked import TrackedCall

_AT_ONCE = 2_000  # milliseconds, in which no person has read the output and typed
_WORD = re.compile(r"[A-Za-z0-9_]{2,}")


def marks_of(output: str) -> tuple[str, ...]:
    """Its first and last words. Programs cut, quote and escape output, but keep one end."""
    return (*_WORD.findall(output[:200])[:3], *_WORD.findall(output[-200:])[-3:])


def reports_on_actions(
    call: TrackedCall,
    earlier: TrackedCall,
    new: Sequence[Message],
    items: Mapping[int, bytes | Raw],
) -> bool:
    """Whether the messages since the earlier reply are the program's report on its commands."""
    if earlier.printed is None or earlier.source != call.source:
        return False
    sent = b"".join(bytes(items.get(one.exact, b"")) for one in new)
    if marks := [one.encode() for one in earlier.printed]:
        return all(one in sent for one in marks[:3]) or all(one in sent for one in marks[-3:])
    return call.started - (earlier.acted_at or call.started) < _AT_ONCE
