"""Before events are numbered, add the inferred runs and tools, and put model calls in them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from cachetools import FIFOCache
from msgspec import DecodeError, Raw, json

from agents_devtools_collector.conversation.calls import Source
from agents_devtools_collector.conversation.payloads import Payload, read_payload
from agents_devtools_collector.conversation.recall import recall
from agents_devtools_collector.conversation.tracked import TrackedCall
from agents_devtools_collector.conversation.tracker import Tracker
from agents_devtools_collector.sources.requests import Translations
from agents_devtools_collector.store.entries import payloads_of
from agents_devtools_collector.store.loss_reports import LossReport
from agents_devtools_collector.store.survey import surveyed
from agents_devtools_protocol import Envelope, Event, limits
from agents_devtools_protocol.hold import TRY
from agents_devtools_protocol.lenient_json import raw_items, raw_members
from agents_devtools_protocol.providers import APIS
from agents_devtools_protocol.values import Object
from agents_devtools_protocol.wire.history import held_for

_STATES = ("span:start", "span:update", "span:end")
_ENDINGS = ("devtools:work:ended", "devtools:command:ended")
_NAMES_A_RUN = ("span:", "recovery:", "log", "devtools:client:ended", *_ENDINGS)
_ALWAYS_MATTER = frozenset({"span:seen", *_ENDINGS})
_INNER_SPANS_REMEMBERED = 100
_GATHERED_BYTES = 4 * limits.MIB

_IS_OBJECT, _LISTS_OBJECTS = re.compile(rb"\{").match, re.compile(rb"\[\s*\{").match
_HAS_MESSAGES = re.compile(rb'"(?:api|tool_calls)"\s*:').search


class Inference:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._tracker = Tracker()
        self._translations = Translations()
        self._seen: FIFOCache[str, None] = FIFOCache(50_000)  # OTLP spans that the hook has sent
        self._unwritten: list[Envelope] = []
        self._failures: dict[str | None, LossReport] = {}  # by sender

    def apply(self, envelopes: list[Envelope]) -> list[Envelope]:
        """The same events, changed in place, with the inferred ones between them."""
        if not self._tracker.calls.by_id and not _may_matter(envelopes):
            return envelopes
        writer = self._tracker.runs.spans
        spans = _spans_in(envelopes, self._count_failure)
        inputs: dict[int, list[Raw]] = {}
        before: dict[int, list[Envelope]] = {0: self._unwritten}
        reached = 0  # inferred events stay in the order in which they were written
        early: list[Envelope] = []
        for place, span in _in_order(spans, envelopes):
            reached = place if place > reached else reached
            try:
                self._follow(envelopes[place], span, place, inputs, early)
            except Exception as error:  # the event itself is still stored
                self._count_failure(envelopes[place], error)
            if early:
                before.setdefault(reached, []).extend(early)
                early.clear()
            if inferred := writer.take():
                before.setdefault(reached := max(reached, place + 1), []).extend(inferred)
        for place, span in spans:
            changes = self._changes(envelopes[place].event.type, span)
            if place in inputs:
                changes["input"] = inputs[place]
            if changes:
                event = envelopes[place].event
                event.payload = Raw(json.encode(raw_members(event.payload) | changes))
        self._tracker.forget_the_oldest()
        reports = [report.as_envelope() for report in self._failures.values()]
        before.setdefault(len(envelopes), []).extend(writer.take() + reports)
        self._unwritten, self._failures = [], {}
        merged, done = [], 0
        for place in sorted(before):
            merged += envelopes[done:place] + before[place]
            self._unwritten += before[place]
            done = place
        return merged

    def of_files(self, batches: Iterable[list[Envelope]]) -> Iterator[list[Envelope]]:
        """Numbered events come from a recording, and pass through unchanged."""
        gathered: list[Envelope] = []  # an OTLP file is not in the order of time
        size = 0
        for envelopes in chain(batches, [None]):
            is_new = bool(envelopes and envelopes[0].seq is None)
            if envelopes and is_new:
                gathered += envelopes
                size += sum(map(len, payloads_of(envelopes) or ())) + 500 * len(envelopes)
            if gathered and (size > _GATHERED_BYTES or (envelopes != [] and not is_new)):
                yield self.apply(gathered)
                self.written()
                gathered, size = [], 0
            if envelopes and not is_new:
                yield envelopes

    def senders_with_hidden_work(self) -> list[str | None]:
        """The senders that were asked for tools which are not shown yet."""
        waiting = self._tracker.runs.waiting.items()
        return [one for one, runs in waiting if not all(run.shows_tools for run in runs)]

    def waiting_calls(self, sender: str) -> list[TrackedCall]:
        return self._tracker.runs.waiting_calls(sender)

    def show_work_of(self, senders: list[str]) -> list[Envelope]:
        """The events that show the tools which these senders had yet to answer."""
        runs = self._tracker.runs
        for sender in senders:
            for run in runs.waiting.get(sender, ()):
                runs.show_tools(run)
        return runs.spans.take()

    def written(self) -> None:
        """Call once the result of `apply` is stored. Otherwise its inferred events are given
        again, since a batch that is sent again after a failed write would not yield them."""
        self._unwritten = []

    def recall(self, envelopes: list[Envelope]) -> None:
        """Restore the inferred runs from an earlier session's last events, so they can continue."""
        for place, span in _spans_in(envelopes, self._count_failure):
            try:
                recall(self._tracker, envelopes[place], span)
            except Exception as error:
                self._count_failure(envelopes[place], error)
        self._tracker.runs.spans.take()

    def _count_failure(self, envelope: Envelope, error: Exception) -> None:
        """It is reported as a loss, since a run or a tool may now be missing."""
        now = envelope.event.timestamp
        report = self._failures.setdefault(
            envelope.sender,
            LossReport(type="devtools:missing", since=now - 0.001, sender=envelope.sender),
        )
        reason = f"runs or tools could not be worked out from an event ({type(error).__name__})"
        report.reasons[reason] = (report.reasons.get(reason) or 0) + 1
        report.until = now + 0.001

    def _follow(
        self,
        envelope: Envelope,
        span: Payload,
        place: int,
        inputs: dict[int, list[Raw]],
        before: list[Envelope],
    ) -> None:
        event, tracker = envelope.event, self._tracker
        source, now = Source(event.agent, event.name, envelope.sender), event.timestamp
        if event.type not in _STATES:
            self._follow_other(event, span, source)
            return
        has_ended = event.type == "span:end"
        request = raw_members(span.request) if span.api in APIS and _IS_OBJECT(span.request) else {}
        items: Sequence[bytes | Raw] = ()
        if request and not span.input and (items := self._translations.of(span.api, request)):
            inputs[place] = list(map(Raw, items))
        is_copy = source.sender is None and span.span_id in self._seen
        if is_copy or span.inferred or span.own_run_id or not span.span_id or span.kind == TRY:
            return
        if span.kind == "llm" or span.from_wire:
            items = items or (raw_items(span.input) if _LISTS_OBJECTS(span.input) else ())
            if items or held_for(request, bytes).history:
                may_move = event.type == "span:start" or (has_ended and source.sender is None)
                began = now - (span.duration_ms or 0)
                tracker.call_began(span, source, began, items, request, may_move)
                before += tracker.runs.spans.take()
        elif event.type != "span:update":
            tracker.tools.seen(span, source, now, has_ended)
        elif span.withdrawn:
            tracker.tools.withdrawn(span)
        if has_ended:
            tracker.span_ended(span, source, now)
        elif span.from_wire and (call := tracker.known(span)):
            tracker.call_answered(call, span)

    def _follow_other(self, event: Event, span: Payload, source: Source) -> None:
        if event.type == "devtools:client:ended":
            self._tracker.endings.process_ended(span, source, event.timestamp)
        elif event.type == "devtools:work:ended":
            self._tracker.endings.work_ended(span, source, event.timestamp)
        elif event.type == "devtools:command:ended":
            self._tracker.endings.command_ended(span, event.timestamp)
        elif event.type == "span:waiting" and span.follows:
            self._tracker.gap_seen(span, event.payload, event.timestamp)
        elif event.type == "span:seen":
            self._seen[span.span_id] = None

    def _changes(self, event_type: str, span: Payload) -> Object:
        runs = self._tracker.runs
        is_state = event_type in _STATES
        changes: Object = {"kind": "tool"} if is_state and span.span_id in runs.tools else {}
        if (move := runs.moves.get(span.run)) and event_type != "span:seen":
            if move.run_id != span.run:
                changes["runId"] = move.run_id
            if is_state and span.span_id == move.span_id:
                changes |= move.changes
            elif is_state and len(inner := move.inner_ids or set()) < _INNER_SPANS_REMEMBERED:
                move.inner_ids = inner | {span.span_id}
        return changes


