"""The thread that looks at open spans, and reports where they wait."""

import atexit
import os
from _queue import Empty
from _thread import allocate_lock
from contextlib import suppress
from time import monotonic, perf_counter, sleep, thread_time
from typing import Any

from msgspec import Struct

from agents_devtools._base.threads import start_thread, wakeup_queue
from agents_devtools._stacks import frames, places
from agents_devtools._stacks.blocking import TICK, Blocks
from agents_devtools._stacks.following import Follower, Trail
from agents_devtools._stacks.holders import Holder, held, jobs, loops, paused
from agents_devtools._stacks.places import StackEntry
from agents_devtools._stacks.reasons import reason_for
from agents_devtools_protocol.hold import WAITS_FOR

TOOL_WAIT = "tool_wait"  # the kind of a `ToolWait`, which is watched like a span

_YOUNGEST, _ROUND = 1.5, 0.5
_SLICE, _PAUSE = 0.001, 0.002  # seconds that we hold the GIL, and then leave it to the program
_SHARE_OF_A_CORE = 0.005
_STUCK, _LONG_STUCK = 60.0, 300.0  # as in the rule `stuck-run`
_LONGEST_BACKOFF = 60.0


class _SpanState(Struct):
    """What is known, and what has been reported, of one span."""

    since: float
    reported_at: float
    trail: Trail
    stack: list[StackEntry] | None = None
    reason: str | None = None
    reported: tuple[list[StackEntry], str | None] | None = None
    backoff: float = 2.0
    still_due: float = _STUCK


