import json
import os
import shutil

import pytest

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.selection import Selection
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.packing import Packer
from tests.collector.export import clickhouse
from tests.support import (
    CAPTURES,
    T0,
    Collector,
    capture,
    cli,
    event,
    free_port,
    post_otlp,
    span,
    wait_for,
    write_recording,
)

DAY = 86_400_000
CALL = {"spanId": "call", "runId": "split", "parentId": "root"}
FIRST_HALF = [
    event("span:start", 0, spanId="root", runId="split", name="answer", kind="agent", input="hi"),
    event("span:start", 1, name="chat", kind="llm", model="gpt-4o-mini", **CALL),
    event("span:end", 5, inputTokens=1000, outputTokens=10, **CALL),
    event("odd", 6, big=2**70, text='line\nbreak, "quoted" \\ 주문', api_key="x") | {"extra": 1},
]
SECOND_HALF = [
    event("span:end", 9, spanId="root", runId="split", status="ok", inputTokens=1000),
    event("job:failed", DAY, agent="Billing"),
    span("alone", at=DAY, run="other", kind="agent", inputTokens=7) | {"agent": "Billing"},
]


def answer(sql, *arguments):
    result = cli("query", sql, *arguments, "--format", "ndjson")
    assert (result.returncode, result.stderr) == (0, "")
    return [list(json.loads(line).values()) for line in result.stdout.splitlines()]


