"""Do as much of the summary's work as can be done before the command has ended.

For a short command, nearly all of that work is planning SQL and importing, whatever the events.
"""

import asyncio
from contextlib import suppress

import duckdb

from agents_devtools_collector.base.errors import InputError, QueryError
from agents_devtools_collector.index.dependencies import tables_in
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.server import Server
from agents_devtools_collector.sql import catalog

_CHECK_SECONDS = 0.02
_MOST_EVENTS = 10_000  # past this, a head start is small beside the work


async def get_ahead(server: Server) -> None:
    live, presence = server.dataset, server.presence
    assert presence is not None
    # A failure is left to the summary, which reports it.
    with suppress(duckdb.Error, InputError, QueryError):
        with live.reading() as index:
            tables = await asyncio.to_thread(_tables_of_summary, index)
            for step in index.preparations(tables):
                if presence.is_deserted:
                    break
                await asyncio.to_thread(step)
        # A Python hangs up before it takes its modules apart, which is slow if it has an SDK.
        while not (live.ring.total and presence.is_deserted):
            if live.ring.total > _MOST_EVENTS:
                return
            await asyncio.sleep(_CHECK_SECONDS)
        await live.settled()
        with live.reading() as index:
            await asyncio.to_thread(_judge, index, tables)


def _tables_of_summary(index: Index) -> frozenset[str]:
    return tables_in(index.engine, catalog.sql_file("launch.sql")) | {"spans"}


def _judge(index: Index, tables: frozenset[str]) -> None:
    with index.snapshot(tables):
        pass
