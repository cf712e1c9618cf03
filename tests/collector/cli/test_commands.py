import json
import os
import subprocess

import duckdb
import pytest

from agents_devtools_collector.sql import catalog
from tests.support import COMMAND, capture, cli, event, free_port, wait_for, write_recording

RECOVERY = capture("recovery-exhausted")
INCIDENTS = "select status, attempts, reason from incidents order by started_at"


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ("csv", "status,attempts,reason\nexhausted,2,no_progress_timeout\nfailed,2,\n"),
        (
            "ndjson",
            '{"status":"exhausted","attempts":2,"reason":"no_progress_timeout"}\n'
            '{"status":"failed","attempts":2,"reason":null}\n',
        ),
        (
            "table",
            "status     attempts  reason\n"
            "─────────  ────────  ───────────────────\n"
            "exhausted         2  no_progress_timeout\n"
            "failed            2  NULL\n",
        ),
    ],
)
def test_query_formats(style, expected):
    assert cli("query", INCIDENTS, RECOVERY, "--format", style).stdout == expected


def test_query_reads_standard_input_files_and_a_collector_alike(start_collector):
    count = ["query", "select count(distinct seq) as n from events", "--format", "json"]
    both = cli(*count, "-", RECOVERY, input=RECOVERY.read_text(encoding="utf-8"))
    collector = start_collector("open", RECOVERY, RECOVERY)
    asked = cli(*count, "--url", collector.url)
    assert json.loads(both.stdout) == json.loads(asked.stdout) == [{"n": 76}]
    assert collector.request("POST", "/ingest", {"v": 1, "events": []})[0] == 409


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["query", "select nope", RECOVERY], 1, "Binder Error"),
        (["query", "select 1", "missing.ndjson"], 2, "Cannot read missing.ndjson"),
        (["query", "select 1", __file__], 2, "is not a recording"),
        (["query", "select 1", "--url", f"127.0.0.1:{free_port()}"], 2, "No collector answers"),
        (["open", __file__], 2, "is not a recording"),
        (["export", RECOVERY, "-o", "out.txt"], 2, "--format"),
        (["export", RECOVERY, "-o", RECOVERY], 2, "one of the files being read"),
        (["--record", "s.ndjson", "demo"], 2, "Put --record after the command"),
    ],
)
def test_failures(arguments, status, message):
    result = cli(*arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_text_stays_text_in_the_terminal_and_in_csv(tmp_path):
    path = write_recording(tmp_path / "s.ndjson", [event("\x1b[2J\x9b", name="=1+1", n=-5)])
    for arguments in (["tail"], ["tail", "--json"], ["query", "from events"]):
        printed = cli(*arguments, path).stdout
        assert "\\u001b[2J\\u009b" in printed.replace("1B", "1b")
        assert not {"\x1b", "\x9b"} & set(printed)
    as_csv = cli("query", "select name, payload ->> 'n' as n from events", path, "--format", "csv")
    assert as_csv.stdout == "name,n\n'=1+1,-5\n"


@pytest.mark.parametrize(
    ("filters", "count"),
    [
        ([], 38),
        (["-n", 3], 3),
        (["--errors"], 3),
        (["--type", "schedule:*", "--type", "rpc"], 8),
        (["--channel", "fiber", "--agent", "ticket-51"], 4),
        (["--grep", "주문"], 1),
    ],
)
def test_tail_filters(filters, count):
    assert len(cli("tail", RECOVERY, *filters).stdout.splitlines()) == count


@pytest.mark.slow
def test_tail_follows_a_collector_through_a_restart(start_collector):
    collector = start_collector()
    collector.send(event("earlier"))
    command = [*COMMAND, "tail", "--json", "--url", collector.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tail:
        try:
            assert b"earlier" in tail.stdout.readline()
            collector.send(event("later"))
            assert b"later" in tail.stdout.readline()
            collector.stop()
            start_collector(port=collector.port).send(event("afresh"))
            assert b"afresh" in tail.stdout.readline()
        finally:
            tail.terminate()


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.slow
def test_exports_keep_every_digit(start_collector, tmp_path, live):
    path = write_recording(tmp_path / "s.ndjson", [event("connect", connectionId="c", big=2**70)])
    source = ["--url", start_collector("open", path).url] if live else [path]
    for name in ("it's.parquet", "out.duckdb", "out.ndjson.gz"):
        assert cli("export", *source, "-o", tmp_path / name).returncode == 0
    big = "select payload ->> 'big' from "
    with duckdb.connect(tmp_path / "out.duckdb") as database:
        tables = [name for (name,) in database.sql("show tables").fetchall()]
        assert tables == [view.name for view in catalog.public_views()]
        assert database.sql("select status from connections").fetchall() == [("open",)]
        parquet = database.execute(big + "read_parquet(?)", [str(tmp_path / "it's.parquet")])
        assert parquet.fetchall() == database.sql(big + "events").fetchall() == [(str(2**70),)]
    assert str(2**70) in cli("query", big + "events", tmp_path / "out.ndjson.gz").stdout


def test_the_banner_gives_the_line_to_paste_and_the_browser_opens(tmp_path):
    browser, visited = tmp_path / "browser", tmp_path / "visited"
    browser.write_text(f'#!/bin/sh\necho "$1" > "{visited}"\n')
    browser.chmod(0o700)
    port = str(free_port())
    command = [*COMMAND, "--port", port, "--ui-port", port]
    environment = os.environ | {"BROWSER": str(browser), "AGENTS_DEVTOOLS_OTLP_PORT": "0"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            wait_for(lambda: visited.exists() and visited.read_text())
        finally:
            process.terminate()
        banner = process.stderr.read()
    assert visited.read_text() == f"http://127.0.0.1:{port}\n"
    assert f'observability = devtools("http://127.0.0.1:{port}")' in banner
