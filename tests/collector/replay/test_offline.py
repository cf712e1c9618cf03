"""A replay with nothing live sends nothing that could be billed. Every server here is our own."""

import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from genai_prices.data import providers

from agents_devtools_protocol.offline.fence import Fence
from agents_devtools_protocol.offline.providers import base_urls, stand_ins
from tests.support import PYTEST, cli

KEY = "sk-proj-" + "Made0Up" * 5
REPLY = (
    b'{"choices": [{"message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}]}'
)
ASK = """
import json, os, urllib.request
MODEL, SHOP = os.environ["MODEL"], os.environ["SHOP"]
def ask(text):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
    return urllib.request.urlopen(MODEL + "/v1/chat/completions", body).status
"""
# Each way is tried at the provider, which must refuse it, and at the shop, which a tool may call.
WAYS = """
import asyncio, ctypes, http.client, shlex, socket, subprocess, sys
import aiohttp, httpx, requests, uvloop
from websockets.sync.client import connect

def address(url):
    return "localhost", int(url.split(":")[2].partition("/")[0])
def raw(url):
    with socket.create_connection(address(url)) as opened:
        opened.sendall(b"POST /raw HTTP/1.0\\r\\n\\r\\n")
        opened.recv(1)
def piecemeal(url):
    opened = http.client.HTTPConnection(*address(url))
    opened.putrequest("POST", "/piecemeal"), opened.endheaders(), opened.getresponse()
async def with_aiohttp(url):
    async with aiohttp.ClientSession() as session:
        await session.post(url)
async def stream(url):
    reader, writer = await asyncio.open_connection(*address(url))
    writer.write(b"POST /uvloop HTTP/1.0\\r\\n\\r\\n")
    await reader.read()
async def spawn(url):
    await (await asyncio.create_subprocess_exec(*python(url), env={})).wait()
def python(url):
    return [sys.executable, "-c", f"import urllib.request as r; r.urlopen({url!r}, b'')"]
def curl(url):
    return f"curl -sX POST {url} > /dev/null"
def native(url):
    os.environ["no_proxy"] = "*"
    ctypes.CDLL(None).system(curl(url).encode())
def node(url):
    subprocess.run(["node", "-e", f"fetch('{url}', {{method: 'POST'}}).catch(() => {{}})"],
                   env={"PATH": os.environ["PATH"]})
QUIETLY = {"stderr": subprocess.DEVNULL}
ways = {
    "urllib": lambda url: urllib.request.urlopen(url, b"{}"),
    "httpx": httpx.post,
    "get": httpx.get,
    "requests": requests.post,
    "aiohttp": lambda url: asyncio.run(with_aiohttp(url)),
    "raw": raw,
    "piecemeal": piecemeal,
    "uvloop": lambda url: uvloop.run(stream(url)),
    "websocket": lambda url: connect(url.replace("http", "ws", 1)),
    "child": lambda url: subprocess.run(python(url), env={}, **QUIETLY),
    "path": lambda url: os.system(f"PYTHONPATH=. {shlex.join(python(url))} 2> /dev/null"),
    "uvloop_child": lambda url: uvloop.run(spawn(url)),
    "curl": lambda url: subprocess.run(curl(url), shell=True, env={}),
    "native": native,
    "node": node,
}
for name, send in ways.items():
    for url in (MODEL, SHOP):
        try:
            send(f"{url}/{name}")
        except Exception:
            pass
print(*ways)
"""


class Server(ThreadingHTTPServer):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.server.paths.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", len(REPLY))
            self.end_headers()
            self.wfile.write(REPLY)

        do_GET = do_CONNECT = do_POST

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.paths, self.url = [], f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()


@pytest.fixture(scope="module")
def servers():
    with Server() as provider, Server() as shop:
        yield provider, shop
        provider.shutdown(), shop.shutdown()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("offline")


@pytest.fixture(scope="module")
def environment(servers):
    return os.environ | {"MODEL": servers[0].url, "SHOP": servers[1].url, "OPENAI_API_KEY": KEY}


