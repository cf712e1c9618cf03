"""Arm the functions that a reply asks for, and tell which of their calls are those tools."""

import os
import sys
from _thread import RLock
from _weakref import ref
from collections.abc import Callable, Iterator
from functools import partial
from time import time
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

from agents_devtools._program import arguments, trampoline
from agents_devtools._program.context import latest_ask
from agents_devtools._program.finding import functions_named
from agents_devtools._program.tool_call import ToolCall, stands_for
from agents_devtools._stacks.places import definition_of
from agents_devtools._tracing.span import Span, enclosing_span, last_call

if TYPE_CHECKING:
    from agents_devtools._program.ask import Ask

_MOST_OPEN, _MOST_TOOLS = 1_000, 200

_lock = RLock()
open_asks: "dict[Ask, None]" = {}  # those that ask for tools, the oldest first
# Tools whose results were sent to a model. Another, such as `final_answer`, may end a run.
answered_tools: set[str] = set()
_proved: set[CodeType] = set()  # functions that were in doubt, until a call had a tool's arguments
has_left_a_failure = False  # whether a run of this process is known to have failed


class _Watch(trampoline.Observer):
    def __init__(self, function: FunctionType) -> None:
        super().__init__(function.__code__)
        self.wanted: dict[tuple[Ask, str], None] = {}  # each reply that waits, and for which tool
        self._defaults = arguments.defaults_of(function)

    def enter(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "_Running | None":
        try:
            return self._enter(arguments.passed(self.code, self._defaults, args, kwargs))
        except Exception:  # the tool stays inferred
            return None

    def _enter(self, given: dict[str, Any]) -> "_Running | None":
        here, wanted = latest_ask.get(), list(self.wanted)
        if here is not None and here.is_open and here.asked:
            wanted = [
                (ask, name)
                for ask, name in wanted
                if ask is here and (name not in ask.doubted or _fits(ask, name, given))
            ]
            if len(wanted) > 1:
                wanted = [one for one in wanted if _fits(*one, given)] or wanted
        else:  # a thread or a task that does not know of the call
            wanted = [one for one in wanted if _fits(*one, given)]
        outer = enclosing_span()
        for ask, name in wanted:
            opened = list(_opened_since(ask, outer))
            if any(type(one) is ToolCall for one in opened):
                continue  # one tool calls another, or itself
            take(ask, name)
            if name in ask.doubted:
                _proved.add(self.code)
            if any(stands_for(one, name, self.code.co_name) for one in opened):
                return None
            return _Running(
                ask, name, ToolCall.started(ask, name, given, outer, definition_of(self.code))
            )
        return None


class _Running:
    """One call of a watched function. No method raises."""

    def __init__(self, ask: "Ask", name: str, span: ToolCall) -> None:
        self._ask, self._name, self._span = ask, name, span.enter()
        self._before = latest_ask.get(), last_call.get()

    def returned(self, result: object) -> None:
        self._end(self._span.returned, result)

    def raised(self, error: BaseException) -> None:
        self._end(self._span.raised, error)

    def _end(self, end: Callable[[Any], None], outcome: object) -> None:
        try:
            ask, call_id = self._before
            if (inner := latest_ask.get()) is not ask and inner is not None:  # a sub-agent's
                close(inner)
                latest_ask.set(ask)
                last_call.set(call_id)
            end(outcome)
            if self._span.has_failed:  # the loop may try it again
                expect(self._ask, self._name)
        except Exception:
            self._span._emitter.count_loss()


def read(ask: "Ask", is_whole: bool) -> None:
    """Arm the tools that a reply has asked for so far. Never raises; they then stay inferred."""
    try:
        for call_id, name in ask.more_tools(is_whole):
            if ask.is_open and len(ask.asked) < _MOST_TOOLS:
                ask.asked.append((call_id, name))
                open_asks[ask] = None
                if name not in ask.functions:
                    place = hash(tuple([id(code) for code, _ in ask.stack]))
                    functions, is_sure = functions_named(name, place)
                    ask.functions[name] = list(map(ref, functions))
                    if not (is_sure or _proved.issuperset(map(trampoline.own_code, functions))):
                        ask.doubted.append(name)
                expect(ask, name)
        if len(open_asks) > _MOST_OPEN:
            close(next(iter(open_asks.copy())))
    except Exception:
        pass


def close(ask: "Ask", next_request: bytes | None = None) -> None:
    """No more of its tools are to come."""
    global has_left_a_failure
    if not ask.is_open:
        return
    ask.is_open = False
    has_left_a_failure |= ask.has_call_failed and ask.call._started is None  # else it is retried
    if not (ask.asked or ask.has_acted):
        return
    open_asks.pop(ask, None)
    names = {name for _, name in ask.asked}
    if ask.has_tool_failed or not names <= answered_tools:
        mark = ask.asked[0][0].encode(errors="replace") if ask.asked else b""
        if next_request and next_request.rfind(mark) > 0:  # with no id, any request may tell it
            answered_tools.update(names if len(answered_tools) < _MOST_OPEN else ())
        else:
            has_left_a_failure |= ask.has_tool_failed
    if ask.functions:
        _release(ask)


def expect(ask: "Ask", name: str) -> None:
    """One more call of this tool is to come."""
    with _lock:
        ask.left[name] = ask.left.get(name, 0) + 1
        for function in _functions(ask, name) if ask.is_open and not _is_debugged() else ():
            watch: Any = trampoline.observer_in(function.__code__)
            if watch is None:
                trampoline.arm(function, watch := _Watch(function))
            watch.wanted[ask, name] = None


def take(ask: "Ask", name: str) -> None:
    """A call of this tool has begun."""
    with _lock:
        ask.entered.append(name)
        ask.left[name] = ask.left.get(name, 0) - 1
        if ask.left[name] <= 0:
            _disarm(ask, name)


def _release(ask: "Ask") -> None:
    """Disarm what is left, and report the tools that cannot have been entered."""
    missed: dict[str, tuple[CodeType, frozenset[str]]] = {}
    with _lock:
        for name in [name for name, count in ask.left.items() if count > 0]:
            _disarm(ask, name)
            is_missed = ask.entered.count(name) < sum(one == name for _, one in ask.asked)
            functions = _functions(ask, name)
            if is_missed and len(functions) == 1 and name not in ask.doubted:
                code = trampoline.own_code(functions[0])
                missed[name] = code, frozenset(arguments.defaults_of(functions[0]))
    if missed:
        ask.call._emitter.defer(partial(_report_misfits, ask, missed, time() * 1000), 0, False)


def _report_misfits(
    ask: "Ask", missed: dict[str, tuple[CodeType, frozenset[str]]], at: float
) -> None:
    for call_id, name, given in ask.requests():
        if name in missed and (why := arguments.misfit(*missed[name], given)):
            ToolCall.report_refused(ask, name, call_id, why, definition_of(missed[name][0]), at)


def _disarm(ask: "Ask", name: str) -> None:
    for function in _functions(ask, name):
        watch: Any = trampoline.observer_in(function.__code__)
        if watch is not None:
            watch.wanted.pop((ask, name), None)
            if not watch.wanted:
                trampoline.disarm(function)


def _functions(ask: "Ask", name: str) -> list[FunctionType]:
    return [function for one in ask.functions.get(name, ()) if (function := one())]


def _fits(ask: "Ask", name: str, given: dict[str, Any]) -> bool:
    return any(one == name and arguments.fit(asked, given) for _, one, asked in ask.requests())


def _opened_since(ask: "Ask", span: Span | None) -> Iterator[Span]:
    """The spans around us that were not around the call."""
    before, outer = set(), ask.call._outer
    while outer is not None:
        before.add(outer)
        outer = outer._outer
    while span is not None and span not in before:
        yield span
        span = span._outer


def _is_debugged() -> bool:
    """pdb would take the trampoline for the function, and stop there in place of its body."""
    return getattr(sys.gettrace(), "__name__", None) == "trace_dispatch" and "bdb" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]
