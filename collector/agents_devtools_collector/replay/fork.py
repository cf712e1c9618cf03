"""`--live-from`: which calls of a re-run go to the provider."""

from collections.abc import Collection
from typing import NamedTuple

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.pipeline.one_run import listing
from agents_devtools_collector.pipeline.places import completed
from agents_devtools_collector.replay.conversations import Conversations
from agents_devtools_collector.replay.matching import Matcher, Narrow
from agents_devtools_collector.replay.recorded import Recording, is_readable
from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.replay.requests import Request

_LIST_CALLS = "select span_id, run_id, output from spans where kind = 'llm'"
_BEGINS = {
    "--live-from": "a fork begins at a model call",
    "--break": "only a model call, or a tool that was seen to run, can pause",
}
_LAUNCHED_SENDER = 24  # digits; outside `run`, two senders may be processes of one program


class Choice(NamedTuple):
    call: Recorded | None = None  # the one that the request stands for
    is_live: bool = False
    guess: str = ""  # why it is taken for a part of the fork, unless that is certain


class Fork:
    """A fork at a number: that call and all later ones go live, in every conversation."""

    def __init__(self, number: int, recording: Recording, matcher: Matcher) -> None:
        self.has_begun = False
        self.start = next((one for one in recording.numbered if one.number == number), None)
        self.replaced = {one for one in recording.calls if one.number >= number}
        self.never_asked: Collection[Recorded] = ()  # the calls inside the tools that were served
        self.is_of_a_launch = bool(self.start and len(self.start.sender) == _LAUNCHED_SENDER)
        self._number, self._matcher = number, matcher

    def choose(self, number: int, asked: Request | None) -> Choice:
        call = asked and (self._match(asked, list) or self._matcher.match(asked))
        if call:
            return Choice(call, call in self.replaced)
        return Choice(None, self.has_begun or number >= self._number)

    def take_in(self, conversations: Conversations, asked: Request | None) -> None:
        """Also send live the rest of a conversation that was changed at a breakpoint."""
        self.has_begun = True
        self.replaced |= conversations.replaced
        self.note(asked, Choice(conversations.start, True))

    def note(self, asked: Request | None, choice: Choice) -> None:
        """Note a final choice, which no injected fault will make the program ask again for."""

    def _match(self, asked: Request, narrow: Narrow) -> Recorded | None:
        """A file may hold several launches of a program. Match only that of the fork."""
        if self.start is None or not self.is_of_a_launch:
            return self._matcher.match(asked, narrow)
        launch = self.start.launch
        return self._matcher.match(
            asked, lambda calls: narrow([one for one in calls if one.launch == launch])
        )


def call_named(
    wanted: int | str, recording: Recording, option: str = "--live-from"
) -> Recorded | None:
    """None for the number after the last call. Raises InputError."""
    flag, name, calls = f"{option} {wanted}", recording.name, recording.numbered
    if isinstance(wanted, int):
        if wanted > len(calls) + 1:
            raise InputError(
                f"{flag}: {name} has only {len(calls)} model calls. If that is the start of a "
                "span's id, give more of it."
            )
        return calls[wanted - 1] if wanted <= len(calls) else None
    spans = recording.places.spans
    advice = f"To list the model calls: {listing(_LIST_CALLS, recording.inputs)}"
    found = (
        next((wanted for one in spans if one.span_id == wanted), None)
        or completed(wanted, (one.span_id for one in calls), "model calls")
        or next((one.span_id for one in spans if one.span_id.startswith(wanted)), None)
    )
    if found is None:
        raise InputError(f"{flag}: {name} has no span with that id. {advice}")
    span = next(one for one in (*calls, *spans) if one.span_id == found)
    if span.number and is_readable(span):
        return span
    if after := next(
        (one for one in calls if one.run == span.run and one.first > span.first), None
    ):
        advice = f"For the next model call of its run, give {option} {after.span_id}."
    what = f"the {span.kind or 'step'} {span.name}, and {_BEGINS[option]}"
    if span.kind == "llm":
        what = "a model call whose request was not recorded"
    raise InputError(f"{flag}: that span is {what}. {advice}")
