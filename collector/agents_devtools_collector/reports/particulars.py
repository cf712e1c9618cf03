"""What is particular to each input of a batch: its words, less those of the batch's template."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from heapq import nsmallest
from typing import Any
from zlib import crc32

from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.figures import Row
from agents_devtools_collector.reports.values import decoded, spelt, texts_in
from agents_devtools_protocol.values import as_object

# A random id or a time, which a program may put into every prompt.
ID_OR_TIME = re.compile(
    r"\b(?:[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|[0-9a-f]{16,}|1\d{9}(?:\d{3})?(?:\.\d+)?"
    r"|\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d[\d:.]*[Zz]?|\d\d:\d\d:\d\d(?:\.\d+)?)\b"
)
# In Thai, Chinese, Japanese and Korean no space marks a word's end, so each character counts.
_UNSPACED = r"\u0e00-\u0eff\u2e80-\ud7ff"
_WORD = re.compile(rf"{ID_OR_TIME.pattern}|[^\W_{_UNSPACED}]+|(?=\w)[{_UNSPACED}]")
_MOST_WORDS = 1_000
_MESSAGES_REMEMBERED = 256
_OF_THE_AGENT = ("assistant", "model", "tool", "function")

Words = tuple[str, ...]


class Prompts:
    """What the runs of one side were given, read only when it is asked for."""

    def __init__(self, data: Data, runs: list[Row]) -> None:
        self.data, self.runs = data, runs
        self._message = lru_cache(_MESSAGES_REMEMBERED)(self._message_lines)
        self._digests: dict[tuple[str, str], int | None] = {}

    def lines(self, run: Row, call: str = "first_call") -> list[str]:
        """Its prompt, and what the user and the system said in that model call, each line once.
        The model's own words are left out, since they may be what has changed."""
        given = self._inputs.get(run["run_id"], {})
        lines = [] if given.get("outermost") or given.get(call) else _lines_of([run["input"] or ""])
        for text in filter(None, (given.get("outermost"), given.get(call))):
            self.data.fetch_blobs([text])
            value = spelt(self.data, text)
            for item in self.data.expander.items(value) or [value]:
                lines += self._message(item)
        return list(dict.fromkeys([*lines, *_lines_of([run["first_prompt"] or ""])]))

    def digest(self, run: Row, call: str = "first_call") -> int | None:
        """None if it has no text. It holds only within this process."""
        if (key := (run["run_id"], call)) not in self._digests:
            self._digests[key] = hash(tuple(lines)) if (lines := self.lines(run, call)) else None
        return self._digests[key]

    def own_lines(self, runs: list[Row], call: str = "first_call") -> Iterator[list[str]]:
        """The lines of each run, without those that most of them have."""
        counts = Counter(hash(line) for run in runs for line in self.lines(run, call))
        for run in runs:
            yield [one for one in self.lines(run, call) if not _is_usual(counts[hash(one)], runs)]

    def particulars(self, runs: list[Row], call: str) -> list[Words]:
        """The unusual words of each run, in order. No two runs may have the same text."""
        texts = [_numbered(lines) for lines in self.own_lines(runs, call)]
        counts = Counter(word for words in texts for word in words)
        return [tuple(w for w in words if not _is_usual(counts[w], runs)) for words in texts]

    @cached_property
    def _inputs(self) -> dict[str, Row]:
        return {row["run_id"]: row for row in self.data.read("run_inputs", {"settled": True})}

    def _message_lines(self, stored: bytes) -> list[str]:
        return _lines_of(_said_in(decoded(self.data.expander, stored)))


def _is_usual(count: int, runs: list[Row]) -> bool:
    return count > max(len(runs) // 2, 1)


def _said_in(value: Any) -> Iterator[str]:
    message = as_object(value)
    if isinstance(message.get("messages"), list):
        for one in (message | {"messages": None}, *message["messages"]):
            yield from _said_in(one)
    elif "role" not in message or "content" not in message:
        yield from () if message.get("role") in _OF_THE_AGENT else texts_in(value)
    elif message["role"] not in _OF_THE_AGENT:
        content = message["content"]
        for part in content if isinstance(content, list) else [content]:
            if as_object(part).get("type") != "tool_result":
                yield from texts_in(as_object(part).get("text", part))


def _lines_of(texts: Iterable[str]) -> list[str]:
    """A sentence is a line too, so that less of a long template has to be cut into words."""
    return [line for text in texts for line in text.replace(". ", ".\n").split("\n") if line]


def words_in(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _numbered(lines: list[str]) -> Words:
    """A word's second use is another word, so "3 lines on ticket 3" keeps one "3" of its own."""
    words, uses = [], dict[str, int]()
    for word in words_in("\n".join(lines)):
        uses[word] = use = uses.get(word, 0) + 1
        words.append(word if use == 1 else word + " " * min(use - 1, 3))
    words = list(dict.fromkeys(words))
    if len(words) > _MOST_WORDS:  # both sides keep the same sample
        kept = set(
            nsmallest(_MOST_WORDS, words, key=lambda one: crc32(one.encode("utf-8", "replace")))
        )
        words = [one for one in words if one in kept]
    return tuple(map(sys.intern, words))
