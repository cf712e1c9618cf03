"""Clear hides what had ended, and keeps what was open, however that ends later."""

import pytest

from agents_devtools_collector.index.queries import read_rows
from tests.collector.sql.test_schedules import by, gone
from tests.collector.stories import calls, job, of, recovery, run
from tests.support import CAPTURES, T0, event

PAGE = {"limit": 50, "skip": 0, "cards": 9, "skip_cards": 0, "selected": 0, "sort": "started"}
WINDOW = {"from": T0, "to": T0 + 10**6, "pixel_us": 1000, "shortest": 0, "by_instance": False}


def work(name):
    """Open work of each kind, with a finding about the run, the recovery and the schedule."""
    events = [
        *run(name, calls(name, [1] * 4), took=None),
        *recovery(10),
        job("create", 0, recurs=True, confirms=True),
        job("execute", 1, run=1),
        job("error", 2, run=1),
        event("connect", connectionId="c"),
    ]
    return by(name, *of(name, events))


def test_every_view_keeps_the_work_that_was_open(load):
    before = [*work("over"), *gone("over", at=5000), *work("open"), *work("killed")]
    data = load([*before, *gone("killed", at=6000)])
    names = ["Shop/killed", "Shop/open"]
    asked = PAGE | WINDOW | {"after": len(before), "lanes": [*names, "Shop/over"]}

    def instances(rows):
        return sorted(row["instance"] for row in rows)

    # First with nothing sent since the Clear, and then after one process has been lost.
    for at in (len(before), None):

        def read(query, at=at):
            return read_rows(data.index, query, asked | {"at": at})

        for query in ("runs", "incidents", "connections", "instances_at_work", "timeline_lanes"):
            assert [one for one in instances(read(query)) if one != "Shop/east"] == names, query
        assert instances(read("schedule_groups")[0]["cards"]) == names
        assert instances(read("timeline_spans")) == sorted(names * 5)
        for query in ("timeline_density", "timeline_summary"):
            assert sum(row["spans"] for row in read(query)) == 10
        [extent] = read("timeline_extent")
        assert T0 == extent["first"] < extent["last"]
        assert extent["has_running"]
        found = {(one["instance"], one["rule"]) for one in read("problems")[0]["findings"]}
        rules = ("tool-loop", "recovery-loop", "schedule-failed")
        assert found >= {(name, rule) for name in names for rule in rules}
        assert "Shop/over" not in dict(found)


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(CAPTURES.glob("cloudflare/*.ndjson")), ids=lambda p: p.stem)
def test_no_clear_hides_what_cloudflare_had_open(load, path):
    data = load(path)
    is_open = "status in ('running', 'active', 'open', 'pending', 'retrying')"
    for after in range(1, data.index.last_seq, 1 + data.index.last_seq // 12):
        for query in ("runs", "incidents", "connections", "schedule_groups"):
            view = query.replace("_groups", "s")
            were_open = data.column(f"select first_seq from {view} where {is_open}", at=after)
            rows = read_rows(data.index, query, PAGE | {"after": after, "cards": 99})
            shown = {one["first_seq"] for row in rows for one in row.get("cards", [row])}
            assert shown >= set(were_open), (query, after)
