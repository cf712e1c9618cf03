"""The cache gives the rows of a fresh reading, and only what has changed is read again."""

import json
import os
import stat
import subprocess
from contextlib import closing
from typing import NamedTuple

import pytest

from agents_devtools_collector.history import cache, fingerprint
from agents_devtools_collector.history.home import Retention
from agents_devtools_collector.history.sessions import Session, project_of
from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.index.queries import run_query
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.pipeline.loading import Loading
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.sql import catalog
from benchmarks.session_logs import SessionLog
from tests import large
from tests.collector.analysis.context.providers import OpenAI, clock
from tests.collector.sources.test_session_logs import delegate, delegating, jsonl
from tests.collector.stories import run
from tests.support import CAPTURES, COMMAND, T0, cli, write_recording

TEXTS = [large.text(number, 20_000) for number in range(3)]
EVERY_VIEW = {view.name: f"from {view.name}" for view in catalog.public_views()}
# A part that is read later gets later seqs, and nothing else about it may differ.
WITHOUT_SEQS = {
    name: f"select columns(lambda name: not regexp_matches(name, 'seq|evidence')) from {name}"
    for name in ("events", "spans", "runs", "findings", "cache_breaks", "losses")
}


def only(*views):
    """Each view takes time to plan, so a test of which parts are read asks for few."""
    return {name: WITHOUT_SEQS[name] for name in views}


class Read(NamedTuple):
    rows: dict
    restored: int  # how many events came from the cache
    loaded: int
    skipped: list


def read(*paths, queries=EVERY_VIEW, **settings):
    settings, inputs = Settings(**settings), Inputs.from_paths(tuple(map(str, paths)))
    engine = Engine(settings, spare_cores=os.cpu_count())
    with closing(engine), closing(Loading(engine, inputs, settings)) as loading:
        index = loading.open()
        restored, last_seq = index.events, index.last_seq
        loading.load()
        rows = {name: sorted(run_query(index, sql).rows) for name, sql in queries.items()}
        new = run_query(index, f"select count(*) from events where seq > {last_seq}")
        [[loaded]] = map(json.loads, new.rows)
        loading.save()
    return Read(rows, restored, loaded, inputs.skipped.lines)


def as_if_fresh(*paths, queries=WITHOUT_SEQS, **settings):
    cached = read(*paths, queries=queries, **settings)
    fresh = read(*paths, queries=queries, no_history=True, **settings)
    assert (cached.rows, cached.skipped) == (fresh.rows, fresh.skipped)
    return cached


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTS_DEVTOOLS_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def entries(home):
    return list(home.glob("cache/*"))


@pytest.fixture
def logs(tmp_path):
    written = [SessionLog(tmp_path / "logs", number, TEXTS) for number in range(4)]
    for log in written:
        log.add_prompts(1)
    return written


@pytest.fixture
def folder(logs, tmp_path):
    return tmp_path / "logs"


@pytest.fixture
def recording(tmp_path):
    """Large enough to be cached, with long values, findings, and a line that cannot be read."""
    events = [*large.results(3), *large.failures(3), *run("r", status="error", error="x" * 10**6)]
    path = write_recording(tmp_path / "large.ndjson", events)
    captures = sorted((CAPTURES / "cloudflare").glob("*.ndjson"))
    with path.open("ab") as file:
        file.writelines([b"{oops\n", *(one.read_bytes() for one in captures)])
    return path


@pytest.mark.parametrize("source", ["recording", "folder"])
def test_cached_and_fresh_rows_are_equal(source, request, home):
    path = request.getfixturevalue(source)
    fresh = read(path, no_history=True)
    assert not home.exists()
    first, second = read(path), read(path)
    assert (first.restored, second.restored, second.loaded) == (0, first.loaded, 0)
    assert first.rows == second.rows == fresh.rows
    assert first.skipped == second.skipped == fresh.skipped
    assert fresh.rows["spans"]
    assert source == "folder" or all(fresh.rows[name] for name in ("findings", "schedules"))
    [entry] = entries(home)
    assert [stat.S_IMODE(one.stat().st_mode) for one in (home, entry)] == [0o700, 0o600]


@pytest.mark.slow
def test_views_that_the_first_command_did_not_need_are_added(recording, home):
    read(recording, queries={"runs": "from runs"})
    [small] = [one.stat().st_ino for one in entries(home)]
    assert read(recording).rows == read(recording, no_history=True).rows
    [whole] = [one.stat().st_ino for one in entries(home)]
    read(recording)
    assert small != whole == entries(home)[0].stat().st_ino


