"""The page's reads may trail the events for a moment, and still say nothing that was never so."""

import io
import json
import threading

import pytest

from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.queries import read_json, run_query
from agents_devtools_collector.sources.files import Skipped, read_file
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.segments import numbered
from agents_devtools_protocol import limits
from tests.support import event, span, wait_for

PAGE = {"limit": 60, "skip": 0, "cards": 4, "skip_cards": 0, "selected": 0}


class Watched:
    """An index whose background stands still until it is let go."""

    def __init__(self, engine):
        self.announced = threading.Event()
        self.index = Index(engine, self.announced.set)
        self.may_refresh = threading.Event()
        refresh = self.index.background._refresh
        self.index.background._refresh = lambda views: self.may_refresh.wait() and refresh(views)

    def add(self, *events, sender=None):
        lines = (
            {"seq": self.index.last_seq + 1, "channel": "c", "event": one, "sender": sender}
            for one in events
        )
        content = io.BytesIO("\n".join(map(json.dumps, lines)).encode())
        for segment in numbered(read_file(content, "added", Skipped()), Packer(self.index.blobs)):
            self.index.load(segment.lines)

    def read(self, name, **given):
        return json.loads(read_json(self.index, name, PAGE | given, stale=True))

    def column(self, name, column):
        return [row[column] for row in self.read(name)]

    def finish_refreshing(self):
        self.may_refresh.set()
        wait_for(lambda: not self.index.background.is_busy)


@pytest.fixture
def watched(engine, monkeypatch):
    monkeypatch.setattr(limits, "STALE_SECONDS", 3600)
    one = Watched(engine)
    yield one
    one.finish_refreshing()
    one.index.close()


def test_a_read_does_not_wait_for_the_refresh_and_its_end_is_announced(watched):
    watched.add(span("a", run="a"))
    assert watched.column("runs", "run_id") == ["a"]
    assert not watched.index.background.is_busy
    watched.add(span("b", run="b", at=5))
    assert watched.column("runs", "run_id") == ["a"]
    assert (watched.index.background.is_busy, watched.index.background.rounds) == (True, 0)
    watched.finish_refreshing()
    assert watched.announced.wait(30)
    assert watched.index.background.rounds == 1
    assert watched.column("runs", "run_id") == ["b", "a"]
    assert not watched.index.background.is_busy


def test_sql_old_views_and_a_read_about_a_newer_event_all_wait(watched, monkeypatch):
    watched.add(span("a", run="a"))
    watched.read("runs")
    watched.add(span("b", run="b"))
    assert run_query(watched.index, "select count(*) from runs").rows == [b"[2]"]
    watched.add(span("c", run="c"))
    assert [row["span_id"] for row in watched.read("span", seq=3)] == ["c"]
    watched.add(span("d", run="d"))
    monkeypatch.setattr(limits, "STALE_SECONDS", 0)
    assert len(watched.read("runs")) == 4


def test_a_run_that_ended_before_its_process_never_shows_as_interrupted(watched):
    ids = {"spanId": "a", "runId": "a"}
    watched.add(event("span:start", **ids), sender="p")
    assert watched.column("runs", "status") == ["running"]
    watched.add(event("span:end", 1, status="ok", **ids), sender="p")
    watched.add(event("devtools:client:lost", 2, sender="p"))
    run_query(watched.index, "from connections")  # moves the lost senders, and not the runs
    assert watched.column("runs", "status") == ["ok"]


def test_a_retry_is_not_taken_for_a_success_while_its_error_is_still_unread(watched):
    def status():
        return watched.read("schedule_groups")[0]["cards"][0]["status"]

    watched.add(event("schedule:execute", id="s"), event("schedule:retry", 1, id="s"))
    assert status() == "retrying"
    watched.add(event("schedule:error", 2, id="s"), event("rpc", 9000))
    assert status() == "retrying"
    watched.finish_refreshing()
    assert status() == "failed"


def test_a_socket_that_closed_before_its_agent_was_destroyed_never_shows_as_lost(watched):
    watched.add(event("connect", connectionId="c"))
    assert watched.column("connections", "status") == ["open"]
    watched.add(event("disconnect", 1, connectionId="c"), event("destroy", 2))
    assert watched.column("connections", "status") == ["open"]
    watched.finish_refreshing()
    assert watched.column("connections", "status") == ["closed"]


def test_pages_of_runs_keep_a_conversation_together_at_its_foremost_run(watched):
    talks = ["x", None, "y", "x", None, "y", "x"]
    watched.add(*(span(f"s{n}", run=f"r{n}", at=n, conversationId=c) for n, c in enumerate(talks)))
    # Only by time. No run has a cost, so there the newest come first.
    for sort, order in (("started", "6305241"), ("cost", "6543210")):
        pages = [watched.read("runs", sort=sort, limit=2, skip=skip) for skip in range(0, 8, 2)]
        rows = [row for page in pages for row in page]
        assert [row["run_id"] for row in rows] == [f"r{n}" for n in order]
        assert {row["total"] for row in rows} == {7}
