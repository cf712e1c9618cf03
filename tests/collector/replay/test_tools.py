"""A replay answers in each tool's place, or stops before it. Every tool here leaves a trace."""

import json
import os
import subprocess
import sys
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support import PYTEST, cli

# The prompt is a plan: a list of turns, each a text to say or a list of tools with their arguments.
LOOP = """
import asyncio, dataclasses, json, os, subprocess, sys, time, traceback, urllib.request, uuid
from concurrent.futures import ThreadPoolExecutor

def effect(name):
    with open("effects", "a") as file:
        file.write(name + " ")

def ask(messages):
    body = json.dumps({"model": "m", "messages": messages}).encode()
    with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as reply:
        return json.load(reply)["choices"][0]["message"]

def carefully(tools, name, arguments):
    try:
        return repr(tools[name](**arguments))
    except Exception:
        return traceback.format_exc()

def loop(turns, tools, use=carefully, each=map):
    history = [{"role": "user", "content": json.dumps(turns)}]
    while (said := ask(history)).get("tool_calls"):
        asked = [one["function"] for one in said["tool_calls"]]
        job = lambda one: use(tools, one["name"], json.loads(one["arguments"]))
        print(results := list(each(job, asked)))
        history += [said] + [
            {"role": "tool", "tool_call_id": one["id"], "content": result}
            for one, result in zip(said["tool_calls"], results)
        ]
    return said["content"]
"""


class _Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls += 1
        plan = next(one["content"] for one in body["messages"] if one["role"] == "user")
        said = sum(one["role"] == "assistant" for one in body["messages"])
        turn = [*json.loads(plan), "Done."][said]
        message = {"role": "assistant", "content": turn}
        if isinstance(turn, list):
            functions = [{"name": name, "arguments": json.dumps(given)} for name, given in turn]
            calls = [
                {
                    "id": self.server.id_for(index),
                    "index": index,
                    "type": "function",
                    "function": one,
                }
                for index, one in enumerate(functions)
            ]
            message |= {"content": None, "tool_calls": calls}
        side, kind = ("delta", ".chunk") if body.get("stream") else ("message", "")
        choice = {"index": 0, side: message, "finish_reason": "stop"}
        reply = {"id": os.urandom(8).hex(), "model": "m", "created": 1, "choices": [choice]}
        text = json.dumps(reply | {"object": f"chat.completion{kind}"})
        content = (f"data: {text}\n\ndata: [DONE]\n\n" if kind else text).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if kind else "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Agent:
    def __init__(self, model, folder):
        self.model, self.folder = model, folder
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST")}
        self.env |= {"OPENAI_BASE_URL": f"http://127.0.0.1:{model.server_port}/v1"}
        self.env |= {"OPENAI_API_KEY": "made-up", "OPENAI_AGENTS_DISABLE_TRACING": "1"}

    def write(self, source):
        (self.folder / "agent.py").write_text(LOOP + textwrap.dedent(source))

    def run(self, *flags, status=0, **env):
        """The finished command, with the `effects` of its tools and its `calls` to the model."""
        (effects := self.folder / "effects").write_text("")
        before, python = self.model.calls, os.environ.get("AGENT_PYTHON", sys.executable)
        words = "run", "--exit", "-p", 0, "--ui-port", 0, *flags, "--", python, "agent.py"
        done = cli(*words, env=self.env | env, cwd=self.folder)
        done.effects, done.calls = sorted(effects.read_text().split()), self.model.calls - before
        assert done.returncode == status, done.stderr
        return done

    def record(self, source, **options):
        self.write(source)
        return self.run("--record", "first.ndjson", **options)

    def replay(self, *flags, **options):
        return self.run("--replay", "first.ndjson", *flags, **options)


@pytest.fixture
def agent(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Model) as model:
        model.calls, model.id_for = 0, lambda _: os.urandom(8).hex()
        threading.Thread(target=model.serve_forever, args=[0.01], daemon=True).start()
        yield Agent(model, tmp_path)
        model.shutdown()


