"""The steps that all ingest routes share: limit the body, record a refusal, write the log."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import StreamReader, web

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_collector.sources.ingest import ParsedBatch, TooManyEvents
from agents_devtools_collector.sources.unpacking import DAMAGE, ENCODINGS, unpacked
from agents_devtools_collector.web.launches import launch_of
from agents_devtools_collector.web.state import STATE, HttpError
from agents_devtools_protocol import limits

_UNDECODABLE = "The body cannot be decoded as its headers say."
_HEAD = re.compile(rb'\{"v":1,"sender":"([\w-]{1,64})","first":(\d{1,15}),')
_TRY_AGAIN = {"Retry-After": "1"}


@asynccontextmanager
async def receiving(
    request: web.Request, most_bytes: int
) -> AsyncIterator[tuple[LiveDataset, bytes]]:
    """Yield the decompressed body. An InputError in the block is recorded as a loss."""
    state = request.app[STATE]
    if (live := state.live) is None:
        raise HttpError(
            409, "This collector shows files and takes no events. Start one without `open`."
        )
    size, head = 0, b""

    async def gathered(coming: AsyncIterator[bytes]) -> bytes:
        nonlocal size, head
        chunks = []
        state.bytes_arriving, size = state.bytes_arriving - size, 0
        async for chunk in coming:
            head = head or chunk[:128]
            size += len(chunk)
            state.bytes_arriving += len(chunk)
            if size > most_bytes:
                raise HttpError(
                    413, f"The body is over the limit of {most_bytes // limits.MIB} MiB."
                )
            if state.bytes_arriving > limits.ARRIVING_BYTES:
                raise HttpError(429, "Too much is arriving at once.", _TRY_AGAIN)
            chunks.append(chunk)
        return b"".join(chunks)

    try:
        encoding = request.headers.get("Content-Encoding", "").strip().lower() or "identity"
        if encoding not in ("identity", *ENCODINGS):
            raise HttpError(
                415,
                f"A sender uses the encoding {encoding[:40]!a}, which we lack. "
                "Set OTEL_EXPORTER_OTLP_COMPRESSION to gzip or none.",
            )
        body = await gathered(_arriving(request.content))
        if encoding != "identity":
            body = await gathered(_decoded(body, encoding))
        yield live, body
    except (InputError, HttpError) as error:
        status = error.status if isinstance(error, HttpError) else 400
        if status in (400, 413, 415):
            found = _HEAD.match(head)
            launch = await launch_of(state, request.transport, found and found[1].decode())
            live.note_refusal(str(error), launch, is_of_a_setting=status == 415)
        if isinstance(error, TooManyEvents):
            raise HttpError(413, str(error)) from None
        raise
    except ConnectionError:
        note_cut_short(live, head)
        raise
    finally:
        state.bytes_arriving -= size


def note_cut_short(live: LiveDataset, head: bytes) -> None:
    """The body that begins with `head` did not end. Its sender may have been killed."""
    if found := _HEAD.match(head):
        live.expect(found[1].decode(), int(found[2]), 1)


async def _arriving(content: StreamReader) -> AsyncIterator[bytes]:
    try:
        while not content.is_eof():
            async with asyncio.timeout(limits.SILENT_SENDER_SECONDS):
                chunk = await content.read(limits.MIB)
            yield chunk
        while chunk := content.read_nowait(limits.MIB):
            yield chunk
    except web.RequestPayloadError:
        raise HttpError(400, _UNDECODABLE) from None
    except TimeoutError:
        raise HttpError(408, "The body stopped coming.") from None


async def _decoded(body: bytes, encoding: str) -> AsyncIterator[bytes]:
    try:
        for chunk in unpacked(body, encoding):
            yield chunk
            await asyncio.sleep(0)  # a long body must not hold up the other senders
    except DAMAGE:
        raise HttpError(400, _UNDECODABLE) from None


def store(live: LiveDataset, batch: ParsedBatch, launch: str | None) -> None:
    try:
        live.accept(batch, launch)
    except OSError as error:
        raise HttpError(503, f"Cannot write the log: {error.strerror}.", _TRY_AGAIN) from None
