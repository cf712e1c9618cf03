"""What is decided from outside a run, a schedule or a socket goes with its export."""

import json

import pytest

from tests.collector.conversation.talks import Thread, asks, result, says, user
from tests.collector.export.reopening import (
    Rows,
    assert_no_row_changed,
    assert_reopens_as_shown,
    exported,
)
from tests.collector.stories import MINUTE, activity, calls, job, of, run, sockets, span
from tests.support import T0, capture, cli, event, write_recording

LONG = "A long prompt, which is stored once. " * 100


def sent_by(sender, events):
    return [{"channel": "agents:span", "sender": sender, "event": one} for one in events]


def turn(id, at, *signs, ending="completed", name="east"):
    fiber = {"fiberId": id, "fiberName": f"__cf_internal_chat_turn:of-{id}"}
    call = span(id, "llm", "chat", at + 1, input=[user(LONG), user(f"PROMPT of {id}")])
    events = [event("fiber:run:started", at, **fiber), *call, *signs]
    return of(name, [*events, event(f"fiber:run:{ending}", at + 50, **fiber)])


WORKER = [
    event("connect", 0, connectionId="c"),
    event("queue:create", 0, id="q", callback="mail"),
    job("create", 0, intervalMs=1000),
    *turn("failed", 100, event("message:error", 120, error="ERROR of failed")),
    *turn("cancelled", 200, event("message:cancel", 220)),
    *turn("evicted", 300, ending="interrupted"),
    *of("west", run("cut", took=None)),
    *of("west", [event("worker:started", 400)]),
    *activity(MINUTE, 3 * MINUTE, MINUTE),
    *of("SECRET", run("late", at=9 * MINUTE, input="PROMPT of late")),
]


@pytest.mark.slow
def test_cloudflare_work_keeps_its_ending_and_tells_nothing_of_other_runs(load):
    original = Rows(load(WORKER).index)
    assert [row["status"] for row in original.of["connections"].values()] == ["lost"]
    assert "schedule-overdue" in [one["rule"] for one in original.findings]
    for view in ("connections", "schedules"):
        content = assert_reopens_as_shown(load, original, view)
        assert not any(word in content for word in (b"PROMPT", b"ERROR", b"SECRET"))
        again = Rows(load(exported(load(content).index, view=view)).index)
        assert_no_row_changed(original, again, "exported twice")
    content = assert_reopens_as_shown(load, original, "runs", status="cancelled")
    assert (content.count(b"PROMPT"), content.count(b"ERROR")) == (1, 0)
    assert_reopens_as_shown(load, original, "runs", run="cut")


def test_a_zoomed_timeline_has_whole_spans_with_no_event_in_view(load):
    original = Rows(load(WORKER).index)
    content = assert_reopens_as_shown(load, original, "timeline", start=T0 + 103, end=T0 + 104)
    runs = "select run_id, status from runs order by 1"
    assert load(content).rows(runs) == [["cut", "interrupted"], ["failed", "error"]]


def test_a_death_a_loss_and_the_time_go_with_an_open_run(load):
    lost = {"count": 2, "until": T0 + 50, "reasons": {"queue full": 2}}
    events = [
        *sent_by("dead", [*run("dead", took=None), event("devtools:dropped", 5, **lost)]),
        *sent_by("stuck", run("stuck", span("stuck", "tool", "wait", took=None), took=None)),
        *sent_by("other", of("SECRET", activity(0, 9 * MINUTE, MINUTE))),
        *sent_by(None, [event("devtools:client:lost", 60, None, None, sender="dead")]),
        *sent_by("wrong clock", of("SECRET too", activity(99 * MINUTE, 99 * MINUTE))),
    ]
    original = Rows(load(events).index)
    assert {one["rule"] for one in original.findings} >= {"stuck-run", "interrupted-run"}
    assert [row["incomplete"] for _, row in sorted(original.of["runs"].items())] == [True, False]
    for name in ("dead", "stuck"):
        content = assert_reopens_as_shown(load, original, "runs", run=name)
        assert b"SECRET" not in content
        assert load(content).column("select instance from instances where agent <> ''") == [
            "Shop/east"
        ]


