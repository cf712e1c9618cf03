"""A fork at a span: only that call's conversation goes live. When in doubt, a call is a miss."""

from collections.abc import Hashable, Iterable
from functools import partial

from agents_devtools_collector.conversation.compaction import is_summary
from agents_devtools_collector.conversation.diff import shared_start
from agents_devtools_collector.replay.agents import are_of_one_agent
from agents_devtools_collector.replay.conversations import Conversations
from agents_devtools_collector.replay.fork import Choice, Fork
from agents_devtools_collector.replay.live_replies import LiveReplies
from agents_devtools_collector.replay.matching import Matcher
from agents_devtools_collector.replay.recorded import Recording
from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.replay.requests import Request

_IS_THE_START = "it has changed, and is most like the call that --live-from names."
_IS_NEW = (
    "it is not in the recording, and is taken for a sub-agent or a side call of the "
    "conversation that went live."
)


class ConversationFork(Fork):
    def __init__(
        self, conversations: Conversations, recording: Recording, matcher: Matcher
    ) -> None:
        super().__init__((start := conversations.start).number, recording, matcher)
        self.conversations, self.replaced = conversations, conversations.replaced
        self._opener_of, self._in_tools = conversations.opener_of, conversations.in_tools
        self._requests = dict(matcher.requests)
        calls = [one for one in self._requests if one.launch == start.launch]
        self._own = [one for one in calls if self._opener_of[one] is self._opener_of[start]]
        self._others = [one for one in calls if self._opener_of[one] is not self._opener_of[start]]
        first, last = self._own[0].first, max(one.last for one in self._own)
        self._is_alone = not any(one.first < last and first < one.last for one in self._others)
        replayable = {one: its for one, its in self._requests.items() if one not in self.replaced}
        self._replies = LiveReplies(recording, replayable)
        # The openers of the conversations under way. A breakpoint forks in mid-run.
        self._begun = {self._opener_of.get(one, one) for one in matcher.used}
        self._live: list[Request] = []
        self._is_over = False  # the program does one job at a time, and has gone on to another

    def choose(self, number: int, asked: Request | None) -> Choice:
        if asked is None:
            return Choice()
        if self._replies.is_carried_by(asked):
            return Choice(None, True)
        narrow = partial(self._likeliest, asked)
        if call := self._match(asked, narrow):
            return Choice(call, call in self.replaced)
        if (choice := self._unmatched(asked)).is_live:
            return choice
        return Choice(self._matcher.match(asked, narrow))

    def note(self, asked: Request | None, choice: Choice) -> None:
        if asked is None:
            return
        if call := choice.call:
            self._matcher.used.add(call)  # so an equal job gets the next one
            self._begun.add(opener := self._opener_of.get(call, call))
            if opener is call:
                self._requests[call] = asked  # with the prompt and the tools that it has now
        if choice.is_live:
            self._live.append(asked)
            self._replies.note_live(asked)
        self._is_over = self._is_alone and not choice.is_live and call not in self._own

    def _is_due(self, call: Recorded) -> bool:
        is_opener = self._opener_of.get(call, call) is call
        return call not in self.never_asked and (is_opener or self._opener_of[call] in self._begun)

    def _likeliest(self, asked: Request, calls: list[Recorded]) -> list[Recorded]:
        """Narrow down the calls that match equally well, as those of equal jobs do."""
        calls = [one for one in calls if one not in self._in_tools or self._is_due(one)]
        if len(calls) < 2:
            return calls
        path = list(self._replies.path(asked))
        calls = [one for one in calls if self._shared(path, [one]) == len(path)] or calls
        calls = [one for one in calls if one in self._opener_of] or calls  # of the fork's launch
        calls = list(filter(self._is_due, calls)) or calls
        # The live conversation may have ended sooner, and left some of its recorded calls.
        has_moved_on = self.has_begun and not self._in_tools.issuperset(calls)
        return sorted(calls, key=lambda one: has_moved_on and one in self.replaced)

    def _unmatched(self, asked: Request) -> Choice:
        path, live = list(self._replies.path(asked)), self._live
        others = [one for one in self._others if one not in self._in_tools or self._awaits(one)]
        ours, theirs = self._shared(path, self._own), self._shared(path, others)
        if not self.has_begun:  # the user may have changed the very call that is to go live
            nearest = self._matcher.nearest(asked, [*self._own, *others])
            is_start = ours >= theirs and nearest is self.start
            return Choice(nearest, True, _IS_THE_START) if is_start else Choice()
        ours = max([ours, *(shared_start(path, self._replies.path(one)) for one in live)])
        if ours > theirs or asked in live:
            return Choice(None, True)
        is_new = ours == theirs and not self._may_be_a_job(asked, others)
        return Choice(None, is_new, _IS_NEW)

    def _awaits(self, call: Recorded) -> bool:
        return call not in self._matcher.used and self._is_due(call)

    def _may_be_a_job(self, asked: Request, others: list[Recorded]) -> bool:
        """Whether it is more like a job's first or next call than like the fork's work."""
        opener, most_alike = self._own[0], partial(self._matcher.most_alike, asked)
        has_replies, rivals = _has_replies(asked), set(others)

        def of_its_agent(calls: Iterable[Recorded]) -> list[Recorded]:
            alike = (one for one in calls if _has_replies(self._requests[one]) <= has_replies)
            return [one for one in alike if are_of_one_agent(asked, self._requests[one])]

        jobs = list(filter(self._awaits, others))
        # A summary in the place of its history makes the fork's call look like a new job.
        is_its_agent = any(are_of_one_agent(asked, one) for one in self._live[:1])
        if not (is_its_agent and any(map(is_summary, asked.messages()))):
            jobs += [opener, *(one for one in others if self._opener_of[one] is one)]
        work = of_its_agent([*self._own[1:], *(one for one in self._others if one not in rivals)])
        jobs = of_its_agent(jobs)
        siblings = [*work[:1], *jobs[:2]]
        jobs = [
            one
            for one in jobs
            if one not in self._in_tools or self._has_task_of(asked, one, siblings)
        ]
        if self._is_over and self._in_tools.isdisjoint(work):
            return True
        if not (jobs and work):
            return bool(jobs)
        return most_alike([job := most_alike(jobs), most_alike(work)]) is job

    def _has_task_of(self, asked: Request, call: Recorded, siblings: list[Recorded]) -> bool:
        """Another job's sub-agent gets its task from a replayed reply, so it keeps those words."""
        common = next((self._requests[one].words() for one in siblings if one is not call), set())
        own = self._requests[call].words() - common
        return 2 * len(own & asked.words()) > len(own)

    def _shared(self, path: list[Hashable], calls: Iterable[Recorded]) -> int:
        paths = (self._replies.path(self._requests[one]) for one in calls)
        return max((shared_start(path, one) for one in paths), default=0)


def _has_replies(request: Request) -> bool:
    return any(one.role == "assistant" for one in request.messages())
