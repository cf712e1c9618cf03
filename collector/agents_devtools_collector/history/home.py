"""Where sessions and caches are kept, and for how long."""

import os
import re
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import platformdirs

from agents_devtools_collector.base.errors import InputError
from agents_devtools_protocol import limits

_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


def home() -> Path:
    return _home(os.environ.get("AGENTS_DEVTOOLS_HOME"))


@cache  # a list asks several times for each session
def _home(given: str | None) -> Path:
    usual = platformdirs.user_data_dir("agents-devtools", appauthor=False)
    return Path(given or usual).expanduser().absolute()


def private_folder(name: str) -> Path:
    """Make this folder of `home`, for its owner alone. Raises OSError."""
    home().mkdir(0o700, parents=True, exist_ok=True)
    (folder := home() / name).mkdir(0o700, exist_ok=True)
    return folder


def is_private(status: os.stat_result) -> bool:
    """Whether a file is this user's alone. Windows does not tell."""
    return sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & 0o077)


class Retention(NamedTuple):
    seconds: float
    bytes: int

    @classmethod
    def chosen(cls) -> "Retention":
        """Raises InputError for a setting that cannot be read."""
        days = os.environ.get("AGENTS_DEVTOOLS_HISTORY_DAYS", "").strip() or f"{limits.KEPT_DAYS}"
        size = os.environ.get("AGENTS_DEVTOOLS_HISTORY_SIZE", "").strip() or f"{limits.KEPT_BYTES}"
        if not re.fullmatch(r"\d{1,9}(\.\d+)?", days):
            raise InputError(f"AGENTS_DEVTOOLS_HISTORY_DAYS is {days!r}, and not a number of days.")
        if not (found := re.fullmatch(r"(?i)(\d{1,15}(?:\.\d+)?) ?([kmgt]?)i?b?", size)):
            raise InputError(f"AGENTS_DEVTOOLS_HISTORY_SIZE is {size!r}, and not such as 500MiB.")
        return cls(float(days) * 86_400, int(float(found[1]) * _UNITS[found[2].lower()]))
