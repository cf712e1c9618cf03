"""The lines have the shapes that Claude Code 1.0, 2.0 and 2.1, and Codex 0.42 to 0.177, write."""

import json
from datetime import UTC, datetime

import pytest

from agents_devtools_collector.sources.unpacking import zstd
from tests.support import T0, cli

RUNS = "select status, input, output, input_tokens, output_tokens from runs order by started_at"
TOOLS = "select name, status, error, duration_ms from spans where kind = 'tool' order by first_seq"
INPUTS = "select input->>'$[*].role' from spans where kind = 'llm' order by first_seq"


def at(seconds):
    return datetime.fromtimestamp(T0 / 1000 + seconds, UTC).isoformat()


def jsonl(lines):
    return "".join(json.dumps(one) + "\n" for one in lines).encode()


def row(kind, seconds, **more):
    ids = {"parentUuid": f"before-{seconds}", "uuid": f"u{seconds}", "sessionId": "s1"}
    return ids | {"type": kind, "cwd": "C:\\code\\shop", "timestamp": at(seconds)} | more


def user(seconds, content, **more):
    return row("user", seconds, message={"role": "user", "content": content}, **more)


def result(seconds, id, text, is_error=False, **more):
    block = {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error}
    return user(seconds, [block], **more)


def reply(seconds, id, block, output_tokens=10, cached=0, **more):
    usage = {"input_tokens": 100, "cache_read_input_tokens": cached, "output_tokens": output_tokens}
    block = {"type": "text", "text": block} if isinstance(block, str) else block
    message = {"id": id, "model": "claude-haiku-4-5", "content": [block], "usage": usage}
    return row("assistant", seconds, message=message, **more)


