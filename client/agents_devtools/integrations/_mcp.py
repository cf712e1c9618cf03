"""An MCP client's connection and tool calls.

The SDK's middleware would turn off the client's cache, and misses a transport that fails to open.
So its classes are hooked: `ClientSession`, which every client uses, and the `Client` that 2.x puts
around one. The two share a monitor, as does `watch_mcp`, so that nothing is shown twice.
"""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import wraps
from types import ModuleType
from typing import Any, TypeVar
from urllib.parse import urlsplit

from agents_devtools._base.ids import new_id
from agents_devtools._base.wrappers import Function
from agents_devtools._patching.frameworks import is_hooked
from agents_devtools._patching.integration import Integration
from agents_devtools._program.watching import watch_body
from agents_devtools._tracing.exceptions import outcome_of
from agents_devtools._tracing.hook import Hook
from agents_devtools._tracing.lifecycle import Connection
from agents_devtools._tracing.manual_span import ManualSpan, emitter_here, enclosing_tool
from agents_devtools._tracing.span import Kind, enclosing_span
from agents_devtools.integrations._messages import content_of, field

C = TypeVar("C")

_MONITOR = "_agents_devtools_monitor"  # an attribute, since a `Client` cannot be hashed


@asynccontextmanager
async def watch_mcp(
    observability: Hook, client: AbstractAsyncContextManager[C], name: str | None = None
) -> AsyncIterator[C]:
    """Enter an `mcp.Client` or `mcp.ClientSession`, and report on it as the server `name`."""
    if not observability._emitter.is_on:
        async with client as entered:
            yield entered
        return
    monitor = _Monitor(Integration("mcp", "mcp", observability._emitter), owner=None)
    guard = monitor.integration.guard
    guard(monitor.identify)(client, name)
    try:
        async with client as entered:
            guard(monitor.follow)(entered)
            try:
                yield entered
            except Exception:  # raised by the user's block, so the connection has not failed
                guard(monitor.closed)(None)
                raise
    except BaseException as error:
        guard(monitor.closed)(error)
        raise
    guard(monitor.closed)(None)


class _ToolCall(ManualSpan):
    __slots__ = ("monitor",)
    monitor: "_Monitor"