@pytest.fixture(scope="module")
def replay(servers, folder, environment):
    def run(source, *flags, **variables):
        (folder / "agent.py").write_text(ASK + source)
        for server in servers:
            server.paths.clear()
        flags = "--exit", "-p", 0, "--ui-port", 0, *flags
        return cli(
            "run", *flags, sys.executable, "agent.py", env=environment | variables, cwd=folder
        )

    run("ask('Hello')", "--record", "first.ndjson")
    return lambda source, *flags, **more: run(source, "--replay", "first.ndjson", *flags, **more)


@pytest.mark.skipif(not (shutil.which("node") and shutil.which("curl")), reason="No Node or curl")
def test_every_way_to_a_host_of_the_recording_is_a_miss_and_tools_still_work(replay, servers):
    done = replay("ask('Hello')" + WAYS)
    ways = done.stdout.split()
    assert (done.returncode, servers[0].paths) == (1, [])
    assert servers[1].paths == [f"/{name}" for name in ways] != []
    assert f"1 of 1 recorded calls replayed, {len(ways)} missed." in done.stderr
    assert f"POST {servers[0].url[7:]}/httpx was refused" in done.stderr


@pytest.mark.slow
def test_a_child_with_an_environment_of_its_own_is_answered(replay, servers):
    child = ASK + "print(ask('Hello'), os.environ['GROQ_API_KEY'])"
    done = replay(f"""import subprocess, sys
given = {{"MODEL": MODEL, "SHOP": SHOP, "GROQ_API_KEY": "from a file"}}
subprocess.run([sys.executable, "-c", {child!r}], env=given)""")
    assert (done.returncode, done.stdout, servers[0].paths) == (0, "200 replay00000\n", [])


@pytest.mark.slow
def test_what_is_free_goes_out_and_keys_are_real_only_if_something_is_live(replay, servers):
    source = """
ask("Hello")
print(len(urllib.request.urlopen(MODEL + "/v1/models").read()))
print(urllib.request.urlopen(MODEL + "/v1/messages/count_tokens", b"{}").status)
urllib.request.urlopen(MODEL + "/v1/traces/ingest", b"{}")
print(os.environ["OPENAI_API_KEY"], os.environ["MINE"], os.environ.get("https_proxy"))"""
    done = replay(source, MINE=KEY)
    stand_in = "sk-proj-replay".ljust(len(KEY), "0")
    assert (done.returncode, done.stdout) == (0, f"{len(REPLY)}\n200\n{stand_in} {stand_in} None\n")
    assert servers[0].paths == ["/v1/models", "/v1/messages/count_tokens"]
    unread = "\nurllib.request.urlopen(MODEL + '/v1/images/generations', b'{}')"
    done = replay(source + unread, "--on-miss", "live", MINE=KEY)
    assert (done.returncode, done.stdout.split()[2]) == (0, KEY)
    assert servers[0].paths[-1] == "/v1/images/generations"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "variable"),
    [
        ("urllib.request.urlopen(SHOP + '/v2/chat', b'{}')", "CO_API_URL"),
        ("MODEL = SHOP; ask('Hello'); urllib.request.urlopen(SHOP + '/v1/files', b'')", "UNUSED"),
        ("import websockets.sync.client as w; w.connect(f'ws{SHOP[4:]}/v1/realtime')", "UNUSED"),
    ],
    ids=["a base URL", "the host of a call", "a model's WebSocket"],
)
def test_a_host_that_the_recording_lacks_is_closed_too(replay, servers, source, variable):
    done = replay(f"try: {source}\nexcept OSError: pass", **{variable: servers[1].url})
    assert (done.returncode, servers[1].paths) == (1, [])
    assert ", 1 missed." in done.stderr


