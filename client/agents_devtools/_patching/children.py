"""Give variables to the processes that this one starts. Only `run` and a replay import this.

The variables are set in the C environment, which native code reads and children inherit. They are
also added to an environment that the program builds for a child. They stay out of `os.environ`.
"""

import os
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from agents_devtools._base.wrappers import disguised, drop_own_frame
from agents_devtools._patching.imports import when_imported

# Takes the environment that a child would get, and returns the variables to set in it.
Source = Callable[[Mapping[str, str]], dict[str, str]]

_sources: list[Source] = []
_given: set[str] = set()
_putenv, _unsetenv = os.putenv, os.unsetenv


def pass_on(source: Source) -> None:
    """Each source sees what the earlier ones have set."""
    if not _sources:
        _hook()
    _sources.append(source)
    refresh()


def refresh() -> None:
    """Call this when a source's variables have changed."""
    _set_for_this_process(dict(os.environ))


def _set_for_this_process(own: dict[str, str]) -> None:
    ours = _variables_for(own)
    for name in _given | ours.keys():
        if (value := ours.get(name, own.get(name))) is None:
            _unsetenv(name)
        else:
            _putenv(name, value)
    _given.clear()
    _given.update(ours)


def _variables_for(own: dict[str, str]) -> dict[str, str]:
    ours: dict[str, str] = {}
    for source in _sources:
        ours |= source(own | ours)
    return ours


def _hook() -> None:
    os.putenv, os.unsetenv = _keeping_ours(_putenv), _keeping_ours(_unsetenv)
    for name in ("execve", "posix_spawn", "posix_spawnp"):
        if hasattr(os, name):
            setattr(os, name, ours := _adding_ours(original := getattr(os, name), 2))
            if original in os.supports_fd:
                os.supports_fd.add(ours)
    if sys.platform == "win32":
        when_imported("_winapi", _hook_windows)
    when_imported("_posixsubprocess", _hook_subprocess)
    when_imported("uvloop", _hook_uvloop)


def _keeping_ours(change: Callable[..., None]) -> Callable[..., None]:
    """Wrap `putenv` or `unsetenv`, which `os.environ` calls before it updates its own copy."""

    def changing(name: Any, /, *value: Any) -> None:
        change(name, *value)
        if (key := os.fsdecode(name)) in _given:
            own = {other: text for other, text in os.environ.items() if other != key}
            _set_for_this_process(own | ({key: os.fsdecode(value[0])} if value else {}))

    return disguised(changing, change)


def _adding_ours(start: Callable[..., Any], place: int | None = None) -> Callable[..., Any]:
    """`place` is the position of the environment among the arguments of `start`, if it has one."""

    def starting(*args: Any, **kwargs: Any) -> Any:
        if place is not None and len(args) > place:
            args = (*args[:place], _with_ours(args[place]), *args[place + 1 :])
        elif "env" in kwargs:
            kwargs["env"] = _with_ours(kwargs["env"])
        try:
            return start(*args, **kwargs)
        except BaseException as error:
            drop_own_frame(error)
            raise

    return disguised(starting, start)


def _with_ours(given: Any) -> Any:
    """`given` is a mapping, a list of b"NAME=value", or None to inherit."""
    try:
        is_list = isinstance(given, list | tuple)
        pairs = [one.split(b"=", 1) for one in given] if is_list else given.items()
        own = {os.fsdecode(name): os.fsdecode(value) for name, value in pairs}
    except (AttributeError, TypeError, ValueError):  # None, or a mistake for Python to report
        return given
    if not (ours := _variables_for(own)):
        return given
    whole = own | ours
    return [os.fsencode(f"{name}={value}") for name, value in whole.items()] if is_list else whole


def _hook_subprocess(module: Any) -> None:
    original = module.fork_exec
    module.fork_exec = _adding_ours(original, 5)
    subprocess: Any = sys.modules.get("subprocess")
    if getattr(subprocess, "_fork_exec", None) is original:
        subprocess._fork_exec = module.fork_exec


def _hook_windows(module: Any) -> None:
    module.CreateProcess = _adding_ours(module.CreateProcess, 6)


def _hook_uvloop(uvloop: ModuleType) -> None:
    """uvloop starts processes from native code, so the other patches miss them."""
    loop = getattr(uvloop, "Loop", None)
    for name in ("subprocess_exec", "subprocess_shell"):
        if hasattr(loop, name):
            setattr(loop, name, _adding_ours(getattr(loop, name)))
