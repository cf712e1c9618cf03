"""Read the note in which `run` names its command. `launch/hooking.py` writes it.

A stored command may be run again, so it never comes from a request, which anyone on this machine
can send. The request only points to the note, a file that no other user could have made.
"""

import os
import shutil
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agents_devtools_collector.history.home import is_private
from agents_devtools_collector.history.sessions import Session, as_text
from agents_devtools_protocol import limits

_FLAGS = os.O_RDONLY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


class CommandNote(NamedTuple):
    pid: int  # of `run`
    folder: str
    command: list[str]
    search_path: str

    def add_to(self, session: Session) -> None:
        """Keep how the program was found, so that a shell without its venv can run it again."""
        folders = (str(Path(self.folder, one)) for one in self.search_path.split(os.pathsep))
        name = "".join(self.command[:1])
        name = str(Path(self.folder, name)) if os.sep in name else name
        found = shutil.which(name, path=os.pathsep.join(folders))
        session.search_path, session.program = as_text(self.search_path), found and as_text(found)


def read_note(notes: str, launch: str) -> CommandNote | None:
    """`notes` is the launch's folder. Return None unless this user's `run` wrote the note there."""
    with suppress(OSError, ValueError):
        if sys.platform == "win32" and Path(notes).parent != Path(tempfile.gettempdir()):
            return None  # there, only the place shows whose it is
        with os.fdopen(os.open(Path(notes, "command"), _FLAGS), "rb") as file:
            status = os.fstat(file.fileno())
            if is_private(status) and stat.S_ISREG(status.st_mode):
                search_path, its_launch, inode, pid, folder, *command = map(
                    os.fsdecode, file.read(16 * limits.MIB).split(b"\0")
                )
                # A file that was downloaded or unpacked cannot know its own inode.
                if (its_launch, inode) == (launch, str(status.st_ino)):
                    return CommandNote(int(pid), folder, command, search_path)
    return None
