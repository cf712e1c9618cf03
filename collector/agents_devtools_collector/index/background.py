"""Refresh kept views on a thread of their own, so that the page's reads need not wait."""

import contextlib
import threading
import time
from collections.abc import Callable

from agents_devtools_collector.sql.catalog import View, views

_WATCHED_SECONDS = 5
_READING_SECONDS = 0.2  # what the page needs to read the result


class Background:
    """Works only when asked, and less than half of the time. Safe across threads."""

    def __init__(self, refresh: Callable[[list[View]], None], announce: Callable[[], None]) -> None:
        self.rounds = 0  # rises after every `ask`, so that the page knows when to read again
        self.is_busy = False
        self._refresh = refresh
        self._announce = announce
        self._read_at: dict[str, float] = {}
        self._is_asked = False
        self._rests_until = 0.0
        self._lock = threading.Lock()

    def watch(self, read: list[View]) -> list[View]:
        """These views and the others that were read lately. They move together, or each read
        would find some of its views ahead of the rest."""
        now = time.monotonic()
        self._read_at.update({view.name: now for view in read})
        since = max(self._read_at.copy().values(), default=now) - _WATCHED_SECONDS
        return [view for name, view in views().items() if self._read_at.get(name, since) > since]

    def ask(self) -> None:
        with self._lock:
            self._is_asked = True
            if not self.is_busy:
                threading.Thread(target=self._work, name="views", daemon=True).start()
                self.is_busy = True

    def _work(self) -> None:
        is_busy = True
        while is_busy:
            time.sleep(max(self._rests_until - time.monotonic(), 0))
            self._is_asked = False
            started = time.monotonic()
            # A failure leaves the views to grow old, and then a reader waits and hears why.
            with contextlib.suppress(Exception):
                self._refresh(self.watch([]))
            cost = time.monotonic() - started
            self._rests_until = time.monotonic() + cost + _READING_SECONDS
            with self._lock:
                self.rounds += 1
                self.is_busy = is_busy = self._is_asked
            self._announce()
