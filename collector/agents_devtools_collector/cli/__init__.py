"""The commands and their flags. Each imports its work late, so that `--help` is instant."""

import io
import os
import sys
from contextlib import closing
from importlib.util import find_spec
from typing import Any

import click

from agents_devtools_collector.base.errors import InputError, QueryError
from agents_devtools_collector.base.text import error_text
from agents_devtools_collector.cli.options import (
    PORT,
    collecting_options,
    launching_options,
    reading_options,
    rerun_options,
    run_option,
    selecting_options,
    serving_options,
    settings_options,
    text_or_json,
    was_typed,
)
from agents_devtools_collector.settings import Settings
from agents_devtools_protocol import DEFAULT_TAP_PORT, __version__


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="replace")
        try:
            return super().invoke(ctx)
        except (InputError, QueryError) as error:
            click.echo(error_text(error), err=True)
            # For `check` and `diff`, status 1 means that they found something.
            is_of_sql = isinstance(error, QueryError) and ctx.invoked_subcommand == "query"
            ctx.exit(1 if is_of_sql else 2)
        except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            # For these two, 0 would mean a pass. 141 is what a shell shows for SIGPIPE.
            ctx.exit(141 if ctx.invoked_subcommand in ("check", "diff") else 0)


def _examples(*arguments: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  agents-devtools {one}" for one in arguments)


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    epilog=_examples(
        "run -- python agent.py", "check last", "replay", "history", "diff last~1 last", "demo"
    ),
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__)
@collecting_options
@click.pass_context
def cli(ctx: click.Context, /, **options: Any) -> None:
    """DevTools for AI agents. With no command: collect events and serve the page."""
    if ctx.invoked_subcommand is None:
        from agents_devtools_collector.cli.serve import collect

        collect(**options)
        return
    for name in ctx.params:
        if was_typed(name):
            flag = next(one.opts[-1] for one in ctx.command.params if one.name == name)
            raise click.UsageError(f"Put {flag} after the command that it is meant for.")


@cli.command(
    epilog=_examples(
        "run -- python agent.py",
        "run -- node agent.js",
        "run --tap -- go run .",
        "run --exit -- pytest",
        "run --fault 2:429 -- python agent.py",
        "run --break refund -- python agent.py",
    ),
    context_settings={"allow_interspersed_args": False},
)
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@launching_options
def run(command: tuple[str, ...], **options: Any) -> None:
    """Run a command, watch its Python and Node processes, and exit with its status.

    It needs no edit and no install. It uses the running collector, or starts one.
    """
    from agents_devtools_collector.cli.run import run_command

    run_command(list(command), **options)


class _Replay(click.Command):
    """Its SESSION takes the place of `--replay`, and only `--` tells that from a command."""

    def __init__(self, *args: Any, **more: Any) -> None:
        super().__init__(*args, **more)
        self.params = [one for one in self.params if "--replay" not in one.opts]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        super().parse_args(ctx, args[:end])
        if ctx.args and not ctx.resilient_parsing:
            ctx.fail("Give one SESSION at most, and put `--` before a command.")
        ctx.params["command"] = args[end + 1 :]
        return []


@cli.command(
    cls=_Replay,
    epilog=_examples(
        "replay",
        "replay --live-tools refund",
        "replay last~1 --live-from 3",
        "replay --break error",
        "replay bug.ndjson -- python agent.py",
    ),
    context_settings={"allow_extra_args": True},
)
@click.argument("replay", default="last", metavar="[SESSION] [-- COMMAND...]")
@launching_options
def replay(**options: Any) -> None:
    """Run a session again, with the model's replies and the tools' results from its recording.

    By default this is the last session that got replies from a real provider, run with its own
    command, interpreter and folder. SESSION may also be a FILE. Then give a COMMAND, which runs in
    the current folder.
    """
    from agents_devtools_collector.cli.replay import run_replay

    run_replay(**options)


@cli.command(
    "open",
    epilog=_examples("open last", "open session.ndjson", "open s3://my-bucket/agents --since 2h"),
)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@selecting_options
@serving_options
def open_files(files: tuple[str, ...], **options: Any) -> None:
    """Show recordings or archives in the page, read-only."""
    from agents_devtools_collector.cli.serve import show_files

    show_files(files, **options)


@cli.command(
    epilog=_examples(
        'query "select name, status, cost_usd from runs" last',
        'query "select sum(cost_usd) from runs" history',
        'query "from findings" --format csv',
    )
)
@click.argument("sql")
@reading_options
@selecting_options
@click.option(
    "--format",
    "style",
    type=click.Choice(["table", "json", "ndjson", "csv"]),
    default="table",
    help="How to print the rows.",
)
def query(sql: str, style: str, **source: Any) -> None:
    """Run SQL on recordings, or on the running collector.

    Try "show tables" and "describe spans".
    """
    from agents_devtools_collector.cli.data import open_data
    from agents_devtools_collector.cli.results import print_result

    with open_data(**source) as data:
        print_result(data.query(sql), style)


@cli.command(epilog=_examples("tail --errors", "tail session.ndjson --type 'schedule:*' -n 20"))
@reading_options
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
    "--grep",
    "search",
    metavar="TEXT",
    help='Only events that have these words, in any order and case, and each "exact phrase".',
)
@click.option("--errors", is_flag=True, help="Only errors.")
@click.option("--json", "as_json", is_flag=True, help="Print whole envelopes, one a line.")
def tail(files: tuple[str, ...], url: str | None, settings: Settings, **options: Any) -> None:
    """Print events as they arrive, or those of recordings."""
    from agents_devtools_collector.cli.data import open_data
    from agents_devtools_collector.cli.tail import print_events

    # A cache may hold logs newest first, and events are printed in the order of reading.
    with open_data(files, url, settings._replace(no_history=True)) as data:
        print_events(data, follow=not files, **options)


