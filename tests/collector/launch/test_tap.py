"""`run --tap`: the calls of a program without the hook. Every server here is our own."""

import json
import os
import shutil
import socket
import sys
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from agents_devtools_collector.history.sessions import sessions
from agents_devtools_collector.launch.tap_addresses import TapAddresses
from agents_devtools_protocol.offline.providers import is_address_name
from agents_devtools_protocol.replaced import own_values, replacing
from tests.client.integrations.scripted import ANSWER, ScriptedModel
from tests.collector.replay.test_offline import Server
from tests.kept import History
from tests.support import cli, free_port

needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="No curl")

NICE = {"role": "user", "content": "Weather in Nice?"}
CALL = {"id": "call1", "function": {"name": "get_weather", "arguments": '{"city": "Nice"}'}}
ANSWERED = [
    NICE,
    {"role": "assistant", "tool_calls": [CALL | {"type": "function"}]},
    {"role": "tool", "tool_call_id": "call1", "content": "Sun"},
]


def curl(*messages, base="$OPENAI_BASE_URL"):
    messages = [{"role": "user", "content": m} if isinstance(m, str) else m for m in messages]
    body = json.dumps({"model": "m", "messages": messages})
    return f"curl -s \"{base}/chat/completions\" -d '{body}'"


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model
        model.release.set()
        model.shutdown()


@pytest.fixture
def shell(model, tmp_path, monkeypatch):
    """Whatever the machine has set, no address leads anywhere but to the scripted model."""
    History(tmp_path, monkeypatch)
    kept = {
        name: value
        for name, value in os.environ.items()
        if not (is_address_name(name) or name.lower().endswith("_proxy"))
    }
    return kept | {"OPENAI_BASE_URL": f"{model.url}/v1", "OLLAMA_HOST": model.url}


@pytest.mark.slow
@needs_curl
def test_its_calls_are_the_commands_own_and_are_replayed_without_the_flag(shell, model, collector):
    shell |= {"AGENTS_DEVTOOLS_URL": collector.url}
    script = f"{curl(NICE)} && {curl(*ANSWERED)} && exit 3"
    first = cli("run", "--tap", "--", "sh", "-c", script, env=shell)
    assert (first.returncode, len(model.served)) == (3, 2), first.stderr
    assert "1 run, 1 failed, 246 tokens" in first.stderr
    assert "The program exited with status 3" in first.stderr
    assert collector.column("select name from spans where kind = 'tool'") == ["get_weather"]
    [session] = sessions(None)
    assert session.path.read_text().count('"kind":"llm"') >= 2

    refused = cli("replay", env=shell)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "--live-tools get_weather" in refused.stderr

    again = cli("replay", "--live-tools", "all", env=shell)
    assert json.dumps(ANSWER, ensure_ascii=False) in again.stdout.replace("\\u2614", "☔")
    assert "2 of 2 recorded calls replayed." in again.stderr

    around = curl("Other", base=f"{model.url}/v1")
    script = f"{curl('Other')}; {around}; curl -s $OPENAI_BASE_URL/images/generations -d x"
    missed = cli("replay", session.id, "--live-tools", "all", "--", "sh", "-c", script, env=shell)
    assert (missed.returncode, "3 missed" in missed.stderr) == (1, True), missed.stderr
    assert len(model.served) == 2

    flags = "--live-tools", "all", "--live-from", 2, "--fault", "1:429"
    script = f"{curl(NICE)}; {curl(*ANSWERED)}"
    fork = cli("replay", session.id, *flags, "--", "sh", "-c", script, env=shell)
    assert (len(model.served), "rate_limit" in fork.stdout) == (3, True), fork.stderr


@pytest.mark.slow
@needs_curl
def test_proxies_an_open_call_and_a_last_request_for_a_tool(shell, model, tmp_path):
    with Server() as proxy:
        shell |= {"http_proxy": proxy.url, "GROQ_BASE_URL": "http://gateway.invalid/team"}
        hung = f"{curl('Hang')} > /dev/null 2>&1 &"
        has_begun = """until grep -q Hang "$0"; do sleep 0.05; done"""
        script = f"{curl(NICE)}; {curl('Hi', base='$GROQ_BASE_URL')}; {hung} {has_begun}"
        flags = "--tap", "-p", 0, "--ui-port", 0, "--record", (record := tmp_path / "r.ndjson")
        done = cli("run", *flags, "--", "sh", "-c", script, record, env=shell)
        proxy.shutdown()
    assert proxy.paths == ["http://gateway.invalid/team/chat/completions"], done.stderr
    listed = [line.split()[0] for line in done.stderr.splitlines() if '  "' in line]
    assert sorted(listed) == ["cancelled", "ok", "unanswered"], done.stderr


