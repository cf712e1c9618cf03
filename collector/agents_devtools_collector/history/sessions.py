"""The list of sessions. Each is a recording, and a small JSON file that describes it."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.file_lock import is_locked
from agents_devtools_collector.base.whole_file import drafting
from agents_devtools_collector.history.fingerprint import Fingerprint
from agents_devtools_collector.history.home import home, private_folder
from agents_devtools_protocol.checkout import commit_of

FOLDER = "sessions"
_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{8}").fullmatch  # its start in UTC, and a random part
_OPENING_BYTES = 56  # as far as the time in its header, the rest of which may be written again
_LAST = re.compile(r"last(?:~(\d{1,9}))?").fullmatch


class Summary(msgspec.Struct, kw_only=True):
    """What a list shows of a session's events."""

    fingerprint: Fingerprint
    size: int  # how many bytes of the recording it tells of
    events: int
    runs: int
    failed_runs: int
    cost_usd: float | None
    is_cost_partial: bool
    findings: dict[str, int]  # how many of each severity
    prompt: str | None = None  # the start of the first


class Session(msgspec.Struct, kw_only=True):
    id: str
    kind: Literal["run", "tap", "collector"]
    project: str
    folder: str
    command: list[str]  # empty unless it is known to be this user's own
    is_command_altered: bool = False  # by redaction, so it would not run as it did
    launch: str | None = None  # what the ids of its senders begin with
    search_path: str | None = None  # the command's PATH
    program: str | None = None  # what its first word stood for. A venv's link is not followed
    commit: str | None = None
    started_at: float  # in epoch milliseconds
    ended_at: float | None = None  # None while it is written, and if its collector was killed
    exit_status: int | None = None  # minus the signal, if one ended the command
    # With --record, the user's own file and the bytes of it that are this session.
    recorded_in: str | None = None
    start: int = 0
    end: int | None = None
    opening: str | None = None  # its first bytes, which show whether the file was replaced
    within: str | None = None  # the id of a session that has these events too
    continues: str | None = None  # the id of the session whose file had grown too long
    summary: Summary | None = None

    @property
    def path(self) -> Path:
        own = self.recorded_in
        return Path(own) if own else home().joinpath(FOLDER, f"{self.id}.ndjson")

    @property
    def listing(self) -> Path:
        return home().joinpath(FOLDER, f"{self.id}.json")

    def save(self) -> None:
        """Raises OSError."""
        with drafting(private_folder(FOLDER) / self.listing.name) as draft:
            draft.write_bytes(msgspec.json.encode(self))
            draft.chmod(0o600)


def new_session(
    kind: Literal["run", "tap", "collector"],
    folder: str,
    command: list[str],
    clean: Callable[[bytes], bytes],
) -> Session:
    """A session that starts now, by default in our own folder. `clean` redacts JSON."""
    now, place = time.time(), Path(folder)
    project, commit = place, None
    with suppress(OSError):  # the folder has been deleted
        project = project_of(place := place.absolute())
        commit = commit_of(str(project))
    words = msgspec.json.encode(list(map(as_text, command)))
    stored = msgspec.json.decode(clean(words), type=list[str])
    return Session(
        id=f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{os.urandom(4).hex()}",
        kind=kind,
        project=as_text(project),
        folder=as_text(place),
        command=stored,
        is_command_altered=stored != command,
        commit=commit,
        started_at=now * 1000,
    )


def as_text(name: Path | str) -> str:
    """JSON cannot hold the bytes of a name that are not UTF-8."""
    return os.fsencode(name).decode(errors="replace")


def in_use(session: Session) -> bool:
    """Whether a collector is writing it. Asking does not keep one out."""
    return session.end is None and is_locked(session.path)


def opening_of(session: Session) -> str | None:
    """The session's first bytes in a --record file. None if that cannot be read."""
    with suppress(OSError):
        if session.recorded_in and session.path.is_file():
            with session.path.open("rb") as file:
                file.seek(session.start)
                return file.read(_OPENING_BYTES).decode(errors="replace") or None
    return None


def state_of_recording(session: Session) -> Literal["kept", "gone", "replaced"]:
    try:
        is_short = session.path.stat().st_size < (session.end or session.start)
        is_other = session.opening is not None and session.opening != opening_of(session)
    except OSError:
        return "gone"
    return "replaced" if is_short or is_other else "kept"


def is_id(name: str) -> bool:
    return bool(_ID(name))


def project_of(folder: Path) -> Path:
    """The root of the git checkout that holds the folder, or else the folder itself."""
    folder = folder.resolve()
    return next((one for one in (folder, *folder.parents) if (one / ".git").exists()), folder)


def find(session_id: str) -> Session | None:
    return _read(home() / FOLDER / f"{session_id}.json") if _ID(session_id) else None


def _read(path: Path) -> Session | None:
    with suppress(OSError, msgspec.DecodeError):
        session = msgspec.json.decode(path.read_bytes(), type=Session)
        return session if session.id == path.stem and _ID(session.id) else None
    return None


def sessions(project: Path | None) -> list[Session]:
    """The sessions of one project, or of all, newest first."""
    try:
        found = [one for path in (home() / FOLDER).glob("*.json") if (one := _read(path))]
    except OSError:
        return []
    chosen = [one for one in found if project is None or one.project == as_text(project)]
    return sorted(chosen, key=lambda one: (one.started_at, one.id), reverse=True)


def named(name: str) -> list[Session] | None:
    """The sessions that a FILE argument stands for, oldest first. None if it is no such name, or a
    real file has it. Raises InputError if there is no such session."""
    return None if os.path.lexists(name) else resolved(name)


def resolved(name: str) -> list[Session] | None:
    """Like `named`, for an argument that is never a file."""
    if _ID(name):
        if session := find(name):
            return [session]
        raise InputError(f"There is no session {name}. `agents-devtools history` lists them.")
    if not (last := _LAST(name)) and name != "history":
        return None
    kept = sessions(project := project_of(Path.cwd()))
    if not kept:
        raise InputError(f"No session of {project} is kept. `agents-devtools run` keeps one.")
    if not last:
        ids = {one.id for one in kept}
        return [one for one in reversed(kept) if one.within not in ids]
    if (place := int(last[1] or 0)) >= len(kept):
        raise InputError(f"There is no {name}: the oldest session is last~{len(kept) - 1}.")
    return [kept[place]]
