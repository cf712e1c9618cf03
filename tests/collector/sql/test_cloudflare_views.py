"""Real captures, with the outcomes that their agents were driven to."""

import pytest

from tests.support import capture, event

TURNS = "select status, error from spans where kind = 'turn' order by started_at"
STALLED = ["interrupted", "The model's stream stalled"]
EVICTED = ["interrupted", "The instance was evicted or restarted"]


@pytest.mark.parametrize("name", ["chat-turns", "chat-turns-sdk033"])
def test_a_completed_turn_is_not_always_a_success(load, name):
    turns = load(capture(name)).rows(TURNS)
    assert [status for status, _ in turns][:4] == ["ok", "error", "error", "cancelled"]
    assert turns[1][1] == "model overloaded (529)"


def test_a_stalled_turn_and_its_continuation(load):
    assert load(capture("chat-turns-sdk033")).rows(TURNS)[4:] == [STALLED, ["ok", None]]


@pytest.mark.parametrize("name", ["fiber-interrupted", "fiber-interrupted-sdk033"])
def test_a_crash(load, name):
    data = load(capture(name))
    assert data.rows(TURNS) == [EVICTED, ["ok", None]]
    fibers = "select name, status, duration_ms is null from spans where kind = 'fiber'"
    assert data.rows(f"{fibers} order by started_at") == [
        ["warm-cache", "ok", False],
        ["validate", "error", False],
        ["import-catalog", "interrupted", True],
        ["export-report", "interrupted", True],
        ["corrupt-checkpoint", "interrupted", True],
        ["thumbnail", "error", False],
        ["import-catalog", "ok", False],
    ]
    sockets = data.column("select status from connections order by opened_at")
    assert sockets == ["lost", "lost", "closed", "closed"]
    assert data.rows("select status, attempts from incidents") == [["completed", 1]]


def test_tasks_and_their_steps(load):
    steps = "select list(s.status order by s.started_at) from spans s where s.parent_id = t.span_id"
    tasks = f"select status, ({steps}) from spans t where kind = 'task' order by started_at"
    assert load(capture("tasks-sdk033")).rows(tasks) == [
        ["ok", ["ok", "ok"]],
        ["ok", ["error", "ok", "ok"]],
        ["error", ["error", "error"]],
        ["cancelled", ["ok"]],
    ]


def test_exhausted_outranks_the_failure_that_follows(load):
    data = load(capture("recovery-exhausted"))
    incidents = "select status, attempts, max_attempts, reason from incidents order by started_at"
    assert data.rows(incidents) == [
        ["exhausted", 2, 3, "no_progress_timeout"],
        ["failed", 2, 1, None],
    ]
    assert data.rows(TURNS) == [STALLED] * 4


def test_schedules(load):
    columns = "callback, status, confirmed, runs, retries, last_error"
    data = load(capture("schedule-retry-cancel"))
    assert data.rows(f"select {columns} from schedules order by first_seq") == [
        ["chargeCard", "failed", True, 1, 2, "card declined"],
        ["syncLedger", "executed", False, 1, 1, None],
        ["remind", "failed", True, 1, 0, "no retry allowed"],
        ["expireCart", "cancelled", True, 0, 0, None],
        ["sendDigest", "pending", True, 0, 0, None],
        ["printLabel", "executed", False, 1, 0, None],
    ]


def test_a_queued_job_that_works_is_not_pending_for_ever(load):
    jobs = "select callback, status, confirmed, runs from schedules order by first_seq"
    assert load(capture("queue-retry-error")).rows(jobs)[:3] == [
        ["resizeImage", "executed", False, None],
        ["deliverWebhook", "executed", False, 1],
        ["reindex", "failed", True, 1],
    ]


def test_a_recurring_schedule_goes_by_its_latest_run(load):
    steps = ["create", "execute", "error", "execute", "retry"]
    data = load(
        [event(f"schedule:{step}", n * 100, id="s", error="x") for n, step in enumerate(steps)]
    )
    statuses = [data.column("select status from schedules", at=seq)[0] for seq in range(1, 6)]
    assert statuses == ["pending", "executed", "failed", "executed", "retrying"]
    assert data.rows("select runs, failures, observed_interval_ms from schedules") == [[2, 1, 200]]


