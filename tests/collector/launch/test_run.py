"""`agents-devtools run`, on programs that know nothing of us."""

import os
import shlex
import signal
import subprocess
import sys
import venv
from contextlib import suppress

import psutil
import pytest

from tests.support import COMMAND, cli, free_port, wait_for

AGENT = """
import json, os, urllib.request

def ask(messages):
    body = json.dumps({"model": "m", "messages": messages}).encode()
    with urllib.request.urlopen(os.environ["MODEL"] + "/v1/chat/completions", body) as reply:
        return json.load(reply)["choices"][0]["message"]

messages = [{"role": "user", "content": "Weather in Paris?"}]
while "tool_calls" in (reply := ask(messages)):
    [call] = reply["tool_calls"]
    result = "Error: no such city" if "Pariss" in call["function"]["arguments"] else "rain"
    messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]
print("done")
"""


@pytest.fixture
def agent(tmp_path):
    (path := tmp_path / f"agent_{tmp_path.name}.py").write_text(AGENT)
    return path


def test_it_needs_no_edit_and_no_install(shared_collector, environment, bare_python, agent):
    ran = cli("run", "--", bare_python, agent, env=environment)
    assert (ran.returncode, ran.stdout) == (0, "done\n")
    first, *_, totals, run, _kept, _next = ran.stderr.splitlines()
    assert first == f"agents-devtools: The page is at {shared_collector.url}"
    assert totals.startswith("agents-devtools: 1 run, ")
    assert run.split()[0] == "ok"
    mine = f"instance = '{agent.stem}/main'"
    assert shared_collector.rows(f"select status, errors, command from runs where {mine}") == [
        ["ok", 1, f"python {agent}"]
    ]


def test_with_no_collector_it_starts_one_and_hooks_child_processes(environment, agent, tmp_path):
    parent = f"import subprocess, sys; subprocess.run([sys.executable, {str(agent)!r}]); exit(7)"
    record, unheard = tmp_path / "run.ndjson", f"http://127.0.0.1:{free_port()}"
    ran = cli(
        *("run", "--record", record, "--exit", "--ui-port", 0, "--", sys.executable, "-c", parent),
        env=environment | {"AGENTS_DEVTOOLS_URL": unheard},
    )
    assert ran.returncode == 7, ran.stderr
    tools = cli("query", "select count(*) from spans where kind = 'tool'", record, "--format=csv")
    assert tools.stdout.split()[1] == "3"


