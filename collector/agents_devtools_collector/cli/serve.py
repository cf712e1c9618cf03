"""The commands that run a server until they are stopped."""

import asyncio
import logging
import os
import signal
import sys
import threading
import traceback
import webbrowser
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from urllib.parse import quote

import click

from agents_devtools_collector.base.selection import Selection
from agents_devtools_collector.cli.banner import print_banner
from agents_devtools_collector.cli.data import warn_of_gaps, warn_of_skipped
from agents_devtools_collector.cli.options import was_typed
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.pipeline.keeper import Purpose
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_collector.server import Server, serving_at
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.web.entrance import Entrance
from agents_devtools_collector.web.sharing import SharingPolicy
from agents_devtools_protocol import DEFAULT_URL

_PROGRESS_SECONDS = 2

Work = Callable[[Server], Awaitable[None]]


def collect(settings: Settings) -> None:
    async def greet(server: Server) -> None:
        endpoint = "" if server.ingest_url == DEFAULT_URL else f'"{server.ingest_url}"'
        click.echo(
            "  Add to your agent:\n\n"
            "    from agents_devtools import devtools\n"
            f"    observability = devtools({endpoint})\n",
            err=True,
        )
        if isinstance(live := server.dataset, LiveDataset) and live.is_numbering:
            await _show_progress(live)
        warn_of_skipped(server.dataset.skipped)
        await forever()

    run_server(settings, None, greet)


async def _show_progress(live: LiveDataset) -> None:
    shown = None
    while live.is_numbering and not live.error:
        if shown != (shown := f"{live.earlier.progress:.0%}"):
            click.echo(f"  Reading the earlier events: {shown}. New ones are taken.", err=True)
        with suppress(TimeoutError):
            await asyncio.wait_for(live.numbered(), _PROGRESS_SECONDS)
    if not live.error:
        click.echo(f"  Read {live.earlier.events:,} earlier events.", err=True)


def show_files(files: tuple[str, ...], selection: Selection, settings: Settings) -> None:
    inputs = Inputs.from_paths(files, selection)
    if not was_typed("port"):  # leave that port to a collector
        settings = settings._replace(port=0)

    async def report(server: Server) -> None:
        await server.dataset.settled()
        warn_of_gaps(inputs)
        await forever()

    run_server(settings, inputs, report)


def run_server(
    settings: Settings, inputs: Inputs | None, work: Work, purpose: Purpose = "collector"
) -> None:
    async def announced(server: Server) -> None:
        print_banner(entrance, server.dataset, ", ".join(inputs.names) if inputs else "")
        await work(server)

    with closing(Entrance(settings, None if inputs else purpose)) as entrance:
        run_at(entrance, inputs, announced)


def run_at(
    entrance: Entrance, inputs: Inputs | None, work: Work, sharing: SharingPolicy | None = None
) -> None:
    sys.setswitchinterval(0.001)  # the indexer needs the GIL briefly, between calls to DuckDB
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)

    async def main() -> None:
        async with serving_at(entrance, inputs, sharing) as server:
            working = asyncio.ensure_future(work(server))
            _on_stop_signal(working.cancel)
            if not entrance.settings.no_open:
                query = f"/?token={quote(server.token)}" if server.token else ""
                _open_browser(entrance.ui_url + query)
            await asyncio.wait([working])
        if not working.cancelled():
            working.result()

    with suppress(KeyboardInterrupt):  # Ctrl-C came before our own handler was set
        asyncio.run(main())


def _is_our_fault(record: logging.LogRecord) -> bool:
    """Filter out the tracebacks caused by a sender that disconnects or sends invalid HTTP."""
    error = record.exc_info[1] if record.exc_info else None
    # aiohttp trips over itself when a request ends just as a shutdown stops waiting for it.
    if isinstance(error, asyncio.InvalidStateError):
        return traceback.extract_tb(error.__traceback__)[-1].name != "_handle_request"
    from_parser = type(error).__module__ in ("aiohttp.http_exceptions", "aiohttp.web_protocol")
    return not (isinstance(error, ConnectionError) or from_parser)


def _on_stop_signal(stop: Callable[[], object]) -> None:
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        if sys.platform == "win32":
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
        else:
            loop.add_signal_handler(number, stop)


def _open_browser(url: str) -> None:
    # Without a display, webbrowser would start a text browser over our terminal.
    has_display = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if has_display or sys.platform in ("win32", "darwin"):
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


async def forever() -> None:
    await asyncio.Event().wait()
