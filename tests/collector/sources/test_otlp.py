import gzip
import json
import subprocess
import sys

import pytest
from google.rpc.status_pb2 import Status

from agents_devtools_protocol import limits
from tests.support import CAPTURES, T0, Collector, post_otlp

JSON = {"Content-Type": "application/json"}
PROTOBUF = {"Content-Type": "application/x-protobuf"}
# What the scripted model served: each good run's input and output tokens, then all cached ones.
SERVED = {
    "langgraph": ([6301, 415], [2682, 74], 4096),
    "openai-agents-responses": ([6128, 311], [4319, 125], 5120),
    "openai-v2": ([5951, 163], [2820, 78], None),
    "openllmetry-old": ([5102, 157], [2707, 46], 4096),
    "pydantic-ai-dupusage": ([6551, 336], [2594, 115], 4096),
    "vercel-ai": ([6041, 409], [2844, 82], 4096),
    "vercel-ai-v7": ([6045, 255], [3107, 75], 4096),
}


def bodies(name):
    return sorted((CAPTURES / "otlp" / name).iterdir())


@pytest.fixture(scope="module")
def every_capture():
    """One collector that got each capture backwards, and the seq at which each began and ended."""
    collector, seqs = Collector(), {}
    for name in SERVED:
        before = collector.get("/health")["total"]
        for path in bodies(name)[::-1]:
            post_otlp(collector, path)
        seqs[name] = f"first_seq between {before + 1} and {collector.get('/health')['total']}"
    yield collector, seqs
    collector.stop()


@pytest.mark.parametrize("name", SERVED)
def test_runs_are_what_the_model_served(every_capture, name):
    collector, seqs = every_capture
    runs = f"from runs where {seqs[name]}"
    weather, time, cached = SERVED[name]
    assert collector.rows(
        f"select status, input_tokens, output_tokens {runs} order by started_at"
    ) == [
        ["ok", *weather],
        ["ok", *time],
        ["error", None, None],
    ]
    assert collector.rows(
        f"select sum(cached_tokens), sum(cost_usd) > 0, sum(unpriced) {runs}"
    ) == [[cached, True, 0]]
    assert collector.rows(f"select input, output {runs} order by started_at")[1:] == [
        [
            "What time is it in Paris and in Tokyo?",
            "It is 09:30 in Paris and 17:30 in Tokyo (東京).",
        ],
        [None if name.endswith("responses") else "Plan a weekend in Rome.", None],
    ]
    cause = f"select kind from spans where span_id in (select cause_span_id {runs})"
    assert collector.column(cause) == ["llm"]


@pytest.mark.parametrize("name", SERVED)
def test_messages_have_one_shape(every_capture, name):
    collector, seqs = every_capture
    calls = (
        f"select input, output from spans where kind = 'llm' and {seqs[name]} order by started_at"
    )
    (_, first_reply), (second_prompt, _) = collector.rows(calls)[:2]
    [call] = first_reply["tool_calls"]
    assert call["function"]["name"] == "get_weather"
    assert json.loads(call["function"]["arguments"]) == {"city": "Paris"}
    assert [message["role"] for message in second_prompt] == ["system", "user", "assistant", "tool"]
    assert second_prompt[1] == {
        "role": "user",
        "content": "What is the weather in Paris, and what should I pack?",
    }
    assert second_prompt[3]["tool_call_id"] == call["id"]


