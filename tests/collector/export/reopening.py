"""Export what a view shows, open that alone, and compare the rows with those of the original."""

import json

from agents_devtools_collector.export.files import recording
from agents_devtools_collector.index.queries import read_rows, run_query

TABLES = ("runs", "spans", "incidents", "schedules", "connections")
_ALL = {"limit": 1000, "skip": 0, "cards": 1000, "skip_cards": 0, "selected": 0, "shortest": -1e15}


def table(index, name, at=None):
    result = run_query(index, f"from {name}", at=at)
    return [dict(zip(result.columns, json.loads(row), strict=True)) for row in result.rows]


class Rows:
    """All that the views give, each row by its first event."""

    def __init__(self, index, at=None):
        self.index, self.at = index, at
        self.parts = {}  # several views may give the same export, and opening one is slow
        self.of = {
            name: {row["first_seq"]: row for row in table(index, name, at)} for name in TABLES
        }
        self.findings = table(index, "findings", at)
        self.now = self.read("latest"), self.read("horizon", until=at or index.last_seq)

    def read(self, name, **filters):
        return read_rows(self.index, name, _ALL | filters | {"at": self.at})

    def shown(self, view, **filters):
        """The rows that the page's own queries give it, as pairs of a table and a first event."""

        def of(name, query, key="first_seq", **more):
            return {(name, row[key]) for row in self.read(query, **filters | more)}

        if view == "runs":
            return of("runs", "run" if "run" in filters else "runs")
        if view == "recovery":
            return of("incidents", "incidents") | of("spans", "turns")
        if view == "connections":
            return of("connections", "connections")
        if view == "schedules":
            groups = self.read("schedule_groups", **filters)
            return {("schedules", card["first_seq"]) for one in groups for card in one["cards"]}
        if view == "timeline":
            lanes = [row["instance"] for row in self.read("timeline_lanes", **filters)]
            window = {"from": filters.get("start", 0), "to": filters.get("end", 1e14)}
            return of("spans", "timeline_spans", "seq", lanes=lanes, **window)
        return set()


def exported(index, **filters):
    return b"".join(recording(index, filters))


def assert_no_row_changed(original, reopened, what):
    """So nothing in the export is half of a thing, whether it was shown or came along."""
    for name, rows in reopened.of.items():
        assert rows == {seq: original.of[name].get(seq) for seq in rows}, (what, name)
    if any(
        row["status"] in ("running", "open")
        for rows in reopened.of.values()
        for row in rows.values()
    ):
        assert reopened.now == original.now, what
    known = {(one["rule"], one["instance"], one["group_key"]) for one in original.findings}
    assert {
        (one["rule"], one["instance"], one["group_key"]) for one in reopened.findings
    } <= known, what
    runs = {row["run_id"] for row in reopened.of["runs"].values()}
    schedules = {(row["instance"], row["schedule_id"]) for row in reopened.of["schedules"].values()}
    for one in original.findings:
        has_runs = runs >= set(one["run_ids"])
        has_schedules = schedules >= {(one["instance"], id) for id in one["schedule_ids"]}
        if (one["run_ids"] or one["schedule_ids"]) and has_runs and has_schedules:
            assert one in reopened.findings, what


def assert_reopens_as_shown(load, original, view, **filters):
    """Returns the export."""
    what = view, filters, original.at
    content = exported(original.index, view=view, at=original.at, **filters)
    shown = original.shown(view, **filters)
    if content.count(b"\n") == 1:
        assert not shown, what
        return content
    events = content.partition(b"\n")[2]
    if events.count(b"\n") == original.index.events and b"devtools:omitted" not in events:
        reopened = original  # it has every event
    else:
        reopened = original.parts[events] = original.parts.get(events) or Rows(load(content).index)
    assert_no_row_changed(original, reopened, what)
    assert shown <= {(name, seq) for name, rows in reopened.of.items() for seq in rows}, what
    if view in ("runs", "schedules", "connections"):  # no run comes along
        assert {("runs", seq) for seq in reopened.of["runs"]} <= shown, what
    if view == "problems":
        [before], [after] = original.read("problems", **filters), reopened.read("problems")
        again = [one | {"place": 0} for one in after["findings"]]
        assert all(one | {"place": 0} in again for one in before["findings"]), what
    if view == "stream":
        page = filters | {"until": original.at or original.index.last_seq}
        after = reopened.read("stream_rows", **page)
        assert [one for one in original.read("stream_rows", **page) if one not in after] == [], what
    return content
