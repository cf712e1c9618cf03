"""Each provider's format, through the same code that the client and the tap use."""

import json

import msgspec
import pytest

from agents_devtools_protocol.wire.asked import AskedTools
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.call import WireCall
from agents_devtools_protocol.wire.endpoints import endpoint_of

ASKED = {"model": "m", "messages": [], "input": [], "contents": []}
BUILT_IN = {"computer"}  # tools that have only a type
PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1/models/gemini-3-pro:generateContent",
    "bedrock": "/model/m/converse",
    "ollama": "/api/chat",
}


def told(api, reply, request=None, size=7, is_well_formed=True):
    """The payloads of a call's start, its end and its hosted tools. A list is a stream."""
    events = []

    def report(kind, payload, now):
        if kind != "span:delta":
            events.append(json.loads(msgspec.json.encode(payload)))

    endpoint = endpoint_of("POST", f"https://example.test{PATHS[api]}")
    call = WireCall(endpoint, {"spanId": "s", "runId": "r"}, report, True, str)
    call.send(json.dumps(ASKED | (request or {})).encode(), 0, with_input=True)
    call.answer(Head(200, ""))
    frames = [f"data: {json.dumps(one)}\n\n" for one in reply] if isinstance(reply, list) else None
    body = (json.dumps(reply) if frames is None else "".join(frames)).encode()
    call.feed([(1, body[start : start + size]) for start in range(0, len(body), size)])
    call.attempted(2, True)
    call.end(2, {})
    # The quick reader, which arms tools, must find the calls that the whole one does.
    quick = AskedTools(Head(200, ""))
    chunks = [body[:20], *(body[start : start + size] for start in range(20, len(body), size))]
    asked = [one for chunk in chunks for one in quick.feed(chunk)] + quick.finish()
    calls = (events[1].get("output") or {}).get("tool_calls", ())
    named = {one["function"]["name"] for one in calls}
    if is_well_formed:
        assert {name for _, name in asked} <= named
        assert named - {name for _, name in asked} <= BUILT_IN
    return events


def test_chunks_that_come_together_are_one_delta_but_the_first_keeps_its_time():
    events = []
    endpoint = endpoint_of("POST", f"https://example.test{PATHS['chat']}")
    call = WireCall(
        endpoint, {"spanId": "s", "runId": "r"}, lambda *one: events.append(one), True, str
    )
    call.send(json.dumps(ASKED).encode(), 0)
    call.answer(Head(200, ""))
    frame = b'data: {"choices": [{"delta": {"content": "%b"}}]}\n\n'
    chunks = list(enumerate([frame % text for text in (b"", b"a", b"b", b"c", b"d", b"e")], 1))
    call.feed(chunks[:4])
    call.feed([*chunks[4:], (7, b"data: [DONE]\n\n")])
    assert [(said["text"], at) for _, said, at in events[1:-1]] == [("a", 2), ("bc", 4), ("de", 7)]
    assert events[-1][1]["firstTokenMs"] == 2


def calls_in(message):
    return [
        (one["function"]["name"], one["function"]["arguments"]) for one in message["tool_calls"]
    ]


def chat(**message):
    return {"choices": [{"message": message, "finish_reason": "stop"}]}


def blocks(*content):
    return {"content": content, "stop_reason": "end_turn"}


def parts(*given, **more):
    return {"candidates": [{"content": {"parts": given}, "finishReason": "STOP"} | more]}


ODD = {"type": "hologram", "beams": 3}


@pytest.mark.parametrize(
    ("api", "reply", "message"),
    [
        ("chat", chat(content="A", reasoning_content="Hm"), {"content": "A", "reasoning": "Hm"}),
        ("chat", chat(reasoning_details=[{"summary": "Hm"}]), {"reasoning": "Hm"}),
        ("chat", chat(reasoning_details=[{"data": "x"}]), {"hidden_reasoning": True}),
        (
            "chat",
            chat(content=[{"type": "thinking", "thinking": [{"text": "Hm"}]}]),
            {"reasoning": "Hm"},
        ),
        ("chat", chat(refusal="No"), {"content": "No", "refusal": "No"}),
        (
            "chat",
            chat(audio={"id": "a", "transcript": "Hi"}),
            {"content": "Hi", "audio": {"id": "a"}},
        ),
        ("chat", chat(content="A", novelty=1), {"content": "A", "novelty": 1}),
        (
            "chat",
            {"choices": [{"text": "A"}, {"text": "B"}]},
            {"content": "A", "other_choices": [{"role": "assistant", "content": "B"}]},
        ),
        (
            "responses",
            {"output": [{"type": "reasoning", "summary": []}, ODD]},
            {"content": [ODD], "hidden_reasoning": True},
        ),
        (
            "anthropic",
            blocks({"type": "redacted_thinking"}, ODD),
            {"content": [ODD], "hidden_reasoning": True},
        ),
        (
            "anthropic",
            blocks(
                {"type": "text", "text": "It is "},
                {"type": "text", "text": "so.", "citations": [ODD]},
            ),
            {"content": "It is so.", "citations": [ODD]},
        ),
        (
            "gemini",
            parts({"text": "Hm", "thought": True}, {"beams": 3}),
            {"reasoning": "Hm", "content": [{"type": "unknown", "beams": 3}]},
        ),
        (
            "bedrock",
            {"output": {"message": {"content": [{"beams": 3}]}}},
            {"content": [{"type": "beams", "beams": 3}]},
        ),
        (
            "ollama",
            {"response": "A", "thinking": "Hm", "done": True},
            {"content": "A", "reasoning": "Hm"},
        ),
    ],
)
def test_no_part_of_a_reply_is_dropped(api, reply, message):
    assert told(api, reply)[1]["output"] == {"role": "assistant", "content": None} | message


