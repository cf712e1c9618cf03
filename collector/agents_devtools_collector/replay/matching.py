"""Find the recorded call that a request stands for, or else the one that comes nearest."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, takewhile, zip_longest
from operator import eq

from agents_devtools_collector.replay.differences import Difference, differences
from agents_devtools_collector.replay.recorded import Recorded
from agents_devtools_collector.replay.requests import Item, Request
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
        gists = asked.gists()

        def likeness(call: Recorded) -> tuple[bool, int, bool, int]:
            request = self.requests[call]
            shared = sum(takewhile(bool, map(eq, gists, own := request.gists())))
            is_free = call not in self.served
            return request.ending == asked.ending, shared, len(own) == len(gists), is_free

        scores = {call: likeness(call) for call in self.requests}
        best = max(scores.values())
        found = self._most_alike(asked, (call for call in scores if scores[call] == best))
        assert found is not None
        return found

    def changes(self, call: Recorded, asked: Request) -> Iterator[tuple[object, list[Difference]]]:
        """For each part that differs: what tells it from other such parts, and how it differs."""
        recorded = self.requests[call]
        if recorded == asked:
            return
        if recorded.ending != asked.ending:
            yield "path", [Difference("the path", recorded.ending, asked.ending)]
        for name in recorded.members | asked.members:
            if (old := recorded.members.get(name)) is not (new := asked.members.get(name)):
                yield (old, new), _between(old, new, name)
        # A system message that comes or goes must not shift the others.
        for is_system in (True, False):
            sides = (
                [(n, one) for n, one in enumerate(side) if (one.gist is None) == is_system]
                for side in (recorded.history, asked.history)
            )
            for (was, old), (now, new) in zip_longest(*sides, fillvalue=(0, None)):
                if old is not new:
                    path = f"{history_name(asked.api)}[{now if new else was}]"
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


def _between(old: Item | None, new: Item | None, path: str) -> list[Difference]:
    return list(islice(differences(old and old.value, new and new.value, path), 3))
