"""What `run` and the collector leave in the history."""

import json
import os
import resource
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from agents_devtools_collector.history.retention import delete
from agents_devtools_collector.history.sessions import in_use, sessions
from tests.client.integrations.scripted import ScriptedModel
from tests.support import COMMAND, cli, event, free_port, span, wait_for

SECRET = "sk-proj-" + "Zq8vT3mKp1Lw" * 4
# It prints a line once its first run is acknowledged and a second is open.
AGENT = """
import sys
from agents_devtools import devtools
hook = devtools()
with hook.span(sys.argv[1], kind="agent", input="Hello " * 500):
    pass
with hook.span(sys.argv[1], kind="agent", input="Hello " * 500):
    hook.flush()
    print("waiting", flush=True)
    if sys.stdin.readline() == "fail\\n":
        raise KeyError("order")
"""
# As programs in other languages would send, with no launch in a sender's id.
FOREIGN = """
import json, os, sys, urllib.request
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as Grpc
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as Http
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
url, direct = os.environ["AGENTS_DEVTOOLS_URL"], (("grpc.enable_http_proxy", 0),)
for name, exporter in (
    ("http", Http(url + "/v1/traces", timeout=60)),
    ("grpc", Grpc(sys.argv[1], channel_options=direct, timeout=60)),
):
    (provider := TracerProvider()).add_span_processor(SimpleSpanProcessor(exporter))
    provider.get_tracer("test").start_span(name).end()
event = {"type": "plain", "agent": "a", "name": "b", "payload": {}, "timestamp": 1}
batch = {"v": 1, "sender": "node", "first": 0, "events": [{"event": event}]}
urllib.request.urlopen(url + "/ingest", json.dumps(batch).encode())
"""
ASK = """
import json, sys, urllib.request
body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hello"}]}).encode()
urllib.request.urlopen(sys.argv[1] + "/v1/chat/completions", body).read()
"""
OWN = "--port", 0, "--ui-port", 0


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTS_DEVTOOLS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("AGENTS_DEVTOOLS_URL", f"http://127.0.0.1:{free_port()}")
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "home"


@pytest.fixture
def start():
    started = []

    def start(*flags, name="job", more=(), waits=True):
        program = sys.executable, "-c", AGENT, name, *more
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [*COMMAND, "run", *map(str, flags), "--", *program]
        started.append(process := subprocess.Popen(command, text=True, **pipes))
        assert not waits or process.stdout.readline() == "waiting\n"
        return process

    yield start
    for process in started:
        process.kill()


def finish(process, line="\n", status=0):
    said = process.communicate(line, timeout=240)[1]
    assert process.returncode == status, said
    return said


def kept():
    return sessions(None)[::-1]


def lines(session):
    return [one for one in map(json.loads, session.path.read_text().splitlines()) if "seq" in one]


def types(session):
    return [one["event"]["type"] for one in lines(session)]


def losses(session):
    return json.loads(cli("query", "from losses", session.path, "--format", "json").stdout)


def test_a_run_is_kept_redacted_and_for_its_owner_alone(start, home, load):
    git = "git", "-c", "user.name=a", "-c", "user.email=a@example.com"
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "a"], check=True)
    said = finish(start(*OWN, name=SECRET, more=["--password", "hunter2hunter2"]), "fail\n", 1)
    [session] = kept()
    assert said.endswith(
        f"kept in {session.path}\nagents-devtools: Next: agents-devtools check last\n"
    )
    assert f"History    {home / 'sessions'}" in said
    assert session.command == [
        sys.executable,
        "-c",
        AGENT,
        "[redacted]",
        "--password",
        "[redacted]",
    ]
    assert (session.kind, session.exit_status, session.is_command_altered) == ("run", 1, True)
    assert session.folder == session.project == str(Path.cwd())
    assert session.commit == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert load(session.path).column("select status from runs order by first_seq") == [
        "ok",
        "error",
    ]
    for path in (home, *home.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)
        assert path.is_dir() or SECRET.encode() not in path.read_bytes()