BY_HAND = """
from agents_devtools import devtools
observability = devtools()

@dataclasses.dataclass
class Receipt:
    amount: tuple

def refund(amount, key=None):
    effect("refund")
    return Receipt((amount, "EUR"))

def look():
    effect("look")
    if "DOWN" in os.environ:
        raise ConnectionError("The shop is down")
    return "In stock"

async def slow():
    effect("slow")
    await asyncio.sleep(60)

def expert(question):
    effect("expert")
    return loop([[["mail", {}]]], {"mail": mail})

def mail():
    with observability.span("mail", kind="tool"):
        effect("mail")

@observability.trace(kind="tool")
def load_customer(id):
    effect("load_customer")
    return {id: {"a"}}

def use(tools, name, arguments):
    if name == "slow":
        try:
            asyncio.run(asyncio.wait_for(slow(), 0.05))
        except TimeoutError:
            return "Too slow"
    if arguments == {"amount": 900}:
        return "Not this much"
    key = {"key": uuid.uuid4().hex} if name == "refund" else {}
    return carefully(tools, name, arguments | key)

print(load_customer(7))
tools = {"refund": refund, "look": look, "expert": expert, "slow": slow}
refunds = [["refund", {"amount": one}] for one in range(5)]
loop([refunds], tools, use, lambda *job: list(ThreadPoolExecutor().map(job[0], job[1][::-1]))[::-1])
plan = [["refund", {"amount": 900}], ["slow", {}], ["expert", {"question": "?"}], ["look", {}]]
loop([[one] for one in plan], tools, use)
"""


def test_tools_do_not_run_but_those_that_are_named_and_those_of_a_live_call(agent, load):
    first = agent.record(BY_HAND, DOWN="1")
    assert first.effects == ["expert", "load_customer", "look", "mail", *["refund"] * 5, "slow"]
    again = agent.replay("--strict", "--record", "again.ndjson")
    assert (again.effects, again.calls) == ([], 0)
    assert again.stdout == first.stdout.replace("['None']\n", "")  # which the expert printed
    assert "9 tool calls served." in again.stderr
    assert "never asked" not in again.stderr
    assert load(agent.folder / "again.ndjson").rows(
        "select distinct name, status, replayed from spans where kind = 'tool' and not inferred "
        "order by name"
    ) == [
        ["expert", "ok", True],
        ["load_customer", "ok", True],
        ["look", "error", True],
        ["refund", "ok", True],
        ["slow", "cancelled", True],
    ]
    fixed = agent.replay("--live-tools", "look,expert")
    assert (fixed.effects, fixed.calls) == (["expert", "look"], 0)
    assert "In stock" in fixed.stdout
    assert "--live-tools mail,expert" in agent.replay("--live-tools", "mail", status=2).stderr
    forked = agent.replay("--live-from", 8)
    assert (forked.effects, forked.calls) == (["look"], 2)


@pytest.mark.slow
def test_it_stops_before_a_tool_that_was_served_elsewhere_or_not_at_all(agent):
    source = """
        def pay(amount):
            effect("pay")
        def use(tools, name, arguments):
            if arguments["amount"] > 100 and "CARELESS" not in os.environ:
                return "Too much"
            return carefully(tools, name, {"amount": arguments["amount"] * int(os.getenv("BY", 1))})
        loop([[["pay", {"amount": 5}]], [["pay", {"amount": 500}]]], {"pay": pay}, use)
    """
    agent.write(source)
    agent.run("--record", "first.ndjson", "--redact", r"\.1:\d+")  # which spoils the URL
    done = agent.replay(status=1, CARELESS="1", BY="100")
    assert done.effects == []
    assert "The tool pay was served, though it now gets another amount." in done.stderr
    assert "Stopped before the tool pay, which has no recorded result" in done.stderr
    agent.write(
        'loop([[["pay", {"amount": 5}]], [["pay", {"amount": 500}]]], {}, lambda *_: effect("pay"))'
    )
    done = agent.replay(status=1)
    assert (done.effects, "add: --live-tools pay\n" in done.stderr) == ([], True)


@pytest.mark.slow
def test_a_retry_that_the_recording_did_not_see_is_stopped_and_the_programs_own_call_is_not(agent):
    source = """
        def now():
            effect("now")
        def pay():
            effect("pay")
            return False
        def use(tools, name, arguments):
            for _ in range(2 if name == "pay" else 1):
                tools[name]()
            return repr(now())
        loop([[["now", {}]], [["pay", {}]]], {"now": now, "pay": pay}, use)
    """
    assert agent.record(source).effects == ["now"] * 3 + ["pay"] * 2
    done = agent.replay(status=1)
    assert (done.effects, "add: --live-tools pay\n" in done.stderr) == (["now"], True)


