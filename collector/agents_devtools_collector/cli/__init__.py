"""The commands and their flags. Each imports its work late, so that `--help` is instant."""

import functools
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import click

from agents_devtools_collector.additions import Additions
from agents_devtools_collector.cli.js_client import js_client
from agents_devtools_collector.cli.text import printable
from agents_devtools_collector.errors import InputError, QueryError
from agents_devtools_protocol import DEFAULT_PORT, DEFAULT_URL, __version__, limits

F = TypeVar("F", bound=Callable[..., Any])

_PORT = click.IntRange(0, 65535)


def _all(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _with_additions(command: F) -> F:
    """Hands the command the files that add to the built-in answers, as one argument."""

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
    @functools.wraps(command)
    def gather(*args: Any, prices: Path | None, rules: Path | None, **options: Any) -> Any:
        return command(*args, additions=Additions(prices, rules), **options)

    return cast("F", gather)


_serving_options = _all(
    _with_additions,
    click.option(
        "-p",
        "--port",
        type=_PORT,
        metavar="PORT",
        default=DEFAULT_PORT,
        help="Where agents send events.",
    ),
    click.option(
        "--ui-port",
        type=_PORT,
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
_collecting_options = _all(
    click.option(
        "--record",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Keep events in this NDJSON file, and load what it already holds.",
    ),
    _serving_options,
)
_reading_options = _all(
    _with_additions,
    click.argument("files", nargs=-1, metavar="[FILE]..."),
    click.option(
        "--url",
        metavar="URL",
        help="The collector to ask when no FILE is given.  "
        f"[default: AGENTS_DEVTOOLS_URL or {DEFAULT_URL}]",
    ),
)


_text_or_json = click.option(
    "--format", "style", type=click.Choice(["text", "json"]), default="text", help="How to print."
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="replace")
        try:
            return super().invoke(ctx)
        except (InputError, QueryError) as error:
            lines = map(printable, str(error).splitlines())
            click.echo("Error: " + "\n".join(lines), err=True)
            ctx.exit(2 if isinstance(error, InputError) else 1)
        except BrokenPipeError:  # `| head` has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__)
@_collecting_options
@click.pass_context
def cli(ctx: click.Context, /, **options: Any) -> None:
    """DevTools for AI agents. With no command: collect events and serve the page."""
    if ctx.invoked_subcommand is None:
        from agents_devtools_collector.cli.serve import collect

        collect(**options)
        return
    for name in ctx.params:
        if ctx.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE:
            flag = "--" + name.replace("_", "-")
            raise click.UsageError(f"Put {flag} after the command that it is meant for.")


@cli.command("open")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@_serving_options
def open_files(files: tuple[str, ...], **options: Any) -> None:
    """Show recordings in the page, read-only."""
    from agents_devtools_collector.cli.serve import show_files

    show_files(files, **options)


@cli.command()
@click.argument("sql")
@_reading_options
@click.option(
    "--format",
    "style",
    type=click.Choice(["table", "json", "ndjson", "csv"]),
    default="table",
    help="How to print the rows.",
)
def query(
    sql: str, files: tuple[str, ...], url: str | None, additions: Additions, style: str
) -> None:
    """Run SQL on recordings, or on the running collector.

    Try "show tables" and "describe spans".
    """
    from agents_devtools_collector.cli.data import open_data
    from agents_devtools_collector.cli.results import print_result

    with open_data(files, url, additions) as data:
        print_result(data.query(sql), style)


@cli.command()
@_reading_options
@click.option(
    "-n",
    "--lines",
    type=click.IntRange(0),
    metavar="N",
    help="Start with the last N events.  [default: 10 when live, all of a file]",
)
@click.option(
    "--type",
    "types",
    multiple=True,
    metavar="PATTERN",
    help="Only these types, such as 'schedule:*'. Can be repeated.",
)
@click.option(
    "--channel",
    "channels",
    multiple=True,
    metavar="NAME",
    help="Only this channel, such as chat. Can be repeated.",
)
@click.option(
    "--instance",
    "--agent",
    "instance",
    metavar="TEXT",
    help="Only instances whose agent/name contains this.",
)
@click.option(
    "--grep", "search", metavar="TEXT", help="Only events that contain this, in any case."
)
@click.option("--errors", is_flag=True, help="Only errors.")
@click.option("--json", "as_json", is_flag=True, help="Print whole envelopes, one a line.")
def tail(files: tuple[str, ...], url: str | None, additions: Additions, **options: Any) -> None:
    """Print events as they arrive, or those of recordings."""
    from agents_devtools_collector.cli.data import open_data
    from agents_devtools_collector.cli.tail import print_events

    with open_data(files, url, additions) as data:
        print_events(data, follow=not files, **options)


@cli.command()
@_reading_options
@_text_or_json
@click.option(
    "--fail-on",
    type=click.Choice(["error", "warning", "info", "never"]),
    default="error",
    help="Exit with 1 on a finding of this severity or worse.",
)
@click.option("--ignore", multiple=True, metavar="RULE", help="Leave out a rule. Can be repeated.")
def check(files: tuple[str, ...], url: str | None, additions: Additions, **options: Any) -> None:
    """Say what is wrong in recordings, or in the running collector, and what to do."""
    from agents_devtools_collector.cli.check import run_check

    sys.exit(0 if run_check(files, url, additions, **options) else 1)


@cli.command()
@_reading_options
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="OUT",
    help="The file to write, or - for NDJSON on standard output.",
)
@click.option(
    "--format",
    "style",
    type=click.Choice(["ndjson", "parquet", "duckdb"]),
    help="What to write.  [default: by the name of OUT]",
)
@click.option(
    "--view", metavar="NAME", help="The view that a Parquet file holds.  [default: events]"
)
def export(files: tuple[str, ...], url: str | None, **options: Any) -> None:
    """Write events as NDJSON or Parquet, or every view as a DuckDB file."""
    from agents_devtools_collector.cli.export import write_export

    write_export(files, url, **options)


@cli.command()
@click.argument("scenarios", nargs=-1, metavar="[SCENARIO]...")
@_collecting_options
@click.option("--exit", "exit_after", is_flag=True, help="Stop when the agent has finished.")
@click.option("--list", "list_only", is_flag=True, help="List the scenarios.")
@click.option("--chat", is_flag=True, help="Talk to the agent in the terminal.")
@click.option(
    "--model",
    is_flag=True,
    help="Use the model that OPENAI_BASE_URL, OPENAI_API_KEY and OPENAI_MODEL name.",
)
def demo(**options: Any) -> None:
    """Watch a small agent that needs no API key."""
    from agents_devtools_collector.cli.demo import run_demo

    run_demo(**options)


@cli.command()
@click.argument("target", metavar="URL")
@click.option(
    "--tap-port",
    type=_PORT,
    metavar="PORT",
    default=4112,
    help="Where the front end sends its requests.",
)
@_collecting_options
def tap(**options: Any) -> None:
    """Watch an AG-UI, task or card stream on its way from URL to your front end."""
    from agents_devtools_collector.cli.tap import run_tap

    run_tap(**options)


cli.add_command(js_client)
