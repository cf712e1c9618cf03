"""Nothing acknowledged is lost, and nothing is stored twice. KILL_ROUNDS=100 is the full proof."""

import os
import random

import pytest

from tests.histories import calls_of, history
from tests.support import event, finish_agent, start_agent, wait_for

ROUNDS = int(os.environ.get("KILL_ROUNDS", "4"))
AGENT = """
    import select, sys
    emitted = 0
    while not select.select([sys.stdin], [], [], 0.01)[0]:
        for _ in range(5):
            observability.emit("tick", {"n": emitted, "text": "a" * (emitted % 500)})
            emitted += 1
    observability.flush(100)
    print(emitted)
"""


@pytest.mark.slow
def test_kills_under_load(start_collector, tmp_path):
    chance = random.Random(ROUNDS)
    recording = ["--record", tmp_path / "s.ndjson"]
    collector = start_collector(*recording)
    agents = [start_agent(AGENT, collector.url) for _ in range(3)]
    acknowledged = []
    calls = calls_of(history(ROUNDS))
    for number in range(ROUNDS):
        enough = collector.get("/health")["total"] + chance.randrange(1, 300)
        wait_for(lambda: collector.get("/health")["total"] >= enough)  # noqa: B023
        collector.send(event("last words", n=number), calls[2 * number])
        acknowledged.append(number)
        collector.kill()
        collector = start_collector(*recording, port=collector.port)
    emitted = sum(int(finish_agent(agent)) for agent in agents)
    ticks = (
        "select count(*), count(distinct (sender, payload ->> 'n')) from events where type = 'tick'"
    )
    [[delivered, distinct]] = collector.rows(ticks)
    [dropped] = collector.column("select coalesce(sum(events), 0) from losses")
    print(f"{ROUNDS} kills: {emitted} emitted, {delivered} delivered, {dropped} reported dropped")
    assert (distinct, delivered + dropped) == (delivered, emitted)
    last_words = "select payload -> 'n' from events where type = 'last words'"
    assert collector.column(f"{last_words} order by seq") == acknowledged
    inputs = collector.column("select input from spans where run_id = 'run' order by first_seq")
    assert inputs == [start["payload"]["input"] for start in calls[::2]]
