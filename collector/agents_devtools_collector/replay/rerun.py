"""Decide what each model call of a re-run gets, and keep the account."""

import os
from collections import defaultdict, deque
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec import DecodeError, Raw

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.redaction.credentials import REDACTED
from agents_devtools_collector.replay import answers
from agents_devtools_collector.replay.account import Account
from agents_devtools_collector.replay.answers import Answer
from agents_devtools_collector.replay.embeddings import Embeddings
from agents_devtools_collector.replay.matching import Matcher
from agents_devtools_collector.replay.recorded import Recorded, Recording
from agents_devtools_collector.replay.requests import Items, Request
from agents_devtools_collector.replay.tools import Tools
from agents_devtools_collector.settings import RerunPlan, Settings
from agents_devtools_collector.sources.replies import chunks_of
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.packing import Packer
from agents_devtools_protocol.offline.fence import Fence, is_free
from agents_devtools_protocol.offline.providers import base_urls
from agents_devtools_protocol.values import Object, known
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.endpoints import (
    Endpoint,
    endpoint_of,
    members_of,
    polled_response,
)
from agents_devtools_protocol.wire.reply import Reply

_NOT_WHOLE = (
    "none of its model calls has its request and reply. They are kept when the hook or the tap "
    "sees a call on the wire, and not from OTLP or hand-written spans, or with "
    "capture_content=False or --no-content. Record it again with "
    "`agents-devtools run -- COMMAND`."
)
_UNREAD = "a provider could bill it, and only model calls are replayed. --on-miss live sends it."
# The OpenAI Agents SDK sends its traces there unasked. They are dropped, which fails nothing.
_TRACING = "/v1/traces/ingest"
_MOST_QUOTED = 5


class Verdict(NamedTuple):
    """With no `answer` the call goes to its provider, and `fault` is done to the real reply."""

    answer: Answer | None = None
    marks: Object = {}  # noqa: RUF012 - for the call's span; never changed
    fault: str | None = None


class _Failure(NamedTuple):
    number: int
    chain: str | None  # the incident that an injected fault began
    verdict: Verdict | None  # what a retry gets too


