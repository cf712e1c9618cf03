"""The same agent on each package shows what the model served."""

import pytest

from tests.client.integrations.scripted import ADVICE, ANSWER

SDKS = ("openai", "anthropic", "genai", "ai", "agents")
CASES = [(name, how) for name in SDKS for how in ("whole", "stream")]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "how"), [*CASES, ("axios", "whole"), ("undici", "whole")])
def test_calls_tokens_tools_and_lines(node, name, how):
    assert node.finish("agent.js", name, how) == f"{ANSWER}\n"
    calls = node.spans("input_tokens, output_tokens, cached_tokens, location", "kind = 'llm'")
    line = node.line_of(f" {name} {how}", "agent.js")
    assert calls == [[*tokens, line] for tokens in node.model.served]
    assert len(calls) == 5

    has_hook = name in ("ai", "agents")
    tools = node.spans("name, status, inferred, input, duration_ms >= 25", "kind = 'tool'")
    assert tools[:2] == [
        ["get_weather", "error", not has_hook, {"city": "Pariss"}, True],
        ["get_weather", "ok", not has_hook, {"city": "Paris"}, True],
    ]
    assert [one[:3] for one in tools[2:]] == [["ask_expert", "ok", not has_hook]]
    # Without a hook, nothing shows that the tool made the sub-agent's call.
    runs = [["ok", "agent/main", ANSWER]] + [["ok", "agent/main", ADVICE]] * (not has_hook)
    assert node.runs("status, instance, output") == runs
    if has_hook:
        [[error, stack]] = node.spans("error, stack", "status = 'error'")
        assert error == "RangeError: No city Pariss"
        assert stack[-1] == f"{node.line_of('throw new Range', 'agent.js')} in get_weather"
        [[expert, output]] = node.spans("span_id, output", "name = 'ask_expert'")
        assert output == ADVICE
        assert node.spans("kind", f"parent_id = '{expert}'") == [["llm"]]


def test_a_retry_stays_in_its_call_and_a_refusal_keeps_no_key(node):
    node.run("""
        await client.chat.completions.create(request("Busy"));
        await client.chat.completions.create(request("Refuse"));
    """, status=1)  # fmt: skip
    assert node.spans("status, attributes -> 'retries', error", "kind = 'llm'") == [
        ["ok", 1, None],
        ["error", None, "HTTP 401: No such key [redacted]"],
    ]
    [[stack]] = node.spans("stack", "kind = 'agent'")
    assert f"{node.line_of('Refuse')} in <anonymous>" in stack
    stored = f"select count(*) from events where contains(payload, '{node.own['OPENAI_API_KEY']}')"
    assert node.collector.column(f"{stored} and starts_with(sender, '{node.launch.id}')") == [0]


def test_a_try_that_timed_out_or_was_not_read_stays_in_its_run(node):
    node.model.reply({"error": {"message": "busy"}}, 503)
    node.run("""
        let response = await post("Hello");
        if (!response.ok) response = await post("Hello");
        await response.json();
        await client.chat.completions.create(request("Hang"), { timeout: 100, maxRetries: 1 }).catch(() => {});
    """)
    assert node.runs("input, status") == [["Hello", "ok"], ["Hang", "cancelled"]]
    calls = node.spans("status, attributes -> 'retries'", "kind = 'llm'")
    assert calls == [["error", None], ["ok", None], ["cancelled", 1]]


def test_bedrock_over_http2(node):
    can_be_seen = node.run("""
        import { connect, createServer } from "node:http2";

        const message = { role: "assistant", content: [{ text: "Yes" }] };
        const reply = { output: { message }, stopReason: "end_turn", usage: { inputTokens: 7, outputTokens: 3 } };
        const server = createServer((_, response) => response.end(JSON.stringify(reply)));
        await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
        const session = connect(`http://127.0.0.1:${server.address().port}`);
        const stream = session.request({ ":method": "POST", ":path": "/model/nova/converse" });
        await stream.end(JSON.stringify({ messages: [{ ...message, role: "user" }] })).toArray();
        session.close();
        server.close();
        process.stdout.write(parseInt(process.versions.node) > 20 ? "yes" : "");
    """)
    assert node.spans("status, model, input_tokens") == [["ok", "nova", 7]] * bool(can_be_seen)


def test_a_stream_shows_while_it_comes(node):
    process = node.start(node.write('await (await post("Pause", { stream: true })).blob();'))
    node.wait_for_spans("status, output", "true", [["running", ANSWER[: len(ANSWER) // 2]]])
    node.model.release.set()
    assert process.wait(60) == 0
    assert node.spans("status, output ->> 'content'") == [["ok", ANSWER]]


@pytest.mark.parametrize("ask", ["create(asked)", "stream(asked).finalChatCompletion()"])
def test_conversations_that_look_the_same_are_kept_apart(node, ask):
    """Each has the same prompt and the same reply, down to the id of the tool's call."""
    node.run("""
        import { createServer } from "node:http";
        import { json } from "node:stream/consumers";
        import { setTimeout as sleep } from "node:timers/promises";

        const server = createServer(async (given, response) => {
          const { messages, stream } = await json(given);
          const call = { index: 0, id: "same", type: "function", function: { name: "look", arguments: "{}" } };
          const said = messages.length > 1 ? { content: "Done" } : { tool_calls: [call] };
          const choice = { index: 0, finish_reason: "stop", [stream ? "delta" : "message"]: { role: "assistant", ...said } };
          const reply = JSON.stringify({ choices: [choice] });
          response.setHeader("content-type", stream ? "text/event-stream" : "application/json");
          response.end(stream ? `data: ${reply}\\n\\ndata: [DONE]\\n\\n` : reply);
        }).listen(0, "127.0.0.1");
        await new Promise((resolve) => server.once("listening", resolve));
        client.baseURL = `http://127.0.0.1:${server.address().port}/v1`;

        await Promise.all([3, 0, 5, 1, 4, 2].map(async (job) => {
          const asked = request("Look", { temperature: job });
          for (;;) {
            const { message } = (await client.chat.completions.ASK).choices[0];
            if (!message.tool_calls?.length) return;
            await sleep(job * 20);
            asked.messages.push(message, { role: "tool", tool_call_id: "same", content: "Seen" });
          }
        }));
        server.close();
    """.replace("ASK", ask))  # fmt: skip
    jobs = {}
    for run, job in node.spans("run_id, attributes -> 'temperature'", "kind = 'llm'"):
        jobs.setdefault(run, []).append(job)
    assert sorted(jobs.values()) == [[job, job] for job in range(6)]
