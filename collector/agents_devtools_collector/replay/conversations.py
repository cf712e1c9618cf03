"""The conversations among the calls of one launch, and how much of one a fork replaces."""

from agents_devtools_collector.pipeline.places import conversations_of
from agents_devtools_collector.replay.recorded import Recording
from agents_devtools_collector.replay.recorded_span import Recorded


class Conversations:
    def __init__(self, start: Recorded, recording: Recording) -> None:
        """`start` is the call at which the fork begins."""
        self.start, spans = start, recording.places.spans
        calls = [one for one in recording.numbered if one.launch == start.launch]
        ids = conversations_of(spans)
        previous = recording.previous_calls(one for one in calls if one.run not in ids)
        by_run: dict[str, Recorded] = {}
        by_id: dict[str, Recorded] = {}
        for call in calls:
            if call.run in ids:
                opener = by_id.setdefault(ids[call.run], call)
            else:
                opener = by_run.get(previous.get(call, call).run, call)
            by_run.setdefault(call.run, opener)
        self.opener_of = {one: by_run[one.run] for one in calls}  # its conversation's first call
        began = {one.run: one.first for one in reversed(spans)}
        self.replaced = {
            one
            for one in calls
            if self.opener_of[one] is self.opener_of[start]
            and one.number >= start.number
            and began[one.run] >= began[start.run]
        }
        # The page counts only these, in `replay_place.sql`.
        self.replaced_by_id = {
            one for one in self.replaced if one.run == start.run or one.run in ids
        }
        self.in_tools = {
            call
            for call in calls
            if any(one.kind == "tool" for one in recording.places.outer(call))
            and self.opener_of[call] is not call
        }
