"""Memory stays under 1 GB. MEMORY_PROOF_MB=1400 sends enough to pass every limit."""

import asyncio
import json
import os
import re
import socket
import sys
from pathlib import Path

import aiohttp
import pytest

from agents_devtools_protocol import limits
from tests.support import capture, span

MEGABYTES = int(os.environ.get("MEMORY_PROOF_MB", "200"))
SENDERS = 200

pytestmark = pytest.mark.usefixtures("default_allocator")


def body(*events):
    return json.dumps(
        {"v": 1, "events": [{"channel": "c", "event": one} for one in events]}
    ).encode()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
async def test_everything_at_once(collector):
    stalled = socket.create_connection(("127.0.0.1", collector.port))
    stalled.sendall(
        b"GET /ws HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
    )

    async def send(sender):
        for batch in range(MEGABYTES // SENDERS):
            ids = (f"{sender}-{batch}-{n}" for n in range(10))
            data = body(*(span(id, run=id, output=os.urandom(50_000).hex()) for id in ids))
            while True:
                async with session.post(f"{collector.url}/ingest", data=data) as reply:
                    if reply.status == 204:
                        break
                    assert reply.status in (429, 503)
                await asyncio.sleep(int(reply.headers["Retry-After"]))

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*map(send, range(SENDERS)))
    assert collector.get("/health")["total"] >= MEGABYTES * 10  # with its notes of each discard
    assert len(collector.get("/events")["envelopes"]) > 600
    [runs] = collector.column("select count(*) from runs")
    assert runs + collector.get("/api/status")["discarded"] == MEGABYTES * 10
    runaway = "select len(list(a.payload)) from events a, events b"
    assert "limit" in collector.request("POST", "/api/query", {"sql": runaway})[1]["error"]
    for _ in range(limits.OPEN_DATASETS + 2):
        assert collector.request("POST", "/api/datasets", capture("mixed-a").read_bytes())[0] == 200
    stalled.close()
    status = Path(f"/proc/{collector.process.pid}/status").read_text()  # noqa: ASYNC240
    peak = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024
    print(f"{MEGABYTES} MB sent, peak memory {peak / 1e6:.0f} MB")
    assert peak < 1e9
