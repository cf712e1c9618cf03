"""`--live-from SPAN_ID` and `--run`, with real programs and a model that never repeats itself."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import cli

pytestmark = pytest.mark.slow

BATCH = """
import json, os, sys, urllib.request
from concurrent.futures import ThreadPoolExecutor

def ask(messages, **more):
    body = json.dumps({"model": os.environ.get("NAME", "m"), "messages": messages, **more})
    url = os.environ["MODEL"] + "/v1/chat/completions"
    return json.load(urllib.request.urlopen(url, body.encode()))["choices"][0]["message"]

def research(topic):
    return ask([{"role": "system", "content": "You dig."}, {"role": "user", "content": topic}])

def turn(history, text):
    history.append({"role": "user", "content": text})
    while True:
        history.append(said := ask(history, tools=[{"function": {"name": "research"}}]))
        if not said.get("tool_calls"):
            return said["content"]
        [call] = said["tool_calls"]
        found = research(**json.loads(call["function"]["arguments"]))["content"]
        history.append({"role": "tool", "tool_call_id": call["id"], "content": found})

def job(text):
    history = [{"role": "system", "content": f"You work in {os.getcwd()}."}]
    if os.path.exists("stored.json"):
        history += json.load(open("stored.json"))
    else:
        turn(history, text)
        json.dump(history[1:], open(f"{text}.json", "w"))
    return turn(history, "And then?")

with ThreadPoolExecutor(int(sys.argv[1])) as pool:
    answers = list(pool.map(job, sys.argv[2:]))
if len(answers) > 1:
    try:
        ask([{"role": "user", "content": f"Sum these up: {answers}"}])
    except OSError as error:
        print(json.load(error)["error"]["message"])
"""
CALLS = "select span_id, run_id from spans where kind = 'llm' order by first_seq"


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append(last := body["messages"][-1])
        word = os.urandom(8).hex()
        said = {"role": "assistant", "content": f"Answer {word}"}
        if body.get("tools") and last["role"] == "user" and last["content"] != "And then?":
            function = {"name": "research", "arguments": json.dumps({"topic": word})}
            said = {"role": "assistant", "tool_calls": [{"id": word, "function": function}]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": said}]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def launch(tmp_path):
    def launch(flags, *arguments, folder=tmp_path, **variables):
        (folder / "batch.py").write_text(BATCH)
        env = os.environ | variables | {"MODEL": f"http://127.0.0.1:{server.server_port}"}
        server.asked = []
        command = ("--", sys.executable, "batch.py", *arguments)
        done = cli("run", "--exit", "-p", 0, "--ui-port", 0, *flags, *command, env=env, cwd=folder)
        done.asked = server.asked
        return done

    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield launch
        server.shutdown()


def test_a_fork_sends_one_of_equal_jobs_live_and_so_does_a_fork_of_that(launch, tmp_path, load):
    first, second = tmp_path / "first.ndjson", tmp_path / "second.ndjson"
    jobs = ["Same"] * 3
    launch(["--record", first], 1, *jobs)
    span = load(first).rows(CALLS)[4][0]  # each job has four calls
    flags = ["--live-tools", "all", "--live-from"]
    done = launch(["--replay", first, "--record", second, *flags, span], 3, *jobs, NAME="new")
    assert "in the place of 4 recorded calls" in done.stderr
    assert "8 of 13 recorded calls replayed, 4 live, 1 missed." in done.stderr, done.stderr
    assert (done.returncode, len(done.asked)) == (1, 4)
    assert "such as a summary" in done.stdout
    assert done.stdout.count("\n") == 1

    (both := tmp_path / "both.ndjson").write_bytes(first.read_bytes() + second.read_bytes())
    live = "select span_id from spans where kind = 'llm' and not replayed order by first_seq"
    span = load(second).rows(live)[2][0]
    done = launch(["--replay", both, *flags, span, "--on-miss", "live"], 1, *jobs)
    assert "10 of 12 recorded calls replayed, 3 live." in done.stderr, done.stderr
    assert [one["role"] for one in done.asked].count("tool") == 1


def test_a_later_turn_is_exported_alone_and_replays_in_another_folder(launch, tmp_path, load):
    (ours := tmp_path / "ours").mkdir()
    (theirs := tmp_path / "theirs").mkdir()
    whole, part, calls = (tmp_path / one for one in ("all.ndjson", "one.ndjson", "one.json"))
    launch(["--record", whole], 1, "Apples", "Pears", "Plums", folder=ours)
    data = load(whole)
    run = data.rows(CALLS)[7][1]
    cli("export", whole, "--run", run, "-o", part, cwd=ours)
    cli("export", whole, "--run", run, "--format", "calls", "-o", calls, cwd=ours)
    row = f"from runs where run_id = '{run}'"
    assert load(part).rows(row) == data.rows(row)
    assert b"Apples" not in part.read_bytes().replace(b"batch.py 1 Apples", b"")

    flags = ["--strict", "--live-tools", "all", "--replay"]
    done = launch([*flags, part], 1, "Pears", "Plums", folder=theirs)
    assert "4 of 4 recorded calls replayed, 1 missed." in done.stderr, done.stderr
    assert f"only run {run} is replayed, and this looks like another job" in done.stderr
    (theirs / "Pears.json").rename(theirs / "stored.json")
    done = launch([*flags, calls], 1, "Pears", folder=theirs)
    assert (done.returncode, done.asked) == (0, []), done.stderr
    assert "1 of 1 recorded calls replayed." in done.stderr
    assert "never asked" not in done.stderr
