"""A process that dies leaves interrupted work; one that only stands still does not."""

import signal
import sys

import pytest

from tests.support import finish_agent, start_agent, wait_for

WORKER = """
    with observability.span({name!r}, kind="agent"), observability.span("{name} tool", kind="tool"):
        input()
"""


def statuses(collector):
    return dict(collector.rows("select name, status from spans"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
@pytest.mark.slow
def test_a_killed_process_is_interrupted_and_a_stopped_one_is_not_also_on_replay(
    start_collector, load, tmp_path
):
    recording = tmp_path / "session.ndjson"
    collector = start_collector("--record", recording)
    stopped = start_agent(WORKER.format(name="stopped"), collector.url, folder=tmp_path)
    wait_for(lambda: len(statuses(collector)) == 2)
    stopped.send_signal(signal.SIGSTOP)
    try:
        # The verdict on a process that went silent later shows that the first was judged too.
        killed = start_agent(WORKER.format(name="killed"), collector.url, folder=tmp_path)
        wait_for(lambda: len(statuses(collector)) == 4)
        killed.kill()
        killed.communicate()
        wait_for(lambda: statuses(collector)["killed"] == "interrupted")
        expected = dict.fromkeys(["killed", "killed tool"], "interrupted")
        expected |= dict.fromkeys(["stopped", "stopped tool"], "running")
        assert statuses(collector) == expected
        assert statuses(load(recording)) == expected
    finally:
        stopped.send_signal(signal.SIGCONT)
        stopped.stdin.write("\n")
        finish_agent(stopped)
    assert statuses(collector)["stopped"] == "ok"


@pytest.mark.slow
def test_a_process_that_only_lost_its_connection_is_running_again_at_its_next_event(
    collector, tmp_path
):
    source = """
        import os
        with observability.span("work"):
            observability.flush(30)
            os.closerange(3, 256)  # as a daemon does
            input()
            observability.emit("still here")
            input()
    """
    agent = start_agent(source, collector.url, folder=tmp_path)
    wait_for(lambda: statuses(collector) == {"work": "interrupted"})
    print(file=agent.stdin, flush=True)
    wait_for(lambda: statuses(collector) == {"work": "running"})
    agent.stdin.write("\n")
    finish_agent(agent)
    assert statuses(collector) == {"work": "ok"}
