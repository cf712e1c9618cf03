import pytest

from tests.client.integrations.cases import Host
from tests.client.integrations.test_pydantic_ai import PROGRAM as FORECASTER

# The provider is made before the first hook.
PROGRAM = """
    import openai
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider, export
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(export.SimpleSpanProcessor(exporter))

    def span(name, attributes=None, scope="app", **more):
        return provider.get_tracer(scope).start_as_current_span(name, attributes=attributes, **more)

    def operation(name, **more):
        return span(name, {"gen_ai.operation.name": name} | more)
"""


def test_spans_show_while_they_run_and_nest_with_ours_both_ways(case):
    seen, exported, is_global_unset = case.run("""
        exporter.clear()
        tool = {"gen_ai.tool.name": "search", "gen_ai.tool.call.arguments": '{"q": "tea"}'}
        with observability.span("request"), operation("invoke_agent"), observability.span("plan"):
            with operation("execute_tool", **tool), observability.span("lookup"):
                seen = running()
        names = [one.name for one in exporter.get_finished_spans()]
        result = seen, names, isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
    """)
    assert ["tool", "search", {"q": "tea"}, None] in seen
    assert case.ancestors("lookup") == ["request", "invoke_agent", "plan", "search"]
    assert (exported, is_global_unset) == (["execute_tool", "invoke_agent"], True)


@pytest.mark.slow
def test_a_real_instrumentation_of_a_framework_that_is_not_hooked(case, environment):
    host = Host(environment)
    try:
        host.run(f"case = {case.name!r}")
        host.run(FORECASTER.replace("()", "(name=case, integrations=['opentelemetry'])", 1))
        host.run("""
            from opentelemetry.sdk.trace import TracerProvider
            settings = pydantic_ai.InstrumentationSettings(tracer_provider=TracerProvider())
            Agent.instrument_all(settings)
            await forecaster(gpt).run("Weather in Paris?", conversation_id="chat-1")
        """)
    finally:
        host.stop()
    case.assert_weather_run(gives_messages=True)


