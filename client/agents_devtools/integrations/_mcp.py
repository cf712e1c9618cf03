"""An MCP client's connection and tool calls.

The SDK's middleware would turn off the client's cache, and misses a transport that fails to open.
"""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import wraps
from typing import Any, TypeVar
from urllib.parse import urlsplit

from agents_devtools._exceptions import outcome_of
from agents_devtools._helpers import Connection
from agents_devtools._hook import Hook
from agents_devtools._ids import new_id
from agents_devtools._integration import Function, Integration
from agents_devtools._span import Kind, enclosing_span
from agents_devtools.integrations._manual_span import ManualSpan, span_per_call
from agents_devtools.integrations._messages import content_of, field

C = TypeVar("C")


@asynccontextmanager
async def watch_mcp(
    observability: Hook, client: AbstractAsyncContextManager[C], name: str | None = None
) -> AsyncIterator[C]:
    """Enter an `mcp.Client` or `mcp.ClientSession`, and report on it as the server `name`."""
    if not observability._emitter.is_on:
        async with client as entered:
            yield entered
        return
    watcher = _Watcher(Integration("mcp", "mcp", observability._emitter))
    guard = watcher.integration.guard
    guard(watcher.identify)(client, name)
    try:
        async with client as entered:
            guard(watcher.follow)(entered)
            try:
                yield entered
            except Exception:  # the user's own, which says nothing of the connection
                guard(watcher.closed)(None)
                raise
    except BaseException as error:
        guard(watcher.closed)(error)
        raise
    guard(watcher.closed)(None)


class _Watcher:
    def __init__(self, integration: Integration) -> None:
        self.integration = integration
        self._server = "mcp"
        self._connection: Connection | None = None
        self._has_failed = False

    def identify(self, client: Any, name: str | None) -> None:
        server = getattr(client, "server", None)
        if isinstance(server, str):
            url = urlsplit(server)  # a key may be before the host or in the query
            server = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
        else:
            server = field(server, "command") or field(server, "name")
        self._server = name or server or "mcp"

    def follow(self, client: Any) -> None:
        if hasattr(client, "session"):
            self._connected()
        else:  # a bare session, which its user initializes
            client.initialize = self._greeting(client.initialize)
            if hasattr(client, "discover"):
                client.discover = self._greeting(client.discover)
        calling = span_per_call(self.integration, self._begin, _read_result)
        client.call_tool = wraps(client.call_tool)(calling(client.call_tool))

    def closed(self, error: BaseException | None) -> None:
        while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        failure = error if error is not None and outcome_of(error) == "error" else None
        if self._connection is not None:
            self._connection.close(reason=failure)
        elif failure is not None and not self._has_failed:
            self._has_failed = True
            self._report(state="failed", error=self.integration.emitter.describe(failure))

    def _connected(self) -> None:
        if self._connection is None:
            self._report(state="ready")
            self._connection = Connection(self.integration.emitter, f"{self._server}#{new_id()}")

    def _report(self, **outcome: str) -> None:
        self.integration.emitter.report("mcp:client:connect", {"url": self._server} | outcome)

    def _greeting(self, original: Function) -> Function:
        @wraps(original)
        async def greet(*args: Any, **kwargs: Any) -> Any:
            try:
                result = await original(*args, **kwargs)
            except Exception as error:
                if self._connection is None:
                    self.integration.guard(self.closed)(error)
                raise
            self._connected()
            return result

        return greet

    def _begin(self, name: str, arguments: Any = None, *_: Any, **__: Any) -> ManualSpan:
        outer = enclosing_span()
        # A framework that hands its tool call on to the server has shown that call already.
        is_shown = outer and outer._payload.kind == "tool" and outer._payload.name == name
        kind: Kind = "step" if is_shown else "tool"
        return ManualSpan.begin(
            self.integration, name, kind, arguments, server=self._server
        ).enter()


def _read_result(work: ManualSpan, result: Any) -> None:
    content = content_of(field(result, "content"))
    if field(result, "is_error") or field(result, "isError"):
        work.fail("The tool failed", content)
    else:
        structured = field(result, "structured_content") or field(result, "structuredContent")
        work.set(output=structured or content)
