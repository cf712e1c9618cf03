"""The `crash` scenario's process: works on the queued tasks. Takes NAME FOLDER [--die]."""

import os
import signal
import sys
from pathlib import Path

from agents_devtools_demo.agent import ShopAssistant
from agents_devtools_demo.models.scripted import ScriptedModel
from agents_devtools_demo.tasks import TaskQueue
from agents_devtools_demo.tour.process import run_until_stopped
from agents_devtools_demo.turn import NOBODY, Audience


class KillInThirdAnswer(Audience):
    def __init__(self, agent: ShopAssistant) -> None:
        self._agent = agent

    async def on_text(self, piece: str) -> None:
        if self._agent.state["progress"] == "2 of 4" and "$" in piece:
            # A real crash would also lose the last few milliseconds; this makes each run alike.
            self._agent.observability.flush()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


if __name__ == "__main__":
    name, folder, *flags = sys.argv[1:]
    agent = ShopAssistant(name, ScriptedModel(), Path(folder))
    audience = KillInThirdAnswer(agent) if "--die" in flags else NOBODY
    run_until_stopped(TaskQueue(agent, Path(folder)).work(audience))
