"""A Node program runs again with the model stopped, and runs no tool unasked."""

import json

import pytest

from tests.client.integrations.scripted import ANSWER
from tests.client.js.workers import CLIENT

NAMES = ("openai", "anthropic", "genai", "ai", "agents", "axios")
EACH = "; ".join(f"node agent.js {one} stream 'Weather in Nice? {one}'" for one in NAMES)


def replayed(node, *flags, status=0):
    done = node.cli("replay", *flags)
    assert done.returncode == status, done.stderr
    return done


@pytest.mark.slow
def test_each_package_replays_with_the_model_stopped(node):
    effects = node.folder / "effects"
    node.own["EFFECTS"] = str(effects)
    first = node.cli("run", "--", "sh", "-ec", EACH)
    assert first.stdout == f"{ANSWER}\n" * len(NAMES), first.stderr
    node.model.shutdown()
    node.model.server_close()
    effects.unlink()
    node.own["MODEL_URL"] = node.model.url.replace("http", "https")  # calls match on any host

    refusal = replayed(node, status=2).stderr
    assert "get_weather runs in Node, and not by the AI SDK 7" in refusal
    assert "--live-tools get_weather" in refusal
    assert not effects.exists()

    again = replayed(node, "--live-tools", "get_weather", "--strict")
    assert again.stdout == first.stdout
    assert "12 of 12 recorded calls replayed" in again.stderr
    assert effects.read_text() == "Nice\n" * len(NAMES)
    paid = node.cli("query", "select bool_and(replayed) from spans where kind = 'llm'", "last")
    assert "true" in paid.stdout.lower()


@pytest.mark.slow
def test_the_tools_of_both_frameworks_are_served(node):
    effects = node.folder / "effects"
    node.own["EFFECTS"] = str(effects)
    cases = [f"{name} {how}" for name in ("ai", "agents") for how in ("whole", "stream")]
    first = node.cli("run", "--", "sh", "-ec", "; ".join(f"node agent.js {one}" for one in cases))
    assert effects.read_text() == "Pariss\nParis\n" * 4
    effects.unlink()
    node.model.shutdown()
    node.model.server_close()

    again = replayed(node, "--strict")
    assert again.stdout == first.stdout
    assert "12 tool calls served" in again.stderr
    assert not effects.exists()
    sql = "select distinct name, error, replayed from spans where kind = 'tool' order by all"
    assert node.cli("query", sql, "last", "--format", "csv").stdout.splitlines()[1:] == [
        "ask_expert,,true",
        "get_weather,RangeError: No city Pariss,true",
        "get_weather,,true",
    ]

    # Nothing would catch the tools of this loop, so it does not get the reply that asks for one.
    agent = node.folder / "agent.js"
    agent.write_text(
        agent.read_text().replace("tools: {},", "tools: {}, telemetry: { isEnabled: false },")
    )
    stopped = replayed(node, "--", "node", "agent.js", "ai", status=1)
    assert "Stopped before the tool get_weather" in stopped.stderr
    assert not effects.exists()


def test_a_result_is_rebuilt_as_it_was_or_said_to_be_lost(node):
    said = node.run(f"""
        import assert from "node:assert";
        import {{ asData, rebuilt }} from {json.dumps(str(CLIENT / "src/node/results.cjs"))};

        const error = new RangeError("No", {{ cause: "why" }});
        for (const value of [undefined, null, 0, "", [{{ at: new Date(5) }}], error]) {{
          assert.deepStrictEqual(rebuilt(asData(value).data), value);
        }}
        const cycle = [];
        cycle.push(cycle);
        for (const value of [{{ a: new Map() }}, [NaN], 1n, cycle]) console.log(asData(value).lost);
    """)
    assert said.splitlines() == [
        "holds an object of the class Map, which is not plain data",
        "holds NaN, which is not plain data",
        "holds a bigint, which is not plain data",
        "could not be read",
    ]


@pytest.mark.slow
def test_faults_forks_and_misses(node):
    both = "node agent.js openai whole 'Weather in Nice?'; node agent.js axios whole Hello"
    assert node.cli("run", "--", "sh", "-ec", both).returncode == 0
    live = ("--live-tools", "all")

    faulty = replayed(node, *live, "--fault", "1:429", "--fault", "3:cut", status=1)
    assert faulty.stdout == f"{ANSWER}\n"
    assert "2 runs, 1 failed" in faulty.stderr
    assert len(node.model.served) == 3

    assert replayed(node, *live, "--live-from", "2").stdout == f"{ANSWER}\n" * 2
    assert len(node.model.served) == 5

    node.write("""
        import { spawnSync } from "node:child_process";
        import http from "node:http";
        import net from "node:net";

        const { hostname, port } = new URL(url);
        const image = await fetch(`${process.env.MODEL_URL}/v1/anything`, { method: "POST" });
        console.log((await post("Another")).status, image.status);
        await new Promise((done) => http.get(url, (got) => done(console.log(got.resume().statusCode))));
        await new Promise((done) => net.connect(port, hostname).on("error", (e) => done(console.log(e.code))));
        const bare = `fetch("${url}", { method: "POST", body: '${JSON.stringify(request("Child"))}' })`;
        const child = spawnSync(process.execPath, ["-e", `${bare}.then((r) => console.log(r.status))`], { env: {} });
        process.stdout.write(child.stdout);
    """)
    missed = replayed(node, "last~2", *live, "--", "node", "program.js", status=1)
    assert missed.stdout.split() == ["400", "400", "400", "ECONNREFUSED", "400"]
    assert len(node.model.served) == 5


@pytest.mark.slow
def test_a_servers_own_chat_route_stays_open_and_a_cut_is_a_broken_connection(node):
    node.write("""
        import { exec } from "node:child_process";
        import { createServer } from "node:http";
        import { promisify } from "node:util";

        const server = createServer(async (_, response) => {
          response.end(await converse("Hello").catch((error) => error.message));
        });
        await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
        const own = `http://127.0.0.1:${server.address().port}/api/chat`;
        console.log(await (await fetch(own, { method: "POST", body: "{}" })).text());
        console.log((await promisify(exec)(`curl -s -d '{}' ${own}`)).stdout);
        server.close();
    """)
    assert node.cli("run", "--", "node", "program.js").stdout == f"{ANSWER}\n" * 2
    assert replayed(node, "--fault", "2:cut").stdout == f"{ANSWER}\nterminated\n"


@pytest.mark.slow
def test_a_tool_that_left_no_sign_is_not_run_unasked(node):
    node.write("await client.chat.completions.create(request('Send it')); console.log('Sent')")
    assert node.cli("run", "--", "node", "program.js").stdout == "Sent\n"
    refused = replayed(node, status=2)
    assert refused.stdout == ""
    assert "--live-tools send_email" in refused.stderr


def test_no_call_goes_out_once_the_relay_has_gone(node):
    gone = {"_AGENTS_DEVTOOLS_RELAY": "http://127.0.0.1:1/gone"}
    said = node.run("""
        import axios from "axios";
        import { request as undici } from "undici";

        await post("Hello").catch((error) => console.log(error.cause.message));
        await axios.post(url, request("Hello")).catch((error) => console.log(error.message));
        const body = JSON.stringify(request("Hello"));
        await undici(url, { method: "POST", body }).catch((error) => console.log(error.message));
    """, env=gone)  # fmt: skip
    assert said.count("agents-devtools: The collector of this re-run does not answer") == 2
    assert "cannot answer a model call over undici" in said
    assert node.model.served == []
