"""Open the files that are dropped into the page, each as a dataset of its own."""

import asyncio
import tempfile

from aiohttp import web
from msgspec import DecodeError, json

from agents_devtools_collector.base.selection import Selection
from agents_devtools_collector.pipeline.file_dataset import FileDataset
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.web.state import STATE, HttpError, State, json_reply
from agents_devtools_protocol import limits

routes = web.RouteTableDef()


@routes.post("/api/datasets")
async def open_file(request: web.Request) -> web.Response:
    state = request.app[STATE]
    try:
        chosen = json.decode(request.query.get("selection", "[]"), type=Selection)
    except DecodeError as error:
        raise HttpError(400, f"The selection cannot be read: {error}") from None
    inputs = Inputs(chosen)
    spool = tempfile.TemporaryFile()  # noqa: SIM115 - Inputs closes it once it has been read
    try:
        async for chunk in request.content.iter_chunked(limits.MIB):
            spool.write(chunk)
        await asyncio.to_thread(inputs.add, request.query.get("name", "The file"), spool)
    except OSError as error:
        spool.close()
        raise HttpError(503, f"Cannot store the file: {error.strerror}.") from None
    except BaseException:
        spool.close()
        raise
    dataset = FileDataset(state.engine, 0, inputs, state.settings)
    state.dropped_files[dataset.id] = dataset
    dataset.start()
    while len(state.dropped_files) > limits.OPEN_DATASETS:
        await _close(state, next(iter(state.dropped_files)))
    return json_reply(dataset.status())


@routes.delete("/api/datasets/{id}")
async def close_file(request: web.Request) -> web.Response:
    await _close(request.app[STATE], request.match_info["id"])
    return web.Response(status=204)


async def _close(state: State, dataset_id: str) -> None:
    if dataset := state.dropped_files.pop(dataset_id, None):
        await asyncio.to_thread(dataset.discard)
