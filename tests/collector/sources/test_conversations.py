import json

import pytest

from agents_devtools_collector.base.errors import InputError
from tests.support import cli

ASKED, ARGUMENTS, FAILURE, ANSWER = (
    "When is high tide?",
    {"port": "Brest"},
    "Error: no chart",
    "No.",
)
CALL = {"id": "c1", "function": {"name": "tide", "arguments": json.dumps(ARGUMENTS)}}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": ASKED},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": FAILURE},
    {"role": "assistant", "content": ANSWER},
]


def turns(key, *parts, model="assistant"):
    roles = ["user", model] * 2
    return [{"role": role, key: [part]} for role, part in zip(roles, parts, strict=True)]


FORMS = {
    "chat": CHAT,
    "chat request": {"model": "gpt-4o", "messages": CHAT, "tools": [CALL]},
    "wrapped": {"reward": 1, "trajectory": CHAT},
    "roles as titles": [one | {"role": one["role"].title() + " "} for one in CHAT],
    "a bot for the assistant": json.loads(json.dumps(CHAT).replace("assistant", "bot")),
    "anthropic": {
        "system": "Be brief.",
        "messages": turns(
            "content",
            {"type": "text", "text": ASKED},
            {"type": "tool_use", "id": "c1", "name": "tide", "input": ARGUMENTS},
            {"type": "tool_result", "tool_use_id": "c1", "content": FAILURE},
            {"type": "text", "text": ANSWER},
        ),
    },
    "gemini": {
        "contents": turns(
            "parts",
            {"text": ASKED},
            {"functionCall": {"name": "tide", "args": ARGUMENTS}},
            {"functionResponse": {"name": "tide", "response": {"error": FAILURE}}},
            {"text": ANSWER},
            model="model",
        )
    },
    "bedrock": turns(
        "content",
        {"text": ASKED},
        {"toolUse": {"toolUseId": "c1", "name": "tide", "input": ARGUMENTS}},
        {"toolResult": {"toolUseId": "c1", "content": [{"text": FAILURE}]}},
        {"text": ANSWER},
    ),
    "responses": [
        CHAT[1],
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "c1"} | CALL["function"],
        {"type": "function_call_output", "call_id": "c1", "output": FAILURE},
        CHAT[4],
    ],
    "legacy function": [
        CHAT[1],
        {"role": "assistant", "content": None, "function_call": CALL["function"]},
        {"role": "function", "name": "tide", "content": FAILURE},
        CHAT[4],
    ],
    "langchain": [
        {"type": "human", "data": {"content": ASKED, "type": "human"}},
        {
            "type": "ai",
            "content": "",
            "tool_calls": [{"id": "c1", "name": "tide", "args": ARGUMENTS}],
        },
        {"type": "tool", "content": FAILURE, "tool_call_id": "c1"},
        {"type": "ai", "content": ANSWER},
    ],
}
FORMS["langchain's dumpd"] = [
    {
        "lc": 1,
        "type": "constructor",
        "id": ["langchain", "AMessage"],
        "kwargs": one.get("data", one),
    }
    for one in FORMS["langchain"]
]


def test_a_log_of_growing_requests_is_one_conversation(load):
    requests = [{"model": "m", "messages": CHAT[:size]} for size in (2, 4, 2, 4, 5)]
    data = load(requests)
    assert data.column("select spans from runs order by first_seq") == [3, 4]


@pytest.mark.parametrize("form", FORMS)
def test_a_conversation_is_a_run_with_no_times_and_no_usage(load, form):
    data = load(json.dumps(FORMS[form], indent=2).encode())
    assert data.rows("select status, input, output, inferred, duration_ms, cost_usd from runs") == [
        ["ok", ASKED, ANSWER, True, None, None]
    ]
    steps = "select kind, error, inferred, duration_ms, input_tokens from spans order by first_seq"
    assert data.rows(steps) == [
        [kind, FAILURE if kind == "tool" else None, True, None, None]
        for kind in ("agent", "llm", "tool", "llm")
    ]
    assert data.rows("select name, input from spans where kind = 'tool'") == [["tide", ARGUMENTS]]
    assert (data.skipped.count, data.rows("from findings")) == (0, [])


def test_each_line_may_be_a_conversation_and_none_is_said_to_be_cut_off(load):
    lines = [CHAT + CHAT[1:], CHAT, CHAT, CHAT[:3], {"model": "gpt-5", "input": "Hello"}]
    data = load("\n".join(map(json.dumps, lines)).encode())
    runs = "select list(status order by first_seq) from runs group by conversation_id order by all"
    assert data.column(runs) == [["ok"], ["ok"], ["ok", "ok"], ["unanswered"], ["unknown"]]
    assert data.rows("select count(*) from spans where kind = 'tool'") == [[4]]
    assert data.column("select distinct rule from findings") == ["tool-failing"]


@pytest.mark.slow
def test_a_last_request_for_a_tool_is_unanswered_unless_it_was_forced(load, tmp_path):
    forced = {"type": "function", "function": {"name": "tide"}}
    for choice, status in (("auto", "unanswered"), (forced, "ok")):
        data = load([{"model": "m", "messages": CHAT[:3], "tool_choice": choice}])
        assert (data.column("select status from runs"), data.rows("from findings")) == (
            [status],
            [],
        )
    (path := tmp_path / "chat.json").write_text(json.dumps(CHAT[:3]))
    checked = cli("check", path)
    assert (checked.returncode, "1 run unanswered: the last reply" in checked.stdout) == (0, True)


def test_a_role_that_we_do_not_know_is_never_taken_for_the_user(load):
    data = load([CHAT[1], CHAT[4], {"role": "critic", "content": "Too short."}, CHAT[4]])
    assert data.column("select input from runs") == [ASKED]

    with pytest.raises(InputError, match="`ada` is not a known role"):
        load([CHAT[1], CHAT[4] | {"role": "Ada"}])


def test_the_usage_in_messages_and_a_reply_beside_its_request_are_read(load):
    usage = {"input_tokens": 30, "output_tokens": 2, "input_token_details": {"cache_read": 20}}
    answer = {"type": "ai", "content": ANSWER, "usage_metadata": usage}

    def logged(size, tokens):
        usage = {"prompt_tokens": tokens, "completion_tokens": 1}
        reply = {"choices": [{"message": CHAT[size]}], "usage": usage}
        return {"model": "m", "messages": CHAT[:size], "response": reply}

    data = load([[{"type": "human", "content": "Hi"}, answer], logged(2, 100), logged(4, 200)])
    runs = "select status, output, spans, input_tokens, cached_tokens from runs order by spans"
    assert data.rows(runs) == [["ok", ANSWER, 2, 30, 20], ["ok", ANSWER, 4, 300, None]]
