"""`run`, `tap` and pytest, with real clients and a model server that counts its calls."""

import json
import os
import shutil
import subprocess
import sys
import threading
import venv
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from tests.client.integrations.scripted import ANSWER, KEY, ScriptedModel
from tests.support import PYTEST, cli, free_port, wait_for

CLIENTS = """
import asyncio, json, os, urllib.request
import aiohttp, httpx, openai, requests

URL = os.environ["MODEL"] + "/v1/chat/completions"
def body(text, **more):
    return {"model": "m", "messages": [{"role": "user", "content": text}], **more}
def sdk(text, **more):
    client = openai.OpenAI(base_url=os.environ["MODEL"] + "/v1")
    try:
        reply = client.chat.completions.create(**body(text, **more))
        return [one.to_dict() for one in reply] if more.get("stream") else reply.to_dict()
    except Exception as error:
        return f"{type(error).__name__} {getattr(error, 'status_code', '')}"
async def together():
    async with aiohttp.ClientSession() as session, httpx.AsyncClient() as client:
        for _ in range(2):
            print(await (await session.post(URL, json=body("aiohttp"))).json())
        replies = await asyncio.gather(*(client.post(URL, json=body(f"{n}")) for n in range(4)))
        print([one.json() for one in replies])
"""
EVERY_CLIENT = """
for text in ("Send it", "Busy", "Refuse"):
    print(sdk(text))
for text in ("Hello", "Drop", "Overload", "Cut"):
    print(sdk(text, stream=True))
with requests.Session() as session:
    for _ in range(2):
        lines = session.post(URL, json=body("requests", stream=True), stream=True).iter_lines()
        print([json.loads(one[6:]) for one in lines if b"{" in one])
print(json.load(urllib.request.urlopen(URL, json.dumps(body("urllib")).encode()))["id"])
asyncio.run(together())
"""
RAW = """
import json, os, urllib.request
def ask(text):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
    try:
        return json.load(urllib.request.urlopen(os.environ["MODEL"] + "/v1/chat/completions", body))
    except OSError as error:
        print(error)
"""


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def launch(model, tmp_path_factory):
    def launch(source, *flags, command=(sys.executable, "agent.py"), key=None, **variables):
        folder = tmp_path_factory.mktemp("agent")
        (folder / "agent.py").write_text(source)
        env = {k: v for k, v in os.environ.items() if k != "OPENAI_API_KEY"} | {"MODEL": model.url}
        env |= variables | ({"OPENAI_API_KEY": key} if key else {})
        before = next(model.numbers)
        done = cli(
            "run", "--exit", "-p", 0, "--ui-port", 0, *flags, "--", *command, env=env, cwd=folder
        )
        done.calls = next(model.numbers) - before - 1
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return launch


@pytest.fixture(scope="module")
def recording(launch, tmp_path_factory):
    path = tmp_path_factory.mktemp("recording") / "first.ndjson"
    launch(RAW + "ask('Hello'), ask('Send it')", "--record", path)
    return path


@pytest.mark.slow
def test_every_client_gets_the_same_again_and_the_provider_nothing(launch, tmp_path, load):
    first, second = tmp_path / "first.ndjson", tmp_path / "second.ndjson"
    source = CLIENTS + EVERY_CLIENT
    live = launch(source, "--record", first, key=KEY)
    again = launch(source, "--replay", first, "--strict", "--record", second)
    assert (again.returncode, again.calls, again.stdout) == (0, 0, live.stdout), again.stderr
    assert "16 of 16 recorded calls replayed" in again.stderr
    outcomes = "select status, output from spans where kind = 'llm' order by all"
    assert load(second).rows(outcomes) == load(first).rows(outcomes)
    marks = (
        "select distinct replayed, cost_usd, attributes ->> 'host' from spans where kind = 'llm'"
    )
    assert load(second).rows(marks) == [[True, 0, "127.0.0.1"]]


