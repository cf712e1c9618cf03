"""SQL for users, and the reads, status and export that the page and the commands use."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import orjson
from aiohttp import web

from agents_devtools_collector.export.files import recording
from agents_devtools_collector.export.part import shown_part
from agents_devtools_collector.index.queries import read_json, run_query
from agents_devtools_collector.index.sandbox import Result
from agents_devtools_collector.pipeline.dataset import Dataset
from agents_devtools_collector.reports import differing
from agents_devtools_collector.reports.batch import batch_table
from agents_devtools_collector.reports.data import LocalData
from agents_devtools_collector.reports.differences import in_words
from agents_devtools_collector.reports.differing import side_of
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.web.sessions import dataset_of
from agents_devtools_collector.web.sockets import push
from agents_devtools_collector.web.state import STATE, HttpError, json_reply
from agents_devtools_protocol import limits
from agents_devtools_protocol.messages import Counter

routes = web.RouteTableDef()

_STATUS_REST_SECONDS = 0.015
# The page redraws at each status. These fields change with every batch, so they alone can wait.
_MINOR_FIELDS, _MINOR_SECONDS = {"lag": 0, "evicted": 0}, 0.5
_STREAMED_PAST_BYTES = 4 * limits.MIB
_READS_OF_FINDINGS = ("problems", "run_problems", "diagnosis")

T = TypeVar("T")
_View = Literal["runs", "problems", "timeline", "recovery", "schedules", "connections", "stream"]


class _DataScope(msgspec.Struct, kw_only=True):
    dataset: str | None = None
    at: Counter | None = None
    instance: str | None = None


class _Read(_DataScope, kw_only=True):
    settled: bool = False  # wait for every acknowledged event, as a query does


class _Query(_DataScope, kw_only=True):
    sql: str
    limit: Annotated[int, msgspec.Meta(ge=1, le=limits.QUERY_ROWS)] = limits.QUERY_ROWS


class _Export(_DataScope, kw_only=True):
    channels: list[str] | None = None
    errors: bool = False
    search: str | None = None
    after: Counter | None = None
    view: _View | None = None
    run: str | None = None
    status: str | None = None
    callback: str | None = None
    start: float | None = None
    end: float | None = None


class _Side(_DataScope, kw_only=True):
    run: str | None = None


class _Comparison(msgspec.Struct):
    before: _Side
    after: _Side
    step: Counter | None = None  # only this step of two runs, with all its differences
    whole: bool = False  # the changes that a batch shares, in full


@routes.post("/api/query")
async def query(request: web.Request) -> web.Response:
    state = request.app[STATE]
    asked = _decode(await request.read(), _Query)
    dataset = await _complete(await dataset_of(request, asked.dataset))
    with dataset.reading() as index:
        run = partial(
            run_query, index, asked.sql, at=asked.at, instance=asked.instance, most_rows=asked.limit
        )
        result = await asyncio.get_running_loop().run_in_executor(state.user_queries, run)
    more = {"discarded": dataset.discarded} if dataset.discarded else {}
    if sum(map(len, result.rows)) < _STREAMED_PAST_BYTES:
        return json_reply(result.as_json(more))
    return web.Response(body=_in_parts(result, more), content_type="application/json")


async def _in_parts(result: Result, more: dict[str, int]) -> AsyncIterator[bytes]:
    """Stream the result, since one large body would be copied twice on its way to the socket."""
    head, _, tail = result._replace(rows=[]).as_json(more).rpartition(b'"rows":[]')
    part = bytearray(head + b'"rows":[')
    for place, row in enumerate(result.rows):
        part += b"," * bool(place) + row
        if len(part) >= limits.MIB:
            yield bytes(part)
            part.clear()
    yield bytes(part + b"]" + tail)


@routes.post("/api/read/{name}")
async def read(request: web.Request) -> web.Response:
    state = request.app[STATE]
    body = await request.read()
    name, asked = request.match_info["name"], _decode(body, _Read)
    dataset = await dataset_of(request, asked.dataset)
    await (_complete(dataset) if asked.settled else dataset.begun())
    # Rules, which include the user's, may be slow and must not occupy the page's threads.
    pool = state.user_queries if name in _READS_OF_FINDINGS else state.page_reads
    with dataset.reading() as index:
        run = partial(read_json, index, name, _decode(body, dict[str, Any]), not asked.settled)
        return json_reply(await asyncio.get_running_loop().run_in_executor(pool, run))


@routes.post("/api/compare")
async def compare(request: web.Request) -> web.Response:
    """Compare two runs as `diff` does, or else two datasets. The runs may be in different ones."""
    state, asked = request.app[STATE], _decode(await request.read(), _Comparison)
    if (asked.before.run is None) != (asked.after.run is None):
        raise HttpError(400, "Name a run on both sides, or on neither.")
    first, second = [
        await _complete(await dataset_of(request, side.dataset))
        for side in (asked.before, asked.after)
    ]
    with first.reading() as old, second.reading() as new:
        before, after = LocalData(old, asked.before.at), LocalData(new, asked.after.at)
        run = partial(_compared, before, after, asked)
        compared = await asyncio.get_running_loop().run_in_executor(state.user_queries, run)
    return json_reply(msgspec.json.encode(compared))


def _compared(before: LocalData, after: LocalData, asked: _Comparison) -> dict[str, Any]:
    first, second = side_of(before, asked.before.run), side_of(after, asked.after.run)
    if asked.after.run is None:
        return batch_table(first, second, asked.whole)
    if asked.step is None:
        return differing.compare(first, second, in_words)
    return in_words(differing.one_step(first, second, asked.step), set(), is_whole=True)


@routes.get("/api/views")
async def views(request: web.Request) -> web.Response:
    described = [
        {"name": view.name, "description": view.description, "columns": view.columns}
        for view in catalog.public_views()
    ]
    return json_reply({"views": described})


@routes.get("/api/export")
async def export(request: web.Request) -> web.StreamResponse:
    asked = _decode(request.query.get("filters", "{}").encode(errors="replace"), _Export)
    dataset = await _complete(await dataset_of(request, asked.dataset))
    if dataset.is_closed:  # its index may lack events
        raise HttpError(503, "The collector is stopping, or that file was closed.")
    response = web.StreamResponse(
        headers={"Content-Type": "application/x-ndjson", "Content-Disposition": "attachment"}
    )
    with dataset.reading() as index:
        chunks = recording(index, msgspec.structs.asdict(asked))
        while chunk := await asyncio.to_thread(next, chunks, b""):
            await response.prepare(request)
            await response.write(chunk)
    return response


@routes.post("/api/export/size")
async def export_size(request: web.Request) -> web.Response:
    """How much the export of a view would hold."""
    state, asked = request.app[STATE], _decode(await request.read(), _Export)
    dataset = await _complete(await dataset_of(request, asked.dataset))
    with dataset.reading() as index:
        choose = partial(shown_part, index, msgspec.structs.asdict(asked))
        part = await asyncio.get_running_loop().run_in_executor(state.user_queries, choose)
    return json_reply({"events": part.events, "things": part.things, "leftOut": part.left_out})


@routes.get("/api/status")
async def status(request: web.Request) -> web.StreamResponse:
    """Send the dataset's status once, or over a WebSocket whenever it changes."""
    dataset = await dataset_of(request, request.query.get("dataset"), afresh=True)
    if "Upgrade" not in request.headers:
        return json_reply(dataset.status())
    return await push(request, _statuses(dataset))


async def _statuses(dataset: Dataset) -> AsyncIterator[bytes]:
    sent: dict[str, Any] = {}

    def has_changed(besides: dict[str, int]) -> bool:
        return dataset.is_closed or dataset.status() | besides != sent | besides

    while not dataset.is_closed:
        sent = dataset.status()
        yield orjson.dumps(sent)
        await asyncio.sleep(_STATUS_REST_SECONDS)
        await dataset.changes.until(partial(has_changed, {}))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_MINOR_SECONDS):
                await dataset.changes.until(partial(has_changed, _MINOR_FIELDS))


async def _complete(dataset: Dataset) -> Dataset:
    await dataset.settled()
    if dataset.error:
        raise HttpError(503, dataset.error)
    return dataset


def _decode(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise HttpError(
            400, f"The request is not the JSON that this route takes: {error}"
        ) from None
