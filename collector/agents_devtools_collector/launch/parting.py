"""The last lines of `run`: where the session is kept, and the most useful thing to do with it."""

import os
import shlex
from functools import cache
from pathlib import Path

import msgspec

from agents_devtools_collector.base.text import notice
from agents_devtools_collector.history.replayable import survey, why_no_command
from agents_devtools_collector.history.sessions import Session, find, in_use, project_of, sessions

_MOST_SURVEYED_EVENTS = 50_000  # the exit must not wait for advice


class _Kept(msgspec.Struct):
    id: str | None = None
    path: str = ""
    events: int = 0
    problem: str | None = None


@cache
def shell_folder() -> Path:
    """Where the user will type the next command. `replay` asks before it goes to another folder."""
    return Path.cwd()


def parting(answer: bytes, has_findings: bool, replayed: str | None) -> str:
    """`answer` is the collector's reply when the launch ended. `replayed` is a FILE."""
    kept = msgspec.json.decode(answer, type=_Kept)
    lines = [kept.problem] if kept.problem else []
    if kept.id and not kept.problem:
        lines.append(f"The session is kept in {kept.path}")
    if kept.id and kept.events:
        session = find(kept.id)
        recent = sessions(project_of(shell_folder()))[:2] if session else []
        # While another command is running, `last` may come to mean its session.
        is_last = [one.id for one in recent[:1]] == [kept.id]
        is_shadowed = os.path.lexists(shell_folder() / "last")
        is_plain = is_last and not any(map(in_use, recent)) and not is_shadowed
        ours = "last" if is_plain else kept.id if session else kept.path
        before = recent[1] if is_last and recent[1:] else None
        may_replay = replayed is None and kept.events <= _MOST_SURVEYED_EVENTS
        if replayed is None and not has_findings and session and _is_rerun(session, before):
            replayed = recent[1].id
        if is_plain and before and replayed == before.id:
            replayed = "last~1"
        if may_replay and session and _is_worth_replaying(session):
            words = ["replay"] if is_plain else ["replay", ours]
        elif replayed:
            words = ["diff", replayed, ours]
        else:
            words = ["check" if has_findings else "open", ours]
        quoted = (one if one == "last~1" else shlex.quote(one) for one in words)
        lines.append(f"Next: agents-devtools {' '.join(quoted)}")
    return notice(*lines)


def _is_worth_replaying(session: Session) -> bool:
    """A failure in the user's own code is the kind that a replay lets them debug."""
    if why_no_command(session):
        return False
    found = survey(session)
    return found.has_failure and not found.why_not


def _is_rerun(session: Session, before: Session | None) -> bool:
    if before is None or not session.command or (before.summary and not before.summary.runs):
        return False
    return (before.command, before.folder) == (session.command, session.folder)
