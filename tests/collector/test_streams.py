import codecs
import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents_devtools_collector.sources.streams.sse import FrameDecoder
from tests.support import CAPTURES, T0

TOOLS = "select status from spans where kind = 'tool' order by first_seq"
VIOLATIONS = "select payload ->> 'message' from events where type = 'protocol:violation'"
STARTED = {"type": "RUN_STARTED", "runId": "r", "threadId": "t"}
FINISHED = {"type": "RUN_FINISHED"}


def sse(*events):
    return "".join(f"data: {json.dumps(one)}\n\n" for one in events).encode()


def agui(type, **fields):
    return {"type": type} | fields


AWKWARD = "\ufeff: ping\r\nevent: a\r\ndata: one\u2028🌷\r\ndata:two\r\n\r\n".encode()
AWKWARD += b"data: 3\r\rid: 7\ndata: last"


@given(st.sets(st.integers(1, len(AWKWARD) - 1)))
@settings(derandomize=True, deadline=None)
def test_any_chunking_gives_the_same_frames(cuts):
    decoder, text = FrameDecoder(), codecs.getincrementaldecoder("utf-8")()
    bounds = [0, *sorted(cuts), len(AWKWARD)]
    pieces = (text.decode(AWKWARD[start:end]) for start, end in pairwise(bounds))
    frames = [frame for piece in pieces for frame in decoder.feed(piece)] + list(decoder.finish())
    assert frames == [(3, "a", "one\u2028🌷\ntwo"), (6, "", "3"), (9, "", "last")]


@pytest.mark.parametrize(
    ("name", "status", "tools"),
    [
        ("pydantic-ai-tools", "ok", ["error", "ok", "ok"]),
        ("langgraph-tools", "ok", ["error", "ok", "ok"]),
        ("trpc-tools", "ok", ["error", "ok", "ok"]),
        ("pydantic-ai-error", "error", ["ok"]),
        ("pydantic-ai-cut-in-utf8", "interrupted", ["error", "ok", "ok"]),
        ("pydantic-ai-hitl-interrupt", "waiting", ["waiting"]),
        ("pydantic-ai-hitl-frontend-tool", "waiting", ["waiting"]),
        ("langgraph-hitl-interrupt", "waiting", ["waiting"]),
        ("pydantic-ai-hitl-resume", "ok", ["ok"]),
    ],
)
def test_real_agui_streams(load, name, status, tools):
    data = load(CAPTURES / "agui" / f"{name}.sse")
    assert data.column("select status from runs") == [status]
    assert data.column(TOOLS) == tools
    assert data.column(VIOLATIONS) == []


def test_a_stream_without_times_has_no_durations(load):
    data = load(CAPTURES / "agui" / "langgraph-tools.sse")
    assert data.column("select count(duration_ms) + count(first_token_ms) from spans") == [0]
    assert data.rows("select input, input_tokens, cached_tokens, cost_usd > 0 from runs") == [
        ["Weather in Paris?", 4034, 2048, True]
    ]


def test_deltas_are_applied_to_the_state(load):
    states = "select payload -> 'snapshot' from events where type = 'state:update' order by seq"
    *_, patched, told = load(CAPTURES / "agui" / "trpc-state.sse").column(states)
    assert patched == told


def test_a_cut_stream_keeps_its_text_and_an_error_outranks_a_late_finish(load):
    text = [
        agui("TEXT_MESSAGE_START", messageId="m"),
        agui("TEXT_MESSAGE_CONTENT", messageId="m", delta="So far"),
    ]
    assert load(sse(STARTED, *text)).rows("select status, output from runs") == [
        ["interrupted", "So far"]
    ]
    failed = load(sse(STARTED, agui("RUN_ERROR", message="no", code="E1"), FINISHED))
    assert failed.rows("select status, error from runs") == [["error", "E1: no"]]
    assert failed.column(VIOLATIONS) == ["RUN_FINISHED came after the run had ended"]


