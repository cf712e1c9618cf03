"""However the events reach the index, the views are the same."""

import io
import json
import random

import pytest

from agents_devtools_collector.chunks import numbered
from agents_devtools_collector.sources.files import Skipped, read_file
from agents_devtools_collector.store import catalog
from agents_devtools_collector.store.index import Index
from agents_devtools_collector.store.reads import recording
from agents_devtools_collector.store.sandbox import run_query
from tests.support import capture, event

STORIES = ["fiber-interrupted-sdk033", "tasks-sdk033", "recovery-exhausted", "mixed-a"]
OWN_SPANS = [
    event("span:start", 0, spanId="a", runId="a", name="run", kind="agent", input="hi"),
    event("span:start", 1, spanId="b", runId="a", parentId="a", name="chat", kind="llm"),
    event("span:delta", 2, spanId="b", runId="a", text="Hel"),
    event("span:end", 3, spanId="b", runId="a", status="ok", inputTokens=3),
    event("span:end", 4, spanId="a", runId="a", status="error", error="no"),
]


@pytest.fixture(scope="module")
def lines():
    content = b"".join(capture(name).read_bytes() for name in STORIES)
    content += "".join(json.dumps(one) + "\n" for one in OWN_SPANS).encode()
    chunks = numbered(read_file(io.BytesIO(content), "stories", Skipped()))
    return b"".join(chunk.lines for chunk in chunks).splitlines(keepends=True)


def every_view(index, at=None):
    return {
        view.name: sorted(run_query(index, f"from {view.name}", at=at).rows)
        for view in catalog.public_views()
    }


def test_loading_in_pieces_equals_a_rebuild(engine, load, lines):
    index = Index(engine)
    cuts = sorted(random.Random(1).sample(range(1, len(lines)), 25))
    for start, end in zip([0, *cuts], [*cuts, len(lines)], strict=True):
        index.load(b"".join(lines[start:end]))
        index.catch_up()
    assert every_view(index) == every_view(load(b"".join(lines)).index)
    index.close()


def test_the_past_equals_the_first_events_in_either_direction(load, lines):
    whole = load(b"".join(lines)).index
    whole.catch_up()
    for seq in (len(lines) - 2, 30, 95, 140, 60):
        assert every_view(whole, at=seq) == every_view(load(b"".join(lines[:seq])).index)


def test_an_export_opens_as_the_same_data(load, lines):
    original = load(b"".join(lines)).index
    assert every_view(load(b"".join(recording(original, {}))).index) == every_view(original)


def test_a_span_is_the_same_in_any_order(load):
    columns = "select * exclude (first_seq, last_seq) from spans order by span_id"
    assert load(OWN_SPANS[::-1]).rows(columns) == load(OWN_SPANS).rows(columns)


def test_payloads_of_the_wrong_shape_break_no_view(load):
    fields = "attempt maxAttempts code durationMs elapsedMs dueAt intervalMs inputTokens costUsd"
    fields += " count status error reason name kind fiberName callback attributes text confirms"
    ids = dict.fromkeys(["spanId", "fiberId", "runId", "incidentId", "id", "connectionId"], "x")
    types = {type for view in catalog.views().values() for type in view.reads}
    events = [
        event(type) | {"payload": ids | dict.fromkeys(fields.split(), odd)}
        for type in sorted(types | {"devtools:dropped"})
        for odd in (10**30, -1e308, "NaN", "text", [1], {"a": None}, None)
    ]
    events += [event(type) | {"payload": odd} for type in types for odd in (None, 7, [], "s")]
    data = load(events)
    assert len(every_view(data.index)["events"]) == len(events)


def test_a_line_that_duckdb_refuses_costs_only_itself(engine, lines):
    index = Index(engine)
    index.load(b"".join([*lines[:2], b'{"v":1,"seq":3,"broken\n', *lines[3:5]]))
    assert (index.events, index.unloadable, index.last_seq) == (4, 1, 5)
    index.close()


@pytest.mark.parametrize("view", catalog.public_views(), ids=lambda view: view.name)
def test_every_column_is_documented(load, view):
    assert load([event("x")]).column(f"describe {view.name}") == list(view.columns)
