"""A tool whose result says that it failed is an error, whatever reported it."""

import json

import pytest

from tests.collector.conversation.talks import asks, result, says, user
from tests.collector.conversation.test_sources import otlp

DECLINED = {"success": False, "message": "declined"}
TOOLS = """
    select name, status, error, output, attributes ->> 'error_from'
    from spans where kind = 'tool' order by name
"""
FAILED = ["error", "declined", DECLINED, "result"]


def work(thread, name, kind="tool", start=None, **ending):
    ids = {"spanId": name, "runId": "run", "parentId": "run", "name": name, "kind": kind}
    ids |= start or {}
    thread.tell("span:start", **ids, attributes={"from_start": 1})
    thread.tell("span:end", **ids | {"status": "ok"} | ending)


@pytest.mark.parametrize("by", ["file", "post"])
def test_only_a_tool_that_ended_well_is_judged(load, start_collector, events, main, by):
    work(main, "a", output=DECLINED, attributes={"from_end": 2})
    work(main, "b", output={"success": True})
    work(main, "c", output=DECLINED, status="cancelled")
    work(main, "d", output=DECLINED, status="error", error="KeyError")
    work(main, "e", output=DECLINED, attributes={"is_error": False})
    work(main, "f", output=DECLINED, status=None)
    work(main, "g", "step", output=DECLINED)
    work(main, "run", "agent", {"parentId": None}, output=DECLINED)
    data = load(events) if by == "file" else start_collector()
    if by == "post":
        assert data.request("POST", "/ingest", {"v": 1, "events": events})[0] == 204
    assert data.rows(TOOLS) == [
        ["a", *FAILED],
        ["b", "ok", None, {"success": True}, None],
        ["c", "cancelled", None, DECLINED, None],
        ["d", "error", "KeyError", DECLINED, None],
        ["e", "ok", None, DECLINED, None],
        ["f", *FAILED],
    ]
    assert data.rows("select attributes from spans where name = 'a'") == [
        [{"from_start": 1, "from_end": 2, "error_from": "result"}]
    ]
    assert data.rows("select status, errors from runs") == [["ok", 3]]


def test_a_recording_keeps_its_verdicts(load, events, main):
    work(main, "a", output=DECLINED)
    recorded = [one | {"v": 1, "seq": seq} for seq, one in enumerate(events, 1)]
    assert load(recorded).rows(TOOLS) == [["a", "ok", None, DECLINED, None]]


def test_the_tools_of_a_loop_fail_and_its_run_does_not(load, events, main):
    asked = asks("inferred", "silent", "step", "traced")
    talk = main.call([user("Pay")], asked)
    for name, kind, output in [("silent", "tool", {}), ("step", "step", {"output": DECLINED})]:
        work(main, name, kind, {"runId": name, "parentId": None, "follows": main.follows}, **output)
    alone = {"runId": "traced", "parentId": None, "follows": main.follows}
    work(main, "traced", "tool", alone, output=DECLINED)
    main.call([*talk, *(result(asked, json.dumps(DECLINED), n) for n in range(4))], says("No."))
    data = load(events)
    assert data.rows(TOOLS) == [[one["function"]["name"], *FAILED] for one in asked["tool_calls"]]
    assert data.rows("select status, errors from runs") == [["ok", 4]]


def test_a_flag_is_not_marked_as_a_reading_of_the_text(load, events, main):
    asked = asks("pay")
    talk = main.call([user("Pay")], asked)
    main.call([*talk, result(asked, "Error: no") | {"is_error": True}], says("No."))
    assert load(events).rows(TOOLS) == [["pay", "error", "Error: no", "Error: no", None]]


def test_a_run_that_is_only_a_tool_fails_with_it(load, events, main):
    work(main, "run", "tool", {"parentId": None}, output=DECLINED)
    assert load(events).rows("select status, error from runs") == [["error", "declined"]]


def test_a_tool_over_otlp(load):
    told = {"tool.name": "pay", "tool.call.result": json.dumps(DECLINED)}
    spans = [otlp(2, 7, "execute_tool", 1, **told), otlp(1, 7, "invoke_agent")]
    data = load(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode())
    assert data.rows(TOOLS) == [["pay", *FAILED]]
    assert data.column("select status from runs") == ["ok"]


def test_a_tool_in_a_stream(load):
    stream = [
        {"type": "RUN_STARTED", "threadId": "t", "runId": "r"},
        {"type": "TOOL_CALL_START", "toolCallId": "c", "toolCallName": "pay"},
        {"type": "TOOL_CALL_END", "toolCallId": "c"},
        {"type": "TOOL_CALL_RESULT", "toolCallId": "c", "content": json.dumps(DECLINED)},
        {"type": "RUN_FINISHED", "threadId": "t", "runId": "r"},
    ]
    data = load("".join(f"data: {json.dumps(one)}\n\n" for one in stream).encode())
    assert data.rows(TOOLS) == [["pay", *FAILED]]
    assert data.column("select status from runs") == ["ok"]
