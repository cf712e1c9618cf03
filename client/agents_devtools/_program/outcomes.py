"""Decide whether a failure after a model call is that of its run, and tell the collector."""

import os
from collections.abc import Iterable
from time import monotonic, perf_counter, time
from types import CodeType
from typing import TYPE_CHECKING

from agents_devtools._program import watching
from agents_devtools._stacks.places import is_ours
from agents_devtools._tracing import exceptions
from agents_devtools._tracing.span import RemoteSpan, Span
from agents_devtools._values.encoding import text, without_keys
from agents_devtools._values.walk import class_name
from agents_devtools_protocol.values import Object, known

if TYPE_CHECKING:
    from agents_devtools._program.ask import Ask

Stack = Iterable[tuple[CodeType, int]]  # each frame's code and instruction, the outermost first

_RIGHT_AFTER = 10.0  # seconds
_TEST_RUNNERS = (f"{os.sep}_pytest{os.sep}", f"{os.sep}unittest{os.sep}case.py")


def may_blame(ask: "Ask") -> bool:
    """False under a span of the user's own, which itself says how its run ends."""
    return type(ask.root) is not Span


def failure_by(ask: "Ask", error: BaseException) -> Object | None:
    """What to report for an exception that has ended the work."""
    if isinstance(error, SystemExit):
        return failure_of_exit(ask, error.code, error.__context__, exceptions.stack_at(error))
    if exceptions.outcome_of(error) == "cancelled":
        is_cut_short = _is_in_mid_task(ask) and not isinstance(error, KeyboardInterrupt)
        return {"status": "cancelled"} if is_cut_short else None
    return _failure(ask, error, "", ())


def failure_of_request(
    ask: "Ask", error: BaseException | None, method: object, path: object, status: int
) -> Object | None:
    from agents_devtools._program.steps import path_without_secrets

    request = text(method)
    if ask.call._emitter.captures_content:
        request += f" {path_without_secrets(text(path).partition('?')[0])}"
    return _failure(ask, error, f"The server answered {request} with {status}", ())


def failure_of_exit(
    ask: "Ask", code: object, handled: BaseException | None, stack: Stack
) -> Object | None:
    if code is None or (isinstance(code, int) and not code):
        return None
    why = f"The program exited with status {int(code) if isinstance(code, int) else 1}"
    if not isinstance(code, int) and ask.call._emitter.captures_content:
        why += f": {without_keys(text(code))}"
    while handled is not None and class_name(type(handled)) in ("Exit", "SystemExit"):
        handled = handled.__context__  # Typer and Click exit by an exception of their own
    if not may_explain_exit(ask, handled is not None):
        return None
    if handled is not None and exceptions.outcome_of(handled) == "cancelled":
        return failure_by(ask, handled)
    return _failure(ask, handled, why, stack)


def may_explain_exit(ask: "Ask", has_exception: bool = False) -> bool:
    """A test runner's status is about all its tests, and a batch's about the job that failed."""
    is_in_test = any(one in code.co_filename for code, _ in ask.stack for one in _TEST_RUNNERS)
    is_right_after = _is_in_mid_task(ask) or monotonic() - ask.active_at < _RIGHT_AFTER
    is_its_own = has_exception or (is_right_after and not watching.has_left_a_failure)
    return is_its_own and not (is_in_test or ask.is_cut_short)


def _failure(ask: "Ask", error: BaseException | None, why: str, stack: Stack) -> Object | None:
    """`why` is what happened beyond `error`, and `stack` is where, if there is no `error`."""
    if not _is_in_mid_task(ask) and _is_in_next_round(
        ask, exceptions.stack_at(error) if error else stack
    ):
        return None
    if error is None:
        return {"status": "error", "error": why}
    emitter = ask.call._emitter
    return {
        "status": "error",
        "error": emitter.describe(error),
        "causes": exceptions.causes_of(error, emitter.describe, emitter.captures_content) or None,
        "attributes": {"outcome": why} if why else None,
    } | exceptions.stack_of(error, emitter.captures_content)


def report(ask: "Ask", failure: Object) -> None:
    """Nothing is sent if the run's own spans tell how it ends."""
    watching.close(ask)
    if failure["status"] == "error":
        watching.has_left_a_failure = True
    root = ask.root
    if root._started is not None or root._payload.status == "error" or ask.has_call_failed:
        return
    about: Object = {"follows": ask.call_id, "runId": root.run_id}
    if type(root) is RemoteSpan:
        about |= {"parentId": root.span_id, "remoteParent": True}
    else:
        about |= {"rootId": root.span_id, "name": root._payload.name or None}
        about["startedAt"] = (time() - perf_counter() + ask.root_began) * 1000
    ask.call._emitter.send("devtools:work:ended", known(about | failure), base_has_it=True)


def settle(ask: "Ask") -> None:
    """The work has ended well, so its last reply was its answer."""
    watching.close(ask)
    if (ask.asked or ask.has_acted) and ask.tool_wait is not None:
        ask.tool_wait.close()
        about = {"follows": ask.call_id, "runId": ask.call.run_id, "waitingFor": "nothing"}
        ask.call._emitter.send("span:waiting", about, base_has_it=True)


def _is_in_mid_task(ask: "Ask") -> bool:
    return ask.has_acted or any(name in watching.answered_tools for _, name in ask.asked)


def _is_in_next_round(ask: "Ask", failed_at: Stack) -> bool:
    """Whether it failed before the place of the call, and so in the next round of some loop."""
    call = [one for one in reversed(ask.stack) if not is_ours(one[0].co_filename)]
    failure = [one for one in failed_at if not is_ours(one[0].co_filename)]
    start = next(
        (n for n, one in enumerate(call) if failure and one[0] is failure[0][0]), len(call)
    )
    is_before = False
    for (code, called), (other, failed) in zip(call[start:], failure, strict=False):
        if code is not other:
            break
        is_before, lines = failed < called, (_line_at(code, failed), _line_at(code, called))
        if lines[0] != lines[1]:
            return is_before and lines[0] < lines[1]
    return is_before


def _line_at(code: CodeType, instruction: int) -> int:
    lines = (line for start, end, line in code.co_lines() if start <= instruction < end)
    return next(lines, None) or 0
