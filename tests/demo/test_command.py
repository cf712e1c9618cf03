"""The demo as a process: its arguments, its chat, its independence and its clean-up."""

import os
import re
import signal
import socket
import subprocess
import sys

import pytest

from agents_devtools_demo.tour.scenarios import SCENARIOS
from tests.support import cli, wait_for

pytestmark = pytest.mark.slow

ANY_PORTS = ("--port", 0, "--ui-port", 0)


def test_list_names_every_scenario():
    result = cli("demo", "--list")
    assert (result.returncode, result.stderr) == (0, "")
    assert [line.split()[0] for line in result.stdout.splitlines()] == list(SCENARIOS)


def test_an_unknown_scenario_lists_the_known_ones_and_starts_nothing(tmp_path):
    result = cli("demo", "reprot", "--record", tmp_path / "demo.ndjson", *ANY_PORTS)
    assert result.returncode == 2
    assert "no scenario 'reprot'" in result.stderr
    assert all(name in result.stderr for name in SCENARIOS)
    assert list(tmp_path.iterdir()) == []


def test_model_says_which_variables_it_needs():
    result = cli("demo", "--model", *ANY_PORTS)
    assert result.returncode == 2
    assert "OPENAI_MODEL" in result.stderr


def test_chat_answers_and_asks_before_it_refunds():
    typed = [
        "What is (2 + 4) * 7?",
        "",
        "Refund order 1042",
        "n",
        "Refund order 1042",
        "y",
        "/retry",
    ]
    result = cli("demo", "--chat", "--exit", *ANY_PORTS, input="\n".join(typed), encoding="utf-8")
    assert result.returncode == 0, result.stderr
    expected = ["= 42", "Approve?", "not approved", "Approve?", "refunded: $45", "nothing to carry"]
    assert re.search(".*".join(map(re.escape, expected)), result.stdout, re.DOTALL), result.stdout


ALONE = [name for name in SCENARIOS if name not in ("replay", "breakpoint")]  # need a collector


def start_tour_then_chat(url):
    return subprocess.Popen(
        [sys.executable, "-m", "agents_devtools_demo", "--chat", *ALONE],
        env=os.environ | {"AGENTS_DEVTOOLS_URL": url, "AGENTS_DEVTOOLS_DEMO_PACE": "0.2"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )


def transcripts(process):
    """Scenarios finish in any order, and the chat's port differs."""
    out, err = process.communicate("Recommend a tent for rain\n", timeout=120)
    assert (process.returncode, err) == (0, "")
    return sorted(block.strip() for block in re.split(r"\n\n  (?=\S)", re.sub(r":\d+/", "", out)))


def test_the_answers_are_the_same_with_the_collector_up_down_and_killed(start_collector):
    healthy, doomed = start_collector(), start_collector()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        urls = [healthy.url, f"http://127.0.0.1:{closed.getsockname()[1]}", doomed.url]
        agents = [start_tour_then_chat(url) for url in urls]
        try:
            wait_for(lambda: doomed.rows("from events where type = 'span:end' limit 1"))
            doomed.kill()
            up, down, killed = map(transcripts, agents)
        finally:
            for agent in agents:
                agent.kill()
    assert up == down == killed
    assert set(ALONE) <= {block.split("\n")[0] for block in up}
    assert healthy.column("select count(*) from instances where instance like 'Shop%'") == [13]


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_ctrl_c_leaves_no_file_and_no_process(start_collector, load, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTS_DEVTOOLS_DEMO_PACE", "100")
    (scratch := tmp_path / "scratch").mkdir()
    demo = start_collector(
        "demo", "crash", "--record", tmp_path / "demo.ndjson",
        env=os.environ | {"TMPDIR": str(scratch)}, cwd=scratch, start_new_session=True,
        stdin=subprocess.PIPE,
    )  # fmt: skip
    wait_for(lambda: demo.rows("from spans where kind = 'llm'"))
    assert list(scratch.rglob("tasks.sqlite"))
    os.killpg(demo.process.pid, signal.SIGINT)
    assert demo.process.wait(30) == 0
    assert list(scratch.iterdir()) == []
    # The agent and its worker inherited this pipe, so it breaks only if they are both gone.
    with demo.process.stdin as pipe, pytest.raises(BrokenPipeError):
        os.write(pipe.fileno(), b"anyone?")
    open_at_the_time = "select distinct status from spans where kind <> 'memory'"
    assert load(tmp_path / "demo.ndjson").column(open_at_the_time) == ["cancelled"]
