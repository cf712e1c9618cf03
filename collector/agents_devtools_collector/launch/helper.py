"""`run`'s side of the process in `cli/run_collector.py`. `parent.py` is the other side."""

import atexit
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from functools import cache

from agents_devtools_collector.launch.address import Address
from agents_devtools_collector.launch.watching import say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from agents_devtools_collector.launch.parent import StartRequest

_COMMAND = (sys.executable, "-P", "-m", "agents_devtools_collector.cli.run_collector")


class Helper:
    """It has its own process and session, so the command survives its crash and it survives the
    command's Ctrl-C. It ends when its standard input closes, which also happens if we are killed.
    """

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            _COMMAND,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # keeps our import order
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self._questions, self._answers = self.process.stdin, self.process.stdout
        atexit.register(self.close)  # a mistake in the flags ends us before anyone has used it

    def begin(self, request: "StartRequest") -> tuple[Address, dict[str, str]]:
        """Return the collector's address and the command's variables, once that may start."""
        try:
            url, token, variables = self.ask(request)
        except (EOFError, BrokenPipeError):  # the process has already printed the cause
            sys.exit(2)
        return _Starting(url, token, self), variables

    def ask(self, question: object) -> "Any":
        """Raises EOFError or OSError if it has gone."""
        os.write(self._questions.fileno(), pickle.dumps(question))
        return pickle.load(self._answers)

    def close_taps(self) -> bool:
        """Wait until the tapped calls are with the collector. Return whether there was a tap."""
        from agents_devtools_collector.launch.parent import ENDED

        with suppress(EOFError, OSError):
            return bool(self.ask(ENDED))
        return False

    def close(self) -> None:
        from agents_devtools_collector.launch.parent import STAYS

        atexit.unregister(self.close)
        helper.cache_clear()
        self._questions.close()
        with self._answers:  # if we are interrupted here, the process still finishes its recording
            if self._answers.read().endswith(STAYS):
                say(
                    "agents-devtools: The collector stays until another `run` has finished with it."
                )
            else:
                self.process.wait()


@cache
def helper() -> Helper:
    """The first call starts it. Make that early, so that it imports while we do."""
    return Helper()


class _Starting(Address):
    """Our own collector, which may not answer requests yet when the command is to begin."""

    def __init__(self, url: str, token: str, helper: Helper) -> None:
        super().__init__(url, token)
        self._helper = helper

    def tell(self, launch: str, news: str, body: bytes) -> bytes | None:
        if news != "begin":
            return super().tell(launch, news, body)
        with suppress(EOFError, OSError):  # the summary will say that it has gone
            self._helper.ask(os.fsdecode(body))
        return None