def test_reused_and_overlapping_connection_ids(load):
    reused = "select connection_id, close_code, duration_ms from connections"
    assert load(capture("abnormal-close")).rows(f"{reused} order by opened_at")[-4:] == [
        ["mobile-7", 1006, 329],
        ["mobile-7", 1000, 515],
        ["laptop-2", 4000, 824],
        ["laptop-2", None, None],
    ]


def test_a_close_from_before_the_recording_takes_no_later_socket(load):
    types = ["disconnect", "connect", "disconnect", "disconnect", "connect"]
    data = load([event(type, n, connectionId="c") for n, type in enumerate(types)])
    assert data.rows("select status, duration_ms from connections order by first_seq") == [
        ["closed", None],
        ["closed", 1],
        ["closed", None],
        ["open", None],
    ]


@pytest.mark.parametrize(
    ("start", "end"),
    [
        (None, None),
        (
            event("fiber:run:started", 1, fiberId="f", fiberName="__cf_internal_chat_turn:r"),
            event("fiber:run:completed", 8, fiberId="f"),
        ),
        (
            event("task:accepted", 1, runId="t", definition="__cf_internal_chat_turn"),
            event("task:completed", 8, runId="t"),
        ),
    ],
)
def test_an_announced_turn_counts_once(load, start, end):
    finish = event("chat:turn:finish", 9, requestId="r", status="error", error="no model")
    events = [event("chat:turn:start", requestId="r"), start, end, finish]
    assert load([one for one in events if one]).rows(TURNS) == [["error", "no model"]]


def test_a_turn_is_not_blamed_for_what_is_not_its_own(load):
    name = "__cf_internal_chat_turn:mine"
    data = load(
        [
            event("fiber:run:started", 0, fiberId="f", fiberName=name),
            event("message:error", 1, name="west", error="another instance"),
            event("message:cancel", 2, requestId="a queued request"),
            event("fiber:run:completed", 3, fiberId="f", fiberName=name),
            event("message:error", 3, error="after the turn"),
        ]
    )
    assert data.rows(TURNS) == [["ok", None]]


def test_levels_are_not_guessed_from_substrings(load):
    data = load(
        [
            event("error_budget:checked"),
            event("mcp:client:connect", state="ready"),
            event("mcp:client:connect", state="failed"),
            event("payment:failed"),
            event("disconnect", code=1006),
        ]
    )
    levels = data.column("select level from events order by seq")
    assert levels == ["info", "info", "error", "error", "warn"]


def test_instances_are_named_as_sent(load):
    halves = [("A", "%ED%95%9C"), ("A", None), (None, "n"), (None, None)]
    data = load([event("x", agent=agent, name=name) for agent, name in halves])
    names = data.column("select instance from instances order by 1")
    assert names == ["(system)", "?/n", "A/%ED%95%9C", "A/?"]


@pytest.mark.parametrize("steps", ["abc", "cba", "bca"])
def test_of_steps_that_start_in_one_millisecond_the_last_is_the_cause(load, steps):
    started = [event("task:step:started", 1, runId="r", step=step) for step in steps]
    failed = event("task:failed", 2, runId="r", error="no")
    data = load([event("task:accepted", runId="r"), *started, failed])
    assert data.column("select cause_span_id from runs") == [f"r:{steps[-1]}:1"]


def test_what_a_destroyed_agent_leaves_open(load):
    data = load([
        event("connect", connectionId="c"), event("schedule:create", id="s"),
        event("fiber:run:started", fiberId="f"), event("destroy", 1),
    ])  # fmt: skip
    views = ("connections", "schedules", "runs")
    assert [data.column(f"select status from {view}") for view in views] == [
        ["unknown"],
        ["cancelled"],
        ["interrupted"],
    ]
