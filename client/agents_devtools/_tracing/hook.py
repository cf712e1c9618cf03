"""`devtools()` and the hook that it returns."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from importlib import import_module
from time import time
from typing import Any, Protocol, Self, TypeVar, cast, overload

from msgspec import Raw
from msgspec.structs import replace

from agents_devtools._delivery.emitter import OFF, Base, Emitter, is_switched_off
from agents_devtools._delivery.registry import transport_for
from agents_devtools._patching.frameworks import hook_frameworks, hooked_modules
from agents_devtools._stacks.definitions import definition_in
from agents_devtools._stacks.places import adopt_package_of, caller_of
from agents_devtools._tracing import process
from agents_devtools._tracing.decorator import positional_names, traced
from agents_devtools._tracing.guard import guards_itself, never_raises
from agents_devtools._tracing.lifecycle import Connection, Reason, Recovery, Schedule
from agents_devtools._tracing.remote import (
    Continued,
    continue_from_environment,
    current_traceparent,
)
from agents_devtools._tracing.span import NO_SPAN, Kind, Span
from agents_devtools._values.encoding import freeze, text
from agents_devtools._values.snapshot import snapshot
from agents_devtools._values.walk import class_name
from agents_devtools_protocol import DEFAULT_URL, RELAY_VARIABLE, REPLACED_VARIABLE

F = TypeVar("F", bound=Callable[..., Any])

_new, _initialise = object.__new__, Span.__init__
_reading_owner = ContextVar("agents_devtools_reading_owner", default=False)


class BaseEmitter(Protocol):
    def emit(self, event: dict[str, Any], /) -> object: ...


def devtools(
    endpoint: str | None = None,
    *,
    agent: str | None = None,
    name: str | None = None,
    enabled: bool = True,
    integrations: bool | Iterable[str] = True,
    capture_content: bool = True,
    base: BaseEmitter | Base | None = None,
    capture_state: bool | Callable[[], object] = False,
) -> "Hook":
    """Make a hook that reports to the collector at `endpoint`.

    At module level `agent` defaults to the script's name. As a class attribute it defaults to the
    class's name, and `name` to `self.name`. `base` also gets every event, even when the hook is
    off. `capture_state` adds a shallow copy of `self.state`, or of what the given function
    returns, to `state:update` events.

    `integrations` names the frameworks to hook, or is True for all that the program imports.
    `capture_content=False` keeps prompts, results and exceptions' messages in the process.

    Nothing here or on the hook raises, blocks or prints. An endpoint that is no HTTP URL turns
    the hook off, and `flush` then returns False.
    """
    try:
        if RELAY_VARIABLE in os.environ:
            import_module("agents_devtools._http.relay").follow_the_environment()
        transport = None
        is_misconfigured = False
        if enabled and not is_switched_off():
            try:
                url = endpoint or os.environ.get("AGENTS_DEVTOOLS_URL") or DEFAULT_URL
                transport = transport_for(str(url).strip())
            except Exception:
                is_misconfigured = True
        agent = None if agent is None else text(agent)
        name = None if name is None else text(name)
        to_base = cast("Base | None", getattr(base, "emit", base))
        emitter = Emitter(
            transport,
            to_base,
            agent or process.program_name(),
            name or "main",
            bool(capture_content),
        )
        if transport is not None:
            process.commit()  # read it before a checkout changes it or a sandbox forbids that
            continue_from_environment()
            if integrations and REPLACED_VARIABLE in os.environ:
                import_module("agents_devtools._patching.own_variables").restore()
            adopt_package_of(sys._getframe(1))
            if agent is None:
                process.rename_when_spawned(emitter)
            hook_frameworks(emitter, integrations)
            if integrations:
                hello = {"agent": emitter.agent, "pid": os.getpid(), "hooked": hooked_modules()}
                transport.send_hello(hello)
        return Hook(emitter, agent, name, capture_state, is_misconfigured)
    except Exception:
        return _BROKEN_HOOK


@never_raises(
    recovery=Recovery(OFF, None, None),
    schedule=Schedule(OFF, "", None, None, None),
    connection=Connection(OFF, None),
    traceparent="",
    continued=Continued(None),
    flush=False,
)
class Hook:
    """Reports one agent's events. Safe to share between threads, tasks and forked processes."""

    def __init__(
        self,
        emitter: Emitter,
        agent: str | None,
        name: str | None,
        capture_state: bool | Callable[[], object],
        is_misconfigured: bool,
    ) -> None:
        self._emitter = emitter
        self._agent = agent
        self._name = name
        self._capture_state = capture_state
        self._is_misconfigured = is_misconfigured
        self._declared_in: type | None = None
        self._owner: object = None

    def emit(self, type: str | dict[str, Any], payload: object = None) -> None:
        """Send an event, given as a type and a payload or as one dictionary."""
        emitter = self._emitter
        if not emitter.is_on:
            return
        if isinstance(type, dict):
            self._emit_whole(type)
            return
        if emitter.base is not None:
            emitter.emit_to_base(self._new_event(type, payload))
        if emitter.transport is not None:
            event_type = text(type)
            emitter.send(event_type, self._freeze_payload(event_type, payload), base_has_it=True)

    @guards_itself
    def span(self, /, name: str, kind: Kind = "step", input: object = None, **fields: Any) -> Span:
        """Time the body of a `with` block. `fields` are as for `Span.set`."""
        try:
            span = _new(Span)  # quicker than `Span(...)`, which goes through C
            _initialise(span, self._emitter, name, kind, input, fields)
            return span
        except Exception:
            self._emitter.count_loss()
            return NO_SPAN

    @overload
    def trace(self, name: F, /) -> F: ...
    @overload
    def trace(self, name: str | None = None, *, kind: Kind = "step") -> Callable[[F], F]: ...
    @guards_itself
    def trace(self, name: Any = None, *, kind: Kind = "step") -> Any:
        """Decorate a function, coroutine or generator: each call is a span, with its arguments
        as input and its result as output."""

        def decorate(function: Any, label: str | None = name) -> Any:
            try:
                return self._decorate(function, label, kind)
            except Exception:
                return function

        return decorate(name, None) if callable(name) or type(name) is classmethod else decorate

    def recovery(self, reason: Reason = None, *, max_attempts: int | None = None) -> Recovery:
        """Report that something failed for `reason` and will be tried again."""
        return Recovery(self._emitter, reason, max_attempts)

    def schedule(
        self,
        callback: str,
        *,
        delay: float | None = None,
        every: float | None = None,
        id: str | None = None,
    ) -> Schedule:
        """Report a job that is due in `delay` seconds, or `every` so many."""
        return Schedule(self._emitter, callback, id, delay, every)

    def connection(self, id: str | None = None) -> Connection:
        """Report that a socket has opened."""
        return Connection(self._emitter, id)

    def traceparent(self) -> str:
        """The current span as a W3C `traceparent`, for another process. Empty outside one."""
        return current_traceparent()

    def continued(self, traceparent: str | bytes | None) -> AbstractContextManager[None]:
        """In this `with` block, work is part of the span that `traceparent` names, if any."""
        return Continued(traceparent)

    def flush(self, timeout: float = 1.0) -> bool:
        """Wait up to `timeout` seconds. True when all that was queued has been delivered."""
        transport = self._emitter.transport
        return not self._is_misconfigured if transport is None else transport.flush(timeout)

    def __set_name__(self, owner: type, attribute: str) -> None:
        self._declared_in = owner

    def __get__(self, instance: object, owner: type | None = None) -> "Hook":
        # Bind anew each time: caching on the instance would change its `vars()` and its pickle.
        emitter = self._emitter
        if not emitter.is_on:
            return self
        agent = self._agent or class_name(owner or type(instance))
        name = self._name
        if name is None and instance is not None:
            own_name = _read_owner(lambda: getattr(instance, "name", None))
            name = None if own_name is None else text(own_name)
        emitter = replace(emitter, agent=agent, name=name)
        bound = Hook(emitter, self._agent, self._name, self._capture_state, self._is_misconfigured)
        bound._owner = instance
        return bound

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """An agent that holds a hook can still be sent to another process, without its base."""
        emitter = self._emitter
        return Hook, (emitter, emitter.agent, emitter.name, False, self._is_misconfigured)

    def _new_event(self, event_type: str, payload: object) -> dict[str, Any]:
        return {
            "type": event_type,
            "agent": self._emitter.agent,
            "name": self._emitter.name,
            "payload": {} if payload is None else payload,
            "timestamp": time() * 1000,
        }

    def _emit_whole(self, given: dict[str, Any]) -> None:
        self._emitter.emit_to_base(given)
        event = self._new_event("unknown", None) | given
        event_type = text(event["type"])
        payload = self._freeze_payload(event_type, event.pop("payload"))
        fields = {text(key): freeze(value) for key, value in event.items() if value is not None}
        self._emitter.queue_whole(event_type, fields | {"payload": payload})

    def _freeze_payload(self, event_type: str, payload: object) -> Raw:
        if payload is None:
            payload = {}
        if self._capture_state and event_type == "state:update":
            payload = self._with_snapshot(payload)
        frozen = freeze(payload)
        if type(payload) is dict or memoryview(frozen)[0] == ord("{"):
            return frozen
        return Raw(b'{"value":%b}' % frozen)

    def _with_snapshot(self, payload: Any) -> Any:
        source = self._capture_state
        state = _read_owner(
            source if callable(source) else lambda: getattr(self._owner, "state", None)
        )
        if state is None or type(payload) is not dict:
            return payload
        return payload | {"snapshot": snapshot(state)}

    def _decorate(self, function: Any, name: str | None, kind: Kind) -> Any:
        if not self._emitter.is_on:
            return function
        if isinstance(function, staticmethod | classmethod):
            return type(function)(self._decorate(function.__func__, name, kind))
        label = name or getattr(function, "__name__", None) or class_name(type(function))
        names = positional_names(function)
        defined_at = definition_in(function, getattr(function, "__name__", ""))

        def open_span(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Span:
            try:
                given = dict(zip(names, args, strict=False), **kwargs)
                if len(args) > len(names):
                    given["*args"] = args[len(names) :]
                given.pop("cls", None)
                owner = given.pop("self", None)
                hook = self
                if self._declared_in is not None and self._declared_in in type(owner).__mro__:
                    hook = self.__get__(owner)
                span = Span(hook._emitter, label, kind, given or None, {})
                # A coroutine that is a task of its own has no caller, so use its definition.
                span._location = (kind != "tool" and caller_of(sys._getframe(1))) or defined_at
                return span
            except Exception:
                self._emitter.count_loss()
                return NO_SPAN

        return traced(function, open_span)


def _read_owner(read: Callable[[], object]) -> object:
    """Read the agent's name or state, which may be a property that raises or emits."""
    if _reading_owner.get():
        return None
    token = _reading_owner.set(True)
    try:
        return read()
    except Exception:
        return None
    finally:
        _reading_owner.reset(token)


_BROKEN_HOOK = Hook(OFF, None, None, False, is_misconfigured=True)
