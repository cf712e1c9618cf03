"""The routes of the v1 protocol, compatible with the TypeScript tool."""

import asyncio
from collections.abc import AsyncIterator, Callable

from aiohttp import web

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.pipeline.dataset import Dataset
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_collector.sources.ingest import ParsedBatch, read_batch, read_wire_batch
from agents_devtools_collector.web.launches import launch_of
from agents_devtools_collector.web.receiving import receiving, store
from agents_devtools_collector.web.shortcut import Take, take_repeats
from agents_devtools_collector.web.sockets import push
from agents_devtools_collector.web.state import STATE, HttpError, State, json_reply
from agents_devtools_protocol import ATTEMPT_HEADER, limits

routes = web.RouteTableDef()

_SOCKET_REST_SECONDS = 0.02


@routes.post("/ingest")
async def ingest(request: web.Request) -> web.Response:
    room = limits.HISTORY_BYTES if request.headers.get(ATTEMPT_HEADER) else 0
    return await _take(request, read_batch, limits.BODY_BYTES + room)


@routes.post("/wire")
async def wire(request: web.Request) -> web.Response:
    """The bytes of model calls, from JavaScript. It is a route of its own, so that a collector
    that cannot read them does not store them."""
    return await _take(request, read_wire_batch, limits.BODY_BYTES + limits.HISTORY_BYTES)


async def _take(
    request: web.Request, read: Callable[[bytes], ParsedBatch], most_bytes: int
) -> web.Response:
    state = request.app[STATE]
    async with receiving(request, most_bytes) as (live, body):
        batch = read(body)
        state.check_sender(request.transport, batch.sender)
        launch = await launch_of(state, request.transport, batch.sender)
        if batch.sender and request.headers.get(ATTEMPT_HEADER) != "1" and not batch.is_wire:
            await live.recall(batch.sender)
        _keep(state, live, request.transport, batch, launch)
    if not batch.refused:
        take_repeats(request, _taker(request, live, read, batch.sender, launch))
        return web.Response(status=204)
    # This is still a success. After an error, a client would resend the good events or give up.
    refused = [{"index": place, "reason": cause} for place, cause in batch.refused.items()]
    return json_reply({"accepted": len(batch.envelopes), "refused": refused})


def _taker(
    request: web.Request,
    live: LiveDataset,
    read: Callable[[bytes], ParsedBatch],
    sender: str | None,
    launch: str | None,
) -> Take:
    """For further batches of a sender whose launch and counter have just been looked up."""
    state, connection = request.app[STATE], request.transport

    def take(body: bytes) -> ParsedBatch | None:
        try:
            batch = read(body)
            if batch.refused or batch.sender != sender:
                return None
            state.check_sender(connection, sender)
            _keep(state, live, connection, batch, launch)
        except (InputError, HttpError):
            return None
        return batch

    return take


def _keep(
    state: State,
    live: LiveDataset,
    connection: asyncio.BaseTransport | None,
    batch: ParsedBatch,
    launch: str | None,
) -> None:
    if state.presence and batch.sender and not batch.isolate:
        state.presence.heard_from(batch.sender, connection if batch.held else None)
        if batch.hello:
            state.presence.greeted(batch.sender, batch.hello)
    store(live, batch, launch)


@routes.get("/events")
async def events(request: web.Request) -> web.StreamResponse:
    await request.app[STATE].main.numbered()
    ring = request.app[STATE].main.ring
    seq, last = _since(request) or 0, ring.last_seq
    response = web.StreamResponse(headers={"Content-Type": "application/json"})
    await response.prepare(request)
    await response.write(b'{"envelopes":[')
    separator = b""
    while seq < last:
        lines, seq = ring.since(seq, limits.MIB)
        if not lines:
            break
        await response.write(separator + b",".join(lines))
        separator = b","
    await response.write(b'],"dropped":%d,"total":%d}' % (ring.dropped, ring.total))
    return response


@routes.get("/health")
async def health(request: web.Request) -> web.Response:
    dataset = request.app[STATE].main
    ring = dataset.ring
    counts = {"total": ring.total, "dropped": ring.dropped, "buffered": ring.buffered}
    return json_reply({"ok": True} | counts | dataset.status().get("shipping", {}))


@routes.get("/config.json")
async def config(request: web.Request) -> web.Response:
    state = request.app[STATE]
    return json_reply({"ingestHost": state.host, "ingestPort": state.ingest_port})


@routes.get("/ws")
async def stream(request: web.Request) -> web.StreamResponse:
    return await push(request, _envelopes(request.app[STATE].main, _since(request)))


async def _envelopes(dataset: Dataset, since: int | None) -> AsyncIterator[bytes]:
    await dataset.numbered()
    ring = dataset.ring
    seq = ring.last_seq if since is None else min(since, ring.last_seq)
    hello = b'{"kind":"hello","seq":%d,"dropped":%d,"total":%d}'
    yield hello % (ring.last_seq, ring.dropped, ring.total)
    while True:
        await dataset.changes.until(lambda: ring.last_seq > seq)  # noqa: B023 - used at once
        lines, seq = ring.since(seq, limits.MIB)
        yield b'{"kind":"events","envelopes":[%b],"dropped":%d}' % (b",".join(lines), ring.dropped)
        if seq >= ring.last_seq or not lines:
            await asyncio.sleep(_SOCKET_REST_SECONDS)


def _since(request: web.Request) -> int | None:
    try:
        return int(text) if (text := request.query.get("since")) else None
    except ValueError:
        raise HttpError(400, "`since` must be a whole number.") from None
