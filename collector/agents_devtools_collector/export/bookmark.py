"""Remember how far a recording has been shipped to one target, in a small file beside it."""

import hashlib
import os
import re
import socket
import uuid
from pathlib import Path

import msgspec

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.store.log import Log


class _Saved(msgspec.Struct):
    collector: str
    done: int = 0
    planned: int = 0
    recording: str = ""


class Bookmark:
    """Events up to `done` have been shipped. Events up to `planned` were being shipped, so after a
    crash the same range is shipped again. Without a recording, nothing is saved."""

    def __init__(self, log: Log, kind: str, target: str) -> None:
        """Raises InputError if the bookmark's file exists and cannot be read."""
        self._log = log
        self._path = log.path and Path(f"{log.path}.{kind}-{_digest(target.encode())[:8]}")
        saved = self._read()
        self.is_new = saved is None or saved.recording != self._name()
        if saved is None or self.is_new:
            self._begin_anew()
        else:
            self.collector, self.done, self.planned = saved.collector, saved.done, saved.planned

    def check(self, last_seq: int) -> None:
        """Start over if the recording was replaced by an older copy. Call after reading it."""
        if self.planned > last_seq:
            self._begin_anew()

    def _begin_anew(self) -> None:
        host = re.sub(r"[^a-z0-9-]", "-", socket.gethostname().lower())[:40]
        self.collector, self.done, self.planned = f"{host}-{uuid.uuid4().hex[:12]}", 0, 0

    def move(self, done: int, planned: int) -> None:
        """Save the new position. Raises OSError, in which case nothing has changed."""
        if self._path:
            self._log.sync()  # otherwise a power cut could lose events that are marked as shipped
            draft = Path(f"{self._path}.part")
            with draft.open("wb") as file:
                file.write(msgspec.json.encode(_Saved(self.collector, done, planned, self._name())))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path)
        self.done, self.planned = done, planned

    def _name(self) -> str:
        """Return a digest that tells this recording from a later one at the same path."""
        return _digest(self._log.first_line())

    def _read(self) -> _Saved | None:
        if self._path is None:
            return None
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=_Saved)
        except FileNotFoundError:
            return None
        except (OSError, msgspec.DecodeError) as error:
            raise InputError(
                f"Cannot read {self._path}: {error}. Without that file, all is sent again."
            ) from None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
