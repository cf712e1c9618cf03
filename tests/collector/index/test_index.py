"""However the events reach the index, the views are the same."""

import io
import json
import os

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from agents_devtools_collector.export.files import recording
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.queries import run_query
from agents_devtools_collector.sources.files import Skipped, read_file
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.segments import numbered
from agents_devtools_protocol import limits
from tests.support import capture, event

STORIES = ["fiber-interrupted-sdk033", "tasks-sdk033", "recovery-exhausted", "mixed-a"]
OWN_SPANS = [
    event("span:start", 0, spanId="a", runId="a", name="run", kind="agent", input="hi"),
    event("span:start", 1, spanId="b", runId="a", parentId="a", name="chat", kind="llm"),
    event("span:delta", 2, spanId="b", runId="a", text="Hel"),
    event("span:end", 3, spanId="b", runId="a", status="ok", inputTokens=3),
    event("span:end", 4, spanId="a", runId="a", status="error", error="no"),
]
CLOUDFLARE_CALLS = [
    event("fiber:run:started", 0, name="west", fiberId="f", fiberName="pack"),
    event("span:start", 1, name="west", spanId="c", runId="f", parentId="f", kind="llm"),
    event("span:start", 1, name="west", spanId="d", runId="d", kind="llm"),
    event("fiber:run:failed", 2, name="west", fiberId="f", fiberName="pack", error="no"),
    event("worker:started", 3, name="west"),
]


@pytest.fixture(scope="module")
def lines():
    content = b"".join(capture(name).read_bytes() for name in STORIES)
    content += "".join(json.dumps(one) + "\n" for one in OWN_SPANS + CLOUDFLARE_CALLS).encode()
    segments = numbered(read_file(io.BytesIO(content), "stories", Skipped()), Packer(BlobStore()))
    return b"".join(segment.lines for segment in segments).splitlines(keepends=True)


def every_view(index, at=None):
    return {
        view.name: sorted(run_query(index, f"from {view.name}", at=at).rows)
        for view in catalog.public_views()
    }


@pytest.mark.slow
def test_views_that_were_made_before_any_event_are_the_same(engine, lines):
    prepared, plain = Index(engine), Index(engine)
    for step in prepared.preparations(catalog.views().keys()):
        step()
    for part in (lines[:1], lines[1:]):
        for index in (prepared, plain):
            index.load(b"".join(part))
        assert every_view(prepared) == every_view(plain)


