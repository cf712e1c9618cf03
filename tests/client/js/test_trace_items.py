"""A file of trace items, and the Tail Worker that gets the same items."""

import json

import pytest

from tests.client.js.workers import needs_node, through_tail_worker
from tests.support import CAPTURES, T0, cli, event

SAMPLE = CAPTURES / "cloudflare" / "tail-sample.json"
EVENTS = "select channel, type, instance, level, epoch_millis(ts), payload from events order by seq"


def item(*events, **fields):
    published = [{"channel": "agents:rpc", "message": one, "timestamp": T0} for one in events]
    return {
        "outcome": "ok",
        "eventTimestamp": T0,
        "event": None,
        "scriptName": "shop",
        "exceptions": [],
        "diagnosticsChannelEvents": published,
    } | fields


def uncaught(message, **fields):
    return [{"name": "Error", "message": message, "timestamp": T0 + 5} | fields]


IN_SHOP = {"entrypoint": "Shop", "durableObjectId": "f429"}
ORIGIN = {"script": "shop", "durableObjectId": "f429"}
REQUEST = {"request": {"method": "GET", "url": "http://shop.example/a?key=secret"}}
FAULTS = [
    item(event("rpc"), outcome="exception", exceptions=uncaught("boom", stack="at x"), **IN_SHOP),
    item(outcome="exceededCpu", cpuTime=30_000, wallTime=31_000, **IN_SHOP),
    item(event("rpc", 70), outcome="exceededMemory", cpuTime=0, event={"rpcMethod": "pack"}),
    item(outcome="canceled", event=REQUEST, scriptName=None),
    item(outcome="exception"),
    item(outcome="exception", exceptions=uncaught("destroyed"), **IN_SHOP),
    item(exceptions=uncaught("cut \ud83d")),
    item(truncated=True, diagnosticsChannelEvents=[{"channel": "workerd.LimitExceeded"}]),
]


def test_the_sample_opens_like_any_recording():
    sql = "select kind, name, status, duration_ms from spans"
    assert json.loads(cli("query", sql, SAMPLE, "--format", "json").stdout) == [
        {"kind": "fiber", "name": "pack", "status": "ok", "duration_ms": 358}
    ]


def test_a_connect_that_arrives_late_still_opens_its_socket(load):
    data = load(SAMPLE)
    assert data.column("select count(*) from events") == [12]
    assert data.rows("select status, duration_ms from connections") == [["closed", 4493]]
    assert data.skipped.count == 0


def test_exceptions_and_outcomes_become_events(load):
    sql = "select type, instance, level, epoch_millis(ts), payload from events where type <> 'rpc'"
    rows = load(FAULTS[:6]).rows(sql + " order by seq")
    assert [[*row[:3], row[3] - T0] for row in rows] == [
        ["worker:error", "Shop/east", "error", 5],
        ["worker:failed", "Shop/?", "error", 31_000],
        ["worker:failed", "Shop/east", "error", 70],
        ["worker:ended", "(system)", "info", 0],
        ["worker:failed", "shop/?", "error", 0],
        ["worker:ended", "Shop/?", "info", 5],
    ]
    assert [row[4] for row in rows[:4]] == [
        {"error": "Error: boom", "stack": "at x"} | ORIGIN,
        {"outcome": "exceededCpu", "cpuTimeMs": 30_000, "wallTimeMs": 31_000} | ORIGIN,
        {"outcome": "exceededMemory", "script": "shop", "rpcMethod": "pack"},
        {"outcome": "canceled", "request": "GET http://shop.example/a"},
    ]


def test_a_truncated_trace_is_a_loss_of_unknown_size(load):
    assert load(FAULTS[-1:]).rows("select place, events from losses") == [["client", None]]


def test_items_without_events_are_an_empty_recording(load):
    data = load([item(), item()])
    assert (data.rows(EVENTS), data.skipped.count) == ([], 0)


@pytest.mark.parametrize(
    ("bad", "kept"),
    [(item("text", event("rpc"), {"type": "untimed"}), 2), (item(exceptions="none"), 1)],
)
def test_what_cannot_be_read_is_listed(load, bad, kept):
    data = load([bad, item(event("rpc"))])
    assert data.column("select count(*) from events") == [kept]
    assert ["trace item" in line["cause"] for line in data.skipped.lines] == [True]


@pytest.mark.slow
@needs_node(20)
def test_a_file_and_the_tail_worker_give_the_same_events(load, collector):
    items = json.loads(SAMPLE.read_text()) + FAULTS
    through_tail_worker(items, collector.url)
    from_file = load(items).rows(EVENTS)
    assert len(from_file) == 22
    assert collector.rows(EVENTS) == from_file
