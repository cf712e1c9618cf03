"""Direct calls through the `openai` and `anthropic` clients."""

import json

import pytest

from tests.client.integrations.scripted import ANSWER, MODEL
from tests.support import wait_for

# The clients are made before the first hook.
PROGRAM = """
    import anthropic, gc, openai

    clients = {False: openai.OpenAI(), True: openai.AsyncOpenAI()}
    claudes = {False: anthropic.Anthropic(), True: anthropic.AsyncAnthropic()}

    def ask(api, prompt, is_async=False, **more):
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        if api == "chat":
            if more.get("stream"):
                more.setdefault("stream_options", {"include_usage": True})
            return clients[is_async].chat.completions.create(model="m", messages=messages, **more)
        if api == "responses":
            return clients[is_async].responses.create(model="m", input=messages, **more)
        return claudes[is_async].messages.create(model="m", max_tokens=9, messages=messages, **more)
"""
HALF = ANSWER[: len(ANSWER) // 2]
each_api = pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])


@each_api
def test_plain_async_and_streamed_calls_give_what_was_served(case, api):
    case.run(f"""
        for prompt in ("Hello", "Send it"):
            ask({api!r}, prompt)
            await ask({api!r}, prompt, True)
            list(ask({api!r}, prompt, stream=True))
            [chunk async for chunk in await ask({api!r}, prompt, True, stream=True)]
    """)
    case.assert_tokens_are_those_served()
    provider = "anthropic" if api == "anthropic" else "openai"
    assert case.rows("kind, status, model, attributes ->> 'provider'", "not inferred") == (
        [["llm", "ok", MODEL, provider]] * 8
    )
    rows = case.rows("input, output, attributes ->> 'finish_reason'", "not inferred")
    hello = [{"role": "user", "content": "Hello"}]
    assert rows[:4] == [[hello, {"role": "assistant", "content": ANSWER}, "stop"]] * 4
    for _, output, reason in rows[4:]:
        [call] = output["tool_calls"]
        assert (reason, call["function"]["name"]) == ("tool_calls", "send_email")
        assert json.loads(call["function"]["arguments"]) == {"to": "team"}


def test_helpers_and_raw_responses_count_once(case):
    case.run("""
        chat = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
        completions, messages = clients[False].chat.completions, claudes[False].messages
        completions.parse(**chat)
        completions.with_raw_response.create(**chat).parse()
        with completions.with_streaming_response.create(**chat) as response:
            response.parse()
        with completions.stream(**chat, stream_options={"include_usage": True}) as stream:
            stream.get_final_completion()
        with messages.stream(**chat, max_tokens=9) as stream:
            stream.get_final_text()
        async with claudes[True].messages.stream(**chat, max_tokens=9) as stream:
            await stream.get_final_text()
        claudes[False].beta.messages.create(**chat, max_tokens=9)
    """)
    assert case.rows("status, output ->> 'content'") == [["ok", ANSWER]] * 7
    case.assert_tokens_are_those_served()


@each_api
def test_a_hanging_call_shows_its_prompt(case, model, api):
    case.start(f"ask({api!r}, 'Hang')")
    assert wait_for(lambda: case.rows("status, input")) == [
        ["running", [{"role": "user", "content": "Hang"}]]
    ]
    model.release.set()
    case.finish()
    assert case.column("status") == ["ok"]


@each_api
def test_a_stream_shows_its_text_so_far(case, model, api):
    case.start(f"list(ask({api!r}, 'Pause', stream=True))")
    wait_for(lambda: case.rows("status, output") == [["running", HALF]])
    model.release.set()
    case.finish()
    assert case.rows("status, output ->> 'content'") == [["ok", ANSWER]]


@each_api
def test_the_caller_gets_the_clients_own_stream_unread_and_unchanged(case, api):
    kind, downloaded, hooked, bare = case.run(f"""
        import re
        def told(stream):
            return re.sub(r"\\d+", "", str([chunk.to_dict() for chunk in stream]))

        stream = ask({api!r}, "Hello", stream=True)
        result = [type(stream).__qualname__, stream.response.num_bytes_downloaded, told(stream)]

        import httpx2
        hook, httpx2.Client.send = httpx2.Client.send, httpx2.Client.send.__wrapped__
        result.append(told(ask({api!r}, "Hello", stream=True)))
        httpx2.Client.send = hook
    """)
    assert (kind, downloaded) == ("Stream", 0)
    assert hooked == bare
    assert case.column("status") == ["ok"]


