"""An index that holds references and abridged texts answers as one that holds every value."""

import json
import sys

import duckdb
import pytest

from agents_devtools_collector.export import files as export
from agents_devtools_collector.export.archiver import write_drafts
from agents_devtools_collector.index import index as index_module
from agents_devtools_collector.index import long_events, shown_views
from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.queries import read_rows, run_query
from agents_devtools_collector.reports.data import LocalData
from agents_devtools_collector.reports.differing import compare, side_of
from agents_devtools_collector.sources.plain_lines import plain_envelope
from agents_devtools_collector.store.abridging import MARK
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.segments import numbered
from tests import large
from tests.large import said
from tests.support import event, lines_of, span

LONG = large.text(7, 30_000)
PARTS = [{"type": "text", "text": LONG}, {"type": "image"}, {"text": None}, {"text": {"a": 1}}]
SHAPES = [
    LONG,
    [said("user", LONG), said("assistant", "Yes."), said("tool", LONG)],
    [said("user", PARTS), said("assistant", None, reasoning=LONG)],
    [said("system", LONG), said("user", "")],
    {"messages": [said("user", "Hello."), said("assistant", LONG)], "prompt": "Not this."},
    {"query": 3, "answer": LONG, "content": PARTS},
    {"content": PARTS, "other": 1},
    {"only": LONG},
    {"card": {"title": "Found", "items": [LONG]}},
    large.rows(1, 20_000),
    [{"id": f"d{n}", "text": LONG[n:5000]} for n in range(3)],
]


def odd_cases():
    for n, shape in enumerate(SHAPES):
        yield span("root", run=f"shape-{n}", kind="agent", input=shape, output=shape)
        for kind in ("llm", "retrieval"):
            yield span(kind, "root", run="shapes", kind=kind, input=shape, output=shape)
    # The order of keys does not make another result. A hidden one cannot be compared.
    for n in range(4):
        pairs = [("a", LONG), ("b", 1)][:: 1 if n % 2 else -1]
        for name, output in {"same": dict(pairs), "hid": f"{LONG}[REDACTED]{LONG}"}.items():
            yield span(
                f"{name}{n}",
                "r",
                n + 10 * (name == "hid"),
                run="loops",
                name=name,
                kind="tool",
                input=dict(pairs),
                output=output,
            )
        yield span(
            f"new{n}",
            "r",
            n + 20,
            run="loops",
            name="new",
            kind="tool",
            input={},
            output=f"{LONG}{n}{LONG}",
        )
    causes = [{"relation": "cause", "error": LONG}]
    yield span("deep", "root", run="quoted", status="error", error="KeyError: no such order")
    yield span("root", run="quoted", took=5, status="error", error=f"{LONG}no such order{LONG}")
    yield span("deep", "root", run="wrapped", status="error", error=LONG, stack=LONG.splitlines())
    yield span("root", run="wrapped", took=5, status="error", error="Failed", causes=causes)
    lookalike = {"$piece": "V4OMAOwOB6LaEHvm", "bytes": 1}
    yield event("own", text=LONG, copy=lookalike)
    yield event("own", text=f"{MARK}V4OMAOwOB6LaEHvm:9;")


def story():
    for n, one in enumerate(odd_cases()):
        is_twin = one["payload"].get("runId") == "shapes"
        yield one | {"payload": one["payload"] | ({"spanId": f"s{n}"} if is_twin else {})}
    yield from large.failures(2)
    for one in large.streams(2):
        yield json.loads(json.dumps(one).replace('"run-', '"stream-'))


EVENTS = list(story())


@pytest.fixture(scope="module")
def indexes():
    engine = Engine(for_export=True)
    short, whole, lines = Index(engine), Index(engine), lines_of(*EVENTS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index_module, "_MANY_DELTA_BYTES", 0)
        envelopes = list(map(plain_envelope, lines.decode().splitlines()))
        for segment in numbered([envelopes], Packer(short.blobs)):
            short.load(segment.lines)
        patch.setattr(long_events, "LONG_BYTES", sys.maxsize)
        whole.load(lines)
    yield short, whole
    engine.close()


def rows(index, sql):
    return [json.loads(row) for row in run_query(index, sql).rows]


