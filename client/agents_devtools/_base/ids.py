"""Ids that are unique across processes, made without using the program's `random` state."""

import os
from itertools import count


def _random_start() -> "count[int]":
    return count(int.from_bytes(os.urandom(8)) >> 1 | 1 << 62)


_numbers = _random_start()


def new_id() -> str:
    """Sixteen hexadecimal digits."""
    return hex(next(_numbers))[2:]


def _restart() -> None:
    global _numbers
    _numbers = _random_start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart)
