"""Arm the functions that a reply asks for, and tell which of their calls are those tools."""

import os
import sys
from _thread import RLock
from _weakref import ref
from collections.abc import Callable, Iterator
from functools import partial
from operator import call, itemgetter
from time import time
from types import CodeType, FunctionType
from typing import Any

from agents_devtools._program import arguments, trampoline
from agents_devtools._program.ask import Ask, root_of
from agents_devtools._program.context import latest_ask
from agents_devtools._program.finding import functions_named
from agents_devtools._program.tool_call import ToolCall, stands_for
from agents_devtools._stacks.places import definition_of
from agents_devtools._tracing import tool_run
from agents_devtools._tracing.span import Span, enclosing_span, last_call
from agents_devtools._tracing.tool_run import Request
from agents_devtools._values.encoding import freeze_content
from agents_devtools_protocol.tool_result import FUNCTION
from agents_devtools_protocol.wire.endpoints import members_of
from agents_devtools_protocol.wire.history import held_for

_MOST_OPEN, _MOST_TOOLS = 1_000, 200

_lock = RLock()
open_asks: dict[Ask, None] = {}  # the calls that wait for tools, the oldest first
# Tools whose results were sent to a model. Another, such as `final_answer`, may end a run.
answered_tools: set[str] = set()
_proved: set[CodeType] = set()  # functions that were in doubt, until a call had a tool's arguments
_left_to_frameworks: set[tuple[str | None, ...]] = set()  # see `_in_run`
has_left_a_failure = False  # whether a run of this process is known to have failed
# In a replay: counts a stop before the tool of that name, and gives the error to raise.
stop_before: Callable[[str, str], BaseException] | None = None
_guarded: list[tuple[Ask, str]] = []  # requests whose tools stay armed until the replay ends


