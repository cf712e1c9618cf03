"""The tap: a proxy to one URL that records the model calls and agent streams that pass through."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import closing
from functools import cached_property

import aiohttp
from aiohttp import web
from yarl import URL

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.forwarding import end_to_end, upstream_session, users_proxy_for
from agents_devtools_collector.base.hosts import host_of, is_loopback
from agents_devtools_collector.base.tunnel import tunnel
from agents_devtools_collector.pipeline.intake import own_event
from agents_devtools_collector.replay.answering import send, spoilt
from agents_devtools_collector.replay.answers import Answer
from agents_devtools_collector.replay.rerun import Rerun
from agents_devtools_collector.sources.ingest import ParsedBatch
from agents_devtools_collector.sources.streams.live import LiveStream, LiveStreams
from agents_devtools_collector.sources.tapped_calls import Tapped, TappedCalls
from agents_devtools_collector.sources.tapped_sockets import TappedSocket
from agents_devtools_collector.sources.unpacking import unpacked_request
from agents_devtools_collector.web.state import json_reply
from agents_devtools_protocol import limits
from agents_devtools_protocol.values import Object
from agents_devtools_protocol.wire.retries import is_retry
from agents_devtools_protocol.wire.sockets import is_responses, socket_url

_BROKEN = "The connection closed before the reply was complete"
_EVENT_STREAM = "text/event-stream"
_AGUI_PROTOBUF = "application/vnd.ag-ui.event+proto"

Store = Callable[[ParsedBatch], None]


def parse_target(text: str) -> URL:
    try:
        target = URL(re.sub("^ws(?=s?://)", "http", text) if "://" in text else f"http://{text}")
        if target.scheme in ("http", "https") and target.host and target.port:
            return target
    except ValueError:
        pass
    raise InputError(f"{text} is not an HTTP URL.")


def make_tap(target: URL, store: Store, rerun: Rerun | None = None) -> web.Application:
    app = web.Application(client_max_size=2 * limits.HISTORY_BYTES)
    tap = _Tap(target, store, rerun)
    app.cleanup_ctx.append(tap.session)
    app.router.add_route("*", "/{path:.*}", tap.forward)
    return app


class _Tap:
    def __init__(self, target: URL, store: Store, rerun: Rerun | None) -> None:
        self._rerun = rerun
        if rerun and rerun.fence:
            rerun.fence.enclose(str(target))
        self._target, self._store = target, store
        self._streams = LiveStreams(f"{target.host}:{target.port}", store, self._note_refusal)
        self._calls = TappedCalls(f"{target.host}:{target.port}", store)

    async def session(self, app: web.Application) -> AsyncIterator[None]:
        async with upstream_session() as self._session:
            yield

    async def forward(self, request: web.Request) -> web.StreamResponse:
        origin = request.headers.get("Origin")
        is_local = origin is None or is_loopback(host_of(origin))
        is_local &= request.headers.get("Sec-Fetch-Site") != "cross-site" or origin is not None
        if not is_local or not is_loopback(host_of(f"//{request.headers.get('Host', '')}")):
            return json_reply({"error": "The tap serves only pages on this machine."}, 403)
        cors = (
            {"Access-Control-Allow-Origin": origin, "Access-Control-Allow-Credentials": "true"}
            if origin
            else {}
        )
        if method := request.headers.get("Access-Control-Request-Method"):
            cors["Access-Control-Allow-Methods"] = method
            cors["Access-Control-Allow-Headers"] = request.headers.get(
                "Access-Control-Request-Headers", ""
            )
            return web.Response(status=204, headers=cors)
        if (url := self._url_for(request.rel_url)) is None:
            return json_reply(
                {"error": "The tap forwards only to its URL, and below it."}, 403, cors
            )
        packed = await request.read()
        body = self._unpacked(request, packed)
        headers = end_to_end(request.headers)
        headers["Accept-Encoding"] = "identity"
        method, address = request.method, str(url)
        if is_socket := request.headers.get("Upgrade", "").lower() == "websocket":
            headers.update(Connection="Upgrade", Upgrade=request.headers["Upgrade"])
            method, address = "CONNECT", socket_url(address)
        call = self._calls.begin(method, address, body, request.headers)
        verdict = None
        if self._rerun:
            has_http_calls = self._rerun.recording and not self._rerun.has_socket_calls
            if is_socket and has_http_calls and is_responses(address):
                # This is no miss: Codex takes the status as a sign to use HTTP.
                return json_reply({"error": "A replay answers only over HTTP."}, 426, cors)
            verdict = self._rerun.decide_for_tap(
                method, address, body, is_retry(request.headers.get)
            )
            if verdict is None and self._rerun.plan.is_offline:
                return json_reply({"error": "A replay answers only model calls."}, 404, cors)
        if verdict and call:
            call.mark(verdict.marks)
        if verdict and verdict.answer:
            return await _answer(request, verdict.answer, cors, call)
        try:
            upstream = await self._session.request(
                request.method,
                url,
                data=packed or None,
                headers=headers,
                allow_redirects=False,
                proxy=self._proxy,
            )
            half = verdict and verdict.fault and await spoilt(upstream, verdict.fault)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            message = f"The tap cannot reach {self._target.origin()}: {_cause(error)}"
            if call:
                call.end(False, message)
                # As providers nest it, or OpenAI's Go SDK shows a JSON error in its place.
                return json_reply({"error": {"message": message}}, 502, cors)
            self._note("tap:error", {"error": message})
            return json_reply({"error": message}, 502, cors)
        except asyncio.CancelledError:
            if call:
                call.end(False)
            raise
        if half:
            return await _answer(request, half, cors, call)
        async with upstream:
            if is_socket and upstream.status == 101:
                with closing(TappedSocket(self._calls, address, request.headers)) as socket:
                    return await tunnel(request, upstream, socket.sent, socket.received)
            return await self._relay(request, upstream, body, cors, call)

    def _unpacked(self, request: web.Request, packed: bytes) -> bytes:
        try:
            return unpacked_request(packed, request.headers.get("Content-Encoding", ""))
        except InputError as error:
            self._note_refusal(f"The tap did not read a request, because {error}")
            return packed

    def _url_for(self, asked: URL) -> URL | None:
        """The front end may name the target's own path, or paths relative to it."""
        base, path = self._target.raw_path.rstrip("/"), asked.raw_path
        if ".." in asked.path.replace("\\", "/").split("/"):
            return None
        if path == "/":
            path = self._target.raw_path
        elif path != base and not path.startswith(f"{base}/"):
            path = base + path
        query = "&".join(filter(None, (self._target.raw_query_string, asked.raw_query_string)))
        scheme, authority = self._target.scheme, self._target.raw_authority
        return URL.build(
            scheme=scheme, authority=authority, path=path, query_string=query, encoded=True
        )

    async def _relay(
        self,
        request: web.Request,
        upstream: aiohttp.ClientResponse,
        body: bytes,
        cors: dict[str, str],
        call: Tapped | None,
    ) -> web.StreamResponse:
        headers = end_to_end(upstream.headers)
        headers.update(cors)
        response = web.StreamResponse(status=upstream.status, headers=headers)
        stream = None if call else self._watch(request, upstream, body)
        if call:
            _answered(call, upstream.status, upstream.headers)
        elif upstream.status >= 400:
            failure = f"{request.method} {request.path} was answered with {upstream.status}"
            self._note("tap:error", {"error": failure})
        is_whole, broken = False, None
        try:
            await response.prepare(request)
            async for chunk in upstream.content.iter_any():
                await response.write(chunk)  # forward first, so that parsing adds no delay
                if reader := call or stream:
                    reader.feed(chunk)
            is_whole = True
        except (aiohttp.ClientError, ConnectionError):
            if upstream.content.exception():
                broken = _BROKEN
            # The front end must see a broken stream as broken, not as ended.
            if request.transport:
                request.transport.close()
        finally:
            if call:
                call.end(is_whole, broken)
            if stream:
                self._streams.disconnect(stream)
        return response

    def _watch(
        self, request: web.Request, upstream: aiohttp.ClientResponse, body: bytes
    ) -> LiveStream | None:
        if upstream.content_type == _AGUI_PROTOBUF:
            self._note_refusal("The tap does not read AG-UI as protobuf")
            return None
        # AG-UI's client reads the answer as events whatever its type, so some servers name none.
        is_expected = upstream.status == 200 and _EVENT_STREAM in request.headers.get("Accept", "")
        if upstream.content_type != _EVENT_STREAM and not is_expected:
            return None
        encoding = upstream.headers.get("Content-Encoding", "identity").lower()
        if encoding not in ("identity", "gzip", "x-gzip", "deflate"):
            self._note_refusal(f"The tap does not read streams encoded as {encoding}")
            return None
        last_id = request.headers.get("Last-Event-ID", "")
        return self._streams.connect(str(upstream.url), body, last_id, encoding != "identity")

    def _note(self, event_type: str, payload: Object) -> None:
        self._store(ParsedBatch([own_event(event_type, payload)]))

    def _note_refusal(self, reason: str) -> None:
        self._note("devtools:refused", {"reasons": {reason[:300]: None}})

    @cached_property
    def _proxy(self) -> URL | None:
        """Raises ValueError."""
        proxy = None if is_loopback(self._target.host or "") else users_proxy_for(self._target)
        if proxy and proxy.scheme not in ("http", "https"):
            raise ValueError(f"it can use only an HTTP proxy, and yours is {proxy.scheme}")
        return proxy


def _cause(error: Exception) -> str:
    """The text of a proxy's refusal would have its URL, with any password."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered {error.status}"
    return str(error)


def _answered(call: Tapped, status: int, headers: Mapping[str, str]) -> None:
    call.answered(status, headers.get("Content-Type", ""), headers.get("Content-Encoding", ""))


async def _answer(
    request: web.Request, answer: Answer, cors: dict[str, str], call: Tapped | None
) -> web.StreamResponse:
    if call is None:
        return await send(request, answer, cors)
    if answer.status:
        _answered(call, answer.status, answer.headers)
    broken = None
    try:
        response = await send(request, answer, cors, call.feed)
        broken = None if answer.breaks_after is None else _BROKEN
        return response
    finally:
        call.end(answer.breaks_after is None, broken)
