import json

import pytest

from tests.client.integrations.cases import Case, Host
from tests.client.integrations.scripted import ANSWER

PROGRAM = """
    observability = devtools()

    from langchain.agents import create_agent
    from langchain_anthropic import ChatAnthropic
    from langchain_core.tools import ToolException, tool
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.types import Command, interrupt

    gpt = ChatOpenAI(model="m", stream_usage=True)
    claude = ChatAnthropic(model="m", max_tokens=9)
    seen = []

    @tool
    def get_weather(city: str) -> str:
        "Look it up."
        if city == "Pariss":
            raise ToolException("No such city")
        with observability.span("lookup"):
            seen[:] = running()
        return "rain"

    get_weather.handle_tool_error = True

    @tool
    def send_email(to: str) -> str:
        "Send it."
        return interrupt("May I?")

    def forecaster(model, **more):
        expert = create_agent(model, name="expert")

        @tool
        def ask_expert(input: str) -> str:
            "Ask."
            return expert.invoke(asking(input))["messages"][-1].text

        tools = [get_weather, send_email, ask_expert]
        return create_agent(model, tools, system_prompt="Help.", name="forecaster", **more)

    def asking(prompt):
        return {"messages": [("user", prompt)]}

    def thread(name):
        return {"configurable": {"thread_id": name}}
"""


@pytest.mark.parametrize(
    "run",
    [
        "forecaster(gpt).invoke(*given)",
        "await forecaster(claude).ainvoke(*given)",
        "list(forecaster(claude).stream(*given, stream_mode='messages'))",
        "[event async for event in forecaster(gpt).astream_events(*given)]",
    ],
)
def test_a_tool_fails_is_retried_and_a_sub_agent_answers(case, run):
    seen = case.run(f"given = asking('Weather in Paris?'), thread('chat-1')\n{run}\nresult = seen")
    case.assert_weather_run()
    assert ["tool", "get_weather", {"city": "Paris"}, None] in seen


@pytest.mark.parametrize("run", ["forecaster(gpt).invoke", "await forecaster(claude).ainvoke"])
def test_a_run_that_fails(case, run):
    raised = case.run(f"""
        try:
            {run}(asking("Weather in Lyon?"))
        except Exception as error:
            result = error.status_code
    """)
    assert raised == 401
    case.assert_failed_run()


def test_an_interrupt_is_waiting_and_the_conversation_goes_on(case):
    case.run("""
        agent = forecaster(gpt, checkpointer=InMemorySaver())
        agent.invoke(asking("Send it"), thread("chat-2"))
        agent.invoke(Command(resume="yes"), thread("chat-2"))
    """)
    assert case.rows("status, conversation_id, input", "parent_id is null") == [
        ["waiting", "chat-2", "Send it"],
        ["ok", "chat-2", "yes"],
    ]
    assert case.column("status", "kind = 'tool'") == ["waiting", "ok"]
    assert set(case.column("error")) == {None}
    assert '{"messages": [{"role": "assistant", "content": "Sent."}]}' in json.dumps(
        case.column("output", "name = 'model'")
    )


@pytest.mark.parametrize("run", ["agent.invoke", "await agent.ainvoke"])
def test_a_pause_before_a_node_is_waiting(case, run):
    case.run(f"""
        agent = forecaster(gpt, checkpointer=InMemorySaver(), interrupt_before=["tools"])
        {run}(asking("Weather in Nice?"), thread("chat-3"))
        {run}(None, thread("chat-3"))
    """)
    assert case.column("status", "parent_id is null") == ["waiting", "ok"]


def test_a_pause_after_a_node_of_a_subgraph_is_waiting(case):
    case.run("""
        inner = StateGraph(MessagesState).add_sequence([("a", lambda _: {}), ("b", lambda _: {})])
        inner = inner.add_edge(START, "a").compile(interrupt_after=["a"])
        outer = StateGraph(MessagesState).add_node("inner", inner).add_edge(START, "inner")
        graph = outer.compile(checkpointer=InMemorySaver())
        graph.invoke(asking("Hello"), thread("chat-5"))
        graph.invoke(None, thread("chat-5"))
    """)
    assert case.rows("kind, status", "parent_id is null") == [["agent", "waiting"], ["agent", "ok"]]
    assert case.column("status", "name in ('a', 'b')") == ["ok", "ok"]