def request(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def otlp_span(number, attributes=None, trace="ab" * 16, **fields):
    def typed(value):
        return {"stringValue" if isinstance(value, str) else "intValue": str(value)}

    return {
        "traceId": trace.upper(),
        "spanId": f"{number:016x}",
        "name": f"span {number}",
        "startTimeUnixNano": str((T0 + number) * 10**6),
        "endTimeUnixNano": (T0 + 100 - number) * 10**6,
        "attributes": [
            {"key": key, "value": typed(value)} for key, value in (attributes or {}).items()
        ],
    } | fields


def test_a_file_read_twice_in_any_form_gives_the_same_runs(load):
    documents = [json.loads(path.read_text(encoding="utf-8")) for path in bodies("vercel-ai")]
    runs = "select * exclude (first_seq, last_seq) from runs order by started_at"
    twice = json.dumps(documents[::-1] + documents, indent=2).encode("utf-16")
    assert load(twice).rows(runs) == load(documents).rows(runs) != []


def test_a_span_of_no_known_convention_keeps_its_attributes(load):
    data = load([request(otlp_span(1, {"db.system": "sqlite", "rows": 2**62}))])
    [[run_id, kind, duration, attributes]] = data.rows(
        "select run_id, kind, duration_ms, attributes from spans"
    )
    assert (run_id, kind, duration) == ("ab" * 16, "step", 98)
    assert attributes.items() >= {"db.system": "sqlite", "rows": 2**62}.items()


def test_each_convention_names_the_end_user(load):
    ways = [{key: "kim"} for key in ("user.id", "enduser.id", "ai.telemetry.metadata.userId")]
    ways.append({"llm.invocation_parameters": '{"model": "m", "user": "kim"}'})
    data = load([request(*(otlp_span(n, one, trace=f"{n:032x}") for n, one in enumerate(ways, 1)))])
    assert data.column("select user from runs") == ["kim"] * 4


def test_unknown_fields_are_ignored_and_what_the_sender_dropped_is_shown(load):
    value = {"futureField": 1, "stringValue": None, "intValue": "3"}
    span = otlp_span(1, droppedEventsCount=2, droppedLinksCount="4", futureField=[1])
    data = load([request(span | {"attributes": [{"key": "rows", "value": value}]})])
    [attributes] = data.column("select attributes from spans")
    assert attributes == {
        "rows": 3,
        "otel.dropped_events": 2,
        "otel.dropped_links": 4,
        "otel.resource": {},
    }


def test_an_invalid_id_costs_a_span_but_only_detaches_a_log_record(load):
    records = [
        {"body": {"stringValue": "hi"}, "traceId": trace, "spanId": "cd" * 8}
        for trace in ("0" * 32, "not hex!", "abcd" * 4, "ab" * 16)
    ]
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
    data = load([request(otlp_span(0), otlp_span(1, trace="0" * 32)), logs])
    assert data.column("select run_id from events") == [None, None, None, "ab" * 16]
    assert data.column("select distinct year(ts) from events") == [2000]
    assert data.skipped.count == 2


def test_cached_tokens_are_part_of_the_input_however_they_were_counted(load):
    def call(number, reported, **more):
        usage = {"input_tokens": reported, "output_tokens": 0, "cache_read.input_tokens": 700}
        usage |= {"cache_creation.input_tokens": 100} | more
        attributes = {f"gen_ai.usage.{key}": value for key, value in usage.items()}
        attributes["gen_ai.request.model"] = "claude-3-5-haiku-latest"
        return otlp_span(number, attributes, trace=f"{number:032x}")

    data = load([request(call(1, 1000), call(2, 200), call(3, 900, total_tokens=1700))])
    cost = pytest.approx((200 * 0.8 + 700 * 0.08 + 100 * 1) / 1e6)
    totals = data.rows("select input_tokens, cached_tokens, cost_usd from runs order by run_id")
    assert totals[:2] == [[1000, 700, cost]] * 2
    assert totals[2][0] == 1700


def test_a_run_does_not_wait_for_a_caller_in_another_service(load):
    forms = [{"flags": 0x300}, {"kind": 2}, {"kind": 2, "flags": 0x100}, {}]
    spans = [
        otlp_span(n, trace=f"{n:032x}", parentSpanId="f" * 16, **form)
        for n, form in enumerate(forms, 1)
    ]
    statuses = load([request(*spans)]).column("select status from runs order by run_id")
    assert statuses == ["ok", "ok", "running", "running"]


def test_an_interrupt_is_a_pause(load):
    raised = [
        {
            "name": "exception",
            "attributes": [
                {
                    "key": "exception.type",
                    "value": {"stringValue": "langgraph.errors.GraphInterrupt"},
                }
            ],
        }
    ]
    session = {"session.id": "thread"}
    paused = otlp_span(2, session, parentSpanId=f"{1:016x}", status={"code": 2}, events=raised)
    data = load([request(paused, otlp_span(1), otlp_span(3, session, trace="cd" * 16))])
    assert data.rows("select status, conversation_id, errors from runs order by started_at") == [
        ["waiting", "thread", 0],
        ["ok", "thread", 0],
    ]


def test_replies_are_as_the_specification_asks(collector):
    def post(route, body, headers):
        return collector.request("POST", f"/v1/{route}", body, headers)

    assert post("traces", b"", PROTOBUF) == post("metrics", b"anything", PROTOBUF) == (200, b"")
    assert post("logs", {}, JSON) == post("metrics", {}, JSON) == (200, {})
    mixed = request(otlp_span(1), otlp_span(2, traceId="not hex!"))
    partial = {"rejectedSpans": "1", "errorMessage": "`traceId` is not hexadecimal"}
    for _ in range(2):
        assert post("traces", mixed, JSON) == (200, {"partialSuccess": partial})
    assert collector.column("select name from spans") == ["span 1"]
    assert collector.rows("select place, events from losses") == [["refused", 1]]
    status, body = post("traces", b"\xff\xff", PROTOBUF)
    assert (status, "not OTLP protobuf" in Status.FromString(body).message) == (400, True)
    status, reply = post("traces", {"resourceSpans": 7}, JSON)
    assert (status, "resourceSpans" in reply["message"]) == (400, True)
    assert post("traces", b"x", {"Content-Type": "text/plain"})[0] == 415
    swollen = gzip.compress(b" " * (limits.OTLP_BODY_BYTES + 1), 1)
    assert post("traces", swollen, JSON | {"Content-Encoding": "gzip"})[0] == 413


def test_a_request_that_is_sent_again_is_stored_once(collector):
    for _ in range(2):
        post_otlp(collector, bodies("openllmetry-old")[0])
    assert collector.rows("select count(*) = count(distinct subject) from events") == [[True]]


EXPORTER = """
import sys
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
with provider.get_tracer("app").start_as_current_span("hello"):
    pass
provider.shutdown()
"""


@pytest.mark.slow
def test_the_stock_exporter_needs_no_configuration(start_collector):
    collector = start_collector(otlp=True)
    if "OTLP to    http://127.0.0.1:4318" not in collector.stderr:
        pytest.skip("another program has port 4318")
    subprocess.run([sys.executable, "-c", EXPORTER], check=True)
    assert collector.rows("select name, status from runs") == [["hello", "ok"]]
