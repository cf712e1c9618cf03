"""`--break` in Node. tests/collector/replay/test_breakpoints.py has what the relay decides."""

from http.client import parse_headers
from socketserver import StreamRequestHandler, TCPServer
from threading import Thread

import pytest

from tests.collector.replay.pausing import KEY, Provider, Session
from tests.support import wait_for

pytestmark = pytest.mark.slow

# `refund` throws for an order that is no number.
AGENT = """
import { OpenAI } from "openai";

const model = "gpt-4o-mini";
const url = `${process.env.OPENAI_BASE_URL}/chat/completions`;
const tools = {
  lookup: () => "found",
  refund({ order }) {
    if (!Number(order)) throw new RangeError(`No order ${order}`);
    return `paid for ${order}`;
  },
};

function byOpenai(options, more) {
  const { completions } = new OpenAI({ maxRetries: 0, ...options }).chat;
  return (body) => completions.create(body, more?.());
}

async function loop(content, ask = byOpenai()) {
  const messages = [{ role: "user", content }];
  for (;;) {
    const { message } = (await ask({ model, messages })).choices[0];
    if (!message.tool_calls) return console.log(message.content);
    const [{ id, function: asked }] = message.tool_calls;
    const result = tools[asked.name](JSON.parse(asked.arguments));
    messages.push(message, { role: "tool", tool_call_id: id, content: result });
  }
}
"""


class NodeSession(Session):
    def __init__(self, node):
        super().__init__(node.collector, Provider(), node.folder)
        self._node = node

    def write(self, source):
        (self.folder / "refunds.js").write_text(AGENT + source)

    def start(self, *words):
        self._since = self.collector.get("/api/status")["lastSeq"]
        return super().start(*words, program=(self._node.path, "refunds.js"))

    def rows(self, columns, table, where="true"):
        """Those of the latest command."""
        sql = f"select {columns} from {table} where first_seq > {self._since} and {where}"
        return self.collector.rows(f"{sql} order by first_seq")


@pytest.fixture
def session(node, monkeypatch):
    for name, value in node.own.items():
        monkeypatch.setenv(name, value)
    session = NodeSession(node)
    yield session
    session.close()


def test_a_failed_run_is_reworded_at_its_bad_step_and_ends_well(session):
    session.write('await loop("Refund mine");')
    session.start("run")
    session.finish(1)
    session.provider.take()

    session.start("replay", "--live-tools", "all", "--break", "error")
    pause = session.next_pause()
    assert pause.about["number"] == 2  # it asked for the tool that threw
    waiting = "kind, waiting_for", "spans", "status = 'waiting'"
    wait_for(lambda: session.rows(*waiting) == [["llm", "breakpoint"]])
    assert session.provider.take() == []
    pause.tried(draft := pause.reworded("Refund mine", "Refund 8"), times=3)
    assert session.provider.take() == [("Refund 8", 3)] * 3
    assert session.provider.headers[-1]["Authorization"] == f"Bearer {KEY}"

    pause.do("continue", "2", draft=draft)
    assert session.finish() == ["Done: paid for 8"]
    assert session.provider.take() == [("Refund 8", 5)]  # the edit stays
    # One call was replayed, and the provider has served four.
    assert session.rows("status, input_tokens, unreported", "runs") == [["ok", 5000, 0]]
    calls = session.rows("span_id, attributes ->> 'given'", "spans", "kind = 'llm'")
    assert [given for _, given in calls] == [None, "try 2", "try 1"]
    diff = "@@ messages[0].content @@\n-Refund mine\n+Refund 8"
    assert session.rows("parent_id, name, attributes ->> 'edit'", "spans", "kind = 'try'") == [
        [calls[call][0], f"try {number}", diff] for call, number in ((1, 1), (1, 2), (1, 3), (2, 1))
    ]


def test_a_hand_written_tool_waits_at_the_reply_that_asks_for_it(session):
    session.write('await loop("Refund mine");')
    session.start("run", "--break", "refund")
    pause = session.next_pause()
    assert [pause.about[one] for one in ("reason", "tool", "number")] == ["asks", "refund", 2]
    pause.do("continue", "typed", text="No refund.")
    assert session.finish() == ["No refund."]
    assert session.rows("name, input_tokens", "spans", "kind = 'try'") == [["own request", 1000]]
    assert session.rows("status, input_tokens, edited", "runs") == [["ok", 2000, True]]