@pytest.mark.parametrize("run", ["graph.invoke", "await graph.ainvoke"])
def test_our_spans_and_a_graphs_nest_both_ways_in_parallel_nodes(case, run):
    case.run(f"""
        import openai, threading
        both = threading.Barrier(2)

        def node(name):
            def work(state):
                both.wait(30)
                with observability.span(f"in {{name}}"):
                    ChatOpenAI(model=f"model of {{name}}").invoke("Hello")
                openai.OpenAI().responses.create(model=f"client of {{name}}", input="Hello")
            return work

        builder = StateGraph(MessagesState)
        for name in "ab":
            builder.add_node(name, node(name)).add_edge(START, name)
        graph = builder.compile(name="graph")
        with observability.span("request"):
            {run}(asking("Hello"))
        with observability.span("later"): ...
    """)
    for name in "ab":
        assert case.ancestors(f"model of {name}") == ["request", "graph", name, f"in {name}"]
        assert case.ancestors(f"client of {name}") == ["request", "graph", name]
    assert case.ancestors("later") == []
    case.assert_tokens_are_those_served()


LABELLED = """
    config = thread("chat-4") | {"tags": ["beta"], "metadata": {"customer": "Ada"}}
    config["configurable"] |= {"search_api_key": "made-up", "db": "postgres://me:made-up@db/x"}
    config["metadata"]["auth_token"] = "made-up"
    forecaster(gpt).invoke(asking("Weather in Nice?"), config)
"""


def test_tags_and_metadata_are_kept_without_keys(case):
    case.run(LABELLED)
    labels = case.rows("attributes -> 'tags', attributes -> 'metadata'", "name != 'lookup'")
    assert labels == [[["beta"], {"customer": "Ada"}]] * 7
    assert case.column("attributes -> 'langgraph_step'", "name in ('model', 'tools')") == [1, 2, 3]
    assert "made-up" not in case.everything_sent()


def test_without_content_tags_are_kept_and_metadata_is_not(shared_collector, model, environment):
    host = Host(environment)
    try:
        host.run("devtools(capture_content=False)")
        host.run(PROGRAM)
        case = Case(host, shared_collector, model)
        case.run(LABELLED)
    finally:
        host.stop()
    assert case.column("attributes -> 'tags'", "parent_id is null") == [["beta"]]
    assert "Ada" not in case.everything_sent()


def test_a_batch_counts_each_call_once(case):
    case.run("""
        import warnings
        from langchain_core.messages import HumanMessage
        warnings.filterwarnings("ignore", "Unexpected type for token usage")  # of absent details
        prompts = [[HumanMessage("Hello")], [HumanMessage("Umbrella?")]]
        gpt.generate(prompts)
        await gpt.agenerate(prompts)
        gpt.batch(prompts)
    """)
    assert sorted(case.rows("input -> 0 ->> 'content', output ->> 'content'")) == (
        [["Hello", ANSWER]] * 3 + [["Umbrella?", "Take one."]] * 3
    )
    case.assert_tokens_are_those_served()


def test_a_reply_from_the_cache_has_no_tokens(case):
    case.run("""
        from langchain_core.caches import InMemoryCache
        cached = ChatOpenAI(model="m", cache=InMemoryCache())
        cached.invoke("Hello"), cached.invoke("Hello")
    """)
    assert case.rows("input -> 0 ->> 'content', output ->> 'content'") == [["Hello", ANSWER]] * 2
    case.assert_tokens_are_those_served()


def test_another_providers_stream_does_not_adopt_its_consumers_work(case):
    case.run("""
        import openai
        from langchain_core.language_models import GenericFakeChatModel
        from langchain_core.messages import AIMessage

        usage = {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9}
        local = GenericFakeChatModel(messages=iter([AIMessage("Hi", usage_metadata=usage), "A B"]))
        local.invoke("Hello")
        chunks = local.stream("Hello")
        next(chunks)
        openai.OpenAI().responses.create(model="m", input="Hello")
        list(chunks)
    """)
    rows = case.rows("parent_id, input -> 0 ->> 'content', output ->> 'content', input_tokens")
    assert rows[:2] == [[None, "Hello", "Hi", 7], [None, "Hello", "A B", None]]
    assert rows[2][:3] == [None, "Hello", ANSWER]


