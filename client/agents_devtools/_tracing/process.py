"""What this process is: its name, its command, and the commit of its code."""

import os
import sys
from functools import cache, partial
from itertools import pairwise
from types import ModuleType
from typing import Any

from agents_devtools._delivery.emitter import Emitter
from agents_devtools._patching.imports import when_imported
from agents_devtools._patching.integration import Integration
from agents_devtools._values.encoding import text
from agents_devtools_protocol.checkout import commit_of

_LONGEST_COMMAND = 500
_TAKES_A_VALUE = ("-W", "-X", "--check-hash-based-pycs")
# Programs that only start the user's own.
_LAUNCHERS = frozenset({
    "uvicorn", "gunicorn", "hypercorn", "daphne", "granian", "fastapi", "flask", "streamlit",
    "chainlit", "gradio", "celery", "rq", "dramatiq", "arq", "langgraph", "adk",
    "ipykernel_launcher",
})  # fmt: skip
_SAYS_NOTHING = ("", "main", "app", "api", "server", "asgi", "wsgi", "src", "application")


def program_name() -> str:
    """The script or module; for a launcher, the application that it starts."""
    return _name_of(_program(), sys.argv[1:])


def _name_of(program: str, arguments: list[str]) -> str:
    if (name := _stem(program)) not in _LAUNCHERS:
        return text(name or "python")
    flagged = [b for a, b in pairwise(arguments) if a in ("-A", "--app")]
    targets = flagged + [one for one in arguments if one.endswith(".py") or _names_an_app(one)]
    path = targets[0].partition(":")[0].removesuffix(".py") if targets else ""
    parts = [*os.getcwd().split(os.sep), *path.replace("\\", ".").replace("/", ".").split(".")]
    return text(next((part for part in reversed(parts) if part not in _SAYS_NOTHING), name))


def rename_when_spawned(emitter: Emitter) -> None:
    """A spawned child learns its program's name only after it starts, so rename the agent then."""
    if "--multiprocessing-fork" in sys.orig_argv and "multiprocessing.spawn" not in sys.modules:
        when_imported("multiprocessing.spawn", partial(_rename_before_main, emitter))


def _rename_before_main(emitter: Emitter, spawn: ModuleType) -> None:
    def rename(data: dict[str, Any]) -> None:
        module = data.get("init_main_from_name", "").replace(".", "/")
        emitter.agent = _name_of(data.get("init_main_from_path", module), data["sys_argv"][1:])

    integration = Integration("multiprocessing", "", emitter)
    with integration.optional("the names of child processes"):
        integration.before(spawn, "prepare", rename)


def _names_an_app(argument: str) -> bool:
    module, _, attribute = argument.partition(":")
    return module.replace(".", "_").isidentifier() and attribute.partition("(")[0].isidentifier()


def _program() -> str:
    """The program's path. While Python is starting, only the command line has it."""
    path = getattr(sys.modules.get("__main__"), "__file__", None)
    if type(path) is str:
        return path
    words = iter(sys.orig_argv[1:])
    for word in words:
        if word in _TAKES_A_VALUE:
            next(words, None)
        elif word.startswith("-m"):
            return (word[2:] or next(words, "")).replace(".", "/")
        elif word in ("-c", "-") or not word.startswith("-"):
            return "" if word.startswith("-") else word
    return ""


def _stem(path: str) -> str:
    parts = path.replace("\\", "/").removesuffix(".py").removesuffix(".exe").split("/")
    return next((one for one in reversed(parts) if one not in ("", "__main__", "<stdin>")), "")


@cache
def command(with_arguments: bool) -> str:
    """Arguments may be a prompt, so they count as content."""
    words = [_stem(sys.executable or "python"), *sys.orig_argv[1:]]
    if not with_arguments:
        words = [words[0], os.path.basename(_program())]
    quoted = (repr(word) if " " in word or "\n" in word else word for word in words)
    return text(" ".join(quoted).strip(), _LONGEST_COMMAND)


@cache
def commit() -> str | None:
    program = _program()
    is_own = os.path.isfile(program) and _stem(program) not in (*_LAUNCHERS, "pytest")
    try:
        folder = os.path.dirname(os.path.abspath(program)) if is_own else os.getcwd()
        while not os.path.exists(os.path.join(folder, ".git")):
            if folder == (folder := os.path.dirname(folder)):
                return None
    except OSError:
        return None
    return commit_of(folder)
