"""Where a request differs from a recorded one."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from agents_devtools_collector.analysis.context.changes import excerpts
from agents_devtools_collector.redaction.credentials import REDACTED
from agents_devtools_protocol.values import as_text

# What a pattern of the user's own may have redacted: surely, and perhaps.
SECRET, FEW_WORDS = r"(?=\S{0,200}[\d@])\S{4,2000}?", r"\S{1,200}?(?: \S{1,200}?){0,3}?"


class Difference(NamedTuple):
    path: str
    recorded: Any
    asked: Any

    def __str__(self) -> str:
        before, after = excerpts(as_text(self.recorded), as_text(self.asked))
        if self.recorded is None:
            return f"{self.path} is new: {after}"
        if self.asked is None:
            return f"{self.path} is gone: {before}"
        return f'{self.path} was "{before}", and is now "{after}"'


def differences(
    recorded: Any, asked: Any, path: str = "", hidden: str = SECRET
) -> Iterator[Difference]:
    """What was redacted stands for the text that `hidden` matches."""
    if isinstance(recorded, dict) and isinstance(asked, dict):
        for key in recorded | asked:
            yield from differences(recorded.get(key), asked.get(key), f"{path}.{key}", hidden)
    elif isinstance(recorded, list) and isinstance(asked, list):
        for place, (old, new) in enumerate(zip_longest(recorded, asked)):
            yield from differences(old, new, f"{path}[{place}]", hidden)
    elif recorded != asked and not _may_have_become(asked, recorded, hidden):
        yield Difference(path, recorded, asked)


def _may_have_become(asked: Any, recorded: Any, hidden: str) -> bool:
    if not (isinstance(recorded, str) and isinstance(asked, str) and REDACTED in recorded):
        return False
    first, *middle, last = recorded.split(REDACTED)
    if not (asked.startswith(first) and asked.endswith(last)):
        return False
    if asked.count(REDACTED) > len(middle):  # we know the patterns, and the rest differs
        return False
    secret = f"(?:{re.escape(REDACTED)}|{hidden})"
    pattern = "".join(f"(?>{secret}{re.escape(text)})" for text in middle) + secret
    return re.fullmatch(pattern, asked[len(first) : len(asked) - len(last)]) is not None
