"""Gemini's Interactions API, the billed requests that we cannot read, and a long wait to retry."""

import pytest

from agents_devtools_protocol.wire.billed import watched_endpoint
from tests.support import wait_for

PROGRAM = """
    import httpx, openai, os, threading, warnings
    from google import genai
    from opentelemetry.sdk.trace import TracerProvider

    warnings.simplefilter("ignore")
    URL, FLASH = os.environ["ANTHROPIC_BASE_URL"], "gemini-2.5-flash"
    retries = {"attempts": 2, "initial_delay": 0.001, "jitter": 0.001}
    gemini = genai.Client(api_key="none", http_options={"base_url": URL, "retry_options": retries})
    client = openai.OpenAI()
    HELLO = [{"role": "user", "content": "Hello"}]
"""
USAGE = {"total_input_tokens": 10, "total_output_tokens": 2, "total_thought_tokens": 30}
USAGE |= {"total_tokens": 42, "input_tokens_by_modality": [{"modality": "text", "tokens": 10}]}
COST = (10 * 0.3 + 32 * 2.5) / 1e6


def interaction(*steps, status="completed", id="i1", **more):
    head = {"id": id, "status": status, "model": "gemini-2.5-flash"}
    return head | {"steps": list(steps), "usage": USAGE} | more


def said(text):
    return {"type": "model_output", "content": [{"type": "text", "text": text}]}


def streamed(status, *steps):
    """Each step is its start and its deltas."""
    begun = {"id": "i1", "status": "in_progress", "model": "gemini-2.5-flash"}
    events = [{"event_type": "interaction.created", "interaction": begun}]
    for index, (start, *deltas) in enumerate(steps):
        events.append({"event_type": "step.start", "index": index, "step": start})
        events += [{"event_type": "step.delta", "index": index, "delta": one} for one in deltas]
        events.append({"event_type": "step.stop", "index": index})
    ended = {"id": "i1", "status": status, "usage": USAGE}
    return events + [{"event_type": "interaction.completed", "interaction": ended}] * bool(status)


def test_an_interaction_is_read_alike_whole_and_streamed(case, model):
    thought = {"type": "text", "text": "Look it up."}
    search = {"type": "google_search_call", "id": "s", "arguments": {"queries": ["rain"]}}
    found = {"type": "google_search_result", "call_id": "s", "result": []}
    call = {"type": "function_call", "id": "c", "name": "tide", "arguments": {"day": 3}}
    model.reply({"error": {"code": 503, "message": "busy"}}, 503)
    steps = {"type": "thought", "summary": [thought]}, search, found, said("Hi there."), call
    model.reply(interaction(*steps, status="requires_action"))
    pieces = [{"type": "arguments_delta", "arguments": one} for one in ('{"day"', ":3}")]
    model.reply(
        streamed(
            "requires_action",
            [{"type": "thought"}, {"type": "thought_summary", "content": thought}],
            [
                search | {"arguments": {}},
                {"type": search["type"], "arguments": search["arguments"]},
            ],
            [found],
            [
                {"type": "model_output"},
                *({"type": "text", "text": one} for one in ("Hi ", "there.")),
            ],
            [call | {"arguments": {}}, *pieces],
        )
    )
    case.run("""
        asked = {"model": FLASH, "input": "Hello", "system_instruction": "Be brief."}
        gemini.interactions.create(**asked)
        [_ async for _ in await gemini.aio.interactions.create(**asked, stream=True)]
    """)
    columns = "status, input, output, input_tokens, output_tokens, cost_usd"
    whole, stream = case.rows(columns, "kind = 'llm'")
    sent = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
    assert whole == stream
    assert whole[:2] + whole[3:] == ["ok", sent, 10, 32, COST]
    assert whole[2] == {
        "role": "assistant",
        "content": "Hi there.",
        "reasoning": "Look it up.",
        "tool_calls": [
            {"id": "c", "type": "function", "function": {"name": "tide", "arguments": '{"day":3}'}}
        ],
        "hosted_tools": [{"name": "google_search", "input": search["arguments"], "output": []}],
    }
    assert case.column("attributes -> 'retries'", "kind = 'llm'") == [1, None]


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_loop_of_interactions_is_one_run_with_its_tool(case, model, is_stored):
    call = {"type": "function_call", "id": f"c{is_stored}", "name": "tide", "arguments": {"day": 3}}
    model.reply(interaction(said("Wait."), call, status="requires_action", id=case.name))
    model.reply(interaction(said("High."), id="i2"))
    case.run(f"""
        def turn(tools):
            history = [{{"type": "user_input", "content": [{{"type": "text", "text": "Tide?"}}]}}]
            first = gemini.interactions.create(model=FLASH, input=history)
            call = first.steps[-1]
            result = tools[call.name](**call.arguments)
            new = [{{"type": "function_result", "call_id": call.id, "result": result}}]
            if {is_stored}:
                gemini.interactions.create(model=FLASH, input=new, previous_interaction_id=first.id)
            else:
                gemini.interactions.create(model=FLASH, input=history + first.steps + new)
        turn({{"tide": lambda day: "high"}})
    """)
    assert case.rows("status, input, output", view="runs") == [["ok", "Tide?", "High."]]
    assert case.rows("name, output, inferred", "kind = 'tool'") == [["tide", "high", False]]


