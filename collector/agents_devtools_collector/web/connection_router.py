"""Look at a connection's first bytes, to tell HTTP from gRPC and TLS."""

import asyncio
import socket
from collections.abc import Callable
from functools import partial
from typing import cast

from agents_devtools_collector.web.launches import owner_of
from agents_devtools_collector.web.state import State

Serving = Callable[[], asyncio.Protocol]

_HTTP_2, _TLS = b"PRI ", b"\x16\x03"
_MOST_COUNTED = 1_000  # these senders have shown no token, so they must not be able to fill the log


class ConnectionRouter:
    def __init__(self, state: State, http: Serving, grpc_advice: str) -> None:
        self._state = state
        self._http = http
        self._grpc_advice = grpc_advice
        self._counted = 0

    async def open(self, listener: socket.socket, grpc: Serving | None = None) -> asyncio.Server:
        choose = partial(self._choose, listener.getsockname()[1], grpc)
        loop = asyncio.get_running_loop()
        return await loop.create_server(lambda: _Sniffer(choose), sock=listener, backlog=1024)

    def _choose(
        self, port: int, grpc: Serving | None, first: bytes, connection: asyncio.Transport
    ) -> Serving | None:
        if not first.startswith((_TLS, _HTTP_2)):
            return self._http
        if (sharing := self._state.sharing) and not sharing.takes_events(connection):
            return None
        if first.startswith(_TLS):
            cause = "TLS, which is not served. Begin its endpoint with http://, not https://."
        elif grpc:
            return grpc
        else:
            cause = f"gRPC. {self._grpc_advice}"
        self._counted += 1
        if self._counted <= _MOST_COUNTED and (live := self._state.live):
            launch = owner_of(live.keeper, connection)
            live.note_refusal(
                f"A sender to port {port} speaks {cause}", launch, is_of_a_setting=True
            )
        return None


class _Sniffer(asyncio.Protocol):
    def __init__(self, choose: Callable[[bytes, asyncio.Transport], Serving | None]) -> None:
        self._choose = choose
        self._first = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)

    def data_received(self, data: bytes) -> None:
        self._first += data
        if len(self._first) < len(_HTTP_2):
            return
        if serving := self._choose(self._first, self._transport):
            self._transport.set_protocol(protocol := serving())
            protocol.connection_made(self._transport)
            protocol.data_received(self._first)
        else:
            self._transport.close()
