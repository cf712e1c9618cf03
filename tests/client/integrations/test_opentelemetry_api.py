"""Frameworks' spans in a program that has set no provider. The shapes are the real frameworks'."""

import pytest

from tests.client.integrations.scripted import ANSWER
from tests.support import run_unhooked

# The tracers are made before the first hook.
PROGRAM = """
    import sys
    import openai
    from opentelemetry import propagate, trace

    SCOPES = "gcp.vertex.agent strands.telemetry.tracer agent_framework autogen-core app".split()
    adk, strands, maf, autogen, app = (trace.get_tracer(s).start_as_current_span for s in SCOPES)

    def loop(span, call_name):
        messages = [{"role": "user", "content": "Weather in Paris?"}]
        with span("invoke_agent boss"):
            while True:
                with span(call_name) if call_name else app("no span of the call") as call:
                    reply = openai.OpenAI().chat.completions.create(model="m", messages=messages)
                    call.set_attribute("gen_ai.usage.input_tokens", 1)
                messages.append(said := reply.choices[0].message)
                if not said.tool_calls:
                    return
                for asked in said.tool_calls:
                    with span(f"execute_tool {asked.function.name}") as tool:
                        tool.set_attribute("gen_ai.tool.name", asked.function.name)
                    messages.append({"role": "tool", "tool_call_id": asked.id, "content": "rain"})
"""


@pytest.mark.parametrize(
    ("span", "call_name"),
    [("adk", "generate_content m"), ("strands", "chat"), ("maf", "chat m"), ("autogen", None)],
)
def test_a_frameworks_tree_is_joined_with_the_wire(case, span, call_name):
    assert case.run(f"loop({span}, {call_name!r}); result = 'opentelemetry.sdk' not in sys.modules")
    assert case.rows("name, status, input, output, spans", view="runs") == [
        ["boss", "ok", "Weather in Paris?", ANSWER, 8]
    ]
    case.assert_tokens_are_those_served()
    assert case.rows("name, input, output, inferred", "kind = 'tool'") == [
        ["get_weather", {"city": "Pariss"}, "rain", False],
        ["get_weather", {"city": "Paris"}, "rain", False],
        ["ask_expert", {"input": "Umbrella?"}, "rain", False],
    ]


def test_only_agent_work_shows_and_the_tree_holds_through_the_rest(case):
    is_recording = case.run("""
        with maf("workflow.build"), autogen("create_agent boss"), adk("create_cache"): ...
        with app("POST /chat") as request, adk("invoke_agent boss"), app("SELECT") as query:
            result = [request.is_recording(), query.is_recording()]
            with trace.NoOpTracer().start_as_current_span("off"), observability.span("ours"):
                with app("find", attributes={"gen_ai.tool.name": "find"}): ...
                with adk("execute_tool (merged)"): ...
    """)
    assert is_recording == [False, False]
    assert case.column("name") == ["boss", "ours", "find"]
    assert case.ancestors("find") == ["boss", "ours"]


def test_the_programs_headers_are_what_they_would_have_been(case):
    header = f"00-{'c' * 32}-{'d' * 16}-01"
    sent = case.run(f"""
        import copy, pickle

        result = [{{}}, {{}}]
        with adk("invoke_agent alone") as span:
            propagate.inject(result[0])
            for twin in (copy.deepcopy(span), pickle.loads(pickle.dumps(span))):
                assert not twin.get_span_context().is_valid
        with adk("invoke_agent called", propagate.extract({{"traceparent": {header!r}}})):
            propagate.inject(result[1])
    """)
    assert sent == [{}, {"traceparent": header}]
    assert case.rows("run_id, parent_id", "name = 'called'") == [["c" * 32, "d" * 16]]


def test_a_failure_and_a_handoff(case):
    case.run("""
        @adk("execute_tool pay")
        async def pay(): raise ValueError("declined")

        try:
            with adk("invoke_agent boss"):
                with adk("execute_tool transfer_to_agent"): ...
                with adk("execute_tool transfer_to_savings"): ...
                await pay()
        except ValueError: ...
    """)
    assert case.rows("name, kind, error") == [
        ["boss", "agent", "ValueError: declined"],
        ["transfer_to_agent", "handoff", None],
        ["transfer_to_savings", "tool", None],
        ["pay", "tool", "ValueError: declined"],
    ]


def test_what_adk_runs_while_a_call_is_open_is_not_part_of_the_call(case):
    case.run("""
        def ask(): openai.OpenAI().responses.create(model="m", input="Hello")

        with adk("invoke_agent boss"), adk("call_llm"), adk("generate_content m"):
            ask()
            with adk("invoke_agent researcher"), adk("call_llm"), adk("generate_content m"):
                ask()
    """)
    assert case.ancestors("researcher") == ["boss"]
    sent = sum(case.column("input_tokens", "kind = 'llm'"))
    assert case.rows("spans, input_tokens", view="runs") == [[4, sent]]


def test_strands_gives_blocks_as_json_and_the_tokens_of_an_agents_whole_life(case):
    case.run("""
        with strands("invoke_agent boss") as agent, strands("execute_event_loop_cycle"):
            agent.add_event("gen_ai.user.message", {"content": '[{"text": "Tide?"}]'})
            with strands("chat") as call:
                call.set_attribute("gen_ai.usage.input_tokens", 100)
            with strands("execute_tool tide") as tool:
                tool.add_event("gen_ai.tool.message", {"content": '{"port": "Brest"}', "id": "c"})
                tool.add_event("gen_ai.choice", {"message": '[{"text": "six"}]', "id": "c"})
            agent.set_attribute("gen_ai.usage.input_tokens", 300)
    """)
    assert case.rows("input, input_tokens, spans", view="runs") == [["Tide?", 100, 3]]
    assert case.rows("input, output", "kind = 'tool'") == [[{"port": "Brest"}, "six"]]


def test_a_misfit_in_what_a_framework_gives_does_not_reach_it(case):
    case.run("""
        with adk("invoke_agent boss") as span:
            span.set_attributes(7)
            span.set_attribute([], object())
            span.set_status("broken", 7)
    """)
    assert case.rows("name, status") == [["boss", "ok"]]


@pytest.mark.slow
def test_the_program_may_set_its_provider_in_the_middle_of_a_tree(collector):
    source = """
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider, export
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

        devtools()
        span = trace.get_tracer("gcp.vertex.agent").start_as_current_span
        provider, exporter = TracerProvider(), InMemorySpanExporter()
        provider.add_span_processor(export.SimpleSpanProcessor(exporter))
        with span("invoke_agent boss"):
            with span("execute_tool before"): ...
            trace.set_tracer_provider(provider)
            with span("execute_tool after"): ...
        assert trace.get_tracer_provider() is provider
        [exported] = exporter.get_finished_spans()
        assert (exported.name, exported.parent) == ("execute_tool after", None)
    """
    run_unhooked(source, collector.url)
    assert collector.rows("select name, status, spans from runs") == [["boss", "ok", 3]]
