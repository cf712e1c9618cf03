"""Report a retry chain, a schedule or a connection. These only report; the agent does the work."""

from contextlib import AbstractContextManager, nullcontext
from itertools import count
from time import time
from typing import Self

from agents_devtools._base.ids import new_id
from agents_devtools._delivery.emitter import Emitter
from agents_devtools._tracing.exceptions import outcome_of
from agents_devtools._tracing.guard import never_raises
from agents_devtools._tracing.span import enclosing_span
from agents_devtools._values.encoding import text
from agents_devtools._values.walk import stored_attributes

Reason = str | BaseException | None

# Runs of one schedule can overlap, so each has a number that its outcome repeats.
run_numbers = count(1)


def _explain(emitter: Emitter, reason: Reason) -> str | None:
    if reason is None:
        return None
    return emitter.describe(reason) if isinstance(reason, BaseException) else text(reason, 10_000)


def _milliseconds(seconds: float | None) -> float | None:
    return seconds * 1000 if seconds is not None and type(seconds) in (int, float) else None


@never_raises()
class Recovery:
    """One retry chain, made by `Hook.recovery`.

    As a context manager it ends by itself: completed, or on an exception exhausted (when no
    attempts are left) or failed. Only the first outcome is reported.
    """

    def __init__(self, emitter: Emitter, reason: Reason, max_attempts: int | None) -> None:
        self._emitter = emitter
        self._id = new_id()
        self._attempts = 0
        self._max_attempts = max_attempts if type(max_attempts) is int else None
        self._is_over = False
        span = enclosing_span()
        self._run_id = span.run_id if span else None
        emitter.open_work.add(self._id)
        self._step("detected", reason)

    def attempt(self, reason: Reason = None) -> None:
        """Another try begins, perhaps because the last one failed for `reason`."""
        self._attempts += 1
        self._step("attempt", reason)

    def scheduled(self, delay: float | None = None) -> None:
        """The next try is put off by `delay` seconds."""
        self._step("scheduled", None, delayMs=_milliseconds(delay))

    def completed(self) -> None:
        self._outcome("completed", None)

    def exhausted(self, reason: Reason = None) -> None:
        self._outcome("exhausted", reason)

    def failed(self, reason: Reason = None) -> None:
        self._outcome("failed", reason)

    def skipped(self, reason: Reason = None) -> None:
        self._outcome("skipped", reason)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            self.completed()
        elif outcome_of(error) != "error":
            self.skipped("cancelled")
        elif self._max_attempts is not None and self._attempts >= self._max_attempts:
            self.exhausted(error)
        else:
            self.failed(error)

    def _outcome(self, step: str, reason: Reason) -> None:
        if not self._is_over:
            self._is_over = True
            self._emitter.open_work.discard(self._id)
            self._step(step, reason)

    def _step(self, step: str, reason: Reason, **more: object) -> None:
        payload = {
            "incidentId": self._id,
            "runId": self._run_id,
            "attempt": self._attempts or None,
            "maxAttempts": self._max_attempts,
            "reason": _explain(self._emitter, reason),
        }
        self._emitter.report(f"recovery:{step}", payload | more)


@never_raises(run=nullcontext())
class Schedule:
    """One timer or recurring job, made by `Hook.schedule`."""

    def __init__(
        self,
        emitter: Emitter,
        callback: str,
        id: str | None,
        delay: float | None,
        every: float | None,
    ) -> None:
        self._emitter = emitter
        self._identity = {"id": new_id() if id is None else text(id), "callback": text(callback)}
        self._attempt = 1
        self._run: int | None = None
        self._recurs = every is not None
        self._has_succeeded = False
        wait = _milliseconds(every if delay is None else delay)
        due_at = None if wait is None else time() * 1000 + wait
        emitter.open_work.add(self._identity["id"])
        timing = {"dueAt": due_at, "intervalMs": _milliseconds(every), "recurs": self._recurs}
        self._step("create", **timing, confirms=True)

    def run(self) -> AbstractContextManager[None, None]:
        """Wrap one run. An exception is reported as its failure, and passes on."""
        return _ScheduledRun(self)

    def retry(self, reason: Reason = None) -> None:
        """The current run tries again."""
        self._attempt += 1
        self._emitter.open_work.add(self._identity["id"])
        why = _explain(self._emitter, reason)
        self._step("retry", run=self._run, attempt=self._attempt, error=why)

    def cancel(self) -> None:
        self._emitter.open_work.discard(self._identity["id"])
        self._step("cancel")

    def _step(self, step: str, **more: object) -> None:
        self._emitter.report(f"schedule:{step}", self._identity | more)


@never_raises()
class _ScheduledRun:
    """Not a `@contextmanager`, which sets `__traceback__` and so fails on a frozen exception."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self._emitter = schedule, schedule._emitter
        self._number = 0

    def __enter__(self) -> None:
        schedule = self._schedule
        self._number = schedule._run = next(run_numbers)
        schedule._attempt = 1
        # A job that runs again after a success recurs, even if it gave no interval.
        if is_news := schedule._has_succeeded and not schedule._recurs:
            schedule._recurs = True
            self._emitter.open_work.add(schedule._identity["id"])
        self._emitter.open_work.add(f"run {self._number}")
        schedule._step("execute", run=self._number, recurs=is_news or None, confirms=True)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        schedule = self._schedule
        outcome = "ok" if error is None else outcome_of(error)
        schedule._has_succeeded |= outcome == "ok"
        self._emitter.open_work.discard(f"run {self._number}")
        if not schedule._recurs:
            self._emitter.open_work.discard(schedule._identity["id"])
        if error is None or outcome != "error":
            schedule._step("complete" if outcome == "ok" else "interrupt", run=self._number)
        else:
            why = self._emitter.describe(error)
            schedule._step("error", run=self._number, error=why, attempts=schedule._attempt)


@never_raises()
class Connection:
    """One open socket, made by `Hook.connection`. As a context manager it closes by itself."""

    def __init__(self, emitter: Emitter, id: str | None) -> None:
        self._emitter = emitter
        self._id = new_id() if id is None else text(id)
        self._is_closed = False
        emitter.open_work.add(self._id)
        emitter.report("connect", {"connectionId": self._id})

    def close(self, code: int | None = None, reason: Reason = None) -> None:
        """Report the WebSocket close code, if it is known. Only the first call counts."""
        has_failed = isinstance(reason, BaseException) and outcome_of(reason) == "error"
        self._disconnect(reason, code=code, failed=has_failed or None)

    def _disconnect(self, reason: Reason, **more: object) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._emitter.open_work.discard(self._id)
            payload = {"connectionId": self._id, "reason": _explain(self._emitter, reason)}
            self._emitter.report("disconnect", payload | more)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # Starlette and websockets raise an exception for every close, and it holds the code.
        fields = {} if error is None else stored_attributes(error)
        fields = stored_attributes(fields["rcvd"]) if fields.get("rcvd") else fields
        code = fields.get("code")
        is_close_code = isinstance(code, int) and 1000 <= code < 5000
        code = code if is_close_code else None
        has_failed = error is not None and outcome_of(error) == "error"
        # Leaving the block tells nothing of the socket, and uvicorn's 1005 may be a dropped link.
        if code == 1005 or (code is None and not has_failed):
            self._disconnect(error, code=code, unseen=True)
        else:
            self.close(code, error)
