"""A typed reply reads back as it was typed, in every form that a request can ask for."""

import json
import re

import pytest

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.replay.typed_replies import typed_reply
from agents_devtools_protocol.conversation import text_of
from agents_devtools_protocol.values import parsed
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.reply import Reply

HOST = "http://localhost"
TEXT = 'Two\n\ndata: "lines" 안녕\u2028🙂'
CALLS = [("weather", {"city": "서울", "days": [1, None]}), ("now", {})]
CHAT = {"model": "m", "messages": []}
STREAM = CHAT | {"stream": True}
JSON, SSE, LINES, AMAZON = "/json", "/event-stream", "/x-ndjson", ".eventstream"
FORMS = [
    ("chat", "/chat/completions", CHAT, JSON),
    ("chat", "/chat/completions", STREAM, SSE),
    ("chat", "/chat/completions", STREAM | {"stream_options": {"include_usage": True}}, SSE),
    ("chat", "/model/openai.gpt/invoke-with-response-stream", CHAT, AMAZON),
    ("responses", "/responses", {}, JSON),
    ("responses", "/responses", STREAM, SSE),
    ("anthropic", "/messages", CHAT, JSON),
    ("anthropic", "/messages?beta=true", STREAM, SSE),
    ("anthropic", "/models/claude:streamRawPredict", {}, SSE),
    ("anthropic", "/model/claude/invoke", {}, JSON),
    ("anthropic", "/model/claude/invoke-with-response-stream", {}, AMAZON),
    ("gemini", "/models/g:generateContent", {}, JSON),
    ("gemini", "/models/g:streamGenerateContent", {}, JSON),
    ("gemini", "/models/g:streamGenerateContent?alt=sse", {}, SSE),
    ("interactions", "/interactions", CHAT, JSON),
    ("interactions", "/interactions", STREAM, SSE),
    ("bedrock", "/model/m/converse", {}, JSON),
    ("bedrock", "/model/m/converse-stream", {}, AMAZON),
    ("bedrock", "/model/amazon.nova/invoke-with-response-stream", {}, AMAZON),
    ("ollama", "/api/chat", CHAT, LINES),
    ("ollama", "/api/chat", CHAT | {"stream": False}, JSON),
]
NARROW_FORMS = [
    ("chat", "/completions", {"prompt": ""}, []),
    ("ollama", "/api/generate", {"prompt": ""}, []),
    ("chat", "/chat/completions", CHAT | {"functions": [{"name": "weather"}]}, CALLS[:1]),
]


def read_back(api, path, request, text, calls):
    answer = typed_reply(api, HOST + path, request, text, calls)
    reply = Reply(api, Head(answer.status, answer.headers["Content-Type"]))
    for chunk in answer.chunks:
        reply.feed(chunk)
    fields = reply.outcome(True)
    assert reply.is_over
    assert not fields.get("error")
    output = fields["output"]
    made = [one["function"] for one in output.get("tool_calls", [])]
    assert text_of(output.get("content")) == text
    assert [(one["name"], parsed(one["arguments"])) for one in made] == calls
    return fields


@pytest.mark.parametrize(("text", "calls"), [(TEXT, []), ("", CALLS), (TEXT, CALLS)])
@pytest.mark.parametrize(("api", "path", "asked", "kind"), FORMS)
def test_reads_back(api, path, asked, kind, text, calls):
    fields = read_back(api, path, asked, text, calls)
    assert fields["reply"]["contentType"].endswith(kind)
    assert fields["attributes"]["finish_reason"] == ("tool_calls" if calls else "stop")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("api", "path", "asked", "calls"), NARROW_FORMS)
def test_older_forms_read_back(api, path, asked, calls, stream):
    read_back(api, path, asked | {"stream": stream}, TEXT, calls)


def test_mistral_gets_distinct_ids_of_nine_characters():
    fields = read_back("chat", "/chat/completions", CHAT | {"model": "codestral"}, "", CALLS)
    ids = {one["id"] for one in fields["output"]["tool_calls"]}
    assert [bool(re.fullmatch("[a-zA-Z0-9]{9}", one)) for one in ids] == [True, True]


@pytest.mark.parametrize("api", ["gemini", "interactions", "chat"])
def test_gemini_has_its_first_call_signed(api):
    [body] = typed_reply(api, HOST, CHAT | {"model": "gemini-3"}, "", CALLS).chunks
    assert len(re.findall(b'[sS]ignature":', body)) == 1


def test_a_function_in_a_namespace_is_called_there():
    tools = [{"type": "namespace", "name": "sky", "tools": [{"name": "weather"}]}]
    [body] = typed_reply("responses", HOST, {"tools": tools}, "", CALLS).chunks
    assert [one.get("namespace") for one in json.loads(body)["output"]] == ["sky", None]


@pytest.mark.parametrize(
    ("api", "url", "asked", "calls"),
    [
        *((api, HOST + path, asked, CALLS) for api, path, asked, _ in NARROW_FORMS),
        ("chat", HOST + "/model/meta.llama/invoke", {"prompt": ""}, []),
        ("responses", HOST + "/responses/compact", {}, []),
        ("responses", HOST + "/responses", {"tools": [{"type": "custom", "name": "now"}]}, CALLS),
        ("responses", "ws://localhost/responses", {}, []),
        ("embeddings", HOST + "/embeddings", {}, []),
    ],
)
def test_refuses_what_it_cannot_write(api, url, asked, calls):
    with pytest.raises(InputError):
        typed_reply(api, url, asked, TEXT, calls)