@cli.command(epilog=_examples("check last", "check session.ndjson --fail-on warning --format json"))
@reading_options
@selecting_options
@text_or_json
@click.option(
    "--fail-on",
    type=click.Choice(["error", "warning", "info", "never"]),
    default="error",
    help="Exit with 1 on a finding of this severity or worse, or if there is no agent activity.",
)
@click.option("--ignore", multiple=True, metavar="RULE", help="Leave out a rule. Can be repeated.")
def check(**options: Any) -> None:
    """Say what is wrong in recordings, or in the running collector, and what to do."""
    from agents_devtools_collector.cli.check import run_check

    sys.exit(0 if run_check(**options) else 1)


@cli.command(
    epilog=_examples(
        "diff last~1 last", "diff before.ndjson after.ndjson", "diff --run ID --run ID"
    )
)
@reading_options
@click.option("--run", "runs", multiple=True, metavar="ID", help="A run to compare. Give it twice.")
@click.option("--row", type=click.IntRange(1), metavar="N", help="The steps of the table's row N.")
@click.option("--all", "is_whole", is_flag=True, help="Show every row, and every difference whole.")
@text_or_json
@click.option("--exit-code", is_flag=True, help="Exit with 1 if the steps differ.")
def diff(files: tuple[str, ...], url: str | None, exit_code: bool, **options: Any) -> None:
    """Compare two recordings input by input, or two runs step by step."""
    from agents_devtools_collector.cli.diff import run_diff

    is_same = run_diff(files, url, **options)
    sys.exit(1 if exit_code and not is_same else 0)


@cli.command(epilog=_examples("history", "history --all --format json", "history clear"))
@click.argument("action", type=click.Choice(["clear"]), required=False, metavar="[clear]")
@click.option("--all", "of_all", is_flag=True, help="Include every project.")
@click.option(
    "-n",
    "--limit",
    "most",
    type=click.IntRange(1),
    metavar="N",
    help="List only the newest N.  [default: 30 as text, all as JSON]",
)
@text_or_json
@settings_options
def history(action: str | None, of_all: bool, most: int | None, **options: Any) -> None:
    """List this project's kept sessions, newest first. `history clear` deletes them.

    In every command, `last`, `last~1` or an id stands for a FILE, and `history` for all of them.
    """
    from agents_devtools_collector.cli.history import clear_history, print_history

    if action is None:
        print_history(of_all=of_all, most=most, **options)
    elif most:
        raise click.UsageError("`history clear` deletes them all, so it takes no -n.")
    else:
        clear_history(of_all)


@cli.command(epilog=_examples("mcp", "mcp session.ndjson"))
@reading_options
def mcp(files: tuple[str, ...], url: str | None, settings: Settings) -> None:
    """Serve the running collector and the kept sessions, or only FILEs, over MCP on stdio."""
    if "-" in files:
        raise click.UsageError("Standard input carries the protocol, so it cannot be a FILE.")
    if find_spec("mcp") is None:
        raise InputError("This needs the MCP SDK: pip install mcp")
    from agents_devtools_collector.cli.data import open_data
    from agents_devtools_collector.mcp.server import serve
    from agents_devtools_collector.mcp.sessions import Sessions

    # Whoever names files may have left out what the model must not see.
    sessions = Sessions(settings, lambda ids: open_data(ids, None, settings))
    with open_data(files, url, settings) as data, closing(sessions):
        serve(data, files, None if files or settings.no_history else sessions)


@cli.command(
    epilog=_examples(
        "export -o today.ndjson.gz",
        "export last --run ID -o bug.ndjson",
        "export last -o runs.parquet --view runs",
    )
)
@reading_options
@selecting_options
@run_option("Write")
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
    type=click.Choice(["ndjson", "parquet", "duckdb", "html", "calls"]),
    help="What to write.  [default: by the name of OUT]",
)
@click.option(
    "--view", metavar="NAME", help="The view that a Parquet file holds.  [default: events]"
)
@click.option(
    "--no-content", is_flag=True, help="Leave out prompts, outputs, state and partial text."
)
@click.option("--expand", is_flag=True, help="Write every value inline, for other readers.")
def export(**options: Any) -> None:
    """Write events as NDJSON or Parquet, every view as a DuckDB file, an HTML report, or the
    model calls for a test to replay.

    With --since, --until or --agent, each run or schedule that has such an event is written whole.
    """
    from agents_devtools_collector.cli.export import write_export

    write_export(**options)


@cli.command(epilog=_examples("demo", "demo stall crash --exit"))
@click.argument("scenarios", nargs=-1, metavar="[SCENARIO]...")
@collecting_options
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


@cli.command(epilog=_examples("tap http://127.0.0.1:8000/agent"))
@click.argument("target", metavar="URL", required=False)
@rerun_options
@click.option(
    "--tap-port",
    type=PORT,
    metavar="PORT",
    default=DEFAULT_TAP_PORT,
    help="Where your program sends its requests.",
)
@collecting_options
def tap(**options: Any) -> None:
    """Watch what passes to and from URL: model calls, or an AG-UI, task or card stream.

    It starts a collector of its own. With --replay, URL defaults to the recording's.
    """
    from agents_devtools_collector.cli.tap import run_tap

    sys.exit(run_tap(**options))


@cli.command(
    "js-client", epilog='\b\nExamples:\n  npm install --save-dev "$(agents-devtools js-client)"'
)
def js_client() -> None:
    """Write the npm package for Cloudflare agents here, and print its path.

    Commit that file with your package.json.
    """
    from agents_devtools_collector.cli.js_client import pack

    pack()
