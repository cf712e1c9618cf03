"""Find a collector for a command, or start one."""

import os
import re
import signal
from contextlib import closing, suppress
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

from agents_devtools_collector.base.hosts import host_of, is_loopback
from agents_devtools_collector.base.text import notice
from agents_devtools_collector.cli.options import was_typed
from agents_devtools_collector.cli.outputs import check_rerun
from agents_devtools_collector.launch.address import TAKEN, Address
from agents_devtools_collector.launch.child import end_as
from agents_devtools_collector.launch.helper import Helper, helper
from agents_devtools_collector.launch.hooking import Launch, is_confined
from agents_devtools_collector.launch.parent import StartRequest
from agents_devtools_collector.launch.watching import Stopped, say, say_page, watch
from agents_devtools_collector.settings import RerunPlan, Settings
from agents_devtools_protocol import RELAY_VARIABLE

# These flags allow using a running collector: it can honour them, or they do not concern it.
_FOR_ANY_COLLECTOR = {"port", "ui_port", "token", "no_open", "no_history"}
_HAS_OTHER_FLAGS = "that one was started with its own flags"
_PYTHON = re.compile(r"(python|pypy)[\d.]*t?(\.exe)?").fullmatch


def run_command(
    command: list[str],
    exit_after: bool | None,
    settings: Settings,
    plan: RerunPlan | None,
    taps: bool,
) -> NoReturn:
    """Run the command, and exit with its status or its signal."""
    try:
        with closing(helper()) as own:
            status = _run(own, command, exit_after, settings, plan, taps)
    except KeyboardInterrupt as stop:  # click would turn this into an ordinary exit status
        status = stop.status if isinstance(stop, Stopped) else -signal.SIGINT
    end_as(status)


def _run(
    own: Helper,
    command: list[str],
    exit_after: bool | None,
    settings: Settings,
    plan: RerunPlan | None,
    taps: bool,
) -> int:
    given = set(filter(was_typed, Settings._fields))
    port = settings.port if "port" in given else None
    expected = Address.expected(port, settings.token if "token" in given else None)
    launch, replayed = Launch.new_id(not settings.no_history), plan and plan.replay
    if replayed:
        check_rerun(replayed, settings)
        replayed = _lasting_name(replayed)
    if taps and not plan and RELAY_VARIABLE in os.environ:  # ours would lead around that re-run
        say(notice("--tap is left to the re-run that this command is part of."))
        taps = False
    request = StartRequest(settings, plan, launch, taps=taps, unhookable=_why_unhookable(command))
    close_taps = own.close_taps if plan or taps else None
    may_borrow = port != 0 and given <= _FOR_ANY_COLLECTOR
    obstacle = expected.borrow() if may_borrow or port else None
    if may_borrow and not obstacle:
        request = request._replace(collector=(expected.url, expected.token))
        variables = own.begin(request)[1] if plan or taps else None
        say_page(expected)
        status, _, parting = watch(command, expected, launch, variables, replayed, close_taps)
        status = _concluded(status, own, plan) if plan else status
        say(parting)
        return status
    expected.give_back()
    if port and not obstacle:
        obstacle = _HAS_OTHER_FLAGS
    may_move = port is None or obstacle in (TAKEN, _HAS_OTHER_FLAGS)
    is_notable = obstacle and (os.environ.get("AGENTS_DEVTOOLS_URL") or "token" in obstacle)
    if obstacle in (TAKEN, _HAS_OTHER_FLAGS) or (is_notable and port is None):
        place = expected.url.rpartition("@")[2]
        say(notice(f"starting a collector in place of {place}: {obstacle}."))
    if exit_after is None:  # with no terminal, nobody would see that we are waiting
        exit_after = not os.isatty(2)
    settings = settings._replace(
        port=_local_port(expected.url),
        token=expected.token or None,
        no_open=settings.no_open or exit_after,
    )
    address, variables = own.begin(request._replace(settings=settings, may_move=may_move))
    status, should_end, parting = watch(command, address, launch, variables, replayed, close_taps)
    if plan:
        status = _concluded(status, own, plan)
    say(parting)
    with suppress(KeyboardInterrupt):
        if not (exit_after or should_end) and own.process.poll() is None:
            say("\nThe command has ended. Look around; Ctrl-C stops the page.")
            own.process.wait()
    return status


def _lasting_name(file: str) -> str:
    """`last` will mean another session once this one has begun."""
    from agents_devtools_collector.history.sessions import named

    kept = named(file) or []
    return kept[0].id if len(kept) == 1 else file


def _why_unhookable(command: list[str]) -> str | None:
    """None unless the command runs Python or Node with a flag that skips the hook."""
    if is_confined(command):
        return "node --permission does not load the hook, which a re-run needs."
    is_python = False
    for word in command:
        if is_python and re.fullmatch(r"-[a-zA-Z]*[IES][a-zA-Z]*", word) and word[1] not in "WXcm":
            return f"python {word} does not load the hook, which a re-run needs."
        is_flag = is_python and word.startswith("-") and word not in ("-c", "-m")
        is_python = is_flag or bool(_PYTHON(Path(word).name))
    return None


def _local_port(url: str) -> int:
    try:
        return (urlsplit(url).port or 0) if is_loopback(host_of(url)) else 0
    except ValueError:
        return 0


def _concluded(status: int, own: Helper, plan: RerunPlan) -> int:
    """Print the re-run's summary, and return the exit status."""
    try:
        text, has_failed = own.ask("account")
    except (EOFError, OSError):
        text, has_failed = notice("The collector of the re-run has gone."), not plan.fails_open
    say(text and f"\n{text}")
    return status or int(has_failed)
