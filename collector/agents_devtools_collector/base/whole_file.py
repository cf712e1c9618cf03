"""Write a file atomically."""

import tempfile
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """Raises OSError, in which case an existing file is left unchanged."""
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        draft.replace(path)