@pytest.mark.slow
def test_only_the_log_that_changed_is_read_again(logs, folder):
    each = read(folder).loaded // len(logs)
    logs[1].add_prompts(1)
    assert each < as_if_fresh(folder).loaded <= 2 * each
    SessionLog(folder, 9, TEXTS).add_prompts(1)
    assert as_if_fresh(folder).loaded == each
    logs[0].path.unlink()
    after = as_if_fresh(folder)
    assert (after.loaded, len(after.rows["runs"])) == (0, 5)
    assert read(folder).restored == after.restored - each


def test_a_change_is_noticed_though_the_size_and_the_time_stay(logs, folder):
    read(folder, queries=(queries := only("events", "runs")))
    before = (path := logs[0].path).stat()
    path.write_text(path.read_text().replace("Fix bug", "Add bug"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert b"Add bug" in b"".join(as_if_fresh(folder, queries=queries).rows["runs"])


def test_a_damaged_line_is_reported_until_it_is_mended(logs, folder):
    whole, queries = logs[0].path.read_bytes(), only("events", "losses")
    logs[0].path.write_bytes(whole + b"{oops\n")
    assert len(read(folder, queries=queries).skipped) == 1
    again = as_if_fresh(folder, queries=queries)
    assert (len(again.skipped), again.loaded) == (1, 0)
    logs[0].path.write_bytes(whole)
    assert as_if_fresh(folder, queries=queries).skipped == []


@pytest.mark.slow
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_logs_that_belong_together_may_come_in_any_order(order, folder):
    session = delegating(toolUseResult={"agentId": "a1"})
    lines = {
        "s1.jsonl": session,
        "elsewhere/agent-a1.jsonl": delegate(agentId="a1", sessionId="other"),
        "s2.jsonl": [one | {"sessionId": "s2"} for one in session],
    }
    queries = WITHOUT_SEQS if order == (2, 1, 0) else only("events", "runs")
    alone = len(read(folder, queries=queries).rows["runs"])
    for name in (list(lines)[place] for place in order):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(jsonl(lines[name]))
        found = as_if_fresh(folder, queries=queries)
        assert found.restored
    assert len(found.rows["runs"]) == alone + 1
    (folder / "s1.jsonl").unlink()
    assert len(as_if_fresh(folder, queries=queries).rows["runs"]) == alone + 1


@pytest.mark.slow
def test_new_prices_and_rules_rebuild_only_what_rests_on_them(folder, tmp_path):
    listed = read(folder)
    (prices := tmp_path / "prices.json").write_text(
        '{"claude-sonnet-4-5": {"input": 1, "output": 1}}'
    )
    own = as_if_fresh(folder, prices=prices)
    prices.write_text('{"claude-sonnet-4-5": {"input": 2, "output": 1}}')
    dearer = as_if_fresh(folder, prices=prices)
    assert own.rows["runs"] != dearer.rows["runs"]
    assert read(folder).rows == listed.rows

    (rules := tmp_path / "rules").mkdir()
    for words in (b"One", b"Two"):
        (rules / "own.sql").write_bytes(b"select '%b' as summary, [1] as evidence" % words)
        found = as_if_fresh(folder, rules=rules)
        assert words in b"".join(found.rows["findings"])
    assert own.loaded == dearer.loaded == found.loaded == 0


def test_another_release_reads_everything_again(folder, monkeypatch, home):
    read(folder, queries=(queries := only("events")))
    monkeypatch.setattr(fingerprint, "_release", lambda: "next")
    assert not read(folder, queries=queries).restored
    assert read(folder, queries=queries).restored
    assert len(entries(home)) == 1


@pytest.mark.slow
def test_a_damaged_entry_is_made_again(folder, home):
    queries = {"spans": "from spans"}
    right = read(folder, queries=queries | only("events")).rows
    [entry] = entries(home)
    whole = entry.read_bytes()
    places = (5, whole.index(b"\n") + 20, len(whole) // 4, len(whole) - 20_000, len(whole) - 1)
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for damaged in [b"", whole[: len(whole) // 2], os.urandom(5000), *flipped]:
        entry.write_bytes(damaged)
        again = read(folder, queries=only("events"))
        assert (again.restored, again.rows["events"]) == (0, right["events"])
    mended = read(folder, queries=queries)
    assert mended.restored
    assert mended.rows["spans"] == right["spans"]


@pytest.mark.slow
def test_the_cache_holds_no_secret(logs, folder, home):
    key = "sk-proj-" + "Zq8vT3mKp1Lw" * 4
    logs[0].path.write_text(logs[0].path.read_text().replace("Fix bug", f"{key} Fix"))
    assert key.encode() in b"".join(read(folder, queries=only("runs"), no_redact=True).rows["runs"])
    assert not home.exists()
    read(folder)
    assert key.encode() not in entries(home)[0].read_bytes()
    stricter = read(folder, queries=only("runs"), redact=("checkout",))
    assert b"checkout" not in b"".join(stricter.rows["runs"])


def test_an_entry_goes_with_its_file_or_by_age_or_size(recording, folder, home, monkeypatch):
    nothing = {"one": "select 1"}
    read(recording, queries=nothing)
    read(folder, queries=nothing)
    (theirs := home / "cache" / "notes.cache").write_text("mine")
    sizes = sorted(one.stat().st_size for one in entries(home))
    monkeypatch.setenv("AGENTS_DEVTOOLS_HISTORY_SIZE", str(sum(sizes) - 10))
    read(recording, queries=nothing)
    cache.prune(Retention.chosen())
    assert len(entries(home)) == 2
    assert read(recording, queries=nothing).restored
    recording.unlink()
    cache.prune(Retention.chosen())
    assert entries(home) == [theirs]
    read(folder, queries=nothing)
    monkeypatch.setenv("AGENTS_DEVTOOLS_HISTORY_DAYS", "0")
    cache.prune(Retention.chosen())
    assert entries(home) == [theirs]


def test_a_home_that_cannot_be_written_costs_only_time(folder, home):
    home.write_text("a file")
    done = cli("query", "--format", "csv", "select count(*) as runs from runs", folder)
    assert (done.returncode, done.stdout, done.stderr) == (0, "runs\n4\n", "")


@pytest.mark.slow
def test_commands_share_the_cache_at_once(folder, home):
    command = [*COMMAND, "query", "--format", "csv", "select count(*) as n from spans", folder]
    for _ in range(2):
        started = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
        assert {one.communicate()[0] for one in started} == {b"n\n88\n"}
    assert len(entries(home)) == 1


@pytest.mark.slow
def test_history_reads_only_the_new_session(tmp_path, monkeypatch):
    """They are parts of one file, as with --record. The last ends in a line that was cut short."""
    monkeypatch.chdir(tmp_path)
    path, seq, sessions = tmp_path / "all.ndjson", 0, []
    path.touch()
    for number in range(4):
        lines = [{"v": 1, "kind": "session", "createdAt": T0, "tool": "test"}]
        for seq, one in enumerate(run(f"r{number}"), seq + 1):  # noqa: B020
            lines.append(
                {"v": 1, "seq": seq, "receivedAt": T0, "channel": "agents:span", "event": one}
            )
        start, torn = path.stat().st_size, b'{"v":1,"se' * (number == 3)
        with path.open("ab") as file:
            file.write(jsonl(lines) + torn)
        sessions.append(Session(
            id=f"20270101-00000{number}-0123abcd", kind="run", project=str(project_of(tmp_path)),
            folder=".", command=[], started_at=number, recorded_in=str(path), start=start,
            end=None if torn else path.stat().st_size,
        ))  # fmt: skip
    queries = only("events", "runs", "losses")
    for count, session in enumerate(sessions, 1):
        session.save()
        found = as_if_fresh("history", queries=queries)
        assert (len(found.rows["runs"]), found.loaded) == (count, len(lines) - 1)
    for name, run_id in (("last", b"r3"), ("last~2", b"r1")):
        found = as_if_fresh(name, queries=queries)
        [row] = found.rows["runs"]
        assert (run_id in row, found.rows["losses"], found.skipped) == (True, [], [])


@pytest.mark.slow
def test_a_new_session_is_compared_with_the_calls_before_it(tmp_path, monkeypatch):
    """Conversations with one prompt share its cache, which a clock in it breaks."""
    monkeypatch.chdir(tmp_path)
    provider = OpenAI()
    for number in range(3):
        provider.events = []
        provider.call([("user", f"Question {number}")], ("says", "Yes."), **clock(number, []))
        session = Session(
            id=f"20270101-00000{number}-0123abcd", kind="run", project=str(project_of(tmp_path)),
            folder=".", command=[], started_at=number,
        )  # fmt: skip
        session.save()
        session.path.write_bytes(jsonl(provider.events))
        found = as_if_fresh("history")
    assert found.restored > found.loaded
    assert b"in 2 calls" in b"".join(found.rows["findings"])