@each_api
def test_streams_that_do_not_finish(case, api):
    raised = case.run(f"""
        result = []
        for prompt in ("Cut", "Drop", "Overload"):
            try:
                list(ask({api!r}, prompt, stream=True))
            except Exception:
                result.append(prompt)
        with ask({api!r}, "Pause", stream=True) as stream:
            next(stream)
        stream = await ask({api!r}, "Pause", True, stream=True)
        await anext(stream)
        await asyncio.create_task(stream.close())
        ask({api!r}, "Pause", stream=True)
        gc.collect()
    """)
    assert raised == ["Drop", "Overload"]
    assert case.column("status") == ["interrupted", "error", "error", *["cancelled"] * 3]
    assert case.column("output ->> 'content'")[:3] == [HALF] * 3
    assert set(case.column("output_tokens")) == {None}
    assert set(case.column("parent_id")) == {None}


def test_a_cancelled_call(case):
    case.run("""
        task = asyncio.create_task(ask("chat", "Hang", True))
        while not running():
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
    """)
    assert case.column("status") == ["cancelled"]


def test_usage_that_was_not_reported_stays_unknown(case):
    case.run("list(ask('chat', 'Hello', stream=True, stream_options={}))")
    assert case.rows("status, input_tokens, output_tokens") == [["ok", None, None]]


@each_api
def test_a_refusal_is_raised_as_it_came_and_the_key_is_not_sent(case, api):
    raised = case.run(f"""
        try:
            ask({api!r}, "Refuse", extra_headers={{"Authorization": "Bearer " + "made-up-header"}})
        except Exception as error:
            result = [type(error).__name__, "made-up-key" in str(error)]
    """)
    assert raised == ["AuthenticationError", True]
    assert case.rows("status, error like 'AuthenticationError%[redacted]%'") == [["error", True]]
    assert "made-up" not in case.everything_sent()


def test_the_clients_own_retries_are_counted(case):
    case.run("ask('chat', 'Busy'); ask('anthropic', 'Busy')")
    assert case.rows("status, attributes -> 'retries'") == [["ok", 1]] * 2


def test_anthropics_blocks_become_the_one_shape_of_message(case):
    case.run("""
        image = {"type": "base64", "media_type": "image/png", "data": "AAAA"}
        used = ask("anthropic", "Send it")
        ask("anthropic", system=[{"type": "text", "text": "Be brief."}], prompt=[
            {"role": "user", "content": [{"type": "image", "source": image}]},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "Hm.", "signature": "s"}, *used.content]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": used.content[0].id, "content": "done"}]},
        ])
    """)
    [[_, output], [sent, _]] = case.rows("input, output", "not inferred")
    [call] = output["tool_calls"]
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    assert sent == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [image]},
        {"role": "assistant", "content": None, "tool_calls": [call], "reasoning": "Hm."},
        {"role": "tool", "tool_call_id": call["id"], "content": "done"},
    ]


def test_messages_given_as_a_generator_reach_the_model(case):
    answer = case.run("""
        messages = ({"role": "user", "content": text} for text in ["Umbrella?"])
        result = ask("chat", messages).choices[0].message.content
    """)
    assert answer == "Take one."


def test_calls_nest_under_our_spans_and_take_their_instance(case):
    case.run("""
        class Support:
            observability = devtools(name=case)

        async def answer(name):
            with Support().observability.span(name):
                await asyncio.to_thread(ask, "chat", name)

        await asyncio.gather(answer("a"), answer("b"))
    """)
    runs = dict(case.rows("span_id, name", "parent_id is null"))
    calls = case.rows("parent_id, input -> 0 ->> 'content', instance", "kind = 'llm'")
    assert sorted([runs[parent], prompt] for parent, prompt, _ in calls) == [["a", "a"], ["b", "b"]]
    assert {instance for *_, instance in calls} == {f"Support/{case.name}"}


def test_the_manuals_example(case):
    case.run_docs("One line of code", "connecting.md")
    assert case.rows("status, attributes ->> 'provider'") == [["ok", "openai"], ["ok", "anthropic"]]
    case.assert_tokens_are_those_served()
