"""Pass between the page and the pauses of `--break`. `replay/breakpoints/pause.py` has each one.

A pause is only in memory. It holds no key, and no command of the page names an address.
"""

import asyncio
import json
import secrets
from contextlib import suppress

from aiohttp import web

from agents_devtools_collector.web.state import STATE, HttpError, Paused, json_reply
from agents_devtools_protocol import limits
from agents_devtools_protocol.values import Object, as_objects

routes = web.RouteTableDef()

_LISTED = ("kind", "name", "number", "reason", "spanId", "runId")


@routes.get("/api/pauses")
async def hold(request: web.Request) -> web.WebSocketResponse:
    """A relay's WebSocket. It says `about` once, and then each new `state`."""
    state, socket = request.app[STATE], web.WebSocketResponse(max_msg_size=0, timeout=0.5)
    if "Origin" in request.headers or state.live is None or not socket.can_prepare(request):
        raise HttpError(404, "Only a command under --break makes a pause.")
    await socket.prepare(request)
    live, key, paused = state.live, secrets.token_hex(8), Paused(socket)
    task = asyncio.current_task()
    assert task is not None
    state.sockets.add(task)
    try:
        async for message in socket:
            said = message.json()
            paused.about, paused.state = said.get("about", paused.about), said["state"]
            version = live.pauses.get(key, {}).get("version", 0) + 1
            listed = {name: paused.about.get(name) for name in _LISTED}
            live.pauses[key] = listed | {"id": key, "version": version}
            state.pauses[key] = paused
            live.changes.notify()
            if "problem" in said:
                paused.problems.put_nowait(said["problem"])
    finally:
        state.sockets.discard(task)
        state.pauses.pop(key, None)
        live.pauses.pop(key, None)
        live.changes.notify()
        paused.problems.put_nowait("")
    return socket


@routes.post("/api/pauses/{key}/read")
async def read(request: web.Request) -> web.Response:
    """The pause's state. `?about` adds its fixed part, which may be large."""
    paused, prices = _asked(request), request.app[STATE].engine.prices
    about, state = paused.about, paused.state

    def priced() -> list[Object]:
        return [one | prices.of_reply(one) for one in as_objects(state.get("replies"))]

    body = {"state": state | {"replies": await asyncio.to_thread(priced)}}
    return json_reply(
        json.dumps(body | ({"about": about} if "about" in request.query else {})).encode()
    )


@routes.post("/api/pauses/{key}")
async def command(request: web.Request) -> web.Response:
    """The body is a `Command`."""
    paused = _asked(request)
    try:
        given = json.loads(await request.clone(client_max_size=limits.HISTORY_BYTES).read())
    except (ValueError, RecursionError):
        raise HttpError(400, "The body is not JSON.") from None
    async with paused.turn:
        _asked(request)
        with suppress(ConnectionError):
            await paused.socket.send_json(given)
        if problem := await asyncio.shield(paused.problems.get()):
            raise HttpError(400, problem)
    return json_reply({})


def _asked(request: web.Request) -> Paused:
    """A browser says whose page sends a POST, and the guard has refused every other page. So this
    keeps out what is no page, such as a tool of the agent that fetches a URL."""
    if "Origin" not in request.headers:
        raise HttpError(403, "Only the collector's own page can read or drive a pause.")
    if (paused := request.app[STATE].pauses.get(request.match_info["key"])) is None:
        raise HttpError(404, "That pause has ended.")
    return paused
