"""Answer the model calls of a re-run from its recording, up to any fork."""

import re

from agents_devtools_collector.redaction.credentials import REDACTED
from agents_devtools_collector.replay import answers
from agents_devtools_collector.replay.account import Account
from agents_devtools_collector.replay.answers import Answer
from agents_devtools_collector.replay.conversation_fork import ConversationFork
from agents_devtools_collector.replay.conversations import Conversations
from agents_devtools_collector.replay.embeddings import Embeddings
from agents_devtools_collector.replay.fork import Choice, Fork, call_named
from agents_devtools_collector.replay.matching import Matcher
from agents_devtools_collector.replay.misses import Misses, Why, general_advice
from agents_devtools_collector.replay.recorded import Recording, is_readable
from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.replay.requests import Items, Request
from agents_devtools_collector.replay.tools import Tools
from agents_devtools_collector.replay.verdict import RerunCall, Verdict, miss
from agents_devtools_collector.replay.wording import changes
from agents_devtools_collector.settings import RerunPlan
from agents_devtools_collector.sources.replies import chunks_of
from agents_devtools_protocol.tool_result import Question
from agents_devtools_protocol.values import Object, as_text, known
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.reply import Reply

_FROM_A_BREAKPOINT = re.compile(r"try \d+|typed").fullmatch


