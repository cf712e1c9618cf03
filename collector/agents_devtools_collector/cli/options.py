"""The flags that several commands share."""

import functools
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from agents_devtools_collector.base.selection import Selection
from agents_devtools_collector.settings import RerunPlan, Settings
from agents_devtools_protocol import DEFAULT_PORT, DEFAULT_URL, limits

Command = Callable[..., Any]

PORT = click.IntRange(0, 65535)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def was_typed(name: str) -> bool:
    """Whether this parameter is on the command line, and not a default or a variable."""
    source = click.get_current_context().get_parameter_source(name)
    return source is click.core.ParameterSource.COMMANDLINE


def _all(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def settings_options(command: Command) -> Command:
    """Pass the flags that are fields of `Settings` to the command as one argument."""

    @click.option(
        "--prices",
        type=click.Path(path_type=Path),
        envvar="AGENTS_DEVTOOLS_PRICES",
        show_envvar=True,
        metavar="FILE",
        help="JSON rates for models that have no list price.",
    )
    @click.option(
        "--rules",
        type=click.Path(path_type=Path),
        envvar="AGENTS_DEVTOOLS_RULES",
        show_envvar=True,
        metavar="DIR",
        help="A folder of .sql files that add rules to the findings.",
    )
    @click.option(
        "--redact",
        multiple=True,
        metavar="PATTERN",
        help="Also redact what this regular expression matches. Can be repeated.",
    )
    @click.option("--no-redact", is_flag=True, help="Keep credentials as they are.")
    @click.option(
        "--no-history",
        is_flag=True,
        envvar="AGENTS_DEVTOOLS_NO_HISTORY",
        show_envvar=True,
        help="Keep no session and no cache of this.",
    )
    @functools.wraps(command)
    def gather(*args: Any, **options: Any) -> Any:
        settings = Settings(
            **{name: options.pop(name) for name in Settings._fields if name in options}
        )
        if settings.redact and settings.no_redact:
            raise click.UsageError("Give --redact or --no-redact, not both.")
        return command(*args, settings=settings, **options)

    return gather


class _HeaderType(click.types.StringParamType):
    envvar_list_splitter = ","


def _time(value: str) -> float:
    """Convert a date, or an age such as `2h`, to epoch milliseconds."""
    if ago := re.fullmatch(r"(\d{1,6}(?:\.\d+)?)([smhd])", value):
        return max(time.time() - float(ago[1]) * _SECONDS[ago[2]], 0) * 1000
    from agents_devtools_collector.store.entries import to_milliseconds

    # A short number, such as a year, would be read as a time in 1970.
    if not (milliseconds := to_milliseconds(value)) or re.fullmatch(r"[\d.]{1,9}", value):
        raise click.BadParameter(
            f"{value!r} is not a time such as 2026-03-01, 2026-03-01T14:00 or 2h."
        )
    return milliseconds


def selecting_options(command: Command) -> Command:
    """Pass the flags of `Selection` to the command as one argument."""

    @click.option(
        "--since",
        type=_time,
        metavar="TIME",
        help="Only events from this time on: ISO 8601, in UTC unless it says, or 90m, 2h, 7d ago.",
    )
    @click.option("--until", type=_time, metavar="TIME", help="Only events before this time.")
    @click.option(
        "--agent",
        "agents",
        multiple=True,
        metavar="NAME",
        help="Only this agent, or this agent/name. Can be repeated.",
    )
    @functools.wraps(command)
    def gather(*args: Any, **options: Any) -> Any:
        selection = Selection(*map(options.pop, Selection._fields))
        if selection.since and selection.until and selection.since >= selection.until:
            raise click.UsageError("--since must be earlier than --until.")
        return command(*args, selection=selection, **options)

    return gather


def _fault(value: str) -> tuple[int, str]:
    if not (found := re.fullmatch(r"([1-9]\d{0,8}):([45]\d\d|stall|cut)", value, re.ASCII)):
        raise click.BadParameter(
            f"{value!r} is not such as 3:429, 3:stall or 3:cut. Calls count from 1."
        )
    return int(found[1]), found[2]


def _call(value: str) -> int | str:
    """A span's id may be all digits too, but it is longer."""
    if not value.strip("0") and len(value) < 7:
        raise click.BadParameter("Give a call's number, which counts from 1, or its span's id.")
    return int(value) if re.fullmatch(r"[1-9]\d{0,5}", value, re.ASCII) else value


def _run_id(value: str) -> str:
    if not value:
        raise click.BadParameter("Give a run's id, or the start of one.")
    return value


def run_option(purpose: str) -> Callable[[Command], Command]:
    text = f"{purpose} only this run, with the earlier turns that it needs. Its id's start will do."
    return click.option("--run", type=_run_id, metavar="ID", help=text)


def rerun_options(command: Command) -> Command:
    """Pass the re-run flags to the command as one `plan`, which is None if there is no re-run."""

    @click.option("--replay", metavar="FILE", help="Answer model calls from this recording.")
    @run_option("Replay")
    @click.option("--strict", is_flag=True, help="Replay only requests that are exactly the same.")
    @click.option(
        "--on-miss",
        type=click.Choice(["fail", "live"]),
        help="What becomes of a call that is not in the recording.  [default: fail]",
    )
    @click.option(
        "--live-from",
        type=_call,
        metavar="SPAN_ID|N",
        help="Send this call and the rest of its conversation to the provider, and replay all "
        "others. With a number, send call N and every later call.",
    )
    @click.option(
        "--live-tools",
        multiple=True,
        metavar="NAME,...",
        help="Run these tools for real, or `all`. The others get their recorded results.",
    )
    @click.option(
        "--fault",
        "faults",
        type=_fault,
        multiple=True,
        metavar="N:KIND",
        help="Answer call N with an HTTP status, or stall or cut its reply. Can be repeated.",
    )
    @functools.wraps(command)
    def gather(*args: Any, breaks: tuple[int | str, ...] = (), **options: Any) -> Any:
        names = ("replay", "strict", "on_miss", "live_from", "faults", "run")
        replay, strict, on_miss, live_from, faults, run = map(options.pop, names)
        listed = (name.strip() for one in options.pop("live_tools") for name in one.split(","))
        live_tools = tuple(filter(None, listed))
        if replay is None and (strict or on_miss or live_from or live_tools or run):
            raise click.UsageError(
                "--run, --strict, --on-miss, --live-from and --live-tools need --replay FILE."
            )
        if replay in ("", "-"):
            raise click.UsageError("--replay takes the name of a file.")
        plan = RerunPlan(replay, strict, on_miss == "live", live_from, faults, live_tools, run=run)
        plan = plan._replace(breaks=tuple(dict.fromkeys(breaks)))
        return command(*args, plan=plan if replay or faults or breaks else None, **options)

    return gather


serving_options = _all(
    settings_options,
    click.option(
        "-p",
        "--port",
        type=PORT,
        metavar="PORT",
        default=DEFAULT_PORT,
        help="Where agents send events.",
    ),
    click.option(
        "--ui-port",
        type=PORT,
        metavar="PORT",
        default=4110,
        help="The page's port; the next 20 are tried if it is busy.",
    ),
    click.option("--host", default="127.0.0.1", help="The address to listen on."),
    click.option(
        "--token",
        envvar="AGENTS_DEVTOOLS_TOKEN",
        show_envvar=True,
        metavar="TEXT",
        help="Require this of every request. Beyond loopback, one is made if none is given.",
    ),
    click.option(
        "--buffer-size",
        type=click.IntRange(1),
        metavar="N",
        default=limits.RING_EVENTS,
        help="How many events /events and /ws hold.",
    ),
    click.option("--no-open", is_flag=True, help="Do not open the browser."),
)
collecting_options = _all(
    click.option(
        "--record",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Keep the session in this NDJSON file, and load what it already holds.",
    ),
    click.option(
        "--archive",
        metavar="URL",
        help="Also write events as Parquet, to a folder or s3://BUCKET/PREFIX.",
    ),
    click.option("--forward", metavar="URL", help="Also send spans to this OTLP/HTTP server."),
    click.option(
        "--forward-header",
        "forward_headers",
        type=_HeaderType(),
        multiple=True,
        envvar="AGENTS_DEVTOOLS_FORWARD_HEADERS",
        show_envvar=True,
        metavar="NAME=VALUE",
        help="A header for --forward. Can be repeated. In the variable, separate them by commas.",
    ),
    serving_options,
)
launching_options = _all(
    click.option(
        "--tap",
        "taps",
        is_flag=True,
        help="Also point the providers' base URLs at a tap, for programs in neither Python nor "
        "Node.",
    ),
    click.option(
        "--break",
        "breaks",
        type=_call,
        multiple=True,
        metavar="WHERE",
        help="Pause at a call's number or span id, before a tool of that name, or at `error`, to "
        "edit and try it in the page. Can be repeated.",
    ),
    rerun_options,
    collecting_options,
    click.option(
        "--exit/--stay",
        "exit_after",
        default=None,
        help="Whether a collector that this starts ends with the command, or serves until "
        "Ctrl-C.  [default: --stay in a terminal]",
    ),
)
reading_options = _all(
    settings_options,
    click.argument("files", nargs=-1, metavar="[FILE]..."),
    click.option(
        "--url",
        metavar="URL",
        help="The collector to ask when no FILE is given.  "
        f"[default: AGENTS_DEVTOOLS_URL or {DEFAULT_URL}]",
    ),
)


text_or_json = click.option(
    "--format", "style", type=click.Choice(["text", "json"]), default="text", help="How to print."
)