def test_streams_and_the_programs_own_sitecustomize_are_kept(environment, bare_python, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("GREETING = 'mine'")
    program = "import sitecustomize, sys; print(sitecustomize.GREETING, input(), sys.path[1])"
    given = environment | {"PYTHONPATH": str(tmp_path)}
    ran = cli("run", "--", bare_python, "-c", program, env=given, input="typed\n")
    assert ran.stdout == f"mine typed {tmp_path}\n"
    assert "The hook was loaded, but no event arrived" in ran.stderr


@pytest.mark.parametrize("how", ["execl(*ARGV)", "execle(*ARGV, dict(os.environ))"])
def test_a_wrapper_with_a_sitecustomize_does_not_hide_ours(environment, bare_python, tmp_path, how):
    (tmp_path / "sitecustomize.py").write_text("GREETING = 'theirs'")
    program = "import sitecustomize as s, sys; print(s.GREETING, 'agents_devtools' in sys.modules)"
    wrapper = f"""if True:
        import os, sys
        os.environ["PYTHONPATH"] = {str(tmp_path)!r}
        ARGV = sys.executable, sys.executable, "-c", {program!r}
        os.{how}"""
    assert cli("run", "--", bare_python, "-c", wrapper, env=environment).stdout == "theirs True\n"


@pytest.mark.parametrize("to_group", [False, True])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_program_once(environment, bare_python, number, to_group):
    program = f"""if True:
        import signal, sys
        awaited = {{{int(number)}, signal.SIGUSR1}}
        signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
        for _ in range(2):
            print("waiting", flush=True)
            print(signal.sigwait(awaited).name, flush=True)
        sys.exit(3 + len(signal.sigpending()))"""
    with subprocess.Popen(
        [*COMMAND, "run", "--", bare_python, "-c", program],
        env=environment | {"AGENTS_DEVTOOLS": "0"},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        process.stdout.readline()
        if to_group:  # as on a busy machine, `run` finds both signals waiting
            process.send_signal(signal.SIGSTOP)
        (os.killpg if to_group else os.kill)(process.pid, number)
        first = process.stdout.readline()
        process.stdout.readline()
        process.send_signal(signal.SIGUSR1)
        process.send_signal(signal.SIGCONT)
        assert (first, process.stdout.readline()) == (f"{number.name}\n", "SIGUSR1\n")
        assert process.wait(60) == 3


def test_a_killed_program_gives_its_signal_and_an_interrupted_run(environment, agent):
    kill = "__import__('agents_devtools').devtools().flush(30); os.kill(os.getpid(), 9)"
    agent.write_text(AGENT.replace('[call] = reply["tool_calls"]', kill))
    ran = cli("run", "--", sys.executable, agent, env=environment)
    assert ran.returncode == -signal.SIGKILL
    assert "\n  interrupted" in ran.stderr
    assert "The command was ended by signal 9 (SIGKILL)." in ran.stderr


def test_a_killed_programs_schedule_is_interrupted_by_the_summary(environment, agent):
    agent.write_text(
        "import os, agents_devtools; hook = agents_devtools.devtools()\n"
        "with hook.schedule('sweep').run(): hook.flush(30); os.kill(os.getpid(), 9)"
    )
    ran = cli("run", "--", sys.executable, agent, env=environment)
    assert 'A run of the schedule "sweep" was cut off' in ran.stderr


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--port", "0", "--ui-port", "0")], ids=["lent", "own"])
def test_ctrl_c_stops_a_shells_loop(environment, bare_python, flags):
    program = "import sys; print(sys.argv[1], flush=True); sys.stdin.read()"
    line = shlex.join([*COMMAND, "run", *flags, "--", str(bare_python), "-c", program])
    with subprocess.Popen(
        ["bash", "-c", f"for n in 1 2; do {line} $n; done"],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as shell:
        assert shell.stdout.readline() == b"1\n"
        os.killpg(shell.pid, signal.SIGINT)
        assert (shell.communicate(timeout=60)[0], shell.returncode) == (b"", -signal.SIGINT)


@pytest.mark.parametrize("name", ["TERM", "QUIT", "USR1", "PIPE", "SEGV"])
def test_it_ends_by_the_signal_that_ended_the_command(environment, name):
    ran = cli("run", "--", "sh", "-c", f"ulimit -c 0; kill -s {name} $$", env=environment)
    assert ran.returncode == -signal.Signals[f"SIG{name}"]


def test_the_command_does_not_outlive_it(environment, bare_python):
    program = """if True:
        import os, signal, sys
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        print(os.getpid(), flush=True)
        sys.stdin.read()"""
    with subprocess.Popen(
        [*COMMAND, "run", "--", bare_python, "-c", program],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        command = psutil.Process(int(process.stdout.readline()))
        os.killpg(process.pid, signal.SIGTERM)  # as `timeout --kill-after` begins
        process.kill()

        def has_ended():
            with suppress(psutil.NoSuchProcess):
                return command.status() == psutil.STATUS_ZOMBIE
            return True

        wait_for(has_ended)


def test_a_python_that_cannot_load_the_client_runs_all_the_same(environment, tmp_path):
    venv.create(tmp_path, symlinks=True)
    [packages] = tmp_path.glob("lib/*/site-packages")
    (packages / "msgspec").mkdir()
    (packages / "msgspec/__init__.py").write_text("raise ImportError('built for another Python')")
    ran = cli("run", "--", tmp_path / "bin" / "python", "-c", "print('ran')", env=environment)
    assert (ran.returncode, ran.stdout) == (0, "ran\n")
    assert ran.stderr.count("pip install 'msgspec") == 1


def test_a_python_that_ignores_the_environment_is_named_as_the_cause(environment, bare_python):
    assert "`python -I`" in cli("run", "--", bare_python, "-I", "-c", "", env=environment).stderr


def test_a_command_that_is_not_there(environment):
    ran = cli("run", "--", "agent.py", env=environment)
    assert ran.returncode == 127
    assert "Try: agents-devtools run -- python agent.py" in ran.stderr
