"""Run a command beside a collector, and print a summary afterwards."""

import os
import signal
import sys

from agents_devtools_collector.launch.address import Address
from agents_devtools_collector.launch.child import run_child
from agents_devtools_collector.launch.hooking import Launch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_RUNNERS = {"py": "python", "js": "node", "mjs": "node", "cjs": "node", "ts": "npx tsx"}


class Stopped(KeyboardInterrupt):
    """A stop signal arrived while there was no command to pass it to."""

    def __init__(self, number: int) -> None:
        self.status = -number


def say_page(collector: Address) -> None:
    """For a collector that was already running."""
    scheme, _, rest = collector.url.partition("://")
    page = ascii(f"{scheme}://{rest.rpartition('@')[2]}")[1:-1]
    say(f"agents-devtools: The page is at {page}" + " (add ?token=…)" * bool(collector.token))


def watch(
    command: list[str],
    collector: Address,
    launch_id: str,
    variables: dict[str, str] | None = None,
    replayed: str | None = None,
    close_taps: "Callable[[], bool] | None" = None,
) -> tuple[int, bool, str]:
    """Return the status from `run_child`, whether to exit now even if we serve a page, and the
    words to end with.

    `variables` are those of a re-run or a tap. Once the command has ended, a stop signal raises
    `Stopped`.
    """
    launch, last_words = Launch(launch_id), ""
    launch.announce(command, collector)
    try:
        status, should_end = run_child(
            command, launch.environment(collector, command) | (variables or {})
        )
    except (OSError, ValueError) as error:
        launch.take_notes()
        collector.tell(launch.id, "end", b"%d" % (status := _explain(command[0], error)))
        return status, True, ""
    own_status = status
    try:
        try:
            _stop_on_signals()
            notes = launch.take_notes()
            if close_taps and close_taps():
                notes = (notes or {}) | {"tapped": ""}
            status = status or int("stopped" in (notes or ()))
            from agents_devtools_collector.launch.summary import summary, wait_for_last_events

            wait_for_last_events(collector, launch.id, own_status)
        finally:  # the collector then writes the history's summary, while it answers for ours
            answer = collector.tell(launch.id, "end", b"%d" % own_status)
        lines, has_findings = summary(collector, launch.id, own_status, notes, command)
        say("\n".join(["", *lines]))
        from agents_devtools_collector.launch.parting import parting

        last_words = parting(answer, has_findings, replayed) if answer else ""
    except Stopped as stop:  # a shell loop around `run` must stop too
        status, should_end = stop.status if status >= 0 else status, True
    except Exception as error:  # the exit status must remain the command's
        say(f"agents-devtools: There is no summary: {error!a}")
    return status, should_end, last_words


def say(text: str) -> None:
    """Write to stderr unbuffered, since a flush that fails at exit changes the exit status."""
    try:
        if text and sys.stderr is not None:
            os.write(2, f"{text}\n".encode(errors="replace"))
    except OSError:
        pass


def _explain(program: str, error: Exception) -> int:
    """Print why the command could not start, and return the status that a shell would."""
    import shutil

    from agents_devtools_collector.base.text import notice

    if not isinstance(error, FileNotFoundError | ValueError):
        status, cause = 126, f"cannot be run ({getattr(error, 'strerror', error)})"
    elif shutil.which(program):
        status, cause = 127, "the interpreter on its first line was not found"
    else:
        status, cause = 127, "command not found"
    runner = _RUNNERS.get(program.rpartition(".")[2]) if "." in program else None
    hint = f". Try: agents-devtools run -- {runner} {program}" if runner else ""
    say(notice(f"{program}: {cause}{hint}"))
    return status


def _stop_on_signals() -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)


def _stop(number: int, frame: object) -> None:
    raise Stopped(number)
