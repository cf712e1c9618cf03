"""In a replay, start a stand-in for a command: it prints what that one did, and ends as it did.

A real process keeps pipes, timeouts and signals as the program knows them.
"""

import marshal
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from agents_devtools._base.wrappers import Function
from agents_devtools._program.commands import served_to, with_edits

_PROGRAM = """
import marshal, os, sys, time
with open(sys.argv[1], "rb") as file:
    out, err, status, waits = marshal.load(file)
os.remove(sys.argv[1])
for stream, text in (sys.stdout.buffer, out), (sys.stderr.buffer, err):
    stream.write(text)
    stream.flush()
time.sleep(waits)
if status < 0:
    import signal
    if -status != signal.SIGKILL:
        signal.signal(-status, signal.SIG_DFL)
    os.kill(os.getpid(), -status)
os._exit(status)
"""


def install(patch: Callable[..., None], subprocess: ModuleType) -> None:
    patch(subprocess.Popen, "_execute_child", partial(_replacing, subprocess))


def _replacing(subprocess: ModuleType, original: Function) -> Function:
    def execute(process: Any, *given: Any) -> Any:
        if (ending := served_to(process)) is None:
            return original(process, *given)
        if "edits" in ending:
            is_line = not isinstance(given[0], list | tuple)
            words = with_edits([given[0]] if is_line else list(given[0]), ending["edits"])
            return original(process, words[0] if is_line else words, *given[1:])
        _args, _executable, before, close, keep, _cwd, _env, info, flags, _shell, *rest = given
        encoding = getattr(process, "encoding", None) or subprocess._text_encoding()
        streams = [
            one.encode(encoding, "replace") if isinstance(one, str) else bytes(one or b"")
            for one in (ending.get("stdout"), ending.get("stderr"))
        ]
        descriptor, path = tempfile.mkstemp(prefix="agents-devtools-")
        with os.fdopen(descriptor, "wb") as file:
            marshal.dump((*streams, int(ending["status"]), float(ending.get("waits", 0))), file)
        words = [sys.executable, "-I", "-S", "-c", _PROGRAM, path]
        # Its folder may be one that an earlier command would have made.
        return original(
            process, words, None, before, close, keep, None, None, info, flags, False, *rest
        )

    return execute
