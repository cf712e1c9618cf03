"""Notice synchronous work that holds an event loop."""

import sys
from _weakref import ref
from collections import Counter
from contextvars import Context
from time import monotonic
from typing import Any

from agents_devtools._base.ids import new_id
from agents_devtools._stacks import places
from agents_devtools._stacks.following import Follower
from agents_devtools._stacks.holders import Holder, held, loops
from agents_devtools._stacks.places import StackEntry
from agents_devtools._stacks.reasons import reason_for

TICK = 0.05
_SHORTEST, _SEEMS_ENDLESS = 0.5, 2.0
_MOST_RUNS = 50


class Block:
    """A task seen running. It has not yielded until its loop runs our callback, `end`."""

    def __init__(self, thread: int, task: Any, now: float) -> None:
        self.thread = thread
        self.task = ref(task)
        self.began = now - TICK / 2
        self.seen_at = now
        self.ended: float | None = None
        self.reason: str | None = None
        self._id = new_id()
        self._stacks: Counter[tuple[StackEntry, ...]] = Counter()
        self._spans: dict[Any, Holder] = {}
        self._is_reported = False

    def end(self) -> None:
        self.ended = monotonic()

    def sample(self, now: float) -> None:
        self.seen_at = now
        if not self._is_reported:
            stack = Follower().of_thread(self.thread)
            self.reason = self.reason or reason_for(stack)
            if not any(code.co_filename.startswith("<frozen importlib") for code, _ in stack):
                self._stacks[tuple(stack)] += 1
            if not self._spans and now - self.began > _SHORTEST / 2:
                self._spans = {one: by for one, by in held.copy().items() if by[0] == self.thread}
            if now - self.began >= _SEEMS_ENDLESS:
                self.report(now, is_over=False)

    def report(self, now: float, is_over: bool) -> None:
        seconds = min(now, self.seen_at + TICK) - self.began
        self._is_reported = self._is_reported or not is_over
        if seconds < _SHORTEST - TICK / 2 or self.reason or not self._spans:
            return
        if (stack := self._to_blame()) is None:
            return
        own = [one for one, by in self._spans.items() if by[1] is self.task]
        span = (own or list(self._spans))[-1]
        others = {one.run_id: one.span_id for one in self._spans}
        if own:
            del others[span.run_id]
        # A notebook runs each cell on a loop. If no other run uses that loop, nothing is blocked.
        if not others and any(code.co_name == "run_cell_async" for code, _ in stack):
            return
        lines, source = places.written(stack, span._emitter.captures_content)
        payload = {
            "id": self._id,
            "level": "warn",
            "durationMs": round(seconds * 1000),
            "ongoing": not is_over,
            "source": source,
            "stack": lines,
            "spanId": span.span_id if own else None,
            "waitingSpanIds": list(others.values())[:_MOST_RUNS],
        }
        span._emitter.send("loop:blocked", payload, base_has_it=True)

    def _to_blame(self) -> tuple[StackEntry, ...] | None:
        """The stack seen most often. None for imports and other setup, which users cannot fix."""
        needed = (self.seen_at - self.began) / TICK / 4
        direct = Counter({one: n for one, n in self._stacks.items() if _is_called_directly(one)})
        if direct and direct.total() >= min(needed, _SHORTEST / TICK):
            return direct.most_common(1)[0][0]
        most = self._stacks.most_common(1)
        return most[0][0] if most and most[0][1] >= _SHORTEST / TICK - 2 else None


def _is_called_directly(stack: tuple[StackEntry, ...]) -> bool:
    for code, _ in reversed(stack):
        if places.own_path(code.co_filename):
            return True
        if places.is_coroutine(code):
            break
    return False


class Blocks:
    def __init__(self) -> None:
        self.by_thread: dict[int, Block] = {}

    def look(self) -> None:
        for thread in {*loops.copy(), *self.by_thread}:
            loop = loops[thread]() if thread in loops else None
            task = loop and sys.modules["asyncio"].current_task(loop)
            now, block = monotonic(), self.by_thread.get(thread)
            if block and (block.ended or task is None or block.task() is not task):
                self.by_thread.pop(thread).report(block.ended or now, is_over=True)
            elif block:
                block.sample(now)
            if loop and task and thread not in self.by_thread:
                block = self.by_thread[thread] = Block(thread, task, now)
                loop.call_soon_threadsafe(block.end, context=Context())

    def finish(self) -> None:
        """Report the open blocks now, because the process may end before the next look."""
        while self.by_thread:
            block = self.by_thread.popitem()[1]
            block.report(block.ended or monotonic(), is_over=True)
