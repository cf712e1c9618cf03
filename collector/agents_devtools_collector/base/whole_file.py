"""Write a file atomically."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yield a path to write, in a temporary folder. If the block succeeds, that file replaces
    `path`. Raises OSError, in which case an existing file is left unchanged."""
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        yield (draft := Path(folder, path.name).resolve())
        draft.replace(path)
