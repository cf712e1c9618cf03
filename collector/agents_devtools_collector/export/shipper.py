"""A thread that ships each range of stored events in turn. Ingest never waits for it."""

import random
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.terminal_log import logger
from agents_devtools_collector.export.bookmark import Bookmark
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.pipeline.live import LiveDataset

_LOOK_SECONDS = 0.1
T = TypeVar("T")


class SendError(InputError):
    def __init__(self, cause: str, is_retryable: bool, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.is_retryable, self.retry_after = is_retryable, retry_after


class Shipper:
    """Subclasses implement `_ship`."""

    kind: ClassVar[str]
    gathers_seconds: ClassVar[float]

    def __init__(self, live: LiveDataset, target: str) -> None:
        """`target` is shown to the user, so it must hold no secret. Raises InputError."""
        self.target = target
        self.error: str | None = None
        self.lost = 0
        self._loss_reason: str | None = None
        self._live = live
        self._bookmark = Bookmark(live.log, self.kind, target)
        self._is_ending = threading.Event()
        self._thread = threading.Thread(target=self._run, name=self.kind, daemon=True)

    @property
    def lag(self) -> int:
        return max(self._live.ring.last_seq - self._bookmark.done, 0)

    def start(self) -> None:
        self._live.shipping[self.kind] = self.status
        self._thread.start()

    def status(self) -> dict[str, Any]:
        losses = {"lost": self.lost, "lossReason": self._loss_reason}
        return {"to": self.target, "lag": self.lag, "error": self.error} | losses

    def finish(self, seconds: float) -> None:
        """Ship what is left at once, and give up at the first failure."""
        self._is_ending.set()
        self._thread.join(seconds)
        if self.lag:
            fate = "the next start sends them" if self._live.log.path else "they are lost"
            logger().warning(f"--{self.kind} has not sent every event; {fate}", count=self.lag)

    def _ship(self, index: Index, after: int, until: int) -> None:
        """Ship one range of events. After any exception, the same range is tried again."""
        raise NotImplementedError

    def _run(self) -> None:
        while self._live.is_numbering:
            if self._is_ending.wait(_LOOK_SECONDS) or self._live.is_closed:
                return
        self._bookmark.check(self._live.earlier_end)
        while self._gather():
            try:
                self._with_retries(self._ship_next)
            except Exception:  # the retries end only when the collector is stopping
                return
            self._set_error(None)

    def _with_retries(self, work: Callable[[], T], tries: int = sys.maxsize) -> T:
        """Retry `work` until the collector stops or `tries` run out, then raise its last error."""
        import tenacity  # slow to import, and most collectors ship nothing

        def may_retry(error: BaseException) -> bool:
            if self._live.is_closed:
                return False
            self._set_error(str(error) if isinstance(error, InputError) else repr(error))
            return getattr(error, "is_retryable", True)

        def wait(state: tenacity.RetryCallState) -> float:
            asked = getattr(state.outcome and state.outcome.exception(), "retry_after", None)
            # The jitter keeps many collectors from returning to a server at the same moment.
            backoff = tenacity.wait_exponential(0.5, max=15)(state) * random.uniform(0.75, 1)
            return backoff if asked is None else asked

        stop = tenacity.stop_after_attempt(tries) | tenacity.stop_when_event_set(self._is_ending)
        retry, sleep = tenacity.retry_if_exception(may_retry), self._is_ending.wait
        return tenacity.Retrying(sleep, stop, wait, retry, reraise=True)(work)  # type: ignore[arg-type]

    def _gather(self) -> bool:
        """Wait until a range is worth shipping. Return False if no more will come."""
        mark = self._bookmark
        due = float("inf")
        while not self._live.is_closed:
            index, is_ending = self._live.index, self._is_ending.is_set()
            if is_ending and not self.lag:
                return False
            if index.last_seq > mark.done and index.last_seq >= mark.planned:
                due = min(due, time.monotonic() + self.gathers_seconds)
                is_full = index.stage_end(mark.done) < index.last_seq
                if is_ending or is_full or mark.planned > mark.done or time.monotonic() >= due:
                    return True
            time.sleep(_LOOK_SECONDS)
        return False

    def _ship_next(self) -> None:
        mark = self._bookmark
        with self._live.reading() as index:
            if (discarded := index.starts_after - mark.done) > 0:
                self._count_loss(discarded, "They were discarded first: --record would keep them.")
                mark.move(index.starts_after, index.starts_after)
            if mark.planned == mark.done:
                mark.move(mark.done, index.stage_end(mark.done))
            self._ship(index, mark.done, mark.planned)
            mark.move(mark.planned, mark.planned)

    def _count_loss(self, count: int, reason: str) -> None:
        if reason != self._loss_reason:
            logger().warning(f"--{self.kind} has given up on some", count=count, cause=reason)
        self.lost += count
        self._loss_reason = reason
        self._live.note_soon(f"devtools:{self.kind}:failed", {"count": count, "reason": reason})

    def _set_error(self, error: str | None) -> None:
        if error and not self.error:
            logger().warning(f"--{self.kind} is failing", cause=error)
        self.error = error
        self._live.changes.notify()
