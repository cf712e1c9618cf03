"""Programs with no line of ours but the hook, and a model that does what their prompt plans."""

import json
import os
import subprocess
import sys
import textwrap
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

PYTHON = os.environ.get("AGENT_PYTHON", sys.executable)
# A plan is a list of turns. Each is a text to say, or a list of tools with their arguments.
LOOP = """
import asyncio, json, os, subprocess, sys, threading, time, traceback, urllib.request
from concurrent.futures import ThreadPoolExecutor
from agents_devtools import devtools
observability = devtools(name=os.environ["CASE"], capture_content="PRIVATE" not in os.environ)
SERVER = os.environ["SERVER"]

def ask(messages, **more):
    body = json.dumps({"model": "m", "messages": messages, **more}).encode()
    with urllib.request.urlopen(SERVER + "/chat/completions", body) as reply:
        return json.load(reply)["choices"][0]["message"]

def planning(*turns):
    return [{"role": "user", "content": json.dumps(turns)}]

def requests_in(said):
    functions = [one["function"] for one in said["tool_calls"]]
    return [(one["name"], json.loads(one["arguments"])) for one in functions]

def answer(history, said, results):
    history.append(said)
    for one, result in zip(said["tool_calls"], results):
        history.append({"role": "tool", "tool_call_id": one["id"], "content": str(result)})

def in_turn(tools, requests):
    return [tools[name](**arguments) for name, arguments in requests]

def carefully(tools, requests):
    results = []
    for request in requests:
        try:
            results += in_turn(tools, [request])
        except Exception:
            print(traceback.format_exc())
            results.append("Please try later.")
    return results

def loop(turns, tools, use=in_turn):
    history = planning(*turns)
    while "tool_calls" in (said := ask(history)):
        answer(history, said, use(tools, requests_in(said)))
    return said["content"]
"""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(404 if "missing" in self.path else 200, b"fine")

    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        said = sum(one["role"] == "assistant" for one in messages)
        turn = [*json.loads(messages[0]["content"]), "Done."][said]
        message = {"role": "assistant", "content": turn}
        if isinstance(turn, list):
            functions = [{"name": name, "arguments": json.dumps(given)} for name, given in turn]
            calls = [{"id": uuid.uuid4().hex, "function": one} for one in functions]
            message |= {"content": None, "tool_calls": calls}
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        choice = {"message": message, "finish_reason": "stop"}
        self._send(200, json.dumps({"choices": [choice], "usage": usage}).encode())

    def _send(self, status, content):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Program:
    def __init__(self, collector, server, folder):
        self.collector, self.folder, self.name = collector, folder, uuid.uuid4().hex
        self.env = {"CASE": self.name, "SERVER": server, "NO_PROXY": "127.0.0.1"}
        self.env["AGENTS_DEVTOOLS_URL"] = collector.url

    def write(self, source):
        (script := self.folder / "agent.py").write_text(LOOP + textwrap.dedent(source))
        return script

    def run(self, source, status=0, launcher=(), **env):
        """What it printed to each stream."""
        command = [*launcher, PYTHON, "-X", "dev", self.write(source)]
        options = {"env": os.environ | self.env | env, "cwd": self.folder, "timeout": 120}
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert done.returncode == status, done.stderr
        return done.stdout, done.stderr

    def rows(self, columns, view="runs", where="true"):
        mine = f"ends_with(instance, '/{self.name}') and {where}"
        order = "seq" if view == "events" else "started_at, first_seq"
        return self.collector.rows(f"select {columns} from {view} where {mine} order by {order}")

    def tools(self, columns="name, status, inferred"):
        return self.rows(columns, "spans", "kind = 'tool'")

    def tree(self, columns="name"):
        """Each span with the name of its parent."""
        parent = "(select name from spans as outer_span where outer_span.span_id = spans.parent_id)"
        return self.rows(f"{columns}, {parent}", "spans", "kind <> 'agent'")

    def everything_sent(self):
        return json.dumps(self.rows("payload", "events"))


@pytest.fixture
def program(shared_collector, server, tmp_path):
    program = Program(shared_collector, server, tmp_path)
    yield program
    assert program.rows("payload", "events", "type = 'devtools:integration'") == []
