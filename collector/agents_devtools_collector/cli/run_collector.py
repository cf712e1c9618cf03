"""The process that `run` starts: a collector, the relay of a re-run, or both. It reads a
`StartRequest`, writes back its addresses, and serves until its standard input closes and no other
`run` is using it. Any later message on standard input asks for the re-run's summary."""

import asyncio
import os
import pickle
import sys
import threading
import time
from contextlib import AsyncExitStack, suppress
from urllib.parse import quote

import click

from agents_devtools_collector.base.errors import InputError, QueryError
from agents_devtools_collector.base.ports import PortInUse
from agents_devtools_collector.base.text import printable
from agents_devtools_collector.cli.rerun import prepared
from agents_devtools_collector.cli.serve import run_server
from agents_devtools_collector.launch.watching import say
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_collector.replay.relay import relaying
from agents_devtools_collector.replay.rerun import Rerun
from agents_devtools_collector.server import Server
from agents_devtools_collector.settings import STAYS
from agents_devtools_collector.web.sharing import SharingPolicy

_VERDICT_SECONDS = 8
_REACH = (
    "Providers' keys in the environment are stand-ins. A container is not stopped, nor is a "
    "program without the hook that ignores or drops our proxy variables."
)


def main() -> None:
    settings, plan, launch, may_move, collects = pickle.load(sys.stdin.buffer)
    is_private = settings.record or settings.archive or settings.forward
    sharing = SharingPolicy(launch if is_private else None, say)
    answers = os.dup(1)
    os.dup2(2, 1)  # a browser that we open may write to standard output

    def answer(value: object) -> None:
        with open(answers, "wb", closefd=False) as pipe:
            pickle.dump(value, pipe)

    async def serve(server: Server | None) -> None:
        async with AsyncExitStack() as stack:
            stack.enter_context(suppress(BrokenPipeError))
            variables = await _variables_of(rerun, stack) if rerun else {}
            url, token = (server.ingest_url, server.token or "") if server else ("", "")
            answer((url, token, variables))
            while await _has_question() and rerun:
                answer((rerun.account.closing(), bool(rerun.account.misses)))
        if sharing.is_borrowed:
            _detach(answers)
        await sharing.returned()
        if server:
            await _see_out_the_killed(server)

    try:
        rerun = plan and prepared(plan, settings)
        if not collects:
            asyncio.run(serve(None))
            return
        try:
            run_server(settings, None, serve, sharing, "run")
        except PortInUse:
            if not may_move:
                raise
            run_server(settings._replace(port=0), None, serve, sharing, "run")
    except InputError as error:
        click.echo("Error: " + "\n".join(map(printable, str(error).splitlines())), err=True)
        sys.exit(2)


async def _variables_of(rerun: Rerun, stack: AsyncExitStack) -> dict[str, str]:
    say(rerun.account.opening(_REACH))
    ours = await stack.enter_async_context(relaying(rerun))
    return ours | (rerun.fence.variables_for(os.environ) if rerun.fence else {})


async def _see_out_the_killed(server: Server) -> None:
    """A `run` that was killed cannot wait until its session says that the work was interrupted."""
    assert isinstance(server.dataset, LiveDataset)
    keeper = server.dataset.keeper
    since = 0 if keeper.running else time.monotonic() - keeper.killed_at
    if since < _VERDICT_SECONDS:
        from agents_devtools_collector.reports.open_work import wait_for_verdict
        from agents_devtools_collector.reports.remote import RemoteData

        data = RemoteData(f"{server.ingest_url}?token={quote(server.token or '')}")
        with suppress(InputError, QueryError):
            await asyncio.to_thread(wait_for_verdict, data, "true", _VERDICT_SECONDS - since)


def _detach(answers: int) -> None:
    """Release our pipes, so that `run` and any program that reads its output can end."""
    with suppress(BrokenPipeError):
        os.write(answers, STAYS)
    nothing = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2, answers):
        os.dup2(nothing, stream)


async def _has_question() -> bool:
    loop = asyncio.get_running_loop()
    given: asyncio.Queue[bytes] = asyncio.Queue()

    def wait() -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(given.put_nowait, os.read(0, 1024))

    threading.Thread(target=wait, daemon=True).start()  # a pool's thread would delay the exit
    return bool(await given.get())


if __name__ == "__main__":
    main()
