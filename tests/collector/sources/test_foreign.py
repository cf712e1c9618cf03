import io
import json

import pytest

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.sources.files import Skipped, read_file
from tests.support import cli, event, write_recording

STAMP = "2026-09-21T10:00:00Z"
CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
PI = {"type": "session", "id": "a", "timestamp": STAMP, "cwd": "/"}


def read(content):
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    return [one for batch in read_file(io.BytesIO(data), "input", Skipped()) for one in batch]


@pytest.mark.parametrize(
    ("content", "seems"),
    [
        ({"trace": {}, "observations": [{"type": "AGENT", "startTime": STAMP}]}, "Langfuse"),
        ([{"traceId": "a", "localEndpoint": {}, "timestamp": 1790000000000000}], "Zipkin"),
        ({"type": "request", "timestamp": STAMP, "path": "/"}, "another program's log"),
        (
            {"type": "user", "session_id": "s", "timestamp": STAMP, "message": {}},
            "Claude Code's JSON",
        ),
        ({"model": "gpt-4o", "choices": [{"message": {"role": "assistant"}}]}, "a model's reply"),
        ({"name": "a package"}, "JSON of another kind"),
        (b"name,age\nkim,3\n", "CSV"),
        (b"PK\x03\x04\x00", "a zip file"),
        (b"{\n  resource: {\n    attributes: {}\n  }\n}\n", "JavaScript's console exporter"),
        (b"INFO started\n", "plain text"),
        ({"eval": {"task": "t"}, "plan": {}, "samples": [{"messages": CHAT}]}, "Inspect"),
        (b"PK\x03\x04" + bytes(26) + b"_journal/start.json", "--to atif"),
        ({"data": [{"traceId": "a", "parentObservationId": None, "input": CHAT}]}, "Langfuse"),
        ({"events": [{"span_id": "a", "root_span_id": "a", "input": CHAT}]}, "Braintrust"),
        ({"op_name": "chat", "trace_id": "a", "input": CHAT}, "Weave"),
        ({"log": {"version": "1.2", "entries": []}}, "HAR"),
        ({"history": [{"source": "user", "action": "message", "args": {}}]}, "OpenHands"),
        ({"sessionId": "a", "projectHash": "b", "messages": []}, "Gemini CLI"),
        ([{"sessionId": "a", "messageId": 0, "type": "user", "message": "Hi"}], "Gemini CLI"),
        ([{"ts": 1, "type": "say", "say": "text"}], "Cline"),
        ([{"role": "user", "content": "Go\n<environment_details>"}, CHAT[1]], "Cline"),
        ([{"step_index": 0, "source": "MODEL", "type": "RUN_COMMAND"}], "Antigravity"),
        ({"type": "meta", "meta": {"schema_version": "ATIF-v2.0"}}, "ATIF in a version"),
        (PI, "Pi"),
    ],
)
def test_a_refusal_says_what_the_file_seems_to_be_and_what_we_read(content, seems):
    with pytest.raises(InputError, match=f"It seems to be .*{seems}.* We read recordings"):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        {"events": []},
        {"name": "a", "envelopes": [], "history": []},
        {"events": [{"type": "click", "timestamp": STAMP}]},
        {"event": {"type": "click", "timestamp": STAMP, "x": 1}},
        {"type": "push", "timestamp": STAMP, "payload": {}, "repo": "a"},
        {"kind": "session", "user": "kim"},
        {"v": 7, "title": "A thread"},
        {"batches": [{"size": 3}]},
        {"spans": [], "processes": 4},
        {"outcome": "passed", "exceptions": []},
        {"type": "RUN_COMMAND", "command": "ls"},
        {"role": "admin", "content": "All rights"},
        {"type": "system", "content": "Started"},
        [{"at": 1}, {"type": "error", "code": 7}, {"at": 2}],
        [CHAT[0], {"at": 1}, {"at": 2}],
        {"messages": CHAT, "events": [{"tool": "search"}]},
        {"input": CHAT[:1], "output": "Hello"},
        {"history": CHAT, "token_usage": {"sent": 9}},
        [CHAT[0], {"role": "assistant", "content": [{"type": "toolCall", "name": "ls"}]}],
        [CHAT[0], CHAT[1] | {"tool_calls": [{"id": "c", "function": "ls"}]}],
        [CHAT[0], CHAT[1] | {"usage": {"sent": 9}}],
    ],
    ids=json.dumps,
)
def test_a_likeness_to_what_we_read_is_not_enough(content):
    with pytest.raises(InputError, match="is not a recording"):
        read(content)


def test_our_own_empty_batches_are_read():
    assert read({"v": 1, "events": []}) == read({"envelopes": [], "dropped": 0, "total": 0}) == []


def test_a_folder_of_another_tools_logs_is_refused_by_name(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps(PI))
    with pytest.raises(InputError, match="a session of Pi"):
        Inputs.from_paths((str(tmp_path),))


@pytest.mark.slow
def test_data_with_no_agent_in_it_gets_no_clean_bill_of_health(tmp_path):
    idle = write_recording(tmp_path / "idle.ndjson", [event("page:view")])
    said = cli("check", idle).stdout
    assert said.startswith("No agent activity in 1 event")
    assert "No findings" not in said
    assert cli("export", idle, "-o", tmp_path / "report.html").returncode == 0
    assert "<h1>No agent activity</h1>" in (tmp_path / "report.html").read_text()
    active = write_recording(tmp_path / "active.ndjson", [event("connect", connectionId="a")])
    assert cli("check", active).stdout.startswith("No findings")
