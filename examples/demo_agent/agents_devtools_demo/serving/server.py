"""Serve an assistant on loopback: AG-UI over SSE at /agui, and the same events at /ws."""

import asyncio
import json
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Literal
from uuid import uuid4

import msgspec
from aiohttp import WSMsgType, web
from aiohttp.typedefs import Handler

from agents_devtools_demo.agent import ShopAssistant
from agents_devtools_demo.serving.agui import AgUiRun, Event, Work
from agents_devtools_demo.turn import Conversation

_AGENT = web.AppKey("agent", ShopAssistant)


class _Command(msgspec.Struct):
    type: Literal["ask", "approve", "decline", "cancel", "retry"]
    text: str = ""


class _Resume(msgspec.Struct, rename="camel"):
    interrupt_id: str
    status: Literal["resolved", "cancelled"]
    payload: dict[str, Any] | None = None


class _RunInput(msgspec.Struct, rename="camel"):
    thread_id: str
    run_id: str
    messages: list[dict[str, Any]]
    resume: list[_Resume] | None = None


@asynccontextmanager
async def serving(agent: ShopAssistant) -> AsyncIterator[str]:
    """Yields the server's URL."""
    app = web.Application(middlewares=[_refuse_web_pages])
    app[_AGENT] = agent
    app.add_routes([web.post("/agui", _serve_agui), web.get("/ws", _serve_socket)])
    runner = web.AppRunner(app, shutdown_timeout=0.5)
    await runner.setup()
    try:
        listener = socket.create_server(("127.0.0.1", 0))
        await web.SockSite(runner, listener).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        await runner.cleanup()


@web.middleware
async def _refuse_web_pages(request: web.Request, handler: Handler) -> web.StreamResponse:
    # Any site that the user has open could otherwise spend their model's key.
    if "Origin" in request.headers:
        raise web.HTTPForbidden(text="The demo agent does not talk to web pages.")
    return await handler(request)


async def _serve_agui(request: web.Request) -> web.StreamResponse:
    try:
        given = msgspec.json.decode(await request.read(), type=_RunInput)
        conversation = Conversation(request.query.get("user", "customer"), given.thread_id)
        work = _agui_work(request.app[_AGENT], conversation, given)
    except ValueError as error:
        raise web.HTTPBadRequest(text=str(error)) from None
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)

    async def send(event: Event) -> None:
        await response.write(f"data: {json.dumps(event)}\n\n".encode())

    await AgUiRun(send, given.thread_id, given.run_id).tell(work)
    return response


def _agui_work(agent: ShopAssistant, conversation: Conversation, given: _RunInput) -> Work:
    if given.resume:
        reply, turn = given.resume[0], agent.memory.unfinished(conversation)
        if not (turn and turn.pending_calls and turn.pending_calls[0]["id"] == reply.interrupt_id):
            raise ValueError(f"Nothing waits under the id {reply.interrupt_id}.")
        approved = reply.status == "resolved" and (reply.payload or {}).get("approved") is True
        return lambda audience: agent.resume(conversation, audience, approved)
    last = given.messages[-1] if given.messages else {}
    if last.get("role") != "user" or not isinstance(last.get("content"), str):
        raise ValueError("The last message must be the user's, as text.")
    return lambda audience: agent.ask(conversation, last["content"], audience)


async def _serve_socket(request: web.Request) -> web.WebSocketResponse:
    agent, query = request.app[_AGENT], request.query
    conversation = Conversation(query.get("user", "customer"), query.get("thread", uuid4().hex))
    client = web.WebSocketResponse()
    await client.prepare(request)
    runs: list[asyncio.Task[None]] = []
    with agent.observability.connection() as connection:
        try:
            async for message in client:
                if message.type is not WSMsgType.TEXT:
                    continue
                try:
                    command = msgspec.json.decode(message.data, type=_Command)
                except ValueError as error:
                    await client.send_json({"type": "RUN_ERROR", "message": str(error)})
                    continue
                await _cancel(runs)  # a new command replaces the run under way
                if command.type != "cancel":
                    run = AgUiRun(client.send_json, conversation.thread, uuid4().hex)
                    work = _socket_work(agent, conversation, command)
                    runs.append(asyncio.create_task(run.tell(work)))
            connection.close(client.close_code)
        finally:
            await _cancel(runs)
    return client


def _socket_work(agent: ShopAssistant, conversation: Conversation, command: _Command) -> Work:
    if command.type == "ask":
        return lambda audience: agent.ask(conversation, command.text, audience)
    approved = {"approve": True, "decline": False}.get(command.type)
    return lambda audience: agent.resume(conversation, audience, approved)


async def _cancel(runs: list[asyncio.Task[None]]) -> None:
    while runs:
        runs[-1].cancel()
        await asyncio.wait([runs.pop()])
