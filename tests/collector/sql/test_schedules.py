"""What becomes of a schedule when its run hangs, or its scheduler or process goes."""

import pytest

from tests.collector.stories import MINUTE, activity, job, of
from tests.support import event


def by(sender, *events):
    return [{"channel": "c", "event": one, "sender": sender} for one in events]


def gone(sender, fate="lost", at=9000, **fields):
    return by("collector", event(f"devtools:client:{fate}", at, sender=sender, **fields))


def create(at=0, recurs=True, **fields):
    return job("create", at, recurs=recurs, confirms=True, **fields)


def begin(at, run=None):
    return job("execute", at, run=run, confirms=True)


def skips(count, start=200):
    return [job("skip", start + n) for n in range(count)]


RAN = [create(), begin(100, 1), job("complete", 150, run=1)]
HUNG = [create(), begin(100, 1), *skips(51)]
STUCK, CUT_OFF = ["schedule-stuck"], ["schedule-interrupted"]

# Each has its events, then status, stop_reason, running, skips and the rules that fire.
STORIES = {
    "killed": (by("a", *RAN) + gone("a"), "interrupted", "lost", 0, 0, []),
    "exited": (by("b", *RAN) + gone("b", "ended"), "executed", "ended", 0, 0, []),
    "unsent": (by("c", *RAN) + gone("c", "unsent", count=3), "unknown", "unsent", 0, 0, []),
    "shut down": (
        by("d", create(intervalMs=1000), *RAN[1:], job("stop", 200), *activity(0, 2 * MINUTE)),
        "executed", "scheduler", 0, 0, [],
    ),
    "done before the kill": (
        by("e", create(recurs=False), *RAN[1:]) + gone("e"), "executed", None, 0, 0, [],
    ),
    "failed before the kill": (
        by("f", *RAN[:2], job("error", 150, run=1)) + gone("f"),
        "failed", "lost", 0, 0, ["schedule-failed"],
    ),
    "killed in a run": (by("g", *HUNG) + gone("g"), "interrupted", "lost", 0, 51, CUT_OFF),
    "restarted": (
        by("h", *HUNG) + by("h2", create(500)) + gone("h"), "pending", None, 0, 51, CUT_OFF,
    ),
    "one of two workers killed": (
        by("i", create()) + by("i2", *RAN) + gone("i2"), "executed", None, 0, 0, [],
    ),
    "one of two workers hung": (
        by("j", *HUNG) + by("j2", create(500), begin(600, 1), job("complete", 650, run=1)),
        "running", None, 1, 51, STUCK,
    ),
    "restarted in an old recording": (
        by("k", job("create", 0, confirms=True), begin(100))
        + by("k2", job("create", 500, confirms=True)),
        "pending", None, 0, 0, [],
    ),
    "hung": (by("l", *HUNG), "running", None, 1, 51, STUCK),
    "slow": (by("m", *HUNG[:4]), "running", None, 1, 2, []),
    "resumed": (by("n", *HUNG, job("cancel", 300), create(400)), "running", None, 1, 51, STUCK),
    "paused": (
        by("o", *HUNG, job("cancel", 300, reason="paused")), "running", "paused", 1, 51, STUCK,
    ),
    "removed, then done": (
        by("p", *HUNG, job("cancel", 300), job("complete", 400, run=1)),
        "cancelled", "cancelled", 0, 51, [],
    ),
    "hung until a shutdown": (
        by("q", *HUNG, job("stop", 300), job("interrupt", 301, run=1)),
        "interrupted", "scheduler", 0, 51, CUT_OFF,
    ),
    "hung with no skips": (
        by("r", create(intervalMs=1000), begin(100), *activity(0, 2 * MINUTE)),
        "running", None, 1, 0, STUCK,
    ),
    "set again by its own run": (
        by("s", create(recurs=False), begin(100, 1), create(120, False), RAN[2]),
        "pending", None, 0, 0, [],
    ),
    "stored by Cloudflare": (
        [one | {"isolate": True} for one in by("t", *(job("execute", n) for n in range(3)))]
        + gone("t"),
        "executed", None, None, 0, [],
    ),
    "destroyed": (
        by("u", *(job("execute", n) for n in range(3)), event("destroy", 9)),
        "executed", "destroyed", None, 0, [],
    ),
}  # fmt: skip


def test_a_schedule_and_its_findings_tell_the_same_story(load):
    data = load(
        [
            one | {"event": of(name, [one["event"]])[0]}
            for name, (events, *_) in STORIES.items()
            for one in events
        ]
    )
    rows = data.rows("""
        select instance[6:], status, stop_reason, running, skips, (
            select coalesce(list(rule), []) from findings
            where findings.instance = schedules.instance and schedule_id in schedule_ids
        )
        from schedules
    """)
    assert {name: rest for name, *rest in rows} == {
        name: rest for name, (_, *rest) in STORIES.items()
    }
    assert data.column("select summary from findings where instance = 'Shop/hung'") == [
        'A run of the schedule "sweep" is still going after at least 150 ms,'
        " and has caused 51 skipped runs."
    ]


@pytest.mark.parametrize(
    ("runs", "outcomes", "since_ms", "lasted"),
    [((1, 2, 1), ["error", None], 200, None), ((None,) * 3, [None, "error"], 100, 100)],
)
def test_an_outcome_goes_to_the_run_that_it_names_or_else_the_latest(
    load, runs, outcomes, since_ms, lasted
):
    data = load(
        [create(), begin(100, runs[0]), begin(200, runs[1]), job("error", 300, run=runs[2])]
    )
    assert data.rows("""
        select [run.outcome for run in recent_runs], running,
            datediff('ms', created_at, running_since), last_duration_ms
        from schedules
    """) == [[outcomes, 1, since_ms, lasted]]
