"""A process's transports, and what becomes of them when it forks or exits."""

import atexit
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from agents_devtools._base.wrappers import disguised
from agents_devtools._delivery.connection import HttpConnection
from agents_devtools._delivery.transport import Transport
from agents_devtools_protocol import RELAY_VARIABLE, limits

_transports: dict[str, Transport] = {}


def transport_for(endpoint: str) -> Transport:
    """The process's one transport to `endpoint`. Raises ValueError if that is no HTTP URL."""
    connection = HttpConnection(endpoint)
    return _transports.setdefault(connection.url, Transport(connection, _watch_for_the_end))


def _finish_all() -> None:
    transports = list(_transports.values())
    for transport in transports:
        transport.close(limits.CLIENT_SILENCE_SECONDS / len(transports))


def _watch_for_the_end() -> None:
    _finish_when_a_worker_exits()
    _drain_before_abrupt_ends()


@cache
def _drain_before_abrupt_ends() -> None:
    """Deliver before `os._exit` and `exec`, which skip exit handlers. Every `exec` calls these."""
    for name in ("_exit", "execv", "execve"):
        original = getattr(os, name)
        setattr(os, name, draining := _draining(original))
        if original in os.supports_fd:
            os.supports_fd.add(draining)


def _draining(original: Callable[..., Any]) -> Callable[..., Any]:
    def draining(*args: Any, **kwargs: Any) -> Any:
        try:
            transports = list(_transports.values())
            status = args[0] if args and type(args[0]) is int and len(args) == 1 else None
            for transport in transports:
                transport.drain(limits.CLIENT_SILENCE_SECONDS / len(transports), status)
        except BaseException:  # even an exception from a signal handler must not stop the exit
            pass
        return original(*args, **kwargs)

    return disguised(draining, original)


def _finish_when_a_worker_exits() -> None:
    # A multiprocessing child leaves through os._exit, which skips atexit.
    if (util := sys.modules.get("multiprocessing.util")) is not None:
        util.Finalize(None, _finish_all, exitpriority=-100)
        util.register_after_fork(_finish_all, lambda _: _finish_when_a_worker_exits())


def _wait_for_hellos() -> None:
    for transport in list(_transports.values()):
        # A re-run starts its command before its collector is ready.
        transport.wait_for_hello(may_be_starting=RELAY_VARIABLE in os.environ)


def _start_afresh_in_child() -> None:
    # The parent delivers what was queued before the fork.
    for transport in _transports.values():
        transport.reset()


atexit.register(_finish_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_wait_for_hellos, after_in_child=_start_afresh_in_child)
