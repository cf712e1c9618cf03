"""Logs are translated in groups, here or in workers."""

import json
import os
import signal
import subprocess
import sys
from array import array
from concurrent.futures import CancelledError
from contextlib import closing

import pytest

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.pipeline.log_workers import LogWorkers
from agents_devtools_collector.pipeline.logs import translate
from agents_devtools_collector.redaction.redactor import Redactor
from agents_devtools_collector.sources.log_folders import about_log, log_files
from agents_devtools_collector.store import shared_values
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.references import MISSING
from tests.collector.sources.test_session_logs import (
    NOTES,
    delegate,
    delegating,
    jsonl,
    opening,
    reply,
    result,
    use,
    user,
)


@pytest.fixture
def write(tmp_path):
    def write(name, lines):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(jsonl(lines))
        return path

    return write


def keys_of(*paths):
    return set(array("Q", translate(list(paths), None).keys))


def test_a_session_and_its_sub_agents_are_one_family(write, tmp_path):
    session = write("s1.jsonl", delegating(toolUseResult={"agentId": "a1"}))
    child = write("s1/subagents/agent-a1.jsonl", delegate(agentId="a1"))
    other = write("other.jsonl", [{"display": "Count"}])
    write("notes.txt", NOTES)
    assert log_files(tmp_path) == [other, child, session]
    assert log_files(session) == [session, child]
    assert about_log(session).family == about_log(child).family == "s1"
    assert about_log(other) is None
    together = translate([child, other, tmp_path / "gone.jsonl", session], None)
    assert together == translate([session, child], None)
    assert all(line.startswith(b'{"v":1,"seq":0,') for line in together.lines.splitlines())

    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": "c1"}}}
    logs = write("c1.jsonl", opening()), write("c2.jsonl", opening("c2", source=spawned))
    assert [about_log(log).family for log in logs] == ["c1", "c1"]


def test_logs_that_depend_on_each_other_share_a_key(write):
    session = delegating(toolUseResult={"agentId": "a1"})
    keys = keys_of(write("s1.jsonl", session))
    assert keys & keys_of(write("child.jsonl", delegate(agentId="a1")))
    assert keys & keys_of(write("fork.jsonl", [one | {"sessionId": "s2"} for one in session]))
    apart = [user(1, "Hi", sessionId="s3"), reply(2, "m9", "Hello", sessionId="s3")]
    assert not keys & keys_of(write("apart.jsonl", apart))


def test_a_line_that_is_still_being_written_is_no_fault(write):
    log = write("s1.jsonl", NOTES)
    whole = log.read_bytes()
    for cut in range(2, 120):
        log.write_bytes(b"".join([whole, b"{oops\n", whole[:-cut]]))
        assert translate([log], None, growing=[log]).skipped.count == 1
        assert translate([log], None).skipped.count == 2


def reading(count):
    lines = [user(0, "Read them")]
    for n in range(1, count + 1):
        text = f"file {n}\n" * 300 + f"password=hunter{n}x9 $=AAAAAAAAAAAAAAAA"
        lines += reply(n, f"m{n}", use(f"t{n}", "Read", n=n)), result(n + 0.5, f"t{n}", text)
    return [*lines, reply(count + 1, "last", "All read. " * 200)]


def test_a_long_result_or_reply_is_stored_once_and_redacted(write):
    translated = translate([write("s1.jsonl", reading(9))], Redactor())
    stored = translated.lines + b"".join(row[-1] for row in translated.blobs)
    assert (stored.count(b"file 7"), stored.count(b"All read")) == (300, 200)
    assert b"hunter" not in stored
    (store := BlobStore()).put_rows(translated.blobs)
    events = [json.loads(Expander(store).line(one)) for one in translated.lines.splitlines()]
    last = {one["event"]["payload"].get("spanId"): one["event"]["payload"] for one in events}
    text = "file 7\n" * 300 + "password=[redacted] $=AAAAAAAAAAAAAAAA"
    assert last["m7-t1"]["output"] == text
    assert events[-4]["event"]["payload"]["input"][14]["content"] == text
    assert last["u0"]["output"] == last["last"]["output"]


def test_a_log_that_has_grown_gives_the_same_lines_up_to_its_last_few(write):
    lines = reading(80)
    whole = translate([write("s1.jsonl", lines)], Redactor())
    for count in (3, 20, 129, 130):
        part = translate([write("s1.jsonl", lines[:count])], Redactor())
        assert whole.lines.startswith(b"".join(part.lines.splitlines(True)[:-3]))


def test_a_history_that_is_too_large_is_reported_as_missing(write, monkeypatch):
    monkeypatch.setattr(shared_values, "LARGEST_BYTES", 10_000)
    lines = translate([write("s1.jsonl", reading(9))], None).lines
    assert b'"input":"%b"' % MISSING in lines
    assert b"parts of long values are missing" in lines


def test_a_store_takes_the_blobs(write):
    rows, store = translate([write("s1.jsonl", NOTES)], None).blobs, BlobStore()
    store.put_rows(rows * 30)
    assert [(store.shape(row[0]).size, store.text(row[0])) for row in rows] == [
        (row[1], row[-1]) for row in rows
    ]


def test_workers_give_the_same_and_pass_on_a_refusal(write, tmp_path):
    log, redactor = write("s1.jsonl", NOTES), Redactor(["notes"])
    with closing(LogWorkers(redactor)) as workers:
        jobs = [workers.submit([log]) for _ in range(9)]
        with pytest.raises(InputError, match="Cannot read"):
            workers.submit([tmp_path]).result()
        assert [job.result() for job in jobs] == [translate([log], redactor)] * 9


@pytest.fixture
def endless(tmp_path):
    """Opening it to write waits for its reader, who then waits for as long as it is open."""
    os.mkfifo(path := tmp_path / "endless.jsonl")
    return path


def test_a_worker_that_dies_is_reported_and_replaced(write, endless):
    with closing(LogWorkers(None)) as workers:
        job = workers.submit([endless])
        with endless.open("wb"):
            [worker] = workers._busy
            worker.send_signal(signal.SIGINT)
            worker.kill()
            with pytest.raises(InputError, match=r"endless\.jsonl: .* status -9"):
                job.result()
        assert workers.submit([write("s1.jsonl", NOTES)]).result().lines


def test_closing_does_not_wait_for_a_job(endless):
    job = (workers := LogWorkers(None)).submit([endless])
    with endless.open("wb"):
        workers.close()
    with pytest.raises(CancelledError):
        job.result()


def test_a_busy_worker_is_light_and_ends_with_its_parent(endless):
    program = """if True:
        import pathlib, sys
        from agents_devtools_collector.pipeline.log_workers import LogWorkers
        assert not {"duckdb", "aiohttp"} & sys.modules.keys()
        LogWorkers(None).submit([pathlib.Path(sys.argv[1])]).result()
    """
    parent = subprocess.Popen([sys.executable, "-c", program, endless], stderr=subprocess.PIPE)
    with endless.open("wb"):
        parent.kill()
        assert parent.communicate(timeout=60)[1] == b""  # the worker holds that pipe too