@needs_curl
def test_no_call_is_recorded_twice(shell, model, collector, tmp_path):
    source = f"""if True:
        import json, os, subprocess, sys, urllib.request
        url = os.environ["OPENAI_BASE_URL"]
        print(url, os.environ.get("ANTHROPIC_BASE_URL"), os.environ.get("no_proxy"), flush=True)
        body = {{"model": "m", "messages": [{{"role": "user", "content": "Python"}}]}}
        urllib.request.urlopen(url + "/chat/completions", json.dumps(body).encode()).read()
        os.system({curl("Child")!r})
        inner = [sys.executable, "-m", "agents_devtools_collector", "run", "--tap", "--"]
        subprocess.run([*inner, "sh", "-c", {curl("Nested")!r}])
        subprocess.run({curl("Moved")!r}, shell=True, env=os.environ | {{"OPENAI_BASE_URL": url + "/v2"}})
        subprocess.run("/usr/bin/env", env={{"A": "1"}})"""  # noqa: E501
    shell |= {"AGENTS_DEVTOOLS_URL": collector.url}
    done = cli("run", "--tap", "--", sys.executable, "-c", source, env=shell)
    assert done.stdout.startswith(f"{model.url}/v1 None None\n"), done.stderr
    assert done.stdout.endswith("}A=1\n")
    assert len(model.served) == 4
    calls = "select input ->> '$[0].content', instance like 'tap/%' from spans where kind = 'llm'"
    assert sorted(collector.rows(calls)) == [["Child", True], ["Nested", True], ["Python", False]]


@pytest.mark.slow
@needs_curl
def test_a_reply_whose_tool_was_to_be_served_does_not_pass_the_tap(shell, model, collector):
    source = f"""if True:
        import json, os, urllib.request
        def get_weather(city): return "Sun"
        def ask(messages):
            body = json.dumps({{"model": "m", "messages": messages}}).encode()
            urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
        ask([{NICE}]), get_weather("Nice"), ask({ANSWERED})"""
    shell |= {"AGENTS_DEVTOOLS_URL": collector.url}
    cli("run", "--", sys.executable, "-c", source, env=shell)
    done = cli("replay", "--tap", "--", "sh", "-c", curl(NICE), env=shell)
    assert (done.returncode, len(model.served), "tool_calls" in done.stdout) == (1, 2, False)
    assert "Stopped before the reply that asks for get_weather" in done.stdout, done.stderr


@pytest.fixture
def tapped(tmp_path, monkeypatch):
    """Nothing is served or sent."""
    monkeypatch.chdir(tmp_path)

    def tapped(is_offline=False, **given):
        given = {"OLLAMA_HOST": f"127.0.0.1:{free_port()}"} | given
        with closing(TapAddresses(given, is_offline)) as taps:
            servers = {one.getsockname()[1]: name for name, one in taps.listeners.items()}
            leads = {name: (servers[urlsplit(url).port], url) for name, url in taps.urls.items()}
            return leads, taps

    return tapped


def test_an_address_changes_only_in_its_server(tapped):
    leads, taps = tapped(
        AZURE_OPENAI_ENDPOINT="https://me:pw@gateway.invalid:8443/a/b?key=1",
        ANTHROPIC_BASE_URL=" ",
        GROQ_BASE_URL="https://[",
        AWS_ENDPOINT_URL_BEDROCK_RUNTIME="https://bedrock.invalid",
        NO_PROXY="corp.invalid",
    )
    server, url = leads["AZURE_OPENAI_ENDPOINT"]
    assert server == "https://gateway.invalid:8443"
    assert url == f"http://me:pw@127.0.0.1:{urlsplit(url).port}/a/b?key=1"
    assert leads["ANTHROPIC_BASE_URL"][0] == "https://api.anthropic.com"
    assert leads["OPENAI_BASE_URL"][1].endswith("/v1")
    assert taps.variables["no_proxy"] == "corp.invalid,127.0.0.1"
    for name in ("GROQ_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "OLLAMA_HOST"):
        assert name not in leads
        assert f"{name} is not tapped" in taps.opening()


def test_a_gateway_under_another_name_or_in_a_file_is_not_hidden(tapped, tmp_path, monkeypatch):
    leads, _ = tapped(OPENAI_API_BASE="https://gateway.invalid/v1")
    assert (leads["OPENAI_API_BASE"][0], leads.get("OPENAI_BASE_URL")) == (
        "https://gateway.invalid",
        None,
    )
    (tmp_path / ".env").write_text("export OPENAI_BASE_URL='https://a.invalid'\nGROQ_BASE_URL=\n")
    (tmp_path / ".env.example").write_text("ANTHROPIC_BASE_URL=https://b.invalid\n")
    (tmp_path / "below").mkdir()
    monkeypatch.chdir("below")
    leads, taps = tapped()
    assert {name.partition("_")[0] for name in leads} == {"ANTHROPIC", "GOOGLE", "GROQ", "CEREBRAS"}
    assert f"OPENAI_BASE_URL is not tapped: {tmp_path.resolve() / '.env'} sets it" in taps.opening()
    assert "OPENAI_BASE_URL" in tapped(is_offline=True)[0]


@pytest.mark.parametrize("form", [":{}", "0.0.0.0:{}", "http://127.0.0.1:{}"])
def test_ollama_is_tapped_if_it_is_running(tapped, form):
    with socket.create_server(("127.0.0.1", 0)) as ollama:
        port = ollama.getsockname()[1]
        leads, _ = tapped(OLLAMA_HOST=form.format(port))
    assert leads["OLLAMA_HOST"][0] == f"http://127.0.0.1:{port}"


def test_replacing_twice_keeps_the_programs_own_values():
    given = {"A": "own", "B": "own \udcff"}
    given |= replacing({"A": "outer", "B": "outer", "C": "outer", "D": "outer"}, given)
    given |= replacing({"A": "inner"}, given) | {"D": "changed"}
    assert own_values(given) == {"A": "own", "B": "own \udcff", "D": "changed"}
