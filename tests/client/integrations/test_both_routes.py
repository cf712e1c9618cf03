"""An OpenTelemetry span means the same in process as over OTLP, and counts once by both."""

import pytest

from tests.support import CAPTURES, post_otlp, run_unhooked

pytestmark = pytest.mark.slow

COLUMNS = """span_id, kind, name, status, error, input, output, model, input_tokens, output_tokens,
    cached_tokens, cost_usd, attributes ->> 'finish_reason', attributes ->> 'provider'"""
REPLAY = """
    import gzip, json, pathlib, sys
    from opentelemetry import trace
    from opentelemetry.sdk.trace import IdGenerator, SpanLimits, TracerProvider
    from agents_devtools_collector.sources.otlp import from_json, from_protobuf

    devtools(integrations=["opentelemetry"])
    spans = []
    for path in sorted(pathlib.Path(FOLDER).glob("*")):
        if ".logs." in path.name:
            continue
        body = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        is_json = ".json" in path.suffixes
        if is_json:
            spans += from_json.read_document(json.loads(body))
        else:
            spans += from_protobuf.read_traces(body)

    class Recorded(IdGenerator):
        def generate_span_id(self): return int(now.span_id, 16)
        def generate_trace_id(self): return int(now.trace_id, 16)

    roomy = SpanLimits(max_span_attributes=9999)
    provider = TracerProvider(id_generator=Recorded(), span_limits=roomy)

    def play(span):
        global now
        now = span
        tracer = provider.get_tracer(span.origin.scope)
        given = {"attributes": span.attributes, "start_time": span.start_nanos}
        with tracer.start_as_current_span(span.name, **given) as live:
            for child in spans:
                if child.parent_id == span.span_id:
                    play(child)
            for event in span.events:
                live.add_event(event.name, event.attributes, event.nanos)
            if span.has_failed:
                live.set_status(trace.StatusCode.ERROR, span.status_message)

    for span in spans:
        if not span.parent_id.strip("0"):
            play(span)
"""


@pytest.mark.parametrize(
    "folder", sorted((CAPTURES / "otlp").iterdir()), ids=lambda path: path.name
)
def test_a_capture_gives_equal_rows_both_ways(start_collector, folder):
    exported, hooked = start_collector(), start_collector()
    for path in sorted(folder.glob("*")):
        if ".logs." not in path.name:
            post_otlp(exported, path)
    run_unhooked(REPLAY.replace("FOLDER", repr(str(folder))), hooked.url)
    spans = f"select {COLUMNS} from spans order by span_id"
    runs = "select run_id, status, input_tokens, output_tokens, cost_usd from runs order by run_id"
    assert hooked.rows(spans) == exported.rows(spans) != []
    assert hooked.rows(runs) == exported.rows(runs)


def test_a_span_that_comes_by_both_routes_is_one(collector):
    source = """
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider, export

        hook, provider = devtools(), TracerProvider()
        exporter = OTLPSpanExporter(os.environ["AGENTS_DEVTOOLS_URL"] + "/v1/traces")
        provider.add_span_processor(export.SimpleSpanProcessor(exporter))
        attributes = {
            "gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 5,
            "gen_ai.response.time_to_first_chunk": 0.25,
        }
        call = provider.get_tracer("app").start_as_current_span
        with call("alone", attributes=attributes): ...
        with hook.span("ours"), call("inside", attributes=attributes): ...
    """
    run_unhooked(source, collector.url)
    assert collector.rows("select name, spans, input_tokens from runs order by name") == [
        ["alone", 1, 5],
        ["ours", 2, 5],
    ]
    assert collector.column("select first_token_ms from spans where kind = 'llm'") == [250, 250]


def test_a_tree_that_goes_on_over_otlp_is_one_run(collector):
    caller = """
        from agents_devtools._tracing.remote import current_traceparent

        with devtools().span("ours"):
            print(current_traceparent())
    """
    callee = """
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.propagate import extract
        from opentelemetry.sdk.trace import TracerProvider, export

        devtools(enabled=os.environ["HOW"] == "hooked")
        provider = TracerProvider()
        exporter = OTLPSpanExporter(os.environ["AGENTS_DEVTOOLS_URL"] + "/v1/traces")
        provider.add_span_processor(export.SimpleSpanProcessor(exporter))
        context = extract({"traceparent": os.environ["HEADER"]})
        tool = {"gen_ai.tool.name": os.environ["HOW"]}
        provider.get_tracer("app").start_span("work", context, attributes=tool).end()
    """
    header = {"HEADER": run_unhooked(caller, collector.url).strip()}
    for how in ("exported", "hooked"):
        run_unhooked(callee, collector.url, header | {"HOW": how})
    assert collector.rows("select name, spans, missing_spans from runs") == [["ours", 3, 0]]


def test_a_traceback_names_the_step_that_its_error_came_from(collector):
    source = """
        from opentelemetry.sdk.trace import TracerProvider

        devtools()
        span = TracerProvider().get_tracer("app").start_as_current_span
        for group in (False, True):
            try:
                with span("run"):
                    try:
                        with span("pay"):
                            raise ValueError("boom")
                    except ValueError as error:
                        with span("undo", attributes={"gen_ai.tool.name": "undo"}): ...
                        if group:
                            raise ExceptionGroup("all", [error]) from None
                        raise RuntimeError("no") from error
            except Exception: ...
    """
    run_unhooked(source, collector.url)
    causes = "select spans.name from runs join spans on span_id = cause_span_id"
    assert collector.column(causes) == ["pay", "pay"]
