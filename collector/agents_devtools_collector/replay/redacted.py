"""Compare a request with a recording from which secrets were taken out."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

from agents_devtools_collector.conversation.diff import Difference, differences
from agents_devtools_collector.redaction.credentials import REDACTED

# What `[redacted]` may stand for, if the user's own pattern wrote it: a strict and a loose guess.
SECRET, FEW_WORDS = r"(?=\S{0,200}[\d@])\S{4,2000}?", r"\S{1,200}?(?: \S{1,200}?){0,3}?"

_ENDS_WITH_A_NAME = re.compile(
    rb"(?i)(key|secret|pass\w*|token|cookie)[\\\"]*\s*[:=][^a-z]*n?\W*\Z"
).search
_VALUE = re.compile(
    rb'(?:[^\s"\\]|\\[^n])+|-----BEGIN (?:[^"\\]|\\.)+|[\w.-]+=(?:[^"\\]|\\[^n])+'
).fullmatch
_KEY_OR_TOKEN = re.compile(rb'-----BEGIN [\w\s+/=\\:,-]+|(?=\S*\d)[^\s"]{16,}').fullmatch


def visible_differences(
    recorded: Any, asked: Any, path: str = "", hidden: str = SECRET
) -> Iterator[Difference]:
    """What was redacted stands for the text that `hidden` matches."""
    return differences(recorded, asked, path, partial(_may_be_same, hidden))


def _may_be_same(hidden: str, recorded: Any, asked: Any) -> bool:
    if not (isinstance(recorded, str) and isinstance(asked, str) and REDACTED in recorded):
        return bool(recorded == asked)
    if recorded == asked:
        return True
    first, *middle, last = recorded.split(REDACTED)
    if not (asked.startswith(first) and asked.endswith(last)):
        return False
    if asked.count(REDACTED) > len(middle):  # we know the patterns, and the rest differs
        return False
    secret = f"(?:{re.escape(REDACTED)}|{hidden})"
    pattern = "".join(f"(?>{secret}{re.escape(text)})" for text in middle) + secret
    return re.fullmatch(pattern, asked[len(first) : len(asked) - len(last)]) is not None


def was_stored_as(parts: list[bytes], asked: bytes) -> bool:
    """Whether a recording that has these parts between its `[redacted]` was made of this text.
    The version that wrote it may have taken out more than we would, or only the start of a key."""
    if len(parts) < 2 or not (asked.startswith(parts[0]) and asked.endswith(parts[-1])):
        return False
    done = len(parts[0])
    for before, after in pairwise(parts):
        start, done = done, asked.find(after, done + 1)
        hidden = _VALUE if _ENDS_WITH_A_NAME(before[-60:]) else _KEY_OR_TOKEN
        if done < 0 or not hidden(asked, start, done):
            return False
        done += len(after)
    return done == len(asked)
