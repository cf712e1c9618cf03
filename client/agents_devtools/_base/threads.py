"""Start a thread that the host does not notice."""

import _signal as signal  # type: ignore[import-not-found]  # `signal` takes 2 ms to import
import sys
from _thread import start_new_thread
from collections.abc import Callable


def start_thread(work: Callable[[], None]) -> None:
    """Raises RuntimeError if the interpreter is shutting down.

    Unlike threading.Thread, this waits on no lock and stays out of the host's lists. The thread
    takes no signal: one that the host has blocked, to `sigwait` for it, would end the process.
    """
    if sys.platform == "win32":
        start_new_thread(work, ())
        return
    faults = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL}  # for faulthandler
    # Read on its own: a handler of the host's may raise as soon as the mask has changed.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - faults)
        start_new_thread(work, ())
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
