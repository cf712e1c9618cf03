"""The server that answers the model calls and tools of a re-run. Its client is in `_http/relay.py`.

The client first asks what to do with a call. A live call is then sent as usual, with the program's
own transport. Any other call is sent here, with the ticket from the first answer. Under
`--break` that answer may first hold the call; see the protocol's `hold.py`.
"""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, nullcontext

import aiohttp
from aiohttp import web
from msgspec import json
from yarl import URL

from agents_devtools_collector.base.forwarding import end_to_end, serving_on, upstream_session
from agents_devtools_collector.replay.answering import send, spoilt
from agents_devtools_collector.replay.answers import Answer
from agents_devtools_collector.replay.breakpoints.calls import HeldCalls
from agents_devtools_collector.replay.breakpoints.debugger import Debugger
from agents_devtools_collector.replay.breakpoints.tools import HeldTools
from agents_devtools_collector.replay.fence import fencing
from agents_devtools_collector.replay.relay_ports import RelayPorts
from agents_devtools_collector.replay.rerun import Rerun
from agents_devtools_collector.replay.verdict import Verdict
from agents_devtools_protocol import TICKET_HEADER, limits
from agents_devtools_protocol.tool_result import Question
from agents_devtools_protocol.values import Object


@asynccontextmanager
async def relaying(rerun: Rerun) -> AsyncIterator[dict[str, str]]:
    """Run the relay, and yield the environment variables of the re-run."""
    with closing(RelayPorts(rerun)) as ports:
        async with relaying_at(ports):
            yield ports.variables


@asynccontextmanager
async def relaying_at(ports: RelayPorts) -> AsyncIterator[None]:
    debugger = Debugger(ports.rerun, *ports.collector) if ports.rerun.plan.breaks else None
    relay = _Relay(ports.rerun, debugger)
    app = web.Application(client_max_size=2 * limits.HISTORY_BYTES)
    app.router.add_post(ports.path, relay.ask)
    app.router.add_route("*", "/{path:.*}", relay.answer)
    holds = debugger.holds.listening() if debugger else nullcontext()
    async with holds, serving_on(ports.relay, app), fencing(ports):
        yield


class _Relay:
    def __init__(self, rerun: Rerun, debugger: Debugger | None) -> None:
        self._rerun = rerun
        self._tickets: dict[str, tuple[str, Verdict]] = {}
        self._held_calls = debugger and HeldCalls(debugger, self._answer_for)
        self._decide_tool = HeldTools(debugger).decide if debugger else rerun.decide_tool

    async def ask(self, request: web.Request) -> web.Response:
        if "tool" in request.query:
            answer: object = self._decide_tool(json.decode(await request.read(), type=Question))
        else:
            answer = await self._ask_of_call(request)
        return web.Response(body=json.encode(answer))

    async def _ask_of_call(self, request: web.Request) -> Object:
        query = request.query
        method, url = query["method"], query["url"]
        if means := query.get("means"):
            self._rerun.missed(method, url, f"a re-run cannot answer a model call over {means}.")
            return {}
        body, follows = await request.read(), int(query.get("follows", 0)) or None
        verdict = self._rerun.decide(method, url, body, "retry" in query, follows)
        holds_tools, held = "no_tools" not in query, self._held_calls
        hold = held.hold(url, body, verdict, holds_tools) if verdict and held else None
        return {"hold": hold} if hold else self._answer_for(url, verdict)

    def _answer_for(self, url: str, verdict: Verdict | None) -> Object:
        ticket, (answer, marks, fault, call) = None, verdict or Verdict()
        if call:
            marks = marks | {"number": call.number}
        if self._rerun.tools and "replay_of" in marks:
            marks = marks | {"tools": self._rerun.tools.replied(marks["replay_of"])}
        # The client blocks all connections to fenced hosts, so we make unbilled requests for it.
        is_fenced = self._rerun.fence is not None and self._rerun.fence.covers(url)
        if answer or fault or is_fenced:
            self._tickets[ticket := secrets.token_hex(16)] = url, Verdict(answer, marks, fault)
        forwards, is_provider = bool(fault) or not answer, bool(verdict)
        return {"ticket": ticket, "marks": marks, "forwards": forwards, "is_provider": is_provider}

    async def answer(self, request: web.Request) -> web.StreamResponse:
        if not (found := self._tickets.pop(request.headers.get(TICKET_HEADER, ""), None)):
            return web.json_response(
                {"error": "This serves only the re-run that started it."}, status=403
            )
        url, (answer, _, fault, _) = found
        body = await request.read()
        try:
            answer = answer or await _fetched(request, url, body, fault)
        except (aiohttp.ClientError, TimeoutError) as error:
            return web.json_response(
                {"error": f"The re-run cannot reach the provider: {error}"}, status=502
            )
        return await send(request, answer, {})


async def _fetched(request: web.Request, url: str, body: bytes, fault: str | None) -> Answer:
    headers = end_to_end(request.headers)
    del headers[TICKET_HEADER]
    async with (
        upstream_session(trust_env=True) as session,
        session.request(
            request.method,
            URL(url, encoded=True),
            data=body or None,
            headers=headers,
            allow_redirects=bool(fault),
        ) as upstream,
    ):
        if fault:
            return await spoilt(upstream, fault)
        return Answer(upstream.status, dict(end_to_end(upstream.headers)), [await upstream.read()])
