"""Long histories through a real collector: what is read is whole, and each file stands alone."""

import gzip
import json

import duckdb
import pytest

from tests.histories import calls_of, history
from tests.support import Collector, cli, event, run_agent, span, write_recording

MESSAGES = history(130)  # its calls are more than one batch of a query
EVENTS = calls_of(MESSAGES)
LAST_INPUT = "select input from spans order by first_seq desc limit 1"


def send_all(collector, events):
    for start in range(0, len(events), 20):
        collector.send(*events[start : start + 20])


def queried(sql, *source):
    result = cli("query", sql, *source, "--format", "ndjson")
    assert (result.returncode, result.stderr) == (0, "")
    return [next(iter(json.loads(line).values())) for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("long")


@pytest.fixture(scope="module")
def live(folder):
    collector = Collector("--record", folder / "s.ndjson")
    send_all(collector, EVENTS)
    yield collector
    collector.stop()


def test_the_recording_holds_each_message_once(live, folder):
    assert (folder / "s.ndjson").stat().st_size < 2 * len(json.dumps(MESSAGES))


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        (LAST_INPUT, [[MESSAGES]]),
        ("select input -> '$[#-1]' from spans s where s.span_id = 'call 7'", [[MESSAGES[13]]]),
        (
            "select json_array_length(input) from spans order by first_seq",
            [[n] for n in range(2, 261, 2)],
        ),
        (
            "select span_id from spans order by length(input) desc limit 2 offset 1",
            [["call 129"], ["call 128"]],
        ),
        (
            "select json_array_length(input) as n from spans where n > 256 order by 1 desc",
            [[260], [258]],
        ),
        ("select sum(json_array_length(input)) from spans", [[130 * 131]]),
        ("select distinct input -> '$[0]' from spans", [[MESSAGES[0]]]),
        ("select count(*) over (), input -> '$[0].role' from spans limit 1", [[130, "assistant"]]),
        (
            "select unnest(input -> '$[*].role') from spans limit 3",
            [["assistant"], ["user"], ["assistant"]],
        ),
        (
            "select count(*) from spans join events on seq = first_seq "
            "where input = (payload -> 'input')",
            [[130]],
        ),
        ("select input from spans where false", []),
        (
            "select payload from events order by seq desc limit 1 offset 1",
            [[EVENTS[-2]["payload"]]],
        ),
        ("select input from runs", [[MESSAGES[1]["content"]]]),
    ],
)
def test_sql_gives_whole_values(live, sql, rows):
    assert live.rows(sql) == rows


def test_sql_of_the_past_and_of_one_instance(live):
    assert live.rows(LAST_INPUT, at=240, instance="Shop/east") == [[MESSAGES[:240]]]
    assert live.rows(LAST_INPUT, instance="Other/east") == []


@pytest.mark.slow
def test_the_v1_route_and_tail_give_whole_events(live, folder):
    assert [one["event"] for one in live.get("/events?since=250")["envelopes"]] == EVENTS[250:]
    lines = cli("tail", folder / "s.ndjson", "--json", "-n", 240).stdout.splitlines()
    assert [json.loads(line)["event"] for line in lines] == EVENTS[20:]
    assert set(json.loads(lines[0])) == {"v", "seq", "receivedAt", "channel", "event"}


def test_the_page_reads_and_searches_whole_values(live):
    def read(name, **parameters):
        return live.request("POST", f"/api/read/{name}", parameters | {"settled": True})[1]

    [last] = read("span", seq=259)
    assert last["input"] == MESSAGES
    [compared] = read("previous_call", seq=259)
    assert compared["answer"]["changes"]["new"] == [len(MESSAGES) - 2, len(MESSAGES) - 1]
    assert read("event", seq=259)[0]["envelope"]["event"] == EVENTS[-2]
    found = read("stream_rows", until=999, limit=9, skip=0, search='"TURN 128:"')
    assert [row["seq"] for row in found] == [257, 259]
    whole = json.dumps(EVENTS[-2]["payload"], ensure_ascii=False, separators=(",", ":"))
    assert found[1]["preview"] == whole[:320]
    assert read("stream_rows", until=999, limit=9, skip=0, search="piece") == []


def test_a_filtered_export_stands_alone(live, load):
    _, exported = live.request("GET", "/api/export?filters=%7B%22after%22:250%7D")
    assert load(exported).rows(f"select count(*), ({LAST_INPUT}) from spans") == [[5, MESSAGES]]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["part.ndjson.gz", "part.html"])
def test_a_selection_stands_alone(live, folder, tmp_path, name):
    since = ["--since", "2026-12-23T04:28:45Z"]
    assert cli("export", folder / "s.ndjson", *since, "-o", tmp_path / name).returncode == 0
    last = "from (from spans order by first_seq desc limit 6) select input order by first_seq"
    inputs = queried(last, tmp_path / name)
    assert inputs == [MESSAGES[:count] for count in range(250, 261, 2)]


@pytest.mark.slow
def test_exports_for_other_readers_hold_no_reference(live, tmp_path):
    lines = cli("export", "--url", live.url, "--expand", "-o", "-").stdout.splitlines()
    assert [json.loads(line)["event"] for line in lines[1:]] == EVENTS
    for name in ("e.parquet", "e.duckdb"):
        assert cli("export", "--url", live.url, "-o", tmp_path / name).returncode == 0
    with duckdb.connect(tmp_path / "e.duckdb") as database:
        stored = database.sql(f"select seq, payload from '{tmp_path / 'e.parquet'}'").fetchall()
        assert [(seq, json.loads(text)) for seq, text in stored] == [
            (seq, one["payload"]) for seq, one in enumerate(EVENTS, 1)
        ]
        assert json.loads(database.sql(LAST_INPUT).fetchall()[0][0]) == MESSAGES
    stripped = cli("export", "--url", live.url, "--no-content", "-o", "-").stdout
    assert ("turn" in stripped, "piece" in stripped, stripped.count("\n")) == (False, False, 261)


