"""A re-run's command starts before the collector that `run` starts for it is ready."""

import json
import subprocess
import sys

import pytest

from tests.support import cli

OWN = ("run", "--exit", "-p", 0, "--ui-port", 0)
SPAN = """
from agents_devtools import devtools
with devtools().span("quick", kind="agent"):
    pass
"""
# Holds the collector back until the command has begun, and for longer than a client's patience.
SLOW_START = """
import os, sys, time

class Slow:
    def find_spec(self, name, *_):
        if name == "aiohttp" and "run_collector" in sys.orig_argv[-1]:
            deadline = time.monotonic() + 30
            while not os.path.exists(os.environ["BEGUN"]):
                assert time.monotonic() < deadline
                time.sleep(0.01)
            time.sleep(1)

sys.meta_path.insert(0, Slow())
"""
BEGIN = "import os; open(os.environ['BEGUN'], 'w').close()\n"


@pytest.fixture
def slow(environment, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SLOW_START)
    return environment | {
        "AGENTS_DEVTOOLS_HOME": str(tmp_path / "home"),
        "PYTHONPATH": str(tmp_path),
        "BEGUN": str(tmp_path / "begun"),
    }


@pytest.mark.slow
def test_a_command_that_ends_first_has_its_whole_session(slow):
    ran = cli(*OWN, "--fault", "1:500", "--", sys.executable, "-c", BEGIN + SPAN, env=slow)
    assert (ran.returncode, "agents-devtools: 1 run" in ran.stderr) == (0, True), ran.stderr
    [session] = json.loads(cli("history", "--format=json", env=slow).stdout)
    assert (session["exit_status"], session["runs"]) == (0, 1)
    assert "BEGUN" in str(session["command"])


@pytest.mark.parametrize("flag", ["--prices", "--record", "--replay"])
def test_a_mistake_stops_it_before_the_command(environment, tmp_path, flag):
    (path := tmp_path / "wrong").write_text("neither prices nor events\n")
    ran = cli(*OWN, flag, path, "--", "echo", "started", env=environment)
    assert (ran.returncode, ran.stdout, ran.stderr.count("Error: ")) == (2, "", 1)


def test_the_command_waits_for_no_slow_import():
    source = """
import sys
import agents_devtools_collector.cli.rerun, agents_devtools_collector.cli.run_collector
import agents_devtools_collector.replay.relay_ports
print(*sys.modules.keys() & {"aiohttp", "asyncio", "duckdb", "genai_prices", "numpy", "ssl"})
"""
    assert subprocess.check_output([sys.executable, "-c", source], text=True) == "\n"
