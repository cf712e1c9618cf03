"""The launcher's side of a re-run."""

import os
import re
from collections.abc import Callable

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.launch.watching import say

_PYTHON = re.compile(r"(python|pypy)[\d.]*t?(\.exe)?").fullmatch


def check_hookable(command: list[str]) -> None:
    """Raises InputError if the command runs Python with a flag that skips the hook."""
    is_python = False
    for word in command:
        if is_python and re.fullmatch(r"-[a-zA-Z]*[IES][a-zA-Z]*", word) and word[1] not in "WXcm":
            raise InputError(f"python {word} does not load the hook, which a re-run needs.")
        is_flag = is_python and word.startswith("-") and word not in ("-c", "-m")
        is_python = is_flag or bool(_PYTHON(os.path.basename(word)))


def conclude(status: int, ask_for_account: Callable[[], tuple[str, bool]]) -> int:
    """Print the re-run's summary, and return the exit status."""
    try:
        text, has_failed = ask_for_account()
    except (EOFError, OSError):
        text, has_failed = "agents-devtools: The collector of the re-run has gone.", True
    say(f"\n{text}")
    return status or int(has_failed)