def test_a_cancelled_run_leaves_nothing_running(case):
    case.run("""
        task = asyncio.create_task(forecaster(gpt).ainvoke(asking("Hang")))
        while not any(kind == "llm" and sent for kind, _, sent, _ in running()):
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])
    """)
    assert set(case.column("status")) == {"cancelled"}


def test_a_retriever_in_a_chain_beside_the_applications_own_handler(case):
    theirs = case.run("""
        from langchain_core.callbacks import BaseCallbackHandler
        from langchain_core.documents import Document
        from langchain_core.retrievers import BaseRetriever

        class Notes(BaseRetriever):
            def _get_relevant_documents(self, query):
                return [Document("It rains.", id="n1", metadata={"source": "notes.md"})]

        class Theirs(BaseCallbackHandler):
            def on_retriever_start(self, serialized, query, **_): result.append(query)

        result = []
        (Notes() | len).invoke("rain", {"callbacks": [Theirs()]})
    """)
    assert theirs == ["rain"]
    assert case.rows("input, output", "kind = 'retrieval' or parent_id is null") == [
        ["rain", 1],
        ["rain", [{"id": "n1", "source": "notes.md", "content": "It rains."}]],
    ]


def test_a_misfit_in_the_input_costs_only_the_input(case):
    case.run("""
        from langchain_core.runnables import RunnableLambda
        class Odd:
            role = property(lambda self: 1 / 0)
        odd = {"messages": [Odd()]}
        RunnableLambda(len, name="count").invoke(odd)
    """)
    assert case.rows("name, status, input, output") == [["count", "ok", None, 1]]


def test_the_manuals_example(case):
    case.run_docs("LangChain and LangGraph")
    assert case.rows("status, output", "parent_id is null") == [["ok", ANSWER]]
    case.assert_tokens_are_those_served()


def test_a_function_is_watched_though_the_framework_has_run_a_tool_of_its_name(case):
    case.run("""
        for _ in range(2):
            forecaster(gpt).invoke(asking("Weather in Nice?"))

        def by_hand(tools):
            [call] = gpt.invoke("Weather in Nice?").tool_calls
            tools[call["name"]](**call["args"])

        def plainly():
            def get_weather(city):
                return "sun"
            return get_weather

        by_hand({"get_weather": plainly()})
    """)
    outputs = case.rows("output, inferred", "kind = 'tool'")
    assert outputs == [["rain", False], ["rain", False], ["sun", False]]


def test_only_the_steps_whose_code_is_the_frameworks_are_marked(case):
    case.run("""
        from langchain.agents.middleware import ModelCallLimitMiddleware, before_model
        from langgraph.prebuilt import ToolNode, tools_condition

        class Mine(ModelCallLimitMiddleware):
            pass

        @before_model
        def check(state, runtime):
            return None

        hooks = [ModelCallLimitMiddleware(run_limit=9), Mine(run_limit=9), check]
        agent = forecaster(gpt, middleware=hooks)

        def route(state):
            return "model"

        graph = StateGraph(MessagesState)
        graph.add_node("ask", lambda state: agent.invoke(state))
        graph.add_node("model", lambda state: {})
        graph.add_node("tools", ToolNode([get_weather]))
        graph.add_edge(START, "ask")
        graph.add_conditional_edges("ask", route, ["model"])
        graph.add_conditional_edges("model", tools_condition)
        graph.compile().invoke(asking("Weather in Nice?"))
    """)
    marked = "kind = 'step' and json_exists(attributes, 'framework_step')"
    limit = {f"ModelCallLimitMiddleware.{when}_model" for when in ("before", "after")}
    assert set(case.column("name", marked)) == {"model", "tools", "tools_condition"} | limit
    # The graph's own `model` comes last.
    assert case.column(marked, "name = 'model'") == [True, True, False]
