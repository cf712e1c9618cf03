import pytest

from tests.collector.conversation.talks import Thread
from tests.collector.stories import calls, job, recovery, run, sockets, span
from tests.support import event, write_recording


@pytest.fixture(scope="session")
def troubled(tmp_path_factory):
    """A recording with a failed run, a loop and an abnormal close. Its content says PRIVATE."""
    events = [
        *run(
            "bad",
            span(
                "bad",
                "llm",
                "chat",
                1,
                input=[{"role": "user", "content": "PRIVATE"}],
                output="PRIVATE",
                inputTokens=7,
                attributes={"note": "PRIVATE", "finish_reason": "stop"},
            ),
            calls("bad", [{"q": "PRIVATE"}] * 4, output={"big": 2**70}),
            span(
                "bad", "tool", "<b>pay</b>", 200, status="error", error="\x1b[2J<script>x</script>"
            ),
            input='PRIVATE\n<template id="agents-devtools-recording">\n',
            status="error",
        ),
        *run("good", at=2000, input="PRIVATE", output="PRIVATE"),
        event("span:delta", 2001, spanId="good", runId="good", text="PRIVATE"),
        *recovery(2, "completed", partialText="PRIVATE"),
        *sockets(1, 0, 10, 1006),
        job("create", 0),
        event("state:update", snapshot={"cart": "PRIVATE"}),
        event("mine", name="east", anything="PRIVATE", id={"nested": "PRIVATE"})
        | {"extra": "PRIVATE"},
    ]
    return write_recording(tmp_path_factory.mktemp("troubled") / "troubled.ndjson", events)


@pytest.fixture
def events():
    return []


@pytest.fixture
def main(events):
    return Thread(events)
