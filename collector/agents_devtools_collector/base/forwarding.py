"""Helpers for the servers that proxy a program's requests to its provider."""

import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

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


def users_proxy_for(url: URL) -> URL | None:
    """The proxy that our environment names for it. Raises ValueError if that is no URL."""
    proxies = getproxies_environment()
    given = proxies.get(url.scheme) or proxies.get("all")
    if not given or proxy_bypass_environment(f"{url.host}:{url.port}", proxies):
        return None
    proxy = URL(given if "://" in given else f"http://{given}")
    # Many programs ignore ALL_PROXY, so one that we cannot use is no reason to fail.
    return proxy if url.scheme in proxies or proxy.scheme.startswith("http") else None


def upstream_session(trust_env: bool = False) -> aiohttp.ClientSession:
    """Make a client session that adds nothing to a request and does not decode the reply."""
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
    """Serve `app`. When a caller disconnects, its handler and upstream request are cancelled."""
    runner = web.AppRunner(
        app, access_log=None, auto_decompress=False, handler_cancellation=True, shutdown_timeout=0.2
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=1024).start()
        yield
    finally:
        await runner.cleanup()
