"""OTLP over gRPC.

grpcio serves a private port, and we relay the public port to it. That lets us notice senders that
use TLS, and a collector that gets no gRPC never imports the library.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_collector.web import otlp
from agents_devtools_collector.web.launches import launch_of
from agents_devtools_collector.web.state import HttpError, State
from agents_devtools_protocol import limits

_SERVICES = {"traces": "trace.v1.Trace", "logs": "logs.v1.Logs", "metrics": "metrics.v1.Metrics"}
_AT_ONCE = limits.ARRIVING_BYTES // limits.OTLP_BODY_BYTES
_UNREAD = (
    f"A gRPC message could not be read. Keep it under {limits.OTLP_BODY_BYTES // limits.MIB} MiB, "
    "and set OTEL_EXPORTER_OTLP_COMPRESSION to gzip or none."
)


class Grpc:
    def __init__(self, state: State, live: LiveDataset) -> None:
        self._state = state
        self._live = live
        self._starting = asyncio.Lock()
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._server: Any = None
        self._port = 0
        self._launches: dict[str, str | None] = {}  # by the port that we relay a sender from

    def protocol(self) -> asyncio.Protocol:
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._relay)

    async def close(self) -> None:
        if self._server:
            await self._server.stop(0.5)

    async def _relay(self, outer: asyncio.StreamReader, back: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError):  # asyncio would log either error
            launch = await launch_of(self._state, back.transport)
            async with self._starting:
                await self._start()
            inner, onward = await asyncio.open_connection("127.0.0.1", self._port)
            self._launches[port := str(onward.get_extra_info("sockname")[1])] = launch
            try:
                await asyncio.gather(_copy(outer, onward), _copy(inner, back))
            finally:
                self._launches.pop(port, None)
        back.close()

    async def _start(self) -> None:
        if self._server:
            return
        import grpc

        handlers = [
            grpc.method_handlers_generic_handler(
                f"opentelemetry.proto.collector.{service}Service",
                # Treating the call as a stream lets us check the token before reading the body.
                {"Export": grpc.stream_unary_rpc_method_handler(partial(self._export, signal))},
            )
            for signal, service in _SERVICES.items()
        ]
        options = [("grpc.max_receive_message_length", limits.OTLP_BODY_BYTES)]
        self._server = grpc.aio.server(handlers=handlers, options=options)
        self._port = self._server.add_insecure_port("127.0.0.1:0")
        await self._server.start()

    async def _export(self, signal: str, messages: AsyncIterator[bytes], context: Any) -> bytes:
        from grpc import StatusCode

        offered = dict(context.invocation_metadata()).get("authorization", "").partition(" ")[2]
        if not self._state.admits(offered):
            await context.abort(StatusCode.UNAUTHENTICATED, "Give the collector's token.")
        launch = self._launches.get(context.peer().rpartition(":")[2])
        try:
            async with self._room:
                body = await self._read(messages)
                return otlp.protobuf_reply(
                    await otlp.take(self._state, self._live, body, signal, True, launch)
                )
        except InputError as error:
            self._live.note_refusal(str(error), launch, is_of_a_setting=str(error) == _UNREAD)
            await context.abort(StatusCode.INVALID_ARGUMENT, str(error))
        except HttpError as error:
            await context.abort(StatusCode.UNAVAILABLE, str(error))
        except TimeoutError:
            await context.abort(StatusCode.DEADLINE_EXCEEDED, "The message stopped coming.")
        return b""

    async def _read(self, messages: AsyncIterator[bytes]) -> bytes:
        async with asyncio.timeout(limits.SILENT_SENDER_SECONDS):
            async for message in messages:
                return message
        raise InputError(_UNREAD)


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await source.read(limits.MIB):
            target.write(chunk)
            await target.drain()
    target.close()
