"""Choose the session that `replay` answers from, and the command, folder and program to run."""

import os
import re
import shlex
import shutil
import time
from pathlib import Path
from typing import NoReturn

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.text import notice
from agents_devtools_collector.cli.options import was_typed
from agents_devtools_collector.cli.run import run_command
from agents_devtools_collector.history.home import home
from agents_devtools_collector.history.replayable import survey, why_no_command
from agents_devtools_collector.history.sessions import Session, named, project_of, sessions
from agents_devtools_collector.launch.parting import shell_folder
from agents_devtools_collector.launch.watching import say
from agents_devtools_collector.reports.figures import listed
from agents_devtools_collector.settings import RerunPlan, Settings

_MOST_PASSED_OVER = 3


def run_replay(
    command: list[str], exit_after: bool | None, settings: Settings, plan: RerunPlan, taps: bool
) -> NoReturn:
    """A `command` that is given runs here, as under `run`. Raises InputError."""
    name, is_typed = str(plan.replay), bool(command)
    if was_typed("replay"):
        session = kept[0] if (kept := named(name)) and name != "history" else None
    else:
        session = _latest(plan)
    source = session.id if session else name
    if not is_typed:
        session = _with_command(session, source)
        settings = _from_here(settings)
        command = _enter(session)
    if session:
        say(notice(f"Taking the session {source}, of {_time_of(session)}."))
    program = "" if is_typed or not session else session.program or ""
    found = f" ({command[0]} is {program})" * (program not in ("", command[0]))
    say(notice(f"Running in {Path.cwd()}: {shlex.join(command)}{found}"))
    run_command(command, exit_after, settings, plan._replace(replay=source), taps)


def _latest(plan: RerunPlan) -> Session:
    """The newest with replies of its own, so that a replay does not take its source's place.
    If the flags name runs or spans, it is the newest that has them."""
    ids = [one for one in (plan.run, plan.live_from) if isinstance(one, str)]
    ids += [str(one) for one in plan.breaks if re.fullmatch("[0-9a-f]{8,}", str(one))]
    kept = sessions(project_of(shell_folder())) or sessions(None)
    if not kept:
        raise InputError("No session is kept. `agents-devtools run -- COMMAND` keeps one.")
    passed_over = []
    for session in kept:
        found = survey(session)
        # A replay has new ids, so the same flags again lead to the same session.
        lacking = (one for one in ids if not any(own.startswith(one) for own in found.ids))
        why = next((f"it lacks {one}" for one in lacking), None) if ids else found.why_not
        if why is None:
            break
        passed_over.append(f"{session.id} ({why})")
    else:
        raise InputError(
            f"There is no session to replay: {listed(passed_over, _MOST_PASSED_OVER)}.\n"
            "`agents-devtools run -- COMMAND` keeps a new one, and `agents-devtools history` lists "
            "them."
        )
    if passed_over and not ids:
        say(notice(f"Passing over {listed(passed_over, _MOST_PASSED_OVER)}."))
    return session


def _with_command(session: Session | None, source: str) -> Session:
    if session is None:
        if source != "history" and "://" not in source and not os.path.lexists(source):
            raise InputError(
                f"There is no session or file {source}. A command goes after `--`: "
                "agents-devtools replay [SESSION] -- COMMAND..."
            )
        what = "a file" if os.path.lexists(source) else "not one session"
        _ask_for_command(source, f"{source} is {what}, and only a kept session supplies a command")
    if session.kind == "tap":
        raise InputError(
            f"The session {source} is the tap's. Serve it again with:\n"
            f"  agents-devtools tap --replay {source}"
        )
    if why := why_no_command(session):
        _ask_for_command(source, f"The session {source} cannot supply a command: {why}")
    return session


def _ask_for_command(source: str, why: str) -> NoReturn:
    raise InputError(f"{why}. Type one:\n  agents-devtools replay {shlex.quote(source)} -- COMMAND")


def _from_here(settings: Settings) -> Settings:
    """The paths that were typed must keep their meaning in another folder."""
    if os.environ.get("AGENTS_DEVTOOLS_HOME"):
        os.environ["AGENTS_DEVTOOLS_HOME"] = str(home())
    archive = settings.archive
    return settings._replace(
        prices=settings.prices and settings.prices.absolute(),
        rules=settings.rules and settings.rules.absolute(),
        record=settings.record and settings.record.absolute(),
        archive=str(Path(archive).absolute()) if archive and "://" not in archive else archive,
    )


def _enter(session: Session) -> list[str]:
    """Change to the session's folder and PATH, and return its command."""
    shell_folder()  # noted before we leave it
    try:
        os.chdir(session.folder)
    except OSError as error:
        why = f"Cannot enter {session.folder}, where it ran: {error.strerror}"
        _ask_for_command(session.id, why)
    os.environ["PWD"] = session.folder
    if session.search_path:  # so that a script's `python` is the same too
        folders = [*session.search_path.split(os.pathsep), *os.get_exec_path()]
        os.environ["PATH"] = os.pathsep.join(dict.fromkeys(folders))
    program, *arguments = session.command
    if session.program is None:
        return session.command
    if not shutil.which(session.program):
        _ask_for_command(session.id, f"Its program {session.program} has gone")
    is_found = str(Path(shutil.which(program) or "").absolute()) == session.program
    return [program if is_found else session.program, *arguments]


def _time_of(session: Session) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(session.started_at / 1000))