def _may_matter(envelopes: list[Envelope]) -> bool:
    """Most batches hold no request, no tool call of a model's, and no messages outside a run."""
    survey = surveyed(envelopes)
    if survey.has_unknown_fields or not _ALWAYS_MATTER.isdisjoint(survey.types):
        return True
    for envelope in survey.may_hold('request"', "tool_", 'role"'):
        text = bytes(envelope.event.payload)
        if b'"request"' in text or b"tool_" in text:
            return True
        if b'"parentId":"' not in text and b'"role"' in text:
            return True
    return False


def _spans_in(
    envelopes: list[Envelope], failed: Callable[[Envelope, Exception], None]
) -> list[tuple[int, Payload]]:
    spans = []
    for place, envelope in enumerate(envelopes):
        event: Event | Raw = envelope.event
        if not isinstance(event, Raw) and event.type.startswith(_NAMES_A_RUN):
            try:
                if envelope.blobs is None:
                    spans.append((place, read_payload(event.payload)))
            except (DecodeError, RecursionError) as error:
                if _HAS_MESSAGES(event.payload):
                    failed(envelope, error)
    return spans


def _in_order(
    spans: list[tuple[int, Payload]], envelopes: list[Envelope]
) -> list[tuple[int, Payload]]:
    """OTLP groups its spans by library, and not by time."""
    if all(envelopes[place].event.type == "span:end" for place, _ in spans):
        return sorted(spans, key=lambda pair: envelopes[pair[0]].event.timestamp)
    return spans