class _Watch(trampoline.Observer):
    def __init__(self, function: FunctionType) -> None:
        super().__init__(function)
        self.wanted: dict[tuple[Ask, str], None] = {}  # each reply that waits, and for which tool
        self.via: str | None = None  # the integration whose tools pass through the function
        self.module_of: Callable[[Any], object] | None = None
        self._module = function.__module__
        self._function = ref(function)

    def enter(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> trampoline.Call | None:
        try:
            if self.via is not None and (span := _span_for(self.via)) is not None:
                module = self.module_of(args[0]) if self.module_of else self._module
                run = tool_run.begin(span, span.request, module)
                if run and len(_left_to_frameworks) < _MOST_OPEN:
                    _left_to_frameworks.add(_in_run(root_of(span), span.name))
                ask = latest_ask.get()
                # A server in this process must not show the same tool again.
                if run and not run.served and ask and ask.left.get(span.name, 0) > 0:
                    take(ask, span.name)
                return run and run.enter()
            if self.wanted and (function := self._function()) is not None:
                return self._enter(arguments.passed(self.code, function, args, kwargs))
        except Exception:  # the tool stays inferred
            pass
        return None

    def _enter(self, given: dict[str, Any]) -> trampoline.Call | None:
        here, wanted = latest_ask.get(), list(self.wanted)
        site = None
        if stop_before is not None:
            caller = sys._getframe(2).f_back
            site = caller and (caller.f_code, caller.f_lasti)
            wanted = [one for one in wanted if _may_be_more(*one, given, site)]
            wanted.sort(key=lambda one: not one[0].is_open or one[0].left[one[1]] <= 0)
        if here is not None and here.is_open and here.asked:
            wanted = [
                (ask, name)
                for ask, name in wanted
                if (ask is here or ask in here.earlier_parts)
                and (name not in ask.doubted or _fits(ask, name, given))
            ]
            if len(wanted) > 1:
                wanted = [one for one in wanted if _fits(*one, given)] or wanted
        else:  # a thread or a task that does not know of the call
            wanted = [one for one in wanted if _fits(*one, given)]
        outer = enclosing_span()
        for ask, name in wanted:
            opened = [] if outer is ask.call._outer else list(_opened_since(ask, outer))
            if ToolCall in map(type, opened):
                continue  # one tool calls another, or itself
            take(ask, name)
            ask.sites.append(site)
            if name in ask.doubted:
                _proved.add(self.code)
            for span in opened:
                if stands_for(span, name, self.code.co_name):
                    sent = None if stop_before is None else freeze_content(given)
                    request = Request(name, FUNCTION, sent, None, ask)
                    run = tool_run.begin(span, request, self._module)
                    return run and run.enter()
            place = definition_of(self.code)
            span = ToolCall.started(ask, name, given, outer, place, module=self._module)
            return _Running(ask, name, span)
        return None


class _Running:
    """One call of a watched function, with a span of ours."""

    def __init__(self, ask: Ask, name: str, span: ToolCall) -> None:
        self._ask, self._name, self._span = ask, name, span.enter()
        self._before = latest_ask.get(), last_call.get()
        self._run: Any = span.run and span.run.enter()
        self.served = self._run and self._run.served

    def in_place_of(self, body: Callable[..., Any], is_async: bool) -> Callable[..., Any]:
        return self._run.in_place_of(body, is_async)  # type: ignore[no-any-return]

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
            self._span.run = None  # or the two would wait for the garbage collector
            if self._span.has_failed:  # the loop may try it again
                expect(self._ask, self._name)
        except Exception:
            self._span._emitter.count_loss()


def watch_body(
    function: object, via: str, module_of: Callable[[Any], object] | None = None
) -> bool:
    """From now on, a call of `function` is the body of the tool that the integration `via` shows.

    `module_of` takes its first argument, and says where the tool is defined. False if it cannot be.
    """
    function = getattr(function, "__func__", function)
    if type(function) is not FunctionType or not trampoline.can_arm(function):
        return False
    with _lock:
        watch = trampoline.arm(function, _Watch)
        watch.via, watch.module_of = via, module_of
    return True


def read(ask: Ask, is_whole: bool) -> None:
    """Arm the tools that a reply has asked for so far. Those that are not found stay inferred.

    It raises only in a replay, since such a tool would then run.
    """
    try:
        for call_id, name in ask.more_tools(is_whole):
            if ask.is_open and (len(ask.asked) < _MOST_TOOLS or stop_before):
                ask.asked.append((call_id, name))
                open_asks[ask] = None
                if name not in ask.functions:
                    _find(ask, name)
                expect(ask, name)
                if stop_before and _via(ask, name) == FUNCTION and not ask.functions[name]:
                    raise stop_before(name, "was not found in the program, so it cannot be served")
        if len(open_asks) > _MOST_OPEN:
            close(next(iter(open_asks.copy())))
    except Exception:
        pass


def _find(ask: Ask, name: str) -> None:
    is_announced = getattr(ask.call, "has_request", False)
    if is_announced and not stop_before and _in_run(ask.root, name) in _left_to_frameworks:
        ask.functions[name] = []
        return
    place = hash(tuple(map(id, map(itemgetter(0), ask.stack))))
    functions, is_sure = functions_named(name, place)
    ask.functions[name] = list(map(ref, functions))
    if not (is_sure or _proved.issuperset(map(trampoline.own_code, functions))):
        ask.doubted.append(name)


def _in_run(root: Span, name: str) -> tuple[str | None, ...]:
    """A key for the tool in runs of this name and line. A framework that ran it once shows it."""
    return root._location, root._name, name


def go_on(earlier: Ask, ask: Ask, request: bytes | None) -> None:
    """The next call of the same work begins. The tools of a reply in parts run after its last."""
    waiting = []
    for one in (*earlier.earlier_parts, earlier):
        if one.asked and not one.entered:
            waiting.append(one)
    may_resume = waiting and request and (b'"resumption"' in request or b'"continuation' in request)
    if may_resume and held_for(members_of(request) or {}, bytes).is_resumed:
        ask.earlier_parts = tuple(waiting)
        earlier.earlier_parts = ()
    if earlier not in ask.earlier_parts:
        close(earlier, request)


def close(ask: Ask, next_request: bytes | None = None) -> None:
    """Stop waiting for the call's tools."""
    global has_left_a_failure
    if not ask.is_open:
        return
    ask.is_open = False
    for part in ask.earlier_parts:
        close(part, next_request)
    has_left_a_failure |= ask.has_call_failed and ask.call._started is None  # else it is retried
    if not (ask.asked or ask.has_acted):
        return
    open_asks.pop(ask, None)
    names = set(map(itemgetter(1), ask.asked))
    if ask.has_tool_failed or not names <= answered_tools:
        mark = ask.asked[0][0].encode(errors="replace") if ask.asked else b""
        if next_request and next_request.rfind(mark) > 0:  # with no id, any request may tell it
            answered_tools.update(names if len(answered_tools) < _MOST_OPEN else ())
        else:
            has_left_a_failure |= ask.has_tool_failed
    if any(ask.functions.values()) and (ask.marks or max(ask.left.values(), default=0) > 0):
        _release(ask)


def expect(ask: Ask, name: str) -> None:
    """One more call of this tool is to come."""
    with _lock:
        ask.left[name] = ask.left.get(name, 0) + 1
        if ask.is_open and (sys.gettrace() is None or _via(ask, name) or not _is_debugged()):
            for function in _functions(ask, name):
                trampoline.arm(function, _Watch).wanted[ask, name] = None


def take(ask: Ask, name: str) -> None:
    """A call of this tool has begun."""
    with _lock:
        ask.entered.append(name)
        ask.left[name] = ask.left.get(name, 0) - 1
        if ask.left[name] <= 0 and not _via(ask, name):
            _disarm(ask, name)


def forget_replayed() -> None:
    with _lock:
        while _guarded:
            _disarm(*_guarded.pop())


def _release(ask: Ask) -> None:
    """Disarm what is left, and report the tools that cannot have been entered."""
    missed: dict[str, tuple[CodeType, frozenset[str]]] = {}
    with _lock:
        for name, count in ask.left.items():
            if count <= 0 and not _via(ask, name):
                continue
            is_missed = ask.entered.count(name) < sum(one == name for _, one in ask.asked)
            if is_missed and _via(ask, name) == FUNCTION:  # it may yet be called, unseen
                _guarded.append((ask, name))
            else:
                _disarm(ask, name)
            functions = _functions(ask, name)
            if is_missed and len(functions) == 1 and name not in ask.doubted:
                code = trampoline.own_code(functions[0])
                missed[name] = code, frozenset(arguments.defaults_of(functions[0]))
    if missed:
        ask.call._emitter.defer(partial(_report_misfits, ask, missed, time() * 1000), 0, False)


def _report_misfits(
    ask: Ask, missed: dict[str, tuple[CodeType, frozenset[str]]], at: float
) -> None:
    for call_id, name, given in ask.requests():
        if name in missed and (why := arguments.misfit(*missed[name], given)):
            ToolCall.report_refused(ask, name, call_id, why, definition_of(missed[name][0]), at)


def _disarm(ask: Ask, name: str) -> None:
    for function in _functions(ask, name):
        watch: Any = trampoline.observer_in(function.__code__)
        if watch is not None:
            watch.wanted.pop((ask, name), None)
            if not watch.wanted and watch.via is None:
                trampoline.disarm(function)


def _via(ask: Ask, name: str) -> str | None:
    """Where a replay must catch this tool. None if it may run."""
    return ask.marks.get("tools", {}).get(name) if ask.marks else None


def _span_for(via: str) -> Any:
    """The span of the tool that this integration is running here."""
    span = enclosing_span()
    while span is not None and getattr(getattr(span, "request", None), "via", None) != via:
        span = span._outer
    return span if span is not None and span._started is not None else None


def _functions(ask: Ask, name: str) -> list[FunctionType]:
    return list(filter(None, map(call, ask.functions.get(name, ()))))


def _fits(ask: Ask, name: str, given: dict[str, Any]) -> bool:
    return any(one == name and arguments.fit(asked, given) for _, one, asked in ask.requests())


def _may_be_more(ask: Ask, name: str, given: dict[str, Any], site: object) -> bool:
    """Only a request's first call is recorded. A replay must not run a second, such as a retry."""
    return ask.left[name] > 0 or (bool(given or site in ask.sites) and _fits(ask, name, given))


def _opened_since(ask: Ask, span: Span | None) -> Iterator[Span]:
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
