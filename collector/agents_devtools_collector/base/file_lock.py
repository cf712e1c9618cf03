"""Lock an open file. On Windows, filelock and portalocker would shut out a recording's readers."""

import io
import sys


def try_lock(file: io.FileIO) -> bool:
    """Return False if another process has the lock. Ours ends with `file` or this process."""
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
