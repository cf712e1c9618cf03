"""One tour through the real command; each scenario's story is read back from its recording."""

import json
import os

import pytest

from agents_devtools_demo.__main__ import HINTS
from agents_devtools_demo.tour.scenarios import SCENARIOS
from tests.collector.replay.pausing import Pause
from tests.conftest import Loaded
from tests.support import ROOT, cli, wait_for


@pytest.fixture(scope="module")
def tour(engine, tmp_path_factory):
    path = tmp_path_factory.mktemp("tour") / "tour.ndjson"
    environment = os.environ | {"AGENTS_DEVTOOLS_DEMO_PACE": "0"}
    result = cli("demo", "--exit", "--record", path, "-p", 0, "--ui-port", 0, env=environment)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert "Traceback" not in result.stderr
    data = Loaded(engine, path)
    yield data
    data.index.close()


def of(scenario):
    return f"instance = 'ShopAssistant/{scenario}'"


def spans(tour, scenario, columns, where="true"):
    return tour.rows(
        f"select {columns} from spans where {of(scenario)} and ({where}) order by first_seq"
    )


def test_every_scenario_is_listed_documented_and_played(tour):
    assert list(HINTS) == list(SCENARIOS)
    played = tour.column("select distinct name from events where agent = 'ShopAssistant'")
    assert sorted(played) == sorted(SCENARIOS)
    manual = (ROOT / "docs" / "demo.md").read_text(encoding="utf-8")
    assert [name for name in SCENARIOS if f"| `{name}` |" not in manual] == []


def test_report(tour):
    story = spans(tour, "report", "if(kind = 'tool', name, kind)", "kind not in ('llm', 'memory')")
    assert [step for (step,) in story] == [
        "agent", "plan", "todo", "sql", "search", "retrieval", "todo",
        "evaluation", "reflection", "calculate", "evaluation",
    ]  # fmt: skip
    assert tour.column(f"select distinct status from spans where {of('report')}") == ["ok"]
    (draft,), (final,) = spans(tour, "report", "output", "kind = 'evaluation'")
    assert (draft["criteria"]["accuracy"], final["score"]) == (0, 1)
    [[answer, cited]] = spans(tour, "report", "output, attributes.citations", "kind = 'agent'")
    assert "**39.3%**, from $44,675 in Q2 to $27,100 in Q3" in answer
    [[found]] = spans(tour, "report", "output", "kind = 'retrieval'")
    assert cited == [passage["id"] for passage in found[:2]]
    assert set(found[0]) == {"id", "source", "content", "score"}


def test_tool_retry(tour):
    story = "kind in ('agent', 'tool', 'reflection')"
    assert spans(tour, "tool-retry", "name, status, error", story) == [
        ["answer", "ok", None],
        ["sql", "error", "OperationalError: database is locked"],
        ["reflect", "ok", None],
        ["sql", "ok", None],
    ]


def test_stall(tour):
    assert tour.rows(
        "select incidents.status, attempts, max_attempts, root.status from incidents "
        f"join spans root on span_id = incidents.run_id where root.{of('stall')} "
        "order by root.first_seq"
    ) == [["completed", 1, 3, "ok"], ["exhausted", 3, 3, "error"]]
    stalled = spans(tour, "stall", "output", "status = 'interrupted'")
    assert stalled == [["I will search the shop's"]] * 5


def test_duplicate_schedules(tour):
    assert tour.rows(
        "select callback, status, count(*), max(created_at) < min(last_run_at) from schedules "
        f"where {of('duplicate-schedules')} group by all order by callback"
    ) == [["count_low_stock", "cancelled", 1, True], ["remind_of_basket", "executed", 12, True]]


def test_mcp_failure(tour):
    [[level, payload]] = tour.rows("select level, payload from events where type like 'mcp:%'")
    assert (level, payload["state"], payload["transport"]) == ("error", "failed", "streamable-http")
    assert payload["url"].startswith("http://127.0.0.1:")
    assert payload["error"]
    assert spans(tour, "mcp-failure", "status", "kind = 'agent'") == [["ok"]]


def test_connections(tour):
    codes = tour.column(
        f"select close_code from connections where {of('connections')} order by first_seq"
    )
    assert codes == [1000, 1006] + [1000] * 12
    cancelled, retried = spans(tour, "connections", "status, output", "kind = 'agent'")
    assert (cancelled[0], retried[0]) == ("cancelled", "ok")
    assert "钛水壶" in retried[1]


