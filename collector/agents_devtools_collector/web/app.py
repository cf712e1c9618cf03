"""The one application that answers on every port."""

from aiohttp import web
from aiohttp.typedefs import Handler

from agents_devtools_collector.web import (
    api,
    launches,
    otlp,
    pauses,
    replay_source,
    sessions,
    uploads,
    v1,
)
from agents_devtools_collector.web.guard import add_headers, guard
from agents_devtools_collector.web.sharing import PRIVATE
from agents_devtools_collector.web.state import STATE, HttpError, State
from agents_devtools_protocol import limits
from agents_devtools_ui import STATIC_FOLDER, render_page


def make_app(state: State) -> web.Application:
    app = web.Application(
        middlewares=[guard, _lend] if state.sharing else [guard], client_max_size=limits.BODY_BYTES
    )
    app[STATE] = state
    for module in (v1, otlp, launches, api, uploads, replay_source, pauses):
        app.add_routes(module.routes)
    sessions.add_routes(app)
    app.router.add_get("/", _page)
    app.router.add_static("/static", STATIC_FOLDER)
    app.on_response_prepare.append(add_headers)
    app.on_shutdown.append(_close_sockets)
    return app


@web.middleware
async def _lend(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Lend the collector to another `run`, which sends this header and keeps its connection."""
    sharing, connection = request.app[STATE].sharing, request.transport
    if sharing and connection and "Agents-Devtools-Borrow" in request.headers:
        if sharing.is_closing or not sharing.admits(connection):
            raise HttpError(409, PRIVATE)
        sharing.lend(connection)
    return await handler(request)


async def _page(request: web.Request) -> web.Response:
    state = request.app[STATE]
    return web.Response(text=render_page(state.ingest_port, state.token), content_type="text/html")


async def _close_sockets(app: web.Application) -> None:
    for sending in app[STATE].sockets:
        sending.cancel()
