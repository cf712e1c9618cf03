"""An ASGI application's WebSockets and event streams, as connections."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from agents_devtools._base.ids import new_id
from agents_devtools._patching.integration import Integration
from agents_devtools._tracing.exceptions import outcome_of
from agents_devtools._tracing.hook import Hook
from agents_devtools._tracing.lifecycle import Connection
from agents_devtools._tracing.remote import Continued
from agents_devtools.integrations._servers import in_scope

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]


class ConnectionMiddleware:
    """Reports each accepted WebSocket and each response of server-sent events.

    Only the path and `traceparent` are read: not the query, other headers or the frames.
    """

    def __init__(self, app: App, observability: Hook) -> None:
        self.app = app
        self._integration = Integration("asgi", "", observability._emitter)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if not self._integration.emitter.is_on or scope.get("type") not in ("http", "websocket"):
            await self.app(scope, receive, send)
            return
        connection: Connection | None = None

        @self._integration.guard
        def observe(message: Message) -> None:
            nonlocal connection
            kind = message["type"]
            if connection is None:
                if kind == "websocket.accept" or _starts_events(message):
                    connection = Connection(
                        self._integration.emitter, f"{scope['path']}#{new_id()}"
                    )
            elif kind == "websocket.close":
                connection.close(message.get("code", 1000), message.get("reason") or None)
            elif kind == "websocket.disconnect":
                # uvicorn also reports 1005 for a dropped link, and then leaves `reason` out.
                is_dropped = message.get("code") == 1005 and "reason" not in message
                code = 1006 if is_dropped else message.get("code", 1005)
                connection.close(code, message.get("reason") or None)
            elif kind == "http.disconnect":
                connection.close(reason="The client left")
            elif kind == "http.response.body" and not message.get("more_body"):
                connection.close()

        async def receiving() -> Message:
            message = await receive()
            observe(message)
            return message

        async def sending(message: Message) -> None:
            observe(message)
            try:
                await send(message)
            except OSError:  # how a server says that the client has gone
                if connection is not None and scope["type"] == "websocket":
                    connection._close_unseen()
                raise

        try:
            with Continued(self._integration.guard(in_scope)(scope)):
                await self.app(scope, receiving, sending)
        except BaseException as error:
            if connection is not None:
                connection.close(reason=error if outcome_of(error) == "error" else "cancelled")
            raise
        if connection is not None:
            connection.close()


def _starts_events(message: Message) -> bool:
    headers = message.get("headers")
    if message["type"] != "http.response.start" or not isinstance(headers, list | tuple):
        return False
    return any(
        name.lower() == b"content-type" and value.startswith(b"text/event-stream")
        for name, value in headers
    )
