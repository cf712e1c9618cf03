"""Other ways to save spans, and the attributes of SDKs that follow no common convention."""

import io
import json

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from agents_devtools_protocol.otel.conventions import kind_of
from tests.support import T0

RUN = "select instance, status, input, output, input_tokens, output_tokens, cached_tokens from runs"
ASKED = [{"role": "user", "content": "When is high tide?"}]
USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 10,
    "prompt_tokens_details": {"cached_tokens": 40},
}
ANSWER = {"role": "assistant", "content": "At six."}
CLAUDE = {"cache_read_input_tokens": 40, "cache_creation_input_tokens": 10}


def printed(root, *children):
    out, provider = io.StringIO(), TracerProvider(resource=Resource({"service.name": "harbour"}))
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=out)))
    tracer = provider.get_tracer("test")
    with tracer.start_as_current_span("pilot", attributes=root):
        for attributes in children:
            tracer.start_span("tide", attributes=attributes).end()
        with pytest.raises(KeyError), tracer.start_as_current_span("chart"):
            raise KeyError("Brest")
    return out.getvalue().encode()


def encoded(prefix, **values):
    return {prefix + key.replace("__", "."): json.dumps(value) for key, value in values.items()}


def langfuse(kind, **values):
    return {"langfuse.observation.type": kind} | encoded("langfuse.observation.", **values)


LANGFUSE_TOOL = langfuse(
    "tool", input={"args": [], "kwargs": {"port": "Brest"}}, output={"high": 6}
)
LANGFUSE_MODEL = {"langfuse.observation.model.name": "gpt-4o"}
SDKS = {
    "mlflow": [
        encoded("mlflow.", spanType="AGENT", spanInputs={"messages": ASKED}, spanOutputs="At six."),
        encoded("mlflow.", spanType="TOOL", spanInputs={"port": "Brest"}, spanOutputs={"high": 6}),
        encoded(
            "mlflow.",
            spanType="CHAT_MODEL",
            spanInputs={"system": "Be brief.", "messages": ASKED},
            spanOutputs={
                "content": [{"type": "text", "text": "At six."}],
                "stop_reason": "end_turn",
            },
            llm__model="claude-haiku-4-5",
            chat__tokenUsage={"input_tokens": 100, "output_tokens": 10} | CLAUDE,
        ),
    ],
    "langfuse with OpenAI's usage": [
        langfuse("agent"),
        LANGFUSE_TOOL,
        langfuse("generation", input={"messages": ASKED}, output=ANSWER, usage_details=USAGE)
        | LANGFUSE_MODEL,
    ],
    "langfuse with its own": [
        langfuse("span"),
        LANGFUSE_TOOL,
        langfuse("generation", input=ASKED, usage_details={"input": 50, "output": 10} | CLAUDE)
        | {"langfuse.observation.output": "At six."}
        | LANGFUSE_MODEL,
    ],
    "adk": [
        {"gen_ai.operation.name": "invoke_agent"},
        {"gen_ai.tool.name": "tide"}
        | encoded(
            "gcp.vertex.agent.",
            llm_request={},
            tool_call_args={"port": "Brest"},
            tool_response={"high": 6},
        ),
        {
            "gen_ai.request.model": "gemini-2.5-flash",
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": 10,
            "gen_ai.usage.cache_read.input_tokens": 40,
        }
        | encoded(
            "gcp.vertex.agent.",
            llm_request={
                "config": {"system_instruction": "Be brief."},
                "contents": [{"role": "user", "parts": [{"text": "When is high tide?"}]}],
            },
            llm_response={"content": {"role": "model", "parts": [{"text": "At six."}]}},
        ),
    ],
}


@pytest.mark.parametrize("sdk", SDKS)
def test_an_sdk_s_own_attributes_through_the_console_exporter(load, sdk):
    data = load(printed(*SDKS[sdk]))
    assert data.rows(RUN) == [["harbour/main", "ok", "When is high tide?", "At six.", 100, 10, 40]]
    assert data.rows("select cost_usd > 0 from runs") == [[True]]
    assert data.rows("select kind, error from spans order by started_at") == [
        *([kind, None] for kind in ("agent", "tool", "llm")),
        ["step", "KeyError: 'Brest'"],
    ]
    tool = "select input, output from spans where kind = 'tool'"
    assert data.rows(tool) == [[{"port": "Brest"}, {"high": 6}]]


def test_console_output_among_the_programs_own_and_adk_s_merged_tools(load):
    merged = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "(merged tools)"}
    spans = printed(*SDKS["adk"], merged).replace(b"}\n{", b"}\nThinking... {")
    data = load(b"Loading\n" * 3000 + spans)
    kinds = data.column("select kind from spans order by started_at")
    assert kinds == ["agent", "tool", "llm", "step", "step"]


def test_llama_index_preparing_a_call_is_no_call_without_usage():
    llm = {"openinference.span.kind": "LLM"}
    assert kind_of("OpenAI._prepare_chat_with_tools", llm) == "step"
    assert kind_of("OpenAI.chat", llm) == "llm"


def jaeger():
    def tags(**values):
        return [{"key": key.replace("__", "."), "value": value} for key, value in values.items()]

    root = {"traceID": "ab1", "spanID": "1", "processID": "p1", "operationName": "pilot"}
    root |= {"startTime": T0 * 1000, "duration": 2_000_000, "tags": tags(error=True)}
    call = root | {
        "spanID": "2",
        "duration": 1_500,
        "references": [{"refType": "CHILD_OF", "traceID": "ab1", "spanID": "1"}],
        "tags": tags(
            gen_ai__request__model="gpt-4o",
            gen_ai__usage__input_tokens=100,
            otel__status_code="ERROR",
        ),
        "logs": [
            {"timestamp": T0 * 1000, "fields": tags(event="exception", exception__message="No")}
        ],
    }
    spans = [root, call, root | {"spanID": "not hex"}]
    trace = {"traceID": "ab1", "spans": spans, "processes": {"p1": {"serviceName": "harbour"}}}
    return json.dumps({"data": [trace], "errors": None}).encode()


def test_jaeger(load):
    data = load(jaeger())
    assert data.rows("select instance, status, cause, input_tokens, duration_ms from runs") == [
        ["harbour/main", "error", "No", 100, 2000]
    ]
    assert data.rows("select duration_ms from spans where kind = 'llm'") == [[1.5]]
    assert data.skipped.count == 1
