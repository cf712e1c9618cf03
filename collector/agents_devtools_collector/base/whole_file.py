"""Write a file atomically."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yield a path to write, in a temporary folder. If the block succeeds, that file replaces
    `path`. Raises OSError, in which case an existing file is left unchanged."""
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        yield (draft := Path(folder, path.name).resolve())
        draft.replace(path)


def remove_drafts(folder: Path, min_age_seconds: float = 3600) -> None:
    """Delete what processes that were killed in `drafting` have left."""
    with suppress(OSError):
        for draft in list(folder.glob(".draft-*")):
            with suppress(OSError):
                if time.time() - draft.lstat().st_mtime >= min_age_seconds:
                    shutil.rmtree(draft)  # it refuses a link
