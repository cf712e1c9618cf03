"""Decide how long to keep waiting for a collector.

A collector that is storing a large batch answers no request, just like one that hangs. It still
answers a ping, which is a UDP datagram sent to the same port number.
"""

import socket
from time import monotonic

from agents_devtools._delivery.connection import HttpConnection
from agents_devtools_protocol import PING, PONG_BUSY, limits

_PING_SECONDS = 0.05
# A longer step counts only this much, because this thread was not running and could not ping.
_LONGEST_STEP = 0.1
# Once a collector has been found silent, further waits are short for a while.
_SHORT_SILENCE, _REMEMBERED_SECONDS = 0.02, 30.0


class IdleTimeout:
    """Expires when the collector has been silent for `silence` seconds, or at the overall limit."""

    def __init__(self, connection: HttpConnection, silence: float) -> None:
        self._connection = connection
        self._silence = silence
        self._progress = connection.progress
        self._checked_at: float | None = None
        self._waited = self._silent = self._pinged = 0.0
        self._is_present = False
        self._socket: socket.socket | None = None

    def has_time_left(self, *, only_if_busy: bool = False) -> bool:
        """Call at short intervals. With `only_if_busy`, an idle collector is not waited for."""
        connection, now = self._connection, monotonic()
        step, self._checked_at = now - (self._checked_at or now), now
        self._waited += step
        self._silent += min(step, _LONGEST_STEP)
        if pong := self._pong():
            self._is_present, connection.silent_at = True, None
        has_progress, self._progress = connection.progress != self._progress, connection.progress
        if pong == PONG_BUSY or (not only_if_busy and (pong or has_progress)):
            self.renew()
        silent_at = connection.silent_at
        is_suspect = silent_at is not None and now - silent_at < _REMEMBERED_SECONDS
        if is_suspect or self._waited - self._pinged >= _PING_SECONDS:
            self._ping()
        if self._silent < (_SHORT_SILENCE if is_suspect else self._silence):
            return self._waited < limits.CLIENT_DELIVERY_SECONDS
        if not (is_suspect or self._is_present):
            connection.silent_at = now
        return False

    def renew(self) -> None:
        self._silent, self._is_present = 0.0, False

    def close(self) -> None:
        """Pause the clock. A later wait continues with the time that is left."""
        self._checked_at = None
        sock, self._socket = self._socket, None
        if sock is not None:
            sock.close()

    def _ping(self) -> None:
        self._pinged = self._waited
        try:
            if (peer := self._connection.peer) is not None:
                if self._socket is None:
                    family, address = peer
                    self._socket = socket.socket(family, socket.SOCK_DGRAM)
                    self._socket.setblocking(False)
                    self._socket.connect(address)
                self._socket.send(PING)
        except Exception:  # a sandbox may forbid it with an error of its own
            pass

    def _pong(self) -> bytes:
        latest = b""
        try:
            while (sock := self._socket) is not None:
                latest = sock.recv(16)
        except OSError:
            pass
        return latest