@pytest.mark.slow
def test_it_does_not_start_if_the_recording_shows_a_tool_that_would_run(agent):
    source = """
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor
        class Cursor:
            def __repr__(self):
                return "A cursor"
        def query():
            effect("query")
            return Cursor()
        def fine():
            effect("fine")
        def use(tools, name, arguments):
            return carefully(tools, name, arguments) if name in tools else str(effect(name))
        loop([[["query", {}], ["fine", {}], ["inline", {}]]], {"query": query, "fine": fine}, use)
        def pooled():
            effect("pooled")
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            loop([[["pooled", {}]]] * 2, {}, lambda *_: str(pool.submit(pooled).result()))
        history = [{"role": "user", "content": json.dumps(["Action: search[a]"])}]
        ask([*history, ask(history), {"role": "user", "content": "Observation: b"}])
        ask([{"role": "user", "content": json.dumps([[["final_answer", {"answer": 1}]]])}])
        ask([{"role": "user", "content": json.dumps([[["Person", {"name": "A"}]]])}])
    """
    first = agent.record(source)
    refused = agent.replay(status=2)
    assert (refused.stdout, refused.effects) == ("", [])
    assert "query gave a result that holds a Cursor, which is no plain data." in refused.stderr
    flag = refused.stderr.split()[-2:]
    names = {"query", "inline", "pooled", "search"}  # a worker's events may come first
    assert (flag[0], set(flag[1].split(","))) == ("--live-tools", names)
    again = agent.replay(*flag)
    assert (again.stdout, again.effects) == (first.stdout, ["inline", "pooled", "pooled", "query"])
    refused = cli("tap", "--replay", "first.ndjson", "--tap-port", 0, cwd=agent.folder)
    assert set(refused.stderr.split()[-1].split(",")) == names | {"fine"}


@pytest.mark.slow
def test_a_command_that_a_reply_spelled_out_is_not_run(agent):
    source = r"""
        import re
        async def by_asyncio(line):
            process = await asyncio.create_subprocess_shell(line, stdout=subprocess.PIPE)
            return await process.stdout.read(), await process.wait()
        def with_timeout(line):
            try:
                subprocess.run(line, shell=True, capture_output=True, timeout=1)
            except subprocess.TimeoutExpired as error:
                return "timed out"
        ways = [
            lambda line: subprocess.run(line, shell=True, capture_output=True, text=True),
            lambda line: subprocess.run(["sh", "-c", line], capture_output=True, cwd="made"),
            lambda line: asyncio.run(by_asyncio(line)),
            os.system,
            with_timeout,
        ]
        lines = [
            "mkdir made; echo a >>effects; echo é; echo no >&2; exit 3",
            r"echo b >>../effects; printf '\377'; seq 9000",
            "echo c >>effects; echo out",
            "echo d >>effects; exit 2",
            "echo e >>effects; exec sleep 60",
        ]
        history = [{"role": "user", "content": json.dumps([f"```sh\n{one}\n```" for one in lines])}]
        for way in ways:
            said = ask(history)
            print(result := repr(way(said["content"].split("\n")[1])))
            history += [said, {"role": "user", "content": f"Observation: {result}"}]
        ask(history)
    """
    first = agent.record(source)
    assert first.effects == list("abcde")
    (agent.folder / "made").rmdir()
    again = agent.replay("--strict")
    assert (again.stdout, again.effects, (agent.folder / "made").exists()) == (
        first.stdout,
        [],
        False,
    )


FRAMEWORKS = """
import agents, mcp, openai, pydantic_ai
from langchain.agents import create_agent
from langchain.tools import tool, ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langchain_openai import ChatOpenAI
from langgraph.types import Command
from mcp.client.stdio import stdio_client

def pay(amount: int) -> dict:
    "Pay."
    effect("pay")
    if amount < 0:
        raise Refusal("Not a sum")
    return {"paid": (amount,)}

PLAN = [[["pay", {"amount": 1}], ["pay", {"amount": 2}]], [["pay", {"amount": -1}]]]
PLAN += [[["pay", {"amount": "all"}]]]

Refusal = ToolException
@tool
def note(text: str, runtime: ToolRuntime) -> Command:
    "Note."
    effect("note")
    return Command(update={"messages": [ToolMessage(text, tool_call_id=runtime.tool_call_id)]})
(paying := tool(pay)).handle_tool_error = True
graph = create_agent(ChatOpenAI(model="m"), [paying, note])
asked = {"messages": json.dumps(PLAN + [[["note", {"text": "a"}]]])}
for state in graph.invoke(asked), asyncio.run(graph.ainvoke(asked)):
    print([one.content for one in state["messages"]])

Refusal = pydantic_ai.ModelRetry
result = pydantic_ai.Agent("openai-chat:m", tools=[pay], retries=3).run_sync(json.dumps(PLAN))
print([getattr(part, "content", "") for one in result.all_messages() for part in one.parts])

Refusal = ValueError
async def main():
    model = agents.OpenAIChatCompletionsModel("m", openai.AsyncOpenAI())
    inner = agents.Agent("inner", model=model, tools=[agents.function_tool(pay)])
    outer = agents.Agent("outer", model=model, tools=[inner.as_tool("delegate", "Ask.")])
    plan = [[["delegate", {"input": json.dumps(PLAN)}]]]
    print((await agents.Runner.run(outer, json.dumps(plan))).final_output)

    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.llms.openai import OpenAI
    llm = OpenAI("gpt-4", api_base=os.environ["OPENAI_BASE_URL"])
    result = await FunctionAgent(tools=[pay], llm=llm).run(json.dumps(PLAN[:2]))
    print([one.tool_output.content for one in result.tool_calls])

    server = mcp.StdioServerParameters(command=sys.executable, args=["server.py"])
    async with stdio_client(server) as streams, mcp.ClientSession(*streams) as session:
        await session.initialize()
        for city in "Paris", "Pariss":
            print(await session.call_tool("get_weather", {"city": city}))
asyncio.run(main())
"""


