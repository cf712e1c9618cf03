"""The queue and the thread that carry a process's events to one collector.

`put` takes no lock, since it may be entered again from a finaliser or a signal handler. It rests
on `deque` and `SimpleQueue`, whose operations are atomic, and on the GIL for its counters.
"""

import os
import sys
from _thread import allocate_lock
from collections import deque
from collections.abc import Callable
from queue import Empty, SimpleQueue
from time import monotonic, sleep, time
from typing import NamedTuple

from msgspec import Raw, json

from agents_devtools._http import HttpConnection
from agents_devtools._threads import start_thread
from agents_devtools_protocol import Envelope, Event, channel_for, limits

_LINGER = 0.004  # gathers a burst into one request
_BATCH_GAP = 0.025  # each request takes the GIL from a busy agent several times
_FIRST_BACKOFF = 0.05
_LONGEST_BACKOFF = 1.0
_LONGEST_RETRY_AFTER = 30.0
_REPLY_TIMEOUT = 10.0
_LOOPBACK_CONNECT = 0.05  # Windows takes seconds to refuse a connection
_JOB_BYTES = 200
_GREETING_TIMEOUT, _GREETING_WAIT = 1.0, 0.1
_POLL, _LONGEST_POLL = 0.001, 0.02
_CONNECTION_CHECK = 1.0
_REFUSED_FOR_GOOD = (400, 413, 422)


class _PendingBatch(NamedTuple):
    """A batch, kept byte for byte until it is answered, so that a retry is recognised."""

    body: list[bytes]
    events: int
    reported: dict[str, int]


class _Job:
    """Stands in the queue for the events that it will make."""

    __slots__ = ("run", "size")

    def __init__(self, run: Callable[[], None], size: int) -> None:
        self.run, self.size = run, size

    def __len__(self) -> int:
        return self.size


