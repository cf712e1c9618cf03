"""Decide what each model call of a re-run gets, and keep the account."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec import DecodeError, Raw

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.redaction.credentials import REDACTED
from agents_devtools_collector.replay import answers
from agents_devtools_collector.replay.account import Account
from agents_devtools_collector.replay.answers import Answer
from agents_devtools_collector.replay.breaks import Breaks
from agents_devtools_collector.replay.conversation_fork import ConversationFork
from agents_devtools_collector.replay.conversations import Conversations
from agents_devtools_collector.replay.embeddings import Embeddings, embeddings_of
from agents_devtools_collector.replay.fork import Choice, Fork, call_named
from agents_devtools_collector.replay.matching import Matcher
from agents_devtools_collector.replay.misses import Misses, Why, general_advice
from agents_devtools_collector.replay.recorded import Recording, is_readable
from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.replay.recorded_tools import RecordedTool
from agents_devtools_collector.replay.requests import Items, Request
from agents_devtools_collector.replay.tools import Tools
from agents_devtools_collector.replay.verdict import RerunCall, Verdict
from agents_devtools_collector.replay.wording import changes
from agents_devtools_collector.settings import RerunPlan, Settings
from agents_devtools_collector.sources.replies import chunks_of
from agents_devtools_protocol.offline.fence import Fence, is_free
from agents_devtools_protocol.offline.providers import base_urls
from agents_devtools_protocol.replaced import own_values
from agents_devtools_protocol.tool_result import Question
from agents_devtools_protocol.tool_result import Verdict as ToolVerdict
from agents_devtools_protocol.values import Object, as_text, known
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.endpoints import (
    Endpoint,
    endpoint_of,
    members_of,
    polled_response,
)
from agents_devtools_protocol.wire.reply import Reply
from agents_devtools_protocol.wire.sockets import is_model_socket

_NOT_WHOLE = (
    "none of its model calls has its request and reply. They are kept when the hook or the tap "
    "sees a call on the wire, and not from OTLP or hand-written spans, or with "
    "capture_content=False or --no-content. Record it again with "
    "`agents-devtools run -- COMMAND`."
)
_UNREAD = "a provider could bill it, and only model calls and embeddings are replayed."
_ONLY_HTTP = "a replay answers model calls only over HTTP, and lets no model's WebSocket out."
_OVER_A_SOCKET = (
    "the recording's model calls went over a WebSocket, and a replay answers only over HTTP. "
    "Switch the program to HTTP, and record it again."
)
# The OpenAI Agents SDK sends its traces there unasked. They are dropped, which fails nothing.
_TRACING = "/v1/traces/ingest"
_FROM_A_BREAKPOINT = re.compile(r"try \d+|typed").fullmatch


class _Failure(NamedTuple):
    number: int
    chain: str | None  # the incident that an injected fault began
    verdict: Verdict | None  # what a retry gets too


def read_recording(inputs: Inputs, may_be_empty: bool = False, run: str | None = None) -> Recording:
    """Raises InputError if nothing in it can be replayed."""
    recording = Recording(inputs, run)
    is_empty = not (may_be_empty or embeddings_of(recording))
    if not recording.calls and (recording.left_out or is_empty):
        why = _NOT_WHOLE if recording.left_out else "it holds no model call."
        raise InputError(f"{recording.name} cannot be replayed: {why}")
    return recording


class Rerun:
    """For one thread at a time."""

    def __init__(
        self,
        plan: RerunPlan,
        recording: Recording | None,
        settings: Settings,
        say: Callable[[str], None],
        is_hooked: bool = True,
    ) -> None:
        """`is_hooked` is false for the tap, which sees no tool run. Raises InputError."""
        self.plan, self.recording = plan, recording
        self.breaks = Breaks(plan.breaks, recording)
        self.account = Account(plan, recording, say, self.breaks)
        redactor = settings.redactor()
        clean = _cleaning(redactor.clean if redactor else bytes, recording)
        self._items = Items(clean)
        start = call_named(plan.live_from, recording) if recording and plan.live_from else None
        is_of_a_span = isinstance(plan.live_from, str)
        conversations = (
            Conversations(start, recording) if recording and start and is_of_a_span else None
        )
        named = start or next(iter(self.breaks.spans), None)
        requests = (
            _in_serving_order(recording, self._items, named, conversations) if recording else {}
        )
        self._matcher = Matcher(requests, plan.is_strict, plan.live_from is not None)
        self._fork: Fork | None = None
        self.tools: Tools | None = None
        self._embeddings: Embeddings | None = None
        if recording:
            if isinstance(plan.live_from, int):
                self._fork = Fork(plan.live_from, recording, self._matcher)
            elif conversations:
                self._fork = ConversationFork(conversations, recording, self._matcher)
            replaced = self._fork.replaced if self._fork else set()
            stop, paused = self.account.stopped, self.breaks.spans
            self.tools = Tools(plan, recording, replaced, is_hooked, stop, paused)
            self._embeddings = Embeddings(recording, clean)
            self._misses = Misses(plan, recording, self._matcher, self._fork)
        self.account.fork = self._fork
        self.account.tools, self.account.embeddings = self.tools, self._embeddings
        self._faults: dict[int, deque[str]] = defaultdict(deque)
        for number, kind in plan.faults:
            self._faults[number].append(kind)
        self._failures: dict[int, _Failure] = {}  # by request
        self._stands_for: Recorded | None = None  # of the call that is being decided
        self._by_response: dict[object, Verdict] = {}
        self._urls = {call.url for call in requests}
        self.has_socket_calls = any(url.startswith("ws") for url in self._urls)
        self.fence: Fence | None = None
        if recording and plan.is_offline:
            self.fence = Fence(set())
            for url in (
                *recording.urls,
                *base_urls(os.environ),
                *base_urls(own_values(os.environ)),
            ):
                self.fence.enclose(url)

    def decide(
        self, method: str, url: str, body: bytes, is_retry: bool, follows: int | None = None
    ) -> Verdict | None:
        """None if it is no model call, and may be sent."""
        if self.recording and method == "CONNECT":
            is_recorded = self.has_socket_calls and self.refuses(method, url)
            if is_recorded or is_model_socket(url):
                why = _OVER_A_SOCKET if self.has_socket_calls else _ONLY_HTTP
                text = self.missed(method, url, why)
                return Verdict(answers.refusal("chat", url, 426, text, False))
        if verdict := self._decide_call(method, url, body, is_retry, follows):
            if self.fence:  # calls match on any host, so this may be a new one
                self.fence.enclose(url)
        elif self.refuses(method, url):
            if url.endswith(_TRACING):
                return Verdict(Answer(204, {}, []))
            text = self.missed(method, url, _UNREAD)
            verdict = Verdict(answers.refusal("chat", url, 400, text, False))
        return verdict

    def decide_for_tap(self, method: str, url: str, body: bytes, is_retry: bool) -> Verdict | None:
        """A program without the hook would run the tools of a reply, so it does not get one whose
        tools were to be served."""
        verdict = self.decide(method, url, body, is_retry)
        number = verdict and verdict.marks.get("replay_of")
        if number and self.tools and (text := self.tools.stop_unhooked(number)):
            return Verdict(answers.refusal("chat", url, 400, text, False), {"replay_miss": True})
        return verdict

    def decide_tool(self, asked: Question) -> ToolVerdict:
        if self.tools is None:  # there is no recording
            return ToolVerdict(may_run=True)
        return self.tools.decide(asked, self._has_gone_live)

    def would_run(self, asked: Question) -> bool:
        return self.tools is None or self.tools.would_run(asked, self._has_gone_live)

    def recorded_tool(self, asked: Question) -> RecordedTool | None:
        if self.tools is None or asked.is_new:
            return None
        return self.tools.match(asked, self._has_gone_live)

    def recorded_answer(self, call: Recorded) -> Answer | None:
        reply = self.recording.reply_of(call) if self.recording else {}
        is_known = reply or call.status != "running"
        return answers.recorded_answer(call, reply, _is_whole(call, reply)) if is_known else None

    def diverge(self, call: RerunCall, verdict: Verdict, is_sent: bool) -> None:
        """A breakpoint gave the call another reply than `verdict` has."""
        account = self.account
        account.live = account.live | {call.number} if is_sent else account.live - {call.number}
        if verdict.answer is None:
            return
        account.served -= {call.recorded}
        if "replay_miss" in verdict.marks:
            account.take_back_miss(f"Call {call.number} has")
        for key, failure in self._failures.items():
            if failure.number == call.number:  # so that an SDK's retry is live too
                self._failures[key] = _Failure(call.number, None, None)
        self._fork_at(call.recorded, call.asked)

    def diverge_at_tool(self, asked: Question, call: RerunCall | None, runs: bool) -> None:
        """A breakpoint gave the tool something else than its recorded result."""
        if self.tools:
            tool = self.recorded_tool(asked)
            self.tools.pass_over(tool, asked.name, runs)
            start = tool.call if tool else call and call.recorded
            if not asked.is_new and start:
                self._fork_at(start, self._matcher.requests.get(start))

    @property
    def _has_gone_live(self) -> bool:
        return bool(self.account.live or (self._fork and self._fork.has_begun))

    def _fork_at(self, start: Recorded | None, asked: Request | None) -> None:
        """The rest of its conversation goes live."""
        if not (self.recording and start in self._matcher.requests and start):
            return
        conversations = Conversations(start, self.recording)
        if self._fork is None:
            self.account.fork = self._fork = ConversationFork(
                conversations, self.recording, self._matcher
            )
            self._misses = Misses(self.plan, self.recording, self._matcher, self._fork)
        self._fork.take_in(conversations, asked)

    def refuses(self, method: str, url: str) -> bool:
        """For a request that the recording cannot answer."""
        return self.fence is not None and self.fence.covers(url) and not is_free(method, url)

    def missed(self, method: str, url: str, why: str) -> str:
        """Count a refused request, and give the text for its error. A query may hold a key."""
        parts = urlsplit(url)
        target = parts.netloc.rpartition("@")[2] + parts.path
        subject = f"A connection to {target}" if method == "CONNECT" else f"{method} {target}"
        advice = (general_advice(self.plan),) * (why == _UNREAD and not self.plan.is_of_a_test)
        return self.account.missed(f"{subject} was refused", Why(why, (), advice))

    def _decide_call(
        self, method: str, url: str, body: bytes, is_retry: bool, follows: int | None
    ) -> Verdict | None:
        if (endpoint := endpoint_of(method, url.partition("?")[0])) is None:
            return self._by_response.get(polled_response(method, url) or ())
        members = members_of(body)
        api = endpoint.api_for(members)
        if api is None and not (members is None and endpoint.url in self._urls):
            return None
        api = api or endpoint.shapes[0][0]
        if api == "embeddings":
            return self._embedding(url, body, is_retry)
        key = hash((endpoint.url, body))
        earlier = self._failures.pop(key, None)
        if earlier and earlier.verdict and is_retry:
            self._failures[key] = earlier
            return earlier.verdict
        number = earlier.number if earlier and is_retry else self.account.next_call()
        chain = resumes = earlier.chain if earlier else None
        is_read = self.recording or self.plan.breaks
        asked, self._stands_for = self._request(api, endpoint, members) if is_read else None, None
        if self._faults.get(number):
            fault, chain = self._faults[number].popleft(), chain or f"fault-{os.urandom(8).hex()}"
            self.account.injected.append((number, fault))
            verdict = self._faulty(fault, number, api, endpoint.url, asked)
            self._failures[key] = _Failure(number, chain, None)
        elif earlier and earlier.chain is None and is_retry:
            verdict, self._failures[key] = Verdict(), earlier  # it went live, and stays so
        else:
            verdict = self._answer(number, api, endpoint.url, asked, is_for_good=True)
            answer = verdict.answer
            if answer is None:
                self._failures[key] = _Failure(number, None, None)  # the provider may fail it
            elif not 200 <= answer.status < 300 or answer.breaks_after is not None:
                self._failures[key] = _Failure(number, None, verdict)
        marks = verdict.marks | known({"chain": chain, "resumes": resumes})
        is_again = bool(earlier and is_retry)
        call = RerunCall(number, api, endpoint, asked, is_again, follows, self._stands_for)
        return verdict._replace(marks=marks, call=call if self.plan.breaks else None)

    def _embedding(self, url: str, body: bytes, is_retry: bool) -> Verdict:
        answer = self._embeddings.answer(url, body, is_retry) if self._embeddings else ""
        if isinstance(answer, Answer):
            return Verdict(answer, {"replayed": True})
        has_forked = self._fork and self._fork.has_begun
        if not self.recording or has_forked or self.plan.goes_live_on_miss:
            return Verdict()
        why = Why(answer, (), (general_advice(self.plan),))
        return self._miss("embeddings", url, "An embedding", why)

    def _faulty(
        self, fault: str, number: int, api: str, url: str, asked: Request | None
    ) -> Verdict:
        """The recorded reply stays, for the retry."""
        if call := self._choose(number, asked).call:
            self.account.spoilt.add(call)
        if fault.isdecimal():
            return Verdict(answers.injected(api, url, int(fault)), {"fault": fault})
        answer, marks, *_ = self._answer(number, api, url, asked, is_for_good=False)
        if answer is None:
            return Verdict(None, {"fault": fault}, fault)
        if "replay_miss" in marks:
            return Verdict(answer, marks)
        return Verdict(answers.first_half(answer, fault), marks | {"fault": fault})

    def _answer(
        self, number: int, api: str, url: str, asked: Request | None, is_for_good: bool
    ) -> Verdict:
        if self.recording is None:
            return Verdict()
        call, is_live, guess = choice = self._choose(number, asked)
        self._stands_for = call
        if self._fork:
            self._fork.has_begun |= is_live
            if is_for_good:
                self._fork.note(asked, choice)
        if is_live:
            self.account.went_live(number, Why(guess) if guess else None)
            return Verdict()
        if asked and call:
            if call.packed_reply or call.status != "running":
                return self._serve(number, call, asked, is_for_good)
            why = self._misses.unanswered(call)
        else:
            why = self._misses.unmatched(asked)
        self.account.spoilt.update(filter(None, [why.call]))
        self._stands_for = why.call
        if self.plan.goes_live_on_miss:
            self.account.went_live(number, why)
            return Verdict()
        return self._miss(api, url, f"Call {number}", why)

    def _choose(self, number: int, asked: Request | None) -> Choice:
        if self._fork is None:
            return Choice(self._matcher.match(asked) if asked else None)
        self._fork.never_asked = self.tools.within_served if self.tools else ()
        return self._fork.choose(number, asked)

    def _request(
        self, api: str, endpoint: Endpoint, members: dict[str, Raw] | None
    ) -> Request | None:
        try:
            return None if members is None else self._items.asked(api, endpoint, members)
        except (DecodeError, RecursionError):
            return None

    def _serve(self, number: int, call: Recorded, asked: Request, is_for_good: bool) -> Verdict:
        assert self.recording is not None
        reply = self.recording.reply_of(call)
        answer = answers.recorded_answer(call, reply, _is_whole(call, reply))
        is_redacted = reply.get("redacted") or any(REDACTED.encode() in p for p in answer.chunks)
        flaw = "cut" if reply.get("cut") else "redacted" if is_redacted else None
        marks = known({"replayed": True, "replay_of": call.number, "replay_reply": flaw})
        if _FROM_A_BREAKPOINT(as_text(given := call.attributes.get("given"))):
            marks["given"] = given  # or it would pass for the model's answer to this request
        verdict = Verdict(answer, marks)
        if is_for_good:
            self._matcher.used.add(call)
            self.account.note_served(
                number, call, flaw, changes(self._matcher.requests[call], asked)
            )
            if response_id := call.attributes.get("response_id"):
                self._by_response[str(response_id)] = verdict
        return verdict

    def _miss(self, api: str, url: str, subject: str, why: Why) -> Verdict:
        text = self.account.missed(f"{subject} has no recorded reply", why)
        return Verdict(answers.refusal(api, url, 400, text, False), {"replay_miss": True})


def _cleaning(
    redact: Callable[[bytes], bytes], recording: Recording | None
) -> Callable[[bytes], bytes]:
    """Make a request's text what the recording would have of it."""
    if recording and (rename := recording.renaming):
        return lambda text: rename(redact(text))
    return redact


def _in_serving_order(
    recording: Recording, items: Items, start: Recorded | None, conversations: Conversations | None
) -> dict[Recorded, Request]:
    """A file may hold several launches of one program, and the one that was named comes first."""
    calls = set(recording.calls)
    if conversations:  # a fork may also begin at a call that an earlier replay missed
        calls.update(filter(is_readable, conversations.replaced))
    named = start or next((one for one in recording.calls if one.run == recording.run), None)
    launch = named and named.launch
    return recording.requests(items, sorted(calls, key=lambda c: (c.launch != launch, c.number)))


def _is_whole(call: Recorded, reply: Object) -> bool:
    """A call can fail although its reply came to an end: with a status, or in its last frame."""
    if not reply or call.status in ("ok", "interrupted") or reply.get("status") not in range(300):
        return bool(reply)
    read = Reply(call.attributes["api"], Head(200, str(reply.get("contentType"))))
    for chunk in chunks_of(reply):
        read.feed(chunk)
    return bool(read.outcome(False).get("error")) or read.is_over
