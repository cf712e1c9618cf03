"""Ask the writer to refresh the views that the page reads, so that the page need not wait."""

import contextlib
import threading
import time
from collections.abc import Callable, Set

_WATCHED_SECONDS = 5
_READING_SECONDS = 0.2  # what the page needs to read the result


class Background:
    """Refreshes when asked, then rests for at least as long as that took. Safe across threads."""

    def __init__(self, refresh: Callable[[Set[str]], None], notify: Callable[[], None]) -> None:
        self.rounds = 0  # rises after every `ask`, so that the page knows when to read again
        self.is_busy = False
        self._refresh = refresh
        self._notify = notify
        self._read_at: dict[str, float] = {}
        self._is_asked = False
        self._rests_until = 0.0
        self._lock = threading.Lock()

    def watch(self, tables: Set[str]) -> set[str]:
        """Return these tables and the others that were read lately. They are refreshed together,
        since a read needs all of its views at the same seq."""
        self._read_at.update(dict.fromkeys(tables, time.monotonic()))
        read_at = self._read_at.copy()
        since = max(read_at.values(), default=0) - _WATCHED_SECONDS
        return {name for name, moment in read_at.items() if moment > since}

    def ask(self) -> None:
        with self._lock:
            self._is_asked = True
            if not self.is_busy:
                threading.Thread(target=self._work, name="background", daemon=True).start()
                self.is_busy = True

    def _work(self) -> None:
        is_busy = True
        while is_busy:
            time.sleep(max(self._rests_until - time.monotonic(), 0))
            self._is_asked = False
            started = time.monotonic()
            # After a failure the views go stale, so a reader refreshes them and gets the error.
            with contextlib.suppress(Exception):
                self._refresh(self.watch(set()))
            cost = time.monotonic() - started
            self._rests_until = time.monotonic() + cost + _READING_SECONDS
            with self._lock:
                self.rounds += 1
                self.is_busy = is_busy = self._is_asked
            self._notify()
