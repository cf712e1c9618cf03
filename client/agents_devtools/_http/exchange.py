"""The part of watching a call that runs on the caller's thread: note what happens, and when.

Everything that takes longer with a larger body is left to the transport's thread.
"""

import sys
from collections import deque
from time import monotonic, time

from agents_devtools._delivery.emitter import Emitter
from agents_devtools._http.reporter import CallReporter, Reporter
from agents_devtools._http.request import Request, replay_marks, sending
from agents_devtools._http.retry_scope import RetryScope, open_scope
from agents_devtools._patching.frameworks import chosen
from agents_devtools._patching.integration import Integration
from agents_devtools._program import exits, watching, work
from agents_devtools._program.ask import Ask
from agents_devtools._stacks.frames import instructions_from
from agents_devtools._stacks.holders import here
from agents_devtools._tracing.manual_span import (
    ModelCall,
    announced_call,
    claim_call,
    is_within_a_call,
)
from agents_devtools._values.encoding import note_keys
from agents_devtools_protocol import limits
from agents_devtools_protocol.wire.billed import watched_endpoint
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.endpoints import (
    UNREAD,
    Endpoint,
    members_of,
    polled_response,
)
from agents_devtools_protocol.wire.headers import header_attributes
from agents_devtools_protocol.wire.retries import Retries

_QUICK_TO_READ = 32 * 1024


_failed: "Retries[Exchange]" = Retries()
_polled: dict[str, Emitter] = {}  # by the URL of an API that has background responses


def begin(request: Request, is_billed: bool = False) -> "Attempt | None":
    """None if this is not a model call, or if the user has not chosen to watch it.

    Headers are read only for the retry count, the few that `wire/headers.py` keeps, and an API key
    that an error may quote. With `is_billed`, it is shown even if its URL is unknown.
    """
    if (outer := sending.get()) is not None and outer.is_sending:
        return None
    within = open_scope()
    integration = within.integration if within else chosen("http")
    if integration is None:
        return None
    if (endpoint := _endpoint_of(request, is_billed)) is None:
        return _poll(integration, request)
    url, body, header = endpoint.url, request.body, request.header
    is_conversation, holder = endpoint.is_conversation, here()
    exchange = within.exchange if within else None
    if exchange is None or not exchange.may_retry:
        claimed = claim_call() if is_conversation else None
        exchange = (claimed and claimed.exchange) or _failed.retried(url, body, header)
        if exchange is None or exchange.reporter.endpoint.url != url:
            span = claimed or ModelCall.unreported(integration, endpoint.shapes[0][0] != UNREAD)
            reporter = CallReporter(span, endpoint, claimed is not None, holder)
            exchange = Exchange(span, reporter, claimed is not None)
    span, reporter = exchange.span, exchange.reporter
    if url.endswith(("/responses", "/interactions")):
        _polled[url] = span._emitter
    exchange.try_with(body, within)
    attempt = Attempt(reporter, request, integration, exchange)
    if is_conversation and span._emitter.transport is not None:
        try:  # this closes the last call's tools, so it must come before this call's first event
            ask = Ask(span, reporter.call_id, endpoint.shapes[0][0], holder, reporter.tool_wait)
            exits.watch(span._emitter)
            work.note_call(ask, body)
            attempt.ask = ask
        except Exception as error:
            integration.warn("Some tools and failures are not seen", error)
    reporter.send(body, header_attributes(request.url, header))
    return attempt


def _endpoint_of(request: Request, is_billed: bool) -> Endpoint | None:
    url, body = request.url.partition("?")[0], request.body
    endpoint = watched_endpoint(request.method, url)
    api = endpoint and endpoint.shapes[0][0]
    is_quick = body is None or len(body) <= _QUICK_TO_READ
    # A framework's span must not be claimed for a request that then turns out to be no call.
    if endpoint is not None and (is_quick or (announced_call() and not _is_sure(endpoint))):
        api = endpoint.api_for(members_of(body))
    if api == UNREAD or (is_billed and api is None):
        shapes = endpoint.shapes if endpoint and api else [(UNREAD, "")]
        unread = Endpoint.at(url, [one for one in shapes if one[0] == UNREAD])
        return None if is_within_a_call() else unread
    return endpoint if api else None


def _is_sure(endpoint: Endpoint) -> bool:
    return endpoint.api_for(None) == endpoint.shapes[0][0] or endpoint.url.endswith("/v1/messages")


def _poll(integration: Integration, request: Request) -> "Attempt | None":
    """A request that asks after a background response."""
    response_id = polled_response(request.method, request.url)
    emitter = _polled.get(request.url.partition(f"/{response_id}")[0])
    if response_id is None or emitter is None:
        return None
    return Attempt(Reporter(emitter, response_id), request, integration, None)


def _is_draining() -> bool:
    """An SDK that has its last event reads on only to reuse the connection, and ignores errors."""
    callers = instructions_from(sys._getframe())[:12]
    return any(code.co_name.lstrip("_").startswith("drain_") for code, _ in callers)


