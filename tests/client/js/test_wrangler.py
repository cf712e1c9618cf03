"""The example under `wrangler dev`, from the real SDK to the views.

The hook and the Tail Worker each send to a collector of their own. Both collectors are killed
part of the way through, and started again. The same session then serves `model_calls.py`.
"""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.client.js.model_calls import Probes
from tests.client.js.views import story
from tests.client.js.workers import Wrangler, needs_node
from tests.support import Collector, wait_for

pytestmark = needs_node(22)

TOKEN = "open-sesame"
ANSWERS = {
    "rpc": [["tea"], "No unicorn in stock"],
    "fiber": "Packed 1 items",
    "chat": "Let me look. It ships today.",
    "recovers": "Let me look. Let me look. It ships today.",
}
LATER_ANSWERS = {
    "destroy": "Closed",
    "uncaught": "All seems well",
    "exhausts": "Sorry, please ask again.",
    "schedules": "12 reminders",
    "mcp": "The warehouse is unreachable",
}
STALLED = ["interrupted", "The model's stream stalled"]
OF_THE_SDK = "not regexp_matches(type, '^(worker|span):')"


class Route:
    """A collector that keeps its port and its recording across a restart."""

    def __init__(self, recording):
        self._arguments = ("--record", recording, "--token", TOKEN)
        self.collector = Collector(*self._arguments)
        self.vars = {"AGENTS_DEVTOOLS_URL": self.collector.url, "AGENTS_DEVTOOLS_TOKEN": TOKEN}

    def restart(self):
        self.collector = Collector(*self._arguments, port=self.collector.port)

    def stop(self):
        self.collector.stop()

    def rows(self, sql):
        status, reply = self.collector.request("POST", f"/api/query?token={TOKEN}", {"sql": sql})
        assert status == 200, reply
        return reply["rows"]

    def wait_for_visits(self, count):
        whole = "bool_or(type = 'connect') and bool_or(type in ('disconnect', 'destroy'))"
        sql = f"select name from events group by name having {whole}"
        wait_for(lambda: len(self.rows(sql)) == count, 60)


def tell_story(project, stack):
    hook, tail = routes = [Route(project / f"{name}.ndjson") for name in ("hook", "tail")]
    probes = Probes(project, hook)
    wrangler = Wrangler(project, hook.vars | probes.vars, tail.vars)
    for part in (hook, tail, probes, wrangler):
        stack.callback(part.stop)

    answers = {"up": wrangler.drive("up", *ANSWERS)}
    for route in routes:
        route.wait_for_visits(len(ANSWERS))
        route.collector.kill()
    answers["down"] = wrangler.drive("down", *ANSWERS)
    for route in routes:
        route.restart()
    answers["back"] = wrangler.drive("back", *LATER_ANSWERS)
    for route in routes:
        route.wait_for_visits(2 * len(ANSWERS) + len(LATER_ANSWERS))
    # The Tail Worker hears of an invocation only when it has ended.
    count = f"select count(*) from events where {OF_THE_SDK}"
    wait_for(lambda: tail.rows(count) == hook.rows(count), 60)
    wait_for(lambda: tail.rows("select 1 from events where type = 'worker:error'"), 60)
    wait_for(lambda: hook.rows("select count(*) from spans where kind = 'llm'") == [[10]], 60)
    return SimpleNamespace(hook=hook, tail=tail, answers=answers, wrangler=wrangler, probes=probes)


@pytest.mark.slow
def test_the_story(project):
    """One test, since a fixture would start wrangler again in each test process."""
    with ExitStack() as stack:
        told = tell_story(project, stack)
        assert told.answers == {"up": ANSWERS, "down": ANSWERS, "back": LATER_ANSWERS}
        for route in (told.hook, told.tail):
            check_nothing_was_lost_or_repeated(route.rows)
            check_calls_and_sockets(route.rows)
            check_chats(route.rows)
            check_schedules_and_mcp(route.rows)
        check_what_only_one_route_sees(told.hook.rows, told.tail.rows)
        check_both_routes_agree(told.hook.rows, told.tail.rows)
        check_the_model_calls_of_turns(told.hook.rows)
        told.probes.check(told.wrangler.url)
        # The runtime's complaint about shared I/O.
        assert "different request" not in told.wrangler.output


def check_nothing_was_lost_or_repeated(rows):
    sql = f"""
        select split_part(name, '-', 2), type, count(*) from events
        where starts_with(name, '{{}}') and {OF_THE_SDK} group by all order by all
    """
    assert rows(sql.format("down")) == rows(sql.format("up")) != []
    assert rows("select * from losses") == []


