"""Search a batch once, so that each stage looks only at the events that may concern it."""

from bisect import bisect_right
from collections import defaultdict
from functools import cache, cached_property
from itertools import accumulate, repeat
from typing import Literal, NamedTuple, get_args

from msgspec import Raw

from agents_devtools_collector.base.word_search import Search, search_for
from agents_devtools_collector.store.entries import event_of, payloads_of
from agents_devtools_protocol import Envelope

SHORT = 1024  # longer payloads are not searched, since packing reads them anyway

# With no opening quote, since the search uses SIMD only if the words begin differently.
Word = Literal['request"', 'role"', 'frames"', 'finish_reason"', 'tool"', "tool_", '$piece"']
_WORDS: tuple[Word, ...] = get_args(Word)


class _Found(NamedTuple):
    sizes: list[int] | None  # of the payloads as they were searched; None if none was
    long: list[int]  # places in the batch
    starts: dict[Word, list[int]]  # positions in the joined payloads


class Survey(list[Envelope]):
    """A batch, and what was found in it. A stage that changes a payload or adds an event must pass
    on a plain list, which the next stage surveys afresh."""

    @cached_property
    def types(self) -> set[str]:
        try:
            return {one.event.type for one in self}
        except AttributeError:  # an event with unknown fields is kept as raw text
            return {event_of(one).type for one in self}

    @property
    def has_unknown_fields(self) -> bool:
        return self._found.sizes is None

    def may_hold(self, *words: Word) -> list[Envelope]:
        """In order, the events whose payloads have one of the words or were not searched."""
        sizes, long, starts = self._found
        if sizes is None:
            return self
        places = set(long)
        for word in words:
            if word in starts:
                places.update(map(bisect_right, repeat(self._ends), starts[word]))
        return [self[place] for place in sorted(places)] if places else []

    @cached_property
    def _ends(self) -> list[int]:
        return list(accumulate(self._found.sizes or ()))

    @cached_property
    def _found(self) -> _Found:
        if (payloads := payloads_of(self)) is None:
            return _Found(None, [], {})
        sizes, long, starts = list(map(len, payloads)), [], defaultdict(list)
        if max(sizes, default=0) >= SHORT:
            long = [place for place, size in enumerate(sizes) if size >= SHORT]
            for place in long:
                payloads[place], sizes[place] = Raw(), 0
        for word, start, _ in _search()(b"".join(payloads)):
            starts[_WORDS[word]].append(start)
        return _Found(sizes, long, starts)


def surveyed(envelopes: list[Envelope]) -> Survey:
    return envelopes if type(envelopes) is Survey else Survey(envelopes)


@cache
def _search() -> Search:
    return search_for([word.encode() for word in _WORDS])
