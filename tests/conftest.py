import gc
import io
import json
import os
import signal
import sys
import tempfile

import pytest

from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.queries import run_query
from agents_devtools_collector.pipeline.file_stages import interpreted
from agents_devtools_collector.sources.files import Skipped, read_file
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.segments import numbered
from tests.support import Collector, strict_json

# One test needs OTLP's own port, so no other collector may take it.
os.environ["AGENTS_DEVTOOLS_OTLP_PORT"] = os.environ["AGENTS_DEVTOOLS_GRPC_PORT"] = "0"

# No test may touch the user's own history, or be changed by their settings for it.
_HOME = tempfile.TemporaryDirectory(prefix="agents-devtools-home-", ignore_cleanup_errors=True)
os.environ["AGENTS_DEVTOOLS_HOME"] = _HOME.name
for name in ("NO_HISTORY", "HISTORY_DAYS", "HISTORY_SIZE"):
    os.environ.pop(f"AGENTS_DEVTOOLS_{name}", None)

# The tests start hundreds of Pythons. Without bytecode, each would compile every module again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# Or each process that imports NumPy starts threads that spin for a while.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

# DuckDB's planner makes and frees many small objects, which glibc can keep at hand.
os.environ["GLIBC_TUNABLES"] = "glibc.malloc.tcache_count=1000:glibc.malloc.mxfast=0"

# A job started with `&` or `nohup` ignores these, and so would the commands that tests signal.
signal.signal(signal.SIGINT, signal.default_int_handler)
for name in {"SIGQUIT", "SIGHUP"} & set(dir(signal)):
    signal.signal(signal.Signals[name], signal.SIG_DFL)


def pytest_collection_finish():
    gc.freeze()  # or each collection would walk all that the tests import


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"NO_SKIPS is set, and this test was skipped: {report.longrepr[2]}"
    return report


@pytest.fixture
def default_allocator(monkeypatch):
    """For tests that measure the memory of the processes that they start."""
    monkeypatch.delenv("GLIBC_TUNABLES")


@pytest.fixture
def start_collector():
    started = []

    def start(*arguments, **options):
        started.append(Collector(*arguments, **options))
        return started[-1]

    yield start
    for collector in started:
        collector.stop()


@pytest.fixture
def collector(start_collector):
    return start_collector()


@pytest.fixture(scope="module")
def own_collector():
    """One for all the tests of a file, whose losses or pauses other files must not meet."""
    collector = Collector()
    yield collector
    collector.stop()


@pytest.fixture(scope="session")
def shared_collector():
    """For tests that can tell their own events from those of others."""
    collector = Collector()
    yield collector
    collector.stop()


@pytest.fixture(scope="session")
def engine():
    engine = Engine(spare_cores=os.cpu_count())  # the other cores run other tests
    yield engine
    engine.close()


class Loaded:
    """An index of a file, of a file's bytes or of a list of events."""

    def __init__(self, engine, source):
        if isinstance(source, list):
            source = "".join(json.dumps(one) + "\n" for one in source).encode()
        content = source if isinstance(source, bytes) else source.read_bytes()
        self.skipped = Skipped()
        self.index = Index(engine)
        batches = read_file(io.BytesIO(content), "input", self.skipped)
        for segment in numbered(interpreted(batches), Packer(self.index.blobs)):
            self.index.load(segment.lines, segment.has_unknown_fields)

    def rows(self, sql, **options):
        return [strict_json(row) for row in run_query(self.index, sql, **options).rows]

    def column(self, sql, **options):
        return [row[0] for row in self.rows(sql, **options)]


@pytest.fixture
def load(engine):
    loaded = []

    def load(source):
        loaded.append(Loaded(engine, source))
        return loaded[-1]

    yield load
    for one in loaded:
        one.index.close()
