"""Decide what each request of a re-run gets: a refusal, a fault, or what `playback.py` says."""

import os
from collections import defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec import DecodeError, Raw

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.replay import answers
from agents_devtools_collector.replay.account import Account
from agents_devtools_collector.replay.answers import Answer
from agents_devtools_collector.replay.breaks import Breaks
from agents_devtools_collector.replay.embeddings import embeddings_of
from agents_devtools_collector.replay.misses import Why, general_advice
from agents_devtools_collector.replay.playback import Playback
from agents_devtools_collector.replay.recorded import Recording
from agents_devtools_collector.replay.requests import Items, Request
from agents_devtools_collector.replay.verdict import RerunCall, Verdict, miss
from agents_devtools_collector.settings import RerunPlan, Settings
from agents_devtools_protocol.offline.fence import Fence, is_free
from agents_devtools_protocol.offline.providers import base_urls
from agents_devtools_protocol.replaced import own_values
from agents_devtools_protocol.tool_result import Question
from agents_devtools_protocol.tool_result import Verdict as ToolVerdict
from agents_devtools_protocol.values import known
from agents_devtools_protocol.wire.endpoints import (
    Endpoint,
    endpoint_of,
    members_of,
    polled_response,
)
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
        self._items = Items(_cleaning(redactor.clean if redactor else bytes, recording))
        self.playback, paused = None, self.breaks.spans
        if recording:
            self.playback = Playback(plan, recording, self._items, self.account, paused, is_hooked)
        self.tools = self.playback.tools if self.playback else None
        self._faults: dict[int, deque[str]] = defaultdict(deque)
        for number, kind in plan.faults:
            self._faults[number].append(kind)
        self._failures: dict[int, _Failure] = {}  # by request
        self._urls = self.playback.urls if self.playback else set()
        self.has_socket_calls = any(url.startswith("ws") for url in self._urls)
        self.fence: Fence | None = None
        if recording and plan.is_offline:
            self.fence = Fence(set())
            ours, own = base_urls(os.environ), base_urls(own_values(os.environ))
            for url in (*recording.urls, *ours, *own):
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
                return Verdict(answers.refusal("chat", url, 426, text))
        if verdict := self._decide_call(method, url, body, is_retry, follows):
            if self.fence:  # calls match on any host, so this may be a new one
                self.fence.enclose(url)
        elif self.refuses(method, url):
            if url.endswith(_TRACING):
                return Verdict(Answer(204, {}, []))
            text = self.missed(method, url, _UNREAD)
            verdict = Verdict(answers.refusal("chat", url, 400, text))
        return verdict

    def decide_for_tap(self, method: str, url: str, body: bytes, is_retry: bool) -> Verdict | None:
        """A program without the hook would run the tools of a reply, so it does not get one whose
        tools were to be served."""
        verdict = self.decide(method, url, body, is_retry)
        number = verdict and verdict.marks.get("replay_of")
        if number and self.tools and (text := self.tools.stop_unhooked(number)):
            return miss("chat", url, text)
        return verdict

    def decide_tool(self, asked: Question) -> ToolVerdict:
        return self.tools.decide(asked) if self.tools else ToolVerdict(may_run=True)

    def diverge(self, call: RerunCall, verdict: Verdict, is_sent: bool) -> None:
        """A breakpoint gave the call a reply other than that of `verdict`."""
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
        if self.playback and call.recorded:
            self.playback.fork_at(call.recorded, call.asked)

    def refuses(self, method: str, url: str) -> bool:
        """Whether a request that the recording cannot answer has to be refused."""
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
        playback = self.playback
        if (endpoint := endpoint_of(method, url.partition("?")[0])) is None:
            polled = polled_response(method, url)
            return playback.by_response.get(polled) if playback else None
        members = members_of(body)
        api = endpoint.api_for(members)
        if api is None and not (members is None and endpoint.url in self._urls):
            return None
        api = api or endpoint.shapes[0][0]
        if api == "embeddings":
            return playback.embedding(url, body, is_retry) if playback else Verdict()
        key = hash((endpoint.url, body))
        earlier = self._failures.pop(key, None)
        retried = earlier if is_retry else None
        if retried and retried.verdict:
            self._failures[key] = retried
            return retried.verdict
        number = retried.number if retried else self.account.next_call()
        chain = resumes = earlier.chain if earlier else None
        asked = self._request(api, endpoint, members) if playback or self.plan.breaks else None
        call = RerunCall(number, api, endpoint, asked, bool(retried), follows)
        if self._faults.get(number):
            chain = chain or f"fault-{os.urandom(8).hex()}"
            verdict = self._faulty(call, self._faults[number].popleft())
            self._failures[key] = _Failure(number, chain, None)
        elif retried and retried.chain is None:
            verdict, self._failures[key] = Verdict(), retried  # it went live, and stays so
        else:
            verdict = playback.answer(call, is_for_good=True) if playback else Verdict()
            if (answer := verdict.answer) is None:
                self._failures[key] = _Failure(number, None, None)  # the provider may fail it
            elif not 200 <= answer.status < 300 or answer.breaks_after is not None:
                self._failures[key] = _Failure(number, None, verdict)
        marks = verdict.marks | known({"chain": chain, "resumes": resumes})
        return verdict._replace(marks=marks, call=call if self.plan.breaks else None)

    def _faulty(self, call: RerunCall, fault: str) -> Verdict:
        """The recorded reply stays unused, for the retry."""
        playback, marks = self.playback, {"fault": fault}
        self.account.injected.append((call.number, fault))
        if playback and (recorded := playback.choose(call).call):
            self.account.spoilt.add(recorded)
        if fault.isdecimal():
            return Verdict(answers.injected(call.api, call.endpoint.url, int(fault)), marks)
        verdict = playback.answer(call, is_for_good=False) if playback else Verdict()
        if verdict.answer is None:
            return Verdict(None, marks, fault)
        if "replay_miss" in verdict.marks:
            return verdict
        return Verdict(answers.first_half(verdict.answer, fault), verdict.marks | marks)

    def _request(
        self, api: str, endpoint: Endpoint, members: dict[str, Raw] | None
    ) -> Request | None:
        try:
            return None if members is None else self._items.asked(api, endpoint, members)
        except (DecodeError, RecursionError):
            return None


def _cleaning(
    redact: Callable[[bytes], bytes], recording: Recording | None
) -> Callable[[bytes], bytes]:
    """Make a request's text what the recording would have of it."""
    if recording and (rename := recording.renaming):
        return lambda text: rename(redact(text))
    return redact