class Transport:
    def __init__(self, connection: HttpConnection, on_start: Callable[[], None]) -> None:
        self.url = connection.given_url
        self.open_work: set[str] = set()  # the ids of spans, schedules and so on
        self.last_words: Callable[[], dict[str, object]] = dict
        self.last_speaker: tuple[str | None, str | None] = None, None  # an agent and its name
        self._connection = connection
        self._on_start = on_start
        self.reset()

    def reset(self) -> None:
        self._connection.close()
        self.open_work.clear()
        self._sender = os.environ.get("_AGENTS_DEVTOOLS_LAUNCH", "")[:8] + os.urandom(8).hex()
        self._counter = 0
        self._queue: deque[bytes | _Job] = deque()
        self._made: list[bytes] = []
        self._hello: bytes | None = None
        self._queued_bytes = 0
        self._room = limits.CLIENT_QUEUE_BYTES
        self._pending: _PendingBatch | None = None
        self._accepted = 0
        self._settled = 0
        self._lost = 0
        self._unreported: dict[str, int] = {}
        self._failures = 0
        self._sending = allocate_lock()
        self._started = allocate_lock()
        self._has_thread = False
        self._wakeups: SimpleQueue[None] = SimpleQueue()
        self._idle = True
        self._exit_budget: float | None = None

    def put(self, entry: bytes | _Job) -> None:
        """Queue one encoded event. When the queue is full, the oldest make room."""
        size = len(entry)
        if size > limits.EVENT_BYTES and not self._admits(entry):
            return
        self._queue.append(entry)
        self._accepted += 1
        self._queued_bytes += size
        if self._queued_bytes > self._room:
            self._make_room()
        if self._idle:
            self._wake()

    def defer(self, job: Callable[[], None], size: int) -> None:
        """Queue a job for our thread. What it gives to `put_deferred` takes its place."""
        self.put(_Job(job, min(size, limits.HISTORY_BYTES) + _JOB_BYTES))

    def put_deferred(self, entry: bytes) -> None:
        if len(entry) <= limits.EVENT_BYTES or self._admits(entry):
            self._made.append(entry)

    def _admits(self, large: bytes | _Job) -> bool:
        """A span may hold a long history, and the queue then has room for two of its size."""
        is_span = not isinstance(large, bytes) or b'"type":"span:' in large[:100]
        if not is_span or len(large) > limits.HISTORY_BYTES + limits.EVENT_BYTES:
            self.count_loss("too large")
            return False
        self._room = max(self._room, limits.CLIENT_QUEUE_BYTES + 2 * len(large))
        return True

    def greet(self, hello: object) -> None:
        """Tell the collector of this process, once, even if it never has an event."""
        if self._hello is None:
            self._hello = b'"hello":%b,' % json.encode(hello)
            self._wake()

    def count_loss(self, reason: str, events: int = 1) -> None:
        """Note events that will never arrive; the next batch reports them."""
        self._lost += events
        self._unreported.setdefault(reason, 0)
        self._unreported[reason] += events
        if self._idle:
            self._wake()

    def flush(self, timeout: float, *, give_up_when_down: bool = False) -> bool:
        """Wait until what is queued now has been delivered, and say whether it was."""
        started = monotonic()
        target, lost, failures = self._accepted, self._lost, self._failures
        self._wakeups.put(None)
        while self._settled < target or self._has_loss_to_report():
            left = started + timeout - monotonic()
            if left <= 0:
                return False
            if give_up_when_down and self._is_down(failures, monotonic() - started):
                return False
            if self._has_thread and not sys.is_finalizing():
                sleep(min(max((timeout - left) / 4, _POLL), _LONGEST_POLL, left))
            elif self._deliver(left) is not None:
                return False
        return self._lost == lost

    def report_exit(self) -> None:
        """Say that the process is ending in good order, if that leaves anything open."""
        try:
            if self.open_work or self._settled < self._accepted:  # a queued job may open some
                ending = {"sender": self._sender} | self.last_words()
                entry = _own_event("devtools:client:ended", ending, *self.last_speaker)
                self.defer(lambda: self.put_deferred(entry) if self.open_work else None, 0)
        except Exception:
            pass

    def close(self, budget: float) -> None:
        """The process is ending, and may be held up for `budget` seconds."""
        if self._exit_budget is None:
            self.end_greeting()
            self.report_exit()
            self._exit_budget = budget
        self.finish()

    def finish(self) -> None:
        """Deliver what is left at exit. All calls share one budget of time."""
        budget = self._exit_budget or 0.0
        self._exit_budget = 0.0
        started = monotonic()
        try:
            if budget > 0 and self.flush(budget, give_up_when_down=True):
                self._exit_budget = budget - (monotonic() - started)
        except (Exception, KeyboardInterrupt):
            pass
        self._idle = True
        if self._sending.acquire(blocking=False):
            self._connection.close()  # or Python warns of an unclosed socket
            self._sending.release()

    def _is_down(self, failures_before: int, waited: float) -> bool:
        if self._failures > failures_before:
            return True
        return (
            self._connection.is_loopback
            and not self._connection.is_open
            and waited > _LOOPBACK_CONNECT
        )

    def _has_loss_to_report(self) -> bool:
        return any(list(self._unreported.values()))

    def _make_room(self) -> None:
        try:
            while self._queued_bytes > self._room:
                size = len(self._queue.popleft())
                self._queued_bytes -= size
                self._settled += 1
                self.count_loss("queue full")
        except IndexError:
            pass

    def _wake(self) -> None:
        self._idle = False
        if self._started.acquire(blocking=False):
            self._start_thread()
        self._wakeups.put(None)
        if self._exit_budget is not None:
            self.finish()  # emitted by a later exit handler or finaliser: nobody else will wait

    def _start_thread(self) -> None:
        self._on_start()
        try:
            self._has_thread = True
            start_thread(self._run)
        except RuntimeError:  # the interpreter is shutting down; flush will do the sending
            self._has_thread = False

    def _run(self) -> None:
        if self._only_greets():
            return
        backoff = _FIRST_BACKOFF
        while True:
            if self._pending is None and not self._queue and not self._has_loss_to_report():
                self._idle = True
                if not self._queue:
                    self._wait_for_work()
                continue
            retry_after = self._deliver(_REPLY_TIMEOUT)
            if retry_after is None:
                backoff = _FIRST_BACKOFF
                if self._queued_bytes < limits.CLIENT_BATCH_BYTES // 4:
                    self._pause(_BATCH_GAP)
            else:
                self._pause(max(backoff, min(retry_after, _LONGEST_RETRY_AFTER)))
                backoff = min(backoff * 2, _LONGEST_BACKOFF)

    def _only_greets(self) -> bool:
        """With no event yet, say hello and end: a program may be about to fork, and Python warns
        of that if it has a thread."""
        if self._hello and not self._accepted:
            hello = self._hello
            if (
                self._deliver(_GREETING_TIMEOUT) is not None
                and self._pending
                and not self._pending.events
            ):
                self._hello, self._pending = hello, None  # for the first batch
        if self._accepted or self._lost:
            return False
        self._has_thread = False
        self._started.release()
        self._idle = True
        if self._accepted or self._lost:
            self._wake()
        return True

    def end_greeting(self) -> None:
        """Wait a moment for a thread that has only a hello to send."""
        if self._has_thread and not self._accepted:
            deadline = monotonic() + _GREETING_WAIT
            while self._has_thread and not self._accepted and monotonic() < deadline:
                sleep(_POLL)
            sleep(_POLL)  # for the thread to be gone from the system too

    def _wait_for_work(self) -> None:
        try:
            self._wakeups.get(timeout=_CONNECTION_CHECK if self.open_work else None)
        except Empty:
            # A collector that has restarted takes our open work for dead, unless it hears from us.
            with self._sending:
                if self._exit_budget is None and not self._connection.is_alive():
                    self._pending = self._pack()
        else:
            self._idle = self._exit_budget is not None
            self._pause(_LINGER)

    def _pause(self, seconds: float) -> None:
        """Sleep, unless a flush is waiting."""
        try:
            self._wakeups.get(timeout=seconds)
        except Empty:
            pass

    def _deliver(self, timeout: float) -> float | None:
        """Send one batch. If it has to be sent again, return the wait the collector asked for."""
        if not self._sending.acquire(blocking=False):
            return 0.0
        try:
            batch = self._pending = self._pending or self._pack()
            status, retry_after = self._connection.post(batch.body, timeout)
            if status in _REFUSED_FOR_GOOD and batch.events:
                self.count_loss(f"refused with status {status}", batch.events)
            elif 200 <= status < 300 or status in _REFUSED_FOR_GOOD:
                for reason, events in batch.reported.items():
                    self._unreported[reason] -= events
            else:
                self._failures += 1
                return retry_after
            self._settled += batch.events
            self._pending = None
            return None
        except Exception:
            self._failures += 1
            return 0.0
        finally:
            self._sending.release()

    def _pack(self) -> _PendingBatch:
        entries: list[bytes] = []
        size = 0
        try:
            while size < limits.CLIENT_BATCH_BYTES and len(entries) < limits.BATCH_EVENTS - 1:
                entry = self._queue.popleft()
                if type(entry) is _Job:
                    self._expand(entry)
                else:
                    entries.append(entry)  # type: ignore[arg-type]
                    size += len(entry)
        except IndexError:
            pass
        self._queued_bytes -= size
        events = len(entries)
        reported = {reason: count for reason, count in self._unreported.copy().items() if count}
        if reported:
            report = {"count": sum(reported.values()), "reasons": reported, "pid": os.getpid()}
            entries.append(_own_event("devtools:dropped", report))
        head = b'{"v":1,"sender":"%b","first":%d,"held":true,%b"events":['
        head %= self._sender.encode(), self._counter, self._hello or b""
        # A long history is sent as it is: to join it with the rest would copy it twice.
        last = [entries[-1]] if entries and len(entries[-1]) > limits.CLIENT_BATCH_BYTES else []
        rest = [*entries[:-1], b""] if last else entries
        body = (
            [head + b",".join(rest), *last, b"]}"]
            if last
            else [b"%b%b]}" % (head, b",".join(rest))]
        )
        self._counter += len(entries)
        self._hello = self._hello and b""
        return _PendingBatch(body, events, reported)

    def _expand(self, job: _Job) -> None:
        try:
            job.run()
        except Exception:
            self.count_loss("could not be encoded")
        made, self._made = self._made, []
        self._queue.extendleft(reversed(made))
        self._queued_bytes += sum(map(len, made)) - job.size
        self._settled -= len(made) - 1


def _own_event(
    event_type: str, payload: object, agent: str | None = None, name: str | None = None
) -> bytes:
    body = Raw(json.encode(payload))
    event = Event(type=event_type, agent=agent, name=name, payload=body, timestamp=time() * 1000)
    return json.encode(Envelope(channel=channel_for(event.type), event=event))
