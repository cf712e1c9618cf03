"""The queue of a process's events for one collector, and the count of those that it has lost.

`enqueue` takes no lock, since a finaliser or a signal handler may call it in the middle of
another call. It relies on `deque`, whose operations are atomic, and on the GIL for its
counters. Another thread can run during any call, so no `+=` on them has a call on its right.
"""

import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import time
from typing import Any, ClassVar

from msgspec import Raw, Struct, json

from agents_devtools_protocol import Envelope, Event, channel_for, limits

ENTRY_BYTES = 200  # about the memory of a job or a record, without its values
_MOST_EVENTS = limits.BATCH_EVENTS - 1  # leaves room for a report of loss
_BURST_ENTRIES = 50_000  # a queue that overflows with fewer than these holds large events


class EncodedBatch(Struct):
    """Kept unchanged until it is answered, so that the collector can recognise a retry."""

    body: list[bytes]
    first: int  # the counter of its first event
    events: int
    settles: int  # how many entries of the queue are done once it is delivered
    reported: dict[str, int]  # the losses that it reports, by reason


class Record(Struct, gc=False):
    """One event in the queue, which the sending thread encodes."""

    size: int
    may_join: ClassVar[bool] = False

    def join(self, later: object) -> bool:
        """Take in the entry that follows, if the two can go as one event. `size` then has both."""
        raise NotImplementedError

    def encode(self) -> bytes:
        raise NotImplementedError

    def release(self) -> None:
        """Free its values. It has been dropped, but its span may still refer to it."""


class _Job(Struct):
    """A function in the queue that will make events later. It counts as a queued event only when
    `is_event`; other jobs just add to a later event. Any job that is dropped counts as a loss."""

    run: Callable[[], None]
    size: int
    is_event: bool


Entry = bytes | Record | _Job


class Outbox:
    """`Transport` empties it, and is a subclass because one more call would slow every span."""

    def reset(self) -> None:
        self._sender = os.environ.get("_AGENTS_DEVTOOLS_LAUNCH", "")[:8] + os.urandom(8).hex()
        self._counter = 0
        self._queue: deque[Entry] = deque()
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
        self._packed: list[bytes] = []  # events that have left the queue, and are in no batch yet
        self._is_making_event = False  # whether the running job counts as one
        self._eventless = 0  # entries of this batch that made no event of their own
        self._other_jobs = 0  # queued jobs that do not count as events
        self._idle = True

    def _wake(self) -> None:
        """Called when an event arrives while the sending thread is idle."""
        raise NotImplementedError

    def _is_collector_up(self) -> bool:
        raise NotImplementedError

    def put(self, encoded: bytes) -> None:
        self.enqueue(encoded, len(encoded))

    def enqueue(self, entry: Entry, size: int) -> None:
        """Queue one event of `size` bytes. When the queue is full, the oldest are dropped."""
        if size > limits.EVENT_BYTES and not self._admits(entry, size):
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
        size = min(size, limits.HISTORY_BYTES) + ENTRY_BYTES
        self.enqueue(_Job(job, size, is_event), size)

    def put_deferred(self, entry: bytes) -> None:
        if len(entry) <= limits.EVENT_BYTES or self._admits(entry, len(entry)):
            self._made.append(entry)

    def _admits(self, large: Entry, size: int) -> bool:
        """A span may hold a long history, and the queue then has room for two of its size."""
        is_span = not isinstance(large, bytes) or b'"type":"span:' in large[:100]
        if not is_span or size > limits.HISTORY_BYTES + limits.EVENT_BYTES:
            self.count_loss("too large")
            return False
        self._capacity = max(self._capacity, limits.CLIENT_QUEUE_BYTES + 2 * size)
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
        taken = len(self._packed) + self._is_making_event
        return max(len(self._queue) - self._other_jobs, 0) + taken

    def _has_loss_to_report(self) -> bool:
        return any(list(self._unreported.values()))

    def _drop_oldest(self) -> None:
        is_burst = self._is_collector_up() and len(self._queue) < _BURST_ENTRIES
        capacity = max(self._capacity, limits.CLIENT_BURST_BYTES * is_burst)
        try:
            while self._queued_bytes > capacity:
                entry = self._queue.popleft()
                size = len(entry) if isinstance(entry, bytes) else entry.size
                self._queued_bytes -= size
                self._settled += 1
                if isinstance(entry, Record):
                    entry.release()
                elif isinstance(entry, _Job):
                    self._other_jobs -= not entry.is_event
                self.count_loss("queue full", since=self._oldest_at)
        except IndexError:
            pass

    def _pack(self) -> EncodedBatch:
        entries = self._packed
        take, room, freed = self._queue.popleft, limits.CLIENT_BATCH_BYTES, 0
        while room > 0 and len(entries) < _MOST_EVENTS:
            try:
                entry: Any = take()
            except IndexError:
                break
            if type(entry) is bytes:
                freed += len(entry)
            elif type(entry) is _Job:
                self._expand(entry)
                continue
            else:
                if entry.may_join:
                    self._join_later(entry)
                freed += entry.size
                try:
                    entry = entry.encode()
                except Exception:  # out of memory
                    self._eventless += 1
                    self.count_loss("could not be encoded", since=self._oldest_at)
                    continue
            entries.append(entry)
            room -= len(entry)
        self._queued_bytes -= freed
        first, events, self._packed = self._counter, len(entries), []
        settles, self._eventless = events + self._eventless, 0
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
        return EncodedBatch(body, first, events, settles, reported)

    def _join_later(self, record: Record) -> None:
        with suppress(IndexError):
            while record.join(later := self._queue.popleft()):
                self._eventless += 1
            self._queue.appendleft(later)

    def _expand(self, job: _Job) -> None:
        """Run the job and queue its events in its place."""
        self._other_jobs -= not job.is_event
        self._is_making_event = job.is_event
        try:
            job.run()
        except Exception:
            self.count_loss("could not be encoded", since=self._oldest_at)
        made, self._made = self._made, []
        self._is_making_event = False
        self._queue.extendleft(reversed(made))
        growth, added = sum(map(len, made)) - job.size, max(len(made) - 1, 0)
        self._queued_bytes += growth
        self._settled -= added
        self._eventless += not made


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
