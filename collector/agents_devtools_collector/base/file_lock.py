"""Lock an open file. On Windows, filelock and portalocker would shut out a recording's readers."""

import io
import sys
import time
from pathlib import Path

_PROBE_SECONDS = 0.1 if sys.platform == "win32" else 5  # how long `is_locked` may be in the way


def try_lock(file: io.FileIO) -> bool:
    """Return False if another writer has the lock. Ours ends with `file` or this process."""
    deadline = time.monotonic() + _PROBE_SECONDS
    while not _take(file, is_shared=False):
        # A shared lock is only a probe. Windows has none, so there any holder may be one.
        if (sys.platform != "win32" and _has_writer(file)) or time.monotonic() > deadline:
            return False
        time.sleep(0.001)
    return True


def is_locked(path: Path) -> bool:
    """Return whether a writer has the file. Asking does not keep one out."""
    try:
        if not path.is_file():  # opening a pipe would wait
            return False
        with io.FileIO(path) as file:
            return _has_writer(file)
    except OSError:
        return False


def _has_writer(file: io.FileIO) -> bool:
    if not _take(file, is_shared=True):
        return True
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_UN)
    return False


def _take(file: io.FileIO, is_shared: bool) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            # Windows locks keep readers out too, so lock a byte far beyond the data.
            file.seek(2**40)
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            file.seek(0)
        else:
            import fcntl

            fcntl.flock(file, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
