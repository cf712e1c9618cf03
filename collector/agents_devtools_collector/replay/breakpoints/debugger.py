"""The state of `--break` that all the pauses of one command share."""

import asyncio
from collections import Counter

from cachetools import FIFOCache
from yarl import URL

from agents_devtools_collector.replay.breakpoints.holds import Connection, HoldServer
from agents_devtools_collector.replay.breakpoints.pause import Command, Pause
from agents_devtools_collector.replay.breakpoints.trail import Trail
from agents_devtools_collector.replay.rerun import Rerun
from agents_devtools_collector.replay.verdict import RerunCall
from agents_devtools_collector.reports.figures import shortened
from agents_devtools_protocol import limits

_MOST_CALLS = 1_000


class Debugger:
    def __init__(self, rerun: Rerun, url: str, token: str) -> None:
        """`url` is the collector's."""
        self.rerun, self.breaks, self.say = rerun, rerun.breaks, rerun.account.say
        self.holds, self.trail = HoldServer(), Trail()
        self.calls: FIFOCache[int | None, RerunCall] = FIFOCache(_MOST_CALLS)  # by number
        self.seen_tools: set[str | None] = set()  # those that a hook can hold
        recorded = rerun.recording.tools.calls if rerun.recording else ()
        self.unseen_tools = {one.name for one in recorded} - {t.name for t in recorded if t.result}
        self.paused_tools: Counter[str] = Counter()  # whose results have yet to reach a model
        self._url, self._token = url, token
        self._room = asyncio.Semaphore(limits.PAUSES)
        self._shown: set[Pause] = set()
        self._is_finished = False

    async def show(
        self, pause: Pause, conn: Connection, place: str, call: RerunCall | None
    ) -> Command | None:
        """None if the user has finished at another pause. `call` is the last one of the pause's
        conversation. Raises PageGone."""
        async with self._room:
            if self._is_finished:
                return None
            page = URL(self._url).with_user(None).with_fragment("tab=paused")
            self.say(f"Paused at {shortened(place, 80)}. Continue at {page}")
            self._shown.add(pause)
            try:
                command = await pause.shown(conn, self._url, self._token)
            except asyncio.CancelledError:
                self.say(f"The program no longer waits at {shortened(place, 80)}.")
                raise
            finally:
                self._shown.discard(pause)
        if command and command.do == "step":
            self.trail.step_from(call)
        elif command and command.do == "finish":
            self._finish()
        return command

    def page_gone(self, place: str) -> str | None:
        """The error with which a replay stops. None for a live run, which goes on."""
        if self.rerun.recording:
            return self.rerun.account.stopped(f"Stopped at {place}, since the collector has gone.")
        if not self._is_finished:
            self.say("The collector has gone, so the program goes on without breakpoints.")
            self._finish()
        self.trail.drop_edits()
        return None

    def has_paused_at(self, tool: str | None) -> bool:
        """Whether the user has seen the tool whose result this is. Each pause counts once."""
        name = tool or next(iter(+self.paused_tools), "")
        has_paused = self.paused_tools[name] > 0
        self.paused_tools[name] -= has_paused
        return has_paused

    def _finish(self) -> None:
        self._is_finished = True
        self.breaks.clear()
        self.trail.stop_stepping()
        for pause in self._shown:
            if not pause.ending.done():
                pause.ending.set_result(None)
