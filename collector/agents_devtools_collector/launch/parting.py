"""The last words of `run`: where the session is kept, and the most useful thing to do with it."""

import os
import shlex
from pathlib import Path

import msgspec

from agents_devtools_collector.base.text import printable
from agents_devtools_collector.history.sessions import Session, find, in_use, project_of, sessions


class _Kept(msgspec.Struct):
    id: str | None = None
    path: str = ""
    events: int = 0
    problem: str | None = None


def parting(answer: bytes, has_findings: bool, replayed: str | None) -> str:
    """`answer` is the collector's, to the end of the launch. `replayed` is a FILE."""
    kept = msgspec.json.decode(answer, type=_Kept)
    lines = [kept.problem] if kept.problem else []
    if kept.id:
        lines += [] if kept.problem else [f"The session is kept in {kept.path}"]
    if kept.id and kept.events:
        session = find(kept.id)
        recent = sessions(project_of(Path.cwd()))[:2] if session else []
        # While another command runs, it may end later and yet be `last`, or the other way round.
        is_last = [one.id for one in recent[:1]] == [kept.id]
        is_plain = is_last and not any(map(in_use, recent)) and not os.path.lexists("last")
        ours = "last" if is_plain else kept.id if session else kept.path
        before = recent[1] if is_last and recent[1:] else None
        if replayed is None and not has_findings and session and _is_rerun(session, before):
            replayed = recent[1].id
        if is_plain and before and replayed == before.id:
            replayed = "last~1"
        words = ["diff", replayed] if replayed else ["check" if has_findings else "open"]
        quoted = (one if one == "last~1" else shlex.quote(one) for one in (*words, ours))
        lines.append(f"Next: agents-devtools {' '.join(quoted)}")
    return "\n".join(f"agents-devtools: {printable(line)}" for line in lines)


def _is_rerun(session: Session, before: Session | None) -> bool:
    if before is None or not session.command or (before.summary and not before.summary.runs):
        return False
    return (before.command, before.folder) == (session.command, session.folder)
