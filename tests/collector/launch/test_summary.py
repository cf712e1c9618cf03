"""What `run` says when its command has ended."""

import re
import sys

import pytest

from tests.support import cli

BATCH = """
import contextlib, sys
from agents_devtools import devtools
hook = devtools(agent="batch", name=sys.argv[1])
for n in range(int(sys.argv[2])):
    prompt = f"Job {n}\\n\\x1b[2J" + "x" * 99
    with contextlib.suppress(KeyError), hook.span("job", kind="agent", input=prompt):
        with hook.span("chat", kind="llm") as call:
            call.set(input_tokens=100, output_tokens=10)
        with contextlib.suppress(OSError), hook.span("tide", kind="tool", input=n):
            raise OSError("no chart")
        if n < int(sys.argv[3]):
            raise KeyError("order")
sys.exit(int(sys.argv[4]))
"""


def batch(environment, name, runs, failures, status=0, flags=()):
    program = sys.executable, "-c", BATCH, name, runs, failures, status
    ran = cli("run", *flags, "--", *program, env=environment)
    assert ran.returncode == status, ran.stderr
    return ran.stderr


def test_failed_runs_come_first_each_with_its_id_prompt_and_error(environment, shared_collector):
    said = batch(environment, "first", 15, 2)
    assert (
        "The command exited with status 0.\nagents-devtools: 15 runs, 2 failed, 1,650 tok" in said
    )
    listed = re.findall(r'(?m)^  (\w+) +(\w+)  "Job (\d+) .*x…"', said)
    ids = shared_collector.column(
        "select run_id from runs where instance = 'batch/first' order by first_seq"
    )
    assert listed == [("error" if n < 2 else "ok", ids[n], str(n)) for n in (0, 1, *range(7, 15))]
    assert len(re.findall(r"(?m)^ {15}KeyError: 'order'$", said)) == 2
    assert re.findall(r"(?m)^  (\w+) .*, 1 failed step$", said) == ["ok"] * 8
    assert "(5 more runs not shown)" in said
    assert '"tide" failed in 15 of 15 calls' in said
    assert "\x1b" not in said
    assert "(3 more runs not shown, of which 2 failed)" in batch(environment, "many", 13, 12)


def test_the_figures_are_those_of_this_command_alone(environment, shared_collector):
    batch(environment, "shared", 5, 4)
    said = batch(environment, "shared", 3, 2)
    assert "3 runs, 2 failed, 330 tokens" in said
    assert re.search(
        r"run-failed  batch/shared  \(2 times\)\n.*'order'.*\n  Wasted: .*, 220 tok", said
    )
    assert (
        'tool-failing  batch/shared  (3 times)\n  In this run, the tool "tide" failed in 1 of 1'
        in said
    )
    ours = "select max(first_seq, 3)[3] from runs where instance = 'batch/shared'"
    evidence = re.findall(r"\d+", " ".join(re.findall("Evidence: .*", said)))
    assert min(map(int, evidence)) >= shared_collector.column(ours)[0]


@pytest.mark.slow
def test_a_failing_status_reaches_even_a_private_collector(environment, tmp_path, load):
    flags = "--port", 0, "--ui-port", 0, "--record", (path := tmp_path / "private.ndjson")
    said = batch(environment, "private", 1, 0, 3, flags)
    assert "The command exited with status 3." in said
    assert "refused" not in said
    data = load(path)
    [[told, sender]] = data.rows(
        "select payload, sender from events where type = 'devtools:command:ended'"
    )
    assert (told["status"], sender) == (3, None)
    assert data.column("select distinct sender[:8] from spans") == [told["launch"]]
    assert data.column("select instance from instances") == ["batch/private"]
    assert "1 instance, 1 run" in cli("check", path).stdout


def test_a_failing_status_alone_is_nothing_to_show(environment):
    said = cli("run", "--", sys.executable, "-c", "raise SystemExit(4)", env=environment).stderr
    assert "exited with status 4.\nagents-devtools: Nothing to show." in said