class Watcher:
    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self.is_idle = True
        self.awaits_a_loop = False
        self._is_over = False
        self._started = allocate_lock()
        self._wakeups = wakeup_queue()
        self._states: dict[Any, _SpanState] = {}
        self._blocks = Blocks()
        for table in (held, loops, jobs, paused):
            table.clear()

    def wake(self) -> None:
        self.is_idle = self.awaits_a_loop = False
        if self._started.acquire(blocking=False):
            with suppress(RuntimeError):  # the interpreter is shutting down
                start_thread(self._run)
        self._wakeups.put(None)

    def _finish(self) -> None:
        self._is_over = True
        with suppress(Exception):
            self._blocks.finish()

    def _run(self) -> None:
        due = 0.0
        while not self._is_over:
            self._pause()
            self._look_at_loops()
            if monotonic() >= due:
                cost = 0.0
                with suppress(Exception):
                    cost = self._look_at_spans()
                due = monotonic() + max(_ROUND, cost / _SHARE_OF_A_CORE)
                self._wait_for_spans()

    def _pause(self) -> None:
        """Only an event loop needs a look at each tick."""
        self.awaits_a_loop = True
        if loops or self._blocks.by_thread:
            self.awaits_a_loop = False
            sleep(TICK)
        else:
            with suppress(Empty):
                self._wakeups.get(timeout=max(_ROUND, TICK))

    def _wait_for_spans(self) -> None:
        if not (held or self._blocks.by_thread):
            self._states.clear()
            self.is_idle = True
            if not held:
                self._wakeups.get()
            self.is_idle = False

    def _look_at_loops(self) -> None:
        with suppress(Exception):  # a loop may close at any moment
            if (loops or self._blocks.by_thread) and frames.can_be_read():
                self._blocks.look()

    def _look_at_spans(self) -> float:
        """Returns the CPU time spent on spans seen before, which sets the time to the next look."""
        began, on_news = thread_time(), 0.0
        spans, follower = held.copy(), Follower()
        threads = {thread for thread, _ in spans.values()}
        for thread in loops.keys() - threads - self._blocks.by_thread.keys():
            del loops[thread]
        self._states = {span: state for span, state in self._states.items() if span in spans}
        # A span with an open child is not stuck, unless it is an `llm` span around that very call.
        parents = {one._outer for one in spans if one._outer and one._outer._kind != "llm"}
        sliced = now = perf_counter()
        for span, holder in spans.items():
            if (started := span._started) is None or now - started < _YOUNGEST:
                continue
            with suppress(Exception):
                if self._look_at(span, holder, span in parents, follower, now):
                    on_news += perf_counter() - now
            if (now := perf_counter()) - sliced > _SLICE:
                follower.release_frames()
                sleep(_PAUSE)
                sliced = now = perf_counter()
        return thread_time() - began - on_news

    def _look_at(
        self, span: Any, holder: Holder, is_parent: bool, follower: Follower, now: float
    ) -> bool:
        """True if it is the first look."""
        if is_first := span not in self._states:
            self._states[span] = _SpanState(now, now, Trail())
        state = self._states[span]
        block = self._blocks.by_thread.get(holder[0])
        is_held_up = block is not None and block.seen_at - block.began > _ROUND
        has_changed = False
        if is_held_up or state.reason or holder in paused or not state.trail.still_holds():
            state.trail = self._trail_of(span, holder, follower)
            stack = state.trail.stack
            reason = reason_for(stack) if stack else "unknown"
            if block is not None and is_held_up and holder[1] is not block.task:
                reason = reason or block.reason or "loop"
            reason = WAITS_FOR if holder in paused else reason
            has_changed = (stack, reason) != (state.stack, state.reason)
            state.stack, state.reason = stack, reason
            if span._kind == TOOL_WAIT and _is_abandoned(holder, stack):
                state.reason, state.stack = "nothing", []
                self._report(span, state, now, with_stack=False)
                held.pop(span, None)
                return is_first
        was_stuck = state.still_due > _STUCK
        if has_changed or is_parent or span._has_moved:
            span._has_moved, state.since, state.still_due = False, now, _STUCK
        still = now - state.since
        # A stack that keeps changing is reported less and less often.
        is_news = (
            state.reported is None
            or state.reported[0] is not state.stack
            or state.reported[1] != state.reason
        )
        if is_news and state.reported == (state.stack, state.reason):
            state.reported, is_news = (state.stack or [], state.reason), False
        if is_news and (is_first or not has_changed or now - state.reported_at > state.backoff):
            state.backoff = min(state.backoff * 2, _LONGEST_BACKOFF)
            self._report(span, state, now, with_stack=True)
        elif still >= state.still_due:
            state.still_due = min(still * 1.25, _LONG_STUCK) if still < _LONG_STUCK else still * 1.5
            self._report(span, state, now, with_stack=False)
        elif was_stuck and not still:
            self._report(span, state, now, with_stack=False)
        return is_first

    def _trail_of(self, span: Any, holder: Holder, follower: Follower) -> Trail:
        """Falls back to the parent, since a framework may open a span in a short-lived task."""
        trail = follower.trail_of(holder) if frames.can_be_read() else Trail()
        if not trail.stack and holder[1] is not None and (outer := held.get(span._outer)):
            return self._trail_of(span._outer, outer, follower)
        return trail

    def _report(self, span: Any, state: _SpanState, now: float, with_stack: bool) -> None:
        payload: dict[str, object] = {}
        if with_stack:
            stack, source = places.written(state.stack or (), span._emitter.captures_content)
            payload |= {"source": source, "waitingAt": stack}
            state.reported, state.reported_at = (state.stack or [], state.reason), now
        about = {
            "at": _own_line(state.stack or []),
            "waitingFor": state.reason,
            "stillMs": round((now - state.since) * 1000),
            "follows" if span._kind == TOOL_WAIT else "spanId": span.span_id,
            "runId": span.run_id,
        }
        if span._started is not None and not self._is_over:
            known = {name: value for name, value in about.items() if value is not None}
            span._emitter.send("span:waiting", known | payload, base_has_it=True)


def _is_abandoned(holder: Holder, stack: list[StackEntry]) -> bool:
    """Whether a task or thread has ended, or gone back to its pool."""
    if not stack:
        return frames.can_be_read()
    is_in_pool = holder[1] is None and stack[0][0].co_name == "_bootstrap" and holder[0] not in jobs
    return is_in_pool and _own_line(stack) is None


def _own_line(stack: list[StackEntry]) -> str | None:
    own = [one for one in stack if places.own_path(one[0].co_filename)]
    return next(iter(places.written(own[-1:], False)[0]), None)


watcher = Watcher()
atexit.register(watcher._finish)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=watcher._reset)
