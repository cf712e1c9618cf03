"""Where the Python client takes the model calls of a re-run. `agents_devtools._relay` is its side.

It first asks what becomes of a call. One that goes live is then sent as ever, with the program's
own transport. Any other is sent here, with the ticket that the asking gave.
"""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web
from yarl import URL

from agents_devtools_collector.replay.rerun import Rerun, Verdict
from agents_devtools_collector.web import ports
from agents_devtools_collector.web.answering import send, spoilt
from agents_devtools_collector.web.forwarding import end_to_end, serving_on, upstream_session
from agents_devtools_collector.web.state import json_reply
from agents_devtools_protocol import TICKET_HEADER, limits


@asynccontextmanager
async def relaying(rerun: Rerun) -> AsyncIterator[str]:
    """Gives the URL at which to ask. Its path is a secret, since the replies are the user's."""
    path, relay = f"/{secrets.token_hex(16)}", _Relay(rerun)
    app = web.Application(client_max_size=2 * limits.HISTORY_BYTES)
    app.router.add_post(path, relay.ask)
    app.router.add_route("*", "/{path:.*}", relay.answer)
    with ports.bind_tap(0) as listener:
        async with serving_on(listener, app):
            yield ports.url_of(listener) + path


class _Relay:
    def __init__(self, rerun: Rerun) -> None:
        self._rerun = rerun
        self._tickets: dict[str, tuple[str, Verdict]] = {}

    async def ask(self, request: web.Request) -> web.Response:
        method, url = request.query["method"], request.query["url"]
        verdict = self._rerun.decide(method, url, await request.read(), "retry" in request.query)
        ticket, (answer, marks, fault) = None, verdict or Verdict()
        if verdict and (answer or fault):
            self._tickets[ticket := secrets.token_hex(16)] = url, verdict
        return json_reply({"ticket": ticket, "marks": marks, "forwards": bool(fault)})

    async def answer(self, request: web.Request) -> web.StreamResponse:
        if not (found := self._tickets.pop(request.headers.get(TICKET_HEADER, ""), None)):
            return json_reply({"error": "This serves only the re-run that started it."}, 403)
        url, (answer, _, fault) = found
        body = await request.read()
        if answer is None:
            headers = end_to_end(request.headers)
            del headers[TICKET_HEADER]
            try:
                async with (
                    upstream_session(trust_env=True) as session,
                    session.post(URL(url, encoded=True), data=body, headers=headers) as upstream,
                ):
                    answer = await spoilt(upstream, fault or "cut")
            except (aiohttp.ClientError, TimeoutError) as error:
                return json_reply({"error": f"--fault cannot reach the provider: {error}"}, 502)
        return await send(request, answer, {})
