"""The environment that hooks a command's Python processes, and the notes that they write back.

`startup/sitecustomize.py` reads that environment and writes the notes.
"""

import os
import sys

from agents_devtools_collector.launch.address import Address

_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
_LENT = ("agents_devtools", "agents_devtools_protocol", "msgspec")


class Launch:
    """The id of one command under `run`, and its folder of notes."""

    @staticmethod
    def new_id() -> str:
        return os.urandom(4).hex()

    def __init__(self, id: str) -> None:
        self.id = id
        temporary = os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp"
        self._notes = os.path.abspath(f"{temporary}/agents-devtools-run-{os.urandom(8).hex()}")
        try:
            os.mkdir(self._notes, 0o700)
        except OSError:
            self._notes = ""

    def environment(self, collector: Address) -> dict[str, str]:
        ours = {
            "PYTHONPATH": os.pathsep.join(filter(None, [_STARTUP, os.environ.get("PYTHONPATH")])),
            "AGENTS_DEVTOOLS": "1",
            "AGENTS_DEVTOOLS_URL": collector.url,
            "AGENTS_DEVTOOLS_TOKEN": collector.token,
            "_AGENTS_DEVTOOLS_LAUNCH": self.id,
            "_AGENTS_DEVTOOLS_LENT": os.pathsep.join(map(_folder_of, _LENT)),
        }
        if self._notes:
            ours["_AGENTS_DEVTOOLS_NOTES"] = self._notes
        if sys.stderr is not None:
            stream = os.fstat(2)
            ours["_AGENTS_DEVTOOLS_STDERR"] = f"{stream.st_dev}:{stream.st_ino}"
        return os.environ | ours

    def take_notes(self) -> dict[str, str] | None:
        """Read and delete the notes. Return them by name, or None if the folder is unusable."""
        notes = {}
        try:
            for name in os.listdir(self._notes):
                path = os.path.join(self._notes, name)
                with open(path, encoding="utf-8", errors="replace") as note:
                    notes[name] = note.read()
                os.remove(path)
            os.rmdir(self._notes)
        except OSError:
            return notes or None
        return notes


def _folder_of(package: str) -> str:
    """Find the folder that holds a package, without the slow import of `importlib.util`."""
    for finder in sys.meta_path:
        if (spec := finder.find_spec(package, None)) and spec.origin:
            return os.path.dirname(os.path.dirname(spec.origin))
    return ""
