"""The state that the routes share."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from hmac import compare_digest
from typing import Any
from weakref import WeakKeyDictionary

import orjson
from aiohttp import web

from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.pipeline.dataset import Dataset
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_collector.pipeline.presence import Presence
from agents_devtools_collector.pipeline.session_writer import SessionWriter
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.web.sharing import PRIVATE, SharingPolicy


@dataclass
class Paused:
    """What a relay has said of a pause."""

    socket: web.WebSocketResponse
    about: dict[str, Any] = field(default_factory=dict)
    state: dict[str, Any] = field(default_factory=dict)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)  # one command at a time
    problems: asyncio.Queue[str] = field(default_factory=asyncio.Queue)  # one for each command


@dataclass
class State:
    engine: Engine
    main: Dataset
    host: str
    ingest_port: int
    token: str | None
    settings: Settings
    presence: Presence | None = None
    summarise: Callable[[SessionWriter, str], None] | None = None  # called as a launch ends
    # The launch that each connection belongs to, once that has been looked up.
    launches: WeakKeyDictionary[asyncio.BaseTransport, str | None] = field(
        default_factory=WeakKeyDictionary
    )
    sharing: SharingPolicy | None = None  # if `run` has started this collector
    dropped_files: dict[str, Dataset] = field(default_factory=dict)  # and opened sessions
    sockets: set[asyncio.Task[Any]] = field(default_factory=set)
    pauses: dict[str, Paused] = field(default_factory=dict)
    bytes_arriving: int = 0
    otlp_digests: deque[bytes] = field(default_factory=lambda: deque(maxlen=1_000))
    # The pools are separate, so that a user's slow SQL never holds up the page.
    page_reads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(3, "read"))
    user_queries: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(2, "query"))

    @property
    def live(self) -> LiveDataset | None:
        return self.main if isinstance(self.main, LiveDataset) else None

    def admits(self, offered: str) -> bool:
        token = self.token
        return token is None or compare_digest(offered.encode(errors="replace"), token.encode())

    def check_sender(self, connection: asyncio.BaseTransport | None, sender: str | None) -> None:
        """Raises HttpError if this collector does not accept the sender's events."""
        if self.sharing and connection and not self.sharing.takes_events(connection, sender):
            raise HttpError(409, PRIVATE)

    def dataset(self, dataset_id: str | None) -> Dataset:
        if not dataset_id:
            return self.main
        if dataset_id not in self.dropped_files:
            raise HttpError(404, "That file is no longer open. Drop it into the page again.")
        return self.dropped_files[dataset_id]


STATE = web.AppKey("state", State)


class HttpError(Exception):
    """The client gets this as `{"error": message}`."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers


def json_reply(
    body: bytes | dict[str, Any], status: int = 200, headers: dict[str, str] | None = None
) -> web.Response:
    encoded = body if isinstance(body, bytes) else orjson.dumps(body)
    return web.Response(
        body=encoded, status=status, content_type="application/json", headers=headers
    )
