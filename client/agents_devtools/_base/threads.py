"""Start a background thread that the program does not notice."""

import _signal as signal  # type: ignore[import-not-found]  # `signal` takes 2 ms to import
import sys
from _queue import SimpleQueue  # `queue` would import `threading`, which is slow
from _thread import start_new_thread
from collections.abc import Callable
from types import BuiltinFunctionType


def wakeup_queue() -> SimpleQueue[None]:
    """A queue on which a thread from `start_thread` can wait without holding up the program.

    After gevent's or eventlet's patch that thread is a greenlet, and a wait in C would never yield.
    """
    if type(start_new_thread) is BuiltinFunctionType:
        return SimpleQueue()
    from queue import Queue

    return Queue()  # type: ignore[return-value]


def start_thread(work: Callable[[], None]) -> None:
    """Raises RuntimeError if the interpreter is shutting down.

    Unlike threading.Thread, this waits on no lock and is not listed by `threading`. The thread
    blocks signals: one that the program has blocked for `sigwait` would otherwise end the process.
    """
    if sys.platform == "win32":
        start_new_thread(work, ())
        return
    faults = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL}  # for faulthandler
    # Read the mask first, because a signal handler may raise as soon as the mask has changed.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - faults)
        start_new_thread(work, ())
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
