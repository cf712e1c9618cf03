"""How the process that `run` starts hears and answers it. `helper.py` is the other side."""

import io
import os
import pickle
from contextlib import suppress
from typing import Any, NamedTuple

from agents_devtools_collector.settings import RerunPlan, Settings

# The process that `run` started writes this last, if it will outlive `run`.
STAYS = b"stays"
# `run` says this when its command has ended. The answer is whether there was a tap to close.
ENDED = "ended"


class StartRequest(NamedTuple):
    """What `run` asks of the process that it starts."""

    settings: Settings
    plan: RerunPlan | None
    launch: str = ""  # the id of the launch
    may_move: bool = False  # whether to use another port if this one is busy
    collector: tuple[str, str] | None = None  # the URL and token of one that is running already
    taps: bool = False
    unhookable: str | None = None  # why a re-run of the command needs the tap


class Parent:
    def __init__(self) -> None:
        self.has_gone = False
        # Not `sys.stdin`, since Python aborts at exit if a thread is still reading that.
        self._questions = io.BufferedReader(io.FileIO(0, closefd=False))
        self._answers = os.dup(1)
        os.dup2(2, 1)  # a browser that we open may write to standard output

    def read(self) -> Any:
        """Raises EOFError once `run` has gone."""
        try:
            return pickle.load(self._questions)
        except EOFError:
            self.has_gone = True
            raise

    def answer(self, value: object) -> None:
        """Raises BrokenPipeError."""
        with open(self._answers, "wb", closefd=False) as pipe:
            pickle.dump(value, pipe)

    def detach(self) -> None:
        """Release our pipes, so that `run` and any program that reads its output can end."""
        with suppress(BrokenPipeError):
            os.write(self._answers, STAYS)
        nothing = os.open(os.devnull, os.O_WRONLY)
        for stream in (1, 2, self._answers):
            os.dup2(nothing, stream)
