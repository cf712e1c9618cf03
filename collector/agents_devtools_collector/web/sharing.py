"""Decide who else may use a collector that `run` started for its own command.

Another `run` may borrow it, and it then stays until that one ends. A collector that records or
ships its events is private: it accepts them only from the command and its descendants.
"""

import asyncio
import os
from collections.abc import Callable
from weakref import WeakKeyDictionary

from agents_devtools_collector.base.hosts import is_loopback
from agents_devtools_collector.web.processes import is_opened_below

_CHECK_SECONDS = 0.1

PRIVATE = "This collector keeps only the events of the command that `agents-devtools run` started."


class SharingPolicy:
    def __init__(self, private_to: str | None, say: Callable[[str], None]) -> None:
        """`private_to` is the id of the launch. `run` is the parent of this process."""
        self.is_closing = False
        self.private_to, self._run, self._say = private_to, os.getppid(), say
        self._borrowers: list[asyncio.BaseTransport] = []
        self._verdicts: WeakKeyDictionary[asyncio.BaseTransport, bool] = WeakKeyDictionary()
        self._has_told = False

    def lend(self, connection: asyncio.BaseTransport) -> None:
        """The loan lasts until the connection closes, even if the borrower is killed."""
        self._borrowers = [*self._open_loans(), connection]

    @property
    def is_borrowed(self) -> bool:
        return bool(self._open_loans())

    async def returned(self) -> None:
        while self.is_borrowed:  # noqa: ASYNC110 - a transport has no event for its closing
            await asyncio.sleep(_CHECK_SECONDS)
        self.is_closing = True

    def takes_events(self, connection: asyncio.BaseTransport, sender: str | None = None) -> bool:
        if self.private_to and (sender or "").startswith(self.private_to):
            return True
        if not (is_own := self.admits(connection)) and not self._has_told:
            self._has_told = True
            self._say(
                "agents-devtools: A program outside this command sent events, and they were "
                "refused. To keep those of several programs, use `agents-devtools --record FILE`."
            )
        return is_own

    def admits(self, connection: asyncio.BaseTransport) -> bool:
        if self.private_to is None:
            return True
        if connection not in self._verdicts:
            host = (connection.get_extra_info("peername") or ("127.0.0.1",))[0]
            # A sender on another machine or in a container was given the token on purpose.
            # Where we cannot tell, we accept it rather than lose events.
            self._verdicts[connection] = (
                not is_loopback(host) or is_opened_below(self._run, connection) is not False
            )
        return self._verdicts[connection]

    def _open_loans(self) -> list[asyncio.BaseTransport]:
        return [one for one in self._borrowers if not one.is_closing()]
