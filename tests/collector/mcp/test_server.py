import json
import os
import re
import shlex
import sys

import pytest

from tests.client.integrations.scripted import ScriptedModel
from tests.collector.analysis.context.providers import Anthropic, clock
from tests.collector.history.test_replay_command import AGENT
from tests.collector.stories import calls, run, span, tickets
from tests.kept import History, answer
from tests.support import COMMAND, cli, free_port

mcp = pytest.importorskip("mcp")


def connect(*arguments):
    command, *flags = map(str, [*COMMAND, "mcp", *arguments])
    return mcp.Client(mcp.StdioServerParameters(command=command, args=flags, env=dict(os.environ)))


async def ask(client, tool, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    [content] = result.content
    assert result.is_error == fails, content.text
    assert len(content.text) <= 20_000
    return content.text


async def test_a_coding_agent_goes_from_a_finding_to_its_run_in_bounded_replies(troubled, tmp_path):
    long = run("long", calls("long", [{"n": n, "text": "x" * 900} for n in range(150)]))
    (provider := Anthropic("clock", runId="clock")).loop(3, clock)
    (path := tmp_path / "long.json").write_text(json.dumps(long + provider.events))
    async with connect(troubled, path) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == [
            "findings",
            "list_runs",
            "read_run",
            "explain_context",
            "schema",
            "sql",
            "search",
            "compare",
        ]
        assert all(tool.annotations.read_only_hint and tool.description for tool in tools)

        assert "error  run-failed  Shop/east" in await ask(client, "findings")
        assert "No findings" in await ask(client, "findings", instance="Shop/west")
        [_, failed] = (await ask(client, "list_runs", status="error")).splitlines()
        assert json.loads(failed)["run_id"] == "bad"
        assert "  tool <b>pay</b> (error, 10 ms)" in await ask(client, "read_run", run_id="bad")
        assert "no run 'x'" in await ask(client, "read_run", fails=True, run_id="x")
        assert "- evidence: " in await ask(client, "schema")

        whole = await ask(client, "explain_context", run_id="clock")
        assert "Cache miss (2 calls, first call 2): the system prompt changed;" in whole
        assert '"The time is 10:00:00." became "The time is 10:01:00."' in whole
        assert 'never used:\n- tool definition "' in whole
        third = await ask(client, "explain_context", run_id="clock", call=3)
        assert "The time is [-10:01:00.-]{+10:02:00.+}" in third
        assert "1 to 3" in await ask(client, "explain_context", fails=True, run_id="clock", call=4)

        seen, skip = [], 0
        while skip is not None:
            page = await ask(client, "read_run", run_id="long", skip=skip)
            seen += map(int, re.findall(r'"n": ?(\d+)', page))
            skip = (more := re.search(r"skip=(\d+)", page)) and int(more[1])
        assert seen == list(range(150))

        assert await ask(client, "sql", query=f"select {2**70} as n") == f'["n"]\n[{2**70}]'
        assert "[Cut after" in await ask(client, "sql", query="from events")
        assert "[cut: " in await ask(client, "sql", query="select repeat('x', 99999)")
        assert "read-only" in await ask(client, "sql", fails=True, query="delete from _events")


@pytest.mark.slow
async def test_it_outlives_a_collector_that_is_not_there_yet(start_collector):
    port = free_port()
    async with connect("--url", f"127.0.0.1:{port}") as client:
        assert "No collector answers" in await ask(client, "list_runs", fails=True)
        priced = span("live", "llm", "chat", inputTokens=1, costUsd=2)
        start_collector(port=port).send(*run("live", priced, span("live", "llm", "chat")))
        assert '"run_id":"live"' in await ask(client, "list_runs")
        assert "1 token, at least $2.00)" in await ask(client, "read_run", run_id="live")


@pytest.mark.slow
async def test_it_lists_and_reads_sessions_with_no_collector(tmp_path, monkeypatch):
    history = History(tmp_path, monkeypatch)
    kept = [history.keep(answer(f"prompt {n}", f"r{n}", cost=1)) for n in range(3)]
    (history.project / "history").mkdir()
    async with connect("--url", f"127.0.0.1:{free_port()}") as client:
        [_, found] = (await ask(client, "list_sessions", search="PROMPT 1")).splitlines()
        assert json.loads(found)["name"] == "last~1"
        assert json.loads(found)["hits"] == [{"run_id": "r1", "prompt": "prompt 1"}]
        for name, run_id in (("last", "r2"), ("last~1", "r1"), (kept[0].id, "r0")):
            assert f'"run_id":"{run_id}"' in await ask(client, "list_runs", session=name)
        total = "select sum(cost_usd)::int from runs"
        assert (await ask(client, "sql", query=total, session="history")).endswith("[3]")
        assert "tool search" in await ask(client, "read_run", run_id="r2", session="last")
        history.keep(answer("newer", error="boom"))
        assert "run-failed" in await ask(client, "findings", session="last")
        assert "Give `session`" in await ask(client, "findings", True, session=str(kept[0].path))
    async with connect(kept[0].path) as client:
        assert "has no sessions" in await ask(client, "findings", True, session="last")


@pytest.mark.slow
async def test_a_coding_agent_compares_searches_and_replays(tmp_path, monkeypatch, start_collector):
    history = History(tmp_path, monkeypatch)
    before, after = history.keep(tickets(False)), history.keep(tickets(True))
    port = free_port()
    async with connect("--url", f"127.0.0.1:{port}?token=hush") as client:
        said = await ask(client, "compare")
        assert "2 now failing, 5 now passing" in said
        assert f"Page: run `agents-devtools open {after.id}`" in said
        worst = json.loads(re.search(r"(?m)^\{.*", said)[0])
        assert (worst["outcome"], worst["after"]) == ("now_failing", "error: No order")
        assert "cannot be replayed" in worst["after_replay_note"]
        assert "after_replay" not in worst
        pair = {name: worst[name] for name in ("before_run", "after_run")}
        pair |= {"before": "last~1", "after": "last"}
        assert '1004 → "1004"' in await ask(client, "compare", **pair)
        assert (await ask(client, "compare", step=3, **pair)).endswith('order: 1004 → "1004"')

        [_, hit] = (
            await ask(client, "search", text='"order":"1013"', session="history")
        ).splitlines()
        found = [json.loads(hit)[name] for name in ("run_id", "name", "field", "excerpt")]
        assert found == ["old13", "lookup", "input", '{"order":"1013"}']
        assert "Sorry. Order 7 refunded." in await ask(
            client, "search", text="7 REFUND", session="last"
        )

        collector = start_collector("--token", "hush", port=port)
        link = f"Page: {collector.url}/#tab=runs&file={after.id}&withFile={before.id}\n"
        assert link in await ask(client, "compare")
        (history.project / "agent.py").write_text(AGENT)
        shell = os.environ | {"AGENTS_DEVTOOLS_URL": collector.url, "AGENTS_DEVTOOLS_TOKEN": "hush"}
        with ScriptedModel() as model:
            cli("run", "--", sys.executable, "agent.py", model.url, env=shell)
            model.shutdown()
        said = await ask(client, "list_runs")
        assert (f"Page: {collector.url}/#tab=runs" in said, "hush" in said) == (True, False)
        failed = json.loads(said.splitlines()[1])
        assert f"Replay: {failed['replay']}\n" in await ask(
            client, "read_run", run_id=failed["run_id"]
        )
    again = cli(*shlex.split(failed["replay"])[1:], env=shell)
    assert "1 of 1 recorded calls replayed" in again.stderr
    assert "KeyError: 'order'" in again.stderr
