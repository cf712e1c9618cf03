import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from agents_devtools_collector.export.otlp_spans import requests_for
from agents_devtools_protocol import limits
from tests.collector import stories
from tests.support import CAPTURES, capture, cli, event, free_port, post_otlp, span, wait_for

SPANS = """
    select instance, kind, name, status, error, round(duration_ms, 2), model, input_tokens,
        output_tokens, cached_tokens, round(cost_usd, 9), parent_id is null,
        if(kind in ('llm', 'tool'), [input, output], null)
    from spans where status <> 'running' order by started_at, 1, 2, 3, 4
"""
RUNS = """
    select name, status, conversation_id, spans, input_tokens, input, output
    from runs where status <> 'running' order by started_at, 1
"""


def caught_up(collector):
    return wait_for(lambda: (now := collector.get("/health")["forward"])["lag"] == 0 and now)


@pytest.fixture
def back_end():
    """A server that gives its `replies` in turn, then 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.requests.append((self.path, self.headers, body))
            status, headers, content = server.replies.pop(0) if server.replies else (200, {}, b"")
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.replies = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def spans_in(body):
    request = ExportTraceServiceRequest.FromString(body)
    return [one for resource in request.resource_spans for one in resource.scope_spans[0].spans]


@pytest.mark.slow
def test_a_second_collector_shows_the_same_work(start_collector):
    second = start_collector("--token", "s3cret")
    flags = ("--forward", second.url, "--forward-header", "Authorization=Bearer s3cret")
    first = start_collector(*flags)
    for name in ("chat-turns", "fiber-interrupted", "tasks-sdk033"):
        first.send(*(json.loads(line)["event"] for line in capture(name).open() if "seq" in line))
    for path in sorted((CAPTURES / "otlp" / "langgraph").iterdir()):
        post_otlp(first, path)
    first.send(event("span:start", spanId="orphan", name="left open"), sender="gone", first=0)
    caught_up(first)
    first.send(event("devtools:client:lost", 50, sender="gone"))
    assert caught_up(first)["lost"] == 0
    for sql in (SPANS, RUNS):
        status, reply = second.request("POST", "/api/query?token=s3cret", {"sql": sql})
        assert status == 200
        for theirs, ours in zip(reply["rows"], first.rows(sql), strict=True):
            assert str(theirs).replace('": ', '":') == str(ours).replace('": ', '":')
    assert {"turn", "fiber", "task", "llm", "tool"} <= set(first.column("select kind from spans"))


@pytest.mark.slow
def test_an_unanswered_run_and_its_user_arrive_as_they_are(start_collector):
    second = start_collector()
    first = start_collector("--forward", second.url)
    first.send(*stories.run("open", status="unanswered", attributes={"user": "kim"}))
    assert wait_for(lambda: second.rows("select status, user from runs")) == [["unanswered", "kim"]]


def test_spans_follow_the_genai_conventions_and_go_once(start_collector, back_end, tmp_path):
    flags = ("--forward", f"{back_end.url}/otel/", "--record", tmp_path / "s")
    collector = start_collector(
        *flags, env=os.environ | {"AGENTS_DEVTOOLS_FORWARD_HEADERS": "a=1, b=x=y"}
    )
    told = {"model": "gpt-4o-mini", "input": "hi", "output": "hello", "inputTokens": 3}
    collector.send(span("call", "root", kind="llm", attributes={"provider": "openai"}, **told))
    collector.stop()
    start_collector(*flags).stop()
    [(path, headers, body)] = back_end.requests
    assert (path, headers["a"], headers["b"]) == ("/otel/v1/traces", "1", "x=y")
    [call] = spans_in(body)
    values = {one.key: one.value.string_value or one.value.int_value for one in call.attributes}
    assert call.name == "chat gpt-4o-mini"
    assert values.items() >= {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.usage.input_tokens": 3,
        "gen_ai.input.messages": '[{"role":"user","parts":[{"type":"text","content":"hi"}]}]',
    }.items()  # fmt: skip


@pytest.mark.slow
def test_what_may_pass_is_tried_again_and_what_is_refused_is_counted(start_collector, back_end):
    collector = start_collector("--forward", back_end.url)
    partly = ExportTraceServiceResponse(
        partial_success={"rejected_spans": 1, "error_message": "no"}
    )
    for name, replies, lost in (
        ("retried", [(503, {"Retry-After": "0"}, b""), (429, {}, b"")], 0),
        ("refused", [(401, {}, b"")], 2),
        ("moved", [(302, {"Location": back_end.url}, b"")], 4),
        ("partly", [(200, {}, partly.SerializeToString())], 5),
    ):
        back_end.replies += replies
        collector.send(span(name), span(f"{name} too"))
        assert caught_up(collector)["lost"] == lost
    names = [spans_in(body)[0].name.split()[0] for *_, body in back_end.requests]
    assert names == ["retried"] * 3 + ["refused", "moved", "partly"]
    noted = "select payload -> 'count' from events where type = 'devtools:forward:failed'"
    wait_for(lambda: collector.column(noted) == [2, 2, 1])


def test_retries_are_bounded(start_collector, back_end):
    back_end.replies += [(503, {"Retry-After": "0"}, b"")] * 100
    collector = start_collector("--forward", back_end.url)
    collector.send(span("never"))
    wait_for(lambda: collector.get("/health")["forward"]["lost"] == 1)
    assert len(back_end.requests) == limits.FORWARD_TRIES


@pytest.mark.slow
def test_a_url_that_cannot_work_stops_the_start():
    port = free_port()
    for url, cause in (
        (f"localhost:{port}", "itself"),
        ("ftp://a", "HTTP URL"),
        ("a:b@c", "header"),
    ):
        result = cli("--forward", url, "--no-open", "-p", port, "--ui-port", port)
        assert (result.returncode, cause in result.stderr) == (2, True), result.stderr


_KEYS = st.sampled_from(
    ["role", "content", "text", "type", "tool_calls", "function", "image_url", "finish_reason"]
)
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["tool", "text", "user", "", "["]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=4),
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(["llm", "tool", "agent", "step"]), _JSON, _JSON, _JSON)
def test_any_content_can_be_sent(kind, given, result, attributes):
    columns = "parent_id conversation_id name error duration_ms first_token_ms model inferred "
    row = dict.fromkeys(f"{columns} input_tokens output_tokens cached_tokens cost_usd".split())
    row |= {"span_id": "a", "run_id": "r", "instance": "(system)", "status": "ok", "start_us": 1}
    row |= {"kind": kind, "input": given, "output": result, "attributes": attributes}
    [(body, count)] = requests_for([row | {"stack": attributes}])
    assert len(spans_in(body)) == count == 1
