"""Every view of every capture, and of a killed agent, reopens as it was shown."""

from datetime import UTC, datetime

import pytest

from agents_devtools_collector.export.files import recording
from tests.collector.export.reopening import Rows, assert_reopens_as_shown
from tests.support import CAPTURES, post_otlp, start_agent, wait_for

pytestmark = pytest.mark.slow

VIEWS = ("runs", "problems", "timeline", "recovery", "schedules", "connections", "stream")
AGENT = """
    observability.connection()
    observability.recovery("stalled")
    observability.schedule("sweep", every=3600)
    with observability.span("done", kind="agent"):
        pass
    with observability.span("work"), observability.schedule("now").run():
        observability.flush(30)
        print(flush=True)
        input()
"""


def narrowed(original):
    """Each kind of filter, at a row in the middle of the data."""
    if runs := sorted(original.of["runs"].items()):
        run = runs[len(runs) // 2][1]
        ms = datetime.fromisoformat(run["started_at"]).replace(tzinfo=UTC).timestamp() * 1000
        yield "runs", {"run": run["run_id"]}
        yield "runs", {"search": run["name"], "instance": run["instance"]}
        yield "timeline", {"start": ms + 0.4, "end": ms + 0.6}
        for status in sorted({row["status"] for _, row in runs}):
            yield "runs", {"status": status}
    for _, row in sorted(original.of["schedules"].items())[:1]:
        yield "schedules", {"callback": row["callback"]}
    instances = original.read("instances")
    for view in VIEWS:
        yield view, {"after": (original.at or original.index.last_seq) * 7 // 8}
        yield view, {"instance": instances[len(instances) // 2]["instance"]}


def sweep(load, index, at=None, *, is_narrowed=False):
    original = Rows(index, at)
    for view in VIEWS:
        assert_reopens_as_shown(load, original, view)
    for view, filters in narrowed(original) if is_narrowed else ():
        assert_reopens_as_shown(load, original, view, **filters)
    return original


@pytest.mark.parametrize("at", [None, 0.4], ids=["whole", "playhead"])
def test_cloudflare(load, at):
    paths = sorted((CAPTURES / "cloudflare").glob("*.ndjson"))
    index = load(b"".join(path.read_bytes() for path in paths)).index
    original = sweep(load, index, at and int(index.last_seq * at), is_narrowed=not at)
    assert all(original.of.values())


@pytest.mark.parametrize(
    "path",
    [one for one in sorted(CAPTURES.glob("*/*.*")) if one.suffix != ".sse"],
    ids=lambda path: path.name,
)
def test_a_capture_alone_has_its_own_present(load, path):
    assert sweep(load, load(path).index).index.events


def test_streams_and_traces(load, collector):
    for path in sorted(CAPTURES.glob("otlp/*/*")):
        post_otlp(collector, path)
    content = collector.get("/api/export")
    for path in sorted(CAPTURES.glob("*/*.sse")):
        content += b"".join(recording(load(path).index, {}))
    assert len(sweep(load, load(content).index, is_narrowed=True).of["runs"]) > 20


def test_a_killed_agent(load, collector, tmp_path):
    agent = start_agent(AGENT, collector.url, folder=tmp_path)
    agent.stdout.readline()
    agent.kill()
    agent.communicate()
    wait_for(lambda: collector.column("select status from connections") == ["lost"])
    original = sweep(load, load(collector.get("/api/export")).index, is_narrowed=True)
    assert "interrupted" in [row["status"] for row in original.of["runs"].values()]