@pytest.mark.slow
def test_the_tools_of_the_hooked_frameworks_and_of_mcp_are_served(agent):
    server = (Path(__file__).parents[2] / "client/integrations/mcp_server.py").read_text()
    effect = 'open("effects", "a").write("mcp ")'
    (agent.folder / "server.py").write_text(
        server.replace("    if city", f"    {effect}\n    if city")
    )
    first = agent.record(FRAMEWORKS)
    assert first.effects == ["mcp"] * 2 + ["note"] * 2 + ["pay"] * 14
    cli("export", "first.ndjson", "--format", "calls", "-o", "calls.json", cwd=agent.folder)
    again = agent.run("--replay", "calls.json", "--strict")
    assert (again.stdout, again.effects, again.calls) == (first.stdout, [], 0)
    assert "19 tool calls served." in again.stderr


@pytest.mark.slow
def test_a_fork_of_one_of_many_jobs_runs_only_its_tool_though_all_have_the_same_id(agent, load):
    agent.model.id_for = "call_{}".format
    source = """
        from langchain.agents import create_agent
        from langchain_openai import ChatOpenAI
        def pay(n: int):
            "Pay."
            effect(f"pay{n}")
            return n
        graph = create_agent(ChatOpenAI(model="m"), [pay])
        plans = [[[["pay", {"n": n}]], [["pay", {"n": n + 10}]]] for n in range(4)]
        for state in asyncio.run(graph.abatch([{"messages": json.dumps(one)} for one in plans])):
            print([one.content for one in state["messages"]])
    """
    first = agent.record(source)
    asks = "select span_id from spans where kind = 'llm' and output::text like '%: 11}%'"
    forked = agent.replay("--live-from", *load(agent.folder / "first.ndjson").column(asks))
    assert (forked.stdout, forked.effects, forked.calls) == (first.stdout, ["pay11"], 2)


USERS_TESTS = """
import pytest

def refund(path):
    effect("refund")
    return {"to": (path,)}

@pytest.mark.agent_replay(strict=True, live_tools=os.getenv("LIVE", "").split())
def test_refund(agent_trace, tmp_path):
    loop([[["refund", {"path": str(tmp_path)}]]], {"refund": refund})
    agent_trace.assert_tools_called("refund")
"""


@pytest.mark.slow
def test_a_marked_test_repeats_nothing_and_an_older_file_names_the_argument(agent):
    def run_pytest(*flags, **env):
        (effects := agent.folder / "effects").write_text("")
        words = *PYTEST, "-q", "agent.py", *flags
        options = {"capture_output": True, "text": True, "timeout": 120, "cwd": agent.folder}
        done = subprocess.run(words, env=agent.env | env, check=False, **options)
        return done.returncode, effects.read_text(), done.stdout

    agent.write(USERS_TESTS)
    assert run_pytest("--agent-record")[:2] == (0, "refund ")
    assert (done := run_pytest())[:2] == (0, ""), done
    path = agent.folder / "recordings/agent/test_refund.json"
    older = json.loads(path.read_text())
    del older["calls"][0]["tools"]
    path.write_text(json.dumps(older))
    assert (done := run_pytest())[:2] == (1, "")
    assert 'agent_replay(live_tools=["refund"])' in done[2]
    assert run_pytest(LIVE="refund")[:2] == (0, "refund ")
