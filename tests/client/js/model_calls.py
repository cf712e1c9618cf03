"""What the hook makes of an agent's `fetch`, in the wrangler session of `test_wrangler.py`."""

import json
import shutil
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from tests.client.integrations.scripted import KEY, ScriptedModel, _anthropic, _chat, _responses
from tests.support import wait_for

CANARY = "canary"
SAID = [{"role": "user", "content": CANARY}]
# A tool's arguments may use the very names that the filter keeps elsewhere.
CALL = ("find", {"type": CANARY, "model": CANARY, CANARY: 1, "usage": {CANARY: 1}})
TOKENS = [1000, 200, 300]


def _gemini(step, number, tokens):
    part = {"text": step}
    if step is CALL:
        part = {"functionCall": {"name": step[0], "args": step[1]}}
    names = ("promptTokenCount", "candidatesTokenCount", "cachedContentTokenCount")
    head = {"modelVersion": "gemini-2.5-flash", "candidates": [{"content": {"parts": [part]}}]}
    usage = {"usageMetadata": dict(zip(names, tokens, strict=True))}
    whole = head | usage | {"candidates": [head["candidates"][0] | {"finishReason": "STOP"}]}
    return whole, [head, usage | {"candidates": [{"finishReason": "STOP"}]}]


FORMATS = {
    "/v1/chat/completions": (_chat, {"model": "m", "messages": SAID, "user": CANARY}),
    "/v1/responses": (_responses, {"model": "m", "input": CANARY, "instructions": CANARY}),
    "/v1/messages": (_anthropic, {"model": "m", "messages": SAID, "system": CANARY}),
    "/v1/models/m:generateContent": (_gemini, {"contents": [{"parts": [{"text": CANARY}]}]}),
}


