"""`open` reads a folder of logs newest first, and follows it."""

import os
from contextlib import closing

import pytest

from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.queries import run_query
from agents_devtools_collector.pipeline import loading
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.settings import DEFAULTS
from benchmarks.session_logs import SessionLog
from tests.collector.pipeline.test_cache import TEXTS, WITHOUT_SEQS, folder, home, logs, read
from tests.support import strict_json, wait_for

__all__ = ["folder", "home", "logs"]


def assert_as_fresh(collector, folder):
    fresh = read(folder, queries=WITHOUT_SEQS, no_history=True).rows
    expected = {name: sorted(map(str, map(strict_json, rows))) for name, rows in fresh.items()}

    def shown():
        return {name: sorted(map(str, collector.rows(sql))) for name, sql in WITHOUT_SEQS.items()}

    wait_for(lambda: sorted(map(str, collector.rows(WITHOUT_SEQS["spans"]))) == expected["spans"])
    assert shown() == expected


def test_the_newest_log_comes_first_whatever_its_file_says(logs, folder, start_collector):
    for age, log in enumerate(logs):
        os.utime(log.path, (1e9 - age, 1e9 - age))
    collector = start_collector("open", folder)
    prompts = collector.column("select input from runs order by first_seq")
    assert prompts == [log.prompt for log in reversed(logs)]
    status = collector.get("/api/status")
    assert (status["logs"], status["isFollowing"]) == ({"read": 4, "total": 4}, True)


def test_a_log_is_followed_line_by_line(logs, folder, start_collector):
    log = logs[0]
    start = log.path.stat().st_size
    log.add_prompts(1)
    whole = log.path.read_bytes()
    log.path.write_bytes(whole[:start])
    collector = start_collector("open", folder)
    earlier = collector.rows("select span_id, first_seq from spans order by all")
    lines = whole[start:].splitlines(keepends=True)
    open_work = "select kind from spans where status <> 'ok' order by started_at, first_seq"
    for count, kinds in ((1, ["agent"]), (2, ["agent", "tool"]), (5, ["agent"])):
        with log.path.open("ab") as file:  # and half of the next line
            file.write(whole[file.tell() : start + len(b"".join(lines[:count])) + 100])
        wait_for(lambda kinds=kinds: collector.column(open_work) == kinds)
        assert collector.column("select status from runs where status <> 'ok'") == ["running"]
        assert collector.rows("from findings") == []
        assert collector.get("/api/status")["skipped"]["count"] == 0
    log.path.write_bytes(whole)
    assert_as_fresh(collector, folder)
    now = collector.rows("select span_id, first_seq from spans order by all")
    assert [row for row in now if row in earlier] == earlier


@pytest.mark.slow
def test_logs_may_come_go_and_be_rewritten(logs, folder, start_collector):
    collector = start_collector("open", folder)
    assert_as_fresh(collector, folder)
    SessionLog(folder, 9, TEXTS).add_prompts(1)
    assert_as_fresh(collector, folder)
    logs[1].path.write_text(logs[1].path.read_text().replace("Fix bug", "Add bug"))
    assert_as_fresh(collector, folder)
    last_seq = collector.get("/api/status")["lastSeq"]
    assert collector.column("select count(*) from runs", at=last_seq) == [5]
    logs[2].path.unlink()
    assert_as_fresh(collector, folder)
    assert collector.column("select count(*) from runs", at=last_seq) == [4]


@pytest.mark.slow
def test_the_page_goes_on_from_the_cache(logs, folder, home, start_collector):
    first = start_collector("open", folder)
    first.rows("from findings")
    envelopes = first.get("/events")
    wait_for(lambda: list(home.glob("cache/*.cache")))
    first.kill()
    second = start_collector("open", folder)
    assert_as_fresh(second, folder)
    assert second.get("/events") == envelopes
    for _ in range(2):
        logs[0].add_prompts(1)
        assert_as_fresh(second, folder)
    assert read(folder).restored


@pytest.mark.slow
def test_what_nobody_finishes_is_reported(logs, folder, start_collector):
    collector = start_collector("open", folder)
    collector.rows("select 1")
    os.truncate(path := logs[0].path, path.stat().st_size - 20)
    troubled = "select status from runs where status <> 'ok'"
    wait_for(lambda: collector.column(troubled) == ["running"])
    os.utime(path, (1e9, 1e9))
    wait_for(lambda: collector.column(troubled) == ["interrupted"])
    assert collector.get("/api/status")["skipped"]["count"] == 1


def test_the_newest_log_is_shown_while_a_large_cache_is_copied(logs, folder, engine, monkeypatch):
    monkeypatch.setattr(loading, "_WORTH_A_PREVIEW", 0)
    monkeypatch.setattr(loading, "_FIRST_BATCH_BYTES", 1)
    read(folder)
    inputs = Inputs.from_paths((str(folder),))
    with closing(Index(engine)) as preview:
        index = loading.Loading(engine, inputs, DEFAULTS, is_followed=True).open(preview)
        assert run_query(preview, "select input from runs").rows == [
            b'["%b"]' % logs[-1].prompt.encode()
        ]
    with closing(index):
        assert index.origin == preview.origin
        assert (run_query(index, "select count(*) from runs").rows, index.rewrites) == ([b"[4]"], 1)
