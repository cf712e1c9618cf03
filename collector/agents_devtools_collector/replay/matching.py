"""Find the recorded call that a request stands for, or else the one that comes nearest."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from agents_devtools_collector.conversation.diff import Difference, aligned, shared_start
from agents_devtools_collector.conversation.text_diff import excerpts
from agents_devtools_collector.replay.recorded import Recorded
from agents_devtools_collector.replay.redacted import visible_differences
from agents_devtools_collector.replay.requests import Item, Request
from agents_devtools_protocol.values import as_text
from agents_devtools_protocol.wire.history import history_name

_MOST_COMPARED = 64


class Matcher:
    def __init__(self, requests: dict[Recorded, Request], is_strict: bool, is_fork: bool) -> None:
        """Equal requests are served in the order of `requests`."""
        self.requests = requests
        self.served: set[Recorded] = set()
        self._is_fork = is_fork
        self._exact: dict[int, list[Recorded]] = defaultdict(list)
        self._loose: dict[int, list[Recorded]] = defaultdict(list)
        for call, request in requests.items():
            self._exact[request.exactly()].append(call)
            if not is_strict:
                self._loose[request.loosely(is_fork)].append(call)

    def match(self, asked: Request) -> Recorded | None:
        if call := next(self._unserved(self._exact.get(asked.exactly())), None):
            return call
        return self._most_alike(
            asked, self._unserved(self._loose.get(asked.loosely(self._is_fork)))
        )

    def nearest(self, asked: Request) -> Recorded:
        """The one that has most of the conversation in common."""
        if same := self._exact.get(asked.exactly()):
            return same[-1]
        loose = asked.loose_history()

        def likeness(call: Recorded) -> tuple[bool, int, bool, int]:
            request = self.requests[call]
            shared = shared_start(loose, own := request.loose_history())
            is_free = call not in self.served
            return request.ending == asked.ending, shared, len(own) == len(loose), is_free

        scores = {call: likeness(call) for call in self.requests}
        best = max(scores.values())
        found = self._most_alike(asked, (call for call in scores if scores[call] == best))
        assert found is not None
        return found

    def changes(self, call: Recorded, asked: Request) -> Iterator[tuple[object, list[str]]]:
        """For each part that differs: what tells it from other such parts, and how it differs."""
        recorded = self.requests[call]
        if recorded == asked:
            return
        if recorded.ending != asked.ending:
            yield "path", [_in_words(Difference("the path", recorded.ending, asked.ending))]
        for name in recorded.members | asked.members:
            if (old := recorded.members.get(name)) is not (new := asked.members.get(name)):
                yield (old, new), _between(old, new, name)
        sides = list(enumerate(recorded.history)), list(enumerate(asked.history))
        # A message that comes or goes must not shift the others.
        keys = (lambda one: one[1].loose), (lambda one: one[1].loose is None)
        for left, right in aligned(*sides, *keys):
            if (old := left and left[1]) is not (new := right and right[1]):
                path = f"{history_name(asked.api)}[{(right or left or (0,))[0]}]"
                yield (old, new), _between(old, new, path)

    def _unserved(self, calls: list[Recorded] | None) -> Iterator[Recorded]:
        return (one for one in calls or () if one not in self.served)

    def _most_alike(self, asked: Request, calls: Iterator[Recorded]) -> Recorded | None:
        candidates = list(islice(calls, _MOST_COMPARED))
        if len(candidates) < 2:
            return next(iter(candidates), None)
        own = asked.items()

        def distance(call: Recorded) -> int:
            other = self.requests[call].items()
            old, new = (
                set().union(*(one.words for one in side)) for side in (other - own, own - other)
            )
            return len(old ^ new)

        return min(candidates, key=distance)


def _between(old: Item | None, new: Item | None, path: str) -> list[str]:
    found = visible_differences(old and old.value, new and new.value, path)
    return list(map(_in_words, islice(found, 3)))


def _in_words(difference: Difference) -> str:
    path, recorded, asked = difference
    before, after = excerpts(as_text(recorded), as_text(asked))
    if recorded is None:
        return f"{path} is new: {after}"
    if asked is None:
        return f"{path} is gone: {before}"
    return f'{path} was "{before}", and is now "{after}"'
