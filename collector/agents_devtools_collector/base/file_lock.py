"""Claim a file against other processes."""

import io
import sys


def try_lock(file: io.FileIO) -> bool:
    """The claim lasts until `file` is closed or the process ends."""
    try:
        if sys.platform == "win32":
            import msvcrt

            # Windows locks keep readers out too, so lock a byte far beyond the data.
            file.seek(2**40)
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            file.seek(0)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
