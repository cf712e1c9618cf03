"""Run the command as if it were started directly, with the same streams, signals and status."""

import os
import signal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

if sys.platform == "win32":

    def run_child(command: list[str], environment: dict[str, str]) -> tuple[int, bool]:
        import subprocess

        signal.signal(signal.SIGINT, lambda *_: None)  # the console sends Ctrl-C to the command too
        return subprocess.call(command, env=environment), False

    def end_as(status: int) -> "NoReturn":
        sys.exit(status if status >= 0 else 128 - status)

else:
    _ENDING = {signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
    _PASSED_ON = _ENDING | {signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2}

    def run_child(command: list[str], environment: dict[str, str]) -> tuple[int, bool]:
        """Return the exit status (or minus the signal that ended the command), and whether we were
        told to end meanwhile. Raises OSError if the command cannot be started."""
        awaited = _PASSED_ON | {signal.SIGCHLD}
        signal.signal(signal.SIGCHLD, lambda *_: None)  # some systems drop it without a handler
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
        ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
        witness = _Witness()  # started first, so that it gets every signal that the command gets
        watchdog = _Watchdog()
        missed = signal.sigpending()  # these were sent before the command existed
        try:
            child = os.posix_spawnp(
                command[0], command, environment, setsigmask=mask, setsigdef=ignored_by_python
            )
        except (OSError, ValueError):
            witness.dismiss()
            watchdog.dismiss()
            raise
        watchdog.watch(child)
        _let_go_of_streams()
        is_told_to_end = False
        while not (ended := os.waitpid(child, os.WNOHANG))[0]:
            if (number := signal.sigwait(awaited)) == signal.SIGCHLD:
                continue
            is_told_to_end |= number in _ENDING
            is_for_group = witness.has_had(number) and number not in missed
            missed.discard(number)
            try:
                if not (is_for_group and os.getpgid(child) == os.getpgrp()):
                    os.kill(child, number)
            except OSError:  # the command has ended, or now belongs to another user
                pass
        watchdog.dismiss()
        witness.dismiss()
        # The Ctrl-C that ended the command must not stop the page too.
        for number in signal.sigpending() & awaited:
            is_told_to_end |= signal.sigwait({number}) in _ENDING
        for number in (signal.SIGUSR1, signal.SIGUSR2):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return os.waitstatus_to_exitcode(ended[1]), is_told_to_end

    def end_as(status: int) -> "NoReturn":
        """Exit with the status, or die of the signal, since only that stops a shell's loop."""
        if status < 0:
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # our core would replace the command's
            if -status != signal.SIGKILL:
                signal.signal(-status, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {-status})
            signal.raise_signal(-status)
        sys.exit(status if status >= 0 else 128 - status)  # process 1 survives its own signals

    def _let_go_of_streams() -> None:
        """Close our copies, or a pipe would stay open after the command has closed it."""
        nothing = os.open(os.devnull, os.O_RDWR)
        for stream in filter(None, (sys.stdin, sys.stdout)):
            os.dup2(nothing, stream.fileno())

    def _start_shell(script: str, **options: "Any") -> int:
        """Return its process id, or 0 if there is no shell."""
        try:
            return os.posix_spawn("/bin/sh", ["sh", "-c", script], {}, **options)
        except OSError:
            return 0

    class _Watchdog:
        """Kills the command if we are killed. The watchdog is a shell in its own process group,
        which waits for the end of a pipe that only we hold open."""

        _SCRIPT = "read child && { read never || kill -s KILL $child; }"

        def __init__(self) -> None:
            its_input, self._pipe = os.pipe()
            quiet = [(os.POSIX_SPAWN_OPEN, one, os.devnull, os.O_WRONLY, 0) for one in (1, 2)]
            streams = [(os.POSIX_SPAWN_DUP2, its_input, 0), *quiet]
            self._pid = _start_shell(self._SCRIPT, file_actions=streams, setpgroup=0)
            os.close(its_input)

        def watch(self, child: int) -> None:
            if self._pid:
                os.write(self._pipe, b"%d\n" % child)

        def dismiss(self) -> None:
            if self._pid:
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)
            os.close(self._pipe)

    class _Witness:
        """Tells a signal for us alone from one for our process group, such as Ctrl-C, which the
        command already got. It is an idle shell in the group, so only a group signal ends it."""

        _SCRIPT = "trap exit QUIT; while read line; do echo; done"  # QUIT would dump core

        def __init__(self) -> None:
            self._had: set[int] = set()
            self._start()

        def _start(self) -> None:
            its_input, self._questions = os.pipe()
            self._answers, its_output = os.pipe()
            streams = [(os.POSIX_SPAWN_DUP2, its_input, 0), (os.POSIX_SPAWN_DUP2, its_output, 1)]
            # With no shell, every signal is passed on.
            self._pid = _start_shell(
                self._SCRIPT, file_actions=streams, setsigmask=(), setsigdef=_PASSED_ON
            )
            os.close(its_input)
            os.close(its_output)

        def has_had(self, number: int) -> bool:
            """Return whether the group got this signal. Pending signals may come in any order."""
            if self._pid and not self._is_alive():
                status = self.dismiss()
                self._had.add(os.WTERMSIG(status) or signal.SIGQUIT)
                self._start()
            has_had = number in self._had
            self._had.discard(number)
            return has_had

        def _is_alive(self) -> bool:
            try:
                os.write(self._questions, b"\n")
                return bool(os.read(self._answers, 1))
            except OSError:
                return False

        def dismiss(self) -> int:
            """End the shell, and return its wait status."""
            os.close(self._questions)
            os.close(self._answers)
            return os.waitpid(self._pid, 0)[1] if self._pid else 0