class _Relay(BaseHTTPRequestHandler):
    """Keeps the bytes that leave the Worker. Beneath `/old` it is a collector without `/wire`."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append((self.path, body))
        status, collector = 404, self.server.route.collector
        if self.path != "/old/wire":
            headers = {"Authorization": self.headers["Authorization"]}
            status, _ = collector.request("POST", self.path.removeprefix("/old"), body, headers)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Probes:
    """Adds the agent of `probe.js` to the project, so make it before wrangler starts."""

    def __init__(self, project, route):
        shutil.copy(Path(__file__).with_name("probe.js"), project / "src")
        config = json.loads((project / "wrangler.json").read_text())
        config["durable_objects"]["bindings"].append({"name": "Probe", "class_name": "Probe"})
        config["migrations"][0]["new_sqlite_classes"].append("Probe")
        (project / "wrangler.json").write_text(json.dumps(config | {"main": "src/probe.js"}))
        self._rows, self._model, self._url = route.rows, ScriptedModel(), None
        self._relay = ThreadingHTTPServer(("127.0.0.1", 0), _Relay)
        self._relay.route, self._relay.received = route, []
        threading.Thread(target=self._relay.serve_forever, daemon=True).start()
        self.vars = {"RELAY_URL": f"http://127.0.0.1:{self._relay.server_port}"}

    def stop(self):
        for server in (self._model, self._relay):
            server.shutdown()
            server.server_close()

    def check(self, url):
        self._url = url
        self._check_whose_call_it_is()
        self._check_calls_that_are_left_open()
        self._check_a_response_that_the_agent_returns()
        self._check_a_collector_without_the_route()
        self._check_that_no_content_leaves()

    def _tell(self, name, *command):
        request = Request(f"{self._url}/agents/probe/{name}", json.dumps(command).encode())
        with build_opener(ProxyHandler({})).open(request, timeout=60) as reply:
            return json.load(reply)

    def _calls(self, name, columns, count):
        """Waits until that many have ended."""
        sql = f"""
            select {columns} from spans as call left join runs using (run_id)
            where call.kind = 'llm' and call.instance = 'Probe/{name}'
                and call.status <> 'running' and runs.status <> 'running'
            order by call.first_seq
        """
        return wait_for(lambda: len(rows := self._rows(sql)) >= count and rows)

    def _check_whose_call_it_is(self):
        names = ("off", "none", "wrapped", "on-east", "on-west")
        self._tell("wrapped", "emitSomething")  # by which its hook learns whose it is
        for name in names:
            self._tell(name, "beginTurn")
        has_tasks = self._tell("on-east", "askInEachWay")
        for name in names:
            self._tell(name, "endTurn")
        first, *later = [[model, "chat turn"] for model in ("turn", "tool", "turn")]
        beside = [["request", "request"], ["fiber", "pack"], ["schedule", "schedule"]]
        beside += [["task", "report"]] * has_tasks
        columns = "call.name, runs.name"
        assert self._calls("on-east", columns, 3 + len(beside)) == [first, *beside, *later]
        for name in ("wrapped", "on-west"):
            asked = f"Where is the order of {name}?"
            assert self._calls(name, "runs.input, runs.spans", 3) == [[asked, 5]] * 3
        assert self._rows("from events where name in ('off', 'none')") == []

    def _check_calls_that_are_left_open(self):
        self._tell("on-cancel", "cancel")
        for name, ending in (("on-evicted", "evict"), ("on-destroyed", "destroy")):
            self._tell(name, "leaveOpen")
            wait_for(lambda name=name: self._rows(f"from spans where instance = 'Probe/{name}'"))
            with suppress(HTTPError):
                self._tell(name, ending)
        self._tell("on-evicted", "ask", "again")
        columns = "call.status, runs.status, runs.error"
        assert self._calls("on-cancel", columns, 1) == [["cancelled", "cancelled", None]]
        assert self._calls("on-evicted", columns, 2) == [
            ["interrupted", "interrupted", "The instance was evicted or restarted"],
            ["ok", "ok", None],
        ]
        destroyed = ["interrupted", "interrupted", "The agent was destroyed"]
        assert self._calls("on-destroyed", columns, 1) == [destroyed]

    def _check_a_response_that_the_agent_returns(self):
        reply, _ = _chat("Yes", 1, TOKENS)
        self._model.reply(reply)
        url, body = f"{self._model.url}/v1/chat/completions", json.dumps({"messages": SAID})
        assert self._tell("on-proxy", "passOn", url, body) == reply
        assert self._calls("on-proxy", "runs.status, runs.output", 1) == [["ok", "Yes"]]

    def _check_a_collector_without_the_route(self):
        def paths():
            return [path for path, _ in self._relay.received]

        turns = "select count(*) from runs where instance = 'Probe/old' and status = 'ok'"
        for count in (1, 2):
            self._tell("old", "chat", "Hello")
            wait_for(lambda count=count: "/old/wire" in paths() and self._rows(turns) == [[count]])
        assert paths().count("/old/wire") == 1
        assert self._rows("from losses") == []

    def _check_that_no_content_leaves(self):
        """Each call is made with content and without, and must give the same figures."""
        self._relay.received.clear()
        calls = [
            (path, request, 200, reply)
            for path, (make, request) in FORMATS.items()
            for step in (f"A {CANARY} ☔ sings", CALL)
            for reply in make(step, 1, TOKENS)
        ]
        chat = calls[0][:2]
        calls += [(*chat, 400, {"error": {"message": CANARY, "code": CANARY}})]
        calls += [(*chat, 200, [{"type": "error", "error": CANARY}]), (*chat, 200, CANARY)]
        for path, request, status, reply in calls:
            for name in ("on-formats", "quiet"):
                self._model.reply(reply, status)
                sent = b"".join(self._model.canned[0][2]).decode()
                got = self._tell(name, "post", self._model.url + path, json.dumps(request))
                assert got == [True, status, sent]
        figures = """
            call.status, model, call.input_tokens, call.output_tokens, call.cached_tokens,
            call.cost_usd, attributes ->> 'finish_reason', first_token_ms is null
        """
        without = self._calls("quiet", figures, len(calls))
        assert without == self._calls("on-formats", figures, len(calls))
        assert [row[2:5] for row in without[:-3]] == [TOKENS] * (len(calls) - 3)

        self._model.reply({"error": {"message": CANARY}}, 400)
        self._tell("quiet-turn", "chat", CANARY, f"{self._model.url}/v1")
        columns = "runs.status, runs.cause, cause_span_id = span_id"
        assert self._calls("quiet-turn", columns, 1) == [["error", "HTTP 400", True]]
        left = b"".join(body for _, body in self._relay.received)
        assert b"message:error" in left
        assert CANARY.encode() not in left
        assert KEY.encode() not in left