def read_recording(inputs: Inputs, may_be_empty: bool = False) -> Recording:
    """Raises InputError if nothing in it can be replayed."""
    name, blobs = ", ".join(inputs.names), BlobStore()
    recording = Recording(name, inputs.segments(Packer(blobs)), Expander(blobs))
    if not recording.calls and (recording.left_out or not may_be_empty):
        why = _NOT_WHOLE if recording.left_out else "it holds no model call."
        raise InputError(f"{name} cannot be replayed: {why}")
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
        self.account = Account(plan, recording, say)
        redactor = settings.redactor()
        self._items = Items(redactor.clean if redactor else bytes)
        requests = _in_serving_order(recording, self._items, plan.live_from) if recording else {}
        self._matcher = Matcher(requests, plan.is_strict, plan.live_from is not None)
        self.account.served = self._matcher.served
        self.tools: Tools | None = None
        self._embeddings: Embeddings | None = None
        if recording:
            replaced = {one for one in requests if plan.live_from and one.number >= plan.live_from}
            self.tools = Tools(plan, recording, replaced, is_hooked, self.account.stopped)
            self._embeddings = Embeddings(recording, redactor.clean if redactor else bytes)
        self.account.tools, self.account.embeddings = self.tools, self._embeddings
        self._faults: dict[int, deque[str]] = defaultdict(deque)
        for number, kind in plan.faults:
            self._faults[number].append(kind)
        self._failures: dict[int, _Failure] = {}  # by request
        self._by_response: dict[object, Verdict] = {}
        self._urls = {call.url for call in requests}
        self._has_forked = False
        self.fence: Fence | None = None
        if recording and plan.is_offline:
            self.fence = Fence(set())
            for url in (*recording.urls, *base_urls(os.environ)):
                self.fence.enclose(url)

    def decide(self, method: str, url: str, body: bytes, is_retry: bool) -> Verdict | None:
        """None if it is no model call, and may be sent."""
        if verdict := self._decide_call(method, url, body, is_retry):
            if self.fence:  # calls match on any host, so this may be a new one
                self.fence.enclose(url)
        elif self.refuses(method, url):
            if url.endswith(_TRACING):
                return Verdict(Answer(204, {}, []))
            text = self.missed(method, url, _UNREAD)
            verdict = Verdict(answers.refusal("chat", url, 400, text, False))
        return verdict

    def refuses(self, method: str, url: str) -> bool:
        """For a request that the recording cannot answer."""
        return self.fence is not None and self.fence.covers(url) and not is_free(method, url)

    def missed(self, method: str, url: str, why: str) -> str:
        """Count a refused request, and give the text for its error. A query may hold a key."""
        parts = urlsplit(url)
        target = parts.netloc.rpartition("@")[2] + parts.path
        subject = f"A connection to {target}" if method == "CONNECT" else f"{method} {target}"
        return self.account.missed(subject, [why])

    def _decide_call(self, method: str, url: str, body: bytes, is_retry: bool) -> Verdict | None:
        if (endpoint := endpoint_of(method, url.partition("?")[0])) is None:
            return self._by_response.get(polled_response(method, url) or ())
        members = members_of(body)
        api = endpoint.api_for(members)
        if api is None and not (members is None and endpoint.url in self._urls):
            return None
        api = api or endpoint.shapes[0][0]
        if api == "embeddings":
            return self._embedding(url, body)
        key = hash((endpoint.url, body))
        earlier = self._failures.pop(key, None)
        if earlier and earlier.verdict and is_retry:
            self._failures[key] = earlier
            return earlier.verdict
        number = earlier.number if earlier and is_retry else self.account.next_call()
        chain = resumes = earlier.chain if earlier else None
        asked = self._request(api, endpoint, members) if self.recording else None
        if self._faults.get(number):
            fault, chain = self._faults[number].popleft(), chain or f"fault-{os.urandom(8).hex()}"
            self.account.injected.append((number, fault))
            verdict = self._faulty(fault, number, api, endpoint.url, asked)
            self._failures[key] = _Failure(number, chain, None)
        else:
            verdict = self._answer(number, api, endpoint.url, asked, is_for_good=True)
            answer = verdict.answer
            if answer is None:
                self._failures[key] = _Failure(number, None, None)  # the provider may fail it
            elif not 200 <= answer.status < 300 or answer.breaks_after is not None:
                self._failures[key] = _Failure(number, None, verdict)
        return verdict._replace(marks=verdict.marks | known({"chain": chain, "resumes": resumes}))

    def _embedding(self, url: str, body: bytes) -> Verdict:
        answer = self._embeddings.answer(url, body) if self._embeddings else ""
        if isinstance(answer, Answer):
            return Verdict(answer, {"replayed": True})
        if not self.recording or self._has_forked or self.plan.goes_live_on_miss:
            return Verdict()
        return self._miss("embeddings", url, "An embedding", [answer])

    def _faulty(
        self, fault: str, number: int, api: str, url: str, asked: Request | None
    ) -> Verdict:
        """The recorded reply stays, for the retry."""
        if asked and (call := self._matcher.match(asked)):
            self.account.spoilt.add(call)
        if fault.isdecimal():
            return Verdict(answers.injected(api, url, int(fault)), {"fault": fault})
        answer, marks, _ = self._answer(number, api, url, asked, is_for_good=False)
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
        live_from = self.plan.live_from
        call = asked and self._matcher.match(asked)
        if live_from and (call.number if call else number) >= live_from:
            self._has_forked = True
        if asked and call and not (live_from and call.number >= live_from):
            if call.packed_reply or call.status != "running":
                return self._serve(number, call, asked, is_for_good)
            self.account.spoilt.add(call)
            why = [f"the recording ends before call {call.number} was answered."]
        elif self._has_forked:
            self.account.live.add(number)
            return Verdict()
        else:
            why = self._why_not(asked) if asked else ["its body could not be read."]
        if self.plan.goes_live_on_miss:
            self.account.went_live(number, why)
            return Verdict()
        return self._miss(api, url, f"Call {number}", why)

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
        verdict = Verdict(answer, marks)
        if is_for_good:
            self._matcher.served.add(call)
            self.account.note_served(number, flaw, self._matcher.changes(call, asked))
            if response_id := call.attributes.get("response_id"):
                self._by_response[str(response_id)] = verdict
        return verdict

    def _why_not(self, asked: Request) -> list[str]:
        if not self._matcher.requests:
            return ["it has no model call."]
        nearest = self._matcher.nearest(asked)
        found = (one for _, listed in self._matcher.changes(nearest, asked) for one in listed)
        if not (lines := [f"  {one}" for one in islice(found, _MOST_QUOTED)]):
            return [f"it is the same as recorded call {nearest.number}, which was served already."]
        return [f"it differs from recorded call {nearest.number}, the nearest:", *lines]

    def _miss(self, api: str, url: str, subject: str, why: list[str]) -> Verdict:
        text = self.account.missed(subject, why)
        return Verdict(answers.refusal(api, url, 400, text, False), {"replay_miss": True})


def _in_serving_order(
    recording: Recording, items: Items, live_from: int | None
) -> dict[Recorded, Request]:
    """A file may hold several launches of one program. A fork is about the one with its call."""
    requests = recording.requests(items)
    if live_from and live_from > (last := recording.calls[-1].number) + 1:
        raise InputError(f"--live-from {live_from}: {recording.name} has only {last} model calls.")
    launch = next((one.sender[:8] for one in requests if one.number == live_from), None)
    return dict(sorted(requests.items(), key=lambda one: one[0].sender[:8] != launch))


def _is_whole(call: Recorded, reply: Object) -> bool:
    """A call can fail although its reply came to an end: with a status, or in its last frame."""
    if not reply or call.status in ("ok", "interrupted") or reply.get("status") not in range(300):
        return bool(reply)
    read = Reply(call.attributes["api"], Head(200, str(reply.get("contentType"))))
    for chunk in chunks_of(reply):
        read.feed(chunk)
    return bool(read.outcome(False).get("error")) or read.is_over
