"""The thread that carries a process's events to one collector, and the waits for it."""

import sys
from _queue import Empty  # `queue` would import `threading`, which is slow
from _thread import allocate_lock
from collections.abc import Callable
from time import monotonic, sleep, time

from msgspec import json

from agents_devtools._base.threads import start_thread, wakeup_queue
from agents_devtools._delivery import backlog
from agents_devtools._delivery.connection import HttpConnection
from agents_devtools._delivery.idle_timeout import IdleTimeout
from agents_devtools._delivery.outbox import Outbox, body_of, own_event
from agents_devtools._stacks.holders import held
from agents_devtools_protocol import limits

_LINGER = 0.004  # gathers a burst into one request
_BATCH_GAP = 0.025  # spaces requests out, as each takes the GIL from a busy agent many times
_FIRST_BACKOFF = 0.05
_LONGEST_BACKOFF = 1.0
_LONGEST_RETRY_AFTER = 30.0
_REPLY_TIMEOUT = 10.0
_LOOPBACK_CONNECT = 0.05  # Windows takes seconds to refuse a connection
_HELLO_TIMEOUT, _HELLO_WAIT = 1.0, 0.1
_POLL, _LONGEST_POLL = 0.001, 0.02
_CONNECTION_CHECK = 1.0
_REFUSED_FOR_GOOD = (400, 413, 422)
_BUSY = 429
_LAST_POST_TIMEOUT = 0.05