def test_moved_and_withdrawn_spans_stay_so(load):
    events = []
    main, asked = Thread(events), asks("search")
    talk = main.call([user("Orders?")], asked)
    main.call([*talk, result(asked, "none")], says("None."))
    ids = {"spanId": "moved", "runId": "away"}
    events += sent_by(
        "p",
        [
            *run("home", span("home", "tool", "guess", id="guess", inferred=True)),
            *span("away", "llm", "chat", id="moved", parent=None, inputTokens=5),
            event("span:update", 20, **ids, movedTo="home", parentId="home"),
            event("span:update", 21, spanId="guess", runId="home", withdrawn=True),
        ],
    )
    original = Rows(load(events).index)
    assert sorted(row["spans"] for row in original.of["runs"].values()) == [2, 4]
    for row in original.of["runs"].values():
        assert_reopens_as_shown(load, original, "runs", run=row["run_id"])


def test_problems_keep_what_they_count(load):
    events = [
        *sockets(25, 10_000, 6000, 1006),
        *run("flaky", calls("flaky", range(3), status="error", error="down")),
        *run("lucky", calls("lucky", [9])),
        *run("fine", input="PROMPT"),
    ]
    original = Rows(load(events).index)
    assert {"abnormal-close", "tool-failing"} <= {one["rule"] for one in original.findings}
    assert b"PROMPT" not in assert_reopens_as_shown(load, original, "problems")


def test_a_filtered_stream_counts_what_it_lacks(load):
    original = load([*run("r", input="PROMPT", status="error", error="No"), *run("other")])
    content = exported(original.index, view="stream", errors=True)
    assert b"PROMPT" not in content
    data = load(content)
    assert data.rows("select run_id, incomplete from runs") == [["r", True]]
    [summary] = data.column("select summary from findings where rule = 'events-lost'")
    assert summary == "The data lacks 1 event (left out by the filter of an export)."


@pytest.mark.parametrize(
    ("flags", "name", "runs"),
    [
        (["--since", T0 + 110, "--until", T0 + 115], "part.html", ["failed"]),
        pytest.param(["--agent", "Shop/west"], "part.ndjson", ["cut"], marks=pytest.mark.slow),
        pytest.param(["--run", "canc"], "part.ndjson.gz", ["cancelled"], marks=pytest.mark.slow),
    ],
)
def test_the_flags_of_export_select_whole_runs(load, tmp_path, flags, name, runs):
    whole = write_recording(tmp_path / "all.ndjson", WORKER)
    assert cli("export", whole, *flags, "-o", tmp_path / name).returncode == 0
    reopened = Rows(load(tmp_path / name).index)
    assert [row["run_id"] for row in reopened.of["runs"].values()] == runs
    assert_no_row_changed(Rows(load(whole).index), reopened, flags)


def test_a_turn_with_no_model_call_can_be_named(load):
    [row] = load(capture("chat-turns")).rows(
        "from runs where status = 'error' order by first_seq limit 1"
    )
    done = cli("export", capture("chat-turns"), "--run", row[0], "-o", "-")
    assert load(done.stdout.encode()).rows("from runs") == [row]
    assert json.loads(done.stdout.splitlines()[-1])["event"]["payload"]["runId"] == row[0]


@pytest.mark.slow
def test_without_content_a_lost_socket_is_still_lost(load, tmp_path):
    whole = write_recording(tmp_path / "all.ndjson", WORKER)
    done = cli("export", whole, "--until", T0 + 1, "--no-content", "-o", "-")
    assert load(done.stdout.encode()).column("select status from connections") == ["lost"]


@pytest.mark.slow
def test_a_period_of_the_history_has_whole_runs(load, start_collector, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTS_DEVTOOLS_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    collector = start_collector()
    collector.send(*WORKER)
    collector.stop()
    done = cli("export", "history", "--since", T0 + 110, "--until", T0 + 115, "-o", "-")
    assert load(done.stdout.encode()).rows("select run_id, status from runs") == [
        ["failed", "error"]
    ]
