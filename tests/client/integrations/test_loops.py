"""Hand-written loops in real processes, with no span of the user's, or only a few."""

import subprocess
import sys

import pytest

from tests.support import run_agent, start_agent, wait_for

pytestmark = pytest.mark.slow

LOOP = """
    import asyncio, atexit, json, os, sys, uuid, httpx
    from concurrent.futures import ThreadPoolExecutor
    observability = devtools(name=os.environ["CASE"])
    URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    atexit.register((client := httpx.Client()).close)

    def get_weather(city):
        return "rain" if city != "Pariss" else "Error: no such city"

    def ask_expert(input):
        return loop(input)

    def ask(messages):
        reply = client.post(URL, json={"model": "m", "messages": messages})
        return reply.raise_for_status().json()["choices"][0]["message"]

    def loop(prompt, run=lambda name, arguments: globals()[name](**arguments)):
        messages = [{"role": "user", "content": prompt}]
        while "tool_calls" in (reply := ask(messages)):
            [call] = reply["tool_calls"]
            result = run(call["function"]["name"], json.loads(call["function"]["arguments"]))
            messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]
        return reply["content"]
"""
TOOLS = [["get_weather", "error"], ["get_weather", "ok"], ["ask_expert", "ok"]]


class Program:
    def __init__(self, collector, environment, name):
        self.collector, self.name = collector, name
        self.options = {"env": environment | {"CASE": name}}

    def run(self, source, **options):
        return run_agent(LOOP + source, self.collector.url, **self.options | options)

    def start(self, source, **options):
        return start_agent(LOOP + source, self.collector.url, **self.options | options)

    def rows(self, columns, view="runs", where="true"):
        mine = f"ends_with(instance, '/{self.name}') and {where}"
        order = "rule" if view == "findings" else "started_at, first_seq"
        return self.collector.rows(f"select {columns} from {view} where {mine} order by {order}")

    def tools(self, columns="name, status"):
        return self.rows(columns, "spans", "kind = 'tool'")


@pytest.fixture
def program(shared_collector, environment, request):
    return Program(shared_collector, environment, request.node.name.replace("'", ""))


def test_a_loop_with_a_sub_agent(program):
    program.run("""
    loop("Weather in Paris?")
    """)
    assert program.rows("input, status, spans, errors, inferred") == [
        ["Weather in Paris?", "ok", 9, 1, True]
    ]
    assert program.tools() == TOOLS


@pytest.mark.parametrize(
    "tracing",
    [
        "get_weather = observability.trace(kind='tool')(get_weather)",
        "get_weather = observability.trace(get_weather)",
        "get_weather = observability.trace('weather', kind='tool')(get_weather)",
        "ask = observability.trace(ask)",
    ],
    ids=["tool", "step", "renamed", "call"],
)
@pytest.mark.parametrize("around", ["", "loop = observability.trace(loop)"], ids=["bare", "inside"])
def test_each_tool_shows_once_beside_the_users_own_spans(program, tracing, around):
    program.run(f"""
    {tracing}
    {around}
    loop("Weather in Nice?")
    """)
    is_observed = tracing.startswith("get_weather")
    assert program.tools("input, output, inferred") == [[{"city": "Nice"}, "rain", False]]
    runs = 1 if is_observed or around else 2  # a traced call is a run of the user's making
    assert program.rows("status, missing_spans") == [["ok", 0]] * runs


def test_loops_side_by_side_keep_their_own_tools(program):
    program.run("""
    import threading
    together = threading.Barrier(6)

    def one(number):
        @observability.trace(kind="tool")
        def get_weather(city):
            return f"rain {number}"
        def run(name, arguments):
            together.wait()
            return get_weather(**arguments)
        loop("Weather in Nice?", run)

    list(ThreadPoolExecutor(6).map(one, range(6)))
    """)
    sent = dict(
        program.rows("run_id, input ->> '$[2].content'", "spans", "(input -> 2) is not null")
    )
    assert dict(program.tools("run_id, output")) == sent
    assert (len(sent), program.rows("spans")) == (6, [[4]] * 6)


def test_a_process_that_ends_with_a_request_unanswered_has_ended_its_run(program):
    program.run("""
    ask([{"role": "user", "content": "Send it"}])
    """)
    assert (program.rows("status"), program.tools()) == ([["ok"]], [])


