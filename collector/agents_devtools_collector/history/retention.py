"""Delete sessions: the old ones, and those that a user clears. Only our own files are touched."""

import io
import os
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from agents_devtools_collector.base.file_lock import try_lock
from agents_devtools_collector.base.whole_file import remove_drafts
from agents_devtools_collector.history import cache
from agents_devtools_collector.history.home import Retention, home
from agents_devtools_collector.history.sessions import (
    FOLDER,
    Session,
    find,
    in_use,
    is_id,
    sessions,
)

_SUFFIXES = (".ndjson", ".texts", ".json")  # the listing goes last, so that a delete can be redone


def delete(session: Session) -> bool:
    """Return False if it is in use. A --record file stays. Raises OSError."""
    return not in_use(session) and _remove(session.id)


def enforce(retention: Retention) -> None:
    """Delete the sessions of all projects that are too old, and then the oldest that do not fit.
    What the cache holds of them goes too."""
    files: dict[str, dict[str, os.stat_result]] = defaultdict(dict)
    now = time.time()
    with suppress(OSError), os.scandir(home() / FOLDER) as entries:
        for entry in entries:
            with suppress(OSError):  # another collector may be doing the same
                name, suffix = os.path.splitext(entry.name)  # noqa: PTH122 - a Path is far slower
                if is_id(name) and suffix in _SUFFIXES and entry.is_file(follow_symlinks=False):
                    files[name][suffix] = entry.stat(follow_symlinks=False)
    remove_drafts(home() / FOLDER)
    size = sum(status.st_size for own in files.values() for status in own.values())
    for written_at, name in sorted((_written_at(name, own), name) for name, own in files.items()):
        if size <= retention.bytes and now - written_at <= retention.seconds:
            break
        with suppress(OSError):
            if delete(session) if (session := find(name)) else _remove(name):
                size -= sum(status.st_size for status in files[name].values())
    cache.prune(retention)


def settle_earlier(recording: str, size: int, is_ours: Callable[[str], bool]) -> None:
    """Correct the earlier sessions of a --record file, which had `size` bytes when we took it."""
    for session in sessions(None):  # each ends where a newer one starts
        if session.recorded_in == recording and not is_ours(session.id):
            with suppress(OSError):
                if (session.end or session.start + 1) > size:  # the file has been replaced
                    _remove(session.id)
                    continue
                end, size = size, session.start
                if session.end is None:  # its collector was killed
                    session.end = end
                    session.save()


def _written_at(session_id: str, files: dict[str, os.stat_result]) -> float:
    """A summary is stored long afterwards, and does not make a session younger."""
    if ".ndjson" in files:
        return files[".ndjson"].st_mtime
    if session := find(session_id):
        return (session.ended_at or session.started_at) / 1000
    return max(status.st_mtime for status in files.values())


def _remove(session_id: str) -> bool:
    paths = [home() / FOLDER / f"{session_id}{suffix}" for suffix in _SUFFIXES]
    with ExitStack() as stack:
        if _is_plain(paths[0]):
            if not try_lock(stack.enter_context(io.FileIO(paths[0]))):
                return False
            if os.name == "nt":  # which deletes no open file
                stack.close()
        for path in filter(_is_plain, paths):
            path.unlink(missing_ok=True)
    return True


def _is_plain(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
