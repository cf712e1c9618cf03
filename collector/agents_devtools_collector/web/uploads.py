"""Open the files that are dropped into the page, each as a dataset of its own."""

import asyncio
import tempfile

from aiohttp import web
from msgspec import DecodeError, json

from agents_devtools_collector.base.selection import Selection
from agents_devtools_collector.history.sessions import is_id
from agents_devtools_collector.pipeline.dataset import Dataset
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
    await keep_open(state, dataset.id, dataset)
    return json_reply(dataset.status())


@routes.delete("/api/datasets/{id}")
async def close_file(request: web.Request) -> web.Response:
    await close_dataset(request.app[STATE], request.match_info["id"])
    return web.Response(status=204)


async def keep_open(state: State, name: str, dataset: Dataset) -> None:
    """Start it, in the place of any other of that name."""
    replaced = state.dropped_files.pop(name, None)
    state.dropped_files[name] = dataset
    dataset.start()
    if replaced:
        await asyncio.to_thread(replaced.discard)
    while len(state.dropped_files) > limits.OPEN_DATASETS:
        # A session can be opened again, and a dropped file cannot. The newest two may be compared.
        older = list(state.dropped_files)[:-2]
        await close_dataset(state, next(filter(is_id, older), older[0]))


async def close_dataset(state: State, dataset_id: str) -> None:
    if dataset := state.dropped_files.pop(dataset_id, None):
        await asyncio.to_thread(dataset.discard)