@pytest.mark.slow
def test_tls_through_a_proxy_of_the_users_own_is_refused(replay, servers):
    source = """
import socket, ssl
opened = socket.create_connection(("127.0.0.1", int(SHOP.rpartition(":")[2])))
try:
    ssl.create_default_context().wrap_socket(opened, server_hostname="gateway.invalid")
except ConnectionRefusedError as error:
    print(error)"""
    done = replay(source, OPENAI_BASE_URL="https://gateway.invalid/v1")
    assert done.stdout == "agents-devtools: gateway.invalid:443 is closed in an offline replay\n"
    assert done.returncode == 1


@pytest.mark.slow
def test_a_marked_test_is_held_to_the_same_and_the_next_is_not(
    replay, servers, folder, environment
):
    (folder / "test_agent.py").write_text(
        ASK
        + f"""
import httpx, pytest, subprocess, sys

def send():
    httpx.post(MODEL + "/here")
    child = f"import urllib.request as r; r.urlopen('{{MODEL}}/child', b'')"
    subprocess.run([sys.executable, "-c", child])
    return os.environ["OPENAI_API_KEY"] == {KEY!r}

@pytest.mark.agent_replay("first.ndjson")
def test_replayed():
    assert (ask("Hello"), send()) == (200, False)

def test_live():
    assert send()
"""
    )
    servers[0].paths.clear()
    given = {name: value for name, value in environment.items() if not name.startswith("PYTEST")}
    command = [*PYTEST, "-q"]
    out = subprocess.run(
        command, cwd=folder, env=given, capture_output=True, text=True, check=False
    )
    assert "1 failed, 1 passed" in out.stdout, out.stdout
    assert "1 of 1 recorded calls replayed, 2 missed." in out.stdout
    assert servers[0].paths == ["/here", "/child"]


@pytest.mark.parametrize(
    ("host", "is_closed"),
    [
        ("EU.api.openai.com.", True),
        ("us-east5-aiplatform.googleapis.com", True),
        ("bedrock-agent-runtime.eu-west-1.amazonaws.com", True),
        ("shop.services.ai.azure.com", True),
        ("platform.openai.com", False),
        ("storage.googleapis.com", False),
        ("s3.eu-west-1.amazonaws.com", False),
        ("notollama.com", False),
    ],
)
def test_a_provider_is_known_by_its_apis_host(host, is_closed):
    assert Fence(set()).holds(host, 443) is is_closed


def test_every_provider_with_a_price_and_a_host_of_its_own_is_known():
    plain = (re.fullmatch(r"https://([\w\\.-]+\w)(\(.*)?", one.api_pattern) for one in providers)
    hosts = {found[1].replace("\\", "") for found in plain if found} - {"api.minimax"}
    assert len(hosts) > 15
    assert {host for host in hosts if not Fence(set()).holds(host, 443)} == set()


def test_keys_and_addresses_of_other_services_stay():
    keys = ["ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY", "AZURE_OPENAI_KEY", "MY_LLM_API_KEY_2"]
    others = ["AWS_SECRET_ACCESS_KEY", "GITHUB_TOKEN", "LLM_STOP_TOKEN", "OPENAI_API_KEY_FILE"]
    others += ["GOOGLE_MAPS_API_KEY", "TAVILY_API_KEY", "OPENAI_PROXY", "DATABASE_HOST"]
    given = dict.fromkeys([*keys, *others], "http://a") | {"AZURE_API_BASE": "http://b"}
    assert (list(stand_ins(given)), base_urls(given)) == (keys, ["http://b"])


@pytest.mark.slow
def test_a_replay_that_may_go_live_lets_no_models_socket_out(replay, servers):
    source = """
import aiohttp, asyncio
from websockets.sync.client import connect
async def with_aiohttp(url):
    async with aiohttp.ClientSession() as session:
        await session.ws_connect(url)
for opened in (connect, lambda url: asyncio.run(with_aiohttp(url))):
    try:
        opened(f"ws{SHOP[4:]}/codex/responses?key=private")
    except OSError as error:
        print("is closed in a replay" in str(error), "private" in str(error))"""
    done = replay(source, "--on-miss", "live")
    assert (done.returncode, done.stdout, servers[1].paths) == (1, "True False\n" * 2, [])
    assert "only over HTTP" in done.stderr
