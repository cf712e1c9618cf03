"""The environment that hooks a command's Python and Node processes, and the notes they write back.

`startup/sitecustomize.py` and the npm package's `node/preload.cjs` are the other side.
"""

import os
import sys

from agents_devtools_collector.base.javascript import preload_option
from agents_devtools_collector.launch.address import Address

_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
_LENT = ("agents_devtools", "agents_devtools_protocol", "msgspec")


def is_confined(command: list[str]) -> bool:
    """Whether it is a Node that may not read the hook, and would refuse to start with it."""
    words = set(os.environ.get("NODE_OPTIONS", "").split())
    if any(os.path.basename(word) in ("node", "nodejs", "node.exe") for word in command):
        words.update(command)  # another program may have a flag of that name
    return not words.isdisjoint(("--permission", "--experimental-permission"))


class Launch:
    """The id of one command under `run`, and its folder of notes."""

    @staticmethod
    def new_id(is_kept: bool) -> str:
        """A collector keeps nothing of a launch whose id begins with an underscore."""
        digits = os.urandom(4).hex()
        return digits if is_kept else f"_{digits[1:]}"

    def __init__(self, id: str) -> None:
        self.id = id
        temporary = os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp"
        self._notes = os.path.abspath(f"{temporary}/agents-devtools-run-{os.urandom(8).hex()}")
        try:
            os.mkdir(self._notes, 0o700)
        except OSError:
            self._notes = ""

    def announce(self, command: list[str], collector: Address) -> None:
        """Begin the session. `history/command_note.py` says why the command goes in a file."""
        path = os.path.join(self._notes or os.devnull, "command")
        try:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as note:
                facts = self.id, str(os.fstat(note.fileno()).st_ino), str(os.getpid()), os.getcwd()
                search_path = os.environ.get("PATH", os.defpath)
                note.write(b"\0".join(map(os.fsencode, (search_path, *facts, *command))))
        except OSError:
            pass
        collector.tell(self.id, "begin", os.fsencode(self._notes or "-"))
        try:
            os.remove(path)  # it may hold a secret
        except OSError:
            pass

    def environment(self, collector: Address, command: list[str]) -> dict[str, str]:
        preload, options = preload_option(), os.environ.get("NODE_OPTIONS", "")
        ours = {
            "NODE_OPTIONS": options if preload in options else f"{preload} {options}".rstrip(),
            "PYTHONPATH": os.pathsep.join(filter(None, [_STARTUP, os.environ.get("PYTHONPATH")])),
            "AGENTS_DEVTOOLS": "1",
            "AGENTS_DEVTOOLS_URL": collector.url,
            "AGENTS_DEVTOOLS_TOKEN": collector.token,
            "_AGENTS_DEVTOOLS_LAUNCH": self.id,
            "_AGENTS_DEVTOOLS_LENT": os.pathsep.join(map(_folder_of, _LENT)),
            # With these, a hooked process mends the environment that it makes for a child.
            "_AGENTS_DEVTOOLS_NODE_OPTION": preload,
            "_AGENTS_DEVTOOLS_PYTHONPATH": _STARTUP,
        }
        if is_confined(command):
            del ours["NODE_OPTIONS"]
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
