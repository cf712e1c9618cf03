"""The hook reaches every Node of a command, and `run` says why when it does not."""

import json
import os
import sys

import pytest

from agents_devtools_collector.launch.advice import why_nothing

pytestmark = pytest.mark.slow

PYTHON = """
import json, os, subprocess, sys, urllib.request
body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "python"}]}).encode()
urllib.request.urlopen(os.environ["MODEL_URL"] + "/v1/chat/completions", body).read()
subprocess.run(["node", "say.js", "under python"], env=os.environ | {"NODE_OPTIONS": ""})
"""


def test_behind_npm_and_tsx_and_in_children_and_beside_python(node):
    node.write("await (await post(process.argv[2] + (globalThis.own ?? ''))).json()", "say.js")
    (node.folder / "own.cjs").write_text("globalThis.own = ', with its own options'")
    (node.folder / "ask.py").write_text(PYTHON)
    (node.folder / "main.ts").write_text(f"""
        import {{ execFileSync, fork }} from "node:child_process";
        import {{ once }} from "node:events";
        import {{ Worker }} from "node:worker_threads";

        interface Job {{
          text: string;
        }}
        const job: Job = {{ text: "tsx" }};
        const body = JSON.stringify({{ model: "m", messages: [{{ role: "user", content: job.text }}] }});
        await (await fetch(`${{process.env.MODEL_URL}}/v1/chat/completions`, {{ method: "POST", body }})).json();
        await once(new Worker("./say.js", {{ argv: ["thread"] }}), "exit");
        const env = {{ ...process.env, NODE_OPTIONS: "", PYTHONPATH: "." }};
        await once(fork("say.js", ["fork"], {{ env, execArgv: [] }}), "exit");
        execFileSync({json.dumps(sys.executable)}, ["ask.py"], {{ env }});
    """)
    script = "tsx main.ts && NODE_OPTIONS='-r ./own.cjs' node say.js script"
    (node.folder / "package.json").write_text(
        json.dumps({"type": "module", "scripts": {"go": script}})
    )
    node.finish("npm", "run", "--silent", "go")
    prompts = ["tsx", "thread", "fork", "python", "under python", "script, with its own options"]
    assert node.runs("input") == [[prompt] for prompt in prompts]
    assert node.spans("location")[0] == [node.line_of("await fetch", "main.ts")]


def test_run_keeps_the_users_options_and_hears_how_node_ended(node):
    (node.folder / "own.cjs").write_text("console.log('own')")
    node.write("await converse('Weather in Nice?', () => new Promise(() => {}))")
    done = node.cli("run", "--", "node", "program.js", env={"NODE_OPTIONS": "-r ./own.cjs"})
    assert (done.returncode, done.stdout) == (13, "own\n")
    assert "1 run, 1 failed" in done.stderr
    assert "The program exited with status 13" in done.stderr


def test_a_node_that_cannot_load_the_hook_runs_unwatched_and_leaves_word(node):
    older = node.folder / "older.cjs"
    older.write_text("Object.defineProperty(process.versions, 'node', { value: '18.20.0' })")
    preload = node.launch.environment(node.collector_address, [])["NODE_OPTIONS"]
    env = {"NODE_OPTIONS": f"--require {older} {preload}"}
    assert node.run("await converse('Hello'); console.log('Done')", env=env) == "Done\n"
    assert node.runs("status") == []
    said = node.launch.take_notes()["unhooked"]
    assert said.startswith("Node 18.20.0 at ")
    assert said.endswith("was not watched. It needs Node 20 or later.")


def test_a_confined_node_is_left_alone(node):
    assert "NODE_OPTIONS" not in os.environ
    confined = ["node", "--permission"]
    assert "NODE_OPTIONS" not in node.launch.environment(node.collector_address, confined)
    said = node.run("""
        import { execFileSync } from "node:child_process";

        const flag = parseInt(process.versions.node) < 22 ? "--experimental-permission" : "--permission";
        process.stdout.write(execFileSync(process.execPath, [flag, "--no-warnings", "-p", "6 * 7"]));
    """)
    assert said == "42\n"
    assert "--permission" in node.launch.take_notes()["unhooked"]


def test_another_programs_flag_of_that_name_confines_nothing(node):
    assert "NODE_OPTIONS" in node.launch.environment(
        node.collector_address, ["python", "--permission"]
    )
    said = node.run("""
        import { execFileSync } from "node:child_process";

        process.stdout.write(execFileSync("sh", ["-c", "echo $NODE_OPTIONS", "--permission"]));
    """)
    assert "preload.cjs" in said
    assert "unhooked" not in node.launch.take_notes()


@pytest.mark.parametrize(
    ("command", "notes", "advice"),
    [
        ("node agent.js", ["node"], "Node loaded the hook, but made no model call"),
        ("sh -c 'NODE_OPTIONS= node a.js'", [], "must keep its value"),
        ("npx wrangler dev", ["node"], "observability = devtools()"),
        ("bun agent.ts", [], "Bun and Deno do not load the hook, so add --tap"),
        ("go run .", [], "For a program in another language, add --tap"),
        ("codex", ["node", "tapped"], "No call came through the tap"),
        ("docker run agent python a.py", [], "does not reach into a container"),
        ("/usr/bin/python3.12 -I a.py", [], "No Python loaded the hook"),
    ],
)
def test_the_advice_fits_what_was_run(command, notes, advice):
    assert advice in why_nothing(command.split(), dict.fromkeys(notes, ""))
