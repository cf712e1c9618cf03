"""What `run` tells the collector of its command, and which command a connection belongs to."""

import asyncio
from typing import Annotated

import msgspec
from aiohttp import web

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.history.command_note import read_note
from agents_devtools_collector.history.sessions import as_text
from agents_devtools_collector.pipeline.keeper import LAUNCH_ID, Keeper
from agents_devtools_collector.web.processes import is_opened_below
from agents_devtools_collector.web.state import STATE, HttpError, State, json_reply

routes = web.RouteTableDef()

_ExitStatus = Annotated[int, msgspec.Meta(ge=-(2**32), le=2**32)]


@routes.post("/api/launches/{launch}/begin")
async def begin(request: web.Request) -> web.Response:
    """The body is the launch's folder of notes. The session lasts as long as this connection."""
    keeper, launch = _asked(request)
    note = read_note((await request.read()).decode(errors="surrogateescape"), launch)
    connection = request.transport
    keeper.begin(launch, note, connection.is_closing if connection else lambda: True)
    try:
        await (response := json_reply({})).prepare(request)
        await response.write_eof()
    finally:
        keeper.open(launch)
    return response


@routes.post("/api/launches/{launch}/end")
async def end(request: web.Request) -> web.Response:
    """The body is the exit status."""
    keeper, launch = _asked(request)
    try:
        status = msgspec.json.decode(await request.read(), type=_ExitStatus)
    except msgspec.DecodeError:
        raise InputError("The body is not an exit status.") from None
    if launch not in keeper.running:
        raise HttpError(404, "That launch is not running.")
    if (writer := keeper.end(launch, status)) is None:
        why = keeper.why_not(launch)
        return json_reply({"problem": why and f"Nothing is kept: {why}."})
    if summarise := request.app[STATE].summarise:
        summarise(writer, launch)
    session = writer.session
    kept = {"id": session.id, "path": as_text(session.path), "events": writer.events}
    return json_reply((kept if writer.is_listed else {}) | {"problem": writer.problem})


def _asked(request: web.Request) -> tuple[Keeper, str]:
    state, launch = request.app[STATE], request.match_info["launch"]
    if state.live is None or not LAUNCH_ID(launch):
        raise HttpError(404, "There is no such launch.")
    state.check_sender(request.transport, launch)
    return state.live.keeper, launch


async def launch_of(
    state: State, connection: asyncio.BaseTransport | None, sender: str | None = None
) -> str | None:
    """The launch that the sender's id names, or else the one whose process has the connection."""
    if (live := state.live) is None:
        return None
    if launch := live.keeper.launch_of(sender):
        return launch
    if connection is None or not (live.keeper.running or connection in state.launches):
        return None
    if connection not in state.launches:
        state.launches[connection] = await asyncio.to_thread(owner_of, live.keeper, connection)
    if (launch := state.launches[connection]) and sender:
        live.keeper.adopt(sender, launch)
    return launch


def owner_of(keeper: Keeper, connection: asyncio.BaseTransport) -> str | None:
    """The launch whose process has the connection. This is slow. The newest launch is tried
    first, since one `run` may be inside another."""
    running = reversed(list(keeper.running.items()))
    return next(
        (name for name, one in running if one.pid and is_opened_below(one.pid, connection)), None
    )
