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


OPEN_WORK = """
    observability.connection()
    observability.recovery("stalled")
    observability.schedule("later", delay=3600)
    with observability.span("work"), observability.schedule("now").run():
        observability.flush(30)
        print(flush=True)
        input()
"""
EVERY_STATUS = """
    select distinct on (what) what, status from (
        select 'run' as what, status from runs union all select 'socket', status from connections
        union all select 'recovery', status from incidents
        union all select callback, status from schedules
    )
"""
ALIVE = {
    "run": "running",
    "socket": "open",
    "recovery": "active",
    "later": "pending",
    "now": "running",
}
GONE = dict.fromkeys(ALIVE, "interrupted") | {"socket": "lost"}


@pytest.mark.slow
def test_a_clean_exit_leaves_nothing_pending(collector, tmp_path):
    agent = start_agent(OPEN_WORK, collector.url, folder=tmp_path)
    agent.stdout.readline()
    assert dict(collector.rows(EVERY_STATUS)) == ALIVE
    agent.stdin.write("\n")
    finish_agent(agent)
    ended = {"run": "ok", "now": "executed", "later": "cancelled"}
    assert dict(collector.rows(EVERY_STATUS)) == GONE | ended


@pytest.mark.slow
def test_after_a_restart_the_idle_come_back_and_the_rest_are_interrupted(start_collector, tmp_path):
    first = start_collector("--record", tmp_path / "s.ndjson")
    agents = {}
    for name in ("idle", "killed", "stopped"):
        source = f"    observability = devtools(name={name!r})" + OPEN_WORK
        agents[name] = start_agent(source, first.url, folder=tmp_path)
        agents[name].stdout.readline()
    first.kill()
    agents["killed"].kill()
    agents["stopped"].send_signal(signal.SIGSTOP)
    second = start_collector("--record", tmp_path / "s.ndjson", port=first.port)

    def of(name):
        return dict(second.rows(EVERY_STATUS, instance=f"agent/{name}"))

    try:
        wait_for(lambda: of("killed") == of("stopped") == GONE)
        assert of("idle") == ALIVE
        agents["stopped"].send_signal(signal.SIGCONT)
        wait_for(lambda: of("stopped") == ALIVE)
        agents["idle"].kill()
        wait_for(lambda: of("idle") == GONE)
    finally:
        for agent in agents.values():
            agent.kill()
            agent.communicate()
