"""`agents-devtools replay`: which session it takes, and which command it may run."""

import json
import os
import shutil
import sys
import venv

import pytest

from agents_devtools_collector.history.replayable import survey
from agents_devtools_collector.history.sessions import sessions
from tests.client.integrations.scripted import ScriptedModel
from tests.kept import History
from tests.support import cli, span

AGENT = """
import json, os, sys, urllib.request
print(json.dumps([sys.prefix, os.getcwd(), sys.argv[2:]]))
text = os.environ.get("ASK", "Hello")
body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
urllib.request.urlopen(sys.argv[1] + "/v1/chat/completions", body).read()
raise KeyError("order")
"""
ODD = ["", "two words", "--", "it's $(true)\n☔", "long " * 400, ""]


@pytest.fixture
def history(tmp_path, monkeypatch):
    return History(tmp_path, monkeypatch)


def call(name, **fields):
    return span(name, kind="llm", request={"model": "m"}, **fields)


@pytest.mark.slow
def test_one_word_repeats_the_command_from_a_shell_without_its_venv(history, collector, tmp_path):
    venv.create(own := tmp_path / "venv", symlinks=True)
    (history.project / "agent.py").write_text(AGENT)
    shell = os.environ | {"AGENTS_DEVTOOLS_URL": collector.url}
    activated = shell | {"PATH": f"{own / 'bin'}{os.pathsep}{shell['PATH']}"}
    with ScriptedModel() as model:
        first = cli("run", "--", "python", "agent.py", model.url, *ODD, env=activated)
        model.shutdown()
    assert json.loads(first.stdout) == [str(own), str(history.project), ODD]
    assert first.stderr.endswith("Next: agents-devtools replay\n")
    [source] = sessions(None)
    [sender] = collector.column("select sender from spans where kind = 'llm'")
    for_the_page = collector.get(f"/api/replay-source?sender={sender}")
    assert for_the_page == {"files": [source.id], "has_command": True}

    typed = "--", sys.executable, "project/agent.py", model.url
    missed = cli("replay", *typed, env=shell | {"ASK": "Other"}, cwd=tmp_path)
    assert json.loads(missed.stdout)[1] == str(tmp_path.resolve())
    assert survey(sessions(None)[0]).why_not == "it is a replay that missed"

    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "last").write_text("")
    again = cli("replay", "--strict", env=shell, cwd=elsewhere)
    assert again.stdout == first.stdout, again.stderr
    newest, passed_over, _ = sessions(None)
    for words in (
        f"Passing over {passed_over.id} (it is a replay that missed)",
        f"Taking the session {source.id}",
        f"Running in {history.project}: python agent.py",
        "1 of 1 recorded call",
        f"Next: agents-devtools diff {source.id} {newest.id}",
    ):
        assert words in again.stderr
    assert survey(newest).why_not == "it is itself a replay"

    shutil.rmtree(own)
    assert f"{own}/bin/python has gone" in cli("replay", env=shell).stderr


def test_a_fork_counts_only_if_it_went_to_its_end(history):
    fork = [call("a", replayed=True), call("b")]
    for events, status, why in (
        (fork, 1, None),
        (fork, -2, "it is a fork that was stopped"),
        ([call("a", replayed=True), call("b", status="error")], 1, "it is itself a replay"),
        ([span("a", kind="llm")], 0, "it has no model call"),
    ):
        assert survey(history.keep(events, exit_status=status)).why_not == why


def test_only_an_exact_command_of_the_users_own_history_is_run(history):
    touch = "touch", "ran"
    plain = history.keep([call("a")], touch)
    shutil.copy(plain.path, plain.path.name)
    shutil.copy(plain.path, "last")
    plain.listing.chmod(0o666)
    for arguments, advice in (
        (["last"], "last is a file"),
        ([plain.path.name], f"replay {plain.path.name} -- COMMAND"),
        ([plain.id], "is not yours alone"),
        ([history.keep([call("a")], touch, is_command_altered=True).id], "as by redaction"),
        ([history.keep([call("a")], ()).id], "was not kept"),
        ([history.keep([call("a")], touch, kind="tap").id], "agents-devtools tap --replay"),
        (["python", "agent.py"], "put `--` before a command"),
    ):
        done = cli("replay", *arguments)
        assert (done.returncode, advice in done.stderr) == (2, True), done.stderr
    assert not (history.project / "ran").exists()