def test_a_swallowed_miss_is_told_and_fails_the_command_and_a_fork_goes_live(launch, recording):
    source = RAW + "ask('Hello'), ask('Send them')"
    done = launch(source, "--replay", recording)
    assert (done.returncode, done.calls) == (1, 0)
    assert "The user's message was “Send it”, and is now “Send them”" in done.stderr
    forked = launch(source, "--replay", recording, "--live-from", 2)
    assert (forked.returncode, forked.calls) == (0, 1)
    assert "1 of 2 recorded calls replayed, 1 live." in forked.stderr


@pytest.mark.slow
def test_recovery_shows_whether_the_agent_copes_with_injected_faults(launch, tmp_path, load):
    source = (
        CLIENTS
        + """
print(sdk("One")["choices"][0]["message"]["content"])
print(sdk("Two", stream=True), len(sdk("Two", stream=True)))
patience = httpx.Timeout(60, read=2)
with httpx.stream("POST", URL, json=body("Three", stream=True), timeout=patience) as reply:
    try:
        list(reply.iter_lines())
    except httpx.ReadTimeout:
        print("timed out")
"""
    )
    faults = [f"--fault={one}" for one in ("1:429", "2:cut", "4:stall")]
    done = launch(source, *faults, "--record", path := tmp_path / "s.ndjson", key=KEY)
    assert done.stdout.split("\n")[::2] == [ANSWER, "timed out"]
    assert done.stdout.split("\n")[1].endswith("Error  4")
    data = load(path)
    incidents = data.rows("select status, attempts, reason from incidents order by first_seq")
    assert [row[:2] for row in incidents] == [["completed", 2], ["completed", 2], ["failed", 1]]
    assert all("injected" in row[2] for row in incidents)
    assert data.rows(
        "select status, attributes ->> 'fault', replayed from spans "
        "where kind = 'llm' order by first_seq"
    ) == [
        ["ok", "429", False],
        ["error", "cut", False],
        ["ok", None, False],
        ["error", "stall", False],
    ]


@pytest.mark.slow
def test_nothing_reaches_the_provider_without_the_hook_or_the_collector(
    launch, recording, tmp_path
):
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as shop:
        threading.Thread(target=shop.handle_request, daemon=True).start()
        fetch = f"print(urllib.request.urlopen('http://127.0.0.1:{shop.server_port}').status)\n"
        command = ("sh", "-c", f"{sys.executable} -I agent.py")
        done = launch(RAW + fetch + "ask('Hello')", "--replay", recording, command=command)
    assert (done.returncode, done.calls, done.stdout) == (1, 0, "200\nHTTP Error 403: Forbidden\n")
    venv.create(tmp_path, symlinks=True)
    (broken := next(tmp_path.glob("lib/*/site-packages")) / "msgspec").mkdir()
    (broken / "__init__.py").write_text("raise ImportError('broken')")
    command = ("sh", "-c", f"{tmp_path}/bin/python agent.py; true")
    done = launch(RAW + "ask('Hello')", "--replay", recording, command=command)
    assert (done.returncode, done.calls, "does not start it" in done.stderr) == (1, 0, True)
    kill = """
import pathlib, signal
children = pathlib.Path(f"/proc/{os.getppid()}/task/{os.getppid()}/children").read_text().split()
[collector] = [n for n in children if "collector" in pathlib.Path(f"/proc/{n}/cmdline").read_text()]
os.kill(int(collector), signal.SIGKILL)
"""
    done = launch(RAW + kill + "ask('Hello')", "--replay", recording, "--on-miss", "live")
    assert (done.returncode, done.calls, "was not sent" in done.stdout) == (1, 0, True)
    assert (
        "-I does not load the hook"
        in launch("", "--replay", recording, command=("python", "-I", "a.py")).stderr
    )


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_node_runs_again_through_the_tap(model, start_collector, tmp_path):
    def through_tap(*flags):
        tap = start_collector("tap", *flags, "--tap-port", port := free_port())
        wait_for(lambda: "Point your" in tap.stderr)
        script = f"""for (const stream of [false, true]) {{
          const messages = [{{role: "user", content: "Send it"}}];
          const asked = {{method: "POST", body: JSON.stringify({{model: "m", stream, messages}})}};
          const reply = await fetch("http://127.0.0.1:{port}/v1/messages", asked);
          console.log(reply.status, (await reply.text()).replace(/\\s/g, ""));
        }}"""
        command = ["node", "--input-type=module", "-e", script]
        return tap, subprocess.run(command, capture_output=True, text=True, check=True).stdout

    tap, live = through_tap(model.url, "--record", path := tmp_path / "s.ndjson")
    tap.stop()
    served = len(model.served)
    tap, again = through_tap("--replay", path)
    assert (again, len(model.served)) == (live, served)
    assert tap.column("select replayed from spans where kind = 'llm'") == [True, True]


