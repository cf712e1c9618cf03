"""The collector that `run` starts. It reads its settings, writes its address, and serves until its
standard input closes."""

import asyncio
import os
import pickle
import sys
import threading
from contextlib import suppress

import click

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.text import printable
from agents_devtools_collector.cli.serve import run_server
from agents_devtools_collector.server import Server
from agents_devtools_collector.web import ports


def main() -> None:
    settings, may_move = pickle.load(sys.stdin.buffer)
    if may_move:
        try:
            ports.bind_ingest(settings.host, settings.port).close()
        except InputError:
            settings = settings._replace(port=0)
    answers = os.dup(1)
    os.dup2(2, 1)  # a browser that we open may write there

    async def serve(server: Server) -> None:
        with suppress(BrokenPipeError):
            os.write(answers, pickle.dumps((server.ingest_url, server.token or "")))
            await _end_of_input()

    try:
        run_server(settings, None, serve)
    except InputError as error:
        click.echo("Error: " + "\n".join(map(printable, str(error).splitlines())), err=True)
        sys.exit(2)


async def _end_of_input() -> None:
    loop, ended = asyncio.get_running_loop(), asyncio.Event()

    def wait() -> None:
        os.read(0, 1)
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(ended.set)

    threading.Thread(target=wait, daemon=True).start()  # a pool's thread would hold up the exit
    await ended.wait()


if __name__ == "__main__":
    main()
