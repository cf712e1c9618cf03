"""Bind the collector's ports, or say what is in the way."""

import errno
import os
import socket

from agents_devtools_collector.base.errors import InputError

_OTLP_PORT = 4318
_UI_PORTS_TRIED = 21


def bind_ingest(host: str, port: int) -> socket.socket:
    try:
        return _listen(host, port)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use, perhaps by another collector. Stop that one, or choose "
                f"another with --port and give your agent the same one in AGENTS_DEVTOOLS_URL."
            ) from None
        raise _cannot_listen(host, port, error) from None


def bind_tap(port: int) -> socket.socket:
    try:
        return _listen("127.0.0.1", port)
    except OSError as error:
        raise InputError(
            f"The tap cannot listen on port {port}. Choose another with --tap-port."
        ) from error


def bind_ui(host: str, port: int) -> socket.socket:
    """The first free port from `port` on."""
    last = min(port + _UI_PORTS_TRIED - 1, 65535)
    for candidate in range(port, last + 1):
        try:
            return _listen(host, candidate)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise _cannot_listen(host, candidate, error) from None
    raise InputError(f"Ports {port} to {last} are all in use. Choose another with --ui-port.")


def bind_otlp(host: str) -> socket.socket | None:
    """OTLP's default port, or the one in AGENTS_DEVTOOLS_OTLP_PORT (0 for none), if it is free."""
    try:
        port = int(os.environ.get("AGENTS_DEVTOOLS_OTLP_PORT") or _OTLP_PORT)
        return _listen(host, port) if port else None
    except (ValueError, OverflowError):
        raise InputError("AGENTS_DEVTOOLS_OTLP_PORT is not a port number.") from None
    except OSError:
        return None


def url_of(listener: socket.socket) -> str:
    """How to reach `listener` from this machine."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=1024)


def _cannot_listen(host: str, port: int, error: OSError) -> InputError:
    cause = (error.strerror or str(error)).partition(" (while")[0]
    return InputError(f"Cannot listen on {host}:{port}: {cause}. Check --host and the port.")