def searching(examples):
    """An example takes seconds, so CI tries few and SEARCH_EXAMPLES asks for more."""
    return settings(
        max_examples=int(os.environ.get("SEARCH_EXAMPLES", examples)),
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def renumbered(lines):
    segments = numbered(
        read_file(io.BytesIO(b"".join(lines)), "mixed", Skipped()), Packer(BlobStore())
    )
    return b"".join(segment.lines for segment in segments).splitlines(keepends=True)


@searching(3)
@given(chance=st.randoms(use_true_random=True))
@pytest.mark.slow
def test_any_order_repeat_or_gap_loaded_in_pieces_equals_a_rebuild(engine, load, lines, chance):
    mixed = renumbered(chance.choices(lines, k=len(lines)))
    index = Index(engine)
    cuts = sorted(chance.sample(range(1, len(mixed)), 5))
    for start, end in zip([0, *cuts], [*cuts, len(mixed)], strict=True):
        index.load(b"".join(mixed[start:end]))
        index._refresh(catalog.views().keys()).result()
    assert every_view(index) == every_view(load(b"".join(mixed)).index)
    index.close()


@searching(8)
@given(
    kept=st.sets(st.sampled_from(range(len(OWN_SPANS))), min_size=1),
    chance=st.randoms(use_true_random=True),
)
@pytest.mark.slow
def test_spans_and_runs_are_the_same_in_any_order_and_however_often(load, kept, chance):
    events = [OWN_SPANS[place] for place in sorted(kept)]
    # A piece of text that comes twice is told from the same text again only by its sender.
    mixed = events + [
        one for one in events if one["type"] != "span:delta" and chance.random() < 0.5
    ]
    chance.shuffle(mixed)
    in_order, shuffled = load(events), load(mixed)
    for view in ("spans", "runs"):
        rows = f"select * exclude (first_seq, last_seq) from {view} order by 1"
        assert shuffled.rows(rows) == in_order.rows(rows) != []
    ended = {one["payload"]["spanId"] for one in events if one["type"] == "span:end"}
    assert set(shuffled.column("select span_id from spans where status <> 'running'")) == ended


@searching(8)
@given(share=st.floats(0.01, 1))
def test_a_file_cut_anywhere_gives_the_events_before_the_cut(load, lines, share):
    whole = b"".join(lines)
    cut = whole[: int(len(whole) * share)]
    is_torn = not cut.endswith(b"\n") and whole[len(cut)] != ord("\n")
    data = load(cut)
    assert (data.index.events, data.skipped.count) == (len(cut.splitlines()) - is_torn, is_torn)


@pytest.mark.slow
@pytest.mark.parametrize("step_bytes", [0, 100_000])
def test_building_in_stages_equals_building_at_once(engine, lines, monkeypatch, step_bytes):
    many = renumbered(lines * 30)
    at_once = Index(engine)
    at_once.load(b"".join(many))  # large enough to go through files
    monkeypatch.setattr("agents_devtools_collector.index.stages._STAGE_BYTES", 1)
    monkeypatch.setattr("agents_devtools_collector.index.materialized._STEP_BYTES", step_bytes)
    staged = Index(engine)
    for start in range(0, len(many), 1500):
        staged.load(b"".join(many[start : start + 1500]))
    assert at_once.size > limits.MIB
    assert every_view(staged) == every_view(at_once)
    staged.close()
    at_once.close()


def test_a_refresh_that_gave_way_to_a_flood_is_finished_by_the_next_reader(
    load, lines, monkeypatch
):
    index, whole = load(b"".join(lines[:100])).index, load(b"".join(lines)).index
    steps = iter(range(6))
    monkeypatch.setattr("agents_devtools_collector.index.index._FLOOD_BYTES", 0)
    monkeypatch.setattr(
        index._writer,
        "run_urgent",
        lambda: next(steps, None) == 5 and index._insert(b"".join(lines[100:]), False),
    )
    index.refresh_all().result()
    assert index._present.seq_of([catalog.views()["_native_spans"]]) is None
    runs = "from runs order by all"
    assert run_query(index, runs).rows == run_query(whole, runs).rows != []


@pytest.mark.slow
def test_the_past_equals_the_first_events_in_either_direction(load, lines):
    whole = load(b"".join(lines)).index
    whole.refresh_all().result()
    for seq in (len(lines) - 2, 30, 95, 140, 60):
        assert every_view(whole, at=seq) == every_view(load(b"".join(lines[:seq])).index)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**80), 2**80) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
)


@searching(2)
@given(extra=st.lists(st.tuples(st.text(min_size=1), st.text(), JSON), min_size=5, max_size=20))
@pytest.mark.slow
def test_an_export_opens_as_the_same_data(load, lines, extra):
    added = [event(type, 0.125, name=name, value=value) for type, name, value in extra]
    original = load(b"".join([*lines, json.dumps(added).encode()])).index
    reopened = load(b"".join(recording(original, {})))
    assert every_view(reopened.index) == every_view(original)
    assert reopened.column(
        f"select payload from events where seq > {json.loads(lines[-1])['seq']}"
    ) == [one["payload"] for one in added]


def test_payloads_of_the_wrong_shape_break_no_view(load):
    fields = "attempt maxAttempts code durationMs elapsedMs dueAt intervalMs inputTokens costUsd"
    fields += " count status error reason name kind fiberName callback attributes text confirms"
    ids = dict.fromkeys(["spanId", "fiberId", "runId", "incidentId", "id", "connectionId"], "x")
    types = {type for view in catalog.views().values() for type in view.event_types}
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
