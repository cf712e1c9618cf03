"""Recognise the span of a tool that a model asked for, so that it is not shown twice."""

from collections import deque
from collections.abc import Hashable, Iterator

from cachetools import FIFOCache
from msgspec import json

from agents_devtools_collector.conversation.calls import CallIndex
from agents_devtools_collector.conversation.messages import canonical
from agents_devtools_collector.conversation.tracked import Observed, ToolRequest, TrackedCall
from agents_devtools_protocol.values import as_object, parsed

TOOL_KINDS = ("tool", "handoff")
_RUNS_REMEMBERED, _SPANS_OF_A_RUN = 1_000, 32


class Observations:
    def __init__(self, calls: CallIndex[TrackedCall]) -> None:
        self._calls = calls
        # A framework may run a tool before it ends the span of the call that asked for it.
        self._early: FIFOCache[str, deque[Observed]] = FIFOCache(_RUNS_REMEMBERED)

    def expect(self, call: TrackedCall) -> None:
        """Watch for the tools that this call has asked for."""
        self._calls.file(call, *_keys(call))
        for span in self._early.get(call.run_id, ()):
            if not span.is_claimed:
                self._claim(span, [call])

    def may_be_expected(self, kind: str | None, name: str, agent: str | None) -> bool:
        return kind in TOOL_KINDS or ("tool", agent, name) in self._calls.by_key

    def see(self, span: Observed) -> tuple[TrackedCall, ToolRequest] | None:
        """The request that this span carries out. It is given only once."""
        calls = self._calls.among(self._calls.lineage_after(span.follows)) + self._calls.find(
            ("run", span.run_id), ("id", span.call_id), ("tool", span.source.agent, span.name)
        )
        claimed = (one.observed for call in calls for one in call.requests if one.observed)
        for same in (*claimed, *self._early.get(span.run_id, ())):
            if same.span_id == span.span_id:  # its end tells more than its start did
                same.kind, same.name, same.has_result = span.kind, span.name, span.has_result
                same.call_id = span.call_id or same.call_id
                same.arguments = span.arguments or same.arguments
                return None if same.is_claimed else self._claim(same, calls)
        if (claim := self._claim(span, calls)) is None and span.kind in TOOL_KINDS:
            self._early.setdefault(span.run_id, deque(maxlen=_SPANS_OF_A_RUN)).append(span)
        return claim

    def release(self, call: TrackedCall, span_id: str) -> None:
        """The span was withdrawn, since another will show the same tool."""
        for request in call.requests:
            if request.observed and request.observed.span_id == span_id:
                request.observed = None
        for early in self._early.get(call.run_id, ()):
            early.is_claimed |= early.span_id == span_id

    def _claim(
        self, span: Observed, calls: list[TrackedCall]
    ) -> tuple[TrackedCall, ToolRequest] | None:
        ranked = [
            (_rank(span, call, request), call, request)
            for call in calls
            for request in call.requests
            if request.observed is None
            and (call.started <= span.started or _is_plainly_of(span, call, request))
            and (request.answered_at is None or span.started <= request.answered_at)
        ]
        best = max(ranked, key=lambda one: one[0], default=None)
        if best is None or not best[0]:
            return None
        _, call, request = best
        request.observed, span.is_claimed = span, True
        return call, request


def _keys(call: TrackedCall) -> Iterator[Hashable]:
    yield "run", call.run_id
    yield from (("tool", call.source.agent, one.name) for one in call.requests[:20])


def _is_plainly_of(span: Observed, call: TrackedCall, request: ToolRequest) -> bool:
    """A match that overrules the clocks. An id alone is not one, since providers reuse ids."""
    return (
        bool(request.id)
        and (span.run_id, span.call_id, span.name) == (call.run_id, request.id, request.name)
        and span.arguments == canonical(request.arguments)
    )


def _rank(span: Observed, call: TrackedCall, request: ToolRequest) -> tuple[float, ...]:
    """Empty if the span is not of this request."""
    same_id = bool(request.id) and span.call_id == request.id
    follows = span.follows == call.id
    is_near = follows or span.run_id == call.run_id
    same_name = span.name == request.name
    arguments = canonical(request.arguments)
    same_arguments = span.arguments == arguments
    likeness = same_arguments or _likeness(request.arguments, span.arguments)
    is_alike = span.kind in TOOL_KINDS and (
        request.name in span.name
        or (len(span.name) > 3 and span.name in request.name)
        or (same_arguments and arguments != b"{}")
        or b'"%b"' % request.name.encode(errors="replace") in (span.arguments or b"")
        or (span.kind == "handoff" and request.name.startswith(("transfer", "handoff")))
    )
    # A tool that runs in a pool of threads has lost the context of its call.
    is_adrift = span.source.sender == call.source.sender and (same_arguments or span.is_outermost)
    if not (same_id or (is_near and is_alike) or (same_name and (is_near or is_adrift))):
        return ()
    return is_near and same_id, is_near, same_id, same_name, likeness, call.started


def _likeness(asked: str, given: bytes | None) -> float:
    """Below 1. A program may add arguments of its own, or pass the model's as one value."""
    values = list(as_object(parsed(asked)).values())[:20] if given else []
    return sum(json.encode(one, order="sorted") in (given or b"") for one in values) / (
        len(values) + 1
    )
