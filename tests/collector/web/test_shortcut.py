"""A sender that keeps its connection gets the same replies and the same log as any other."""

import json
import re
import socket
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.support import event, span, wait_for

KEY = "sk-proj-" + "Zq8vT3mKp1Lw" * 4


def body(first, *events, indent=None):
    entries = [{"channel": "agents:span", "event": one} for one in events]
    batch = {"v": 1, "sender": "one", "first": first, "events": entries}
    return json.dumps(batch, separators=(",", ":"), indent=indent).encode()


def post(connection, content, **headers):
    """The status, the reply, and whether the shortcut made it."""
    connection.request("POST", "/ingest", content, headers)
    reply = connection.getresponse()
    return reply.status, reply.read(), "Server" not in reply.headers


def on_the_shortcut(collector, **headers):
    connection = HTTPConnection("127.0.0.1", collector.port, timeout=120)
    wait_for(lambda: post(connection, body(0), **headers)[2])
    return closing(connection)


def request(port, content):
    """As `post` sends it."""
    head = b"POST /ingest HTTP/1.1\r\nHost: %b\r\nAccept-Encoding: identity\r\nContent-Length: %d"
    return head % (b"127.0.0.1:%d" % port, len(content)) + b"\r\n\r\n" + content


@pytest.mark.slow
def test_both_ways_give_the_same_replies_and_the_same_log(start_collector, tmp_path):
    bodies = [
        body(0, span("a", input=f"Bearer {KEY}", count=2**70), event("x", text="주문\n")),
        body(0, span("a"), event("x"), event("new")),
        body(3, span("b", output={"lines": [1, 2]}), indent=2),
        body(4, event("long", text="a" * 600_000)),
        body(5, event("kept"), {"payload": {}}),
        b"no JSON",
        body(9, event("after a gap", text="é")).replace(b"\\u00e9", b"\xff"),
        body(10, event("longer", text="a" * 3_000_000)),
        body(11, event("last")),
    ]
    slow, fast = (start_collector("--record", tmp_path / name) for name in ("slow", "fast"))
    expected = []
    for content in bodies:
        with closing(HTTPConnection("127.0.0.1", slow.port, timeout=120)) as connection:
            expected.append(post(connection, content)[:2])
    with on_the_shortcut(fast) as connection:
        assert [post(connection, content)[:2] for content in bodies] == expected
    assert [status for status, _ in expected] == [204, 204, 204, 204, 200, 400, 204, 204, 204]
    slow_log, fast_log = (
        re.sub(rb"\b\d{13}\b", b"", (tmp_path / name).read_bytes()) for name in ("slow", "fast")
    )
    assert fast_log == slow_log
    assert KEY.encode() not in fast_log


def test_a_request_with_another_head_meets_the_guard(start_collector):
    collector = start_collector("--token", "right")
    right = {"Authorization": "Bearer right"}
    for headers, status in [
        ({"Authorization": "Bearer wrong"}, 401),
        (right | {"Origin": "https://example.com"}, 403),
    ]:
        with on_the_shortcut(collector, **right) as connection:
            assert post(connection, body(0, event("x")), **headers)[0] == status
    assert collector.request("GET", "/health", headers=right)[1]["total"] == 0


def test_pipelined_requests_keep_their_order(collector):
    requests = [request(collector.port, body(at, event(f"e{at}"))) for at in range(40)]
    with on_the_shortcut(collector) as connection:
        connection.sock.sendall(b"".join(requests[:20]))
        replies = connection.sock.recv(1)
        for one in requests[20:]:
            connection.sock.sendall(one)
        while replies.count(b" 204 ") < len(requests):
            replies += (more := connection.sock.recv(65_536))
            assert more
    assert collector.column("select type from events") == [f"e{at}" for at in range(40)]


def test_a_batch_that_is_cut_short_is_counted(collector):
    with on_the_shortcut(collector) as connection:
        connection.sock.sendall(request(collector.port, body(0, event("x")))[:-5])
        connection.sock.shutdown(socket.SHUT_WR)
        assert wait_for(lambda: collector.column("select events from losses")) == [1]