def test_how_an_interaction_ends(case, model):
    model.reply(interaction(status="failed", errors=[{"message": "full"}]))
    model.reply(interaction(said("Half"), status="incomplete"))
    model.reply(interaction(status="budget_exceeded"))
    model.reply(streamed(None, [said("Half")]))
    model.reply({"id": "far", "status": "in_progress"})
    model.reply(interaction({"type": "user_input", "content": []}, said("Found."), id="far"))
    case.run("""
        for _ in range(3):
            gemini.interactions.create(model=FLASH, input="Hello")
        list(gemini.interactions.create(model=FLASH, input="Hello", stream=True))
        gemini.interactions.create(agent="deep-research", input="Hello", background=True)
    """)
    columns = "status, left(error, 27), attributes ->> 'finish_reason'"
    assert case.rows(columns, "kind = 'llm'") == [
        ["error", "full", "error"],
        ["ok", None, "length"],
        ["error", "The interaction was stopped", "budget_exceeded"],
        ["interrupted", "The stream ended early", None],
        ["running", None, None],
    ]
    case.run("gemini.interactions.get('far')")
    assert case.rows("status, output ->> 'content'", "name = 'deep-research'") == [["ok", "Found."]]


def test_a_billed_request_that_is_not_read_makes_the_cost_a_lower_bound(case, model):
    model.reply(interaction(said("Hi.")))
    model.reply({"data": [{"b64_json": "AAAA"}]})
    model.reply({"text": "Hello"})
    model.reply({"message": "no such model"}, 404)
    model.reply({})
    case.run("""
        with observability.span("run"):
            gemini.interactions.create(model=FLASH, input="Hello")
            client.images.generate(model="gpt-image-1", prompt="A cat")
            client.audio.transcriptions.create(model="whisper-1", file=("a.wav", b"RIFF"))
            httpx.post(f"{URL}/v2/chat", json={"model": "command-a", "messages": HELLO})
            httpx.post(f"{URL}/v2/chat", json={"room": 7, "message": "Hello"})
    """)
    assert case.rows(
        "name, status, error, input ->> 'prompt'", "json_exists(attributes, 'unread')"
    ) == [
        ["gpt-image-1", "ok", None, "A cat"],
        ["audio/transcriptions", "ok", None, None],
        ["command-a", "error", "HTTP 404: no such model", None],
    ]
    assert case.rows("cost_usd, unpriced >= 2", view="runs") == [[COST, True]]
    assert "AAAA" not in case.everything_sent()


def test_a_request_that_is_not_read_gives_way_to_a_span_that_says_more(case, model):
    for _ in range(2):
        model.reply({})
    case.run("""
        def ask():
            httpx.post(f"{URL}/v2/chat", json={"model": "command-a", "messages": HELLO})
        with observability.span("ours", kind="llm") as call:
            ask()
            call.set(input_tokens=5)
        tracer = TracerProvider().get_tracer("app")
        with observability.span("run"), tracer.start_as_current_span("theirs") as call:
            ask()
            call.set_attributes({"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 6})
    """)
    assert case.rows("name, input_tokens", "kind = 'llm'") == [["ours", 5], ["theirs", 6]]