class Transport(Outbox):
    def __init__(self, connection: HttpConnection, on_start: Callable[[], None]) -> None:
        self.url = connection.given_url
        self.open_work: set[str] = set()  # the ids of schedules, connections and so on
        # Takes the exit status if it is known, and says how the work that is still open has ended.
        self.on_exit: Callable[[int | None], dict[str, object]] = lambda _: {}
        self.exit_agent: tuple[str | None, str | None] = None, None  # an agent and its name
        self._connection = connection
        self._on_start = on_start
        self.reset()

    def reset(self) -> None:
        self._connection.close()
        self.open_work.clear()
        super().reset()
        self._failures = 0
        self._is_failing = False
        self._backlog = backlog.BacklogFile()
        self._checkpoint = 0, 0  # a count of accepted entries, and when it was read
        self._sending = allocate_lock()
        self._started = allocate_lock()
        self._has_thread = False
        self._wakeups = wakeup_queue()
        self._exit: IdleTimeout | None = None
        self._has_given_up = False

    def send_hello(self, hello: object) -> None:
        """Announce this process to the collector once, even if it never has an event."""
        if self._hello is None:
            self._hello = b'"hello":%b,' % json.encode(hello)
            self._ensure_thread()

    def flush(self, timeout: float) -> bool:
        """Wait until what is queued now has been delivered, and say whether it was."""
        deadline, lost = monotonic() + timeout, self._lost
        return self._wait(lambda: deadline - monotonic()) and self._lost == lost

    def idle_timeout(self, silence: float = limits.CLIENT_SILENCE_SECONDS) -> IdleTimeout:
        return IdleTimeout(self._connection, silence)

    def _wait(self, time_left: Callable[[], float]) -> bool:
        started, target = monotonic(), self._accepted
        self._wakeups.put(None)
        while self._settled < target or self._has_loss_to_report():
            if (left := time_left()) <= 0:
                return False
            if self._has_thread and not sys.is_finalizing():
                sleep(min(max((monotonic() - started) / 4, _POLL), _LONGEST_POLL, left))
            elif self._deliver(left) is not None:
                return False
        return True

    def report_exit(self) -> None:
        """If work is still open, report a clean exit so that it is not taken for a crash."""
        try:
            details = self.on_exit(None)
            if self._has_open_work() or self._settled < self._accepted:  # a job may open some
                ending = {"sender": self._sender} | details
                entry = own_event("devtools:client:ended", ending, *self.exit_agent)
                self.defer(lambda: self._put_if_work_is_open(entry), 0, False)
        except Exception:
            pass

    def _put_if_work_is_open(self, entry: bytes) -> None:
        if self._has_open_work():
            self.put_deferred(entry)

    def _has_open_work(self) -> bool:
        return bool(self.open_work) or any(one._emitter.transport is self for one in held.copy())

    def close(self, silence: float) -> None:
        """Deliver the rest at exit. Give up if the collector is silent for `silence` seconds."""
        if self._exit is None:
            self.wait_for_hello()
            self.report_exit()
            self._exit = self.idle_timeout(silence)
        self._finish(self._exit)

    def drain(self, silence: float, status: int | None) -> None:
        """Deliver the rest before `os._exit`, which has a `status`, or `exec`."""
        if status and self._exit is None:
            self.on_exit(status)
        if not self._has_given_up:
            self._deliver_all(self.idle_timeout(silence))
        self._backlog.close()

    def _finish(self, timeout: IdleTimeout) -> None:
        self._has_given_up = self._has_given_up or not self._deliver_all(timeout)
        self._backlog.close()
        self._idle = True
        if self._sending.acquire(blocking=False):
            self._connection.close()  # or Python warns of an unclosed socket
            self._sending.release()

    def _deliver_all(self, timeout: IdleTimeout) -> bool:
        """Wait for the queue to empty. If it does not, tell the collector how much is left."""
        failures, started = self._failures, monotonic()

        def time_left() -> float:
            is_down = self._failures > failures or self._is_refused(monotonic() - started)
            return 0 if is_down or not timeout.has_time_left() else limits.CLIENT_SILENCE_SECONDS

        try:
            if self._wait(time_left):
                return True
        except (Exception, KeyboardInterrupt):
            pass
        finally:
            timeout.close()
        self._report_unsent()
        return False

    def _is_refused(self, waited: float) -> bool:
        connection = self._connection
        is_connecting = self._pending is not None and not connection.is_open
        is_slow = sys.platform == "win32" and connection.is_loopback
        return is_slow and is_connecting and waited > _LOOPBACK_CONNECT

    def _report_unsent(self) -> None:
        """The count includes the batch in flight; the collector subtracts it if it arrived."""
        try:
            batch, packed = self._pending, self._counter
            first, reported = (batch.first, batch.reported) if batch else (packed, {})
            dropped = sum(self._unreported.copy().values()) - sum(reported.values())
            if left := packed - first + self._events_queued() + dropped:
                [body] = body_of(self._sender, first, b'"queued":%d,' % left, [])
                self._connection.post_without_waiting(body, _LAST_POST_TIMEOUT)
        except (Exception, KeyboardInterrupt):
            pass

    def _is_collector_up(self) -> bool:
        return self._connection.has_answered and not self._is_failing

    def _wake(self) -> None:
        self._idle = False
        if self._pending is None and len(self._queue) <= 1:
            self._oldest_at = time() - _POLL
        if not self._backlog.queued():
            self._idle = True  # so that the next event tries again
        self._ensure_thread()
        if self._exit is not None:
            self._finish(self._exit)  # our exit handler has run, so deliver this event here

    def _ensure_thread(self) -> None:
        if self._started.acquire(blocking=False):
            self._start_thread()
        self._wakeups.put(None)

    def _start_thread(self) -> None:
        self._on_start()
        try:
            self._has_thread = True
            start_thread(self._run)
        except RuntimeError:  # the interpreter is shutting down; flush will do the sending
            self._has_thread = False

    def _run(self) -> None:
        if self._sends_only_hello():
            return
        backoff = _FIRST_BACKOFF
        while True:
            if self._pending is None and not self._queue and not self._has_loss_to_report():
                moment = backlog.now()
                self._idle = True
                if not self._queue:
                    self._backlog.delivered(moment)
                    self._wait_for_work()
                continue
            is_streaming = bool(self._queue) and not self._events_queued()
            retry_after = self._deliver(_REPLY_TIMEOUT)
            self._update_backlog()
            if retry_after is None:
                backoff = _FIRST_BACKOFF
                # A parent may be waiting to hear that this child is idle.
                is_done = self._backlog.is_kept and not self._queue
                if self._queued_bytes < limits.CLIENT_BATCH_BYTES // 4 and not is_done:
                    self._rest(limits.DELTA_SECONDS if is_streaming else _BATCH_GAP)
            else:
                self._pause(max(backoff, min(retry_after, _LONGEST_RETRY_AFTER)))
                backoff = min(backoff * 2, _LONGEST_BACKOFF)

    def _update_backlog(self) -> None:
        """Keep the backlog file up to date while the queue never empties."""
        accepted, moment = self._checkpoint
        if self._is_failing:  # the collector is down, so the parent should not wait
            self._backlog.delivered(backlog.now())
        elif self._settled < self._accepted:
            self._backlog.queued()
            if self._settled >= accepted:
                taken_at = backlog.now()
                self._checkpoint = self._accepted, taken_at
                self._backlog.delivered(moment)

    def _sends_only_hello(self) -> bool:
        """If there is no event yet, send the hello and end the thread. The program may be about to
        fork, and Python warns if it has a thread then."""
        if self._hello and not self._accepted:
            hello = self._hello
            has_failed = self._deliver(_HELLO_TIMEOUT) is not None
            if has_failed and self._pending and not self._pending.settles:
                self._hello, self._pending = hello, None  # send it again with the first batch
        if self._accepted or self._lost:
            return False
        self._has_thread = False
        self._started.release()
        if self._accepted or self._lost:
            self._ensure_thread()
        return True

    def wait_for_hello(self, *, may_be_starting: bool = False) -> None:
        """Wait a moment for a thread that has only a hello to send."""
        if self._has_thread and not self._accepted:
            deadline = monotonic() + _HELLO_WAIT + _HELLO_TIMEOUT * may_be_starting
            while self._has_thread and not self._accepted and monotonic() < deadline:
                sleep(_POLL)
            sleep(_POLL)  # lets the system finish ending the thread

    def _wait_for_work(self) -> None:
        try:
            self._wakeups.get(timeout=_CONNECTION_CHECK if self._has_open_work() else None)
        except Empty:
            # A restarted collector takes our open work for dead unless we reconnect.
            with self._sending:
                if self._exit is None and not self._connection.is_alive():
                    self._pending = self._pack()
        else:
            self._pause(_LINGER)

    def _rest(self, longest: float) -> None:
        """Only a stream's chunks wait for more than one gap, so that they make fewer deltas."""
        for _ in range(round(longest / _BATCH_GAP)):
            if not self._pause(_BATCH_GAP) or self._events_queued():
                return

    def _pause(self, seconds: float) -> bool:
        """Sleep, unless a flush is waiting. True if it slept."""
        try:
            self._wakeups.get(timeout=seconds)
        except Empty:
            return True
        return False

    def _deliver(self, timeout: float) -> float | None:
        """Send one batch. If it has to be sent again, return the wait the collector asked for."""
        if not self._sending.acquire(blocking=False):
            return 0.0
        try:
            batch = self._pending = self._pending or self._pack()
            status, retry_after = self._connection.post(batch.body, timeout)
            if status in _REFUSED_FOR_GOOD and batch.events:
                self.count_loss(f"refused with status {status}", batch.events, self._oldest_at)
            elif 200 <= status < 300 or status in _REFUSED_FOR_GOOD:
                for reason, events in batch.reported.items():
                    self._unreported[reason] -= events
            else:
                self._is_failing = status != _BUSY
                self._failures += self._is_failing
                return retry_after
            self._pending, self._is_failing = None, False
            self._settled += batch.settles
            return None
        except Exception as error:
            self._is_failing = True
            self._failures += not isinstance(error, TimeoutError)  # after a timeout, a ping decides
            return 0.0
        finally:
            self._sending.release()