def test_the_index_holds_no_long_value(indexes):
    short, whole = indexes
    longest = """select greatest(
        (select max(strlen(payload)) from _events), (select max(length(input)) from _runs),
        (select max(length(concat(error, output, reasoning))) from _spans))"""
    assert rows(short, longest)[0][0] < 16_000 < rows(whole, longest)[0][0]


@pytest.mark.parametrize(
    "sql",
    [
        "from runs order by first_seq",
        "from spans order by first_seq",
        "from events order by seq",
        "from findings",
        "select sum(length(input)), sum(length(output)), sum(length(cause)) from runs",
    ],
)
def test_the_views_are_the_same(indexes, sql, monkeypatch):
    monkeypatch.setattr(shown_views, "_BATCH_BYTES", 1_000_000)
    monkeypatch.setattr(shown_views, "_SHOWN_BYTES", 400_000)
    assert rows(indexes[0], sql) == rows(indexes[1], sql) != []


def test_rules_and_causes_see_the_middle_of_a_value(indexes):
    [[summary]] = rows(indexes[0], "select summary from findings where rule = 'tool-loop'")
    assert summary.startswith('The tool "same" was called 4 times')
    blamed = "select cause_span_id from runs where status = 'error' order by run_id"
    assert rows(indexes[0], blamed) == [["deep"], ["tool"], ["tool"], ["deep"]]


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("run", {"run": "run-1"}),
        ("run_chat", {"run": "shapes"}),
        ("run_chat", {"run": "stream-1"}),
        ("run_evidence", {"run": "shapes", "ids": ["d1"]}),
        ("run_deltas", {"run": "stream-1"}),
        ("run_states", {"run": "stream-1"}),
        ("state_changes", {"seq": len(EVENTS) - 2, "instance": "Shop/east"}),
        ("event", {"seq": len(EVENTS)}),
        ("runs", {"search": LONG[15_000:15_040].upper()}),
        ("run_outlines", {"search": LONG[15_000:15_040], "longest": 2001}),
        ("comparable_runs", {"prompt": LONG[:20_000]}),
        ("stream_rows", {"search": "end 1"}),
    ],
)
def test_the_page_reads_the_same(indexes, name, more):
    last = len(EVENTS)
    given = {"since": 0, "until": last, "limit": 99, "skip": 0, "seqs": [*range(last)]} | more
    short, whole = (
        sorted(json.dumps(row | {"is_packed": None}) for row in read_rows(index, name, given))
        for index in indexes
    )
    assert short == whole != []


@pytest.mark.parametrize("runs", [("run-0", "run-1"), ("stream-0", "stream-1")])
def test_a_diff_is_the_same(indexes, runs):
    def outcomes(step, _):
        return [one for one in step["differences"] if one["field"] != "input"]

    short, whole = (
        compare(side_of(data, runs[0]), side_of(data, runs[1]), outcomes)
        for data in map(LocalData, indexes)
    )
    assert short == whole
    assert len(short["runs"][0]["steps"][0][0]["after"]) > large.PROMPT_BYTES


def test_no_marker_leaves_the_index(indexes, tmp_path, monkeypatch):
    short = indexes[0]
    payloads = [one["payload"] for one in EVENTS]
    lines = b"".join(export.packed_lines(short, {})).splitlines()
    assert [json.loads(short.expander.line(one))["event"]["payload"] for one in lines] == payloads
    assert not any(b'"$pieces"' in one for one in lines if b'"type":"span:' not in one)
    [draft] = write_drafts(short, 0, short.last_seq, "here").values()
    archived = duckdb.execute("select payload from read_parquet(?) order by seq", [str(draft)])
    assert [json.loads(text) for (text,) in archived.fetchall()] == [
        json.loads(one)["event"]["payload"] for one in lines
    ]
    monkeypatch.setattr(shown_views, "_BATCH_BYTES", 1_000_000)
    export.write_database(short, tmp_path / "all.duckdb")
    with duckdb.connect(tmp_path / "all.duckdb") as database:
        exported = database.execute("select payload from events order by seq").fetchall()
    assert [json.loads(text) for (text,) in exported] == payloads
