"""One private collector for a pytest process, and the part of its events that each test caused."""

import asyncio
import importlib
import os
import threading
from collections.abc import Coroutine, Generator, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import pytest

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.queries import packed_lines
from agents_devtools_collector.server import serving
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.store.blob_writer import BlobWriter
from agents_devtools_collector.store.log import header_line
from agents_devtools_collector.testing.trace import AgentTrace

T = TypeVar("T")

_DELIVERY_SECONDS = 60


class Recorder:
    """It is a pytest plugin too, for the report of a test that fails."""

    def __init__(self, folders: pytest.TempPathFactory) -> None:
        self._folders = folders
        self._engine = Engine(Settings(_path_in("PRICES"), _path_in("RULES")))
        self._trace: AgentTrace | None = None
        self._lines: list[bytes] = []
        self._seq = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="agent_trace", daemon=True
        )
        self._thread.start()
        self._stack = AsyncExitStack()
        collector = serving(Settings(no_history=True))
        self._server = self._wait_for(self._stack.enter_async_context(collector))
        # By name, since the collector never imports the client; here they share a process.
        self._client = importlib.import_module("agents_devtools._delivery.registry")
        self._transport = self._client.transport_for(self._server.ingest_url)

    def close(self) -> None:
        self._wait_for(self._stack.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._engine.close()

    @contextmanager
    def capturing(self) -> Iterator[AgentTrace]:
        self._seq, self._lines = self._settle(), []
        index = Index(self._engine, expander=self._server.dataset.index.expander)
        self._trace = AgentTrace(self._server.ingest_url, index, self._new_lines)
        try:
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("AGENTS_DEVTOOLS_URL", self._server.ingest_url)
                # Hooks made at import already have an endpoint, so their queues are diverted.
                for name in ("enqueue", "put_deferred", "count_loss", "flush"):
                    patch.setattr(self._client.Transport, name, self._diverted(name))
                yield self._trace
        finally:
            self._trace = None
            index.close()

    def hook(self) -> None:
        """For a test whose agent has no `devtools()` of its own."""
        if importlib.import_module("agents_devtools._patching.frameworks").chosen("http") is None:
            importlib.import_module("agents_devtools").devtools()

    def recording(self) -> bytes:
        """The events of the current test, as a recording."""
        assert self._trace is not None
        self._trace.sql("select 1")  # fetches the latest lines
        lines = BlobWriter(self._server.dataset.index.blobs).lines(b"".join(self._lines))
        return b"".join([header_line(), *lines])

    @contextmanager
    def serving(self, server: AbstractAsyncContextManager[T]) -> Iterator[T]:
        stack = AsyncExitStack()
        try:
            yield self._wait_for(stack.enter_async_context(server))
        finally:
            self._wait_for(stack.aclose())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self,
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed and self._trace is not None:
            try:
                section = (
                    f"{self._trace.tree()}\n\nTo see it all: agents-devtools open {self._keep()}"
                )
            except Exception as error:  # raised from here, it would end the whole session
                section = f"The trace cannot be shown: {error!r}"
            report.sections.append(("agent_trace", section))
        return report

    def _keep(self) -> Path:
        path = self._folders.mktemp("agent_trace") / "recording.ndjson"
        path.write_bytes(self.recording())
        return path

    def _diverted(self, name: str) -> Any:
        ours = getattr(self._transport, name)
        return lambda _transport, *arguments, **options: ours(*arguments, **options)

    def _new_lines(self) -> list[bytes]:
        if (seq := self._settle()) == self._seq:
            return []
        with self._server.dataset.reading() as index:
            pages = list(packed_lines(index, {"after": self._seq, "at": seq}))
        self._seq = seq
        self._lines += pages
        return pages

    def _settle(self) -> int:
        """Wait until all that this process has reported is indexed, and give its last seq."""
        # The first is also False after a loss, which the `events-lost` finding then reports.
        if not (self._transport.flush(_DELIVERY_SECONDS) or self._transport.flush(1)):
            raise InputError("The agent's events did not reach the test's collector in time.")
        dataset = self._server.dataset
        self._wait_for(dataset.settled())
        if dataset.error:
            raise InputError(dataset.error)
        return dataset.index.last_seq

    def _wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


def _path_in(variable: str) -> Path | None:
    given = os.environ.get(f"AGENTS_DEVTOOLS_{variable}")
    return Path(given) if given else None
