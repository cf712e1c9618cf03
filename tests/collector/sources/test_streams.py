import codecs
import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents_devtools_protocol import limits
from agents_devtools_protocol.wire.sse import FrameDecoder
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
AWKWARD += b"data\ndata:  3\r\rid: 7\nevent: b\n\nid: \0\nData: no\nretry: 1\ndata: last"


@given(st.sets(st.integers(1, len(AWKWARD) - 1)))
@settings(derandomize=True, deadline=None)
def test_any_chunking_gives_the_same_frames(cuts):
    decoder, text = FrameDecoder(), codecs.getincrementaldecoder("utf-8")()
    bounds = [0, *sorted(cuts), len(AWKWARD)]
    chunks = (text.decode(AWKWARD[start:end]) for start, end in pairwise(bounds))
    frames = [frame for chunk in chunks for frame in decoder.feed(chunk)] + list(decoder.finish())
    assert frames == [
        (3, "a", "one\u2028🌷\ntwo", "", False),
        (6, "", "\n 3", "", False),
        (15, "", "last", "7", False),
    ]


@given(st.lists(st.sampled_from(["data: 1", "data:2", "event: a", "id: 3", ": ping", "{", "", ""])))
@settings(derandomize=True, deadline=None)
def test_whole_frames_are_read_as_their_letters_are(lines):
    def frames(chunks):
        decoder = FrameDecoder(keeps_errors=True)
        return [frame for chunk in chunks for frame in decoder.feed(chunk)] + [*decoder.finish()]

    text = "\n".join(lines)
    assert frames([text]) == frames([text[:9], text[9:]]) == frames(text)


def test_what_is_left_out_of_a_long_frame_is_reported(load):
    lines = sse(STARTED, agui("RAW", rawEvent="a" * limits.BODY_BYTES), agui("CUSTOM"))
    data = load(lines.replace(b"\n\n", b"\n") + b"\n" + sse(FINISHED))
    assert data.column("select status from runs") == ["ok"]
    assert "longer than 16 MiB" in str(data.skipped.lines)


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


M, C = {"messageId": "m"}, {"toolCallId": "c", "toolCallName": "f"}
STEP = agui("STEP_STARTED", stepName="s")


@pytest.mark.parametrize(
    ("events", "violation"),
    [
        ([agui("TOOL_CALL_START", **C)], "while a tool call was open"),
        ([agui("TEXT_MESSAGE_START", **M)], "while a message was open"),
        ([agui("SUBAGENT_STARTED", subagentRunId="a")], "while a sub-agent was open"),
        ([STEP, STEP, STEP | {"type": "STEP_FINISHED"}], "step 's' that was already open"),
        ([agui(f"TOOL_CALL_{step}", **C) for step in ("START", "END", "END")], "was not open"),
        ([agui("TEXT_MESSAGE_CHUNK", delta="a")], "has no messageId"),
        ([agui("TOOL_CALL_CHUNK", toolCallId="c")], "has no toolCallName"),
        ([agui("THINKING_TEXT_MESSAGE_START")], "outside a thinking step"),
    ],
)
def test_breaks_in_the_order(load, events, violation):
    (found,) = load(sse(STARTED, *events, FINISHED | {"outcome": "interrupt"})).column(VIOLATIONS)
    assert violation in found


def test_chunks_that_alternate(load):
    text, call = agui("TEXT_MESSAGE_CHUNK"), agui("TOOL_CALL_CHUNK", **C)
    thinking = ("START", "TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END", "END")
    events = [
        text | M | {"delta": "a", "metadata": {"x": 1, "y": 1}},
        text | {"subagentRunId": "sub", "messageId": "inner", "delta": "1"},
        text | {"delta": "b", "metadata": {"y": 2}},
        text | {"subagentRunId": "sub", "delta": "2"},
        call | {"delta": "[1,"},
        text | M | {"delta": "c"},
        call | {"delta": "2]"},
        agui("TOOL_CALL_NEWS"),
        *(agui(f"THINKING_{step}", delta="hm" if "CONTENT" in step else "") for step in thinking),
    ]
    data = load(sse(STARTED, *events, FINISHED))
    spans = "select coalesce(output, input, to_json(reasoning)) from spans order by first_seq"
    assert data.column(spans) == ["abc", "abc", "12", [1, 2], "hm"]
    metadata = "select attributes -> 'metadata' from spans where span_id = 'm'"
    assert data.column(metadata) == [{"x": 1, "y": 2}]
    assert data.column(VIOLATIONS) == []


def test_what_is_said_later_stands(load):
    call = [agui("TOOL_CALL_CHUNK", **C, delta="{}"), FINISHED, STARTED | {"runId": "resumed"}]
    told = [
        agui("TOOL_CALL_RESULT", **C, content="half"),
        agui("TEXT_MESSAGE_CHUNK", **M, delta="a"),
    ]
    messages = [{"role": "tool", "toolCallId": "c", "content": "half", "error": "full disk"}]
    messages.append({"role": "assistant", "id": "m", "content": "b"})
    ending = [
        agui("MESSAGES_SNAPSHOT", messages=messages),
        FINISHED,
        agui("RUN_ERROR", message="x"),
    ]
    data = load(sse(STARTED, *call, *told, *ending))
    spans = "select name, status, error, output, duration_ms from spans where run_id = 'resumed'"
    assert data.rows(f"{spans} and kind <> 'step' order by first_seq") == [
        ["run", "error", "x", "b", None],
        ["f", "error", "full disk", "half", None],
    ]
    assert data.column(VIOLATIONS) == []


def test_no_state_is_made_up(load):
    add, remove = ([{"op": op, "path": "/a", "value": 1}] for op in ("add", "remove"))
    double = [{"op": "copy", "from": "", "path": f"/{n}"} for n in range(40)]
    events = [agui("STATE_DELTA", delta=patch) for patch in (add, remove, remove, add)]
    events += [
        agui("STATE_SNAPSHOT", snapshot={"b": "b" * 9999}),
        agui("STATE_DELTA", delta=double),
    ]
    data = load(sse(STARTED, *events, agui("ACTIVITY_DELTA", **M, patch=add), FINISHED))
    states = "select json_keys(payload -> 'snapshot') from events where type = 'state:update'"
    assert data.column(f"{states} order by seq") == [["a"], [], None, None, ["b"], None]
    assert data.column("select name from spans") == ["run"]
    assert data.column(VIOLATIONS) == []
    told = sse(STARTED | {"input": {"state": {}}}, agui("STATE_DELTA", delta=remove))
    assert load(told).column(VIOLATIONS) == ["STATE_DELTA does not apply to what came before"]


def test_a_large_state_is_not_written_after_every_patch(load):
    large = {"text": "a" * limits.MIB, "n": 0}
    events = [agui("STATE_SNAPSHOT", snapshot=large), agui("ACTIVITY_SNAPSHOT", **M, content=large)]
    for n in range(1, 51):
        patch = [{"op": "replace", "path": "/n", "value": n}]
        events += [agui("STATE_DELTA", delta=patch), agui("ACTIVITY_DELTA", **M, patch=patch)]
    data = load(sse(STARTED, *events, FINISHED))
    written = (
        "select payload -> '$.snapshot.n' from events where type = 'state:update' order by seq"
    )
    assert data.column(written) == [0, 1, 2, 3, 4, *[None] * 46, 50]
    assert data.column("select output -> 'n' from spans where span_id = 'm'") == [50]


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
