import asyncio

import pytest
from aiohttp import web

from agents_devtools_demo.evaluation import evaluate
from agents_devtools_demo.tools.mcp import connect_mcp


def test_each_tool_has_a_description_and_a_closed_schema(agent):
    functions = {one["function"]["name"]: one["function"] for one in agent.toolbox.schemas}
    assert all(function["description"] for function in functions.values())
    assert "$ref" not in str(functions)
    schema = functions["refund"]["parameters"]
    assert schema["properties"] == {"order_id": {"type": "integer"}}
    assert (schema["required"], schema["additionalProperties"]) == (["order_id"], False)


@pytest.mark.parametrize(
    ("name", "arguments", "told"),
    [
        ("fly", {}, "Use: calculate, todo"),
        ("sql", "{not json", "Expected `object`"),
        ("sql", {}, "missing required field `query`"),
        ("refund", {"order_id": "soon"}, "Expected `int`"),
        ("search", {"query": "tent", "limit": 1}, "unknown field `limit`"),
        ("todo", {"done": ["never added"]}, "Not on the list"),
        ("calculate", {"expression": "1 / 0"}, "division by zero"),
        ("calculate", {"expression": "9 ** 9 ** 9"}, "Only numbers"),
        ("calculate", {"expression": "len('abc')"}, "Only numbers"),
        ("calculate", {"expression": "1e308 * 10"}, "too large"),
        ("calculate", {"expression": "1 +"}, "invalid syntax"),
        ("sql", {"query": "select * from sales, products"}, "More than 50 rows"),
        ("sql", {"query": "select zeroblob(1000000)"}, "too big"),
    ],
)
async def test_a_bad_call_goes_back_to_the_model(call_tool, turn, events, name, arguments, told):
    assert told in (await call_tool(name, arguments))["error"]
    assert told in turn.problem
    assert events[-1]["payload"]["status"] == "error"


async def test_the_calculator_follows_precedence(call_tool):
    assert await call_tool("calculate", {"expression": " -(1 + 2) * 4 - 0.1 / 2"}) == {
        "value": -12.05
    }


@pytest.mark.parametrize(
    "query",
    [
        "delete from orders",
        "with all_of as (select 1) update products set price = 0",
        "drop table sales",
        "create temp table notes (text)",
        "pragma user_version = 1",
        "attach ':memory:' as other",
        "select 1; delete from orders",
    ],
)
async def test_sql_only_reads(agent, call_tool, query):
    before = agent.shop.path.read_bytes()
    error = (await call_tool("sql", {"query": query}))["error"]
    assert "not authorized" in error or "one statement" in error
    assert agent.shop.path.read_bytes() == before


async def test_a_timeout_stops_an_endless_query(agent, call_tool):
    agent.toolbox.tools["sql"].timeout = 0.05
    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n"
    assert await call_tool("sql", {"query": endless}) == {"error": "No result within 0.05 s."}
    await asyncio.wait_for(asyncio.get_running_loop().shutdown_default_executor(), 30)


async def test_a_refund_needs_a_yes_and_happens_once(call_tool):
    order = {"order_id": 1042}
    assert await call_tool("refund", order) is None
    assert "declined" in await call_tool("refund", order, approved=False)
    assert await call_tool("refund", order, approved=True) == {"refunded": 45}
    assert "already refunded" in (await call_tool("refund", order, approved=True))["error"]


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("Which tents stay dry in rain?", ["guide#1"]),
        ("warehouse flood", ["operations#1"]),
        ("商品损坏可以退款吗", ["guide-zh#3"]),
        ("what is the", []),
    ],
)
async def test_search_ranks_in_both_languages(call_tool, query, best):
    passages = (await call_tool("search", {"query": query}))["passages"]
    assert [passage["id"] for passage in passages[:1]] == best
    scores = [passage["score"] for passage in passages]
    assert scores == sorted(scores, reverse=True)


async def test_a_card_has_the_catalogues_prices_and_this_turns_evidence(call_tool):
    card = {"title": "Tent", "reason": "Only $1", "products": ["tent-1"], "citations": ["guide#1"]}
    assert "Not retrieved" in (await call_tool("recommend", card))["error"]
    await call_tool("search", {"query": "tent for rain"})
    assert (await call_tool("recommend", card))["card"]["items"][0]["price"] == 240
    assert "no yurt-1" in (await call_tool("recommend", card | {"products": ["yurt-1"]}))["error"]


async def test_each_criterion_is_scored_from_the_turn(call_tool, turn):
    await call_tool("todo", {"add": ["count", "explain"], "done": ["count"]})
    await call_tool("calculate", {"expression": "12345 / 10"})
    await call_tool("search", {"query": "tent for rain"})
    await call_tool("sql", {"query": "nonsense"})
    verdict = evaluate(turn, "77. In Q7: 1,234.5 and 999 [guide#1] [reviews#7]")
    assert verdict.criteria == {
        "completeness": 0.5, "accuracy": 0.5, "groundedness": 0.5, "task_completion": 0.75,
    }  # fmt: skip
    assert verdict.feedback == (
        "Still to do: explain. No tool gave these figures: 999. Cited but not retrieved: reviews#7."
    )
    assert evaluate(turn, "").criteria["completeness"] == 0


async def test_an_mcp_server_that_answers_is_reported_as_connected(agent, events, aiohttp_server):
    async def initialize(request):
        assert (await request.json())["method"] == "initialize"
        return web.json_response({"jsonrpc": "2.0", "id": 1, "result": {}})

    app = web.Application()
    app.router.add_post("/mcp", initialize)
    server = await aiohttp_server(app)
    assert await connect_mcp(str(server.make_url("/mcp")), agent.observability)
    assert not await connect_mcp(str(server.make_url("/other")), agent.observability)
    assert [event["payload"]["state"] for event in events] == ["connected", "failed"]
