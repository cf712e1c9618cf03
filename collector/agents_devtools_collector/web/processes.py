"""Find out whether a connection comes from a process that a command started."""

import asyncio
from contextlib import suppress


def is_opened_below(pid: int, connection: asyncio.BaseTransport) -> bool | None:
    """Whether a descendant of the process has it. None if one may, but we cannot look, as under
    sudo."""
    import psutil  # rarely needed, since the hook's sender id names its launch

    host, port = (connection.get_extra_info("peername") or ("127.0.0.1", 0))[:2]
    ends = (host, port), (f"::ffff:{host}", port)  # a socket of both families, as gRPC has
    found: bool | None = False
    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            try:
                if any(one.laddr[:2] in ends for one in process.net_connections("tcp")):
                    return True
            except psutil.NoSuchProcess:
                pass
            except psutil.AccessDenied:
                found = None
    return found