def test_the_rest_of_the_protocol(load):
    data = load(
        sse(
            STARTED | {"input": {"messages": [{"role": "user", "content": "go"}]}},
            agui("REASONING_START", messageId="phase"),
            agui("REASONING_MESSAGE_CHUNK", messageId="think", delta="hmm"),
            agui("REASONING_END", messageId="phase"),
            agui("TOOL_CALL_CHUNK", toolCallId="c", toolCallName="delegate", delta='{"a"'),
            agui("TOOL_CALL_CHUNK", delta=":1}"),
            agui("SUBAGENT_STARTED", subagentRunId="sub", name="helper", parentToolCallId="c"),
            agui("TEXT_MESSAGE_CHUNK", subagentRunId="sub", messageId="inner", delta="mine"),
            agui("SUBAGENT_ERROR", subagentRunId="sub", message="gave up"),
            agui("TOOL_CALL_RESULT", toolCallId="c", messageId="x", content="done"),
            agui("ACTIVITY_SNAPSHOT", messageId="todo", activityType="PLAN", content={"n": 1}),
            agui(
                "ACTIVITY_DELTA",
                messageId="todo",
                activityType="PLAN",
                patch=[{"op": "replace", "path": "/n", "value": 2}],
            ),
            agui("CUSTOM", name="mine", value=1),
            agui("TEXT_MESSAGE_CHUNK", messageId="answer", delta="all "),
            agui("TEXT_MESSAGE_CHUNK", delta="done"),
            FINISHED,
        )
    )
    spans = (
        "select span_id, parent_id, status, input, coalesce(output, to_json(reasoning)) from spans"
    )
    assert data.rows(f"{spans} order by first_seq")[1:] == [
        ["thought:think", "r", "ok", None, "hmm"],
        ["c", "r", "ok", {"a": 1}, "done"],
        ["sub", "c", "error", None, None],
        ["inner", "sub", "ok", None, "mine"],
        ["todo", "r", "ok", None, {"n": 2}],
        ["answer", "r", "ok", None, "all done"],
    ]
    assert data.rows("select status, input, output from runs") == [["ok", "go", "all done"]]
    assert data.column("select payload ->> 'name' from events where type = 'agui:custom'") == [
        "mine"
    ]
    assert data.column(VIOLATIONS) == []


def test_an_undecodable_frame_costs_only_itself(load):
    data = load(b"# a title\n" + sse(STARTED) + b"data: {oops\n\n" + sse(FINISHED))
    assert data.column("select status from runs") == ["ok"]
    assert [fault["line"] for fault in data.skipped.lines] == [1, 4]


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n\n", "\n").encode(),
        lambda text: text.replace("data: ", "").encode(),
    ],
    ids=["PowerShell", "no blank lines", "as NDJSON"],
)
def test_other_forms_of_a_saved_stream(load, rewrite):
    path = CAPTURES / "agui" / "pydantic-ai-tools.sse"
    spans = "from spans order by first_seq"
    assert load(rewrite(path.read_text(encoding="utf-8"))).rows(spans) == load(path).rows(spans)


def test_card_streams(load):
    answered, cut = (CAPTURES / "cards" / f"{name}.sse" for name in ("answered", "cut"))
    runs = "select status, output, duration_ms from runs order by first_seq"
    both = load(answered.read_bytes() + cut.read_bytes())
    assert both.rows(runs) == [["ok", "推荐郁金香 🌷", None], ["interrupted", "推荐", None]]
    assert load(answered).column("select run_id from runs") == load(answered).column(
        "select run_id from runs"
    )
    aborted = sse({"type": "token", "text": "a"}, {"type": "error", "code": "aborted"})
    assert load(aborted).rows(runs) == [["cancelled", "a", None]]


def task_events(*steps):
    return [
        {
            "id": f"e{n}",
            "taskId": "task",
            "type": type,
            "timestamp": T0 + n * 10,
            "payload": payload,
        }
        for n, (type, payload) in enumerate(steps)
    ]


TASK = task_events(
    ("task_created", {"input": "why?"}),
    ("plan_start", {"input": "why?"}),
    ("plan_update", {"plan": {"goal": "find out"}}),
    ("tool_start", {"toolName": "sql", "args": {}}),
    ("tool_error", {"toolName": "sql", "error": {"message": "locked"}}),
    ("task_failed", {"error": "locked"}),
    ("task_complete", {"status": "failed"}),
    ("task_retry", {}),
    ("tool_start", {"toolName": "sql", "args": {}}),
    ("tool_success", {"toolName": "sql", "result": 3}),
    ("rag_retrieve", {"query": "q", "documents": [{"id": "d", "content": "c"}], "duration": 4}),
    ("final_answer", {"delta": "Be"}),
    ("final_answer", {"content": "Because", "done": True}),
    ("task_complete", {"status": "completed"}),
)


def test_a_task_stream_with_a_retry_and_a_reconnect(load):
    run = "select run_id, status, error, input, output from runs"
    assert load(sse(*TASK[:7])).rows(run) == [["task", "error", "locked", "why?", None]]
    data = load(sse(*TASK[:9], *TASK))
    assert data.rows(run) == [["task", "ok", None, "why?", "Because"]]
    assert data.rows("select kind, status, duration_ms from spans order by first_seq")[1:5] == [
        ["plan", "ok", 10],
        ["tool", "error", 10],
        ["tool", "ok", 10],
        ["retrieval", "ok", 4],
    ]
