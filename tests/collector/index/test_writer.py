"""One thread writes, and whatever it does meanwhile, a reader sees one state."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents_devtools_collector.index.materialized import MaterializedViews
from tests.support import lines_of, span


def test_a_snapshot_stands_while_events_arrive_and_the_past_moves(load):
    data = load([span("a", run="a"), span("b", run="b")])
    with data.index.snapshot({"runs"}) as present, data.index.snapshot({"runs"}, at=1) as past:
        data.index.load(lines_of(span("c", run="c"), after=2))
        assert data.column("select count(*) from runs") == [3]
        assert data.column("select count(*) from runs", at=3) == [3]
        both = "select (select count(*) from runs), count(*) from _events"
        assert present.execute(both).fetchall() == [(2, 2)]
        assert past.execute(both).fetchall() == [(1, 1)]


@pytest.mark.slow
def test_readers_and_loads_at_once_leave_the_writing_to_one_thread(load, monkeypatch):
    writers, move = set(), MaterializedViews._move
    data = load([span("first", run="first")])

    def watched_move(*arguments):
        writers.add(threading.current_thread())
        move(*arguments)

    def ask(number):
        view, at = ("runs", "spans", "findings")[number % 3], number if number % 2 else None
        return data.column(f"select count(*) from {view}", at=at)

    monkeypatch.setattr(MaterializedViews, "_move", watched_move)
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(ask, range(12))
        for seq in range(1, 30):
            data.index.load(lines_of(span(f"s{seq}", run=f"r{seq}"), after=seq))
        assert len(list(answers)) == 12
    assert len(writers) == 1
    assert data.column("select count(*) from runs") == [30]


def test_a_load_does_not_wait_for_the_whole_of_a_refresh(load, monkeypatch):
    data, loaded_by_then = load([span("a")]), []
    loading = threading.Thread(target=data.index.load, args=[lines_of(span("b"), after=1)])

    def between_views(*_):
        if not loaded_by_then:
            loading.start()
            while not data.index._writer._urgent:
                loading.join(0.001)
        loaded_by_then.append(data.index.events)

    monkeypatch.setattr(MaterializedViews, "_fill_in", between_views)
    data.index.refresh_all().result()
    assert loaded_by_then[:2] == [1, 2]
