"""End a run as the work that made its last call has ended: a request, a task or the process."""

from cachetools import FIFOCache

from agents_devtools_collector.conversation.calls import LAUNCH_DIGITS, CallIndex, Source
from agents_devtools_collector.conversation.payloads import Payload
from agents_devtools_collector.conversation.runs import Runs
from agents_devtools_collector.conversation.spans import place_in
from agents_devtools_collector.conversation.tracked import Run, TrackedCall
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.values import Object, as_text

_AFTER_RUN = {"after_run": True}  # marks a span that is there only to hold the failure
_UNSETTLED = 13  # Node ends with this status only after its handlers have seen a 0
_SAME_EXIT = 15_000  # milliseconds from a process's last event to the end of its command
_RIGHT_AFTER = 10_000  # and from a tapped call's end, as in the client's `outcomes.py`


class Endings:
    def __init__(self, calls: CallIndex[TrackedCall], runs: Runs) -> None:
        self._calls, self._runs = calls, runs
        # For each command, its latest process that exited and did not know with which status.
        self._exits: FIFOCache[str, tuple[Payload, Source, float]] = FIFOCache(100)

    def work_ended(self, span: Payload, source: Source, now: float) -> None:
        if span.status == "unknown":
            self._exits[source.launch] = span, source, now
            return
        ending = {
            "status": span.status,
            "error": span.error,
            "stack": span.stack,
            "source": span.source,
            "causes": span.causes,
            "attributes": decode_json(span.attributes) if span.attributes else None,
        }
        call = self._calls.by_id.get(span.follows or "")
        if call and call.is_of_node:
            self._end_in_node(call, span, ending, now)
        else:
            self._end(span, source, ending, now)

    def tapped_call_ended(self, call: TrackedCall) -> None:
        self._calls.file(call, ("tapped", call.source.launch))

    def command_ended(self, report: Payload, now: float) -> None:
        launch = as_text(report.launch)[:LAUNCH_DIGITS]
        ending = {"status": "error", "error": f"The program exited with status {report.status}"}
        if exited := self._exits.pop(launch, None):
            span, source, exited_at = exited
            if span.runtime == "node":
                ending["error"] += ": it awaited a promise that could never settle"
            is_its_own = span.runtime != "node" or report.status == _UNSETTLED
            if now - exited_at < _SAME_EXIT and is_its_own:
                self._end(span, source, ending, exited_at)
        else:
            self._end_tapped(launch, ending, now)

    def _end_tapped(self, launch: str, ending: Object, now: float) -> None:
        """The tap sees no process, so the command stands for the work that made its last call."""
        calls = self._calls.by_key.get(("tapped", launch), ())
        lasts = [one for one in calls if one.run and one.run.last is one]
        if lasts and not any(one.has_failed for one in lasts):  # or that explains the status
            call = max(lasts, key=lambda one: one.ended or 0)
            if call.run and call.ended and (call.is_unanswered or now - call.ended < _RIGHT_AFTER):
                self._runs.open(call.run, call.ended)
                self._runs.close(call.run, now, ending)

    def process_ended(self, span: Payload, source: Source, now: float) -> None:
        """An exception that ends the process has cut off the runs that still wait for tools."""
        for run in list(self._runs.waiting.get(source.sender, ())):
            call = run.waits_for
            is_in_node_tool = call and call.is_of_node and call.running
            (self._runs.show_tools if span.status or is_in_node_tool else self._runs.settle)(run)
            if call and call.is_of_node and not span.status:
                about = Payload(follows=call.id, runtime="node")
                self._exits[source.launch] = about, source, now

    def _end_in_node(self, call: TrackedCall, span: Payload, ending: Object, now: float) -> None:
        """Its hook cannot tell which replies asked for tools, so that part is decided here."""
        if span.guessed:
            waiting = self._runs.waiting_calls(call.source.sender)
            if len(waiting) > 1:  # they are interrupted, and none is known to be the cause
                return
            call = waiting[0] if waiting else call
        if (run := call.run) is None or (call := run.last or call).ended is None:
            return
        if span.mid_task_only and not (call.waiting_run or call.ending):
            return
        if call.has_failed:  # its error says more than the SDK's, but it has no stack
            ending |= call.ending or {}
        else:
            ending |= self._blame_tool(call, run, ending, now)
        self._runs.open(run, call.ended)
        self._runs.close(run, now, ending)

    def _end(self, span: Payload, source: Source, ending: Object, now: float) -> None:
        runs, call = self._runs, self._calls.by_id.get(span.follows or "")
        if call is not None and call.run is not None:
            if call.run.last is call and call.ended is not None and not call.has_failed:
                runs.open(call.run, call.ended)
                runs.close(call.run, now, ending | self._blame_tool(call, call.run, ending, now))
        elif span.remote_parent:
            if call is not None and (run := call.waiting_run):
                ending |= self._blame_tool(call, run, ending, now)
                runs.stop_waiting(run)
            step = {
                "spanId": f"{span.follows}-end",
                "runId": span.run,
                "parentId": span.parent_id,
                "remoteParent": True,
                "name": source.agent,
                "kind": "step",
                "timed": False,
                "attributes": _AFTER_RUN | (ending.get("attributes") or {}),
            }
            runs.spans.write("span:end", source, ending | step | runs.spans.marks, now)
        elif span.root_id and ending["status"] == "error" and runs.run_of(span.run) == span.run:
            # Its outermost span did succeed, so the failure goes to a new one above that.
            run = Run(span.run, source, span.started_at or now)
            runs.spans.start_run(
                run, run.started, {"name": span.name or source.agent}, {"attributes": _AFTER_RUN}
            )
            runs.spans.write("span:update", source, {"spanId": span.root_id} | place_in(run), now)
            runs.spans.end_run(run, now, ending)

    def _blame_tool(self, call: TrackedCall, run: Run, ending: Object, now: float) -> Object:
        """A tool that the client could not watch has failed if its function is on the stack."""
        frames = ending.get("stack") or ()
        functions = {_plain(as_text(frame).rpartition(" in ")[2]) for frame in frames}
        awaited = [one for one in call.requests if one.observed is None and not one.answered_at]
        failed = [one for one in awaited if _plain(one.name) in functions or call.fault_of(one)]
        if len(failed) != 1 or ending["status"] != "error":
            return {}
        ending = {name: value for name, value in ending.items() if name != "attributes"}
        ending["durationMs"] = round(now - (call.acted_at or call.ended or now), 3)
        self._runs.spans.end_tool(run.source, failed[0], place_in(run), ending, now)
        return {"causeId": failed[0].span_id}


def _plain(name: str) -> str:
    """The tool `get_weather` may be the function `getWeather`."""
    return name.replace("_", "").replace("-", "").lower()
