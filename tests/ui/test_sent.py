"""The inspector shows a model call's own request, and marks what its error points at."""

import json

import pytest
from playwright.sync_api import expect

from tests.support import event, press_copy, span

PNG = "iVBORw0KGgo" + "A" * 61
CACHE = {"cachePoint": {"type": "default"}}
TURNS = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}"} for n in range(300)]
# For each API: a request, an error, what is shown in this order, and what is marked.
CALLS = {
    "anthropic": (
        {
            "system": [
                {"type": "text", "text": "Be brief", "cache_control": {"type": "ephemeral"}}
            ],
            "messages": [
                {
                    "role": "user",
                    "content": [{"type": "image", "source": {"type": "base64", "data": PNG}}],
                },
                {
                    "role": "assistant",
                    "content": [
                        {"type": "thinking", "thinking": "Look it up", "signature": "Eq" * 99},
                        {"type": "text", "text": ""},
                        {
                            "type": "tool_use",
                            "id": "toolu_1",
                            "name": "tide",
                            "input": {"port": "Brest"},
                        },
                    ],
                },
                {
                    "role": "user",
                    "content": [
                        {"type": "text", "text": "Here"},
                        {
                            "type": "tool_result",
                            "tool_use_id": "toolu_1",
                            "content": "6 m",
                            "is_error": True,
                        },
                        {"type": "novel", "depth": 3},
                        None,
                    ],
                },
                *TURNS,
            ],
        },
        "messages.1: `tool_use` ids were found without `tool_result` blocks: toolu_1",
        [
            "Be brief",
            "cache_control",
            "303 messages sent",
            "Show image",
            "Look it up",
            "empty text",
            "Brest",
            "Here",
            "6 m",
            "novel",
            "depth3",
            "null",
            "Show 200 of 270 earlier",
            "Turn 299",
        ],
        "messages[1].content[2]",
    ),
    "responses": (
        {
            "instructions": "Be brief",
            "input": [
                {"role": "user", "content": [{"type": "input_text", "text": " \n"}]},
                {
                    "type": "reasoning",
                    "id": "rs_1",
                    "summary": [],
                    "encrypted_content": "gAAA" * 99,
                },
                {"type": "function_call", "call_id": "call_1", "name": "tide", "arguments": "{}"},
                {"type": "function_call_output", "call_id": "call_1", "output": ""},
                {"type": "item_reference", "id": "msg_1"},
            ],
        },
        "Item 'rs_1' of type 'reasoning' was provided without its required following item.",
        [
            "Be brief",
            "5 items sent",
            "only white space",
            "empty summary",
            "tide",
            "empty text",
            "msg_1",
        ],
        "input[1]",
    ),
    "chat": (
        {
            "messages": [
                {
                    "role": "assistant",
                    "content": None,
                    "reasoning_content": "Hm",
                    "tool_calls": [
                        {
                            "id": "call_1",
                            "type": "function",
                            "function": {"name": "tide", "arguments": ""},
                        },
                    ],
                },
                {"role": "tool", "tool_call_id": "call_1", "content": "6 m"},
            ],
            "functions": [{"name": "old one", "description": "From 2023"}],
        },
        "Invalid 'functions[0].name': string does not match pattern.",
        ["Hm", "tide", 'arguments""', "contentnull", "6 m", "1 tool offered", "From 2023"],
        "functions[0]",
    ),
    "bedrock": (
        {
            "system": [{"text": "Be brief"}, CACHE],
            "messages": [
                {
                    "role": "assistant",
                    "content": [
                        {"reasoningContent": {"reasoningText": {"text": "Hm", "signature": "s"}}},
                        {"toolUse": {"toolUseId": "t_1", "name": "tide", "input": {}}},
                    ],
                },
                {
                    "role": "user",
                    "content": [
                        {"toolResult": {"toolUseId": "t_1", "content": [{"text": ""}]}},
                        CACHE,
                    ],
                },
            ],
            "toolConfig": {"tools": [{"toolSpec": {"name": "tide"}}, CACHE]},
        },
        "The text field at messages.1.content.0.toolResult.content.0 is blank.",
        ["cachePoint", "Hm", "toolUse", "toolResult", "empty text", "cachePoint", "1 tool offered"],
        "messages[1].content[0].toolResult.content[0]",
    ),
    "gemini": (
        {
            "contents": [
                {
                    "role": "model",
                    "parts": [
                        {"thought": True, "text": "Hm"},
                        {
                            "thoughtSignature": "c2ln",
                            "functionCall": {"name": "tide", "args": {"n": 1}},
                        },
                        {},
                    ],
                },
                {"parts": []},
            ],
            "tools": [{"functionDeclarations": [{"name": "tide"}], "googleSearch": {}}],
        },
        "* GenerateContentRequest.contents[0].parts[2].data: required oneof field",
        ["thought", "Hm", "functionCall", "c2ln", "empty parts", "2 tools offered", "googleSearch"],
        "contents[0].parts[2]",
    ),
    "interactions": (
        {
            "input": [
                {"type": "thought", "signature": "c2ln"},
                {
                    "type": "function_result",
                    "call_id": "c_1",
                    "result": [{"type": "text", "text": "6 m"}],
                },
            ]
        },
        "Invalid input[1].result",
        ["thought", "c2ln", "function_result", "6 m"],
        "input[1]",
    ),
    "ollama": (
        {
            "messages": [{"role": "assistant", "thinking": "Hm", "content": "", "images": [PNG]}],
            "think": 3,
        },
        "think: must be a boolean",
        ["Hm", "empty text", "Show image"],
        "think",
    ),
}


