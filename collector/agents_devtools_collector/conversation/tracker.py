"""Follow model calls and the spans around them, one event at a time, and build their runs."""

from collections.abc import Sequence

from msgspec import Raw

from agents_devtools_collector.conversation.actions import reports_on_actions
from agents_devtools_collector.conversation.calls import Source
from agents_devtools_collector.conversation.endings import Endings
from agents_devtools_collector.conversation.history import InlineReader
from agents_devtools_collector.conversation.link import Link, Linker
from agents_devtools_collector.conversation.messages import digest
from agents_devtools_collector.conversation.observed import Observations
from agents_devtools_collector.conversation.payloads import Payload, forces_a_tool, offered_by
from agents_devtools_collector.conversation.regrouping import regroup
from agents_devtools_collector.conversation.resumed import prefill_of
from agents_devtools_collector.conversation.runs import Runs
from agents_devtools_collector.conversation.spans import requests_of
from agents_devtools_collector.conversation.steps import answer_tools, shares_run
from agents_devtools_collector.conversation.tool_spans import ToolSpans
from agents_devtools_collector.conversation.tracked import Run, TrackedCall
from agents_devtools_protocol import limits
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.values import as_object, as_text
from agents_devtools_protocol.wire.history import held_for

_LAST_ITEMS = 64  # in which the results for a late call are looked for


