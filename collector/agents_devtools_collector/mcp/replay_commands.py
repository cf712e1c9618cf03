"""Give the command that replays a failed run, or say why there is none. Nothing is run."""

import shlex
import shutil
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.text import printable
from agents_devtools_collector.history.replayable import why_no_command
from agents_devtools_collector.history.sessions import Session, find
from agents_devtools_collector.mcp.source import Source
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.replay.rerun import read_recording
from agents_devtools_collector.replay.unserved import Unserved
from agents_devtools_collector.reports.figures import Row, listed
from agents_devtools_collector.reports.sessions import size_of
from agents_devtools_protocol import limits

_LARGEST_CHECKED = 64 * limits.MIB
_MOST_NAMED = 5


class _Check(NamedTuple):
    """What a replay finds in a recording before it starts."""

    refusal: str | None = None
    runs: frozenset[str] | None = None  # those with a recorded call; None if it was not read
    unserved: dict[str, str] = {}  # noqa: RUF012 - why, by the tool's name; never changed


def replay_notes(source: Source, run_ids: Iterable[str | None]) -> dict[str, Row]:
    """For each run that failed: its `replay`, a `replay_note`, or both."""
    wanted = list(filter(None, run_ids))
    failed = source.data.read("failed_runs", {"runs": wanted, "settled": True}) if wanted else []
    files = {sender: _files_of(source, sender) for sender in {run["sender"] for run in failed}}
    return {run["run_id"]: _note(run["run_id"], files[run["sender"]]) for run in failed}


def note_lines(note: Row | None) -> list[str]:
    titles = {"replay": "Replay: ", "replay_note": ""}
    return [printable(titles[name] + text) for name, text in (note or {}).items()]


def _files_of(source: Source, sender: str | None) -> list[str]:
    """Those that may hold the runs of this process."""
    if source.collector and not source.files:
        return source.collector.replay_source(sender)
    launches = {name: (session := find(name)) and session.launch for name in source.files}
    own = [name for name, launch in launches.items() if launch and launch == (sender or "")[:8]]
    return own or [name for name, launch in launches.items() if not launch] or [*source.files]


def _note(run_id: str, files: list[str]) -> Row:
    if not files:
        return _refused("its collector keeps no session or file that can be read from here.")
    for name in files:
        session = find(name)
        try:
            size = size_of(session) if session else Path(name).stat().st_size
        except OSError as error:
            return _refused(f"{name} cannot be read: {error.strerror}.")
        check = _checked(name, size, session is None or session.kind != "tap")
        if check.refusal and len(files) == 1:
            return {"replay_note": check.refusal}
        if not check.refusal and (check.runs is None or run_id in check.runs):
            return _command(run_id, name, session, check)
    return _refused("it has no model call whose request and reply were recorded.")


def _refused(why: str) -> Row:
    return {"replay_note": f"This run cannot be replayed: {why}"}


@lru_cache(32)
def _checked(name: str, size: int, is_hooked: bool) -> _Check:
    if size > _LARGEST_CHECKED or Path(name).is_dir():
        return _Check()
    try:
        recording = read_recording(Inputs.from_paths((name,)))
        unserved = Unserved(recording, (), lambda _: False, is_hooked, ()).reasons
    except InputError as error:
        return _Check(str(error))
    runs = frozenset(one.run for one in (*recording.calls, *recording.embeddings))
    return _Check(None, runs, unserved)


def _command(run_id: str, name: str, session: Session | None, check: _Check) -> Row:
    """It replays the whole recording: with --run, a batch's other jobs would all be misses."""
    is_tap = session is not None and session.kind == "tap"
    words = ["agents-devtools", *(["tap", "--replay"] if is_tap else ["replay"]), name]
    notes = ["Then point the program at the tap."] * is_tap
    if check.unserved:
        names = ",".join(check.unserved)
        is_plain = names.isprintable() and names.count(",") < len(check.unserved)
        words.append(f"--live-tools={names if is_plain else 'all'}")
        reasons = listed([f"{tool} {why}" for tool, why in check.unserved.items()], _MOST_NAMED)
        notes.append(
            f"It cannot be replayed unless tools run for real, with all their effects: {reasons}."
        )
    if why := not is_tap and _why_no_command(session):
        words += ["--", "COMMAND"]
        notes.append(f"Put the program's command line in the place of COMMAND, since {why}.")
    if check.runs is None:
        notes.append("The recording is large, and was not checked for what a replay needs.")
    if check.unserved or why or is_tap:  # so `replay` is always safe to run as it stands
        return {"replay_note": f"{' '.join(notes)} The command is: {shlex.join(words)}"}
    if check.runs and len(check.runs) > 1:
        alone = f"`{shlex.join(['--run', run_id])} -- COMMAND`, with a command for only its job"
        notes.append(f"That replays all {len(check.runs):,} runs. For this one alone, add {alone}.")
    return {"replay": shlex.join(words)} | ({"replay_note": notes[0]} if notes else {})


def _why_no_command(session: Session | None) -> str | None:
    if session is None:
        return "a file never supplies one"
    if not Path(session.folder).is_dir():
        return "the session's folder has gone"
    if session.program and not shutil.which(session.program):
        return "the session's program has gone"
    return why_no_command(session)