def call(name, api, request, error=None, at=0, **more):
    ids = {"spanId": name, "runId": "run", "kind": "llm"}
    start = event("span:start", at, api=api, request=request, attributes={"api": api}, **ids)
    return [start, span(name, at=at, kind="llm", error=error and f"HTTP 400: {error}", **more)]


@pytest.fixture
def select(visit, collector):
    """Shows a span in the inspector, which it returns."""
    pages = []

    def select(name, more=""):
        [seq] = collector.column(f"select first_seq from spans where span_id = '{name}'")
        route = f"tab=runs&run=run&sel=span:{seq}{more.format(seq)}"
        if pages:
            pages[0].goto(f"{collector.url}/#{route}")
        else:
            pages.append(visit(collector, route))
        expect(pages[0].locator("#inspector h2")).to_contain_text(name)
        return pages[0].locator("#inspector")

    return select


def test_each_api_shows_its_own_blocks_and_marks_the_one_at_fault(select, collector):
    for api, (request, error, _, _) in CALLS.items():
        collector.send(*call(api, api, request, error))
    for api, (request, _, texts, place) in CALLS.items():
        inspector = select(api)
        expect(inspector.locator(".pointed .pointer code")).to_have_text([place])
        expect(inspector.locator(".pointer")).to_be_in_viewport()
        rest = "".join(inspector.locator("section").all_text_contents())
        for text in texts:
            assert text in rest, (api, text)
            rest = rest.partition(text)[2]
        copied = json.loads(press_copy(inspector.get_by_role("button", name="Copy as JSON")))
        assert copied == request.get("messages", request.get("input", request.get("contents")))
        expect(inspector.locator(".translation")).to_have_count(0)
    inspector = select("anthropic")
    expect(inspector.locator(".message")).to_have_count(1 + 3 + 30)
    inspector.get_by_role("button", name="Show 200 of 270").click()
    inspector.get_by_role("button", name="Show 70 earlier").click()
    expect(inspector.locator(".message")).to_have_count(1 + 303)


def test_what_is_new_is_found_in_the_request_and_a_translation_says_so(select, collector):
    uses = [{"type": "tool_use", "id": id, "name": "tide", "input": {}} for id in ("t_1", "t_2")]
    results = [{"type": "tool_result", "tool_use_id": one["id"], "content": "6 m"} for one in uses]
    first = [TURNS[0], {"role": "assistant", "content": uses}, {"role": "user", "content": results}]
    collector.send(
        *call("one", "anthropic", {"system": "Be brief", "messages": first}, output=TURNS[1]),
        *call("two", "anthropic", {"system": "Be kind", "messages": first + TURNS[1:3]}, at=9),
        span("reported", at=20, kind="llm", input=TURNS[4:5]),
    )
    inspector = select("two")
    expect(inspector.locator(".message.new .place")).to_have_text(["messages[3]", "messages[4]"])
    expect(inspector).to_contain_text("System prompt · system")
    part = select("two", "&part={}.5").locator("section").first
    expect(part.locator(".place")).to_have_text("messages[2]")
    expect(select("reported").locator(".translation")).to_contain_text("was not recorded")