def test_approval(tour):
    assert spans(
        tour, "approval", "name, status, conversation_id", "name in ('answer', 'refund')"
    ) == [
        ["answer", "waiting", "customer:approval"],
        ["refund", "waiting", None],
        ["answer", "ok", "customer:approval"],
        ["refund", "ok", None],
    ]


def test_citation(tour):
    columns = "status, attributes.citations, output.card.items"
    assert spans(tour, "citation", columns, "name = 'recommend'") == [
        ["error", ["reviews#7"], None],
        ["ok", ["guide#2"], [{"id": "lamp-1", "name": "Rechargeable head lamp", "price": 35}]],
    ]
    assert spans(tour, "citation", "status", "kind = 'agent'") == [["ok"]]


def test_loop(tour):
    calls = spans(tour, "loop", "name, input", "kind = 'tool'")
    assert calls == [["sql", {"query": "select status from orders where id = 1043"}]] * 8
    assert spans(tour, "loop", "status, error", "kind = 'agent'") == [
        ["error", "AgentError: No answer after 8 steps."]
    ]


def test_hang(tour):
    [[error, lines]] = spans(tour, "hang", "error, causes ->> '$[*].source[*][1]'", "kind = 'tool'")
    assert error.startswith("TimeoutError")
    assert lines[-1].endswith("# the bug: its caller already holds it")


def test_replay(tour):
    assert spans(tour, "replay", "status, output", "kind = 'tool'") == [
        ["error", "Error: no order 1042"],
        ["ok", "Order 1042 was delivered on Monday."],
    ]
    calls = f"select count(*), bool_and(replayed) from spans where {of('replay')} and kind = 'llm'"
    assert tour.rows(f"{calls} group by run_id order by min(first_seq)") == [[2, False], [2, True]]


@pytest.mark.slow
def test_breakpoint(start_collector):
    demo = start_collector("demo", "breakpoint")
    [listed] = wait_for(lambda: demo.get("/api/status")["pauses"], 90)
    pause = Pause(demo, listed["id"])
    pause.tried(draft := pause.reworded("my last order", "order 1042"))
    pause.do("continue", "1", draft=draft)
    wait_for(lambda: "The agent has finished" in demo.stderr, 90)
    assert demo.rows("select status, output from runs order by first_seq") == [
        ["error", None],
        ["ok", "The tracker says: Order 1042 was delivered on Monday."],
    ]


def test_crash(tour):
    killed, resumed = spans(tour, "crash", "status, sender, conversation_id", "kind = 'task'")
    assert (killed[0], resumed[0]) == ("interrupted", "ok")
    assert killed[1] != resumed[1]
    assert killed[2] == resumed[2]
    cut_off = spans(tour, "crash", "kind, output", "status = 'interrupted'")
    assert cut_off == [["task", None], ["agent", None], ["llm", "The east took $44,675"]]
    senders = [sender for (sender,) in spans(tour, "crash", "sender", "kind = 'tool'")]
    assert senders == [killed[1]] * 3 + [resumed[1]]
    assert tour.column(
        f"select payload.snapshot.status ->> '$' from events where {of('crash')} "
        "and type = 'state:update' group by all order by min(seq)"
    ) == ["queued", "running", "completed", "archived"]


def test_only_the_scenarios_meant_to_repeat_a_call_or_invent_a_citation(tour):
    assert tour.column(
        "select distinct instance from spans where kind = 'tool' and status = 'ok' "
        "group by instance, name, input::varchar having count(*) > 1"
    ) == ["ShopAssistant/loop"]
    assert tour.column("""
        with cited as (
            select instance, run_id, unnest(attributes.citations::varchar[]) as id from spans
        ), found as (
            select run_id, unnest(output ->> '$[*].id') as id from spans where kind = 'retrieval'
        )
        select instance from cited anti join found using (run_id, id)
    """) == ["ShopAssistant/citation"]


def test_scripted_calls_say_so_and_cost_nothing(tour):
    assert tour.rows(
        "select distinct model, attributes.scripted, cost_usd from spans "
        f"where kind = 'llm' and not ({of('replay')} or {of('breakpoint')})"  # with no spans
    ) == [["scripted", True, None]]
    text, tokens = spans(tour, "report", "output.content, output_tokens", "kind = 'llm'")[-1]
    assert tokens == len(text.split())


def test_messages_can_be_sent_again_as_they_are(tour):
    [messages] = spans(tour, "report", "input", "kind = 'llm'")[-1]
    calls = [call for message in messages for call in message.get("tool_calls", [])]
    answered = [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    assert [call["id"] for call in calls] == answered
    assert len(answered) == 5
    assert all(isinstance(json.loads(call["function"]["arguments"]), dict) for call in calls)
    assert not any("reasoning" in message for message in messages)
