"""The part of a server that is quick to make: its ports, its log and its sessions.

It needs neither aiohttp nor DuckDB. Whoever connects before the rest is ready waits a moment.
"""

import secrets
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from importlib.util import find_spec

from agents_devtools_collector.base import ports
from agents_devtools_collector.base.hosts import is_loopback
from agents_devtools_collector.base.text import notice
from agents_devtools_collector.pipeline.keeper import Keeper, Purpose
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.store.log import Log
from agents_devtools_collector.web.pings import answering_pings


class Entrance:
    """Its URLs do not include the token."""

    def __init__(
        self, settings: Settings, purpose: Purpose | None, private_to: str | None = None
    ) -> None:
        """With no `purpose` it takes no events, and only shows files. Raises InputError."""
        self.settings, self.purpose = settings, purpose
        is_local = is_loopback(settings.host)
        self.token = settings.token or (None if is_local else secrets.token_urlsafe(24))
        self.redactor = settings.redactor()
        # Until the rest has started, so that a client that is ending waits for it.
        self.is_busy: Callable[[], bool] = lambda: True
        self.log: Log | None = None
        self.keeper: Keeper | None = None
        with ExitStack() as stack:
            self.ingest, self.ui = _bind(settings, stack, takes_events=purpose is not None)
            # With port 0, the collector leaves the standard OTLP ports free.
            otlp = self.grpc = None
            if purpose and settings.port:
                if otlp := ports.bind_otlp(settings.host):
                    stack.enter_context(otlp)
                if grpc := ports.bind_grpc(settings.host):
                    self.grpc = stack.enter_context(grpc)
            self.otlp = otlp or self.ingest
            if purpose:
                self.log = stack.enter_context(closing(Log(settings.record)))
                keeper = Keeper(settings, self.log, _say, purpose, private_to)
                self.keeper = stack.enter_context(closing(keeper))
                stack.enter_context(answering_pings(self.ingest, lambda: self.is_busy()))
            self._stack = stack.pop_all()
        self.ui_url, self.ingest_url = ports.url_of(self.ui), ports.url_of(self.ingest)
        self.otlp_url = ports.url_of(self.otlp)
        self.grpc_url = ports.url_of(self.grpc) if self.grpc and find_spec("grpc") else None

    def close(self) -> None:
        self._stack.close()


def _say(text: str) -> None:
    with suppress(OSError):
        print(notice(text), file=sys.stderr, flush=True)


def _bind(
    settings: Settings, stack: ExitStack, takes_events: bool
) -> tuple[socket.socket, socket.socket]:
    if not (takes_events or settings.port):
        return (ui := stack.enter_context(ports.bind_ui(settings.host, settings.ui_port))), ui
    ingest = stack.enter_context(ports.bind_ingest(settings.host, settings.port))
    if settings.ui_port == settings.port:
        return ingest, ingest
    return ingest, stack.enter_context(ports.bind_ui(settings.host, settings.ui_port))
