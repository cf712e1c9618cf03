"""Translate session logs in other processes, which run this module.

`multiprocessing` would import the program's `__main__` in each, and leave them behind after a kill.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Collection
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.selection import EVERYTHING, Selection
from agents_devtools_collector.pipeline.logs import Translated, translate
from agents_devtools_collector.redaction.redactor import Redactor

_MOST_WORKERS = 4

_Worker = subprocess.Popen[bytes]


class LogWorkers:
    """Jobs begin in the order given. A worker starts when a job finds none idle. Thread-safe."""

    def __init__(self, redactor: Redactor | None, selection: Selection = EVERYTHING) -> None:
        self.count = min(_cores(), _MOST_WORKERS)
        self._settings = redactor, selection
        self._threads = ThreadPoolExecutor(self.count, "log-worker")
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._is_closed = False

    def submit(self, paths: list[Path], growing: Collection[Path] = ()) -> Future[Translated]:
        """Its result raises InputError, or CancelledError after `close`."""
        return self._threads.submit(self._ask, paths, growing)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for worker in self._busy:
                worker.kill()
        self._threads.shutdown(cancel_futures=True)
        self.end_idle()

    def end_idle(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for worker in idle:
            _end(worker)

    def _ask(self, paths: list[Path], growing: Collection[Path]) -> Translated:
        worker, answer = None, None
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            worker = self._take()
            assert worker.stdin
            assert worker.stdout
            pickle.dump((paths, *self._settings, growing), worker.stdin)
            worker.stdin.flush()
            answer = pickle.load(worker.stdout)
        if worker:
            with self._lock:
                self._busy.remove(worker)
                self._idle += [worker] if answer else []
        if isinstance(answer, Translated):
            return answer
        if answer:
            raise answer
        cause = f"ended with status {_end(worker)}" if worker else "could not be started"
        if self._is_closed:
            raise CancelledError
        others = f" and {len(paths) - 1} more" if paths[1:] else ""
        raise InputError(f"Cannot read {paths[0]}{others}: the process for reading {cause}.")

    def _take(self) -> _Worker:
        with self._lock:
            if self._is_closed:
                raise CancelledError
            self._busy.add(worker := self._idle.pop() if self._idle else _start())
        return worker


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _start() -> _Worker:
    """With -P, no file of the current folder is imported. In its own session, it gets no Ctrl-C."""
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)


def _end(worker: _Worker) -> int:
    with suppress(OSError), worker:  # closing its input fails if a job is still unwritten
        worker.kill()
    return worker.wait()


def _serve() -> None:
    """Jobs run on a thread, so that we see at once when the input ends with our parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(10)  # everything waits for the one process that loads our results
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            threading.Thread(target=_answer, args=pickle.load(sys.stdin.buffer)).start()
    os._exit(0)


def _answer(*job: Any) -> None:
    try:
        try:
            answer: Translated | InputError = translate(*job)
        except InputError as error:
            answer = error
        # Python may have been told not to buffer, and a bare write can stop short.
        with suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as pipe:
            pickle.dump(answer, pipe)
    except Exception:
        sys.excepthook(*sys.exc_info())
        os._exit(1)


if __name__ == "__main__":
    _serve()
