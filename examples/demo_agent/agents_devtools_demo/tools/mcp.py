"""Open a session with an MCP server over streamable HTTP, and report how that went."""

import aiohttp

from agents_devtools import Hook, __version__

_INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "agents-devtools-demo", "version": __version__},
    },
}


async def connect_mcp(url: str, observability: Hook) -> bool:
    """Whether the server took the first message of the handshake."""
    outcome = {"state": "connected"}
    headers = {"Accept": "application/json, text/event-stream"}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as session,
            session.post(url, json=_INITIALIZE, headers=headers, raise_for_status=True),
        ):
            pass
    except (aiohttp.ClientError, TimeoutError) as error:
        outcome = {"state": "failed", "error": str(error) or "No reply within 5 s."}
    observability.emit("mcp:client:connect", {"url": url, "transport": "streamable-http"} | outcome)
    return outcome["state"] == "connected"
