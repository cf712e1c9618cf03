"""The flags that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import click

from agents_devtools_collector.additions import Additions
from agents_devtools_protocol import DEFAULT_PORT, DEFAULT_URL, limits

F = TypeVar("F", bound=Callable[..., Any])

PORT = click.IntRange(0, 65535)


def _all(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _with_additions(command: F) -> F:
    """Hands the command the flags of `Additions`, as one argument."""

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
    @functools.wraps(command)
    def gather(*args: Any, **options: Any) -> Any:
        additions = Additions(*map(options.pop, Additions._fields))
        if additions.redact and additions.no_redact:
            raise click.UsageError("Give --redact or --no-redact, not both.")
        return command(*args, additions=additions, **options)

    return cast("F", gather)


serving_options = _all(
    _with_additions,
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
        help="Keep events in this NDJSON file, and load what it already holds.",
    ),
    serving_options,
)
reading_options = _all(
    _with_additions,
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
