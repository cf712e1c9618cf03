import pytest

from tests.client.integrations.cases import Case, Host
from tests.client.integrations.scripted import ADVICE, ANSWER, MODEL

pytestmark = pytest.mark.slow

PROGRAM = """
    import os

    observability = devtools()

    from llama_index.core import Settings, VectorStoreIndex
    from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
    from llama_index.core.llms import MockLLM
    from llama_index.core.postprocessor import SimilarityPostprocessor
    from llama_index.core.schema import TextNode
    from llama_index.core.tools import FunctionTool, QueryEngineTool
    from llama_index.core.workflow import (
        Context, HumanResponseEvent, InputRequiredEvent, StartEvent, StopEvent, Workflow, step,
    )
    from llama_index.embeddings.openai import OpenAIEmbedding
    from llama_index.llms.openai import OpenAI

    # Its tokenizer for this model is in its own package, so nothing is downloaded.
    at = {"api_base": os.environ["OPENAI_BASE_URL"], "max_retries": 0}
    usage = {"stream_options": {"include_usage": True}}
    Settings.llm = OpenAI("gpt-4", additional_kwargs=usage, **at)
    Settings.embed_model = OpenAIEmbedding(**at)
    index = VectorStoreIndex([
        TextNode(id_="p", text="Paris is wet.", metadata={"file_name": "paris.md"}),
        TextNode(id_="r", text="Rome is dry."),
    ])

    def engine(**more):
        return index.as_query_engine(similarity_top_k=1, **more)

    def chat(mode):
        return index.as_chat_engine(chat_mode=mode, similarity_top_k=1)

    async def read(stream):
        return "".join([one async for one in stream.async_response_gen()])

    def get_weather(city: str) -> str:
        "Look it up."
        if city == "Pariss":
            raise LookupError("No such city")
        with observability.span("lookup"):
            return "rain"

    def forecaster(*tools, **more):
        expert = QueryEngineTool.from_defaults(engine(), "ask_expert", "Ask.")
        return FunctionAgent(name="forecaster", tools=list(tools) or [get_weather, expert], **more)
"""
QUESTION = "Is Paris wet?"
RUN = "status, input, output"


@pytest.mark.parametrize(
    "ask",
    [
        "str(engine().query(Q))",
        "str(await engine().aquery(Q))",
        "''.join(engine(streaming=True).query(Q).response_gen)",
        "str(await (await engine(streaming=True).aquery(Q)).get_response())",
        "await asyncio.to_thread(str, engine(streaming=True).query(Q))",
        "str(chat('context').chat(Q))",
        "str(await chat('condense_plus_context').achat(Q))",
        *(
            way.replace("MODE", repr(mode))
            for mode in ("context", "condense_plus_context", "condense_question")
            for way in (
                "''.join(chat(MODE).stream_chat(Q).response_gen)",
                "await read(await chat(MODE).astream_chat(Q))",
            )
        ),
    ],
)
def test_a_question_is_one_run_with_its_passages(case, ask):
    assert case.run(f"Q = {QUESTION!r}; result = {ask}") == ANSWER
    assert case.rows(RUN, view="runs") == [["ok", QUESTION, ANSWER]]
    [[asked, [found]]] = case.rows("input, output", "kind = 'retrieval'")
    assert (asked, found.pop("score")) == (QUESTION, pytest.approx(1))
    assert found == {"id": "p", "source": "paris.md", "content": "Paris is wet."}
    assert case.column("kind", "kind <> 'agent'") == ["retrieval", "step", "llm"]
    [embedding] = case.column("name", "kind = 'step'")
    assert case.ancestors(embedding)[-1] == "VectorIndexRetriever"
    assert case.rows("status, model", "kind = 'llm'") == [["ok", MODEL]]
    case.assert_tokens_are_those_served()


def test_questions_at_the_same_time_stay_apart(case):
    case.run("""
        await asyncio.gather(engine().aquery("Paris?"), engine().aquery("Rome?"))
        streams = [engine(streaming=True).query(city) for city in ("Paris!", "Rome!")]
        list(zip(*[one.response_gen for one in reversed(streams)], strict=True))
    """)
    assert case.rows("status, spans", view="runs") == [["ok", 4]] * 4


@pytest.mark.parametrize(
    "ask",
    [
        "engine().query('Refuse')",
        "await engine().aquery('Refuse')",
        "str(engine(streaming=True).query('Refuse'))",
        "await read(await chat('simple').astream_chat('Refuse'))",
        "await forecaster().run('Refuse')",
    ],
)
def test_an_exception_fails_the_run(case, ask):
    raised = case.run(f"""
        try:
            {ask}
        except Exception as error:
            result = error.status_code
    """)
    assert raised == 401
    assert case.rows("status, error like '%No such key%'", view="runs") == [["error", True]]
    assert case.column("status", "kind = 'llm'") == ["error"]


@pytest.mark.parametrize("read", ["", "next(stream.response_gen)"], ids=["unread", "half read"])
def test_a_stream_that_is_dropped_ends_its_run(case, read):
    case.run(f"""
        import gc
        stream = engine(streaming=True).query("Paris?")
        {read}
        del stream
        gc.collect()
    """)
    assert case.column("status", view="runs") == ["cancelled"]
    assert case.rows("name", "status = 'running'") == []