@pytest.mark.parametrize(
    ("url", "members", "api"),
    [
        ("https://api.mistral.ai/v1/agents/completions", "agent_id messages", "chat"),
        ("http://localhost/v1/conversations", "model inputs", "unread"),
        ("https://api.mistral.ai/v1/conversations/c1", "inputs", "unread"),
        ("https://api.openai.com/v1/conversations", "items", None),
        ("https://api.openai.com/v1/not-yet-invented", "", "unread"),
        ("https://example.com/v1/not-yet-invented", "model", None),
        ("https://api.openai.com/v1/files", "", None),
        ("https://api.openai.com/v1/traces/ingest", "data", None),
        ("https://api.openai.com/v1/responses/input_tokens", "model input", None),
        ("https://api.openai.com/v1/responses/r1/cancel", "", None),
        ("https://api.openai.com/v1/threads/t1/messages", "role content", None),
        ("https://api.openai.com/v1/threads/t1/runs", "assistant_id", "unread"),
        ("https://api.anthropic.com/v1/messages/count_tokens", "model messages", None),
        ("https://api.anthropic.com/v1/messages/batches", "requests", "unread"),
        ("https://api.cohere.com/v1/chat", "message", "unread"),
        ("http://localhost/v2/rerank", "query documents", "unread"),
        ("http://localhost/v1beta/models/imagen-4:predict", "instances", "unread"),
        ("http://localhost/v1beta/models/gemini-2.5-pro:countTokens", "contents", None),
        ("http://localhost/model/amazon.nova-canvas-v1/invoke", "taskType", "unread"),
        ("http://localhost/model/amazon.nova-2-embeddings-v1/invoke", "taskType", "embeddings"),
        ("https://discord.example/interactions", "type token", None),
    ],
)
def test_what_a_provider_may_bill(url, members, api):
    endpoint = watched_endpoint("POST", url)
    assert (endpoint and endpoint.api_for(members.split())) == api


def test_a_failed_attempt_is_shown_while_the_sdk_waits(case, model):
    model.reply({"error": {"message": "slow down"}}, 429, **{"Retry-After-Ms": "40000"})
    case.run("""
        asked = openai.AsyncOpenAI().chat.completions.create(model="m", messages=HELLO)
        waiting = asyncio.ensure_future(asked)
    """)

    def incidents():
        case.run("await asyncio.sleep(0.01)")
        return case.rows("status, attempts, reason", view="incidents")

    assert wait_for(incidents) == [["active", 1, "HTTP 429: slow down"]]
    assert case.rows("status, attributes ->> 'failed_attempt'") == [
        ["running", "HTTP 429: slow down"]
    ]
    case.run("waiting.cancel(); await asyncio.wait([waiting])")
    assert case.column("status", view="incidents") == ["skipped"]


def test_a_failure_that_is_never_retried_is_no_incident(case, model):
    model.reply({"error": {"message": "slow down"}}, 429)
    case.run("""
        try:
            client.with_options(max_retries=0).chat.completions.create(model="m", messages=HELLO)
        except openai.RateLimitError: ...
    """)
    assert case.column("status") == ["error"]
    assert case.column("status", view="incidents") == []


def test_a_model_call_over_grpc_is_shown_with_no_outcome(case):
    answers = case.run("""
        import grpc, types
        from concurrent.futures import ThreadPoolExecutor

        class Echo(grpc.GenericRpcHandler):
            def service(self, details):
                return grpc.unary_unary_rpc_method_handler(lambda request, _: request)

        server = grpc.server(ThreadPoolExecutor(1), [Echo()])
        place = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        asked, as_bytes = types.SimpleNamespace(model="grok-4"), lambda _: b"x"
        with grpc.insecure_channel(place) as channel:
            result = [
                channel.unary_unary(method, as_bytes, len)(asked)
                for method in ("/xai_api.Chat/GetCompletion", "/shop.Orders/Find")
            ]
        async with grpc.aio.insecure_channel(place) as channel:
            method = "/google.cloud.aiplatform.v1.PredictionService/StreamGenerateContent"
            result += [one async for one in channel.unary_stream(method, as_bytes, len)(7)]
        server.stop(grace=30).wait()  # or gRPC may log that it cancelled a connection
    """)
    assert answers == [1, 1, 1]
    assert case.rows("kind, name, status, attributes ->> 'api'") == [
        ["llm", "grok-4", "unknown", "unread"],
        ["llm", "StreamGenerateContent", "unknown", "unread"],
    ]


@pytest.mark.slow
def test_a_retry_that_comes_after_the_sdk_gave_up_counts_each_attempt_once(case, model):
    model.reply({"error": {"message": "slow down"}}, 429)
    case.run("""
        chat = client.with_options(max_retries=0).chat.completions
        try:
            chat.create(model="m", messages=HELLO)
        except openai.RateLimitError:
            chat.create(model="m", messages=HELLO, extra_headers={"x-stainless-retry-count": "1"})
    """)
    columns = "status, attempts, [one.step for one in steps]"
    steps = ["attempt", "detected", "attempt", "completed"]
    assert case.rows(columns, view="incidents") == [["completed", 2, steps]]
