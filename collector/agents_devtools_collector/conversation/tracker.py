"""Follow model calls and the spans around them, one event at a time."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import Raw, Struct, json
from msgspec.structs import replace

from agents_devtools_collector.conversation import chains
from agents_devtools_collector.conversation.calls import (
    Call,
    Calls,
    Observed,
    Run,
    Source,
    ToolRequest,
)
from agents_devtools_collector.conversation.messages import History, canonical, reply_in
from agents_devtools_collector.conversation.observed import TOOL_KINDS, Observations
from agents_devtools_collector.conversation.results import is_observation, paired
from agents_devtools_collector.conversation.runs import Runs, place_in
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.values import Object, as_object, as_text, known

_TRACE_ID = re.compile(r"[0-9a-f]{32}").fullmatch
_FORCES_A_TOOL = re.compile(rb'"(?:name|allowedFunctionNames|allowed_function_names)"').search
_LONGEST_COMPARED = 20_000


class Span(Struct, rename="camel", gc=False):
    """What is read of a payload."""

    span_id: str = ""
    run_id: str | None = None
    parent_id: str | None = None
    kind: str | None = None
    name: Any = None
    conversation_id: Any = None
    follows: str | None = None
    announced: bool = False
    remote_parent: bool | None = None
    from_wire: bool = False
    inferred: bool = False
    withdrawn: bool = False
    own_run_id: str | None = None
    api: str = ""
    status: Any = None
    error: Any = None
    stack: Any = None
    source: Any = None
    waiting_for: Any = None
    duration_ms: float | None = None
    attributes: Raw = Raw()
    request: Raw = Raw()
    input: Raw = Raw()
    output: Raw = Raw()

    @property
    def run(self) -> str:
        return self.run_id or self.span_id

    @property
    def is_outermost(self) -> bool:
        """A run id that the sender chose is its own way of grouping, which we leave alone."""
        return not self.parent_id and (self.run == self.span_id or bool(_TRACE_ID(self.run)))


class _Attributes(Struct, gc=False):
    response_id: Any = None
    tool_call_id: Any = None
    tools: Raw = Raw()


_attributes = json.Decoder(_Attributes | None).decode


class Tracker:
    def __init__(self) -> None:
        self.calls = Calls()
        self.runs = Runs()
        self._observations = Observations(self.calls)

    def known(self, span: Span) -> Call | None:
        call = self.calls.by_id.get(span.span_id)
        return call if call and self.runs.run_of(span.run) == call.run_id else None

    def call_began(
        self,
        span: Span,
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
                if call.run and call.run.has_root:
                    self.runs.open(call.run, now)
            return
        call = self.add(span, source, now)
        history = History(items)
        call.context = history.context()
        self._describe(call, span, request)
        if may_move and span.is_outermost and span.run not in self.runs.moves:
            call.run = Run(span.run, source, now, span.run)
        stored_id = _text(request.get("previous_response_id")) or call.server_conversation
        if failed := chains.retried_by(self.calls, call):
            self._go_on(call, chains.Link(failed, []))
        elif link := chains.link_of(self.calls, call, history, stored_id):
            self._go_on(call, link)
        if call.run:
            call.conversation_id = call.conversation_id or call.server_conversation or call.span_id
            self.runs.take_in(call, span.run, span.span_id, conversationId=call.conversation_id)
            if span.announced and call.run_id != span.run:
                self.runs.withdraw(source, span.span_id, span.run, now)
        for earlier in self.calls.among(call.lineage and call.lineage[:1]):
            # The same agent starts afresh. A sub-agent or a side call would have other tools.
            if (run := earlier.waiting_run) and earlier.offered == call.offered:
                self.runs.settle(run)

    def call_answered(self, call: Call, span: Span) -> None:
        """The wire's reply comes before the end of a user's span, and is the better one."""
        if span.output and call.said is None:
            call.said = reply_in(span.output)
        if response_id := as_text(_attributes_of(span).response_id):
            self.calls.file(call, ("stored", response_id))

    def span_ended(self, span: Span, source: Source, now: float) -> None:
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

    def tool_seen(self, span: Span, source: Source, now: float, has_ended: bool) -> None:
        name = as_text(span.name)
        if not self._observations.may_be_expected(span.kind, name, source.agent):
            return
        arguments = decode_json(span.input) if 0 < len(span.input) < _LONGEST_COMPARED else None
        seen = Observed(
            span.span_id,
            self.runs.run_of(span.run),
            source,
            span.kind or "step",
            name,
            now - (span.duration_ms or 0),
            span.follows,
            span.is_outermost,
            as_text(_attributes_of(span).tool_call_id),
            canonical(arguments) if span.input else None,
            bool(span.output) or span.status == "error",
        )
        if (claim := self._observations.see(seen)) is None:
            return
        call, request = claim
        self.runs.withdraw_tool(call, request)
        if seen.arguments is None:
            self.runs.fill_arguments(seen, request, now)
        is_first_event = not has_ended or source.sender is None
        kind = None if seen.kind in TOOL_KINDS or not is_first_event else "tool"
        if (run := call.run) and span.is_outermost and is_first_event:
            if not run.has_root:
                self.runs.open(run, now)
                if run.waits_for is None:
                    self.runs.close(run, now, {"status": "ok"})
            self.runs.take_in(call, span.run, span.span_id, kind=kind)
        elif kind:
            self.runs.tools[span.span_id] = None
            call.moved.append(span.span_id)

    def gap_seen(self, span: Span, payload: Raw, now: float) -> None:
        """The client has looked at a thread or task whose last call asked for tools."""
        call = self.calls.by_id.get(span.follows or "")
        if call is None or (run := call.waiting_run) is None:
            return
        if span.waiting_for == "nothing":
            self.runs.settle(run)
            return
        report = as_object(decode_json(payload))
        functions = (as_text(one).rpartition(" in ")[2] for one in report.get("waitingAt", ()))
        self.runs.place_stack(run, report, " ".join(functions), now)

    def process_ended(self, span: Span, source: Source, now: float) -> None:
        """`span` tells of an exception that ended it, and of its main thread's last call."""
        waiting = list(self.runs.waiting.get(source.sender, ()))
        if span.status is None:
            for run in waiting:
                self.runs.settle(run)
        for run in waiting if span.status else ():
            self.runs.show_tools(run)
        if span.status == "error":
            ending = {"error": span.error, "stack": span.stack, "source": span.source}
            self.runs.blame(waiting, span.follows, ending, now)

    def forget_the_oldest(self) -> None:
        for call in self.calls.evict():
            if run := call.waiting_run:
                self.runs.settle(run)
            for one in call.moved:
                self.runs.moves.pop(one, None)
                self.runs.tools.pop(one, None)

    def add(self, span: Span, source: Source, now: float) -> Call:
        conversation = as_text(span.conversation_id) or None
        call = Call(
            span.span_id,
            self.runs.run_of(span.run),
            span.parent_id,
            source,
            now,
            conversation,
            conversation is not None,
            bool(span.remote_parent),
        )
        self.calls.add(call)
        return call

    def _describe(self, call: Call, span: Span, request: dict[str, Raw]) -> None:
        if call.lineage is None:
            call.lineage = self.calls.lineage_after(span.follows)
        if request:
            call.api = span.api
            call.offered = hash(bytes(_attributes_of(span).tools))
            call.server_conversation = _text(request.get("conversation"))
            call.is_forced = _forces_a_tool(request)

    def _go_on(self, call: Call, link: chains.Link) -> None:
        earlier, new = link
        has_results = any(one["role"] == "tool" or is_observation(one) for one in new)
        # Beside results, a user's message is the program's own: a reminder, or a screenshot.
        is_new_turn = (earlier.is_forced or not has_results) and any(
            one["role"] == "user" and not is_observation(one) for one in new
        )
        # A title or a verdict is asked for with the same history, and other instructions.
        if not earlier.requests and not earlier.has_failed and call.context and earlier.context:
            is_reinstructed = any(one["role"] in ("system", "developer") for one in new)
            is_new_turn |= is_reinstructed or call.context.opening != earlier.context.opening
        is_same_process = earlier.source == call.source
        if call.run:
            call.conversation_id = call.conversation_id or earlier.conversation_id
            if earlier.run and is_same_process and not is_new_turn:
                call.run = earlier.run
                call.run.has_run_tools |= has_results
                self.runs.open(call.run, call.started)
        results = dict(paired(earlier.requests, new))
        for request in earlier.requests:
            if request.answered_at is None and (result := results.get(request)):
                place = None if is_new_turn and call.run else self._place(earlier, call)
                # What the other process left open is for its own end to settle.
                ours = request if is_same_process else replace(request, ids=None)
                self.runs.answer(earlier, ours, result, call, place)
        if (run := earlier.waiting_run) and is_same_process:
            (self.runs.stop_waiting if run is call.run else self.runs.settle)(run)
        self.calls.mark_continued(earlier)

    def _place(self, earlier: Call, call: Call) -> Object | None:
        """Where the tools go that ran between two calls."""
        if call.run:
            self.runs.open(call.run, call.started)
            return place_in(call.run)
        is_same_run = earlier.run_id == call.run_id
        if not is_same_run and call.lineage is None:
            return None  # a framework makes up results for what was refused, or never meant to run
        sibling = earlier if is_same_run and earlier.parent_id else call
        # A user's own `llm` span may be all that there is of its run.
        parent_id = sibling.parent_id or (call.span_id if call.run_id == call.span_id else None)
        ids = {"runId": call.run_id, "parentId": parent_id}
        return known(ids | {"remoteParent": sibling.has_remote_parent or None})

    def call_ended(self, call: Call, span: Span, now: float, inner: Call | None) -> None:
        call.ended = now
        self.call_answered(call, span)
        status = span.status or ("error" if span.error else "ok")
        self.calls.file(call, *chains.keys_of(call))
        call.has_failed = status in ("error", "interrupted")
        if call.has_failed:
            self.calls.file(call, ("failed", call.context))
        if inner is not None:  # two layers report one call
            call.requests = inner.requests
        elif call.said and call.said.calls and status == "ok":
            call.requests = [
                ToolRequest(f"{call.span_id}-t{number}", *asked)
                for number, asked in enumerate(call.said.calls, 1)
            ]
            self.calls.grow(call, sum(len(one.arguments) + 500 for one in call.requests))
            self._observations.expect(call)
            if call.parent_id and not call.run:
                self.calls.file(call, ("parent", call.parent_id))
        # Only a sender that tells its lineage also tells of its end.
        waits = call.requests and call.lineage is not None and not call.is_forced
        if waits and call.has_remote_parent and not call.run:
            call.remote_run = Run(call.run_id, call.source, now, "", remote_parent=call.parent_id)
            self.runs.wait(call.remote_run, call)
        if run := call.run:
            if waits:
                self.runs.wait(run, call)
            else:
                cause = call.span_id if status == "error" else None
                self.runs.close(run, now, {"status": status, "error": span.error, "causeId": cause})


def _attributes_of(span: Span) -> _Attributes:
    return (span.attributes and _attributes(span.attributes)) or _Attributes()


def _text(raw: Raw | None) -> str:
    value = decode_json(raw) if raw else None
    return as_text(as_object(value).get("id") or value)


def _forces_a_tool(request: dict[str, Raw]) -> bool:
    choice = request.get("tool_choice") or request.get("function_call")
    if config := request.get("toolConfig") or request.get("tool_config"):
        choice = Raw(json.encode(as_object(decode_json(config)) | {"tools": None}))
    return bool(choice and _FORCES_A_TOOL(choice) and b"allowed_tools" not in bytes(choice))
