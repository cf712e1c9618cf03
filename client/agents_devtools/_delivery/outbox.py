"""The queue of a process's events for one collector, and the count of those that it has lost.

`put` takes no lock, since a finaliser or a signal handler may call it in the middle of another
call. It relies on `deque`, whose operations are atomic, and on the GIL for its counters.
"""

import os
from collections import deque
from collections.abc import Callable
from time import time

from msgspec import Raw, Struct, json

from agents_devtools_protocol import Envelope, Event, channel_for, limits

_JOB_BYTES = 200
_BURST_ENTRIES = 50_000  # a queue that overflows with fewer than these holds large events


class EncodedBatch(Struct):
    """Kept unchanged until it is answered, so that the collector can recognise a retry."""

    body: list[bytes]
    first: int  # the counter of its first event
    events: int
    settles: int  # how many entries of the queue are done once it is delivered
    reported: dict[str, int]  # the losses that it reports, by reason


class _Job(Struct):
    """A function in the queue that will make events later. If it is dropped, it counts as a lost
    event only when `is_event`; other jobs just add to a later event."""

    run: Callable[[], None]
    size: int
    is_event: bool

    def __len__(self) -> int:
        return self.size


class Outbox:
    """`Transport` empties it, and is a subclass because one more call would slow every span."""

    def reset(self) -> None:
        self._sender = os.environ.get("_AGENTS_DEVTOOLS_LAUNCH", "")[:8] + os.urandom(8).hex()
        self._counter = 0
        self._queue: deque[bytes | _Job] = deque()
        self._made: list[bytes] = []
        self._hello: bytes | None = None
        self._queued_bytes = 0
        self._capacity = limits.CLIENT_QUEUE_BYTES
        self._pending: EncodedBatch | None = None
        self._accepted = 0
        self._settled = 0
        self._lost = 0
        self._unreported: dict[str, int] = {}
        self._lost_since = self._lost_until = 0.0  # epoch seconds of the unreported losses
        self._oldest_at = time()  # no queued event is older
        self._taken = 0  # events that have left the queue, and are in no batch yet
        self._other_jobs = 0  # queued jobs that do not count as events
        self._idle = True

    def _wake(self) -> None:
        """Called when an event arrives while the sending thread is idle."""
        raise NotImplementedError

    def _is_collector_up(self) -> bool:
        raise NotImplementedError

    def put(self, entry: bytes | _Job) -> None:
        """Queue one encoded event. When the queue is full, the oldest are dropped."""
        size = len(entry)
        if size > limits.EVENT_BYTES and not self._admits(entry):
            return
        self._queue.append(entry)
        self._accepted += 1
        self._queued_bytes += size
        if self._queued_bytes > self._capacity:
            self._drop_oldest()
        if self._idle:
            self._wake()

    def defer(self, job: Callable[[], None], size: int, is_event: bool = True) -> None:
        """Queue a job for our thread. What it gives to `put_deferred` takes its place."""
        self._other_jobs += not is_event
        self.put(_Job(job, min(size, limits.HISTORY_BYTES) + _JOB_BYTES, is_event))

    def put_deferred(self, entry: bytes) -> None:
        if len(entry) <= limits.EVENT_BYTES or self._admits(entry):
            self._made.append(entry)

    def _admits(self, large: bytes | _Job) -> bool:
        """A span may hold a long history, and the queue then has room for two of its size."""
        is_span = not isinstance(large, bytes) or b'"type":"span:' in large[:100]
        if not is_span or len(large) > limits.HISTORY_BYTES + limits.EVENT_BYTES:
            self.count_loss("too large")
            return False
        self._capacity = max(self._capacity, limits.CLIENT_QUEUE_BYTES + 2 * len(large))
        return True

    def count_loss(self, reason: str, events: int = 1, since: float = 0) -> None:
        """Note events that will never arrive; the next batch reports them. `since` is the earliest
        that they may have happened, if not now."""
        self._lost_until = time()
        self._lost_since = min(since or self._lost_until, self._lost_since or self._lost_until)
        self._lost += events
        self._unreported.setdefault(reason, 0)
        self._unreported[reason] += events
        if self._idle:
            self._wake()

    def _events_queued(self) -> int:
        return max(len(self._queue) - self._other_jobs, 0) + self._taken

    def _has_loss_to_report(self) -> bool:
        return any(list(self._unreported.values()))

    def _drop_oldest(self) -> None:
        is_burst = self._is_collector_up() and len(self._queue) < _BURST_ENTRIES
        capacity = max(self._capacity, limits.CLIENT_BURST_BYTES * is_burst)
        try:
            while self._queued_bytes > capacity:
                entry = self._queue.popleft()
                self._queued_bytes -= len(entry)
                self._settled += 1
                self._other_jobs -= isinstance(entry, _Job) and not entry.is_event
                self.count_loss("queue full", since=self._oldest_at)
        except IndexError:
            pass

    def _pack(self) -> EncodedBatch:
        entries: list[bytes] = []
        size = empty_jobs = 0
        try:
            while size < limits.CLIENT_BATCH_BYTES and len(entries) < limits.BATCH_EVENTS - 1:
                entry = self._queue.popleft()
                if type(entry) is _Job:
                    self._taken = len(entries) + entry.is_event
                    empty_jobs += not self._expand(entry)
                else:
                    entries.append(entry)  # type: ignore[arg-type]
                    size += len(entry)
        except IndexError:
            pass
        self._queued_bytes -= size
        first, events, self._taken = self._counter, len(entries), 0
        reported = {reason: count for reason, count in self._unreported.copy().items() if count}
        if reported:
            since, self._lost_since = self._lost_since or self._oldest_at, 0.0
            entries.append(_loss_report(reported, since, self._lost_until))
        members = b'"held":true,%b' % (self._hello or b"")
        if events and (queued := self._events_queued()):
            members += b'"queued":%d,' % queued
        self._counter += len(entries)
        self._hello = self._hello and b""
        body = body_of(self._sender, first, members, entries)
        return EncodedBatch(body, first, events, events + empty_jobs, reported)

    def _expand(self, job: _Job) -> bool:
        """Run the job and queue its events in its place. True if it made any."""
        self._other_jobs -= not job.is_event
        try:
            job.run()
        except Exception:
            self.count_loss("could not be encoded", since=self._oldest_at)
        made, self._made = self._made, []
        self._queue.extendleft(reversed(made))
        self._queued_bytes += sum(map(len, made)) - job.size
        self._settled -= max(len(made) - 1, 0)
        return bool(made)


