"""The proxy of an offline replay. It covers what the Python client cannot see: native code, and
processes without the hook. It refuses what a provider could bill, and forwards everything else."""

import asyncio
import re
from asyncio import StreamReader, StreamWriter
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from yarl import URL

from agents_devtools_collector.base.forwarding import users_proxy_for
from agents_devtools_collector.replay.relay_ports import RelayPorts
from agents_devtools_collector.replay.rerun import Rerun
from agents_devtools_protocol.wire.endpoints import endpoint_of

_POST = re.compile(rb"POST (/[^\s?]*)").match
_SHARED_PATHS = ("/messages", "/api/chat", "/api/generate")
_UNHOOKED = (
    "it comes from native code, or from a process without the hook, such as `python -I`. "
    "For those, add --tap."
)


@asynccontextmanager
async def fencing(ports: RelayPorts) -> AsyncIterator[None]:
    """Run the proxy, if the re-run has one."""
    if ports.proxy is None:
        yield
        return
    with closing(await asyncio.start_server(_FenceProxy(ports.rerun).serve, sock=ports.proxy)):
        yield


def _is_call(method: str, path: str) -> bool:
    """Recognise a model call to an unknown host by its path. MCP servers use `/messages` too, and
    many a web application has Ollama's paths, whose calls cost nothing."""
    is_foreign = path.endswith(_SHARED_PATHS) and not path.endswith("/v1/messages")
    return endpoint_of(method, path) is not None and not is_foreign


class _FenceProxy:
    def __init__(self, rerun: Rerun) -> None:
        self._rerun = rerun
        taps = map(URL, rerun.fence.taps.values() if rerun.fence else ())
        self._taps = {(one.host, one.port) for one in taps}

    async def serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        broken = OSError, EOFError, ValueError, asyncio.LimitOverrunError, asyncio.CancelledError
        with closing(writer), suppress(*broken):
            first, *headers = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").splitlines()
            method, target, version = first.split(" ")
            is_tunnel = method == "CONNECT"
            url = URL(f"https://{target}" if is_tunnel else target, encoded=True)
            # A tap answers from the recording, and sends nothing on. `no_proxy` cannot name it
            # alone, since curl takes no port there.
            is_tap = (url.host, url.port) in self._taps
            if not is_tap and self._refuses(method, url):
                await self._refuse(self._rerun.missed(method, str(url), _UNHOOKED), reader, writer)
                return
            headers = [one for one in headers if one and not re.match("(?i)(proxy-)?conn", one)]
            if any(one.lower().startswith("upgrade:") for one in headers):
                headers.append("Connection: Upgrade")
            elif not is_tunnel:
                headers.append("Connection: close")  # so that every request passes this check
            if proxy := None if is_tap else users_proxy_for(url):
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
                await asyncio.gather(
                    self._pass_on(reader, far, is_tap), self._pass_on(far_reader, writer, is_tap)
                )

    def _refuses(self, method: str, url: URL) -> bool:
        """A request with no host means that an SDK's base URL points here."""
        return not url.host or _is_call(method, url.path) or self._rerun.refuses(method, str(url))

    async def _refuse(self, why: str, reader: StreamReader, writer: StreamWriter) -> None:
        head = b"HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
        writer.write(head % len(why.encode()) + why.encode())
        writer.write_eof()
        while await reader.read(65_536):  # unread data would make a reset hide the reason
            pass

    async def _pass_on(self, reader: StreamReader, writer: StreamWriter, is_tap: bool) -> None:
        """Copy bytes, but stop at a model call, since Node tunnels plain HTTP too."""
        with suppress(OSError):
            while chunk := await reader.read(65_536):
                path = (found := _POST(chunk)) and found[1].decode("latin-1")
                if path and not is_tap and _is_call("POST", path):
                    self._rerun.missed("POST", path, _UNHOOKED)
                    break
                writer.write(chunk)
                await writer.drain()
            writer.write_eof()
