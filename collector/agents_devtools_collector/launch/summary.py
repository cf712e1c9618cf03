"""The summary that `run` prints when the command has ended."""

import signal
import time
from contextlib import suppress

from agents_devtools_collector.base.errors import InputError, QueryError
from agents_devtools_collector.base.text import notice
from agents_devtools_collector.launch.address import Address
from agents_devtools_collector.launch.advice import why_nothing
from agents_devtools_collector.reports.launch import describe_launch, launch_totals
from agents_devtools_collector.reports.open_work import wait_for_verdict
from agents_devtools_collector.reports.remote import RemoteData, Unreachable
from agents_devtools_protocol.values import envelope

_VERDICT_SECONDS = 8  # a process that the command left behind may keep its spans open forever


def wait_for_last_events(collector: Address, launch: str, status: int) -> None:
    data = RemoteData(collector.url, collector.token)
    if status > 0:
        _report_failure(data, launch, status)
    with suppress(InputError, QueryError):  # the summary will say what is wrong
        wait_for_verdict(data, f"starts_with(sender, '{launch}')", _VERDICT_SECONDS, launch)


def summary(
    collector: Address, launch: str, status: int, notes: dict[str, str] | None, command: list[str]
) -> tuple[list[str], bool]:
    """Return the summary's lines, and whether there are findings. `status` is the command's exit
    status, or minus its signal. `notes` were left by its Python and Node processes."""
    lines = []
    if notes and "unhooked" in notes and "told" not in notes:
        lines.append(notice(notes["unhooked"]))
    lines.append(notice(f"The command {_ending(status)}."))
    try:
        totals = launch_totals(RemoteData(collector.url, collector.token), launch)
    except Unreachable:
        return [*lines, notice("The collector has gone, so there is no summary.")], False
    except (InputError, QueryError) as error:
        return [*lines, notice(f"There is no summary: {error}")], False
    first, *rest = describe_launch(totals) or [f"Nothing to show. {why_nothing(command, notes)}"]
    return [*lines, f"agents-devtools: {first}", *rest], bool(totals["findings"])


def _ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {one.value: f" ({one.name})" for one in signal.Signals}
    return f"was ended by signal {-status}{names.get(-status, '')}"


def _report_failure(data: RemoteData, launch: str, status: int) -> None:
    """A Python cannot always see its own exit status, so the collector hears it from us."""
    payload = {"launch": launch, "status": status}
    event = envelope("devtools:command:ended", None, None, payload, time.time() * 1000)
    # A private collector knows its own command by `sender`. With no `first`, the event is not
    # stored under that sender, and with `isolate` the collector waits for no such process.
    with suppress(InputError, QueryError):
        data.ingest({"v": 1, "sender": launch, "isolate": True, "events": [event]})
