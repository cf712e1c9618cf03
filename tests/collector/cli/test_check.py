import json
import os

import pytest
from click.testing import CliRunner

from agents_devtools_collector.cli import cli as commands
from agents_devtools_collector.index import diagnosis
from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.settings import Settings
from tests.collector.stories import run
from tests.conftest import Loaded
from tests.support import cli, event, write_recording

SLOW = """-- title: A slow run
-- severity: error
-- advice: Cache the
--   search.
select instance, run_id, 'It took ' || duration_ms::int || ' ms.' as summary, [last_seq] as evidence
from runs where duration_ms > 500;
"""
BROKEN = {
    "typo": ("selec 1", "syntax error"),
    "writes": ("delete from _events", "read-only"),
    "reads-a-file": ("from read_text('rules/slow.sql')", "read_text() cannot be used"),
    "no-evidence": ("select 'x' as summary where false", "no column called evidence"),
    "misspelt": ("select 'x' as summary, [1] as evidence, 1 as runid", "runid is not one of"),
    "wrong-type": ("select 'x' as summary, 1 as evidence", "$.evidence"),
    "circular": ("select summary, evidence from findings", "cannot read `findings`"),
    "circular-by-comma": ("select summary, evidence from events, findings", "cannot read"),
    "fatal": ("-- severity: fatal\nselect 1", "Use one of: error, warning, info"),
    "tool-loop": ("select 1", "built-in rule has that name"),
    "endless": (
        "select sum(range)::varchar as summary, [1] as evidence from range(10000000000000)",
        "time limit",
    ),
}


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "slow.sql").write_text(SLOW)
    return tmp_path


def test_check_prints_findings_as_inert_text_and_fails_on_an_error(troubled):
    done = cli("check", troubled)
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.startswith("error  run-failed  Shop/east\n")
    assert 'failed in tool "<b>pay</b>": \\u001b[2J' in done.stdout
    assert "Wasted: 1 s, 7 tokens" in done.stdout
    assert done.stdout.endswith("1 error, 2 warnings in 26 events, 1 instance, 2 runs, 7 tokens.\n")


@pytest.mark.slow
def test_check_asks_a_collector_that_has_rules_of_its_own(start_collector, rules):
    collector = start_collector("--rules", rules)
    ask = ["check", "--url", collector.url]
    done = cli(*ask)
    assert done.stdout.startswith("No agent activity in 0 events, 0 instances, 0 runs.\n")
    assert done.returncode == 1
    collector.send(*run("r"), event("disconnect", connectionId="c", code=1006))
    done = cli(*ask, "--format", "json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["passed"], report["summary"]["cost_usd"]) == (1, False, None)
    assert [one["rule"] for one in report["findings"]] == ["slow", "abnormal-close"]
    assert cli(*ask, "--ignore", "slow").returncode == 0
    assert cli(*ask, "--ignore", "slow", "--fail-on", "warning").returncode == 1
    assert cli(*ask, "--fail-on", "never").returncode == 0
    assert cli(*ask, "--ignore", "slow", "--agent", "Nobody").returncode == 1
    assert "--rules is for files" in cli(*ask, "--rules", rules).stderr
    assert "--redact is for files" in cli(*ask, "--redact", "ACME").stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("events", "flags", "advice"),
    [
        ([], [], "calls devtools()"),
        ([event("devtools:integration", reason="Turned off"), event("log")], [], "devtools()"),
        (run("r"), ["--agent", "Nobody"], "Widen --since"),
    ],
)
def test_data_with_no_agent_activity_does_not_pass(tmp_path, events, flags, advice):
    ask = ["check", str(write_recording(tmp_path / "s.ndjson", events)), *flags, "--format", "json"]
    for more, status in (([], 1), (["--fail-on", "never"], 0)):
        done = CliRunner().invoke(commands, [*ask, *more])
        assert (done.exit_code, json.loads(done.stdout)["passed"]) == (status, not status)
        assert (advice in done.stderr) == bool(status)


def test_two_files_without_runs_are_not_the_same(tmp_path):
    idle = str(write_recording(tmp_path / "s.ndjson", [event("log")]))
    done = CliRunner().invoke(commands, ["diff", idle, idle, "--exit-code"])
    assert (done.exit_code, done.stdout) == (2, "")


def test_a_reader_that_leaves_early_does_not_make_it_pass(troubled):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        assert cli("check", troubled, capture_output=False, stdout=pipe).returncode == 141


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--ignore", "tool-lop"], "no rule 'tool-lop'"), (["--rules", "gone"], "rules in gone")],
)
def test_wrong_usage_is_named(troubled, flags, words):
    done = cli("check", troubled, *flags)
    assert done.returncode == 2
    assert words in done.stderr


def test_a_broken_rule_is_named_and_the_rest_still_run(rules, monkeypatch):
    monkeypatch.setattr(diagnosis, "USER_RULE_SECONDS", 1)
    for name, (sql, _) in BROKEN.items():
        (rules / f"{name}.sql").write_text(sql)
    engine = Engine(Settings(rules=rules))
    try:
        data = Loaded(engine, run("r", status="error"))
        assert data.rows("select title, summary, advice from findings where rule = 'slow'") == [
            ["A slow run", "It took 1000 ms.", "Cache the search."]
        ]
        assert data.column("select count(*) from findings where rule = 'run-failed'") == [1]
        faults = data.column("select summary from findings where rule = 'broken-rule'")
    finally:
        engine.close()
    by_file = dict(fault.split(".sql did not run: ") for fault in faults)
    assert by_file.keys() == BROKEN.keys()
    assert [name for name, (_, words) in BROKEN.items() if words not in by_file[name]] == []


def test_an_engine_that_can_reach_files_runs_no_rule_of_a_user(rules):
    engine = Engine(Settings(rules=rules), for_export=True)
    try:
        with Loaded(engine, run("r", status="error")).index.snapshot({"findings"}) as cursor:
            assert cursor.execute("select rule from findings").fetchall() == [("run-failed",)]
    finally:
        engine.close()


@pytest.mark.slow
def test_each_faulty_scenario_of_the_demo_gives_its_finding_and_the_others_none(tmp_path):
    path = tmp_path / "demo.ndjson"
    flags = ["--exit", "--no-open", "--port", 0, "--ui-port", 0, "--record", path]
    assert cli("demo", *flags, env=os.environ | {"AGENTS_DEVTOOLS_DEMO_PACE": "0"}).returncode == 0
    found = json.loads(cli("check", path, "--format", "json").stdout)["findings"]
    assert sorted((one["instance"].partition("/")[2], one["rule"]) for one in found) == [
        ("breakpoint", "run-failed"),
        ("cache", "cache-miss"),
        ("citation", "unsupported-citation"),
        ("connections", "abnormal-close"),
        ("connections", "reconnect-storm"),
        ("crash", "interrupted-run"),
        ("duplicate-schedules", "duplicate-schedules"),
        ("loop", "run-failed"),
        ("loop", "tool-loop"),
        ("mcp-failure", "mcp-connect-failed"),
        ("stall", "run-failed"),
    ]


def test_one_problem_in_many_instances_is_printed_once(tmp_path):
    events = [
        one | {"name": f"user-{n}"}
        for n in range(500)
        for one in run(f"r{n}", status="error", error="KeyError: 'price'")
    ]
    printed = cli("check", write_recording(tmp_path / "s.ndjson", events)).stdout
    assert "and 499 other instances  (500 times)" in printed
    assert len(printed) < 1000
