"""What a provider's error points at, and the headers that are kept with a call."""

import json

import pytest

from agents_devtools_protocol.messages import omitted
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.headers import header_attributes
from agents_devtools_protocol.wire.pointers import path_text, pointed_at
from agents_devtools_protocol.wire.reply import Reply

TEXT = {"type": "text", "text": ""}
CACHE = {"cachePoint": {"type": "default"}}
REQUESTS = {
    "anthropic": {
        "system": [TEXT],
        "thinking": {"budget_tokens": 1},
        "messages": [
            {"role": "user", "content": "Tide?"},
            {"role": "assistant", "content": [TEXT, {"type": "tool_use", "id": "toolu_1"}]},
            {"role": "user", "content": [
                TEXT, {"type": "tool_result", "tool_use_id": "toolu_1", "content": [TEXT, TEXT]},
            ]},
        ],
        "tools": [{"name": "tide"}],
    },
    "chat": {
        "temperature": 9,
        "messages": [
            {"role": "system", "content": "Be brief"},
            {"role": "assistant", "tool_calls": [
                {"id": "call_1"}, {"id": "call_12"}, {"id": "to"},
            ]},
            {"role": "tool", "tool_call_id": "call_1", "content": [TEXT]},
            {"role": "user", "content": None},
        ],
        "tools": [{"type": "function", "function": {"name": "tide"}}],
        "functions": [{"name": "a"}, {"name": "b"}],
    },
    "responses": {"input": [
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {"type": "function_call", "id": "fc_1", "call_id": "call_1"},
        {"role": "user", "content": [TEXT, TEXT]},
    ]},
    "gemini": {
        "generationConfig": {},
        "systemInstruction": {"parts": [{"text": ""}]},
        "contents": [
            {"parts": []},
            {"role": "model", "parts": [{"text": ""}, {"functionCall": {"name": "tide"}}]},
        ],
        "tools": [{"functionDeclarations": [{"name": "a"}, {"name": "b", "parameters": {}}]}],
    },
    "bedrock": {
        "messages": [
            {"role": "user", "content": [{"text": "Tide?"}, CACHE, {"text": ""}]},
            {"role": "assistant", "content": [{"toolUse": {"toolUseId": "tooluse_a-1"}}]},
            {"role": "user", "content": [{"text": "Well?"}]},
        ],
        "toolConfig": {"tools": [{"toolSpec": {"name": "a"}}, CACHE, {"toolSpec": {"name": "b"}}]},
    },
}  # fmt: skip
FROM_CLAUDE = "The model returned the following errors: "
CASES = [
    ("anthropic", "messages.1.content.0.text: must be non-empty", "messages[1].content[0]"),
    ("anthropic", "messages.0.content.0.text: bad", "messages[0].content"),
    ("anthropic", "messages.1: `tool_use` ids were found without `tool_result` blocks immediately "
     "after: toolu_1. Each must have one.", "messages[1].content[1]"),
    ("anthropic", "messages.2.content.1: unexpected `tool_use_id` found in `tool_result` blocks: "
     "toolu_1.", "messages[2].content[1]"),
    ("anthropic", "messages.2.content.1.tool_result.content.1.text.text: Field required",
     "messages[2].content[1].content[1]"),
    ("anthropic", "messages.0: ids without results: toolu_1",
     "messages[1].content[1] messages[2].content[1]"),
    ("anthropic", "tools.0.custom.name: String should match pattern", "tools[0]"),
    ("anthropic", "system.0: cache_control cannot be set for empty text blocks", "system[0]"),
    ("anthropic", "thinking.enabled.budget_tokens: Input should be greater", "thinking"),
    ("anthropic", "messages: text content blocks must be non-empty", ""),
    ("anthropic", "messages.1.content.7: `thinking` blocks cannot be modified", ""),
    ("anthropic", "Invalid 'messages[1].content'", ""),
    ("anthropic", "Overloaded while thinking: see https://example.com/messages.1", ""),
    ("chat", "Invalid 'messages[1].tool_calls[1].function.name'", "messages[1].tool_calls[1]"),
    ("chat", "These tool_call_ids did not have response messages: call_12, to",
     "messages[1].tool_calls[1]"),
    ("chat", "{'message': 'No.', 'param': 'messages.[2].role'}", "messages[2]"),
    ("chat", "{'message': 'Too hot.', 'param': 'temperature'}", "temperature"),
    ("chat", "None is not of type 'string' - 'messages.3.content'", "messages[3]"),
    ("chat", "Invalid 'functions[1].name'", "functions[1]"),
    ("chat", """[{'loc': ('body', 'messages', 3, 'user', 'content'), 'input': {'id': 'call_1'}}]""",
     "messages[3]"),
    ("chat", "AnthropicException - messages.2.content.0: unexpected", ""),
    ("chat", "Unknown name at 'tools[0].function_declarations[1].parameters'", ""),
    ("responses", "Invalid 'input[2].content[1].image_url'.", "input[2].content[1]"),
    ("responses", "Item 'rs_1' of type 'reasoning' was provided without its item.", "input[0]"),
    ("responses", "No tool output found for function call call_1.", "input[1]"),
    ("responses", "Invalid 'input[3].id'", ""),
    ("gemini", "* GenerateContentRequest.contents[1].parts[0].data: required\n"
     "* GenerateContentRequest.contents[0].parts: must not be empty.",
     "contents[1].parts[0] contents[0]"),
    ("gemini", "at 'tools[0].function_declarations[1].parameters.properties[8].value'",
     "tools[0].functionDeclarations[1]"),
    ("gemini", "* GenerateContentRequest.system_instruction.parts[0].data: required",
     "systemInstruction.parts[0]"),
    ("gemini", "Unknown name \"x\" at 'generation_config': Cannot find field.", "generationConfig"),
    ("gemini", "Additional data, function call `default_api:tide` , position 2.",
     "contents[1].parts[1]"),
    ("gemini", "Additional data, function call `default_api:tide` , position 1.", ""),
    ("bedrock", "The ContentBlock object at messages.0.content.2 is blank.",
     "messages[0].content[2]"),
    ("bedrock", "Value at 'messages.2.member.content.1.member.toolUse.name' failed",
     "messages[1].content[0]"),
    ("bedrock", "Value at 'toolConfig.tools.3.member.toolSpec.name' failed", "toolConfig.tools[2]"),
    ("bedrock", "Expected toolResult blocks at messages.2.content for the following Ids: "
     "tooluse_a-1", "messages[1].content[0] messages[2]"),
    ("bedrock", f"{FROM_CLAUDE}messages.0.content.1.text: empty", "messages[0].content[2]"),
    ("bedrock", f"{FROM_CLAUDE}tools.1.custom.name: bad", "toolConfig.tools[2]"),
]  # fmt: skip


