"""Do as much of the summary's work as can be done before the command has ended.

For a short command, nearly all of that work is planning SQL and importing, whatever the events.
"""

import asyncio
import time
from contextlib import suppress

import duckdb

from agents_devtools_collector.base.errors import InputError, QueryError
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.server import Server
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.catalog import tables_in

_CHECK_SECONDS = 0.02  # a connection has no event for its closing
_MOST_EVENTS, _MOST_SECONDS = 10_000, 60  # past these, nobody would notice a head start


async def get_ahead(server: Server) -> None:
    live, presence = server.dataset, server.presence
    assert presence is not None
    deadline = time.monotonic() + _MOST_SECONDS
    # A failure is left to the summary, which reports it.
    with suppress(duckdb.Error, InputError, QueryError), live.reading() as index:
        tables = tables_in(catalog.sql_file("launch.sql")) | {"spans"}
        steps = index.preparations(tables)
        while presence.has_anyone or not index.events:
            if index.events > _MOST_EVENTS or time.monotonic() > deadline:
                return
            if steps and presence.has_anyone:
                await asyncio.to_thread(steps.pop(0))
            else:
                await asyncio.sleep(_CHECK_SECONDS)
        # A Python hangs up before it takes its modules apart, which is slow if it has an SDK.
        await live.settled()
        await asyncio.to_thread(_judge, index, tables)


def _judge(index: Index, tables: frozenset[str]) -> None:
    with index.snapshot(tables):
        pass
