"""Wire the parts together, and take them apart in order."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from importlib.util import find_spec

from aiohttp import web

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.export.archiver import Archiver
from agents_devtools_collector.export.shipper import Shipper
from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.pipeline.dataset import Dataset
from agents_devtools_collector.pipeline.file_dataset import FileDataset
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_collector.pipeline.presence import Presence
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.upkeep import Upkeep
from agents_devtools_collector.web.app import make_app
from agents_devtools_collector.web.connection_router import ConnectionRouter
from agents_devtools_collector.web.entrance import Entrance
from agents_devtools_collector.web.otlp_grpc import Grpc
from agents_devtools_collector.web.sharing import SharingPolicy
from agents_devtools_collector.web.state import State
from agents_devtools_protocol import limits

# Our clients hold their connection for life, and its closing tells us that they have died.
_KEEP_ALIVE_SECONDS = 10 * 365 * 24 * 3600
_DRAIN_SECONDS = 0.5
_QUICK_TO_READ_BYTES = limits.MIB


@dataclass(frozen=True)
class Server:
    """A running server. Its URL does not include the token."""

    ingest_url: str
    token: str | None
    dataset: Dataset
    presence: Presence | None


@asynccontextmanager
async def serving(settings: Settings, inputs: Inputs | None = None) -> AsyncIterator[Server]:
    """Collect and serve or, given `inputs`, serve those files. Starting may raise InputError."""
    with closing(Entrance(settings, None if inputs else "collector")) as entrance:
        async with serving_at(entrance, inputs) as server:
            yield server


@asynccontextmanager
async def serving_at(
    entrance: Entrance, inputs: Inputs | None, sharing: SharingPolicy | None = None
) -> AsyncIterator[Server]:
    settings, token = entrance.settings, entrance.token
    ingest, ui, otlp, grpc = entrance.ingest, entrance.ui, entrance.otlp, entrance.grpc
    async with AsyncExitStack() as stack:
        after_the_engine = stack.enter_context(ExitStack())
        memory_bytes = limits.FOLLOWING_MEMORY_BYTES if inputs and inputs.log_roots else None
        engine = stack.enter_context(closing(Engine(settings, memory_bytes=memory_bytes)))
        dataset: Dataset
        if inputs is None:
            log, keeper = entrance.log, entrance.keeper
            assert log is not None
            assert keeper is not None
            dataset = LiveDataset(engine, settings.buffer_size, log, entrance.redactor, keeper)
        else:
            dataset = FileDataset(engine, settings.buffer_size, inputs, settings)
        state = State(engine, dataset, settings.host, ingest.getsockname()[1], token, settings)
        state.sharing = sharing
        shippers = []
        if live := state.live:
            own_ports = {one.getsockname()[1] for one in (ingest, ui, otlp, grpc) if one}
            shippers = list(_shippers(settings, live, own_ports))
            state.presence = Presence(live)
            stack.callback(asyncio.create_task(state.presence.watch()).cancel)
        runner = web.AppRunner(
            make_app(state),
            access_log=None,
            auto_decompress=False,  # so that we see, and count, encodings that aiohttp lacks
            keepalive_timeout=_KEEP_ALIVE_SECONDS,
            shutdown_timeout=_DRAIN_SECONDS,
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        dataset.start()
        stack.callback(_stop_datasets, state, after_the_engine)
        if live and live.log.earlier_size <= _QUICK_TO_READ_BYTES:
            await dataset.numbered()
            if dataset.error:
                raise InputError(dataset.error)
        if live:
            upkeep = Upkeep(live, settings)
            state.summarise = upkeep.summarise_soon
            stack.push_async_callback(upkeep.finish)
            stack.callback(asyncio.create_task(upkeep.run()).cancel)
        for shipper in shippers:
            shipper.start()
        stack.push_async_callback(_finish_shipping, dataset, shippers)
        otlp_url, grpc_url = entrance.otlp_url, entrance.grpc_url
        assert runner.server is not None
        router = ConnectionRouter(state, runner.server, _advice_on_grpc(grpc_url, otlp_url))
        for listener in {ingest, ui, otlp}:
            stack.callback((await router.open(listener)).close)
        entrance.is_busy = lambda: state.bytes_arriving > 0
        if grpc and live:  # without the `grpc` extra, gRPC senders are still counted
            service = Grpc(state, live)
            stack.push_async_callback(service.close)
            stack.callback((await router.open(grpc, service.protocol if grpc_url else None)).close)
        yield Server(entrance.ingest_url, token, dataset, state.presence)


def _advice_on_grpc(grpc_url: str | None, otlp_url: str) -> str:
    if grpc_url:
        return f"Set OTEL_EXPORTER_OTLP_ENDPOINT={grpc_url}."
    return (
        f"Set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf and OTEL_EXPORTER_OTLP_ENDPOINT={otlp_url}"
        + ("." if find_spec("grpc") else ", or install the collector with its extra `grpc`.")
    )


def _shippers(settings: Settings, live: LiveDataset, own_ports: set[int]) -> Iterator[Shipper]:
    if settings.archive:
        yield Archiver(live, settings.archive)
    if settings.forward:
        from agents_devtools_collector.export.forwarder import Forwarder  # protobuf is slow

        yield Forwarder(live, settings.forward, settings.forward_headers, own_ports)


async def _finish_shipping(dataset: Dataset, shippers: list[Shipper]) -> None:
    if shippers and isinstance(dataset, LiveDataset):
        dataset.is_sealed = True
        seconds = limits.SHIPPING_EXIT_SECONDS
        await asyncio.gather(*(asyncio.to_thread(one.finish, seconds) for one in shippers))


def _stop_datasets(state: State, after_the_engine: ExitStack) -> None:
    for dataset in (state.main, *state.dropped_files.values()):
        dataset.stop()
        # A thread that is still in native code when Python exits aborts the process.
        after_the_engine.callback(dataset.join)
    for pool in (state.page_reads, state.user_queries):
        pool.shutdown(wait=False, cancel_futures=True)
