"""Where each turn of a sub-agent goes. Its parent's log has been read before its own."""

from math import inf

from agents_devtools_collector.sources.transcripts.steps import Thread
from agents_devtools_protocol.values import Object

_Link = tuple[float, Object]  # when a tool began, and the ids that put a span beneath it


class SubAgents:
    def __init__(self) -> None:
        self.named: dict[str, list[_Link]] = {}  # by a sub-agent's id or alias
        self._tasks: dict[tuple[str, str], list[_Link]] = {}  # by the conversation and the words
        self._runs: dict[str, list[tuple[float, float, Object]]] = {}  # by thread: from, until

    def name(self, alias: str, place: Object, at: float) -> None:
        self.named.setdefault(alias, []).append((at, place))

    def offer(self, parent: Thread, task: str, place: Object, at: float) -> None:
        """A running tool has not named its sub-agent yet, so the task's text must match the two."""
        self._tasks.setdefault((parent.conversation_id, task), []).append((at, place))

    def begin_run(self, thread: Thread, place: Object, at: float) -> None:
        self._runs.setdefault(thread.id, []).append((at, inf, place))

    def end_run(self, thread: Thread, at: float) -> None:
        began, _, place = self._runs[thread.id].pop()
        self._runs[thread.id].append((began, at, place))

    def place_of(self, thread: Thread, task: str, at: float) -> Object | None:
        """Beneath the tool that last gave it work, or else in its parent's run of that time."""
        offers = self._tasks.get((thread.conversation_id, task), []) if thread.parent_id else []
        links = [one for name in (thread.id, *thread.aliases) for one in self.named.get(name, ())]
        if links:
            offers[:] = [one for one in offers if one not in links]
            earlier = [one for one in links if one[0] <= at]
            return max(earlier, key=lambda one: one[0], default=links[0])[1]
        if offers:
            chosen = next((one for one in reversed(offers) if one[0] <= at), offers[0])
            offers.remove(chosen)
            self.named[thread.id] = [chosen]
            return chosen[1]
        runs = reversed(self._runs.get(thread.parent_id or "", ()))
        return next((place for began, ended, place in runs if began <= at <= ended), None)