class _Monitor:
    """One connection. `owner` is the class whose `async with` opens it; None for `watch_mcp`."""

    def __init__(self, integration: Integration, owner: type | None) -> None:
        self.integration = integration
        self.owner = owner
        self._emitter = integration.emitter if owner is None else emitter_here(integration)
        self._server: str | None = None
        self._connection: Connection | None = None
        self._has_failed = False

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of a client is not watched."""
        return type(None), ()

    def attach(self, client: object) -> None:
        if hasattr(client, "__dict__"):
            vars(client)[_MONITOR] = self

    def identify(self, client: Any, name: str | None = None) -> None:
        self.attach(client)
        server = getattr(client, "server", None)
        if isinstance(server, str):
            url = urlsplit(server)  # a key may be before the host or in the query
            server = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
        else:
            server = field(server, "command") or field(server, "name")
        self._server = name or server or (None if self.owner else "mcp")

    def follow(self, client: Any) -> None:
        """For `watch_mcp`, which works whether or not the classes are hooked."""
        for one in (client, getattr(client, "session", None)):
            if (earlier := _monitor_of(one)) is not None and earlier is not self:
                # The user's context manager opened it, and the class patches saw that.
                self._connection = self._connection or earlier._connection
                earlier.owner = None
                self.attach(one)
        if hasattr(client, "session"):
            self.connected()
        else:  # a bare session, which its user initializes
            handshaking = self.integration.around(
                lambda *_, **__: self, _read_handshake, is_async=True
            )
            client.initialize = wraps(client.initialize)(handshaking(client.initialize))
            if hasattr(client, "discover"):
                client.discover = wraps(client.discover)(handshaking(client.discover))
        calling = self.integration.around(self.begin, _read_result, is_async=True)
        client.call_tool = wraps(client.call_tool)(calling(client.call_tool))

    def connected(self, server_info: object = None) -> None:
        if self._connection is None:
            self._server = self._server or field(server_info, "name") or "mcp"
            self._report(state="ready")
            self._connection = Connection(self._emitter, f"{self._server}#{new_id()}")

    def __enter__(self) -> None:
        """Enter for a handshake. If that fails, the server has refused the connection."""

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and self._connection is None:
            self.integration.guard(self.closed)(error)

    def closed(self, error: BaseException | None) -> None:
        while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        failure = error if error is not None and outcome_of(error) == "error" else None
        if self._connection is not None:
            self._connection.close(reason=failure)
        elif failure is not None and not self._has_failed:
            self._has_failed = True
            self._report(state="failed", error=self._emitter.describe(failure))

    def begin(self, name: str, arguments: Any = None, *_: Any, **__: Any) -> _ToolCall | None:
        outer = enclosing_span()
        if isinstance(outer, _ToolCall) and outer.monitor is self and outer.name == name:
            return None  # a client hands the call on to its session, perhaps several times
        # If a framework's tool span is open, it already shows this call, perhaps under another
        # name. This span is then only a step.
        shown = enclosing_tool()
        is_shown = shown is not None and (self.owner is not None or shown.endswith(name))
        kind: Kind = "step" if is_shown else "tool"
        call = _ToolCall.begin(
            self.integration,
            name,
            kind,
            arguments,
            server=self._server or "mcp",
            watches_body=is_hooked("mcp"),
        )
        call.monitor = self
        return call.enter()

    def _report(self, **outcome: str) -> None:
        self._emitter.report("mcp:client:connect", {"url": self._server or "mcp"} | outcome)


def _monitor_of(client: object) -> _Monitor | None:
    return getattr(client, "__dict__", {}).get(_MONITOR)


def _read_handshake(monitor: _Monitor, result: Any) -> None:
    monitor.connected(field(result, "server_info") or field(result, "serverInfo"))


def _read_result(work: ManualSpan, result: Any) -> None:
    content = content_of(field(result, "content"))
    if field(result, "is_error") or field(result, "isError"):
        work.fail("The tool failed", content)
    else:
        structured = field(result, "structured_content") or field(result, "structuredContent")
        work.set(output=structured or content)


def install(integration: Integration, module: ModuleType) -> None:
    if module.__name__ == "mcp.client.session":
        _hook_sessions(integration, module.ClientSession)
    else:
        with integration.optional("the address of an MCP server"):
            _hook_clients(integration, module.Client)


def _hook_sessions(integration: Integration, session_class: type) -> None:
    def watch(session: Any, *_: Any, **__: Any) -> _Monitor | None:
        """The session's monitor. None if a `Client` or `watch_mcp` reports the connection."""
        if (monitor := _monitor_of(session)) is None:
            (monitor := _Monitor(integration, session_class)).attach(session)
        return monitor if monitor.owner is session_class else None

    def adopted(_result: object, session: Any, *_: Any) -> None:
        if (monitor := watch(session)) is not None:
            monitor.connected(field(session, "server_info"))

    def begin(session: Any, *args: Any, **kwargs: Any) -> _ToolCall | None:
        watch(session)  # it may have been initialized before the hook
        return _begin(session, *args, **kwargs)

    handshaking = integration.around(watch, _read_handshake, is_async=True)
    integration.patch(session_class, "initialize", handshaking)
    calling = integration.around(begin, _read_result, is_async=True)
    watch_body(session_class.call_tool, integration.name)  # type: ignore[attr-defined]
    integration.patch(session_class, "call_tool", calling)
    # In 1.x, `__aexit__` is on a base class that servers share.
    base = next(one for one in session_class.__mro__ if "__aexit__" in vars(one))
    integration.patch(base, "__aexit__", _exiting(integration, session_class))
    if hasattr(session_class, "adopt"):  # how every handshake of 2.x ends
        with integration.optional("a session that discovers its server"):
            integration.after(session_class, "adopt", adopted)


def _hook_clients(integration: Integration, client_class: type) -> None:
    guard = integration.guard

    @guard
    def watch(client: Any) -> _Monitor | None:
        if _monitor_of(client) is not None:
            return None
        (monitor := _Monitor(integration, client_class)).identify(client)
        return monitor

    def entering(original: Function) -> Function:
        async def enter(self: Any) -> Any:
            if (monitor := watch(self)) is None:
                return await original(self)
            try:
                entered = await original(self)
            except BaseException as error:
                guard(monitor.closed)(error)
                raise
            guard(lambda: monitor.connected(field(self.session, "server_info")))()
            return entered

        return enter

    def building(original: Function) -> Function:
        async def build(self: Any, *args: Any, **kwargs: Any) -> Any:
            session = await original(self, *args, **kwargs)
            if (monitor := _monitor_of(self)) is not None:
                guard(monitor.attach)(session)
            return session

        return build

    integration.patch(client_class, "_build_session", building)
    integration.patch(client_class, "__aenter__", entering)
    integration.patch(client_class, "__aexit__", _exiting(integration, client_class))
    calling = integration.around(_begin, _read_result, is_async=True)
    watch_body(client_class.call_tool, integration.name)  # type: ignore[attr-defined]
    integration.patch(client_class, "call_tool", calling)


def _begin(client: Any, /, *args: Any, **kwargs: Any) -> _ToolCall | None:
    monitor = _monitor_of(client)
    return None if monitor is None else monitor.begin(*args, **kwargs)


def _exiting(integration: Integration, owner: type) -> Function:
    @integration.guard
    def closed(client: object, error: BaseException | None) -> None:
        if (monitor := _monitor_of(client)) is not None and monitor.owner is owner:
            monitor.closed(error)

    def wrap(original: Function) -> Function:
        async def leave(self: Any, *args: Any, **kwargs: Any) -> Any:
            try:
                return await original(self, *args, **kwargs)
            except BaseException as error:
                # An exception from the user's block does not mean that the connection failed.
                if not any(isinstance(one, Exception) for one in (*args, *kwargs.values())):
                    closed(self, error)
                raise
            finally:
                closed(self, None)

        return leave

    return wrap
