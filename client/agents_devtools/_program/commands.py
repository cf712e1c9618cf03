"""Subprocesses. Inside a tool they are its steps; one that a reply spelled out is itself a tool."""

import os
import re
import sys
from time import monotonic
from types import ModuleType
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from agents_devtools._base.wrappers import Function
from agents_devtools._patching.integration import Integration
from agents_devtools._program.context import inside_tool, latest_ask
from agents_devtools._tracing.span import tool_at
from agents_devtools._tracing.tool_run import ToolRun
from agents_devtools_protocol import limits
from agents_devtools_protocol.values import known

if TYPE_CHECKING:
    from agents_devtools._tracing.manual_span import ManualSpan

_LONGEST_OUTPUT, _LONGEST_DETAIL = 20_000, 300
_KILLED = (-9, -15)
_PIPE, _STDOUT, _DEVNULL = -1, -2, -3  # as in `subprocess`

_running: "WeakKeyDictionary[Any, _Command]" = WeakKeyDictionary()


class _Command:
    """Its `with` block is a method of `Popen`. It raises only what a replay serves."""

    def __init__(self, span: "ManualSpan", integration: Integration) -> None:
        self.span = span
        self.run: ToolRun | None = getattr(span, "run", None)  # if the command is itself a tool
        self.is_unseen = False  # whether its output goes where we cannot see it
        self.pipes: dict[int, bytearray] | None = None  # what asyncio has read, by descriptor
        self._began, self._is_recorded = monotonic(), False
        self._before_timeout: tuple[Any, ...] = ()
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
                self._before_timeout = vars(error).get("output"), vars(error).get("stderr")
        elif error is not None:  # it could not be started
            if self.run is not None:
                self.run.raised(error)
            self._guard(self.span.finish)(error)

    def record(self, status: int, streams: tuple[Any, ...]) -> None:
        """Keep what a replay's stand-in needs."""
        if (run := self.run) is None or self._is_recorded:
            return
        self._is_recorded = True
        if self.is_unseen and not streams:
            run.record(lost="went to a pipe or a file that the program read by itself")
            return
        ending = dict(zip(("stdout", "stderr"), streams, strict=False), status=status)
        if status in _KILLED:  # most likely by the program, which should get to do so again
            ending["waits"] = round(monotonic() - self._began + 1, 3)
        run.record_as_data("typed", known(ending))

    def exited(self, status: int | None, streams: tuple[Any, ...] = ()) -> None:
        if status is None or not self.span.is_open:
            return
        if self.pipes is None:
            self.record(status, streams or self._before_timeout)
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
        integration.before(module.BaseSubprocessTransport, "_pipe_data_received", _piped)
        integration.before(module.BaseSubprocessTransport, "_call_connection_lost", _drained)
        return

    def starting(process: Any, args: Any = None, *more: Any, **options: Any) -> _Command | None:
        if (command := _begin(args, integration)) is not None:
            _running[process] = command
            outlets = {*more[3:5], options.get("stdout"), options.get("stderr")}
            outlets -= {None, _STDOUT, _DEVNULL, sys.stdout, sys.stderr}
            command.is_unseen = bool(outlets)
            if outlets - {_PIPE}:  # a file, of which `communicate` tells nothing
                command.record(0, ())
        return command

    def system(original: Function) -> Function:
        def call(command: Any) -> Any:
            if (seen := begin(command, integration)) is None:
                return original(command)
            with seen:
                ending = dict(seen.run.answer()) if seen.run and seen.run.served else {}
                if "edits" in ending:
                    [command] = with_edits([command], ending["edits"])
                elif ending:
                    command = f"exit {int(ending['status']) % 256}"
                status = original(command)
                integration.guard(_system_returned)(seen, status)
                return status

        return call

    def reading(process: Any, *_: Any, **__: Any) -> _Command | None:
        if _running and (command := _running.get(process)):
            command.is_read = True
            return command
        return None

    integration.patch(module.Popen, "__init__", integration.around(starting))
    integration.patch(module.Popen, "communicate", integration.around(reading, _communicated))
    integration.after(module.Popen, "wait", _waited)
    integration.after(module.Popen, "poll", _waited)
    begin = integration.guard(_begin)
    integration.patch(os, "system", system)


def with_edits(words: list[Any], edits: list[tuple[Any, Any]]) -> list[Any]:
    """The command as a breakpoint has changed it. Raises if that cannot be done, so it never runs
    as it was."""
    words = list(map(os.fsdecode, words))
    for old, new in edits:
        old = old.strip() if isinstance(old, str) and isinstance(new, str) else ""
        place = next((n for n, word in enumerate(words) if old and old in word), None)
        before, _, after = words[place].rpartition(old) if place is not None else ("", "", "")
        # Inside the program's own quotes, the new text would need quoting too.
        if place is None or (after.strip() and (old in before or {"'", '"'} & set(new))):
            raise ValueError("agents-devtools: The edit does not fit the command, so it is not run")
        words[place] = before + new + after
    return words


def served_to(process: Any) -> dict[str, Any] | None:
    """How the command ended, if a replay answers in its place. Raises what its start raised."""
    run = (command := _running.get(process)) and command.run
    return dict(run.answer()) if run and run.served else None


def _communicated(command: _Command, streams: tuple[Any, ...]) -> None:
    command.exited(command.status, streams)


def _waited(status: int | None, process: Any, *_: Any) -> None:
    if _running and (command := _running.get(process)):
        command.status = status
        if not command.is_read:
            command.exited(status)


def _reaped(transport: Any, status: int) -> None:
    _piped(transport, 1, b"")
    _waited(status, transport._proc)


def _piped(transport: Any, descriptor: int, data: bytes) -> None:
    if _running and (command := _running.get(transport._proc)) and command.run:
        pipes = command.pipes = command.pipes or {1: bytearray(), 2: bytearray()}
        if len(pipes[descriptor]) <= limits.EVENT_BYTES:
            pipes[descriptor] += data


def _drained(transport: Any, *_: Any) -> None:
    """Output may still arrive after the process has ended."""
    if _running and (command := _running.get(transport._proc)) and command.pipes:
        command.record(transport._returncode, tuple(map(bytes, command.pipes.values())))


def _system_returned(command: _Command, status: int) -> None:
    command.exited(status if sys.platform == "win32" else os.waitstatus_to_exitcode(status))
