"""What `run` starts: a collector, the relay of a re-run, or both. It reads its order, writes its
addresses, and serves until its standard input closes. Any further message asks for the account."""

import asyncio
import os
import pickle
import sys
import threading
from contextlib import AsyncExitStack, suppress

import click

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.text import printable
from agents_devtools_collector.cli.rerun import prepared
from agents_devtools_collector.cli.serve import run_server
from agents_devtools_collector.launch.rerunning import Relay
from agents_devtools_collector.launch.watching import say
from agents_devtools_collector.replay.keys import stand_in_keys
from agents_devtools_collector.replay.rerun import Rerun
from agents_devtools_collector.server import Server
from agents_devtools_collector.web import ports
from agents_devtools_collector.web.fence import fencing
from agents_devtools_collector.web.relay import relaying


def main() -> None:
    settings, plan, may_move, collects = pickle.load(sys.stdin.buffer)
    if may_move:
        try:
            ports.bind_ingest(settings.host, settings.port).close()
        except InputError:
            settings = settings._replace(port=0)
    answers = os.dup(1)
    os.dup2(2, 1)  # a browser that we open may write there

    def answer(value: object) -> None:
        with open(answers, "wb", closefd=False) as pipe:
            pickle.dump(value, pipe)

    async def serve(server: Server | None) -> None:
        async with AsyncExitStack() as stack:
            stack.enter_context(suppress(BrokenPipeError))
            relay = rerun and await _relay_for(rerun, stack)
            answer((server.ingest_url, server.token or "", relay) if server else ("", "", relay))
            while await _has_question() and rerun:
                answer((rerun.account.closing(), bool(rerun.account.misses)))

    try:
        rerun = plan and prepared(plan, settings)
        if collects:
            run_server(settings, None, serve)
        else:
            asyncio.run(serve(None))
    except InputError as error:
        click.echo("Error: " + "\n".join(map(printable, str(error).splitlines())), err=True)
        sys.exit(2)


async def _relay_for(rerun: Rerun, stack: AsyncExitStack) -> Relay:
    say(rerun.account.opening())
    url = await stack.enter_async_context(relaying(rerun))
    if not (rerun.recording and rerun.plan.is_offline):
        return Relay(url, {}, {})
    keys = stand_in_keys({call.url for call in rerun.recording.calls})
    return Relay(url, keys, await stack.enter_async_context(fencing(rerun)))


async def _has_question() -> bool:
    loop = asyncio.get_running_loop()
    given: asyncio.Queue[bytes] = asyncio.Queue()

    def wait() -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(given.put_nowait, os.read(0, 1024))

    threading.Thread(target=wait, daemon=True).start()  # a pool's thread would hold up the exit
    return bool(await given.get())


if __name__ == "__main__":
    main()
