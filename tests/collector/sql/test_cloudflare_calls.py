"""Model calls in a Cloudflare agent's turns. The two kinds of event arrive by separate routes."""

import pytest

from tests.support import cli, event, write_recording

TURN = {"fiberId": "turn", "fiberName": "__cf_internal_chat_turn:request"}
CALL = {"spanId": "call", "runId": "turn", "parentId": "turn", "kind": "llm"}
BEGINNING = [
    event("worker:started", 0),
    event("fiber:run:started", 0, **TURN),
    event("span:start", 0, **CALL, input=[{"role": "user", "content": "Hi"}]),
]
COMPLETED = event("fiber:run:completed", 9, **TURN)
ANSWERED = event("span:end", 20, **CALL, status="ok", output="Hello", inputTokens=3)
STALLED = [event("chat:stream:stalled", 5), COMPLETED]
OUTCOME = """
    select runs.status, call.status, unreported, runs.spans, runs.input
    from runs join spans as call using (run_id) where kind = 'llm'
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "of_run", "of_call", "unreported"),
    [
        ([], "running", "running", 0),
        ([COMPLETED], "ok", "running", 0),  # a call may outlive its turn
        (STALLED, "interrupted", "interrupted", 1),
        ([*STALLED, ANSWERED], "interrupted", "ok", 0),
        ([event("message:cancel", 5), COMPLETED], "cancelled", "cancelled", 1),
        ([event("fiber:run:failed", 9, **TURN)], "error", "interrupted", 1),
        ([event("destroy", 0)], "interrupted", "interrupted", 1),
        ([COMPLETED, event("worker:started", 30)], "ok", "interrupted", 1),
        ([event("worker:started", 30, name="west")], "running", "running", 0),
    ],
)
def test_a_turn_is_one_run_and_its_call_ends_with_it(load, ending, of_run, of_call, unreported):
    data = load([*BEGINNING, *ending])
    assert data.rows(OUTCOME, at=3) == [["running", "running", 0, 2, "Hi"]]
    assert data.rows(OUTCOME) == [[of_run, of_call, unreported, 2, "Hi"]]


def test_an_exported_turn_keeps_its_outcome(load, tmp_path):
    other = {"fiberId": "other", "fiberName": "pack"}
    later = [event("fiber:run:started", 30, **other), event("message:error", 31, error="No")]
    write_recording(tmp_path / "all.ndjson", [*BEGINNING, *STALLED, *later])
    cli("export", "all.ndjson", "--run", "turn", "-o", "one.ndjson", cwd=tmp_path)
    data = load(tmp_path / "one.ndjson")
    assert data.rows(OUTCOME) == [["interrupted", "interrupted", 1, 2, "Hi"]]
    assert data.rows("from events where ts > (select ended_at from runs)") == []
