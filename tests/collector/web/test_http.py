import gzip
import json

import aiohttp
import pytest

from agents_devtools_protocol import limits
from tests.support import CAPTURES, T0, capture, cli, event


def test_the_typescript_clients_body_and_routes(start_collector):
    collector = start_collector("--buffer-size", 3)
    body = (CAPTURES / "cloudflare" / "ingest-body.json").read_bytes()
    sent = json.loads(body)["events"]
    assert collector.request("POST", "/ingest", body) == (204, b"")
    total = len(sent)
    assert collector.get("/health") == {
        "ok": True,
        "total": total,
        "dropped": total - 3,
        "buffered": 3,
    }
    reply = collector.get(f"/events?since={total - 1}")
    [last] = reply.pop("envelopes")
    assert reply == {"dropped": total - 3, "total": total}
    assert last.pop("receivedAt") > T0 / 2
    assert last == {"v": 1, "seq": total} | sent[-1]
    assert collector.get("/config.json") == {
        "ingestHost": "127.0.0.1",
        "ingestPort": collector.port,
    }
    assert collector.column("select count(*) from events") == [total]


async def test_the_websocket_greets_and_then_streams(collector):
    collector.send(event("before"))
    async with aiohttp.ClientSession() as session, session.ws_connect(f"{collector.url}/ws") as ws:
        assert await ws.receive_json() == {"kind": "hello", "seq": 1, "dropped": 0, "total": 1}
        collector.send(event("after"))
        message = await ws.receive_json()
        assert (message["kind"], message["dropped"]) == ("events", 0)
        assert [one["event"]["type"] for one in message["envelopes"]] == ["after"]
        collector.stop()


@pytest.mark.slow
def test_the_ring_is_bounded_in_bytes(collector):
    for _ in range(20):
        collector.send(event("big", text="a" * 4 * limits.MIB))
    assert collector.get("/health")["buffered"] == 15


def test_a_bad_event_costs_only_itself(collector):
    entries = [{"event": event("a")}, {"event": {"payload": {}}}, 7, {"event": event("b")}]
    entries.append({"event": event("c", text="a" * limits.EVENT_BYTES)})
    status, reply = collector.request("POST", "/ingest", {"v": 1, "events": entries})
    assert (status, reply["accepted"]) == (200, 2)
    assert reply["refused"] == [
        {"index": 1, "reason": "`type` is missing or is not a string"},
        {"index": 2, "reason": "the entry is not a JSON object"},
        {"index": 4, "reason": "the event is over the limit of 8 MiB"},
    ]
    assert collector.column("select type from events") == ["a", "b", "devtools:refused"]
    assert collector.rows("select place, events from losses") == [["refused", 3]]


def test_broken_text_and_numbers_cost_only_themselves(start_collector, tmp_path):
    collector = start_collector("--record", tmp_path / "s.ndjson")
    payloads = {
        rb'"a\ud83d"': "a\ufffd",
        b'"a\xff"': "a\ufffd",
        rb'"\u0000"': "\0",
        b'"tab\there"': "tab\there",
        b"[NaN, -Infinity]": ["NaN", "-Infinity"],
        b"[\r\n1180591620717411303424\n]": [2**70],
    }
    template = (
        b'{"v":1,"events":[{"channel":"c","event":{"type":"x","timestamp":%d,"payload":{"v":%b}}}]}'
    )
    for text in [*payloads, b"[" * 100_000 + b"]" * 100_000]:
        assert collector.request("POST", "/ingest", template % (T0, text)) == (204, b"")
    *stored, deep = collector.column("select payload -> 'v' from events order by seq")
    assert stored == list(payloads.values())
    assert "nested too deep" in json.dumps(deep)
    assert (
        len([json.loads(line) for line in (tmp_path / "s.ndjson").read_bytes().splitlines()]) == 8
    )


@pytest.mark.parametrize("path", ["/ingest", "/v1/traces"])
def test_a_body_may_begin_with_a_byte_order_mark(shared_collector, path):
    body = '{"v":1,"events":[],"resourceSpans":[]}'.encode("utf-8-sig")
    reply = shared_collector.request("POST", path, body, {"Content-Type": "application/json"})
    assert reply[0] in (200, 204)