def check_calls_and_sockets(rows):
    calls = "select type, level, payload from events where name = 'down-rpc' and type like 'rpc%'"
    assert rows(calls + " order by type") == [
        ["rpc", "info", {"method": "add"}],
        ["rpc:error", "error", {"method": "add", "error": "No unicorn in stock"}],
    ]
    fibers = "select kind, name, status from spans where instance = 'Shop/down-fiber'"
    assert rows(fibers) == [["fiber", "pack", "ok"]]
    sockets = "select status, close_code, count(*) from connections where instance <> '{}'"
    assert rows(sockets.format("Shop/back-destroy") + " group by all") == [["closed", 1000, 12]]
    assert rows("select name from events where type = 'destroy'") == [["back-destroy"]]


def check_chats(rows):
    turns = "select status, error from spans where kind = 'turn' and instance = 'Shop/{}'"
    turns += " order by started_at"
    assert rows(turns.format("down-chat")) == [["ok", None]]
    assert rows(turns.format("down-recovers")) == [STALLED, ["ok", None]]
    assert rows(turns.format("back-exhausts")) == [STALLED, STALLED]
    assert rows("select instance, status, attempts from incidents order by started_at") == [
        ["Shop/up-recovers", "completed", 1],
        ["Shop/down-recovers", "completed", 1],
        ["Shop/back-exhausts", "exhausted", 2],
    ]
    # Which of the agent's two limits is met first depends on the SDK's version.
    [[reason]] = rows("select reason from incidents where status = 'exhausted'")
    assert reason in ("max_attempts_exceeded", "no_progress_timeout")


def check_schedules_and_mcp(rows):
    reminders = "select instance, status, runs, count(*) from schedules where callback = 'remind'"
    assert rows(reminders + " group by all") == [["Shop/back-schedules", "executed", 1, 12]]
    mcp = "select name, level, payload ->> 'state' from events where type = 'mcp:client:connect'"
    assert rows(mcp) == [["back-mcp", "error", "failed"]]


def check_what_only_one_route_sees(hook, tail):
    snapshots = """
        select payload -> 'snapshot' from events
        where name = 'down-rpc' and type = 'state:update' order by ts, seq
    """
    assert hook(snapshots)[-1] == [{"basket": "[array(1)]", "reminders": 0}]
    assert tail(snapshots)[-1] == [None]
    errors = "select payload ->> 'error' from events where type like 'worker:%' and level = 'error'"
    assert (hook(errors), tail(errors)) == ([], [["Error: The till is jammed"]])


def check_both_routes_agree(hook, tail):
    events = f"""
        select ts, instance, channel, type, json_merge_patch(payload, '{{"snapshot": null}}')
        from events where {OF_THE_SDK} order by all
    """
    assert tail(events) == hook(events)
    by_tail, by_hook = story(tail), story(hook)
    del by_tail["instances"], by_hook["instances"]  # these count `worker:*` events too
    by_hook["spans"] = [one for one in by_hook["spans"] if one["kind"] not in ("llm", "tool")]
    assert by_tail == by_hook


def check_the_model_calls_of_turns(rows):
    """These were made while the collector was down."""
    runs = """
        select status, input, output, output_tokens, cost_usd > 0, spans, missing_spans, unreported
        from runs where name = 'chat turn' and instance = 'Shop/down-{}' order by started_at
    """
    assert rows(runs.format("chat")) == [
        ["ok", "Where is my order?", "It ships today.", 18, True, 4, 0, 0]
    ]
    assert rows(runs.format("recovers")) == [
        ["interrupted", "Please stall once.", "Let me look. ", None, None, 2, 0, 1],
        ["ok", "Please stall once.", "Let me look. It ships today.", 9, True, 2, 0, 0],
    ]
    beneath = """
        select kind, name, status, inferred from spans
        where parent_id = (select run_id from runs where instance = 'Shop/down-chat')
        order by started_at, first_seq
    """
    call = ["llm", "gpt-4o-mini", "ok", False]
    assert sorted(rows(beneath)) == [call, call, ["tool", "findOrder", "ok", True]]
    assert rows("select distinct count(*) from runs group by run_id") == [[1]]
    assert rows("select instance from spans where status = 'running' and kind = 'llm'") == []
    assert rows("select 1 from context_parts where instance = 'Shop/down-chat' limit 1")
