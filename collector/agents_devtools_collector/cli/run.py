"""Find a collector for a command, or start one."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import click

from agents_devtools_collector.base.hosts import host_of, is_loopback
from agents_devtools_collector.base.text import printable
from agents_devtools_collector.launch.address import Address
from agents_devtools_collector.launch.rerunning import Relay, check_hookable, conclude
from agents_devtools_collector.launch.watching import say, watch, watch_at
from agents_devtools_collector.settings import Order, Plan, Settings

# The settings that a running collector can meet, or that matter only if we start one.
_FOR_ANY_COLLECTOR = {"port", "ui_port", "token", "no_open"}
_COLLECTOR = (sys.executable, "-P", "-m", "agents_devtools_collector.cli.run_collector")


def run_command(
    command: list[str], exit_after: bool | None, settings: Settings, plan: Plan | None
) -> int:
    """Gives the command's exit status."""
    given = _given_flags()
    port = settings.port if "port" in given else None
    expected = Address.expected(port, settings.token if "token" in given else None)
    if plan:
        check_hookable(command)
    if port != 0 and given <= _FOR_ANY_COLLECTOR:
        if not (obstacle := expected.obstacle()):
            if not plan:
                return watch_at(command, expected)
            with _helper(Order(settings, plan, collects=False)) as (process, _, relay):
                return _concluded(
                    watch_at(command, expected, relay and relay.environment()), process
                )
        if port is None and (os.environ.get("AGENTS_DEVTOOLS_URL") or "token" in obstacle):
            place = printable(expected.url.rpartition("@")[2])
            say(f"agents-devtools: starting a collector in place of {place}: {obstacle}.")
    if exit_after is None:  # with no terminal, nobody would read that we are waiting
        exit_after = not os.isatty(2)
    settings = settings._replace(
        port=_local_port(expected.url),
        token=expected.token or None,
        no_open=settings.no_open or exit_after,
    )
    with _helper(Order(settings, plan, may_move=port is None)) as (process, address, relay):
        status, should_end = watch(command, address, relay and relay.environment())
        if relay:
            status = _concluded(status, process)
        with suppress(KeyboardInterrupt):
            if not (exit_after or should_end) and process.poll() is None:
                say("\nThe command has ended. Look around; Ctrl-C stops the page.")
                process.wait()
    return status


def _given_flags() -> set[str]:
    source = click.get_current_context().get_parameter_source
    typed = click.core.ParameterSource.COMMANDLINE
    return {name for name in Settings._fields if source(name) is typed}


def _local_port(url: str) -> int:
    try:
        return (urlsplit(url).port or 0) if is_loopback(host_of(url)) else 0
    except ValueError:
        return 0


def _exchange(process: "subprocess.Popen[bytes]", question: object) -> Any:
    assert process.stdin is not None
    assert process.stdout is not None
    os.write(process.stdin.fileno(), pickle.dumps(question))
    return pickle.load(process.stdout)


def _concluded(status: int, process: "subprocess.Popen[bytes]") -> int:
    return conclude(status, lambda: _exchange(process, None))


@contextmanager
def _helper(order: Order) -> Iterator[tuple["subprocess.Popen[bytes]", Address, Relay | None]]:
    """A collector or a relay, in a process and session of its own: the command outlives its crash,
    and it outlives the command's Ctrl-C. It ends when its input closes, so also if we
    are killed."""
    process = subprocess.Popen(
        _COLLECTOR,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    assert process.stdin is not None
    assert process.stdout is not None
    try:
        try:
            url, token, relay = _exchange(process, order)
        except (EOFError, BrokenPipeError):  # it has said why
            sys.exit(2)
        yield process, Address(url, token), relay
    finally:
        process.stdin.close()
        process.stdout.close()
        with suppress(KeyboardInterrupt):  # it finishes the recording all the same
            process.wait()
