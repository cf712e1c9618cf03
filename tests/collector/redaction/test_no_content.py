"""A marker stands wherever a source has content, and no form of `--no-content` has it."""

import json

import duckdb
import pytest

from agents_devtools_collector.redaction.no_content import without_content
from tests.collector.analysis.context.providers import OpenAI
from tests.collector.sources.test_session_logs import jsonl, reply, result, user
from tests.support import cli, event, lines_of, write_recording

MARK = "Marker"
SAID = f"{MARK}: no account for {MARK}"


def own_events():
    ids = {"spanId": "a", "runId": "a", "kind": "agent"}
    content = {"input": SAID, "output": SAID, "attributes": {"note": SAID}, "command": SAID}
    failure = {"error": f"ValueError: {SAID}", "stack": [SAID], "source": [["a.py:1", SAID]]}
    start = event("span:start", **ids, **content)
    start["payload"]["name"] = f"Find the account of {MARK} for me now"
    return [
        start,
        event("span:delta", **ids, text=SAID, reasoning=SAID),
        event("span:waiting", **ids, waitingAt=[SAID], source=[["a.py:1", SAID]]),
        event("span:end", **ids, **content, **failure, causes=[{"error": SAID}], status="error"),
        event("span:end", spanId="b", runId="a", error={"message": SAID}),
        event("recovery:detected", incidentId="i", reason=SAID),
        event("recovery:failed", incidentId="i", reason=MARK),
        event("schedule:error", id="s", callback="tidy", error=SAID),
        event("disconnect", connectionId="c", code=1011, reason=SAID),
        event("log", level="error", message=SAID, **failure),
        event("state:update", snapshot={"a": SAID}, delta=[SAID]),
        event("mcp:client:connect", url=f"http://a/mcp?q={MARK}", state="failed", error=SAID),
        event("fiber:run:failed", fiberId="f", error=MARK.lower(), reason=SAID),
        event("worker:error", **failure),
        event("devtools:integration", integration="x", reason=f"It is off: {SAID}"),
        event("devtools:client:ended", sender="s", status="error", **failure),
        event("order:placed", state=MARK, code=MARK, definition=SAID, message=SAID),
    ]


def inferred_run():
    provider, asked = OpenAI(), [("user", SAID)]
    provider.call(asked, ("asks", "call_1"), SAID, [])
    turns = [*asked, ("asks", "call_1"), ("result", "call_1", f"Error: {SAID}")]
    provider.call(turns, ("says", SAID), SAID, [])
    return json.dumps(provider.events).encode()


def agui_stream():
    frames = [
        {"type": "RUN_STARTED", "runId": "run", "threadId": "t"},
        {"type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "delta": SAID},
        {"type": "TOOL_CALL_CHUNK", "toolCallId": "c", "toolCallName": "find", "delta": SAID},
        {"type": "TOOL_CALL_RESULT", "toolCallId": "c", "content": SAID, "error": SAID},
        {"type": "CUSTOM", "name": "note", "value": SAID},
        {"type": "RUN_ERROR", "message": SAID, "code": MARK},
    ]
    return "".join(f"data: {json.dumps(one)}\n\n" for one in frames).encode()


def session_log():
    call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": SAID}}
    return jsonl([user(0, SAID), reply(1, "m1", call), result(2, "t1", SAID, is_error=True)])


def otlp():
    def attributes(*names):
        return [{"key": name, "value": {"stringValue": SAID}} for name in names]

    raised = attributes("exception.message", "exception.stacktrace")
    span = {
        "traceId": "1" * 32, "spanId": "2" * 16, "name": "execute_tool find",
        "startTimeUnixNano": "1798000000000000000", "endTimeUnixNano": "1798000001000000000",
        "status": {"code": 2, "message": SAID},
        "attributes": attributes("gen_ai.tool.call.arguments", "input.value", "own"),
        "events": [{"name": "exception", "attributes": raised}],
    }  # fmt: skip
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()


def test_no_form_of_the_export_has_the_marker(tmp_path):
    files = [write_recording(tmp_path / "own.ndjson", own_events())]
    for source in (inferred_run, agui_stream, session_log, otlp):
        files.append(tmp_path / f"{source.__name__}.json")
        files[-1].write_bytes(source())
    for name in ("out.ndjson", "out.html", "out.duckdb"):
        assert cli("export", *files, "--no-content", "-o", tmp_path / name).returncode == 0
    lines = (tmp_path / "out.ndjson").read_text()
    shown = lines + (tmp_path / "out.html").read_text()
    with duckdb.connect(tmp_path / "out.duckdb") as database:
        for [table] in database.sql("show tables").fetchall():
            shown += str(database.sql(f"select one::varchar from {table} as one").fetchall())
        failed = database.sql("select count(*) from spans where status = 'error'").fetchall()
    assert MARK.lower() not in shown.lower()
    assert failed == [(8,)]


@pytest.mark.parametrize(
    ("error", "kept"),
    [
        ("openai.RateLimitError: slow down", "openai.RateLimitError"),
        ("KeyboardInterrupt", "KeyboardInterrupt"),
        ("Error: no account for Jo", "Error"),
        ("HTTP 429: slow down", "HTTP 429"),
        ("Exit code 2\nno such file", "Exit code 2"),
        ("Jo: no account", "[left out]"),
        ("No account for Jo. Error", "[left out]"),
        (None, None),
    ],
)
def test_of_an_error_the_class_or_status_stays(error, kept):
    line = without_content(lines_of(event("span:end", error=error)))
    assert json.loads(line)["event"]["payload"] == {"error": kept}