def use(id, name, **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


NOTES = [
    {"type": "file-history-snapshot", "isSnapshotUpdate": False},
    user(1, "What is in the notes?"),
    reply(2, "m1", "Let me look.", output_tokens=1),
    reply(3, "m1", use("t1", "Read", path="notes"), output_tokens=1),
    result(4, "t1", "<tool_use_error>No such file</tool_use_error>", is_error=True),
    reply(5, "m1", use("t2", "Read", path="log")),
    result(7, "t2", "Error: this is only what the file says"),
    {"type": "ai-title", "aiTitle": "Notes"},
    reply(8, "m2", "There are none.", cached=20_000),
]


def test_claude_code_counts_a_reply_once_and_times_its_tools(load):
    data = load(jsonl(NOTES))
    assert data.rows(RUNS) == [["ok", "What is in the notes?", "There are none.", 20_200, 20]]
    assert data.rows(TOOLS) == [["Read", "error", "No such file", 1000], ["Read", "ok", None, 2000]]
    assert data.column(INPUTS) == [["user"], ["user", "assistant", "tool", "tool"]]
    assert data.rows("select instance, conversation_id, duration_ms from runs") == [
        ["claude-code/shop", "s1", 7000]
    ]
    assert (data.skipped.count, data.rows("from findings")) == (0, [])


def test_a_result_without_a_flag_is_judged_by_its_text(load):
    block = {"type": "tool_result", "tool_use_id": "t1", "content": '{"ok": false}'}
    data = load(jsonl([user(1, "Pay"), reply(2, "m1", use("t1", "pay")), user(3, [block])]))
    judged = "select status, attributes from spans where kind = 'tool'"
    assert data.rows(judged) == [["error", {"tool_call_id": "t1", "error_from": "result"}]]


def test_what_a_log_leaves_out_is_not_spread_over_its_messages(load):
    parts = "select part, estimated_tokens from context_parts where span_id = 'm2' order by 2 desc"
    (kind, rest), (_, largest), *_ = load(jsonl(NOTES)).rows(parts)
    assert (kind, rest > 20_000, largest < 50) == ("unlogged", True, True)


def test_a_logged_system_prompt_and_tools_are_shown(load):
    shape = {"system": [{"type": "text", "text": "Be brief."}], "tools": [{"name": "Read"}]}
    logged = {"type": "api-request-shape", "sessionId": "s1", "timestamp": at(1), "shape": shape}
    asked = logged | {"type": "api-request", "shape": None, "timestamp": at(1.5)}
    hashed = [one | {"shapeHash": "a"} for one in (logged, asked)]
    data = load(jsonl([user(1, "Hi"), *hashed, reply(2, "m1", "Hello.")]))
    parts = data.rows("select part, name from context_parts order by position")
    assert parts == [["system", None], ["tools", "Read"], ["user", None]]
    assert data.column("select duration_ms from spans where kind = 'llm'") == [500]


def test_how_claude_code_s_runs_end(load):
    failed = reply(22, "m3", "API Error: 529 Overloaded", isApiErrorMessage=True)
    failed["message"] |= {"model": "<synthetic>", "usage": {"input_tokens": 0}}
    data = load(
        jsonl(
            [
                user(1, "Delete it"),
                reply(2, "m1", use("t1", "Bash")),
                result(3, "t1", "The user doesn't want to proceed with this tool use.", True),
                user(3.1, "[Request interrupted by user for tool use]"),
                user(10, "<command-name>/cost</command-name>"),
                user(11, "<local-command-stdout>$1</local-command-stdout>"),
                user(20, "Try again"),
                row("system", 21, subtype="api_error", error={"message": "Overloaded"}),
                failed,
                user(30, "Build it"),
                reply(31, "m4", use("t2", "Bash")),
            ]
        )
    )
    assert data.rows("select status, input, error from runs order by started_at") == [
        ["cancelled", "Delete it", None],
        ["error", "Try again", "API Error: 529 Overloaded"],
        ["unanswered", "Build it", None],
    ]
    assert [tool[1::2] for tool in data.rows(TOOLS)] == [["cancelled", 1000], ["unanswered", None]]
    assert data.rows("select status, attempts from incidents") == [["failed", 2]]


def test_a_compaction_and_a_rewind_change_what_is_sent(load):
    lines = [
        *(user(1, "One"), reply(2, "m1", "1")),
        *(user(10, "Two", parentUuid="u2"), reply(11, "m2", "2")),
        *(user(20, "No, three", parentUuid="u2"), reply(21, "m3", use("t1", "Read"))),
        result(22, "t1", "3"),
        row("system", 23, subtype="compact_boundary"),
        *(user(24, "The summary", isCompactSummary=True), reply(25, "m4", "4")),
    ]
    data = load(jsonl(lines))
    assert data.column(INPUTS.replace("role", "content"))[2:] == [
        ["One", "1", "No, three"],
        ["The summary"],
    ]
    assert [run[:3] for run in data.rows(RUNS)][2:] == [["ok", "No, three", "4"]]


def delegating(**of_result):
    return [
        user(1, "Count"),
        reply(2, "m1", use("t1", "Task", prompt="Count the files")),
        result(6, "t1", "Three", **of_result),
        reply(7, "m3", "Three."),
    ]


def delegate(**more):
    lines = [user(3, "Count the files"), reply(5, "m2", "Three", parentUuid="u3")]
    return [one | {"isSidechain": True} | more for one in lines]


TREE = """select child.name, parent.name from spans as child join spans as parent
    on parent.span_id = child.parent_id where child.kind = 'agent'"""


def test_an_old_sub_agent_is_found_by_its_task(load):
    lines = delegating()
    data = load(jsonl(lines[:2] + delegate() + lines[2:]))
    assert data.rows(RUNS) == [["ok", "Count", "Three.", 300, 30]]
    assert data.rows(TREE) == [["sub-agent", "Task"]]


@pytest.mark.slow
def test_a_folder_joins_sub_agents_and_counts_a_copy_once(tmp_path):
    session = delegating(toolUseResult={"agentId": "a1"})
    (tmp_path / "s1.jsonl").write_bytes(jsonl(session))
    assert "some sub-agents" in cli("check", tmp_path / "s1.jsonl").stdout

    (tmp_path / "s1/subagents").mkdir(parents=True)
    packed = zstd.compress(jsonl(delegate(agentId="a1")))
    (tmp_path / "s1/subagents/agent-a1.jsonl.zst").write_bytes(packed)
    said = cli("check", tmp_path / "s1.jsonl").stdout
    assert "1 run, 330 tokens" in said
    assert "the system prompt" in said
    assert "sub-agents" not in said

    copy = [one | {"timestamp": at(50), "uuid": f"copy-{one['uuid']}"} for one in session]
    fork = [one | {"sessionId": "s0"} for one in (*copy, user(60, "More"), reply(61, "m4", "No."))]
    (tmp_path / "s0.jsonl").write_bytes(jsonl(fork))
    (tmp_path / "history.jsonl").write_bytes(jsonl([{"display": "Count", "sessionId": "s1"}]))
    totals = "select input, input_tokens, duration_ms from runs order by started_at"
    answer = cli("query", totals, tmp_path, "--format", "csv")
    assert answer.stdout.split()[1:] == ["Count,300,6000.0", "More,100,1000.0"]
    assert answer.stderr == ""


@pytest.mark.slow
def test_a_long_session_is_stored_once_and_redacted(tmp_path):
    lines = [user(0, "Go, with api_key=sk-abcdefghijklmnopqrstuvwx and $=AAAAAAAAAAAAAAAA")]
    for n in range(1, 301):
        lines += [
            reply(n, f"m{n}", use(f"t{n}", "Read", n=n)),
            result(n + 0.5, f"t{n}", f"{n} " * 999),
        ]
    log, saved = tmp_path / "long.jsonl", tmp_path / "saved.ndjson"
    log.write_bytes(jsonl(lines))
    assert cli("export", log, "-o", saved).returncode == 0
    assert saved.stat().st_size < 3 * log.stat().st_size
    last = "select json_array_length(input), input->>'$[0].content' from spans where span_id='m300'"
    answer = cli("query", last, saved, "--format", "csv").stdout
    assert "599," in answer
    assert "$=AAAAAAAAAAAAAAAA" in answer
    assert "sk-abc" not in saved.read_text()


def line(seconds, kind, **payload):
    return {"timestamp": at(seconds), "type": kind, "payload": payload}


def said(seconds, role, text):
    content = [{"type": "input_text", "text": text}]
    return line(seconds, "response_item", type="message", role=role, content=content)


def call(seconds, id, name="shell"):
    return line(
        seconds, "response_item", type="function_call", call_id=id, name=name, arguments="{}"
    )


def output(seconds, id, text):
    return line(seconds, "response_item", type="function_call_output", call_id=id, output=text)


def usage(calls):
    return {"input_tokens": 100 * calls, "cached_input_tokens": 40 * calls, "output_tokens": calls}


def counted(seconds, calls):
    info = {"total_token_usage": usage(calls), "last_token_usage": usage(1)}
    return line(seconds, "event_msg", type="token_count", info=info)


def recorded(seconds, calls):
    return line(seconds, "token_usage_record", usage=usage(1), thread_token_usage=usage(calls))


def opening(id="c1", seconds=0, **more):
    return [
        line(seconds, "session_meta", id=id, cwd="/code/shop", model_provider="openai", **more),
        said(seconds, "user", "<environment_context>bash</environment_context>"),
        said(seconds + 1, "user", "Look"),
        line(seconds + 1, "turn_context", model="gpt-5"),
    ]


CONTEXT, ANSWER = line(4, "turn_context", model="gpt-5"), said(5, "assistant", "Done.")
EXITED = "Wall time: 1 seconds\nProcess exited with code 2\nOutput:\nno file"
WRAPPED = json.dumps({"output": "no file", "metadata": {"exit_code": 2}})
CODEX = {
    "usage before the items": [
        *(counted(2, 1), call(3, "a"), output(3, "a", WRAPPED), call(4, "b"), output(4, "b", "hi")),
        *(CONTEXT, counted(5, 1), counted(5, 2), ANSWER),
    ],
    "usage before the results": [
        *(call(2, "a"), call(2, "b"), counted(2, 1), output(3, "a", EXITED), output(4, "b", "hi")),
        *(CONTEXT, counted(5, 1), ANSWER, counted(5, 2)),
    ],
    "usage after the results": [
        *(call(2, "a"), call(2, "b"), output(3, "a", EXITED), output(4, "b", "hi"), counted(4, 1)),
        *(ANSWER, counted(5, 2)),
    ],
    "usage twice": [
        *(call(2, "a"), call(2, "b"), recorded(2, 1), output(3, "a", EXITED), output(4, "b", "hi")),
        *(counted(4, 1), ANSWER, recorded(5, 2), counted(5, 2)),
    ],
}


@pytest.mark.parametrize("version", CODEX)
def test_codex_in_each_order_that_it_has_logged(load, version):
    data = load(jsonl(opening() + CODEX[version]))
    assert data.rows(RUNS) == [["ok", "Look", "Done.", 200, 2]]
    assert data.rows(TOOLS) == [
        ["shell", "error", "Exit code 2\nno file", 1000],
        ["shell", "ok", None, 2000],
    ]
    assert data.column(INPUTS) == [["user"] * 2, ["user", "user", "assistant", "tool", "tool"]]
    assert data.rows("select instance, cached_tokens, cost_usd from runs") == [
        ["codex/shop", 80, pytest.approx(2 * (60 * 1.25 + 40 * 0.125 + 10) / 1e6)]
    ]


def test_codex_s_sub_agents_forks_and_endings(load):
    spawning = [call(2, "a", "spawn_agent"), counted(2, 1), output(3, "a", '{"agent_id": "c2"}')]
    first = [*opening(), *spawning, ANSWER, counted(5, 2)]
    child = opening("c2", 2, source={"subagent": {}}, agent_nickname="Halley")
    child += [said(4, "assistant", "Three."), counted(4, 1)]
    fork = [
        *(line(10, "session_meta", id="c3", forked_from_id="c1"), *first),
        *(
            said(11, "user", "<b>Bold</b>"),
            line(11, "event_msg", type="user_message", message="<b>Bold</b>"),
        ),
        line(
            12, "event_msg", type="task_complete", error={"message": '{"error": {"message": "No"}}'}
        ),
        *(said(20, "user", "Again"), line(21, "event_msg", type="turn_aborted")),
    ]
    data = load(jsonl(first + child + fork))
    assert data.rows("select status, input, error, input_tokens from runs order by started_at") == [
        ["ok", "Look", None, 300],
        ["error", "<b>Bold</b>", "No", None],
        ["cancelled", "Again", None, None],
    ]
    assert data.rows(TREE) == [["Halley", "spawn_agent"]]