class Exchange:
    """One model call, with all its attempts. It stays open while the SDK may still retry."""

    def __init__(self, span: ModelCall, reporter: CallReporter, is_shared: bool) -> None:
        """`is_shared` if a framework has announced the span."""
        self.span, self.reporter, self._is_shared = span, reporter, is_shared
        self.may_retry = False
        self._scope: RetryScope | None = None
        self._body: bytes | None = None

    def try_with(self, body: bytes | None, within: RetryScope | None) -> None:
        self.may_retry, self._body, self._scope = False, body, within
        if within is not None:
            within.exchange = self
        self.span.resume(self)

    def attempted(self, has_failed: bool, error: BaseException | None) -> None:
        self.may_retry = has_failed
        if not has_failed or self._scope is None or not self._scope.is_open:
            self._give_up(error)
        else:
            self.reporter.may_be_retried()

    def sdk_returned(self, error: BaseException | None) -> None:
        """The SDK has raised `error`, or has not tried again after a failed attempt."""
        self.may_retry = self.may_retry or not self.span.is_answered
        self._give_up(error)

    def _give_up(self, error: BaseException | None) -> None:
        body, self._body = self._body, None
        if self.may_retry and self._is_shared and not self.span.is_answered:
            self.span.is_claimed = False  # the framework may retry, and will end the span itself
            self.reporter.may_be_retried()
            return
        if self.may_retry and self.span.is_open:
            _failed.remember(self.reporter.endpoint.url, body, self)
        self.span.finish(error)


class Attempt:
    """One request and its response. No method raises. `exchange` is None for a poll."""

    is_step = False

    def __init__(
        self,
        reporter: Reporter,
        request: Request,
        integration: Integration,
        exchange: Exchange | None,
    ) -> None:
        self.ask: Ask | None = None
        self.is_sending = True
        self.is_reading = False  # a library may close a response just before its last bytes
        self._reporter = reporter
        self._url, self._header = request.url, request.header  # the body may be large
        self._integration = integration
        self._exchange = exchange
        self._is_over = False
        self._status = 0
        self._head: Head | None = None
        self._chunks: deque[tuple[float, bytes]] = deque()
        self._size = 0

    def answered(
        self,
        status: int,
        content_type: str | None,
        encoding: str | None = None,
        whole: bytes | None = None,
    ) -> None:
        """`whole` is the body, if it has been read already."""
        self.is_sending, self._status = False, status
        self._head = Head(status, content_type or "", encoding or "")
        if replay_marks.get():
            self._take_marks()
        if not 200 <= status < 300:
            self._integration.guard(note_keys)(self._url, self._header)
        elif self._exchange is not None:
            self._exchange.span.is_answered = True
            if self.ask is not None and chosen("tools"):
                self.ask.head = self._head
        if whole is not None:
            self._chunks.append((time() * 1000, whole))
            if self.ask is not None:
                self.ask.chunks.append(whole)
            self._size = len(whole)
            self.end(True)

    def feed(self, chunk: bytes) -> None:
        if not self._is_over and chunk and self._size <= limits.REPLY_BYTES:
            self._size += len(chunk)
            if self._exchange is not None:
                (span := self._exchange.span)._has_moved = True
                (span._outer or span)._has_moved = True
            self._chunks.append((time() * 1000, chunk))
            if len(self._chunks) == 1:  # otherwise a queued job will take this chunk too
                self._reporter.feed(self._head, self._chunks)
            if (ask := self.ask) is not None:
                ask.chunks.append(chunk)
                if ask.tools is not None or chunk.find(b'"name"') >= 0:
                    watching.read(ask, False)  # the caller may run a tool before the stream ends

    def resumed(self, for_item: bool) -> None:
        """With `yielded` and `ended`, this observes a generator of the body's chunks."""
        self.is_reading = for_item

    def yielded(self, item: bytes) -> None:
        self.is_reading = False
        self.feed(item)

    def ended(self, error: BaseException | None, result: object = None) -> None:
        if self.is_reading:  # an exception that the reader throws in is not the call's failure
            error = None if error is None or _is_draining() else error
            self.end(error is None, error)

    def end(self, is_whole: bool, error: BaseException | None = None) -> None:
        """The body was read, abandoned, or broken off by `error`. Only the first call counts."""
        if not self._is_over:
            self._is_over, self.is_sending = True, False
            try:
                self._end(is_whole, error)
            except Exception as own:
                self._integration.missed(own)

    def __enter__(self) -> None:
        """Enter while the request is being sent."""
        sending.set(self)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        sending.set(None)
        if error is not None:
            self.end(False, error)

    def closed(self) -> None:
        if not self.is_reading:
            raised = sys.exception()
            self.end(False, raised if isinstance(raised, TimeoutError) else None)

    def _end(self, is_whole: bool, error: BaseException | None) -> None:
        if not self._status:
            self._take_marks()
            note_keys(self._url, self._header)
        self._reporter.attempted(self._head, self._chunks, self._size, is_whole, error)
        if self._exchange is None:
            self._reporter.end()
        else:
            has_failed = isinstance(error, Exception) or not (error or 200 <= self._status < 300)
            self._exchange.attempted(has_failed, error)
            self._reporter.flush()
            if (ask := self.ask) is not None:
                ask.active_at, ask.has_call_failed = monotonic(), has_failed
                ask.is_cut_short = isinstance(error, KeyboardInterrupt)
                watching.read(ask, True)

    def _take_marks(self) -> None:
        if given := replay_marks.get():
            replay_marks.set(None)
            self._reporter.mark(given)
            if self.ask is not None:
                self.ask.marks = given

    def __del__(self) -> None:
        if not self._is_over:  # the caller dropped the response
            self.end(False)