def test_a_tool_that_crashes_the_program_is_the_cause(program):
    agent = program.start("""
    def get_weather(city):
        raise KeyError(city)
    loop("Weather in Nice?")
    """)
    assert "KeyError" in agent.communicate(timeout=60)[1]
    assert program.rows("status, cause") == [["error", "KeyError: 'Nice'"]]
    assert program.tools() == [["get_weather", "error"]]


@pytest.mark.parametrize(
    "parent", ["", f"00-{'7e' * 16}-00f067aa0ba902b7-01"], ids=["alone", "child"]
)
def test_a_kill_in_a_tool_shows_as_interrupted(program, parent):
    program.options["env"]["TRACEPARENT"] = parent
    with program.start("""
    loop("Weather in Nice?", lambda *_: input())
    """) as agent:
        wait_for(lambda: program.tools() == [["get_weather", "running"]])
        agent.kill()
    wait_for(lambda: program.rows("status") == [["interrupted"]])
    assert program.rows("summary like '%in tool \"get_weather%'", "findings") == [[True]]


SERVERS = {
    "http.server": """
    from http.server import BaseHTTPRequestHandler, HTTPServer
    import threading
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            loop("Weather in Nice?")
            self.send_response(204)
            self.end_headers()
        log_message = lambda *_: None
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        def send(header):
            client.get(f"http://127.0.0.1:{server.server_port}", headers={"traceparent": header})
        work()
    """,
    "starlette": """
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Route
    import contextvars
    app = Starlette(routes=[Route("/", lambda _: Response(loop("Weather in Nice?")))])
    async def request(header):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as asgi:
            await asgi.get("http://app/", headers={"traceparent": header})
    def send(header):
        contextvars.Context().run(asyncio.run, request(header))
    work()
    """,
    "queue": """
    def job(header):
        with observability.continued(header):
            loop("Weather in Nice?")
    def send(header):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(job, header).result()
    work()
    """,
    "subprocess": """
    import subprocess
    def send(header):
        environment = os.environ | {"TRACEPARENT": header}
        subprocess.run([sys.executable, __file__, "child"], env=environment)
    loop("Weather in Nice?") if sys.argv[1:] else work()
    """,
}


@pytest.mark.parametrize("way", SERVERS)
def test_a_traceparent_joins_the_trees(program, way):
    work = """
    def work():
        assert observability.traceparent() == ""
        with observability.span("ours", kind="agent"):
            send(observability.traceparent())
        send(f"00-{uuid.uuid4().hex}-00f067aa0ba902b7-01")
        send("00-malformed")
    """
    program.run(work + SERVERS[way])
    assert program.rows("name, status, spans, missing_spans, output like 'Rain%', inferred") == [
        ["ours", "ok", 4, 0, True, False],
        ["m", "ok", 3, 0, True, False],
        ["agent", "ok", 4, 0, True, True],
    ]


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_run_records_its_command_and_commit(program, tmp_path, is_packed):
    def git(*words):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
        return subprocess.check_output(["git", *identity, *words], cwd=tmp_path, text=True).strip()

    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "First")
    if is_packed:
        git("pack-refs", "--all")
    agent = program.start("""
    loop("Weather in Nice?")
    with observability.span("own"):
        pass
    """, folder=tmp_path)  # fmt: skip
    agent.communicate(timeout=60)
    facts = [True, git("rev-parse", "HEAD")]
    assert program.rows("command like 'python% -X dev %agent.py', commit") == [facts, facts]


@pytest.mark.parametrize(("target", "name"), [("main:app", "shop"), ("desk.api:app", "desk")])
def test_a_launcher_is_named_for_its_application(tmp_path, target, name):
    (folder := tmp_path / "shop").joinpath("desk").mkdir(parents=True)
    source = "import agents_devtools as a; a.devtools(enabled=False, base=print).emit('x'); exit()"
    folder.joinpath(target.partition(":")[0].replace(".", "/") + ".py").write_text(source)
    command = [sys.executable, "-m", "uvicorn", "--port", "0", target]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert f"'agent': '{name}'" in done.stdout
