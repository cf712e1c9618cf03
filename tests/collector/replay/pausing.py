"""A provider that keeps its requests, and a driver that does what the page does at a pause."""

import json
import os
import subprocess
import sys
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import COMMAND, wait_for

KEY = "made-up-key-4f9a1c77e2"
MODEL = "gpt-4o-mini"  # it has a list price


class Provider(ThreadingHTTPServer):
    """To "Refund ORDER" it asks for `lookup`, then for `refund` of that word, and then says what
    the refund gave. It refuses the order "bad"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.headers, self.raw = [], [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def take(self):
        """The last user's message and the number of messages, of each request since last time."""
        taken, self.requests = self.requests, []
        return [(_prompt_of(one), len(one["messages"])) for one in taken]


def _prompt_of(body):
    return [one for one in body["messages"] if one["role"] == "user"][-1]["content"]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(content := self.rfile.read(int(self.headers["Content-Length"])))
        self.server.headers.append(self.headers)
        if not self.path.endswith("/chat/completions"):
            self.server.raw.append((self.path, content))
            self._send(200, "application/json", '{"content": []}')
            return
        self.server.requests.append(body)
        order, number = _prompt_of(body).split()[-1], len(self.server.headers)
        results = [one["content"] for one in body["messages"] if one["role"] == "tool"]
        if order == "bad":
            self._send(400, "application/json", json.dumps({"error": {"message": f"No: {KEY}"}}))
            return
        message = {"role": "assistant", "content": f"Done: {results[-1]}" if results else None}
        if len(results) < 2:
            name = ("lookup", "refund")[len(results)]
            function = {"name": name, "arguments": json.dumps({"order": order})}
            call = {"index": 0, "id": f"call{number}", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
        side = "delta" if body.get("stream") else "message"
        reason = "tool_calls" if "tool_calls" in message else "stop"
        reply = {
            "id": f"chat{number}",
            "object": "chat.completion" + ".chunk" * (side == "delta"),
            "created": 1,
            "model": body["model"],
            "choices": [{"index": 0, side: message, "finish_reason": reason}],
            "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100},
        }
        if body.get("stream"):
            self._send(200, "text/event-stream", f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n")
        else:
            self._send(200, "application/json", json.dumps(reply))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


# `refund` raises for an order that is no number. A program adds its `ask` or `ask_async`.
AGENT = """
import asyncio, json, os, sys
URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
HEADERS = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
HEADERS["Content-Type"] = "application/json"
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("lookup", "refund")]

def lookup(order):
    print("lookup", order, flush=True)
    return "found"

def refund(order, amount=10):
    paid = f"paid {amount} for {int(order)}"
    print(paid, flush=True)
    return paid

def request(history):
    return {"model": "gpt-4o-mini", "messages": history, "tools": TOOLS}

def opening(prompt):
    return [{"role": "system", "content": "Be kind."}, {"role": "user", "content": prompt}]

def use(call):
    return globals()[call["function"]["name"]](**json.loads(call["function"]["arguments"]))

def answered(call, result):
    return {"role": "tool", "tool_call_id": call["id"], "content": result}

def said_in(reply):
    return reply["choices"][0]["message"]

def loop(prompt, ask):
    history = opening(prompt)
    while calls := (said := said_in(ask(request(history)))).get("tool_calls"):
        history += [said, *(answered(call, use(call)) for call in calls)]
    print(said["content"], flush=True)

async def loop_async(prompt, ask):
    history = opening(prompt)
    while calls := (said := said_in(await ask(request(history)))).get("tool_calls"):
        history.append(said)
        for call in calls:
            result = use(call)
            history.append(answered(call, await result if asyncio.iscoroutine(result) else result))
    print(said["content"], flush=True)

def by_urllib(body):
    from urllib.request import Request, urlopen
    with urlopen(Request(URL, json.dumps(body).encode(), HEADERS), timeout=30) as reply:
        return json.load(reply)
"""


class Session:
    """Commands that use one collector, in one folder."""

    def __init__(self, collector, provider, folder):
        self.collector, self.provider, self.folder = collector, provider, folder
        self._started, self._seen = [], set()

    def write(self, source):
        (self.folder / "agent.py").write_text(AGENT + textwrap.dedent(source))

    def start(self, *words, program=(sys.executable, "agent.py")):
        """`words` are those of `run` or `replay`, before the program."""
        environment = os.environ | {
            "AGENTS_DEVTOOLS_URL": self.collector.url,
            "OPENAI_BASE_URL": self.provider.url,
            "OPENAI_API_KEY": KEY,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self._errors = self.folder / f"errors-{len(self._started)}"
        with self._errors.open("w") as errors:
            process = subprocess.Popen(
                [*COMMAND, *map(str, words), "--", *program],
                cwd=self.folder,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        self._started.append(process)
        return process

    @property
    def said(self):
        """What the latest command has written to standard error."""
        return self._errors.read_text()

    def finish(self, status=0):
        """The lines that the latest program has printed."""
        output, _ = self._started[-1].communicate(timeout=120)
        assert self._started[-1].returncode == status, self.said
        return output.splitlines()

    def next_pause(self):
        def found():
            assert self._started[-1].poll() is None, self.said
            listed = self.collector.get("/api/status")["pauses"]
            return next((one for one in listed if one["id"] not in self._seen), None)

        self._seen.add(key := wait_for(found, 90)["id"])
        return Pause(self.collector, key)

    def close(self):
        for process in self._started:
            process.terminate()
            process.communicate()
        self.provider.shutdown()
        self.provider.server_close()


class Pause:
    def __init__(self, collector, key):
        self._collector, self.path = collector, f"/api/pauses/{key}"
        self.about = self._post("/read?about")["about"]

    def _post(self, ending, body=None, status=200):
        origin = {"Origin": self._collector.url}
        answer = self._collector.request("POST", self.path + ending, body, origin)
        assert answer[0] == status, answer
        return answer[1]

    @property
    def state(self):
        return self._post("/read")["state"]

    def do(self, what, give="", status=200, **more):
        return self._post("", {"do": what, "give": give} | more, status)

    def reworded(self, old, new):
        assert old in self.about["original"]
        return self.about["original"].replace(old, new)

    def tried(self, draft=None, times=1):
        """All replies, once these have come."""
        self.do("try", draft=draft, times=times)
        wait_for(lambda: self.state["replies"][-1]["status"] not in ("queued", "running"))
        return self.state["replies"]