class Tracker:
    def __init__(self) -> None:
        self.calls: Linker[TrackedCall] = Linker()
        self.runs = Runs()
        self._reader = InlineReader()
        self._observations = Observations(self.calls)
        self.tools = ToolSpans(self.calls, self.runs, self._observations)
        self.endings = Endings(self.calls, self.runs)

    def known(self, span: Payload) -> TrackedCall | None:
        call = self.calls.by_id.get(span.span_id)
        return call if call and self.runs.run_of(span.run) == call.run_id else None

    def add(self, span: Payload, source: Source, now: float) -> TrackedCall:
        conversation = as_text(span.conversation_id) or None
        run_id = self.runs.run_of(span.run)
        call = TrackedCall(
            id=span.span_id,
            source=source,
            started=now,
            conversation_id=conversation,
            conversation=conversation,
            scope=conversation or (None if span.is_outermost else run_id),
            lineage=self.calls.lineage_after(span.follows),
            own_run_id=run_id,
            parent_id=span.parent_id,
            has_remote_parent=bool(span.remote_parent),
            is_of_node=span.runtime == "node",
        )
        self.calls.add(call)
        return call

    def call_began(
        self,
        span: Payload,
        source: Source,
        now: float,
        items: Sequence[bytes | Raw],
        request: dict[str, Raw],
        may_move: bool,
    ) -> None:
        """`items` are its messages. Unless `may_move`, its earlier events have been stored."""
        if call := self.known(span):
            self._describe(call, span, request)
            if call.ended is not None and now >= call.ended and span.duration_ms is None:
                call.ended = None  # its SDK tries again
                if call.run and call.run.root:
                    self.runs.open(call.run, now)
            return
        call = self.add(span, source, now)
        call.system, call.history = self._reader.request(items)
        self._describe(call, span, request)
        if may_move and span.run not in self.runs.moves and span.is_outermost:
            call.run = Run(span.run, source, now, span.run, last=call)
        link = self.calls.begin(call)
        if (len(items) > 1 or call.held.history) and not (link and link.is_certain):
            self._keep_results(call, items)
        if link:
            self._go_on(call, link, items)
        if call.run:
            call.conversation = call.conversation or call.held.conversation or call.id
            self.runs.take_in(call, span.run, span.span_id, conversationId=call.conversation)
            if span.announced and call.run_id != span.run:
                self.runs.spans.withdraw(source, span.span_id, span.run, now)
        for earlier in self.calls.among(call.lineage and call.lineage[:1]):
            # The same agent starts afresh. A sub-agent or a side call would have other tools.
            if (
                (run := earlier.waiting_run)
                and earlier.toolset == call.toolset
                and not earlier.running
            ):
                self.runs.settle(run)

    def call_answered(self, call: TrackedCall, span: Payload) -> None:
        """The wire's reply comes before the end of a user's span, and is the better one."""
        if span.output and call.reply is None and (reply := self._reader.reply(span.output)):
            call.reply, call.asked = reply
        if b'"response_id"' in bytes(span.attributes):
            call.response_id = as_text(span.read_attributes().response_id) or call.response_id

    def span_ended(self, span: Payload, source: Source, now: float) -> None:
        beneath = self.calls.by_key.get(("parent", span.span_id), ())
        for inner in beneath:
            inner.parent_id, inner.has_remote_parent = span.parent_id, bool(span.remote_parent)
            self.calls.file(inner, ("parent", span.parent_id))
        call = self.known(span)
        if call is None and span.kind == "llm" and b'"tool_calls"' in bytes(span.output):
            call = self.add(span, source, now - (span.duration_ms or 0))
        if call is not None and call.ended is None:
            call.parent_id = span.parent_id
            self.call_ended(call, span, now, beneath[-1] if beneath else None)
        elif call is not None and span.status == "error" and not call.has_failed:
            self._broke_late(call, span, now)

    def _broke_late(self, call: TrackedCall, span: Payload, now: float) -> None:
        """Its stream broke after the last event, so the program never got the reply."""
        if call.run:
            self.runs.stop_waiting(call.run)
        call.requests = []
        self.call_ended(call, span, now)

    def call_ended(
        self, call: TrackedCall, span: Payload, now: float, inner: TrackedCall | None = None
    ) -> None:
        """`inner` is the call beneath it, if two layers report one call."""
        call.ended = now
        self.call_answered(call, span)
        status = span.status or ("error" if span.error else "ok")
        call.has_failed = status in ("error", "interrupted")
        cause = call.id if status == "error" else None
        ending = {"status": status, "error": span.error, "causeId": cause}
        call.ending = None if status == "ok" and not span.error else ending
        if inner is not None:
            call.requests = inner.requests
        elif (call.asked or call.inherited) and status == "ok":
            call.requests = call.inherited + requests_of(call.id, call.asked)
            self.calls.grow(call, sum(len(one.arguments) + 500 for one in call.requests))
            self._observations.expect(call)
            if call.parent_id and not call.run:
                self.calls.file(call, ("parent", call.parent_id))
        if call.has_remote_parent and call.expects_results and not call.run:
            call.remote_run = Run(call.run_id, call.source, now, remote_parent=call.parent_id)
            self.runs.wait(call.remote_run, call)
        if call.is_tapped:
            self.endings.tapped_call_ended(call)
        if call.run and not (call.run.last and call.run.last.started >= now > call.started):
            self.runs.conclude(call)
        for later, link, former in self.calls.end(call):
            self._link_late(later, link, former)

    def gap_seen(self, span: Payload, payload: Raw, now: float) -> None:
        """The client has looked at a thread or task whose last call asked for tools."""
        call = self.calls.by_id.get(span.follows or "")
        if call is None or (run := call.waiting_run) is None:
            return
        if span.waiting_for == "nothing":
            call.is_left = True
            if not call.running:
                self.runs.settle(run)
            return
        report = as_object(decode_json(payload))
        functions = (as_text(one).rpartition(" in ")[2] for one in report.get("waitingAt", ()))
        self.runs.place_stack(run, report, " ".join(functions), now)

    def forget_the_oldest(self) -> None:
        for call in self.calls.evict():
            if run := call.waiting_run:
                self.runs.settle(run)
            for one in call.moved:
                self.runs.moves.pop(one, None)
                self.runs.tools.pop(one, None)
            if call.run and call.run.last is call:  # a cycle would wait for the garbage collector
                call.run.last = None

    def _describe(self, call: TrackedCall, span: Payload, request: dict[str, Raw]) -> None:
        if call.lineage is None and span.follows is not None:
            call.lineage = self.calls.lineage_after(span.follows)
        if request:
            tools = span.read_attributes().tools
            call.toolset = digest(tools) if tools else call.toolset
            call.held = held_for(request, bytes)
            call.offered = offered_by(request, tools)
            call.is_forced = forces_a_tool(request)

    def _keep_results(self, call: TrackedCall, items: Sequence[bytes | Raw]) -> None:
        """The call that asked for its latest results may have yet to arrive."""
        room = limits.INFERENCE_BYTES // 64
        for item in reversed(items[-_LAST_ITEMS:]):
            messages = self._reader.messages(item)
            if any(one.is_result for one in messages) and len(item) <= room:
                call.results = (call.results or {}) | {messages[0].exact: bytes(item)}
                self.calls.grow(call, len(item) + 200)
                room -= len(item)
            elif call.results and messages[0].role == "assistant":
                return

    def _go_on(
        self, call: TrackedCall, link: Link[TrackedCall], items: Sequence[bytes | Raw]
    ) -> None:
        earlier = link.earlier
        has_results = earlier.requests or earlier.printed is not None
        new = items[-len(link.new) :] if link.is_after_reply and has_results else ()
        by_digest = {digest(item): item for item in new}
        call.is_report = reports_on_actions(call, earlier, link.new, by_digest)
        if call.run:
            call.conversation = call.conversation or earlier.conversation
        if (run := earlier.run) and shares_run(call, link):
            call.run = run
            run.has_run_tools |= any(one.is_result for one in link.new)
            if run.last is None or run.last.started <= call.started:
                run.last = call
                self.runs.open(run, call.started)
        if has_results:
            answer_tools(self.runs, call, link, by_digest)
        if link.relation == "resumes":
            # The tools of every part run after the last, except those that a prefill drops.
            kept = {one for message in prefill_of(call) for one in message.ids}
            is_held = call.held.history or call.held.has_content
            call.inherited = [one for one in earlier.requests if is_held or one.id in kept]

    def _link_late(
        self, call: TrackedCall, link: Link[TrackedCall], former: TrackedCall | None
    ) -> None:
        if former and not former.followers:  # it only looked like the call that this one follows
            for request in former.requests:
                self.runs.withdraw_tool(former, request)
                request.answered_at = None
        if call.run:
            regroup(self.runs, call, former, shares_run(call, link))
        answer_tools(self.runs, call, link, call.results or {})
