"""Subprocesses. Inside a tool they are its steps; one that a reply spelled out is itself a tool."""

import os
import re
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from agents_devtools._patching.integration import Integration
from agents_devtools._program.context import inside_tool, latest_ask
from agents_devtools._tracing.span import tool_at

if TYPE_CHECKING:
    from agents_devtools._tracing.manual_span import ManualSpan

_LONGEST_OUTPUT, _LONGEST_DETAIL = 20_000, 300

_running: "WeakKeyDictionary[Any, _Command]" = WeakKeyDictionary()


class _Command:
    """Its `with` block is a method of `Popen`. No method raises."""

    def __init__(self, span: "ManualSpan", integration: Integration) -> None:
        self.span = span
        self._guard = integration.guard
        self.is_read = False  # `communicate` waits for the process before it gives the output
        self.status: int | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.is_read:
            self.is_read = False
            if error is not None and type(error).__name__ == "TimeoutExpired":
                self.span.set(error="TimeoutExpired")
        elif error is not None:  # it could not be started
            self._guard(self.span.finish)(error)

    def exited(self, status: int | None, streams: tuple[Any, ...] = ()) -> None:
        if status is None or not self.span.is_open:
            return
        texts = [_text_of(one) for one in streams if one is not None]
        self.span.set(exit_code=status)
        if texts and self.span.kind == "tool":
            self.span.set(output="".join(texts))
        if status < 0 and not self.span.has_failed:
            self.span.fail(f"Ended by signal {-status}")
        elif status > 0:
            said = next((one for one in reversed(texts) if one.strip()), "")
            self.span.fail(
                f"Exit code {status}", said.strip().rpartition("\n")[2][:_LONGEST_DETAIL]
            )
        elif status == 0:
            self.span.set(error=None, is_error=False)  # whatever it printed
        self.span.finish()

    def __del__(self) -> None:
        if self.span.is_open:  # nobody waited for the process
            self.span.set(status="unknown")
            self._guard(self.span.finish)()


def _text_of(stream: str | bytes) -> str:
    half = _LONGEST_OUTPUT // 2
    ends = [stream] if len(stream) <= _LONGEST_OUTPUT else [stream[:half], stream[-half:]]
    return "\n…\n".join(
        one if isinstance(one, str) else one.decode(errors="replace") for one in ends
    )


def _begin(args: Any, integration: Integration) -> _Command | None:
    outer, ask = inside_tool(), latest_ask.get()
    if outer is None and (ask is None or not ask.is_open):
        return None
    from agents_devtools._program import actions
    from agents_devtools._program.steps import Step, without_own_secrets

    is_line = isinstance(args, str | bytes | os.PathLike)
    if not (is_line or isinstance(args, list | tuple)):  # reading an iterator would use it up
        return None
    words = [os.fsdecode(one) for one in ([args] if is_line else args)]
    line = words[0] if is_line else " ".join(map(_quoted, words))
    # A sub-agent inside a tool has actions of its own.
    is_near = ask is not None and ask.is_open and ask.tool is tool_at(outer)
    span: ManualSpan | None = actions.tool_for(ask, line, words) if ask and is_near else None
    if span is None and outer is not None:
        line = without_own_secrets(line)
        has_content = outer._emitter.captures_content
        program = next((one for one in line.split() if "=" not in one), "").rpartition(os.sep)[2]
        name = line.strip().partition("\n")[0] if has_content else program
        span = Step.under(outer, name, {"command": line}, {"program": program})
    return _Command(span, integration) if span else None


def _quoted(word: str) -> str:
    return word if re.fullmatch(r"[\w@%+=:,./-]+", word) else "'" + word.replace("'", "'\\''") + "'"


def install(integration: Integration, module: ModuleType) -> None:
    if module.__name__ == "asyncio.base_subprocess":
        integration.before(module.BaseSubprocessTransport, "_process_exited", _reaped)
        return

    def starting(process: Any, args: Any = None, *_: Any, **__: Any) -> _Command | None:
        if (command := _begin(args, integration)) is not None:
            _running[process] = command
        return command

    def reading(process: Any, *_: Any, **__: Any) -> _Command | None:
        if _running and (command := _running.get(process)):
            command.is_read = True
            return command
        return None

    integration.patch(module.Popen, "__init__", integration.around(starting))
    integration.patch(module.Popen, "communicate", integration.around(reading, _communicated))
    integration.after(module.Popen, "wait", _waited)
    integration.after(module.Popen, "poll", _waited)
    system = integration.around(lambda command: _begin(command, integration), _system_returned)
    integration.patch(os, "system", system)


def _communicated(command: _Command, streams: tuple[Any, ...]) -> None:
    command.exited(command.status, streams)


def _waited(status: int | None, process: Any, *_: Any) -> None:
    if _running and (command := _running.get(process)):
        command.status = status
        if not command.is_read:
            command.exited(status)


def _reaped(transport: Any, status: int) -> None:
    _waited(status, transport._proc)


def _system_returned(command: _Command, status: int) -> None:
    command.exited(status if sys.platform == "win32" else os.waitstatus_to_exitcode(status))
