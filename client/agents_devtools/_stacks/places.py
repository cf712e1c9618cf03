"""Tell the user's own lines from those of libraries, and format stacks with their source."""

import os
import sys
from collections.abc import Sequence
from functools import lru_cache
from time import time
from types import CodeType, FrameType
from typing import Any

from agents_devtools._values.encoding import text, without_keys

StackEntry = tuple[CodeType, int]  # with the number of its line
SourceLines = list[tuple[str, str | None]]

_COROUTINE, _SUSPENDS = 0x380, 0x3A0  # code flags; the second has generators too
_DEEPEST_CALLER = 150
_MOST_FRAMES, _MOST_OWN_FRAMES = 30, 20
_LONGEST_LINE, _LARGEST_FILE = 200, 2_000_000
_MOST_REMEMBERED = 20_000
_STARTED = time()
_CLIENT = os.path.dirname(os.path.dirname(__file__)) + os.sep
_PYTHON = tuple(
    folder + os.sep
    for folder in (os.path.dirname(os.__file__), os.path.dirname(sys.executable or os.__file__))
)
_TYPED = ("<stdin", "<ipython-input", "<python-input")

# For each `co_filename`: the path to show, or "" if the file is not the user's.
_own_paths: dict[str, str] = {}
# For the address of each instruction seen: its file and line, or "". Its code is kept with it, so
# that the address stays its own.
locations: dict[int, str] = {}
_located: list[CodeType] = []
_own_packages: list[str] = []


def adopt_package_of(caller: FrameType) -> None:
    """Treat a package that calls `devtools()` as user code, even if it is in site-packages."""
    head, marker, inside = caller.f_code.co_filename.rpartition(f"-packages{os.sep}")
    package = head + marker + "".join(inside.partition(os.sep)[:2])
    if marker and package not in _own_packages:
        _own_packages.append(package)
        _own_paths.clear()
        locations.clear()


def own_path(file: str) -> str:
    if (path := _own_paths.get(file)) is None:
        if len(_own_paths) > _MOST_REMEMBERED:
            _own_paths.clear()
        path = _own_paths[file] = text(_cell_of(file) or file) if _is_own(file) else ""
    return path


def location_of(frame: FrameType) -> str:
    """Its file and line, or "" if it is not the user's. `f_lineno` is slow in a long function."""
    code = frame.f_code
    if (location := locations.get(address := id(code) + frame.f_lasti)) is None:
        location = (path := own_path(code.co_filename)) and f"{path}:{frame.f_lineno}"
        if len(locations) > _MOST_REMEMBERED:
            _located.clear()
            locations.clear()
        locations[address] = location
        _located.append(code)
    return location


def is_ours(file: str) -> bool:
    return file.startswith(_CLIENT) or f"{os.sep}agents_devtools_protocol{os.sep}" in file


def is_of_python(file: str) -> bool:
    """Whether it is of the standard library, or ours."""
    is_standard = file.startswith((_PYTHON[0], "<frozen")) and "-packages" not in file
    return is_standard or is_ours(file)


def _is_own(file: str) -> bool:
    if file.startswith("<"):
        return file.startswith(_TYPED) or (file == "<string>" and sys.argv[:1] == ["-c"])
    is_installed = "site-packages" in file or "dist-packages" in file or file.startswith(_PYTHON)
    is_adopted = file.startswith(tuple(_own_packages))
    return (is_adopted or not is_installed) and not is_ours(file)


def _cell_of(file: str) -> str | None:
    shells: Any = sys.modules.get("IPython.core.interactiveshell")
    shell = getattr(getattr(shells, "InteractiveShell", None), "_instance", None)
    number = getattr(getattr(shell, "compile", None), "_filename_map", {}).get(file)
    return None if number is None else f"Cell In[{number}]"


def caller_of(frame: FrameType | None) -> str | None:
    """The innermost of the user's lines that has led to `frame`."""
    is_in_task = is_beyond_loop = False
    for _ in range(_DEEPEST_CALLER):
        if frame is None:
            break
        code = frame.f_code
        # The line that started an event loop is not the caller, unless it called `run_sync`.
        if is_in_task and not code.co_flags & _SUSPENDS:
            is_beyond_loop = True
        if _own_paths.get(code.co_filename) != "" and own_path(code.co_filename):
            return None if is_beyond_loop else location_of(frame)
        if is_in_task or code.co_flags & _COROUTINE:
            is_in_task = code.co_name != "run_sync"
            is_beyond_loop &= is_in_task
        frame = frame.f_back
    return None


def is_coroutine(code: CodeType) -> bool:
    return bool(code.co_flags & _COROUTINE)


def definition_of(code: CodeType) -> str | None:
    return ((path := own_path(code.co_filename)) and f"{path}:{code.co_firstlineno}") or None


def written(frames: Sequence[StackEntry], with_text: bool) -> tuple[list[str], SourceLines]:
    """Format a stack and the user's lines in it. A long one loses its library frames first."""
    frames = [one for one in frames if not is_ours(one[0].co_filename)]
    own = [place for place, (code, _) in enumerate(frames) if own_path(code.co_filename)]
    kept = set(own[-_MOST_OWN_FRAMES:])
    for place in reversed(range(len(frames))):
        if len(kept) < _MOST_FRAMES:
            kept.add(place)
    stack = []
    source: dict[str, str | None] = {}
    for code, line in (frames[place] for place in sorted(kept)):
        path = own_path(code.co_filename)
        stack.append(name := text(f"{path or code.co_filename}:{line} in {code.co_name}"))
        if path:
            said = line_of(code, line) if with_text else None
            source.pop(name, None)  # the innermost stays last
            source[name] = without_keys(text(said, _LONGEST_LINE)) if said else None
    return stack, list(source.items())


def line_of(code: CodeType, line: int) -> str:
    """Avoids `linecache.getline`, which may run one of the program's import loaders."""
    cached = getattr(sys.modules.get("linecache"), "cache", {}).get(code.co_filename, ())
    is_typed = len(cached) == 4 and cached[1] is None  # such as a notebook's cell
    lines = cached[2] if is_typed else _lines_of(code.co_filename)
    return str(lines[line - 1]).strip() if 0 < (line or 0) <= len(lines) else ""


@lru_cache(16)
def _lines_of(file: str) -> list[str]:
    """Empty if the file changed after the process began, since it may not be the running code."""
    try:
        about = os.stat(file)
        if os.path.isfile(file) and about.st_size < _LARGEST_FILE and about.st_mtime < _STARTED + 1:
            with open(file, encoding="utf-8-sig", errors="replace") as opened:
                return opened.readlines()
    except Exception:  # a sandbox may forbid it
        pass
    return []
