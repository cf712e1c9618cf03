"""Bind the collector's ports, or say what is in the way."""

import errno
import os
import socket
import sys

from agents_devtools_collector.base.errors import InputError
from agents_devtools_protocol import DEFAULT_PORT, DEFAULT_TAP_PORT

_OTLP_PORT, _GRPC_PORT = 4318, 4317
_UI_PORTS_TRIED = 21
_KNOCK_SECONDS = 0.1


class PortInUse(InputError):
    pass


def bind_ingest(host: str, port: int) -> socket.socket:
    try:
        return _listen(host, port)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise PortInUse(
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
    """Bind the first free port, counting up from `port`. A later collector's ports stay free."""
    last = min(port + _UI_PORTS_TRIED - 1, 65535)
    for candidate in range(port, last + 1):
        if candidate != port and candidate in (DEFAULT_PORT, DEFAULT_TAP_PORT):
            continue
        try:
            return _listen(host, candidate)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise _cannot_listen(host, candidate, error) from None
    raise InputError(f"Ports {port} to {last} are all in use. Choose another with --ui-port.")


def bind_otlp(host: str) -> socket.socket | None:
    return _bind_if_free(host, "AGENTS_DEVTOOLS_OTLP_PORT", _OTLP_PORT)


def bind_grpc(host: str) -> socket.socket | None:
    # A user who turns off OTLP's usual HTTP port wants the gRPC port off too.
    is_unwanted = os.environ.get("AGENTS_DEVTOOLS_OTLP_PORT") == "0"
    return _bind_if_free(host, "AGENTS_DEVTOOLS_GRPC_PORT", 0 if is_unwanted else _GRPC_PORT)


def _bind_if_free(host: str, variable: str, usual: int) -> socket.socket | None:
    try:
        port = int(os.environ.get(variable) or usual)
        return _listen(host, port) if port else None
    except (ValueError, OverflowError):
        raise InputError(f"{variable} is not a port number.") from None
    except OSError:
        return None


def url_of(listener: socket.socket) -> str:
    """Return the URL that reaches `listener` from this machine."""
    host, port = listener.getsockname()[:2]
    host = _from_here(host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # macOS and Windows let us bind one address while another server listens on all of them, and we
    # would then steal its traffic.
    if port and sys.platform != "linux" and is_served(host, port):
        raise OSError(errno.EADDRINUSE, os.strerror(errno.EADDRINUSE))
    return socket.create_server((host, port), family=family, backlog=1024)


def is_served(host: str, port: int) -> bool:
    try:
        socket.create_connection((_from_here(host), port), _KNOCK_SECONDS).close()
    except OSError:
        return False
    return True


def _from_here(host: str) -> str:
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


def _cannot_listen(host: str, port: int, error: OSError) -> InputError:
    cause = (error.strerror or str(error)).partition(" (while")[0]
    return InputError(f"Cannot listen on {host}:{port}: {cause}. Check --host and the port.")