def test_a_pause_outlasts_its_own_timeout_and_no_other(session):
    session.write("""
        import axios from "axios";
        import { existsSync, writeFileSync } from "node:fs";
        import { createServer } from "node:http";

        const headers = { Authorization: `Bearer ${process.env.OPENAI_API_KEY}` };
        const stop = new AbortController();
        const paused = Promise.all([
          loop("Refund 1", byOpenai({ timeout: 2000 })),
          loop("Refund 2", byOpenai({}, () => ({ signal: AbortSignal.timeout(2000) }))),
          loop("Refund 3", async (body) => (await axios.post(url, body, { headers, timeout: 2000 })).data),
          loop("Refund 4", byOpenai({}, () => ({ signal: stop.signal }))).catch((error) => console.log(error.message)),
        ]);
        while (!existsSync("paused")) await new Promise((resolve) => setTimeout(resolve, 10));
        // This timeout is the longest, so the others have passed when it ends.
        const silent = createServer().listen(0, "127.0.0.1").unref();
        await new Promise((resolve) => silent.on("listening", resolve));
        const baseURL = `http://127.0.0.1:${silent.address().port}/v1`;
        await loop("Refund 5", byOpenai({ baseURL, timeout: 2100 })).catch((error) => console.log(error.message));
        silent.close().closeAllConnections();
        setTimeout(() => stop.abort(), 1);
        await paused;
    """)
    session.start("run", *(word for number in "1234" for word in ("--break", number)))
    pauses = [session.next_pause() for _ in range(4)]
    (session.folder / "paused").touch()
    wait_for(lambda: "The program no longer waits" in session.said)
    for pause in pauses:
        if "Refund 4" not in pause.about["original"]:
            pause.tried(draft := pause.reworded("Refund ", "Refund 1"))
            pause.do("continue", "1", draft=draft, keep=False)
    assert sorted(session.finish()) == [
        *(f"Done: paid for {number}" for number in "123"),
        "Request timed out.",
        "Request was aborted.",
    ]
    expected = [(f"Refund 1{n}", 1) for n in "123"]
    expected += [(f"Refund {n}", size) for n in "123" for size in (3, 5)]
    assert sorted(session.provider.take()) == sorted(expected)
    assert {one["Authorization"] for one in session.provider.headers} == {f"Bearer {KEY}"}
    assert session.rows("input_tokens", "runs", "status = 'ok'") == [[3000]] * 3


def test_a_tool_is_given_a_result_or_run_again_with_other_arguments(session):
    session.write("""
        import { createOpenAI } from "@ai-sdk/openai";
        import { generateText, jsonSchema, stepCountIs } from "ai";

        const inputSchema = jsonSchema({ type: "object" });
        const { text } = await generateText({
          model: createOpenAI().chat(model),
          prompt: "Refund mine",
          stopWhen: stepCountIs(3),
          tools: {
            lookup: { inputSchema, execute: tools.lookup },
            refund: { inputSchema, execute: tools.refund },
          },
        });
        console.log(text);
    """)
    session.start("run", "--break", "lookup", "--break", "error")
    pause = session.next_pause()
    waiting = "name, waiting_for", "spans", "status = 'waiting'"
    wait_for(lambda: session.rows(*waiting) == [["lookup", "breakpoint"]])
    pause.do("step", "result", text='"made up"')
    pause = session.next_pause()
    assert "made up" in pause.about["original"]
    pause.do("continue", "send")
    pause = session.next_pause()
    assert pause.state["replies"][0]["error"] == "RangeError: No order mine"
    pause.do("continue", "run", draft='{"order": "4"}')
    assert session.finish() == ["Done: paid for 4"]
    columns = "status, attributes ->> 'given', attributes ->> 'edit', replayed"
    assert session.rows(columns, "spans", "kind = 'tool'") == [
        ["ok", "result", None, False],
        ["ok", "run", "@@ order @@\n-mine\n+4", False],
    ]


def test_without_its_collector_a_live_run_goes_on(start_collector, session):
    session.write('await loop("Refund 7");')
    session.collector = start_collector()
    session.start("run", "--break", "1")
    pause = session.next_pause()
    pause.do("edit", draft=pause.reworded("7", "8"))
    session.collector.kill()
    assert session.finish() == ["Done: paid for 7"]
    assert session.provider.take() == [("Refund 7", size) for size in (1, 3, 5)]


class _LeavingRelay(StreamRequestHandler):
    def handle(self):
        if not self.rfile.readline().startswith(b"POST"):
            self.wfile.write(b'{"pause": true}\n')
            return
        self.rfile.read(int(parse_headers(self.rfile)["Content-Length"]))
        hold = b'{"hold": {"port": %d, "key": ""}}' % self.server.server_address[1]
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + hold)


@pytest.mark.parametrize(("mode", "served"), [("?breaks", 0), ("?breaks=live", 3)])
def test_only_a_live_run_goes_on_when_the_relay_leaves_a_pause(node, mode, served):
    (node.folder / "calls.js").write_text("""
        import { request as byHttp } from "node:http";
        import { request as byUndici } from "undici";

        const [url, method] = [`${process.env.MODEL_URL}/v1/chat/completions`, "POST"];
        const body = JSON.stringify({ messages: [{ role: "user", content: "Hello" }] });
        await fetch(url, { method, body }).then((got) => got.text(), () => {});
        await byUndici(url, { method, body }).then((got) => got.body.text(), () => {});
        byHttp(url, { method }, (got) => got.resume()).on("error", () => {}).end(body);
    """)
    with TCPServer(("127.0.0.1", 0), _LeavingRelay) as relay:
        Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{relay.server_address[1]}/{mode}"
        node.finish("calls.js", env={"_AGENTS_DEVTOOLS_RELAY": url})
        relay.shutdown()
    assert len(node.model.served) == served