def delta(name=None, arguments="", **more):
    function = {"name": name, "arguments": arguments}
    return {"choices": [{"delta": {"tool_calls": [more | {"function": function}]}}]}


@pytest.mark.parametrize(
    "deltas",
    [
        [
            delta("a", "{", id="1", index=0),
            delta("b", "{", id="2", index=1),
            delta(None, "}", index=0),
            delta(None, "}", index=1),
        ],
        [delta("a", "{}", id="1"), delta("b", "{", id="2"), delta(None, "}")],
        [
            delta("a", "{}", id="1", index=0),
            delta("b", "{", id="2", index=0),
            delta(None, "}", index=0),
        ],
        [delta("a", "{}", index=0), delta("b", "{}", index=0)],
        [
            delta("a", "{", id="1", index=0),
            delta("a", "}", id="1", index=0),
            delta("b", "{}", id="1", index=0),
        ],
    ],
    ids=["interleaved", "no index", "one index", "no id", "repeated names"],
)
def test_streamed_tool_calls_stay_apart(deltas):
    assert calls_in(told("chat", deltas)[1]["output"]) == [("a", "{}"), ("b", "{}")]


@pytest.mark.parametrize(
    ("api", "reply", "call"),
    [
        ("chat", chat(function_call={"name": "a", "arguments": "{}"}), ("a", "{}")),
        ("chat", chat(tool_calls=[{"custom": {"name": "a", "input": "go"}}]), ("a", "go")),
        (
            "responses",
            {"output": [{"type": "computer_call", "call_id": "c", "action": {"x": 1}}]},
            ("computer", '{"x":1}'),
        ),
        ("gemini", parts({"functionCall": {"name": "a"}}), ("a", "{}")),
    ],
)
def test_every_form_of_tool_call(api, reply, call):
    assert calls_in(told(api, reply)[1]["output"]) == [call]


@pytest.mark.parametrize(
    ("api", "reply", "tool"),
    [
        (
            "anthropic",
            blocks(
                {
                    "type": "server_tool_use",
                    "id": "s",
                    "name": "web_search",
                    "input": {"query": "q"},
                },
                {
                    "type": "web_search_tool_result",
                    "tool_use_id": "s",
                    "content": {"error_code": "unavailable"},
                },
            ),
            ["web_search", {"query": "q"}, "unavailable"],
        ),
        (
            "anthropic",
            blocks(
                {"type": "mcp_tool_use", "id": "s", "name": "book", "input": {}},
                {
                    "type": "mcp_tool_result",
                    "tool_use_id": "s",
                    "is_error": True,
                    "content": [{"text": "full"}],
                },
            ),
            ["book", {}, "full"],
        ),
        (
            "responses",
            {
                "output": [
                    {
                        "type": "mcp_call",
                        "id": "p",
                        "name": "book",
                        "arguments": "{}",
                        "error": "full",
                    }
                ]
            },
            ["book", {}, "full"],
        ),
        (
            "gemini",
            parts(
                {"executableCode": {"code": "1/0"}},
                {"codeExecutionResult": {"outcome": "OUTCOME_FAILED", "output": "Zero"}},
            ),
            ["code_execution", {"code": "1/0"}, "Zero"],
        ),
        (
            "gemini",
            parts({"text": "A"}, groundingMetadata={"webSearchQueries": ["q"]}),
            ["google_search", {"queries": ["q"]}, None],
        ),
    ],
)
def test_a_tool_that_the_provider_ran_is_a_span(api, reply, tool):
    _, _, hosted = told(api, reply)
    assert [hosted.get(key) for key in ("parentId", "name", "input", "error")] == ["s", *tool]


IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
DOCUMENT = {"type": "document", "source": {"type": "text", "data": "Terms"}}
PNG = {"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}}


@pytest.mark.parametrize(
    ("api", "body", "messages"),
    [
        (
            "anthropic",
            {
                "messages": [
                    {
                        "role": "user",
                        "content": [
                            {
                                "type": "tool_result",
                                "tool_use_id": "t",
                                "is_error": True,
                                "content": [PNG],
                            },
                            DOCUMENT,
                        ],
                    }
                ]
            },
            [
                {"role": "tool", "tool_call_id": "t", "is_error": True, "content": [IMAGE]},
                {"role": "user", "content": [DOCUMENT]},
            ],
        ),
        (
            "gemini",
            {
                "system_instruction": {"parts": {"text": "Be brief."}},
                "contents": [
                    {"parts": [{"inline_data": {"mime_type": "image/png", "data": "AAAA"}}]},
                    {
                        "role": "user",
                        "parts": [{"functionResponse": {"name": "a", "response": {"error": "no"}}}],
                    },
                ],
            },
            [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": [IMAGE]},
                {
                    "role": "tool",
                    "tool_call_id": None,
                    "name": "a",
                    "is_error": True,
                    "content": '{"error":"no"}',
                },
            ],
        ),
        (
            "bedrock",
            {
                "messages": [
                    {
                        "role": "user",
                        "content": [
                            {
                                "toolResult": {
                                    "toolUseId": "t",
                                    "status": "error",
                                    "content": [{"json": {"a": 1}}],
                                }
                            },
                            {"cachePoint": {}},
                        ],
                    }
                ]
            },
            [{"role": "tool", "tool_call_id": "t", "is_error": True, "content": '{"a":1}'}],
        ),
        (
            "ollama",
            {"messages": [{"role": "user", "images": ["AAAA"]}]},
            [{"role": "user", "content": [IMAGE]}],
        ),
    ],
)
def test_a_request_becomes_messages_and_stays_whole(api, body, messages):
    start = told(api, {}, body)[0]
    assert (start["input"], start["request"]) == (messages, ASKED | body)


@pytest.mark.parametrize("api", PATHS)
@pytest.mark.parametrize(
    "reply",
    [
        {},
        "text",
        {"choices": 1, "content": 1, "output": 1, "usage": "x"},
        [{"choices": [1], "candidates": [1], "type": "content_block_start"}],
    ],
)
def test_a_foreign_reply_still_ends_its_span(api, reply):
    end = told(api, reply)[1]
    assert "output" not in end
    assert "unread" in end["attributes"] or end["status"] == "interrupted"


def ended(path, request, body, is_whole=True):
    events = {}
    endpoint = endpoint_of("POST", f"https://example.test{path}")
    report = lambda kind, payload, now: events.update(payload)  # noqa: E731
    call = WireCall(endpoint, {"spanId": "s", "runId": "r"}, report, True, str)
    call.send(json.dumps(request).encode(), 0)
    call.answer(Head(200, ""))
    call.feed([(1, body.encode() if isinstance(body, str) else json.dumps(body).encode())])
    call.attempted(2, is_whole)
    call.end(2, {})
    return json.loads(msgspec.json.encode(events))


@pytest.mark.parametrize(
    ("api", "ending"),
    [
        ("gemini", '{\n  "error": {\n    "code": 503, "message": "overloaded"\n  }\n}\n'),
        ("chat", 'error: {"code": 500, "message": "overloaded"}\n\ndata: [DONE]\n\n'),
    ],
)
def test_an_error_that_is_no_proper_frame_fails_the_call(api, ending):
    call = ended(PATHS[api], ASKED, 'data: {"id": "1"}\n\n' + ending, is_whole=False)
    assert (call["status"], "overloaded" in call["error"]) == ("error", True)


@pytest.mark.parametrize(
    ("path", "body", "api"),
    [
        ("/v1/responses", {"prompt": {"id": "stored"}}, "responses"),
        ("/model/openai.gpt-oss-120b-1:0/invoke", {"messages": []}, "chat"),
        ("/model/us.amazon.nova-pro-v1:0/invoke", {"messages": []}, "bedrock"),
        ("/model/meta.llama3-8b-instruct-v1:0/invoke", {"prompt": "Hi"}, "chat"),
        ("/model/amazon.titan-text-express-v1/invoke", {"inputText": "Hi"}, "chat"),
        ("/model/my-own/invoke", {"inputText": "Hi", "textGenerationConfig": {}}, "chat"),
        ("/model/amazon.titan-embed-text-v2:0/invoke", {"inputText": "Hi"}, "embeddings"),
        ("/surveys/7/responses", {"prompt": "How was it?"}, None),
    ],
)
def test_rarer_requests_are_calls(path, body, api):
    assert ended(path, body, {}).get("api") == api


METRICS = {"amazon-bedrock-invocationMetrics": {"inputTokenCount": 9, "outputTokenCount": 2}}


@pytest.mark.parametrize(
    "reply",
    [
        {"generation": "Hi", "stop_reason": "stop", "prompt_token_count": 9}
        | {"generation_token_count": 2},
        [
            {"generation": "H", "prompt_token_count": 9},
            {"generation": "i", "stop_reason": "stop"} | METRICS,
        ],
        [
            {"outputs": [{"text": "H"}]},
            {"outputs": [{"text": "i", "stop_reason": "stop"}]} | METRICS,
        ],
        {
            "inputTextTokenCount": 9,
            "results": [{"tokenCount": 2, "outputText": "Hi", "completionReason": "FINISH"}],
        },
        [{"outputText": "H"}, {"outputText": "i", "completionReason": "FINISH"} | METRICS],
    ],
)
def test_llama_mistral_and_titan_on_bedrock(reply):
    end = told("chat", reply)[1]
    assert [end[key] for key in ("status", "inputTokens", "outputTokens")] == ["ok", 9, 2]
    assert end["output"]["content"] == "Hi"


@pytest.mark.parametrize(("status", "lost"), [(None, 1), (200, 1), (429, None)])
def test_an_attempt_that_was_not_refused_may_have_been_billed(status, lost):
    told = {}
    endpoint = endpoint_of("POST", "https://example.test/v1/chat/completions")
    call = WireCall(
        endpoint, {"spanId": "s", "runId": "r"}, lambda *one: told.update(one[1]), True, str
    )
    call.send(json.dumps(ASKED).encode(), 0)
    if status:
        call.answer(Head(status, ""))
    call.attempted(1, False, "ReadTimeout")
    call.send(json.dumps(ASKED).encode(), 2)
    call.end(3, {})
    assert told["attributes"].get("unreported_attempts") == lost


def test_a_first_token_past_the_end_is_unknown():
    ends = []
    endpoint = endpoint_of("POST", "https://example.test/v1/chat/completions")
    call = WireCall(
        endpoint, {"spanId": "s", "runId": "r"}, lambda *one: ends.append(one[1]), True, str
    )
    call.send(json.dumps(ASKED).encode(), 0)
    call.answer(Head(200, "text/event-stream"))
    call.feed([(500, b'data: {"choices": [{"delta": {"content": "Hi"}}]}\n\n')])
    call.end(100, {})
    assert (ends[-1]["durationMs"], ends[-1].get("firstTokenMs")) == (100, None)


def test_bedrocks_name_for_a_model_stands_since_the_price_goes_by_it():
    model, asked = "global.anthropic.claude-sonnet-4-6", {"anthropic_version": "1", "messages": []}
    reply = blocks() | {"model": "claude-sonnet-4-6"}
    assert ended(f"/model/{model}/invoke", asked, reply)["model"] == model


def test_a_bill_that_the_reply_leaves_open_is_marked():
    marker = {"type": "text", "text": "", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    usage = {"input_tokens": 5, "cache_creation_input_tokens": 9, "output_tokens": 1}
    call = ended(PATHS["anthropic"], ASKED | {"system": [marker]}, blocks() | {"usage": usage})
    assert call["attributes"]["other_usage"] == ["unreported_cache_lifetime"]
    start = {"type": "message_start", "message": {"usage": usage}}
    call = ended(PATHS["anthropic"], ASKED, f"data: {json.dumps(start)}\n\n", is_whole=False)
    assert call["attributes"]["other_usage"] == ["unreported_output"]


@pytest.mark.parametrize("api", PATHS)
def test_a_request_past_the_limit_loses_its_middle(api, monkeypatch):
    monkeypatch.setattr("agents_devtools_protocol.limits.REQUEST_BYTES", 10_000)
    texts = [f"{number:0100}" for number in range(200)]
    key = "parts" if api == "gemini" else "content"
    as_parts = api in ("gemini", "bedrock")
    turns = [{"role": "user", key: [{"text": text}] if as_parts else text} for text in texts]
    name = {"responses": "input", "gemini": "contents"}.get(api, "messages")
    kept = [one["content"] for one in told(api, {}, {name: turns})[0]["input"]]
    assert kept[:3] == [*texts[:2], f"…(truncated) {201 - len(kept)} messages are left out"]
    assert kept[3:] == texts[3 - len(kept) :] != []
