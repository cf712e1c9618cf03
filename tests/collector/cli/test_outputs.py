"""No command writes into its own input, or destroys a recording."""

import gzip
import json
import os
import resource
import shutil
import sys

import pytest
from click.testing import CliRunner

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.cli import cli as commands
from agents_devtools_collector.cli.outputs import check_rerun
from agents_devtools_collector.settings import Settings
from agents_devtools_protocol import __version__
from tests.collector.stories import run
from tests.support import CAPTURES, cli, write_recording

LOG = {
    "type": "user", "sessionId": "s", "uuid": "u", "parentUuid": None, "isSidechain": False,
    "timestamp": "2026-03-01T00:00:00Z", "message": {"role": "user", "content": "Hi"},
}  # fmt: skip
PART = "archive/day=2026-03-01/collector=a/1.parquet"


def contents(folder):
    return {one: one.is_file() and one.read_bytes() for one in folder.rglob("*")}


def invoke(*arguments):
    """In this process, for what ends before anything starts."""
    return CliRunner().invoke(commands, list(map(str, arguments)))


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_recording(tmp_path / "a.ndjson", run("r"))
    (tmp_path / "soft.ndjson").symlink_to("a.ndjson")
    os.link("a.ndjson", "hard.ndjson")
    for path in ("logs/s.jsonl", "logs/s/subagents/b.jsonl", PART):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(json.dumps(LOG) + "\n")
    (tmp_path / "linked").symlink_to("logs")
    os.link("logs/s.jsonl", "hard.jsonl")
    (tmp_path / "dangling.ndjson").symlink_to("logs/later.ndjson")
    return tmp_path


@pytest.mark.parametrize("command", ["run", "tap"])
@pytest.mark.parametrize(
    ("replay", "flag", "output"),
    [
        ("a.ndjson", "--record", "a.ndjson"),
        ("a.ndjson", "--record", "{}/logs/../a.ndjson"),
        ("a.ndjson", "--record", "soft.ndjson"),
        ("soft.ndjson", "--record", "hard.ndjson"),
        ("missing.ndjson", "--record", "./missing.ndjson"),
        ("logs", "--record", "linked/s/new.ndjson"),
        ("logs", "--record", "hard.jsonl"),
        ("linked", "--record", "dangling.ndjson"),
        ("archive", "--archive", "archive/"),
        ("archive", "--archive", "file://{}/archive"),
    ],
)
def test_a_rerun_does_not_write_into_what_it_replays(desk, command, replay, flag, output):
    before = contents(desk)
    last = (
        ["--", sys.executable, "-c", "open('ran', 'w')"] if command == "run" else ["--tap-port", 0]
    )
    ports = ["--port", 0, "--ui-port", 0]
    done = invoke(command, *ports, "--replay", replay, flag, output.format(desk), *last)
    assert (done.exit_code, contents(desk)) == (2, before)
    assert f"would write into {replay}, which is being replayed" in done.stderr


def test_only_the_same_place_is_refused(desk):
    check_rerun("a.ndjson", Settings(record=desk / "logs" / "s.jsonl", archive="archive"))
    check_rerun("logs", Settings(record=desk / "logs" / ".." / "logs.ndjson"))
    check_rerun("s3://bucket/agents", Settings(archive="s3://bucket/agents-2"))
    with pytest.raises(InputError, match="being replayed"):
        check_rerun("s3://bucket/agents/", Settings(archive="s3://bucket/agents"))


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("a.ndjson", "soft.ndjson"),
        ("soft.ndjson", "hard.ndjson"),
        ("linked", "logs/s.jsonl"),
        ("logs/s.jsonl", "logs/s/subagents/b.jsonl"),
        ("archive", PART),
    ],
)
def test_export_does_not_replace_its_input(desk, source, output):
    before = contents(desk)
    done = invoke("export", source, "-o", output)
    assert (done.exit_code, contents(desk)) == (2, before)
    assert "is one of the files being read" in done.stderr


def test_nor_when_the_shell_has_opened_it(desk):
    before = contents(desk)
    with (desk / "a.ndjson").open("a") as appended, (desk / "a.ndjson").open() as read:
        options = {"capture_output": False, "stdout": appended}
        assert cli("export", "a.ndjson", "-o", "-", **options).returncode == 2
        assert "being read" in cli("export", "-", "-o", "a.ndjson", stdin=read).stderr
    assert contents(desk) == before


def test_export_replaces_its_own_files_and_no_original(desk, start_collector):
    shutil.copy("a.ndjson", "b.ndjson")
    (desk / "b.ndjson.gz").write_bytes(gzip.compress((desk / "a.ndjson").read_bytes()))
    shutil.copy(CAPTURES / "otlp" / "vercel-ai" / "01.json", "traces.json")
    (desk / "notes.ndjson").write_text("Nothing that we read\n")
    (desk / "calls.json").write_text('{\n  "agentsDevtoolsCalls": 1, "calls": []}')
    for name in ("copy.ndjson", "copy.ndjson.gz", "notes.ndjson") * 2:
        assert invoke("export", "a.ndjson", "-o", name).exit_code == 0
    assert invoke("export", "a.ndjson", "-o", "report.html").exit_code == 0
    assert invoke("export", "a.ndjson", "--format", "ndjson", "-o", "report.html").exit_code == 0
    assert invoke("export", "a.ndjson", "--format", "ndjson", "-o", "calls.json").exit_code == 0
    start_collector("--record", "copy.ndjson").stop()

    before = contents(desk)
    for name in ("b.ndjson", "b.ndjson.gz", "hard.jsonl", "traces.json", "copy.ndjson"):
        done = invoke("export", "a.ndjson", "--format", "html", "-o", name)
        assert (done.exit_code, contents(desk)) == (2, before)
        assert f"{name} is a recording or a log" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["js-client"], f"agents-devtools-{__version__}.tgz"),
        (["export", "a.ndjson", "-o", "good.ndjson"], "good.ndjson"),
    ],
)
def test_a_write_that_fails_half_way_leaves_the_earlier_file(desk, arguments, name, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # or the limit would cut that short too
    (desk / name).write_text("The earlier one")
    before = contents(desk)
    done = cli(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)))
    assert (done.returncode, contents(desk)) == (2, before)
    assert f"Cannot write {name}" in done.stderr
