"""The fixture, in pytest sessions of a user's."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support import PYTEST, ROOT, free_port

USERS_TESTS = """
import subprocess, sys
import pytest
from agents_devtools import devtools

observability = devtools()  # made at import, before any fixture
observability.emit("before:any:test")

def answer(*tools):
    with observability.span("answer", kind="agent", input="Hi"):
        for name in tools:
            with observability.span(name, kind="tool", input={"q": 1}):
                pass

def test_healthy(agent_trace):
    answer("search", "sql", "card")
    agent_trace.assert_no_findings()
    agent_trace.assert_tools_called("search", "sql", "card")
    agent_trace.assert_tools_called("search", "card", exactly=False)
    for names, exactly in ((["search", "card"], True), (["card", "search"], False)):
        with pytest.raises(AssertionError, match="but the agent called"):
            agent_trace.assert_tools_called(*names, exactly=exactly)
    assert [run["input"] for run in agent_trace.runs] == ["Hi"]
    assert agent_trace.sql("select count(*) as n from events") == [{"n": 8}]

def test_child_process(agent_trace):
    child = "from agents_devtools import devtools; h = devtools(); h.emit('child'); h.flush(60)"
    subprocess.run([sys.executable, "-c", child], check=True)
    assert agent_trace.sql("select type from events") == [{"type": "child"}]

def test_silent(agent_trace):
    agent_trace.assert_tools_called()

def test_only_a_note(agent_trace):
    devtools(integrations=["misspelt"])
    observability.emit("log", {"message": "starting"})
    for assertion in (agent_trace.assert_no_findings, agent_trace.assert_tools_called):
        with pytest.raises(pytest.fail.Exception, match="No agent activity"):
            assertion()

def test_loops(agent_trace):
    answer(*["search"] * 4)
    assert agent_trace.assert_finding("tool-loop")["occurrences"] == 1
    agent_trace.assert_no_findings(ignore=["tool-loop"])
    agent_trace.assert_no_findings(severity="error")
    agent_trace.assert_no_findings()
"""


def run_pytest(folder, source, *flags):
    (folder / "test_agent.py").write_text(source)
    # Nothing listens there, as on a machine where no collector runs.
    env = os.environ | {"AGENTS_DEVTOOLS_URL": f"http://127.0.0.1:{free_port()}"}
    command = [*PYTEST, "--basetemp", folder / "temp", *flags]
    options = {"capture_output": True, "text": True, "timeout": 300, "check": False}
    return subprocess.run(command, cwd=folder, env=env, **options).stdout


@pytest.mark.slow
def test_each_test_sees_its_own_events_and_a_failure_tells_its_story(tmp_path, load):
    out = run_pytest(tmp_path, USERS_TESTS, "-n", "2")
    assert "2 failed, 3 passed" in out, out
    assert "No events were captured" in out
    assert "AssertionError: 1 warning:" in out
    agent = r'agent answer \(ok.*\n  · input: "Hi"\n  · location: .*test_agent.py:10\n'
    assert re.search(agent + r'  tool search \(ok.*\n    · input: {"q":1}', out)
    kept = [load(Path(path)) for path in re.findall(r"agents-devtools open (\S+)", out)]
    assert sorted(data.index.events for data in kept) == [0, 10]


A_LOOP = """
import httpx, pytest
from agents_devtools import devtools
from tests.client.integrations.scripted import ScriptedModel

observability, model = devtools(), ScriptedModel()
messages = [{"role": "user", "content": "Send it"}]

def ask(messages):
    body = {"model": "m", "messages": messages}
    return httpx.post(model.url + "/v1/chat/completions", json=body).json()["choices"][0]["message"]

def test_seen(agent_trace):
    reply = ask(messages)
    with pytest.raises(pytest.fail.Exception, match=r"asked for ..send_email.., and no later"):
        agent_trace.assert_tools_called()
    ask([*messages, reply, {"role": "tool", "content": "sent"}])
    agent_trace.assert_tools_called("send_email")
    agent_trace.assert_no_findings()

def test_hidden(agent_trace):
    devtools(capture_content=False)
    ask([*messages, ask(messages), {"role": "tool", "content": "sent"}])
    with pytest.raises(pytest.fail.Exception, match="capture_content=False"):
        agent_trace.assert_tools_called()
"""


def test_the_tools_of_a_loop_are_seen_or_the_test_fails(tmp_path):
    out = run_pytest(tmp_path, A_LOOP, "-o", f"pythonpath={ROOT}")
    assert "2 passed" in out, out


def test_a_session_that_does_not_use_it_imports_nothing_else(tmp_path):
    source = """
import sys
def test_modules():
    heavy = ("agents_devtools", "duckdb", "msgspec")
    ours = [f"agents_devtools_collector{rest}" for rest in ("", ".testing", ".testing.plugin")]
    assert sorted(name for name in sys.modules if name.startswith(heavy)) == ours
"""
    assert "1 passed" in run_pytest(tmp_path, source)