@pytest.mark.slow
def test_each_borrower_has_a_whole_session_and_the_collector_only_the_rest(collector, start, load):
    first, second = (start("--port", collector.port, name=name) for name in ("first", "second"))
    assert list(map(in_use, kept())) == [True, True]
    assert not delete(kept()[0])
    assert finish(first).endswith(f"Next: agents-devtools open {kept()[0].id}\n")
    assert finish(second).endswith("Next: agents-devtools open last\n")
    assert collector.get("/api/status")["session"] is None
    collector.send(event("stray"))
    *runs, own = kept()
    for session, name in zip(runs, ("first", "second"), strict=True):
        assert load(session.path).rows("select name, length(input::text) > 3000 from spans") == (
            [[name, True]] * 2
        )
        assert [one["seq"] for one in lines(session)] == list(range(1, len(lines(session)) + 1))
        assert (in_use(session), session.is_command_altered) == (False, False)
    assert losses(runs[1]) == []
    assert (own.kind, types(own)) == ("collector", ["stray"])
    status = collector.get("/api/status")
    assert (status["session"], status["notKept"]) == (own.id, None)
    assert status["sessions"] == [one.id for one in kept()]
    assert wait_for(lambda: kept()[1].summary).runs == 2


@pytest.mark.slow
def test_the_same_command_again_is_compared(collector, start):
    finish(start("--port", collector.port))
    assert finish(start("--port", collector.port)).endswith("agents-devtools diff last~1 last\n")


@pytest.mark.slow
def test_a_replay_of_last_is_kept_and_compared_with_what_it_replayed(collector):
    run = "run", "--port", collector.port
    with ScriptedModel() as model:
        program = "--", sys.executable, "-c", ASK, model.url
        cli(*run, *program)
        model.shutdown()
    said = cli(*run, "--replay", "last", *program).stderr
    assert "1 of 1 recorded call" in said
    assert said.endswith("Next: agents-devtools diff last~1 last\n")
    said = cli(*run, "--replay", "last~1", *program).stderr
    assert said.endswith(f"Next: agents-devtools diff {kept()[0].id} last\n")
    assert cli("diff", "last~1", "last", "--exit-code").returncode == 0


def test_a_command_that_sends_nothing_is_a_session_and_an_idle_collector_is_none(collector):
    ran = cli("run", "--port", collector.port, "--", "sh", "-c", "kill -TERM $$", "\udcff")
    assert "Next:" not in ran.stderr
    collector.stop()
    [session] = kept()
    assert (session.exit_status, lines(session)) == (-signal.SIGTERM, [])
    assert (session.command[-1], session.is_command_altered) == ("\ufffd", True)


@pytest.mark.slow
def test_events_with_no_launch_in_their_sender_follow_their_process(start_collector, load):
    env = os.environ | {"AGENTS_DEVTOOLS_GRPC_PORT": str(port := free_port())}
    collector = start_collector(port=free_port(), env=env)
    program = sys.executable, "-I", "-c", FOREIGN, f"http://127.0.0.1:{port}"
    for flags in ((), ("--no-history",)):
        assert cli("run", "--port", collector.port, *flags, "--", *program).returncode == 0
    [session] = kept()
    assert load(session.path).column("select name from spans order by 1") == ["grpc", "http"]
    assert types(session)[-1] == "plain"
    assert collector.column("select count(*) from spans") == [4]


@pytest.mark.slow
def test_a_killed_run_keeps_its_session_and_the_verdict_that_comes_later(collector, start, load):
    start("--port", collector.port).kill()
    wait_for(lambda: "devtools:client:lost" in types(kept()[0]) and not in_use(kept()[0]), 90)
    [session] = kept()
    assert session.exit_status is None
    assert load(session.path).column("select status from runs order by 1") == ["interrupted", "ok"]


def test_the_collector_of_a_killed_run_waits_for_that_verdict(start, load):
    (process := start(*OWN)).kill()
    process.stderr.read()  # the collector has it too
    [session] = kept()
    assert load(session.path).column("select status from runs order by 1") == ["interrupted", "ok"]