class Playback:
    def __init__(
        self,
        plan: RerunPlan,
        recording: Recording,
        items: Items,
        account: Account,
        paused: list[Recorded],
        is_hooked: bool,
    ) -> None:
        """`paused` are the spans that `--break` names. Raises InputError."""
        self._plan, self._recording, self._account = plan, recording, account
        start = call_named(plan.live_from, recording) if plan.live_from else None
        is_of_a_span = isinstance(plan.live_from, str)
        conversations = Conversations(start, recording) if start and is_of_a_span else None
        calls = _in_serving_order(recording, start or next(iter(paused), None), conversations)
        requests = recording.requests(items, calls)
        self._matcher = Matcher(requests, plan.is_strict, plan.live_from is not None)
        self._fork: Fork | None = None
        if isinstance(plan.live_from, int):
            self._fork = Fork(plan.live_from, recording, self._matcher)
        elif conversations:
            self._fork = ConversationFork(conversations, recording, self._matcher)
        replaced = self._fork.replaced if self._fork else set()
        self.tools = Tools(
            plan, recording, replaced, is_hooked, account.stopped, paused, self._has_gone_live
        )
        self._embeddings = Embeddings(recording, items.clean)
        account.fork, account.tools, account.embeddings = self._fork, self.tools, self._embeddings
        self.urls = {call.url for call in calls}
        self.by_response: dict[str | None, Verdict] = {}  # for a program that polls a response's id

    def choose(self, call: RerunCall) -> Choice:
        if self._fork is None:
            return Choice(self._matcher.match(call.asked) if call.asked else None)
        self._fork.never_asked = self.tools.within_served
        return self._fork.choose(call.number, call.asked)

    def answer(self, call: RerunCall, is_for_good: bool) -> Verdict:
        """Also sets `call.recorded`. Unless `is_for_good`, the reply stays unused for a retry."""
        account, asked = self._account, call.asked
        call.recorded, is_live, guess = choice = self.choose(call)
        if self._fork:
            self._fork.has_begun |= is_live
            if is_for_good:
                self._fork.note(asked, choice)
        if is_live:
            account.went_live(call.number, Why(guess) if guess else None)
            return Verdict()
        misses = Misses(self._plan, self._recording, self._matcher, self._fork)
        if not (asked and call.recorded):
            why = misses.unmatched(asked)
        elif call.recorded.packed_reply or call.recorded.status != "running":
            return self._serve(call.number, call.recorded, asked, is_for_good)
        else:
            why = misses.unanswered(call.recorded)
        account.spoilt.update(filter(None, [why.call]))
        call.recorded = why.call
        if self._plan.goes_live_on_miss:
            account.went_live(call.number, why)
            return Verdict()
        text = account.missed(f"Call {call.number} has no recorded reply", why)
        return miss(call.api, call.endpoint.url, text)

    def embedding(self, url: str, body: bytes, is_retry: bool) -> Verdict:
        answer = self._embeddings.answer(url, body, is_retry)
        if isinstance(answer, Answer):
            return Verdict(answer, {"replayed": True})
        if self._plan.goes_live_on_miss or (self._fork and self._fork.has_begun):
            return Verdict()
        why = Why(answer, (), (general_advice(self._plan),))
        text = self._account.missed("An embedding has no recorded reply", why)
        return miss("embeddings", url, text)

    def recorded_answer(self, call: Recorded) -> Answer | None:
        """None if the recording ended before any of it had come."""
        reply = self._recording.reply_of(call)
        return _answer_of(call, reply) if reply or call.status != "running" else None

    def diverge_at_tool(self, asked: Question, call: RerunCall | None, runs: bool) -> None:
        """A breakpoint gave the tool something other than its recorded result."""
        tool = self.tools.match(asked)
        self.tools.pass_over(tool, asked.name, runs)
        start = tool.call if tool else call and call.recorded
        if start and not asked.is_new:
            self.fork_at(start, self._matcher.requests.get(start))

    def fork_at(self, start: Recorded, asked: Request | None) -> None:
        """Send the rest of this call's conversation live."""
        if start not in self._matcher.requests:
            return
        conversations = Conversations(start, self._recording)
        if self._fork is None:
            self._fork = ConversationFork(conversations, self._recording, self._matcher)
            self._account.fork = self._fork
        self._fork.take_in(conversations, asked)

    def _has_gone_live(self) -> bool:
        return bool(self._account.live or (self._fork and self._fork.has_begun))

    def _serve(self, number: int, call: Recorded, asked: Request, is_for_good: bool) -> Verdict:
        answer = _answer_of(call, reply := self._recording.reply_of(call))
        is_redacted = reply.get("redacted") or any(REDACTED.encode() in p for p in answer.chunks)
        flaw = "cut" if reply.get("cut") else "redacted" if is_redacted else None
        marks = known({"replayed": True, "replay_of": call.number, "replay_reply": flaw})
        if _FROM_A_BREAKPOINT(as_text(given := call.attributes.get("given"))):
            marks["given"] = given  # or it would pass for the model's answer to this request
        verdict = Verdict(answer, marks)
        if is_for_good:
            self._matcher.used.add(call)
            drift = changes(self._matcher.requests[call], asked)
            self._account.note_served(number, call, flaw, drift)
            if response_id := call.attributes.get("response_id"):
                self.by_response[str(response_id)] = verdict
        return verdict


def _in_serving_order(
    recording: Recording, start: Recorded | None, conversations: Conversations | None
) -> list[Recorded]:
    """A file may hold several launches of one program, and the one that was named comes first."""
    calls = set(recording.calls)
    if conversations:  # a fork may also begin at a call that an earlier replay missed
        calls.update(filter(is_readable, conversations.replaced))
    named = start or next((one for one in recording.calls if one.run == recording.run), None)
    launch = named and named.launch
    return sorted(calls, key=lambda one: (one.launch != launch, one.number))


def _answer_of(call: Recorded, reply: Object) -> Answer:
    return answers.recorded_answer(call, reply, _is_whole(call, reply))


def _is_whole(call: Recorded, reply: Object) -> bool:
    """A call can fail although its reply came to an end: with a status, or in its last frame."""
    if not reply or call.status in ("ok", "interrupted") or reply.get("status") not in range(300):
        return bool(reply)
    read = Reply(call.attributes["api"], Head(200, str(reply.get("contentType"))))
    for chunk in chunks_of(reply):
        read.feed(chunk)
    return bool(read.outcome(False).get("error")) or read.is_over
