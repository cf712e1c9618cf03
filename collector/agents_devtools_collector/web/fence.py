"""Keeps the processes of a replay that have no hook away from the provider.

They are given this as their proxy, and as the SDKs' base URL. It refuses model calls, and passes
all else on. A Python whose hook is on takes those variables back: see `sitecustomize.py`.
"""

import asyncio
import os
import re
from asyncio import StreamReader, StreamWriter
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from urllib.request import getproxies_environment, proxy_bypass

from yarl import URL

from agents_devtools_collector.replay.rerun import Rerun
from agents_devtools_protocol.wire.endpoints import endpoint_of

_BASE_URLS = (
    "OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL",
    "OLLAMA_HOST", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
)  # fmt: skip
_PROVIDER = re.compile(
    r"api\.(openai|anthropic)\.com|\S*(generativelanguage|aiplatform)\.googleapis\.com"
    r"|bedrock-runtime\.\S+|\S+\.openai\.azure\.com"
).fullmatch
_POST = re.compile(rb"POST (/[^\s?]*)").match
_UNHOOKED = (
    "it comes from a process without the hook, such as Node or `python -I`. For those, use "
    "`agents-devtools tap --replay`."
)


@asynccontextmanager
async def fencing(rerun: Rerun) -> AsyncIterator[dict[str, str]]:
    """Gives the variables that raise it."""
    fence = _Fence(rerun)
    with closing(await asyncio.start_server(fence.serve, "127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        proxies = {"http_proxy": url, "https_proxy": url, "no_proxy": ""}
        upper = {name.upper(): value for name, value in proxies.items()}
        yield proxies | upper | dict.fromkeys(_BASE_URLS, url) | {"NODE_USE_ENV_PROXY": "1"}


def _is_call(method: str, path: str) -> bool:
    """By its path alone. MCP servers have a `/messages` too."""
    is_foreign = path.endswith("/messages") and not path.endswith("/v1/messages")
    return endpoint_of(method, path) is not None and not is_foreign


class _Fence:
    def __init__(self, rerun: Rerun) -> None:
        self._account = rerun.account
        urls = [call.url for call in rerun.recording.calls] if rerun.recording else []
        known = map(URL, {*urls, *(os.getenv(name, "") for name in _BASE_URLS)})
        self._places = {(url.host, url.port) for url in known}

    async def serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        broken = OSError, EOFError, ValueError, asyncio.LimitOverrunError, asyncio.CancelledError
        with closing(writer), suppress(*broken):
            first, *headers = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").splitlines()
            method, target, version = first.split(" ")
            is_tunnel = method == "CONNECT"
            url = URL(f"https://{target}" if is_tunnel else target, encoded=True)
            is_providers = (url.host, url.port) in self._places or _PROVIDER(url.host or "")
            if not url.host or _is_call(method, url.path) or (is_tunnel and is_providers):
                await self._refuse(reader, writer)
                return
            headers = [one for one in headers if one and not re.match("(?i)(proxy-)?conn", one)]
            headers += [] if is_tunnel else ["Connection: close"]  # so that we see each request
            given = not proxy_bypass(url.host) and getproxies_environment().get(url.scheme)
            if proxy := given and URL(given if "://" in given else f"http://{given}"):
                if proxy.user:
                    basic = b64encode(f"{proxy.user}:{proxy.password or ''}".encode()).decode()
                    headers.append(f"Proxy-Authorization: Basic {basic}")
            elif not is_tunnel:
                first = f"{method} {url.raw_path_qs} {version}"
            far_reader, far = await asyncio.open_connection(
                (proxy or url).host, (proxy or url).port
            )
            with closing(far):
                if is_tunnel and not proxy:
                    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    far.write("\r\n".join([first, *headers, "", ""]).encode("latin-1"))
                await asyncio.gather(self._pass_on(reader, far), self._pass_on(far_reader, writer))

    async def _refuse(self, reader: StreamReader, writer: StreamWriter) -> None:
        text = self._account.missed("A request to a provider", [_UNHOOKED]).encode()
        head = b"HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
        writer.write(head % len(text) + text)
        writer.write_eof()
        while await reader.read(65_536):  # or the caller gets a reset, and not the reason
            pass

    async def _pass_on(self, reader: StreamReader, writer: StreamWriter) -> None:
        """Node sends plain HTTP through a tunnel too."""
        with suppress(OSError):
            while piece := await reader.read(65_536):
                if (found := _POST(piece)) and _is_call("POST", found[1].decode("latin-1")):
                    self._account.missed("A request to a provider", [_UNHOOKED])
                    break
                writer.write(piece)
                await writer.drain()
            writer.write_eof()
