"""How the process ends: by an exception, or with a status. Python tells an exit handler neither."""

import os
import sys
from _thread import get_ident
from contextlib import suppress
from functools import cache
from itertools import islice
from types import FrameType, MethodType
from typing import Any, cast

from agents_devtools._base.wrappers import disguised, drop_own_frame
from agents_devtools._delivery.emitter import Emitter
from agents_devtools._program import outcomes, watching
from agents_devtools._program.ask import Ask
from agents_devtools._program.work import process
from agents_devtools._stacks.frames import instructions_from
from agents_devtools._stacks.variables import readable_callers, variables_of
from agents_devtools._tracing.exceptions import outcome_of
from agents_devtools_protocol.values import Object

_outermost: FrameType | None = None  # of the main thread
# What to report if the latest `sys.exit` is not caught. It holds no frame and no exception.
_exit: tuple[Ask, Object | None] | None = None


def watch(emitter: Emitter) -> None:
    """Called as a model call begins."""
    global _outermost
    if (transport := emitter.transport) is not None:
        transport.on_exit, transport.exit_agent = at_exit, (emitter.agent, emitter.name)
    if _outermost is None and _is_main_thread():
        frame = sys._getframe()
        while frame.f_back is not None:
            frame = frame.f_back
        _outermost = frame
    _hook_exit()


def at_exit(status: int | None) -> Object:
    """Report a failure, and give the status of any work left open. `status` is from `os._exit`."""
    error, ask = _fatal_error(), process.latest()
    if ask is not None and (failure := _failure_at_exit(ask, error, status)):
        outcomes.report(ask, failure)
    elif ask is not None and error is not None and outcome_of(error) == "error":
        outcomes.settle(ask)
    for one in list(watching.open_asks):
        watching.close(one)
    return {} if error is None or isinstance(error, SystemExit) else {"status": outcome_of(error)}


def _failure_at_exit(ask: Ask, error: BaseException | None, status: int | None) -> Object | None:
    if error is not None:
        return outcomes.failure_by(ask, error)
    if status is not None:
        stack = instructions_from(sys._getframe())[::-1]
        return outcomes.failure_of_exit(ask, status, sys.exception(), stack)
    if _has_returned():
        return None
    if _exit is not None and _exit[0] is ask:
        return _exit[1]
    # It was `raise SystemExit`, whose status only `run` gets to see.
    is_asked_later = "_AGENTS_DEVTOOLS_LAUNCH" in os.environ and outcomes.may_explain_exit(ask)
    return {"status": "unknown"} if is_asked_later else None


def _is_main_thread() -> bool:
    threading = sys.modules.get("threading")
    return threading is None or threading.main_thread().ident == get_ident()


@cache
def _hook_exit() -> None:
    original = sys.exit

    def exit(*args: Any) -> Any:
        global _exit
        with suppress(Exception):
            if _is_main_thread() and (ask := process.latest()) is not None:
                code, stack = args[0] if args else None, instructions_from(sys._getframe())[::-1]
                _exit = ask, outcomes.failure_of_exit(ask, code, sys.exception() or _held(), stack)
        try:
            return original(*args)
        except BaseException as error:
            drop_own_frame(error)
            raise

    sys.exit = disguised(exit, original)


def _held() -> BaseException | None:
    """Click leaves its handler before it exits, and keeps only the exception's `show`."""
    for frame in islice(readable_callers(), 1):
        for value in variables_of(frame).values():
            if type(value) is MethodType and issubclass(type(value.__self__), Exception):
                return cast(Exception, value.__self__)
    return None


def _fatal_error() -> BaseException | None:
    """The exception that is ending the process. One left by a REPL or test runner is ignored."""
    traceback = getattr(sys, "last_traceback", None)
    is_uncaught = traceback is not None and traceback.tb_frame.f_back is None
    return getattr(sys, "last_value", None) if is_uncaught and not hasattr(sys, "ps1") else None


def _has_returned() -> bool:
    from opcode import opname

    frame = _outermost
    return frame is not None and opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN")
