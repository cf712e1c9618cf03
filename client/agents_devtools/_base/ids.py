"""Ids that are unique across processes, made without using the program's `random` state."""

import os
from itertools import count

numbers: "count[int]"


def new_id() -> str:
    return as_hex(next(numbers))


def as_hex(number: int) -> str:
    """Sixteen hexadecimal digits."""
    return hex(number)[2:]


def _restart() -> None:
    global numbers
    numbers = count(int.from_bytes(os.urandom(8)) >> 1 | 1 << 62)


_restart()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart)
