"""WebSockets and packed requests, through the tap."""

import gzip
import json
import os
import re
import urllib.request
import zlib

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.sources.unpacking import unpacked_request, zstd
from agents_devtools_protocol import limits
from tests.client.integrations.scripted import KEY, ScriptedModel
from tests.client.integrations.scripted_socket import scripted_socket
from tests.support import wait_for


@pytest.fixture
def start_tap(start_collector):
    def start(*arguments):
        collector = start_collector("tap", *arguments, "--tap-port", 0)
        found = wait_for(lambda: re.search(r"front end at http://(\S+)", collector.stderr))
        return collector, found[1]

    return start


def ask(socket, prompt, **more):
    asked = json.dumps({"type": "response.create", "model": "gpt-5", "input": prompt} | more)
    socket.send([asked[:9], asked[9:]])
    return next(one for one in map(json.loads, socket) if one["type"].endswith(("leted", "error")))


@pytest.mark.slow
def test_sockets_pass_and_responses_are_read(start_tap):
    def admit(socket, request):
        return socket.respond(403, "Not you") if "secret" in request.path else None

    options = {"process_request": admit, "select_subprotocol": lambda _, all: (all or [None])[-1]}
    with scripted_socket(**options) as url:
        collector, tap = start_tap(url)
        for packing in ("deflate", None):
            how = {"subprotocols": ["a", "b"], "compression": packing, "max_size": None}
            with connect(f"ws://{tap}/v1/prices", **how) as socket:
                socket.send(large := os.urandom(2_000_000))
                assert (socket.recv(), socket.subprotocol) == (large, "b")
                assert len(socket.protocol.extensions) == bool(packing)
        with pytest.raises(InvalidStatus) as refused:
            connect(f"ws://{tap}/secret").__enter__()
        assert (refused.value.response.status_code, refused.value.response.body) == (
            403,
            b"Not you",
        )

        headers = {"Authorization": f"Bearer {KEY}"}
        with connect(f"ws://{tap}/codex/responses", additional_headers=headers) as socket:
            warm = ask(socket, [], generate=False, instructions="Help. " * 20_000)["response"]["id"]
            ask(socket, "Weather?", previous_response_id=warm, instructions="Help. " * 20_000)
            ask(socket, "Refuse")
            with pytest.raises(ConnectionClosed, match=r"1011 .* overloaded"):
                ask(socket, "Drop")
        with connect(f"ws://{tap}/realtime?model=gpt-realtime", compression=None) as socket:
            socket.ping().wait()
        wait_for(
            lambda: collector.rows("from spans where model = 'gpt-realtime' and status = 'ok'")
        )
    columns = "request ->> 'input', status, output ->> 'content', input_tokens, error"
    assert collector.rows(f"select {columns} from spans order by first_seq") == [
        ["[]", "ok", None, 900, None],
        ["Weather?", "ok", "It rains.", 900, None],
        ["Refuse", "error", None, None, "HTTP 401: No such key [redacted]"],
        ["Drop", "error", "It ", None, "The WebSocket closed with code 1011: overloaded"],
        [None, "ok", None, None, None],
    ]
    assert KEY not in json.dumps(collector.get("/events"))
    assert collector.column("select name from spans order by first_seq")[:2] == ["warm-up", "gpt-5"]


PACKERS = {"zstd": zstd.compress, "gzip": gzip.compress, "deflate": zlib.compress}


@pytest.mark.slow
def test_a_replay_sends_a_socket_to_http_and_matches_packed_requests(start_tap, tmp_path):
    def post(tap, session, pack=bytes, **headers):
        asked = {"model": "m", "input": "Hello", "client_metadata": {"session_id": session}}
        body = pack(json.dumps(asked | {"stream": True}).encode())
        request = urllib.request.Request(f"http://{tap}/v1/responses", body, headers)
        with urllib.request.urlopen(request) as reply:
            return reply.read()

    with ScriptedModel() as model:
        collector, tap = start_tap(model.url, "--record", path := tmp_path / "s.ndjson")
        post(tap, "first")
        collector.stop()
        model.shutdown()
    collector, tap = start_tap("--replay", path)
    with pytest.raises(InvalidStatus, match="426"):
        connect(f"ws://{tap}/v1/responses").__enter__()
    assert b"response.completed" in post(tap, "next", zstd.compress, **{"Content-Encoding": "zstd"})
    assert collector.rows("select replayed, request ->> 'input' from spans") == [[True, "Hello"]]
    assert "was refused" not in collector.stderr


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_request_is_unpacked_within_a_bound(encoding, monkeypatch):
    packed = PACKERS[encoding](b" " * 2_000)
    assert unpacked_request(packed, encoding.upper()) == b" " * 2_000
    with pytest.raises(InputError, match="damaged"):
        unpacked_request(packed[:-5], encoding)
    monkeypatch.setattr(limits, "HISTORY_BYTES", 1_999)
    with pytest.raises(InputError, match="unpacks to over"):
        unpacked_request(packed, encoding)