USERS_TESTS = """
import json, os, httpx, pytest

KEY = os.environ["OPENAI_API_KEY"]

def ask(messages):
    body = {"model": "m", "messages": messages, "stream": True}
    headers = {"Authorization": f"Bearer {KEY}"}
    return httpx.post(os.environ["MODEL"] + "/v1/chat/completions", json=body, headers=headers)

@pytest.mark.agent_replay(strict=True, live_tools="send_email")
@pytest.mark.parametrize("who", ["team", "a/b"])
def test_sends(agent_trace, tmp_path, who):
    messages = [{"role": "user", "content": f"Send it to {who}, from {tmp_path}/x"}]
    frames = [json.loads(line[6:]) for line in ask(messages).iter_lines() if "{" in line]
    call = frames[1]["choices"][0]["delta"]["tool_calls"][0]
    call["function"]["arguments"] = '{"to": "team"}'
    ask([*messages, {"role": "assistant", "tool_calls": [call]},
         {"role": "tool", "tool_call_id": call["id"], "content": "sent"}])
    agent_trace.assert_tools_called("send_email")

@pytest.mark.agent_replay
def test_swallows():
    ask([{"role": "user", "content": os.environ.get("QUESTION", "Hello")}])

@pytest.fixture
def farewell():
    yield
    ask([{"role": "user", "content": "Farewell"}]).raise_for_status()

@pytest.mark.agent_replay
class TestQuiet:
    def test_no_call(self): pass
    def test_call_in_teardown(self, farewell): pass
"""


@pytest.mark.slow
def test_pytest_records_and_then_needs_no_key_or_provider(model, tmp_path):
    def run_pytest(*flags, **variables):
        env = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI", "PYTEST"))}
        return subprocess.run(
            [*PYTEST, "-q", "--strict-markers", *flags], cwd=tmp_path,
            env=env | variables, capture_output=True, text=True, timeout=300, check=False,
        ).stdout  # fmt: skip

    (tmp_path / "test_mail.py").write_text(USERS_TESTS)
    out = run_pytest("--agent-record", MODEL=model.url, OPENAI_API_KEY=KEY)
    assert "5 passed" in out, out
    path = tmp_path / "recordings/test_mail/test_sends[team].json"
    text = path.read_text()
    assert (KEY in text, "/tmp" in text, text.count("<tmp_path>/x")) == (False, False, 1)
    assert len(json.loads(text)["calls"]) == 2
    with (tmp_path / "test_mail.py").open("a") as tests:
        tests.write("\n@pytest.mark.agent_replay\ndef test_new(): pass\n")
    out = run_pytest("-n", "1", MODEL=f"http://127.0.0.1:{free_port()}", QUESTION="Goodbye")
    assert "1 failed, 4 passed, 1 error" in out, out
    assert "was “Hello”, and is now “Goodbye”" in out
    assert "pytest --agent-record test_mail.py::test_new" in out
