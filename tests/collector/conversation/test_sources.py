"""The same inference for OTLP, and across a restart of the collector."""

import json

import pytest

from tests.collector.conversation.talks import Thread, asks, result, says, user
from tests.histories import prose
from tests.support import T0


def otlp(number, trace, operation, parent=None, **attributes):
    attributes = {"operation.name": operation} | attributes
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": operation,
        "startTimeUnixNano": str((T0 + number * 100) * 10**6),
        "endTimeUnixNano": str(
            (T0 + number * 100 + (900 if operation == "invoke_agent" else 20)) * 10**6
        ),
        "attributes": [
            {"key": f"gen_ai.{key}", "value": {"stringValue": value}}
            for key, value in attributes.items()
        ],
    }


def chat(number, trace, messages, reply, parent=None):
    said = {"input.messages": json.dumps(messages), "output.messages": json.dumps([reply])}
    return otlp(number, trace, "chat", parent, **said)


@pytest.mark.parametrize("is_inside", [False, True], ids=["lone calls", "inside a span"])
@pytest.mark.parametrize("by", ["file", "post"])
def test_calls_over_otlp(load, shared_collector, is_inside, by):
    asked, first = asks("seen", "unseen", q=1), 0x7700 + 16 * is_inside
    talk = [user("Go"), asked, result(asked, "a"), result(asked, "b", 1)]
    parent = 1 if is_inside else None
    traces = [first] * 3 if is_inside else [first, first + 1, first + 2]
    # By library, as an exporter groups them.
    spans = [
        chat(2, traces[0], talk[:1], asked, parent),
        chat(4, traces[2], talk, says("Done"), parent),
        otlp(3, traces[1], "execute_tool", parent, **{"tool.name": "seen"}),
        *([otlp(1, first, "invoke_agent")] if is_inside else []),
    ]
    document = {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
    data = load(json.dumps(document).encode()) if by == "file" else shared_collector
    for _ in range(2 * (by == "post")):
        headers = {"Content-Type": "application/json"}
        assert data.request("POST", "/v1/traces", document, headers)[0] == 200
    mine = f"run_id between '{first:032x}' and '{first + 2:032x}'"
    assert data.rows(f"select status, spans, input, output, inferred from runs where {mine}") == [
        ["ok", 5, "Go", "Done", not is_inside]
    ]
    tools = f"select name, input, output, inferred from spans where kind = 'tool' and {mine}"
    assert data.rows(tools + " order by name") == [
        ["seen", {"q": 1}, "a", False], ["unseen", {"q": 1}, "b", True],
    ]  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("stored", [1, 2, 3, 4, 5])
def test_a_restart_at_any_point_keeps_the_run(start_collector, tmp_path, stored):
    events = []
    main, asked = Thread(events), asks("write", text=prose(3000))
    talk = main.call([user("Write")], asked)
    talk = main.call([*talk, result(asked, "ok")], says("Done."))
    main.call([*talk, user("Thanks")], says("Bye."))
    for first, some in ((0, events[:stored]), (stored, events[stored:])):
        collector = start_collector("--record", tmp_path / "s.ndjson")
        collector.send(*(one["event"] for one in some), sender="p", first=first)
        runs = collector.rows("select input, status, spans from runs order by first_seq")
        conversations = collector.column("select count(distinct conversation_id) from runs")
        collector.stop()
    assert (runs, conversations) == ([["Write", "ok", 4], ["Thanks", "ok", 1]], [1])


@pytest.mark.slow
def test_a_restart_keeps_a_running_tool_beneath_another_process(start_collector, tmp_path):
    events = []
    main, asked = Thread(events), asks("build")
    ids = {"runId": "a" * 32, "parentId": "theirs", "remoteParent": True}
    talk = main.call([user("Build")], asked, **ids)
    main.tell("span:waiting", follows=main.follows, waitingAt=["agent.py:3 in build"])
    main.call([*talk, result(asked, "ok")], says("Done."), **ids)
    main.end()
    for first, some, status in ((0, events[:3], "running"), (3, events[3:], "ok")):
        collector = start_collector("--record", tmp_path / "s.ndjson")
        collector.send(*(one["event"] for one in some), sender="p", first=first)
        assert collector.column("select status from spans where kind = 'tool'") == [status]
        assert collector.column("select status from runs") == [status]
        collector.stop()
