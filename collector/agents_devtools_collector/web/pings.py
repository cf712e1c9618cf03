"""Answer the pings of clients that are waiting to exit.

The event loop is blocked while it stores a large batch, so a thread answers, on a UDP socket with
the ingest port's address. Otherwise a client would mistake a busy collector for a hung one.
"""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from agents_devtools_protocol import PING, PONG_BUSY, PONG_IDLE


@contextmanager
def answering_pings(listener: socket.socket, is_busy: Callable[[], bool]) -> Iterator[None]:
    has_ended = False

    def answer() -> None:
        while not has_ended:
            with suppress(OSError):  # Windows reports here that an earlier client has gone
                asked, client = pings.recvfrom(64)
                if asked == PING:
                    pings.sendto(PONG_BUSY if is_busy() else PONG_IDLE, client)

    with socket.socket(listener.family, socket.SOCK_DGRAM) as pings:
        with suppress(OSError):  # without pings, clients rely on the answers to their batches
            pings.bind(listener.getsockname())
            threading.Thread(target=answer, name="pings", daemon=True).start()
        try:
            yield
        finally:
            has_ended = True
            with suppress(OSError):  # this wakes the thread, though the socket is not connected
                pings.shutdown(socket.SHUT_RDWR)
