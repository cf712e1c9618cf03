"""The `agents-devtools` command."""

import os
import sys


def main() -> None:
    _put_the_users_folders_last()
    if sys.argv[1:2] == ["run"]:
        from agents_devtools_collector.launch.child import end_as
        from agents_devtools_collector.launch.shortcut import run_at_once

        if (status := run_at_once(sys.argv[2:])) is not None:
            end_as(status)
    from importlib.util import find_spec

    needed = ("aiohttp", "click", "duckdb", "jinja2", "orjson", "rich", "structlog")
    if missing := [name for name in needed if find_spec(name) is None]:
        sys.stderr.write(
            f"Only the client is installed here (missing: {', '.join(missing)}). To run the "
            "collector, install agents-devtools with its dependencies, here or elsewhere.\n"
        )
        sys.exit(2)
    if sys.argv[1:2] == ["run"] and "--" in sys.argv:  # so it is no call for help
        from agents_devtools_collector.launch.helper import helper

        helper()
    from agents_devtools_collector.base.own_process import tune

    tune(starts_users_command=sys.argv[1:2] in (["run"], ["replay"]))
    from agents_devtools_collector.cli import cli

    cli(prog_name="agents-devtools")


def _put_the_users_folders_last() -> None:
    """PYTHONPATH is meant for the agent. A `queue.py` there must not shadow the one we import."""
    own = {os.path.abspath(one) for one in os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    sys.path.sort(key=lambda folder: os.path.abspath(folder) in own)


if __name__ == "__main__":
    main()
