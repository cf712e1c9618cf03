"""An ASGI application's WebSockets and event streams, as connections."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from agents_devtools._base.ids import new_id
from agents_devtools._delivery.emitter import Emitter
from agents_devtools._patching.integration import Integration
from agents_devtools._tracing.exceptions import outcome_of
from agents_devtools._tracing.hook import Hook
from agents_devtools._tracing.lifecycle import Connection
from agents_devtools._tracing.remote import Continued
from agents_devtools._values.encoding import text
from agents_devtools.integrations._servers import in_scope

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

_BODY = ("http.response.body", "http.response.pathsend")
_CLIENT_LEFT = "The client left"


class ConnectionMiddleware:
    """Reports each WebSocket and each response of server-sent events.

    Only the path and `traceparent` are read: not the query, other headers or the frames.
    """

    def __init__(self, app: App, observability: Hook) -> None:
        self.app = app
        self._integration = Integration("asgi", "", observability._emitter)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if not self._integration.emitter.is_on or scope.get("type") not in ("http", "websocket"):
            await self.app(scope, receive, send)
            return
        guard, watch = self._integration.guard, _Watch(self._integration.emitter, scope)
        opening, passed = guard(watch.opening), guard(watch.passed)

        async def receiving() -> Message:
            message = await receive()
            passed(message)
            return message

        async def sending(message: Message) -> None:
            opening(message)
            try:
                await send(message)
            except OSError:  # how a server says that the client has gone
                guard(watch.send_failed)()
                raise
            passed(message)

        try:
            with Continued(guard(in_scope)(scope)):
                await self.app(scope, receiving, sending)
        except BaseException as error:
            guard(watch.handler_ended)(error)
            raise
        guard(watch.handler_ended)(None)


class _Watch:
    """One request, which may become a connection. Only its first ending counts."""

    def __init__(self, emitter: Emitter, scope: Message) -> None:
        self._emitter, self._path = emitter, scope.get("path")
        self._is_socket = self._awaits_accept = scope["type"] == "websocket"
        self._connection: Connection | None = None

    def opening(self, message: Message) -> None:
        is_start = message["type"] == "websocket.accept" or _starts_events(message)
        if is_start and self._connection is None:
            self._awaits_accept = False
            self._connection = Connection(self._emitter, self._new_id())

    def passed(self, message: Message) -> None:
        """The server has taken or given this message."""
        kind, connection = message["type"], self._connection
        if connection is None:
            if kind == "websocket.close":  # the client gets no close frame, and so no code
                self._refuse("HTTP 403")
            elif kind == "websocket.http.response.start":
                self._refuse(f"HTTP {message['status']}")
            elif kind == "websocket.disconnect":
                self._awaits_accept = False
        elif kind == "websocket.close":
            connection.close(message.get("code", 1000), message.get("reason") or None)
        elif kind == "websocket.disconnect":
            # uvicorn also reports 1005 for a dropped link, and then leaves `reason` out.
            is_dropped = message.get("code") == 1005 and "reason" not in message
            code = 1006 if is_dropped else message.get("code", 1005)
            connection.close(code, message.get("reason") or None)
        elif kind == "http.disconnect":
            connection.close(reason=_CLIENT_LEFT)
        elif kind in _BODY and not message.get("more_body"):
            connection.close()

    def send_failed(self) -> None:
        self._awaits_accept = False
        if self._connection is not None and self._is_socket:
            self._connection._disconnect("The client had gone when a send failed", unseen=True)
        elif self._connection is not None:
            self._connection.close(reason=_CLIENT_LEFT)

    def handler_ended(self, error: BaseException | None) -> None:
        """No code is reported for what was left open, since that is up to the server: uvicorn
        drops the link, Hypercorn sends 1011, and Daphne keeps a socket open after a return."""
        has_failed = error is not None and outcome_of(error) == "error"
        how = "returned" if error is None else "was cancelled"
        if self._connection is not None and has_failed:
            self._connection.close(reason=error)
        elif self._connection is not None:
            self._connection._disconnect(f"The handler {how} without closing it", unclosed=True)
        elif error is not None and has_failed and self._awaits_accept:
            self._refuse(self._emitter.describe(error), failed=True)
        elif self._awaits_accept:
            self._refuse(f"The handler {how} without accepting it", unclosed=True)

    def _refuse(self, reason: str, **more: object) -> None:
        if self._awaits_accept:
            self._awaits_accept = False
            refusal = {"connectionId": self._new_id(), "refused": True, "reason": reason}
            self._emitter.report("disconnect", refusal | more)

    def _new_id(self) -> str:
        return text(f"{self._path}#{new_id()}")


def _starts_events(message: Message) -> bool:
    headers = message.get("headers")
    if message["type"] != "http.response.start" or not isinstance(headers, list | tuple):
        return False
    return any(
        name.lower() == b"content-type" and value.startswith(b"text/event-stream")
        for name, value in headers
    )