@pytest.mark.parametrize(
    "agent", ["forecaster()", "forecaster(streaming=False)", "AgentWorkflow([forecaster()])"]
)
def test_a_tool_fails_is_retried_and_a_query_engine_answers(case, agent):
    case.run(f"await {agent}.run('Weather in Paris?')")
    assert case.rows(RUN, view="runs") == [["ok", "Weather in Paris?", ANSWER]]
    assert case.rows("name, input, output, error, inferred", "kind = 'tool'") == [
        ["get_weather", {"city": "Pariss"}, "No such city", "LookupError: No such city", False],
        ["get_weather", {"city": "Paris"}, "rain", None, False],
        ["ask_expert", {"input": "Umbrella?"}, ADVICE, None, False],
    ]
    assert case.ancestors("lookup")[1:] == ["get_weather"]
    assert case.ancestors("VectorIndexRetriever")[1:] == ["ask_expert", "RetrieverQueryEngine"]
    case.assert_tokens_are_those_served()


def test_a_tool_that_returns_a_failure_or_does_not_exist(case):
    case.run("""
        def send_email(to: str) -> dict:
            "Send it."
            return {"success": False, "message": "no such team"}

        await forecaster(send_email).run("Send it")
        await forecaster().run("Send it")
        FunctionTool.from_defaults(send_email)(to="me")
    """)
    told = "status, input, error[:32], attributes ->> 'error_from'"
    assert case.rows(told, "kind = 'tool'") == [
        ["error", {"to": "team"}, "no such team", "result"],
        ["error", {"to": "team"}, "The tool failed: Tool send_email", None],
        ["error", {"to": "me"}, "no such team", "result"],
    ]
    assert case.column("status", view="runs") == ["ok", "ok", "error"]


def test_a_tool_that_waits_for_a_person_has_not_failed(case):
    case.run("""
        async def send_email(ctx: Context, to: str) -> str:
            "Send it."
            asking = InputRequiredEvent(prefix="May I?")
            return (await ctx.wait_for_event(HumanResponseEvent, asking, "may")).response

        handler = forecaster(send_email).run("Send it")
        async for event in handler.stream_events():
            if isinstance(event, InputRequiredEvent):
                handler.ctx.send_event(HumanResponseEvent(response="yes"))
        await handler
    """)
    assert case.column("status", "kind = 'tool'") == ["waiting", "ok"]
    assert case.rows("status, errors", view="runs") == [["ok", 0]]


def test_a_workflow_with_a_filter_and_a_model_in_the_process(case):
    case.run("""
        class Guide(Workflow):
            @step
            async def look_up(self, ev: StartEvent) -> StopEvent:
                near = SimilarityPostprocessor(similarity_cutoff=0.5)
                asked = index.as_query_engine(llm=MockLLM(2), node_postprocessors=[near])
                return StopEvent(result=await asked.aquery(ev.city))

        with observability.span("request"):
            await Guide().run(city="Rome")
    """)
    assert case.ancestors("MockLLM") == ["request", "Guide", "look_up", "RetrieverQueryEngine"]
    assert case.rows("input, output", "name = 'Guide'") == [[{"city": "Rome"}, "text text"]]
    found = case.column("output", "name in ('VectorIndexRetriever', 'SimilarityPostprocessor')")
    assert [[one["id"] for one in some] for some in found] == [["r", "p"], ["r"]]
    told = "input::varchar like '%Rome is dry%', output ->> 'content', input_tokens"
    assert case.rows(told, "kind = 'llm'") == [[True, "text text", None]]


def test_a_handoff_and_a_run_that_is_cancelled(case, model):
    call = {"name": "handoff", "arguments": '{"to_agent": "expert", "reason": "rain"}'}
    said = {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": call}]}
    model.reply({"choices": [{"index": 0, "finish_reason": "tool_calls", "message": said}]})
    case.run("""
        expert = FunctionAgent(name="expert", description="Knows.")
        first = forecaster(streaming=False, description="Asks.")
        team = AgentWorkflow([first, expert], root_agent="forecaster")
        await team.run("Who knows?")

        begun = asyncio.Event()

        async def send_email(to: str) -> str:
            "Send it."
            begun.set()
            await asyncio.Event().wait()

        handler = forecaster(send_email).run("Send it")
        await begun.wait()
        await handler.cancel_run()
        await asyncio.gather(handler, return_exceptions=True)
    """)
    assert case.column("status", view="runs") == ["ok", "cancelled"]
    assert case.rows("kind, status", "kind in ('tool', 'handoff')") == [
        ["handoff", "ok"],
        ["tool", "cancelled"],
    ]


def test_the_example_in_the_manual(case):
    case.run_docs("LlamaIndex")
    assert case.rows(RUN, "name = 'RetrieverQueryEngine'", "runs") == [
        ["ok", "Is it raining?", ANSWER]
    ]


def test_without_content(environment, shared_collector, model):
    host = Host(environment)
    try:
        host.run(PROGRAM)
        case = Case(host, shared_collector, model)
        case.run("""
            observability = devtools(name=case, capture_content=False)
            await forecaster().run("Weather in Paris?")
            str(engine(streaming=True).query("Paris?"))
        """)
        assert case.column("status", "kind = 'tool'") == ["error", "ok", "ok"]
        sent = case.everything_sent()
        assert not [word for word in ("Paris", "paris", "mbrella", "No such") if word in sent]
    finally:
        host.stop()
