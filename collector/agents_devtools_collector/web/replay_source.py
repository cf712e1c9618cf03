"""Tell the page where a replay can read what it shows: a kept session, files, or neither."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any

from aiohttp import web

from agents_devtools_collector.history.replayable import why_no_command
from agents_devtools_collector.history.sessions import (
    Session,
    as_text,
    find,
    is_id,
    sessions,
    state_of_recording,
)
from agents_devtools_collector.pipeline.dataset import Dataset
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_collector.web.sessions import check_owner, dataset_of
from agents_devtools_collector.web.state import STATE, HttpError, json_reply

routes = web.RouteTableDef()


@routes.get("/api/replay-source")
async def replay_source(request: web.Request) -> web.Response:
    """`files` are FILE arguments that mean the same from any folder, and hold the events of
    `sender`. Another user, or one on another machine, could not read them and gets none."""
    name, sender = request.query.get("dataset"), request.query.get("sender") or None
    dataset = await dataset_of(request, name)
    found: dict[str, Any] = {"files": [], "has_command": False}
    with suppress(HttpError):
        await check_owner(request)
        if session := await asyncio.to_thread(_session_of, dataset, name, sender):
            found = {"files": [session.id], "has_command": not why_no_command(session)}
        elif dataset is request.app[STATE].main:  # of a dropped file we have only a name
            found["files"] = await asyncio.to_thread(_files_of, dataset)
    return json_reply(found)


def _session_of(dataset: Dataset, name: str | None, sender: str | None) -> Session | None:
    keeper = dataset.keeper if isinstance(dataset, LiveDataset) else None
    launch = keeper.launch_of(sender) if keeper else None
    wanted = launch or (sender or "")[:8]
    launched = (one for one in sessions(None) if one.launch == wanted)
    session = next(launched, None) or find(name or "")
    own = keeper.own if keeper and not (launch or keeper.recording) else None
    # Once the collector has gone on in a new file, the call may be in an earlier one.
    if not session and own and not (own.problem or own.session.continues):
        session = find(own.session.id)
    return session if session and state_of_recording(session) == "kept" else None


def _files_of(dataset: Dataset) -> list[str]:
    """Empty if one cannot be read again, as a pipe, or may have changed its meaning, as `last`."""
    status = dataset.status()
    files = []
    for name in status.get("files") or filter(None, [status.get("recording")]):
        if (path := Path(name)).is_file() or path.is_dir():
            files.append(as_text(path.resolve()))
        elif is_id(name):
            files.append(name)
        else:
            return []
    return files
