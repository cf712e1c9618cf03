"""A private folder for DuckDB to spill into. Folders left by killed processes are removed."""

import io
import shutil
import tempfile
from pathlib import Path

from agents_devtools_collector.base.file_lock import try_lock

_PREFIX = "agents-devtools-spill-"


class SpillFolder:
    def __init__(self) -> None:
        for claim in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/claim"):
            try:
                with io.FileIO(claim) as file:
                    # An empty claim may be new: its owner writes only after taking the lock.
                    is_abandoned = claim.stat().st_size > 0 and try_lock(file)
            except OSError:  # another user's, or just removed
                continue
            if is_abandoned:
                shutil.rmtree(claim.parent, ignore_errors=True)
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self._claim = io.FileIO(self.path / "claim", "w")
        try_lock(self._claim)
        self._claim.write(b"held")

    def remove(self) -> None:
        self._claim.close()
        shutil.rmtree(self.path, ignore_errors=True)