def body_of(sender: str, first: int, members: bytes, entries: list[bytes]) -> list[bytes]:
    """`members` is more JSON for the batch's object, with a comma after each member."""
    head = b'{"v":1,"sender":"%b","first":%d,%b"events":[' % (sender.encode(), first, members)
    if entries and len(entries[-1]) > limits.CLIENT_BATCH_BYTES:
        # Send a long history as a separate buffer, because joining would copy it twice.
        return [head + b",".join([*entries[:-1], b""]), entries[-1], b"]}"]
    return [b"%b%b]}" % (head, b",".join(entries))]


def _loss_report(reasons: dict[str, int], since: float, until: float) -> bytes:
    """The events were lost between these times, in epoch seconds."""
    report = {"count": sum(reasons.values()), "reasons": reasons, "pid": os.getpid()}
    return own_event("devtools:dropped", report | {"until": until * 1000}, at=since)


def own_event(
    event_type: str,
    payload: object,
    agent: str | None = None,
    name: str | None = None,
    at: float = 0,
) -> bytes:
    body, timestamp = Raw(json.encode(payload)), (at or time()) * 1000
    event = Event(type=event_type, agent=agent, name=name, payload=body, timestamp=timestamp)
    return json.encode(Envelope(channel=channel_for(event.type), event=event))
