"""Why a request has no recorded reply, and what its user can do about that."""

from itertools import islice
from typing import NamedTuple

from agents_devtools_collector.conversation.diff import shared_start
from agents_devtools_collector.replay.agents import are_of_one_agent
from agents_devtools_collector.replay.conversation_fork import ConversationFork
from agents_devtools_collector.replay.fork import Fork
from agents_devtools_collector.replay.matching import Matcher
from agents_devtools_collector.replay.recorded import Recording
from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.replay.requests import Request
from agents_devtools_collector.replay.wording import changes
from agents_devtools_collector.settings import RerunPlan

_MOST_QUOTED = 5
_ON_MISS = "To send every call that has no recorded reply to the provider, add --on-miss live."
_RECORD_AGAIN = "If the change is meant, record the test again with `pytest --agent-record`."


class Why(NamedTuple):
    cause: str  # it follows "Call 2 has no recorded reply: "
    differences: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()
    call: Recorded | None = None  # the one that it stands for, whose reply it cannot get


def general_advice(plan: RerunPlan) -> str:
    return _RECORD_AGAIN if plan.is_of_a_test else _ON_MISS


class Misses:
    def __init__(
        self, plan: RerunPlan, recording: Recording, matcher: Matcher, fork: Fork | None
    ) -> None:
        self._plan, self._recording, self._matcher, self._fork = plan, recording, matcher, fork

    def unanswered(self, call: Recorded) -> Why:
        cause = "it was still waiting for the model when the recording ended."
        return Why(cause, (), self._advice(call), call)

    def unmatched(self, asked: Request | None) -> Why:
        matcher = self._matcher
        if asked is None or not matcher.requests:
            cause = "the recording has no model call." if asked else "its body could not be read."
            return Why(cause, (), self._advice(None))
        launch = self._fork.start.launch if self._fork and self._fork.start else None
        own = [one for one in matcher.requests if one.launch == launch]
        recorded = matcher.requests[nearest := matcher.nearest(asked, own or matcher.requests)]
        found = (one for _, listed in changes(recorded, asked) for one in listed)
        differences = tuple(islice(found, _MOST_QUOTED))
        is_used = nearest in matcher.used
        advice = self._advice(None if is_used else nearest)
        old, new = recorded.loose_history(), asked.loose_history()
        shared = shared_start(old, new)
        is_a_step = shared or (nearest.number > 1 and are_of_one_agent(recorded, asked))
        if not differences:
            cause = "the program sends this request more often than it did in the recording."
        elif is_used and shared == len(old) < len(new):
            cause = "its conversation goes on for longer than it did in the recording."
        elif self._recording.run and not self._plan.is_of_a_test and (is_used or not is_a_step):
            return self._of_another_job(differences[:1], advice)
        elif is_used:
            cause = (
                "it is a new request. Compared with the nearest one, which was replayed already:"
            )
        else:
            cause = "its request has changed since it was recorded."
        if self._plan.is_strict and recorded.loosely(False) == asked.loosely(False) and not is_used:
            flag = "strict=True" if self._plan.is_of_a_test else "--strict"
            advice = (f"To replay it all the same, leave out {flag}.", *advice)
        return Why(cause, differences, advice, None if is_used else nearest)

    def _of_another_job(self, differences: tuple[str, ...], advice: tuple[str, ...]) -> Why:
        cause = (
            f"only run {self._recording.run} is replayed, and this looks like another job. "
            "Compared with the nearest recorded call:"
        )
        whole = "leave out --run" if self._plan.run else "replay a recording that has them all"
        mend = f"Give the program only that run's input, or {whole}."
        return Why(cause, differences, (mend, *advice[-1:]))

    def _advice(self, call: Recorded | None) -> tuple[str, ...]:
        fork, last = self._fork, general_advice(self._plan)
        if isinstance(fork, ConversationFork) and fork.has_begun:
            whose = "--live-from" if self._plan.live_from else "the changed step"
            return (
                f"It was not sent, since only the conversation of {whose} goes live. A job "
                "that reads that conversation's new answer, such as a summary, misses like this.",
                last,
            )
        if call is None or self._plan.is_of_a_test:
            return (last,)
        verb = "give" if fork else "add"
        return f"To ask the model from this call on, {verb} --live-from {call.span_id}.", last