@pytest.mark.slow
def test_open_leaves_the_agents_port_alone(collector):
    collector.send(event("first"))
    command = [*COMMAND, "open", "last", "--no-open", "--ui-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            page = next(line for line in process.stderr if "Page" in line)
            listeners = psutil.Process(process.pid).net_connections("tcp")
            assert [one.laddr.port for one in listeners] == [int(page.rpartition(":")[2])]
        finally:
            process.terminate()


def test_a_killed_collector_loses_nothing_acknowledged(collector):
    collector.send(event("first"), event("second", key=SECRET))
    collector.kill()
    [session] = kept()
    assert (types(session), session.ended_at, in_use(session)) == (["first", "second"], None, False)
    assert SECRET not in session.path.read_text()


def test_a_request_cannot_plant_a_command(collector, tmp_path):
    note = tmp_path / "command"
    note.touch(0o600)
    for launch, inode, mode in (("0000000a", 1, 0o600), ("0000000b", note.stat().st_ino, 0o666)):
        note.write_text(f"{launch}\0{inode}\0{os.getpid()}\0{tmp_path}\0planted")
        note.chmod(mode)
        path = f"/api/launches/{launch}/begin"
        assert collector.request("POST", path, bytes(tmp_path))[0] == 200
        assert collector.request("POST", path, bytes(tmp_path))[0] == 400
    assert collector.request("POST", "/api/launches/'or'1'=1/begin", b"")[0] == 404
    assert [one.command for one in kept()] == [[], []]


@pytest.mark.slow
def test_a_recording_is_listed_with_its_bytes_and_not_copied(
    start_collector, start, home, tmp_path
):
    killed = start_collector("--record", path := tmp_path / "s.ndjson")
    killed.send(event("first"))
    killed.kill()
    size, collector = path.stat().st_size, start_collector("--record", path)
    wait_for(lambda: kept()[0].end == size)
    finish(start("--port", collector.port))
    assert list(map(in_use, kept())) == [False, True, False]
    collector.stop()
    first, second, run = kept()
    assert (first.path, first.start) == (path, 0)
    assert (second.path, second.start, second.end) == (path, size, path.stat().st_size)
    assert (run.within, list(home.rglob("*.ndjson"))) == (second.id, [run.path])
    assert delete(first)
    path.unlink()  # it is still there. Another recording takes its name, and outdates its sessions.
    finish(start(*OWN, "--record", path))
    assert [one.id for one in kept()[:-1]] == [run.id]
    assert (kept()[-1].kind, kept()[-1].end) == ("run", path.stat().st_size)
    assert "which is being replayed" in cli("run", "--replay", "last", "--record", path, "x").stderr
    assert "Give --record another" in cli(*OWN, "--record", run.path).stderr


@pytest.mark.slow
def test_run_records_beside_the_collector_that_it_names(collector, start, tmp_path):
    said = finish(start("--port", collector.port, "--ui-port", 0, "--record", tmp_path / "s"))
    assert f"starting a collector in place of {collector.url}" in said
    assert [one.path for one in kept()] == [tmp_path / "s"]
    assert collector.get("/health")["total"] == 0


@pytest.mark.slow
def test_no_history_leaves_nothing_in_a_collector_that_keeps(collector, start, monkeypatch):
    assert "kept" not in finish(start("--port", collector.port, "--no-history"), "fail\n", 1)
    monkeypatch.setenv("AGENTS_DEVTOOLS_NO_HISTORY", "yes")
    start("--port", collector.port).kill()
    wait_for(lambda: collector.rows("from events where type = 'devtools:client:lost'"), 90)
    assert kept() == []


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--no-history", "--no-redact"])
def test_a_collector_that_keeps_nothing_says_so(start_collector, start, home, flag):
    collector = start_collector(flag)
    collector.send(event("stray"))
    said = finish(start("--port", collector.port))
    assert "Nothing is kept: " in said
    assert flag in said
    assert "History    off" in collector.stderr
    assert collector.get("/api/status")["notKept"] is None
    assert not home.exists()


def test_the_demo_keeps_nothing(home):
    env = os.environ | {"AGENTS_DEVTOOLS_DEMO_PACE": "0"}
    assert cli("demo", "stall", "--exit", *OWN, env=env).returncode == 0
    assert not home.exists()


def test_a_tap_is_a_session_with_its_command(start_collector):
    port, target = free_port(), f"http://127.0.0.1:{free_port()}"
    collector = start_collector("tap", target, "--tap-port", port)
    wait_for(lambda: "Point your front end" in collector.stderr)
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        assert b"502" in connection.recv(100)
    [session] = kept()
    assert (session.kind, session.command[:3]) == ("tap", ["agents-devtools", "tap", target])


@pytest.mark.slow
def test_a_folder_that_cannot_be_made_stops_nothing(start_collector, start, home):
    home.touch()
    collector = start_collector()
    assert "Nothing is kept: cannot write to" in collector.get("/api/status")["notKept"]
    collector.send(event("first"))
    assert collector.column("select type from events") == ["first"]
    assert collector.stderr.count("Nothing is kept") == 1
    said = finish(start(*OWN))
    assert "2 runs" in said
    assert said.count("Nothing is kept") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_a_session_that_was_cut_short_says_so(start_collector):
    collector = start_collector(env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    collector.send(event("before", text="a" * 20_000))
    [session] = kept()
    # The header's spare room makes it longer than the live log, so it is the first to be full.
    most = session.path.stat().st_size + 10, resource.RLIM_INFINITY
    resource.prlimit(collector.process.pid, resource.RLIMIT_FSIZE, most)
    collector.send(event("after"))
    collector.send(event("after"))
    resource.prlimit(collector.process.pid, resource.RLIMIT_FSIZE, most[1:] * 2)
    assert "cut short" in collector.get("/api/status")["notKept"]
    assert collector.column("select count(*) from events") == [3]
    assert collector.stderr.count("cut short") == 1
    assert types(session) == ["before"]
    assert [one["events"] for one in losses(session)] == [2]


def test_a_long_session_goes_on_in_a_new_file_and_the_oldest_go(start_collector, load):
    collector = start_collector(env=os.environ | {"AGENTS_DEVTOOLS_HISTORY_SIZE": "80k"})
    ids = []
    for number in range(3):
        collector.send(span(f"s{number}", input="the same " * 3300))
        ids.append(collector.get("/api/status")["sessions"][-1])
        wait_for(lambda: collector.get("/api/status")["session"] is None)
    wait_for(lambda: [one.id for one in kept()] == ids[1:])
    assert [one.continues for one in kept()] == ids[:2]
    assert load(kept()[-1].path).column("select input from spans") == ["the same " * 3300]
    assert collector.column("select count(*) from spans") == [3]


@pytest.mark.slow
def test_a_bad_setting_stops_nothing_and_deletes_nothing(start_collector, start, monkeypatch):
    finish(start(*OWN))
    os.utime(kept()[0].path, (1, 1))
    monkeypatch.setenv("AGENTS_DEVTOOLS_HISTORY_SIZE", "plenty")
    assert "No session is deleted" in finish(start(*OWN))
    assert len(kept()) == 2
    monkeypatch.delenv("AGENTS_DEVTOOLS_HISTORY_SIZE")
    start_collector().stop()
    assert len(kept()) == 1


@pytest.mark.slow
def test_twenty_runs_at_once_some_killed_leave_twenty_whole_sessions(collector, start, load):
    runs = [start("--port", collector.port, name=f"job{n}", waits=False) for n in range(20)]
    assert {one.stdout.readline() for one in runs} == {"waiting\n"}
    for number, process in enumerate(runs):
        if number % 4:
            process.stdin.write("\n")
            process.stdin.flush()
        else:
            process.kill()
    assert [process.wait(240) for process in runs] == [-signal.SIGKILL, 0, 0, 0] * 5
    wait_for(lambda: sum("devtools:client:lost" in types(one) for one in kept()) == 5, 120)
    assert sorted(one.command[-1] for one in kept()) == sorted(f"job{n}" for n in range(20))
    for session in kept():
        is_killed = not int((name := session.command[-1])[3:]) % 4
        assert session.exit_status == (None if is_killed else 0)
        rows = load(session.path).rows("select name, status from runs order by first_seq")
        assert rows == [[name, "ok"], [name, "interrupted" if is_killed else "ok"]]
    assert cli("query", "from losses", "history", "--format", "json").stdout.strip() == "[]"
