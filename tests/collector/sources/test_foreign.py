import json

import pytest

from agents_devtools_collector.base.errors import InputError
from tests.support import cli, event, write_recording

STAMP = "2026-09-21T10:00:00Z"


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
    ],
)
def test_a_refusal_says_what_the_file_seems_to_be_and_what_we_read(load, content, seems):
    with pytest.raises(InputError, match=f"It seems to be .*{seems}.* We read recordings"):
        load(content if isinstance(content, bytes) else json.dumps(content).encode())


def test_data_with_no_agent_in_it_gets_no_clean_bill_of_health(tmp_path):
    idle = write_recording(tmp_path / "idle.ndjson", [event("page:view")])
    said = cli("check", idle).stdout
    assert said.startswith("No agent activity in 1 event")
    assert "No findings" not in said
    assert cli("export", idle, "-o", tmp_path / "report.html").returncode == 0
    assert "<h1>No agent activity</h1>" in (tmp_path / "report.html").read_text()
    active = write_recording(tmp_path / "active.ndjson", [event("connect", connectionId="a")])
    assert cli("check", active).stdout.startswith("No findings")