@pytest.mark.slow
def test_diff_lists_a_changed_message_once(live, folder, tmp_path):
    edited = [*MESSAGES[:99], {"role": "user", "content": "edited"}, *MESSAGES[100:]]
    other = write_recording(tmp_path / "other.ndjson", calls_of(edited))
    result = cli("diff", folder / "s.ndjson", other, "--format", "json")
    [run] = json.loads(result.stdout)["runs"]
    assert run["first_divergence"] == 49
    difference = {"field": "input", "path": "[99].content", "before": MESSAGES[99]["content"]}
    assert run["steps"][49]["differences"] == [difference | {"after": "edited"}]
    assert (
        run["steps"][-1] | {"differences": [], "repeated": 1, "change": "changed"}
        == run["steps"][-1]
    )


@pytest.mark.slow
def test_each_file_of_an_archive_stands_alone(start_collector, tmp_path):
    archive, messages = tmp_path / "archive", history(8)
    for events in (calls_of(messages)[:8], calls_of(messages)[8:]):
        collector = start_collector("--record", tmp_path / "s.ndjson", "--archive", archive)
        collector.send(*events)
        collector.stop()
    assert queried(LAST_INPUT, archive, "--since", "2026-12-23T04:26:48Z") == [messages]
    min(archive.rglob("*.parquet"), key=lambda path: path.stat().st_mtime_ns).unlink()
    assert queried(LAST_INPUT, archive) == [messages]


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["emptied", "deleted", "torn"])
def test_a_recording_stands_alone_after_a_fault(start_collector, load, tmp_path, fault):
    path, messages = tmp_path / "s.ndjson", history(8)
    collector = start_collector("--record", path)
    collector.send(*calls_of(messages)[:13])
    if fault == "deleted":
        path.unlink()
    elif fault == "emptied":
        path.write_bytes(b"")
    else:
        collector.kill()
        path.write_bytes(path.read_bytes()[:-900])
        collector = start_collector("--record", path)
    collector.send(*calls_of(messages)[13:])
    assert load(path).rows(LAST_INPUT) == [[messages]]


@pytest.mark.slow
def test_a_restart_takes_events_while_it_reads_and_stores_a_repeat_once(start_collector, tmp_path):
    """The old file is the TypeScript tool's: its last `seq` is not its highest."""
    path = write_recording(tmp_path / "old.ndjson", EVENTS)
    with path.open("a") as file:
        line = {
            "v": 1,
            "seq": 1,
            "channel": "c",
            "event": event("old"),
            "sender": "s",
            "counter": 0,
        }
        file.write(json.dumps(line, separators=(",", ":")) + "\n")
    collector = start_collector("--record", path)
    collector.send(event("old"), event("new"), sender="s", first=0)
    run_agent("observability.emit('short script')", collector.url)
    collector.send(event("old"), event("new"), span("s", input=MESSAGES), sender="s", first=0)
    expected = [[261, "old"], [262, "new"], [263, "short script"], [264, "span:end"]]
    for _ in range(2):
        assert collector.rows("select seq, type from events where seq > 260") == expected
        assert collector.rows(LAST_INPUT) == [[MESSAGES]]
        assert collector.get("/health")["total"] == 264
        collector.stop()
        collector = start_collector("--record", path)


AGENT = """
    turn = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "read"}}]}
    image = lambda n: {"image_url": {"url": "data:image/png;base64," + f"{n:05}" * 50_000}}
    histories = {
        "turns": [turn] * 5000,
        "script": [{"role": "user", "content": "😀" * 100_000}] * 100,
        "screenshots": [{"role": "user", "content": [image(n)]} for n in range(100)],
    }
    for name, history in histories.items():
        history.append({"role": "user", "content": "?"})
        with observability.span(name, kind="llm", input=history):
            pass
        assert observability.flush(60)
"""


@pytest.mark.slow
def test_a_history_of_ordinary_size_is_kept_whole(collector):
    run_agent(AGENT, collector.url)
    facts = "json_array_length(input), input ->> '$[#-1].content', contains(input, 'truncated')"
    assert collector.rows(f"select {facts} from spans order by first_seq") == [
        [5001, "?", False], [101, "?", False], [101, "?", False],
    ]  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("times", [1, 2])
def test_a_gzip_file_that_expands_without_end_is_refused(tmp_path, times):
    first = json.dumps(event("a")).encode() + b"\n"
    content = gzip.compress(first) + gzip.compress(b" " * 2**24) * 600
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(content) if times == 2 else content)
    result = cli("check", tmp_path / "bomb.gz")
    assert (result.returncode, "more than 250 times its size" in result.stderr) == (2, True)


@pytest.mark.slow
def test_running_out_of_memory_says_what_to_do(live):
    sql = "select list(repeat('x', 999) || range) from range(3000000)"
    error = live.request("POST", "/api/query", {"sql": sql})[1]["error"]
    assert ("Ask for fewer rows" in error, "SET" in error) == (True, False)
