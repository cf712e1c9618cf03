"""A program does the same with the hook as without it, whatever the collector does."""

import gzip
import json
import socket

import pytest

from tests.client.integrations.scripted import ANSWER
from tests.support import free_port

OBSERVE = """
    import http from "node:http";
    import { inspect } from "node:util";

    const say = (...facts) => console.log(JSON.stringify(facts));
    const failure = (promise) => promise.then(() => "no failure", (e) => `${e.name}: ${e.message}`);
    const length = (text) => text.replace(/\\d/g, "").length;

    let response = await post("Hello");
    const { url: at, type, redirected, status, bodyUsed } = response;
    say(at, type, redirected, status, bodyUsed, response.constructor === Response, fetch.name, fetch.length);
    say(Object.keys(response), response.body === response.body, response.body.locked);
    say(await failure((async () => response.headers.set("a", "b"))()));
    const copy = response.clone();
    say(copy.url, length(await copy.text()), (await response.json()).choices, response.bodyUsed);
    say(await failure(response.text()), await failure((async () => response.clone())()));

    response = await post("Hello");
    say(length(await response.text()), response.bodyUsed, response.body.locked, await failure(response.json()));

    const own = (await post("Hello", { stream: true })).body.getReader({ mode: "byob" });
    let read = "";
    for (let next; !(next = await own.read(new Uint8Array(7))).done; ) read += Buffer.from(next.value).toString("latin1");
    say(length(read));

    const stop = new AbortController();
    const reader = (await post("Pause", { stream: true }, { signal: stop.signal })).body.getReader();
    await reader.read();
    stop.abort();
    say(await failure(reader.closed));
    say(await failure(post("Hang", {}, { signal: AbortSignal.timeout(200) })));
    await (await post("Pause", { stream: true })).body.cancel();
    say(await failure((await post("Drop", { stream: true })).text()));
    say(await failure(fetch("no address")), await failure(fetch()));
    say(inspect(Promise.resolve(1)), process.listenerCount("exit"), Object.keys(globalThis));

    for (const text of ["Hello", "Drop", "Pause"]) {
      const body = JSON.stringify(request(text, { stream: true }));
      const asked = http.request(url, { method: "POST", headers: { "content-length": body.length } });
      asked.write(body.slice(0, 9));
      asked.end(Buffer.from(body.slice(9)));
      const got = await new Promise((resolve) => asked.on("response", resolve));
      if (text === "Pause") got.destroy();
      else say(got.readableFlowing, await failure(got.toArray()));
      await new Promise((resolve) => (got.closed ? resolve() : got.on("close", resolve)));
    }
"""


def test_responses_aborts_and_errors_are_the_same(node):
    program = node.write(OBSERVE)
    assert node.finish(program) == node.finish(program, is_hooked=False)
    statuses = ["ok"] * 3 + ["cancelled", "error", "cancelled", "error", "ok", "error", "cancelled"]
    assert [status for [status] in node.spans("status", "kind = 'llm'")] == statuses


def test_a_compressed_reply_over_node_http_is_read_and_its_key_is_not_kept(node):
    key = node.own["OPENAI_API_KEY"]
    choices = [{"message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}]
    for status, reply in ((200, {"choices": choices}), (401, {"error": {"message": f"Bad {key}"}})):
        headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
        node.model.canned.append((status, headers, [gzip.compress(json.dumps(reply).encode())]))
    node.run("""
        import axios from "axios";

        const headers = { authorization: `Bearer ${process.env.OPENAI_API_KEY}` };
        for (const text of ["One", "Two"]) {
          await axios.post(url, request(text), { headers, validateStatus: null });
        }
    """)
    assert node.spans("output ->> 'content', error") == [
        [ANSWER, None],
        [None, "HTTP 401: Bad [redacted]"],
    ]


def test_other_requests_are_not_stored(node):
    node.model.reply({"id": 1})
    node.run("""
        const body = JSON.stringify({ content: "For the team only" });
        await (await fetch(`${process.env.MODEL_URL}/channels/7/messages`, { method: "POST", body })).text();
    """)
    ours = f"select count(*) from events where starts_with(sender, '{node.launch.id}')"
    assert node.collector.column(ours) == [0]


@pytest.mark.parametrize("is_hung", [False, True])
def test_the_program_ends_although_the_collector_is_gone_or_hung(node, is_hung):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1] if is_hung else free_port()
        said = node.run("console.log(await converse('Hello'))", url=f"http://127.0.0.1:{port}")
    assert said == f"{ANSWER}\n"


def test_a_long_history_arrives_whole(node):
    node.run("await (await post('é'.repeat(6_000_000) + '\\ud800')).json(); process.exit()")
    assert node.spans("status, length(input ->> '$[0].content')") == [["ok", 6_000_001]]
