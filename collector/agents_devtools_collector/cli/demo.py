"""Run the demo agent in a process of its own, beside a collector."""

import asyncio
import os
import subprocess
import sys
import tempfile
from contextlib import suppress

import click

from agents_devtools_collector.cli.serve import forever, run_server
from agents_devtools_collector.reports.open_work import wait_for_verdict
from agents_devtools_collector.reports.remote import RemoteData
from agents_devtools_collector.server import Server
from agents_devtools_collector.settings import Settings

_AGENT = (sys.executable, "-P", "-m", "agents_devtools_demo")
_VERDICT_SECONDS = 15  # limited, since another copy of the demo may keep its spans open


def run_demo(
    scenarios: tuple[str, ...],
    exit_after: bool,
    list_only: bool,
    chat: bool,
    model: bool,
    settings: Settings,
) -> None:
    flags = {"--list": list_only, "--chat": chat, "--model": model, "--unattended": exit_after}
    arguments = [*(flag for flag, is_set in flags.items() if is_set), "--", *scenarios]
    if list_only or scenarios or model:  # only the agent knows what is valid
        status = subprocess.call([*_AGENT, "--check", *arguments])
        if status or list_only:
            sys.exit(status)

    async def run_agent(server: Server) -> None:
        await server.dataset.numbered()
        earlier_seq = server.dataset.ring.last_seq
        if status := await _run_agent(server, arguments, chat):
            raise click.ClickException(f"The demo agent ended with status {status}.")
        if exit_after:
            data = RemoteData(server.ingest_url, server.token)
            whose = f"starts_with(instance, 'ShopAssistant/') and first_seq > {earlier_seq}"
            await asyncio.to_thread(wait_for_verdict, data, whose, _VERDICT_SECONDS)
        else:
            click.echo("\n  The agent has finished. Look around; Ctrl-C stops the page.", err=True)
            await forever()

    settings = settings._replace(no_open=settings.no_open or exit_after)
    run_server(settings, None, run_agent, purpose="demo")


async def _run_agent(server: Server, arguments: list[str], chat: bool) -> int:
    # Windows kills the agent without warning, so we own the folder for its temporary files.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        environment = os.environ | {
            "AGENTS_DEVTOOLS_URL": server.ingest_url,
            "AGENTS_DEVTOOLS_TOKEN": server.token or "",
            "AGENTS_DEVTOOLS": "1",
            "TMPDIR": folder,
        }
        agent = await asyncio.create_subprocess_exec(
            *_AGENT, *arguments, env=environment, stdout=None if chat else sys.stderr
        )
        try:
            return await agent.wait()
        finally:
            with suppress(ProcessLookupError):
                agent.terminate()
            await agent.wait()
