"""Run the collector with a pass-through beside it."""

import click
from aiohttp import web

from agents_devtools_collector.base.text import printable
from agents_devtools_collector.cli.serve import forever, run_server
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_collector.server import Server
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.web import ports
from agents_devtools_collector.web.tap import make_tap, parse_target


def run_tap(target: str, tap_port: int, settings: Settings) -> None:
    url = parse_target(target)

    async def pass_through(server: Server) -> None:
        assert isinstance(server.dataset, LiveDataset)
        # A front end that hangs up cancels its handler, which hangs up on the agent in turn.
        runner = web.AppRunner(
            make_tap(url, server.dataset),
            access_log=None,
            auto_decompress=False,
            handler_cancellation=True,
            shutdown_timeout=0.2,
        )
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            shown = printable(str(url.with_user(None).with_query(None)))
            address = click.style(ports.url_of(listener), bold=True)
            click.echo(f"  Point your front end at {address} in place of {shown}\n", err=True)
            await forever()
        finally:
            await runner.cleanup()

    with ports.bind_tap(tap_port) as listener:
        run_server(settings, None, pass_through)
