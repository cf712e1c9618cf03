"""Find the recorded call that a request stands for, or else the one that comes nearest."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import islice

from agents_devtools_collector.conversation.diff import shared_start
from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.replay.requests import Request

_MOST_COMPARED = 64

Narrow = Callable[[list[Recorded]], list[Recorded]]


class Matcher:
    def __init__(self, requests: dict[Recorded, Request], is_strict: bool, is_fork: bool) -> None:
        """Equal requests are served in the order of `requests`."""
        self.requests = requests
        self.used: set[Recorded] = set()
        # Strictest first. Only a fork tries the last level, which lets the settings differ.
        keys: list[Callable[[Request], int]] = [Request.exactly]
        if not is_strict:
            keys += [lambda one: one.loosely(False)] + [lambda one: one.loosely(True)] * is_fork
        self._levels = [(key, defaultdict[int, list[Recorded]](list)) for key in keys]
        for key, calls in self._levels:
            for call, request in requests.items():
                calls[key(request)].append(call)

    def match(self, asked: Request, narrow: Narrow = list) -> Recorded | None:
        """`narrow` chooses among the calls that match equally well."""
        for level, (key, calls) in enumerate(self._levels):
            if found := narrow([one for one in calls.get(key(asked), ()) if one not in self.used]):
                return self.most_alike(asked, found) if level else found[0]
        return None

    def nearest(self, asked: Request, calls: Iterable[Recorded]) -> Recorded:
        """The one that has most of the conversation in common."""
        calls = sorted(calls, key=lambda one: one.number)
        if same := [one for one in calls if self.requests[one] == asked]:
            return same[-1]
        loose = asked.loose_history()

        def likeness(call: Recorded) -> tuple[bool, int, bool, bool]:
            request = self.requests[call]
            shared = shared_start(loose, own := request.loose_history())
            is_free = call not in self.used
            return request.ending == asked.ending, shared, len(own) == len(loose), is_free

        scores = {call: likeness(call) for call in calls}
        best = max(scores.values())
        return self.most_alike(asked, (call for call in scores if scores[call] == best))

    def most_alike(self, asked: Request, calls: Iterable[Recorded]) -> Recorded:
        """The first of those that differ from it in the fewest words."""
        candidates = list(islice(calls, _MOST_COMPARED))
        if len(candidates) == 1:
            return candidates[0]
        own = asked.items()

        def distance(call: Recorded) -> int:
            other = self.requests[call].items()
            old, new = (
                set().union(*(one.words for one in side)) for side in (other - own, own - other)
            )
            return len(old ^ new)

        return min(candidates, key=distance)
