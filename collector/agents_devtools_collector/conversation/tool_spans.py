"""Put the span of a tool that was seen to run into the run of the call that asked for it."""

from agents_devtools_collector.conversation.actions import marks_of
from agents_devtools_collector.conversation.calls import CallIndex, Source
from agents_devtools_collector.conversation.messages import canonical
from agents_devtools_collector.conversation.observed import TOOL_KINDS, Observations
from agents_devtools_collector.conversation.payloads import Payload
from agents_devtools_collector.conversation.runs import Runs
from agents_devtools_collector.conversation.tracked import Observed, TrackedCall
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.values import as_text

_LONGEST_COMPARED = 20_000


class ToolSpans:
    def __init__(
        self, calls: CallIndex[TrackedCall], runs: Runs, observations: Observations
    ) -> None:
        self._calls, self._runs, self._observations = calls, runs, observations

    def seen(self, span: Payload, source: Source, now: float, has_ended: bool) -> None:
        name = as_text(span.name)
        if asker := self._calls.by_id.get(span.asked_by or ""):
            self._watched(asker, span, now, has_ended)
        if not self._observations.may_be_expected(span.kind, name, source.agent):
            return
        arguments = decode_json(span.input) if 0 < len(span.input) < _LONGEST_COMPARED else None
        seen = Observed(
            span.span_id,
            self._runs.run_of(span.run),
            source,
            span.kind or "step",
            name,
            now - (span.duration_ms or 0),
            span.asked_by or span.follows,
            span.is_outermost and asker is None,
            as_text(span.read_attributes().tool_call_id),
            canonical(arguments) if span.input else None,
            bool(span.output),
        )
        if (claim := self._observations.see(seen)) is None:
            return
        call, request = claim
        self._runs.withdraw_tool(call, request)
        # At once, since a tool that ends the run is never answered.
        if seen.arguments is None or (asker and request.id and not seen.call_id):
            self._runs.fill_in(seen, request, now)
        if asker is not None:
            return
        is_first_event = not has_ended or source.sender is None
        kind = None if seen.kind in TOOL_KINDS or not is_first_event else "tool"
        if (run := call.run) and span.is_outermost and is_first_event:
            if not run.root or (call.lineage is None and run.last is call):
                self._runs.open(run, now)
                if run.waits_for is None:
                    self._runs.close(
                        run, now, {"status": "unanswered"} if call.is_unanswered else None
                    )
            self._runs.take_in(call, span.run, span.span_id, kind=kind)
        elif kind:
            self._runs.tools[span.span_id] = None
            call.moved.append(span.span_id)

    def _watched(self, call: TrackedCall, span: Payload, now: float, has_ended: bool) -> None:
        """The client says which call asked for it, so it is of that run whatever else fits."""
        run, is_known = call.run or call.remote_run, span.span_id in call.running
        call.running = tuple([one for one in call.running if one != span.span_id])
        if has_ended:
            call.acted_at = now
            ending = {"status": "error", "error": span.error, "causeId": span.span_id}
            call.failure = ending if span.status == "error" else None
        else:
            call.running += (span.span_id,)
        if span.name == "command" and not call.asked:
            call.command = as_text(decode_json(span.input))[:200] if span.input else call.command
            call.printed = marks_of(as_text(decode_json(span.output))) if span.output else ()
        if run is None:
            return
        run.has_run_tools = True
        if not is_known and (run.last is call or run.remote_parent) and not call.followers:
            if run.waits_for is None and call.ended is not None:
                self._runs.wait(run, call)
            self._runs.open(run, now)
        if call.run and span.is_outermost and span.run not in self._runs.moves:
            self._runs.take_in(call, span.run, span.span_id)
        if call.is_left and not call.running and run.waits_for is call:
            self._runs.settle(run)

    def withdrawn(self, span: Payload) -> None:
        if call := self._calls.by_id.get(span.asked_by or ""):
            call.running = tuple([one for one in call.running if one != span.span_id])
            self._observations.release(call, span.span_id)
