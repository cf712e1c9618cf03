"""Run the demo agent in a process of its own, beside a collector."""

import asyncio
import os
import sys
from typing import Any

import click

from agents_devtools_collector.cli.serve import forever, run_server
from agents_devtools_collector.server import Server, Settings


def run_demo(
    scenarios: tuple[str, ...],
    exit_after: bool,
    list_only: bool,
    chat: bool,
    model: bool,
    no_open: bool,
    **options: Any,
) -> None:
    async def run_agent(server: Server) -> None:
        environment = os.environ | {
            "AGENTS_DEVTOOLS_URL": server.ingest_url,
            "AGENTS_DEVTOOLS_TOKEN": server.token or "",
            "AGENTS_DEVTOOLS": "1",
        }
        agent = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", "agents_devtools_demo", env=environment, stdout=sys.stderr
        )
        try:
            status = await agent.wait()
        finally:
            if agent.returncode is None:
                agent.terminate()
                await agent.wait()
        if status:
            raise click.ClickException(f"The demo agent ended with status {status}.")
        if not exit_after:
            click.echo("\n  The agent has finished. Look around; Ctrl-C stops the page.", err=True)
            await forever()

    run_server(Settings(**options), None, no_open or exit_after, run_agent)
