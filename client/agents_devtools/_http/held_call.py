"""A model call that `--break` holds. Each try goes to the call's own URL, with its own headers."""

from collections.abc import Awaitable, Callable, MutableMapping
from time import time
from types import SimpleNamespace
from typing import Any

from agents_devtools._base.ids import new_id
from agents_devtools._delivery.emitter import OFF
from agents_devtools._http import signing
from agents_devtools._http.request import Request, is_decided, sending
from agents_devtools._program.context import latest_ask
from agents_devtools._program.line import Gone, Line, at_once
from agents_devtools._values.encoding import describe, note_keys, without_keys
from agents_devtools_protocol.hold import OWN_TRY, TRY, Hello, Hold, Sent
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.call import WireCall
from agents_devtools_protocol.wire.endpoints import endpoint_of
from agents_devtools_protocol.wire.headers import header_attributes

Headers = MutableMapping[str, Any]
# An adapter's way to send a body with these headers, and to read the whole response.
Send = Callable[[bytes, dict[str, Any]], Sent]
SendAsync = Callable[[bytes, dict[str, Any]], Awaitable[Sent]]

_OF_THE_BODY = ("content-length", "transfer-encoding")
_WATCHED_HERE = SimpleNamespace(is_sending=True)


class HeldCall:
    def __init__(self, hold: Hold, request: Request, ticket_in: Callable[[Any], Any]) -> None:
        """`ticket_in` takes the relay's answer, or None if it has gone."""
        self._hold, self._request, self._ticket_in = hold, request, ticket_in

    def wait(self, headers: Headers, send: Send) -> Any:
        """Gives the ticket, or None. It renews a signature in `headers`, which may have expired."""

        async def sending_at_once(body: bytes, given: dict[str, Any]) -> Sent:
            return send(body, given)

        return at_once(self.wait_async(headers, sending_at_once, may_await=False))

    async def wait_async(self, headers: Headers, send: SendAsync, may_await: bool = True) -> Any:
        ask, request = latest_ask.get(), self._request
        self._ask = ask = ask if ask is not None and ask.call._started is not None else None
        self._sign = signing.signer_of(request)
        hello = Hello(self._hold.key, can_edit=bool(self._sign) or not signing.is_signed(request))
        ids: dict[str, Any] = {}
        if ask is not None:
            hello.span_id, hello.run_id = ask.call_id, ask.call.run_id
            hello.location, ids = ask.call._location, {"spanId": ask.call_id, "runId": hello.run_id}
        note_keys(request.url, request.header)
        errors: list[Exception | None] = []
        self._own: list[tuple[bytes, float, Sent, float]] = []  # with when each began and ended
        is_own = False
        try:
            with Line(self._hold, hello, may_await, ask.call._emitter if ask else OFF, ids) as line:
                order = await line.ask()
                while order.send is not None:
                    sent, error = await self._sent(order.send, order.span, headers, send)
                    errors.append(error)
                    order = await line.ask(sent)
                is_own = order.is_own
        except Gone:
            ticket = self._ticket_in(None)
        else:
            ticket = self._ticket_in(order.answer)
            if order.fails_as is not None and (error := errors[order.fails_as]):
                raise error
        finally:
            # The provider may have billed those whose replies were replaced.
            for body, began, sent, ended in self._own[: -1 if is_own else None]:
                self._end(self._begin(body, {"name": OWN_TRY}, began), sent, ended)
        if ticket is None and self._sign:
            headers.update(await self._sign(request.body or b""))
        return ticket

    async def _sent(
        self, body: bytes, span: dict[str, Any] | None, headers: Headers, send: SendAsync
    ) -> tuple[Sent, Exception | None]:
        stale = _OF_THE_BODY + ("content-encoding",) * (body != self._request.body)
        failure, call = None, self._begin(body, span, began := time() * 1000)
        tokens = sending.set(_WATCHED_HERE), is_decided.set(True)
        try:
            given = dict(headers.items()) | (await self._sign(body) if self._sign else {})
            # A signature's header may be spelt in another case than the one that it replaces.
            pairs = {name.lower(): (name, value) for name, value in given.items()}
            sent = await send(body, dict(one for name, one in pairs.items() if name not in stale))
        except Exception as error:
            sent, failure = Sent(error=without_keys(describe(error))), error
        except BaseException:
            self._end(call, Sent(), time() * 1000)
            raise
        finally:
            sending.reset(tokens[0])
            is_decided.reset(tokens[1])
        sent.headers = {name.lower(): value for name, value in sent.headers.items()}
        sent.headers.pop("set-cookie", None)
        if sent.status >= 300 and "content-encoding" not in sent.headers:  # it may quote the key
            sent.body = without_keys(sent.body.decode("latin-1")).encode("latin-1")
        self._end(call, sent, ended := time() * 1000)
        if span is None:
            self._own.append((body, began, sent, ended))
        return sent, failure

    def _begin(self, body: bytes, span: dict[str, Any] | None, now: float) -> WireCall | None:
        request, ask = self._request, self._ask
        endpoint = endpoint_of(request.method, request.url.partition("?")[0])
        if span is None or ask is None or endpoint is None:
            return None
        emitter = ask.call._emitter
        ids = {"spanId": new_id(), "runId": ask.call.run_id, "parentId": ask.call_id, "kind": TRY}
        edit = {"edit": span["edit"]} if "edit" in span and emitter.captures_content else {}
        call = WireCall(
            endpoint,
            ids | {"name": span["name"], "attributes": edit},
            lambda kind, payload, at: emitter.send(kind, payload, at=at),
            emitter.captures_content,
            without_keys,
        )
        kept = header_attributes(request.url, request.header)
        emitter.defer(lambda: call.send(body, now, attributes=kept), len(body))
        return call

    def _end(self, call: WireCall | None, sent: Sent, now: float) -> None:
        if call is None or self._ask is None:
            return
        emitter = self._ask.call._emitter
        error = sent.error if emitter.captures_content else (sent.error or "").partition(":")[0]

        def report() -> None:
            if sent.status:
                kind, encoding = (
                    sent.headers.get(f"content-{x}", "") for x in ("type", "encoding")
                )
                call.mark({"was_held": True})
                call.answer(Head(sent.status, kind, encoding))
                call.feed([(now, sent.body)])
            call.attempted(now, bool(sent.status), error or None)
            call.end(now, {})

        emitter.defer(report, len(sent.body))
