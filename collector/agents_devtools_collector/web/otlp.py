"""OTLP/HTTP, with the replies that its specification asks for."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Iterable

import msgspec
from aiohttp import web

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_collector.sources.ingest import ParsedBatch
from agents_devtools_collector.sources.otlp import from_json
from agents_devtools_collector.web.launches import launch_of
from agents_devtools_collector.web.receiving import receiving, store
from agents_devtools_collector.web.state import STATE, HttpError, State, json_reply
from agents_devtools_protocol import limits
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.otel.records import Record, Rejected
from agents_devtools_protocol.otel.translate import translate

routes = web.RouteTableDef()

_RESOURCE_BYTES, _HOOK_SECONDS = 16 * 1024, 0.3

_OF_LANGFUSE = "/api/public/otel"  # Langfuse's SDK appends this to the host that it is given
PATHS = frozenset({f"{_OF_LANGFUSE}/v1/traces", "/v1/traces", "/v1/logs", "/v1/metrics"})
_PROTOBUF = "application/x-protobuf"


@routes.post(_OF_LANGFUSE + "/v1/{signal:traces}")
@routes.post("/v1/{signal:traces|logs|metrics}")
async def export(request: web.Request) -> web.Response:
    is_protobuf = _is_protobuf(request)
    signal = request.match_info["signal"]
    request.app[STATE].check_sender(request.transport, None)
    launch = await launch_of(request.app[STATE], request.transport)
    async with receiving(request, limits.OTLP_BODY_BYTES) as (live, body):
        if not is_protobuf and request.content_type != "application/json":
            raise HttpError(
                415,
                f"A sender uses the type {request.content_type[:60]!a}, and not {_PROTOBUF} or "
                "application/json. Set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf.",
            )
        batch = await take(request.app[STATE], live, body, signal, is_protobuf, launch)
    if is_protobuf:
        return web.Response(body=protobuf_reply(batch), content_type=request.content_type)
    causes = _causes(batch)
    field = "rejectedSpans" if signal == "traces" else "rejectedLogRecords"
    count = {field: str(len(batch.refused))}
    return json_reply({"partialSuccess": count | {"errorMessage": causes}} if causes else {})


async def take(
    state: State, live: LiveDataset, body: bytes, signal: str, is_protobuf: bool, launch: str | None
) -> ParsedBatch:
    """Store an export. Raises InputError if it is unreadable, and HttpError if storing fails."""
    if signal == "metrics":
        return ParsedBatch([])
    if len(body) < limits.MIB:
        batch = _read(body, signal, is_protobuf)
    else:
        batch = await asyncio.to_thread(_read, body, signal, is_protobuf)
    if launch and b"nodejs" in body[:_RESOURCE_BYTES]:
        # The hook's own report of these calls must come first. See `pipeline/otel_copies.py`.
        await asyncio.sleep(_HOOK_SECONDS)
    # An exporter that missed our reply sends the very same bytes again.
    if (digest := hashlib.sha256(body).digest()) not in state.otlp_digests:
        store(live, batch, launch)
        state.otlp_digests.append(digest)
    return batch


def protobuf_reply(batch: ParsedBatch) -> bytes:
    from agents_devtools_collector.sources.otlp import from_protobuf

    return (
        from_protobuf.partial_success(len(batch.refused), _causes(batch)) if batch.refused else b""
    )


def _causes(batch: ParsedBatch) -> str:
    return "; ".join(cause for cause, _ in Counter(batch.refused.values()).most_common(5))


def error_reply(
    request: web.Request, status: int, message: str, headers: dict[str, str] | None
) -> web.Response:
    """Reply with a google.rpc.Status, in the encoding of the request."""
    if not _is_protobuf(request):
        return json_reply({"message": message}, status, headers)
    from agents_devtools_collector.sources.otlp import from_protobuf

    body = from_protobuf.error_status(message)
    return web.Response(
        body=body, status=status, content_type=request.content_type, headers=headers
    )


def _is_protobuf(request: web.Request) -> bool:
    return request.content_type in (_PROTOBUF, "application/protobuf")


def _read(body: bytes, signal: str, is_protobuf: bool) -> ParsedBatch:
    records: Iterable[Record]
    if is_protobuf:
        from agents_devtools_collector.sources.otlp import from_protobuf  # slow to import

        read = from_protobuf.read_traces if signal == "traces" else from_protobuf.read_logs
        records = read(body)
    else:
        try:
            records = from_json.read_document(
                decode_json(body.decode("utf-8-sig", "replace") or "{}")
            )
        except msgspec.DecodeError as error:
            raise InputError(f"The body is not JSON: {error}") from None
    batch = ParsedBatch([])
    for place, result in enumerate(translate(records)):
        if isinstance(result, Rejected):
            batch.refused[place] = result.cause
        else:
            batch.envelopes.append(result)
    return batch
