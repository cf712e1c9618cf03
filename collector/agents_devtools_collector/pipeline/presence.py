"""Notice a client process that goes away with work still open.

Our client holds its connection for as long as it lives. The operating system closes it when the
process dies, but not at a breakpoint, where heartbeats would stop.
"""

import asyncio
from typing import Any

from agents_devtools_collector.base.errors import QueryError
from agents_devtools_collector.base.terminal_log import logger
from agents_devtools_collector.index.queries import read_rows
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_protocol import Hello, limits

_PROCESSES_SHOWN = 5
_CHECK_SECONDS = 1.0
_CHECKS_BEFORE_VERDICT = 3  # this outlasts a client's wait before it reconnects


class Presence:
    def __init__(self, live: LiveDataset) -> None:
        self._live = live
        self._connections: dict[str, asyncio.BaseTransport] = {}
        self._missed_checks: dict[str, int] = {}
        self._returned: set[str] = set()
        self._heard_since_start: set[str] | None = set()  # None after `_call_the_roll`

    @property
    def has_anyone(self) -> bool:
        """Whether a process is connected at this moment."""
        return not all(one.is_closing() for one in self._connections.values())

    def heard_from(self, sender: str, connection: asyncio.BaseTransport | None) -> None:
        """Call before accepting a batch. Pass `connection` if the sender keeps it open."""
        if sender not in self._connections and self._live.may_know(sender):
            self._returned.add(sender)
        if self._heard_since_start is not None:
            self._heard_since_start.add(sender)
        if connection is not None:
            self._connections[sender] = connection
            self._missed_checks.pop(sender, None)

    def greeted(self, sender: str, hello: Hello) -> None:
        processes = self._live.processes
        processes[sender] = {
            "agent": hello.agent[:100],
            "pid": hello.pid,
            "hooked": [name[:40] for name in hello.hooked[:40]],
            "isConnected": True,
        }
        if len(processes) > _PROCESSES_SHOWN:
            del processes[next(iter(processes))]
        self._live.changes.notify()

    async def watch(self) -> None:
        await asyncio.gather(self._watch_connections(), self._call_the_roll())

    async def _watch_connections(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            if gone := self._gone():
                for sender in self._live.processes.keys() & gone:
                    self._live.processes[sender] = self._live.processes[sender] | {
                        "isConnected": False
                    }
                    self._live.changes.notify()
                self._live.show_work_of(gone)
                for sender in await self._senders("senders_with_open_work", senders=gone):
                    if sender not in self._connections:
                        self._live.note("devtools:client:lost", {"sender": sender})
            if returned := list(self._returned):
                self._returned.clear()
                for sender in await self._senders("silent_senders", senders=returned):
                    self._live.note("devtools:client:back", {"sender": sender})

    async def _call_the_roll(self) -> None:
        """Find the processes of earlier sessions that died while no collector was running."""
        await asyncio.sleep(limits.RETURN_SECONDS)
        await self._live.numbered()
        end = self._live.earlier_end
        if end and (earlier := await self._senders("processes", until=end)):
            for sender in await self._senders("senders_with_open_work", senders=earlier):
                if sender not in (self._heard_since_start or ()):
                    self._live.note("devtools:client:unheard", {"sender": sender})
        self._heard_since_start = None

    def _gone(self) -> list[str]:
        gone = []
        for sender, connection in list(self._connections.items()):
            if connection.is_closing():
                self._live.note_departure(sender)
                self._missed_checks[sender] = self._missed_checks.get(sender, 0) + 1
                if self._missed_checks[sender] >= _CHECKS_BEFORE_VERDICT:
                    del self._connections[sender], self._missed_checks[sender]
                    gone.append(sender)
        return gone

    async def _senders(self, query: str, **parameters: Any) -> list[str]:
        await self._live.settled()
        try:
            with self._live.reading() as index:
                rows = await asyncio.to_thread(read_rows, index, query, parameters)
        except QueryError as error:
            logger().warning("cannot tell whether a client left work open", cause=str(error))
            return []
        return [row["sender"] for row in rows]
