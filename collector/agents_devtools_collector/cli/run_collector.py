"""The process that `run` starts: a collector, the relay of a re-run, the taps, or several.

The command waits only for what is done here: the recording is checked, the ports are bound and the
session is begun. `run_serving.py` does the rest while the command starts, so import little here.
"""

import os
import sys
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING

import click

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.own_process import tune
from agents_devtools_collector.base.ports import PortInUse
from agents_devtools_collector.base.text import error_text
from agents_devtools_collector.cli.banner import print_banner
from agents_devtools_collector.history.command_note import read_note
from agents_devtools_collector.launch.parent import Parent, StartRequest
from agents_devtools_collector.launch.watching import say
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.web.entrance import Entrance
from agents_devtools_protocol import replaced

if TYPE_CHECKING:
    from agents_devtools_collector.launch.tap_addresses import TapAddresses
    from agents_devtools_collector.pipeline.dataset import Dataset
    from agents_devtools_collector.replay.relay_ports import RelayPorts

_REACH = (
    "Providers' keys in the environment are replaced by dummies. A container can still reach a "
    "provider, and so can an unwatched program that ignores the proxy variables."
)
_NO_BREAK_IN_A_TAP = (
    "--break needs the hook, since the program itself sends each try. It works in Python and Node, "
    "and not for calls that go through --tap."
)


def main() -> None:
    tune()
    parent = Parent()
    try:
        with ExitStack() as stack, suppress(EOFError, BrokenPipeError):  # `run` has gone
            _work(parent, parent.read(), stack)
    except InputError as error:
        click.echo(error_text(error), err=True)
        sys.exit(2)


def _work(parent: Parent, request: StartRequest, stack: ExitStack) -> None:
    settings, plan, launch = request.settings, request.plan, request.launch
    private_to = launch if settings.record or settings.archive or settings.forward else None
    relay, taps = _relay_and_taps(request, stack)
    entrance = None
    if request.collector:
        url, token = request.collector
    else:
        entrance = stack.enter_context(closing(_entrance(settings, private_to, request.may_move)))
        url, token = entrance.ingest_url, entrance.token or ""

    def start_command(dataset: "Dataset | None") -> None:
        if entrance:
            print_banner(entrance, dataset)
        variables = {}
        if taps:
            say(taps.opening())
            variables = replaced.replacing(taps.variables, os.environ)
        if relay:
            say(relay.rerun.account.opening(_REACH))
            fence = relay.rerun.fence
            variables |= relay.variables | (fence.variables_for(os.environ) if fence else {})
        parent.answer((url, token, variables))
        if entrance and (keeper := entrance.keeper):
            keeper.begin(launch, read_note(parent.read(), launch), lambda: parent.has_gone)
            parent.answer(None)
            keeper.open(launch)

    # Only the whole collector can find a mistake in these, and that must stop the command.
    may_be_wrong = bool(private_to or settings.prices or settings.rules)
    # A re-run's first call waits for us. Another program could be killed with its calls unsent.
    must_wait = entrance and (may_be_wrong or not plan)
    if not must_wait:
        start_command(None)
    from agents_devtools_collector.cli.run_serving import serve

    serving_taps = None
    if taps:
        from agents_devtools_collector.web.launch_taps import tapping

        serving_taps = tapping(taps.listeners, relay.rerun if relay else None, launch, url, token)
    if relay:
        relay.collector = url, token
    serve(parent, entrance, relay, serving_taps, private_to, start_command if must_wait else None)


def _relay_and_taps(
    request: StartRequest, stack: ExitStack
) -> tuple["RelayPorts | None", "TapAddresses | None"]:
    if request.plan is None:
        return None, _taps(False, stack) if request.taps else None
    from agents_devtools_collector.cli.rerun import prepared
    from agents_devtools_collector.replay.relay_ports import RelayPorts

    rerun, taps = prepared(request.plan, request.settings), None
    if request.taps or (rerun.recording and rerun.recording.is_tapped):
        if request.plan.breaks:
            raise InputError(_NO_BREAK_IN_A_TAP)
        taps = _taps(request.plan.is_offline, stack)
    elif request.unhookable:
        raise InputError(request.unhookable)
    return stack.enter_context(closing(RelayPorts(rerun, taps.urls if taps else None))), taps


def _taps(is_offline: bool, stack: ExitStack) -> "TapAddresses":
    from agents_devtools_collector.launch.tap_addresses import TapAddresses

    return stack.enter_context(closing(TapAddresses(os.environ, is_offline)))


def _entrance(settings: Settings, private_to: str | None, may_move: bool) -> Entrance:
    try:
        return Entrance(settings, "run", private_to)
    except PortInUse:
        if not may_move:
            raise
        return Entrance(settings._replace(port=0), "run", private_to)


if __name__ == "__main__":
    main()
