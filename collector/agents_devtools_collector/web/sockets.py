"""A WebSocket on which only the server sends."""

import asyncio
from collections.abc import AsyncIterator

from aiohttp import WSCloseCode, web

from agents_devtools_collector.base.terminal_log import logger
from agents_devtools_collector.web.state import STATE, HttpError


async def push(request: web.Request, messages: AsyncIterator[bytes]) -> web.WebSocketResponse:
    """Send `messages` until either side ends. A stalled reader stalls only its own iterator."""
    socket = web.WebSocketResponse(compress=False, timeout=0.5, max_msg_size=4096)
    if request.method != "GET" or not socket.can_prepare(request):
        # A client that offered another version must learn ours.
        raise HttpError(400, f"{request.path} is a WebSocket.", {"Sec-WebSocket-Version": "13"})
    await socket.prepare(request)

    async def send() -> None:
        async for message in messages:
            await socket.send_str(message.decode())

    async def listen() -> None:
        async for _ in socket:
            pass

    sending, listening = asyncio.create_task(send()), asyncio.create_task(listen())
    open_sockets = request.app[STATE].sockets
    open_sockets.add(sending)
    try:
        await asyncio.wait((sending, listening), return_when=asyncio.FIRST_COMPLETED)
    finally:
        open_sockets.discard(sending)
        sending.cancel()
        listening.cancel()
        failure, _ = await asyncio.gather(sending, listening, return_exceptions=True)
    code = WSCloseCode.GOING_AWAY
    if isinstance(failure, Exception) and not isinstance(failure, ConnectionError):
        logger().error("closing a WebSocket after an error", cause=repr(failure))
        code = WSCloseCode.INTERNAL_ERROR
    await socket.close(code=code, drain=False)
    return socket
