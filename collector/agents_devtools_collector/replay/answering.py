"""Send a re-run's answer over a real connection, so that a stall or a break is real too."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import aiohttp
from aiohttp import web

from agents_devtools_collector.replay.answers import Answer, first_half
from agents_devtools_collector.sources.replies import chunks_of
from agents_devtools_protocol.wire.body import Body, Head


async def send(
    request: web.Request,
    answer: Answer,
    headers: dict[str, str],
    sent: Callable[[bytes], object] = len,
) -> web.StreamResponse:
    """Send the answer. The handler is cancelled if the caller disconnects."""
    given = {name: value for name, value in answer.headers.items() if value}
    response = web.StreamResponse(status=answer.status or 502, headers=given | headers)
    if answer.breaks_after is None:  # after `Connection: close`, Node takes a break for the end
        response.force_close()
    if answer.breaks_after is None and len(answer.chunks) == 1:
        response.content_length = len(answer.chunks[0])
    with suppress(ConnectionError):
        if answer.status:
            await response.prepare(request)
            for chunk in answer.chunks:
                await response.write(chunk)
                sent(chunk)
        if answer.breaks_after is not None:
            await asyncio.sleep(answer.breaks_after)
            if request.transport:
                request.transport.close()
    return response


async def spoilt(upstream: aiohttp.ClientResponse, fault: str) -> Answer:
    """Return the first half of a provider's reply, which means reading all of it first."""
    content, kind = await upstream.read(), upstream.headers.get("Content-Type", "")
    body = Body(Head(upstream.status, kind, upstream.headers.get("Content-Encoding", "")))
    frames = [*body.feed(content), *body.finish()]
    names, values = ([one[side] for one in frames] for side in (0, 1))
    stream = {"framing": body.framing, "names": names, "frames": values}
    chunks = chunks_of(stream) if body.framing else [body.whole()]
    return first_half(Answer(upstream.status, {"Content-Type": kind}, chunks), fault)
