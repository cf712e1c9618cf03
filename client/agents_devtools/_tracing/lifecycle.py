"""Report a retry chain, a schedule or a connection. These only report; the agent does the work."""

from contextlib import AbstractContextManager, nullcontext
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
        self._recurs = every is not None
        wait = _milliseconds(every if delay is None else delay)
        due_at = None if wait is None else time() * 1000 + wait
        self._step("create", dueAt=due_at, intervalMs=_milliseconds(every), confirms=True)

    def run(self) -> AbstractContextManager[None, None]:
        """Wrap one run. An exception is reported as its failure, and passes on."""
        return _ScheduledRun(self)

    def retry(self, reason: Reason = None) -> None:
        """The current run tries again."""
        self._attempt += 1
        self._step("retry", attempt=self._attempt, error=_explain(self._emitter, reason))

    def cancel(self) -> None:
        self._step("cancel")

    def _step(self, step: str, **more: object) -> None:
        is_over = step == "cancel" or (
            step in ("complete", "error", "interrupt") and not self._recurs
        )
        open_work = self._emitter.open_work
        (open_work.discard if is_over else open_work.add)(self._identity["id"])
        self._emitter.report(f"schedule:{step}", self._identity | more)


@never_raises()
class _ScheduledRun:
    """Not a `@contextmanager`, which sets `__traceback__` and so fails on a frozen exception."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self._emitter = schedule, schedule._emitter

    def __enter__(self) -> None:
        self._schedule._attempt = 1
        self._schedule._step("execute", confirms=True)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        schedule = self._schedule
        outcome = "ok" if error is None else outcome_of(error)
        if error is None or outcome != "error":
            schedule._step("complete" if outcome == "ok" else "interrupt")
        else:
            why = schedule._emitter.describe(error)
            schedule._step("error", error=why, attempts=schedule._attempt)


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

    def _close_unseen(self) -> None:
        why = "The client had gone when a send failed. Whether it closed or dropped is unknown"
        self._disconnect(why, unseen=True)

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
        self.close(code if is_close_code else None, error)
