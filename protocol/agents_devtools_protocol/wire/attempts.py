"""Report the attempts of one model call as a recovery incident."""

from collections.abc import Callable
from typing import Any

from agents_devtools_protocol.values import Object, known

Report = Callable[[str, Object, float], None]  # an event's type, payload and epoch milliseconds

INJECTED = " (injected by agents-devtools --fault)"


class Attempts:
    """A call that is tried only once has no incident, unless a fault was injected into it."""

    def __init__(self, span: Object, report: Report) -> None:
        self.retries = 0
        self.fault: str | None = None
        self.marks: Object = {}  # what a replay did to the latest attempt
        self._span, self._report = span, report
        self._incident: str | None = None
        self._has_incident = False
        self._has_told = False  # of the latest attempt's failure

    def mark(self, marks: Object, began: float) -> None:
        """`chain` is the incident id of an injected fault. If the program's own loop retries, that
        later call continues the same incident."""
        self.marks = marks
        self.fault = marks.get("fault") or self.fault
        if (chain := marks.get("chain")) and not (self._incident or self._has_incident):
            self._incident = chain
            if marks.get("resumes"):
                self._step("attempt", began, None)

    def failed(self, began: float, now: float, reason: str) -> None:
        """The latest attempt has failed. `began` is when the first one did."""
        if not self._has_incident:
            self._step("attempt", began, None, attempt=1)
        if not self._has_told:
            self._has_told = True
            self._step("detected", now, reason)

    def retry(self, now: float, waited: float) -> None:
        self.retries += 1
        self._has_told = False
        self._step("attempt", now, None, attempt=self.retries + 1, waitedMs=round(waited, 3))
        self.marks = {}

    def attributes(self) -> Object:
        """What the call's span says of its retries, and of what a replay did."""
        marks = self.marks
        given = {"retries": self.retries or None, "fault": self.fault}
        given |= {name: marks.get(name) for name in ("paused_ms", "given")}
        return known(given) | {name: marks[name] for name in marks if name.startswith("replay_")}

    def end(self, began: float, now: float, status: str, error: str | None) -> None:
        if self.fault and not self._has_incident:
            self.failed(began, now, error or self.fault)
        if not self._has_incident:
            return
        step = {"ok": "completed", "cancelled": "skipped"}.get(status, "failed")
        if step == "failed" and not (self.retries or self.fault or self._incident):
            self._step("skipped", now, None, withdrawn=True)  # unless a retry still comes
        else:
            self._step(step, now, error or ("cancelled" if step == "skipped" else None))
        self._has_told = True

    def _step(self, step: str, now: float, reason: str | None, **more: Any) -> None:
        self._has_incident = True
        if reason and "fault" in self.marks and INJECTED not in reason:
            reason += INJECTED
        incident = self._incident or f"retry-{self._span['spanId']}"
        ids = {"incidentId": incident, "runId": self._span["runId"]}
        self._report(
            f"recovery:{step}", known(ids | {"recoveryKind": "retry", "reason": reason} | more), now
        )
