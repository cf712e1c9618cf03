"""APScheduler 3's jobs, as schedules."""

import sys
from threading import RLock
from typing import Any

from agents_devtools._patching.integration import Integration
from agents_devtools._tracing.exceptions import outcome_of
from agents_devtools._tracing.hook import Hook
from agents_devtools._tracing.lifecycle import run_numbers


def watch_scheduler(observability: Hook, scheduler: Any) -> None:
    """Report the scheduler's present and future jobs, and each of their runs."""
    if not observability._emitter.is_on:
        return
    integration = Integration("apscheduler", "apscheduler", observability._emitter)
    try:
        listener = _JobListener(integration, scheduler)
        scheduler.add_listener(integration.guard(listener.on_event))
        if scheduler.running:
            listener.add_unknown_jobs()
    except Exception as error:
        integration.warn("Turned off, because this version does not fit", error)


class _JobListener:
    """Events come from the scheduler's thread and from its workers, in no fixed order."""

    def __init__(self, integration: Integration, scheduler: Any) -> None:
        self._emitter = integration.emitter
        self._scheduler = scheduler
        self._codes: Any = sys.modules["apscheduler.events"]
        self._paused = sys.modules["apscheduler.schedulers.base"].STATE_PAUSED
        self._jobs: dict[str, Any] = {}
        self._stopped: set[str] = set()
        self._half_reported: dict[tuple[str, Any], int] = {}
        self._lock = RLock()

    def on_event(self, event: Any) -> None:
        code, codes = event.code, self._codes
        if code in (codes.EVENT_JOB_ADDED, codes.EVENT_JOB_MODIFIED):
            if (job := self._scheduler.get_job(event.job_id, event.jobstore)) is not None:
                self._add(job)
        elif code in (codes.EVENT_SCHEDULER_STARTED, codes.EVENT_JOBSTORE_ADDED):
            if self._scheduler.running:
                self.add_unknown_jobs()
        elif code in (codes.EVENT_SCHEDULER_SHUTDOWN, codes.EVENT_SCHEDULER_PAUSED):
            for job_id in list(self._jobs):
                self._step("stop", job_id)
            self._stopped = set(self._jobs)
        elif code == codes.EVENT_SCHEDULER_RESUMED:
            self.add_unknown_jobs()
        elif code == codes.EVENT_JOB_REMOVED:
            self._remove(event.job_id)
        elif code == codes.EVENT_ALL_JOBS_REMOVED:
            for job_id, job in list(self._jobs.items()):
                if event.alias in (None, job._jobstore_alias):
                    self._remove(job_id)
        elif code == codes.EVENT_JOB_SUBMITTED:
            for due in event.scheduled_run_times:
                self._begin_run(event.job_id, due)
        elif code == codes.EVENT_JOB_MAX_INSTANCES:
            self._skip(event.job_id, event.scheduled_run_times)
        elif code in (codes.EVENT_JOB_EXECUTED, codes.EVENT_JOB_ERROR, codes.EVENT_JOB_MISSED):
            self._end_run(event)

    def add_unknown_jobs(self) -> None:
        stopped, self._stopped = self._stopped, set()
        for job in self._scheduler.get_jobs():
            if job.id not in self._jobs or job.id in stopped:
                self._add(job)

    def _add(self, job: Any) -> None:
        self._jobs[job.id] = job
        due, interval = job.next_run_time, getattr(job.trigger, "interval", None)
        if due is None:
            self._step("cancel", job.id, reason="paused")
            return
        every = None if interval is None else interval.total_seconds() * 1000
        timing = {"dueAt": due.timestamp() * 1000, "intervalMs": every}
        self._step("create", job.id, **timing, recurs=not _is_one_off(job), confirms=True)
        if self._scheduler.state == self._paused:
            self._step("stop", job.id)
            self._stopped.add(job.id)

    def _remove(self, job_id: str) -> None:
        # The scheduler also removes a job that has no further run, before it reports the last.
        if not _is_called_by_the_scheduler():
            self._step("cancel", job_id)
            self._jobs.pop(job_id, None)

    def _skip(self, job_id: str, dues: list[Any]) -> None:
        for _ in dues:
            self._step("skip", job_id, reason="Its last run is still going", level="warn")
        if self._is_spent(job_id, dues[-1]):
            self._step("cancel", job_id, reason="Its last run was skipped")
            self._jobs.pop(job_id, None)

    def _begin_run(self, job_id: str, due: Any) -> int:
        """Called for the submission and for the outcome; whichever comes first begins the run."""
        with self._lock:
            if (run := self._half_reported.pop((job_id, due), None)) is None:
                run = self._half_reported[job_id, due] = next(run_numbers)
                self._emitter.open_work.add(f"run {run}")
                self._step("execute", job_id, run=run, confirms=True)
                # A one-off job can add itself again before the scheduler says that it began.
                if (job := self._jobs.get(job_id)) and _was_set_again(job, due):
                    self._add(job)
            return run

    def _end_run(self, event: Any) -> None:
        job_id, due = event.job_id, event.scheduled_run_time
        run, is_spent = self._begin_run(job_id, due), self._is_spent(job_id, due)
        ending = {"run": run, "recurs": False if is_spent else None}
        if event.code == self._codes.EVENT_JOB_EXECUTED:
            self._step("complete", job_id, **ending)
        elif event.code == self._codes.EVENT_JOB_MISSED:
            self._step("error", job_id, **ending, error="Missed: it was too late to run")
        elif outcome_of(event.exception) == "cancelled":
            self._step("interrupt", job_id, **ending)
        else:
            self._step("error", job_id, **ending, error=self._emitter.describe(event.exception))
        self._emitter.open_work.discard(f"run {run}")
        if is_spent:
            self._jobs.pop(job_id, None)
            self._emitter.open_work.discard(job_id)

    def _is_spent(self, job_id: str, due: Any) -> bool:
        """Whether the job has no run after the one that was due then."""
        job = self._jobs.get(job_id)
        if job is None or _was_set_again(job, due):
            return False
        return job.trigger.get_next_fire_time(due, due) is None

    def _step(self, step: str, job_id: str, **more: object) -> None:
        callback = getattr(self._jobs.get(job_id), "name", None)
        if step in ("create", "cancel", "stop"):
            open_work = self._emitter.open_work
            (open_work.add if step == "create" else open_work.discard)(job_id)
        self._emitter.report(f"schedule:{step}", {"id": job_id, "callback": callback} | more)


def _is_one_off(job: Any) -> bool:
    return hasattr(job.trigger, "run_date")


def _was_set_again(job: Any, due: Any) -> bool:
    """Whether a one-off job now has a later time than `due`."""
    later = job.next_run_time
    return _is_one_off(job) and later is not None and later > due


def _is_called_by_the_scheduler() -> bool:
    """The event is the same whoever removed the job, so only the stack can tell."""
    frame: Any = sys._getframe()
    while frame is not None and frame.f_code.co_name != "remove_job":
        frame = frame.f_back
    while frame is not None and frame.f_code.co_name == "remove_job":
        frame = frame.f_back
    return frame is not None and frame.f_code.co_name == "_process_jobs"