@pytest.mark.slow
@pytest.mark.parametrize("says", [{"isolate": True}, {}], ids=["by its field", "as released"])
def test_a_socket_outlives_the_isolate_that_reported_it(start_collector, tmp_path, load, says):
    collector = start_collector("--archive", tmp_path / "archive")
    for name, one in (("a", "connect"), ("b", "disconnect")):
        sender = name if says else f"js-{name}"
        collector.send(event(one, ord(name), connectionId="c"), sender=sender, first=0, **says)
    sockets = "select status, duration_ms from connections"
    assert collector.rows(sockets) == [["closed", 1]]
    assert load(collector.get("/api/export")).rows(sockets) == [["closed", 1]]
    collector.stop()
    archived = cli("export", tmp_path / "archive", "-o", "-").stdout
    assert load(archived.encode()).rows(sockets) == [["closed", 1]]


def test_unknown_fields_pass_through_whole(collector):
    entry = {"channel": "new:one", "event": event("new:type") | {"trace": [1]}, "region": "kr"}
    assert collector.request("POST", "/ingest", {"v": 1, "events": [entry]})[0] == 204
    exported = json.loads(collector.get("/api/export").splitlines()[1])
    assert exported == collector.get("/events")["envelopes"][0]
    assert entry.items() <= exported.items()


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"hello", 400, "not JSON"),
        (b"[]", 400, "Expected `object`, got `array`"),
        (b'{"v":1}', 400, "missing required field `events`"),
        (b'{"v":2,"events":[]}', 400, "$.v"),
        (b'{"v":1,"events":[%b1]}' % (b"1," * 5000), 413, "the limit is 5,000"),
        (b" " * (limits.BODY_BYTES + 1), 413, "limit of 16 MiB"),
    ],
    ids=range(6),
)
def test_a_body_that_is_no_batch(shared_collector, body, status, cause):
    collector, before = shared_collector, shared_collector.get("/health")["total"]
    answer, reply = collector.request("POST", "/ingest", body)
    assert (answer, cause in reply["error"]) == (status, True), reply
    losses = collector.rows(f"select place, events from losses where seq > {before}")
    assert losses == [["refused", None]]


def test_a_compressed_body(shared_collector):
    body = gzip.compress(json.dumps({"v": 1, "events": [{"event": event("x")}]}).encode())
    assert shared_collector.request("POST", "/ingest", body, {"Content-Encoding": "gzip"})[0] == 204


def test_other_web_pages_are_kept_out(shared_collector):
    collector = shared_collector
    batch = {"v": 1, "events": []}
    routes = ["/", "/events", "/health", "/ws", "/config.json", "/api/export", "/api/status"]
    hosts = ["evil.example", "127.0.0.1.evil.example", "[", "evil.example@localhost", ""]
    origins = ["http://evil.example", "http://localhost.evil.example", "null"]
    for headers in [{"Host": h} for h in hosts] + [{"Origin": o} for o in origins]:
        assert {collector.request("GET", path, None, headers)[0] for path in routes} == {403}
        assert collector.request("POST", "/ingest", batch, headers)[0] == 403
    local_page = {"Origin": "http://localhost:5173"}
    assert collector.request("POST", "/ingest", batch, local_page)[0] == 204
    assert collector.request("GET", "/events", None, local_page)[0] == 403
    assert collector.request("GET", "/events", None, {"Origin": collector.url})[0] == 200


def test_query_reply_and_errors(collector):
    collector.send(event("x", a=1))
    status, reply = collector.request(
        "POST", "/api/query", {"sql": "select seq, payload from events"}
    )
    assert (status, reply["columns"], reply["rows"]) == (200, ["seq", "payload"], [[1, {"a": 1}]])
    assert reply["truncated"] is False
    for body, cause in [({"sql": "selec 1"}, "Parser Error"), ({}, "`sql`"), (b"{", "JSON")]:
        status, reply = collector.request("POST", "/api/query", body)
        assert (status, cause in reply["error"]) == (400, True)


def test_an_uploaded_file_opens_apart_from_the_live_data(collector):
    collector.send(event("live"))
    _, opened = collector.request("POST", "/api/datasets?name=f", capture("mixed-a").read_bytes())
    assert collector.column("select count(*) from events", dataset=opened["id"]) == [101]
    assert collector.column("select type from events") == ["live"]
    assert collector.request("DELETE", f"/api/datasets/{opened['id']}")[0] == 204
    assert collector.request("GET", f"/api/status?dataset={opened['id']}")[0] == 404