@pytest.mark.parametrize(("api", "error", "expected"), CASES)
def test_an_error_points_at(api, error, expected):
    paths = pointed_at(api, REQUESTS[api], f"HTTP 400: {error}")
    assert [path_text(REQUESTS[api], one) for one in paths] == expected.split()


def test_numbers_count_the_messages_that_were_too_many_to_keep():
    request = {"messages": [{}, {}, omitted(1_000), {"content": "kept"}]}
    assert pointed_at("chat", request, "No", "messages[1002].content") == [("messages", 3)]
    assert path_text(request, ("messages", 3)) == "messages[1002]"
    assert pointed_at("chat", request, "No", "messages[3].content") == []


@pytest.mark.parametrize(
    ("head", "form"),
    [(Head(400, "application/json"), "{}"), (Head(200, "text/event-stream"), "data: {}\n\n")],
)
def test_the_param_of_an_error_is_kept(head, form):
    reply = Reply("responses", head)
    error = {"error": {"message": "No", "param": "input[3].id"}}
    reply.feed(form.format(json.dumps(error)).encode())
    assert reply.outcome(True)["attributes"]["error_param"] == "input[3].id"


def test_only_listed_names_are_kept_and_only_with_plain_values():
    secret = "sk-proj-4f9aK2mQ7xLp0Zr8Tt3v"
    headers = {
        "anthropic-beta": f"context-1m-2025-08-07, {secret},output-128k-2025-02-19".encode(),
        "anthropic-version": "2023-06-01",
        "x-api-key": secret,
    }
    url = f"https://host/v1/messages?key={secret}&api-version=2024-10-01-preview&alt={'a1f3' * 8}"
    assert header_attributes(url, headers.get) == {
        "request_query": {"api-version": "2024-10-01-preview", "alt": "[redacted]"},
        "request_headers": {
            "anthropic-beta": "context-1m-2025-08-07,[redacted],output-128k-2025-02-19",
            "anthropic-version": "2023-06-01",
        },
    }
    endless = header_attributes(f"https://host?alt={'1-' * 400}!", {}.get)
    assert endless == {"request_query": {"alt": "[redacted]"}}
    assert header_attributes("https://host/v1/chat/completions", {}.get) == {}
