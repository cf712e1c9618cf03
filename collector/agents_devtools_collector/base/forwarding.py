"""What the servers that stand between a program and its provider share."""

import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

_ONE_HOP = frozenset(
    {
        "connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "te", "trailer",
        "transfer-encoding", "upgrade", "host", "expect",
    }
)  # fmt: skip


def end_to_end(headers: Mapping[str, str]) -> "CIMultiDict[str]":
    return CIMultiDict(
        (name, value) for name, value in headers.items() if name.lower() not in _ONE_HOP
    )


def upstream_session(trust_env: bool = False) -> aiohttp.ClientSession:
    """It adds nothing to a request, and leaves a reply as it comes."""
    return aiohttp.ClientSession(
        auto_decompress=False,
        cookie_jar=aiohttp.DummyCookieJar(),
        connector=aiohttp.TCPConnector(limit=0),
        skip_auto_headers=("Accept", "User-Agent", "Content-Type"),
        timeout=aiohttp.ClientTimeout(sock_connect=30),
        trust_env=trust_env,
    )


@asynccontextmanager
async def serving_on(listener: socket.socket, app: web.Application) -> AsyncIterator[None]:
    """A caller that hangs up cancels its handler, which hangs up on the other side in turn."""
    runner = web.AppRunner(
        app, access_log=None, auto_decompress=False, handler_cancellation=True, shutdown_timeout=0.2
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=1024).start()
        yield
    finally:
        await runner.cleanup()