def test_openinference_attributes_that_come_only_at_the_end(case):
    case.run("""
        with span("complete", scope="openinference.instrumentation.other") as call:
            call.set_attributes({
                "openinference.span.kind": "LLM",
                "llm.model_name": "local",
                "llm.token_count.prompt": 7,
                "llm.input_messages.0.message.role": "user",
                "llm.input_messages.0.message.content": "Hello",
                "llm.output_messages.0.message.role": "assistant",
                "llm.output_messages.0.message.tool_calls.0.tool_call.id": "c1",
                "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "search",
                "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": "{}",
            })
    """)
    call = {"id": "c1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    assert case.rows("kind, model, input_tokens, output_tokens") == [["llm", "local", 7, None]]
    assert case.column("input") == [[{"role": "user", "content": "Hello"}]]
    assert case.column("output") == [{"role": "assistant", "content": None, "tool_calls": [call]}]


def test_a_span_that_is_not_current_and_turns_out_to_be_the_call_counts_once(case, model):
    model.reply({"choices": [{"message": {"content": "Hi"}}], "usage": {"prompt_tokens": 7}})
    case.run("""
        asked = [{"role": "user", "content": "Hello"}]
        with observability.span("request"):
            generation = provider.get_tracer("langfuse-sdk").start_span("generation")
            openai.OpenAI().chat.completions.create(model="m", messages=asked)
            generation.set_attributes({
                "langfuse.observation.type": "generation",
                "langfuse.observation.usage_details": '{"input": 7}',
            })
            generation.end()
    """)
    assert case.rows("name, input_tokens") == [["request", None], ["m", 7]]


def test_no_name_of_an_attribute_costs_its_span(case):
    case.run("""
        with observability.span("request"):
            with span("odd", dict.fromkeys(["content", "integration", "cls", "self"], "hi")): ...
    """)
    assert case.ancestors("odd") == ["request"]


def test_a_span_keeps_its_attributes_whether_or_not_they_change(case):
    case.run("""
        for late in ({}, {"mine": 2}):
            with operation("execute_tool", mine=1) as tool:
                tool.set_attributes(late)
        with operation("execute_tool", mine=3) as tool:
            tool.set_status(trace.StatusCode.ERROR)
    """)
    assert case.rows("attributes -> 'mine', status") == [[1, "ok"], [2, "ok"], [3, "error"]]


def test_a_tool_that_is_told_only_at_the_end(case):
    case.run("""
        with span("search", scope="openinference.instrumentation.other") as tool:
            tool.set_attributes({"openinference.span.kind": "TOOL", "input.value": '{"q": 1}'})
    """)
    assert case.rows("kind, input") == [["tool", {"q": 1}]]


def test_a_call_that_an_instrumentor_and_the_client_both_see_counts_once(case):
    case.run("""
        usage = {"gen_ai.usage.input_tokens": 1, "gen_ai.usage.output_tokens": 1}
        for scope in ("gateway", "opentelemetry.instrumentation.openai_v2"):
            with span("chat", {"gen_ai.operation.name": "chat"} | usage, scope):
                openai.OpenAI().responses.create(model="m", input="Hello")
        with span("chat", scope="openinference.instrumentation.other") as late:
            openai.OpenAI().responses.create(model="m", input="Hello")
            late.set_attributes({"openinference.span.kind": "LLM", "llm.token_count.prompt": 1})
    """)
    assert len(case.rows("name", "kind = 'llm'")) == 3
    case.assert_tokens_are_those_served()


def test_model_calls_that_overlap_are_each_shown_and_one_inside_another_is_not(case):
    case.run("""
        chat = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 5}
        streams = [provider.get_tracer("app").start_span(name, attributes=chat) for name in "ab"]
        for stream in streams:
            stream.end()
        with span("outer", chat), span("inner", chat): ...
    """)
    assert case.rows("name, input_tokens") == [["a", 5], ["b", 5], ["outer", 5]]


def test_web_requests_show_only_inside_a_run_and_without_their_keys(case):
    case.run("""
        request = {
            "url.full": "https://me:made-up@example.test/find?key=made-up",
            "http.request.header.authorization": "Bearer made-up",
            "status": 502,
        }
        with span("POST /chat", kind=trace.SpanKind.SERVER), operation("invoke_agent"):
            try:
                with span("GET", request, kind=trace.SpanKind.CLIENT):
                    raise TimeoutError("too slow")
            except TimeoutError: ...
    """)
    assert case.rows("name, status, error") == [
        ["invoke_agent", "ok", None],
        ["GET", "error", "TimeoutError: too slow"],
    ]
    attributes = case.column("attributes")[1]
    assert attributes == {"url.full": "https://example.test/find", "otel.status": 502}


def test_a_callers_traceparent_does_not_make_a_web_request_a_run(case):
    case.run("""
        from agents_devtools._tracing.remote import Continued

        with Continued(f"00-{'a' * 32}-{'b' * 16}-01"):
            with span("GET /health", kind=trace.SpanKind.SERVER): ...
            with span("POST /chat", kind=trace.SpanKind.SERVER), operation("invoke_agent"): ...
    """)
    assert case.rows("name, run_id, parent_id") == [["invoke_agent", "a" * 32, "b" * 16]]


def test_the_tree_holds_when_the_current_span_is_a_wrapper(case):
    case.run("""
        def wrapped(name, scope="logfire"):
            inner = provider.get_tracer(scope).start_span(name)

            class Wrapper(trace.NonRecordingSpan):
                def end(self, end_time=None): inner.end()

            return trace.use_span(Wrapper(inner.get_span_context()), end_on_exit=True)

        with wrapped("first"), wrapped("inner"), wrapped("Chat with {model}", "logfire.openai"):
            openai.OpenAI().responses.create(model="m", input="Hello")
    """)
    assert case.rows("name, spans", view="runs") == [["first", 3]]


def test_a_misfit_in_the_data_is_reported_once_and_the_span_still_ends(case):
    case.run("""
        class Odd(int):
            def __str__(self): raise RuntimeError("odd")

        for _ in range(2):
            with span("work") as work:
                work.set_attribute("gen_ai.operation.name", Odd())
    """)
    assert case.column("status") == ["ok", "ok"]
    [warning] = case.column("payload", "type = 'devtools:integration'", "events")
    assert (warning["integration"], warning["level"]) == ("opentelemetry", "warn")
    assert warning["version"].startswith("1.")


def test_the_manuals_example(case):
    case.run_docs("OpenTelemetry")
    assert case.rows("name, kind, status") == [["plan", "agent", "ok"]]
