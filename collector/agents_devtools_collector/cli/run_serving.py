"""Serve for `run` until it has gone and no other `run` is using the collector."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from typing import TYPE_CHECKING

from agents_devtools_collector.base.errors import InputError, QueryError
from agents_devtools_collector.launch.parent import ENDED, Parent
from agents_devtools_collector.launch.watching import say
from agents_devtools_collector.web.entrance import Entrance
from agents_devtools_collector.web.sharing import SharingPolicy

if TYPE_CHECKING:
    from agents_devtools_collector.pipeline.dataset import Dataset
    from agents_devtools_collector.replay.relay_ports import RelayPorts
    from agents_devtools_collector.server import Server

_VERDICT_SECONDS = 8


def serve(
    parent: Parent,
    entrance: Entrance | None,
    relay: "RelayPorts | None",
    taps: AbstractAsyncContextManager[None] | None,
    private_to: str | None,
    when_ready: "Callable[[Dataset], None] | None",
) -> None:
    if entrance is None:
        asyncio.run(_relay(parent, relay, taps))
        return
    from agents_devtools_collector.cli.serve import run_at
    from agents_devtools_collector.launch.head_start import get_ahead

    sharing = SharingPolicy(private_to, say)

    async def collect(server: "Server") -> None:
        if when_ready:
            when_ready(server.dataset)
        ahead = asyncio.create_task(get_ahead(server))
        try:
            await _relay(parent, relay, taps)
        finally:
            ahead.cancel()
        if sharing.is_borrowed:
            parent.detach()
        await sharing.returned()
        await _wait_for_killed_runs(entrance)

    run_at(entrance, None, collect, sharing)


async def _relay(
    parent: Parent, relay: "RelayPorts | None", taps: AbstractAsyncContextManager[None] | None
) -> None:
    """Serve the relay and the taps until `run` has gone. It says when its command has ended, and
    then asks for the re-run's summary."""
    async with AsyncExitStack() as stack, AsyncExitStack() as during_the_command:
        if taps:
            await during_the_command.enter_async_context(taps)
        if relay:
            from agents_devtools_collector.replay.relay import relaying_at

            await stack.enter_async_context(relaying_at(relay))
        with suppress(BrokenPipeError):
            while question := await _next_question(parent):
                if question == ENDED:
                    await during_the_command.aclose()
                    parent.answer(taps is not None)
                elif relay:
                    account = relay.rerun.account
                    parent.answer((account.closing(), bool(account.misses)))


async def _wait_for_killed_runs(entrance: Entrance) -> None:
    """If `run` was killed, stay until its session records the open work as interrupted."""
    keeper = entrance.keeper
    assert keeper is not None
    since = 0 if keeper.running else time.monotonic() - keeper.killed_at
    if since < _VERDICT_SECONDS:
        from agents_devtools_collector.reports.open_work import wait_for_verdict
        from agents_devtools_collector.reports.remote import RemoteData

        data = RemoteData(entrance.ingest_url, entrance.token)
        with suppress(InputError, QueryError):
            await asyncio.to_thread(wait_for_verdict, data, "true", _VERDICT_SECONDS - since)


async def _next_question(parent: Parent) -> str | None:
    """None once `run` has gone."""
    loop = asyncio.get_running_loop()
    given: asyncio.Queue[str | None] = asyncio.Queue()

    def wait() -> None:
        question = None
        with suppress(EOFError):
            question = parent.read()
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(given.put_nowait, question)

    threading.Thread(target=wait, daemon=True).start()  # a pool's thread would delay the exit
    return await given.get()