def events_in(archive, **selection):
    inputs = Inputs.from_paths((str(archive),), Selection(**selection))
    lines = b"".join(segment.lines for segment in inputs.segments(Packer(BlobStore()))).splitlines()
    return [json.loads(line)["event"] for line in lines], inputs.skipped.count


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Of two collectors, one without a recording. The client sent one batch to both."""
    folder = tmp_path_factory.mktemp("fleet")
    path = folder / "the archive [1]"
    one, other = (
        Collector("--archive", path, "--record", folder / "s"),
        Collector("--archive", path),
    )
    one.send(*FIRST_HALF, sender="client", first=0)
    for collector in (one, other):
        collector.send(SECOND_HALF[0], sender="client", first=4)
    other.send(*SECOND_HALF[1:])
    one.stop()
    other.stop()
    return path


def test_it_holds_each_event_once_and_whole(archive):
    sent = json.loads(json.dumps(FIRST_HALF + SECOND_HALF).replace('"x"', '"[redacted]"'))
    assert events_in(archive) == (sent, 0)
    assert len({path.name for path in archive.glob("day=2026-12-2[34]/collector=*")}) == 2


def test_a_run_that_went_to_two_collectors_is_one(archive):
    runs = answer("select run_id, status, spans, input, input_tokens from runs order by 1", archive)
    assert runs == [["other", "ok", 1, None, 7], ["split", "ok", 2, "hi", 1000]]


@pytest.mark.slow
def test_open_and_check_take_a_selection(archive, start_collector):
    opened = start_collector("open", archive, "--until", "2026-12-24", "--agent", "Shop")
    assert opened.column("select count(*) from events") == [5]
    checked = cli("check", archive, "--since", "2026-12-24T09:00+09:00", "--format", "json")
    assert json.loads(checked.stdout)["summary"]["events"] == 2
    assert "no event matches" in cli("check", archive, "--agent", "shop").stderr


@pytest.mark.parametrize(
    ("selection", "expected", "unread"),
    [
        ({"since": T0 + 7}, SECOND_HALF, None),
        ({"since": T0 + 10}, SECOND_HALF[1:], "day=2026-12-23"),
        ({"until": T0 + 6}, FIRST_HALF[:3], "day=2026-12-24"),
        ({"agents": ("Billing/east",)}, SECOND_HALF[1:], "day=2026-12-23"),
        ({"agents": ("Shop/west", "Nobody")}, [], "day=2026-12-24"),
    ],
)
def test_files_outside_the_selection_are_not_read(archive, tmp_path, selection, expected, unread):
    copy = shutil.copytree(archive, tmp_path / "copy")
    for path in copy.glob(f"{unread}/*/*"):
        path.write_bytes(b"would be reported as damaged")
    assert events_in(copy, **selection) == (expected, 0)
    recording = write_recording(tmp_path / "plain.ndjson", FIRST_HALF + SECOND_HALF)
    assert events_in(recording, **selection) == (expected, 0)


def test_a_damaged_file_costs_only_itself(archive, tmp_path):
    copy = shutil.copytree(archive, tmp_path / "copy")
    (next(copy.glob("day=2026-12-23/*")) / "stray.parquet").write_bytes(b"PAR1")
    assert events_in(copy) == (events_in(archive)[0], 1)
    with pytest.raises(InputError, match="not an archive"):
        events_in(tmp_path)


@pytest.mark.slow
def test_an_outage_and_a_kill_lose_and_repeat_nothing(start_collector, tmp_path):
    archive, recording = tmp_path / "archive", tmp_path / "s.ndjson"
    write_recording(recording, [event("n", 0), event("n", DAY)])
    archive.mkdir()
    (archive / "day=2026-12-24").touch()  # so only one of the two days can be written
    first = start_collector("--archive", archive, "--record", recording)
    failing = wait_for(lambda: (status := first.get("/health")["archive"])["error"] and status)
    assert (failing["lag"], "Cannot use the archive" in failing["error"]) == (2, True)
    first.send(event("n", 1))
    first.kill()
    (archive / "day=2026-12-24").unlink()
    second = start_collector("--archive", archive, "--record", recording)
    wait_for(lambda: second.get("/health")["archive"]["lag"] <= 1)
    second.send(event("n", 2))
    second.stop()
    times = sorted(one["timestamp"] - T0 for one in events_in(archive)[0])
    assert times == [0, 1, 2, DAY]

    write_recording(recording, [event("n", n) for n in range(10, 15)])
    recording.write_text(recording.read_text().replace('"test"', '"a new recording"'))
    start_collector("--archive", archive, "--record", recording).stop()
    assert len(events_in(archive)[0]) == 9


@pytest.mark.slow
def test_clickhouse_agrees_with_the_views(start_collector, tmp_path):
    collector = start_collector("--archive", tmp_path)
    collector.send(*FIRST_HALF, *SECOND_HALF)
    collector.send(
        *(json.loads(line)["event"] for line in capture("mixed-a").open() if "seq" in line)
    )
    for name in ("pydantic-ai-dupusage", "langgraph", "vercel-ai"):
        for path in sorted((CAPTURES / "otlp" / name).iterdir()):
            post_otlp(collector, path)
    errors = collector.rows(
        "select ts::date, agent, count(*), count(*) filter (level = 'error') "
        "from events group by all order by all"
    )
    usage = collector.rows(
        "select started_at::date, split_part(instance, '/', 1), sum(input_tokens), "
        "sum(output_tokens), sum(cost_usd), sum(unpriced) "
        "from runs where input_tokens is not null group by all order by all"
    )
    collector.stop()
    engine = f"File('Parquet', '{tmp_path}/day=*/*/*.parquet')"
    theirs = clickhouse.ask(engine, clickhouse.ERRORS, clickhouse.USAGE)
    assert theirs == [errors, [pytest.approx(row) for row in usage]]
    assert len(usage) > 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("url", "has_keys", "cause"),
    [
        ("gs://bucket", False, "a folder or s3://"),
        ("/dev/null/archive", False, "Not a directory"),
        ("s3://bucket/prefix", False, "Set AWS_ACCESS_KEY_ID"),
        ("s3://bucket/prefix", True, "Cannot use the archive s3://bucket/prefix"),
    ],
)
def test_an_unusable_archive_stops_the_start(url, has_keys, cause):
    env = {key: value for key, value in os.environ.items() if not key.startswith("AWS_")}
    env["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{free_port()}"
    if has_keys:
        env |= {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}
    result = cli("--archive", url, "--no-open", "-p", 0, "--ui-port", 0, env=env)
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
