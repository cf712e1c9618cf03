"""After a restart, take up the calls and runs that the recording leaves unfinished."""

from agents_devtools_collector.conversation.calls import Source
from agents_devtools_collector.conversation.payloads import Payload
from agents_devtools_collector.conversation.tracked import Run, TrackedCall
from agents_devtools_collector.conversation.tracker import Tracker
from agents_devtools_protocol import Envelope, Event


def recall(tracker: Tracker, envelope: Envelope, span: Payload) -> None:
    event = envelope.event
    source = Source(event.agent, event.name, envelope.sender)
    if span.kind == "llm" and span.own_run_id:
        _call_of_run(tracker, event, span, source, span.own_run_id)
    elif calls := tracker.calls.find(("recalled", span.run)):
        _other_of_run(tracker, event, span, calls[-1])
    else:
        _beneath_remote_parent(tracker, event, span, source)


def _call_of_run(
    tracker: Tracker, event: Event, span: Payload, source: Source, own_run: str
) -> None:
    if (call := tracker.known(span)) is None:
        in_run = tracker.calls.find(("recalled", span.run))
        call = _add(tracker, event, span, source)
        call.own_run_id, call.conversation_id, call.scope = own_run, None, None
        call.run = in_run[-1].run if in_run else None
        call.run = call.run or Run(span.run, source, event.timestamp, own_run)
        call.run.last = call
        if span.parent_id:
            tracker.runs.open(call.run, event.timestamp)
        tracker.runs.stop_waiting(call.run)
        tracker.runs.take_in(call, own_run, span.span_id, conversationId=span.conversation_id)
        tracker.calls.file(call, ("recalled", span.run))
    if event.type == "span:end":
        tracker.call_ended(call, span, event.timestamp)


def _other_of_run(tracker: Tracker, event: Event, span: Payload, last: TrackedCall) -> None:
    assert last.run is not None
    if span.own_run_id:
        tracker.runs.take_in(last, span.own_run_id, span.span_id, kind=span.kind)
    elif span.inferred and span.kind == "agent" and event.type == "span:end":
        tracker.runs.close(last.run, event.timestamp)
    elif span.inferred and event.type == "span:start":
        tracker.runs.open(last.run, event.timestamp)
        if span.kind == "tool":
            tracker.runs.show_tools(last.run)
    else:
        _note_answer(event, span, last)


def _beneath_remote_parent(tracker: Tracker, event: Event, span: Payload, source: Source) -> None:
    if span.kind == "llm" and span.follows is not None and event.type == "span:end":
        tracker.call_ended(call := _add(tracker, event, span, source), span, event.timestamp)
        if run := call.waiting_run:
            tracker.runs.stop_waiting(run)  # unless a later event shows its tools
    elif (asker := tracker.calls.by_id.get(span.span_id.rpartition("-t")[0])) and asker.remote_run:
        if span.inferred and event.type == "span:start":
            tracker.runs.wait(asker.remote_run, asker)
            tracker.runs.show_tools(asker.remote_run)
        else:
            _note_answer(event, span, asker)


def _add(tracker: Tracker, event: Event, span: Payload, source: Source) -> TrackedCall:
    return tracker.add(span, source, event.timestamp - (span.duration_ms or 0))


def _note_answer(event: Event, span: Payload, asker: TrackedCall) -> None:
    for request in asker.requests if span.withdrawn or event.type == "span:end" else ():
        if request.span_id == span.span_id:
            request.answered_at = event.timestamp
