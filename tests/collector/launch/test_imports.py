"""Under `run`, a program imports and finds what it does alone."""

import subprocess
import sys
from pathlib import Path

import pytest

ASK = """
import json, os, urllib.request
body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hello"}]}).encode()
urllib.request.urlopen(os.environ["MODEL"] + "/v1/chat/completions", body).read()
"""


@pytest.fixture
def compare(environment, bare_python, tmp_path):
    def compare(source, *flags, python=bare_python, **variables):
        """Its output, which is the same both ways, and what `run` said."""
        (tmp_path / "agent.py").write_text(source)
        options = {"env": environment | variables, "cwd": tmp_path, "text": True}
        alone = subprocess.run([python, "agent.py"], capture_output=True, check=True, **options)
        command = Path(sys.executable).with_name("agents-devtools"), "run", *flags, "--", python
        watched = subprocess.run(
            [*command, "agent.py"], capture_output=True, check=False, **options
        )
        assert (watched.returncode, watched.stdout) == (0, alone.stdout), watched.stderr
        return alone.stdout, watched.stderr

    return compare


def own_modules(folder, names):
    folder.mkdir(exist_ok=True)
    for name in names:
        (folder / f"{name}.py").write_text("print(__name__, 'is mine')")


@pytest.mark.parametrize("place", ["beside the script", "added later"])
def test_any_standard_name_may_be_the_programs_own(compare, tmp_path, place):
    names = sorted({*sys.stdlib_module_names, "msgspec", "typing_extensions"})
    own_modules(tmp_path / ("lib" if place == "added later" else ""), names)
    out, _ = compare(f"""if True:
        import sys
        sys.path[1:1] = ["lib"]
        for name in {names!r}:
            try:
                __import__(name)
            except Exception:  # a built-in module that needs one of those
                pass""")
    assert {"queue is mine", "token is mine", "msgspec is mine"} < set(out.splitlines())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "flags"), [("", ()), ("in_path", ("--port", "0", "--ui-port", "0"))]
)
def test_its_calls_are_seen_all_the_same(compare, tmp_path, folder, flags):
    names = ["queue", "platform", "inspect", "typing", "uuid", "decimal", "contextvars", "msgspec"]
    own_modules(tmp_path / folder, [*names, "dataclasses"])
    out, said = compare(
        f"print('first')\nimport {', '.join(names)}" + ASK, *flags, PYTHONPATH=folder
    )
    assert out.split() == ["first", *" is mine ".join([*names, ""]).split()]
    assert "agents-devtools: 1 run, " in said


def test_nothing_that_we_load_or_lend_can_be_found(compare):
    out, said = compare(
        "import os, sys\n"
        "print(sorted(name for name in sys.modules if 'agents_devtools' not in name))\n"
        + ASK
        + "import importlib.util, pkgutil\n"
        "print(sys.path, [one.name for one in pkgutil.iter_modules()])\n"
        "print(importlib.util.find_spec('msgspec'), os.environ.get('PYTHONPATH'))"
    )
    assert out.endswith("None None\n")
    assert "agents-devtools: 1 run, " in said


def test_a_module_that_both_use_is_one_module_and_whole(compare, shared_collector):
    compare(
        """if True:
        import importlib.util, pickle, runpy, sys
        spec = importlib.util.find_spec("decimal")
        spec.loader = importlib.util.LazyLoader(spec.loader)
        sys.modules["decimal"] = lazy = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(lazy)
        print(lazy.Decimal("1.50"), runpy.run_module("uuid")["NAMESPACE_DNS"])
        import enum, queue, socket, msgspec, agents_devtools
        print(type(queue.__loader__), type(queue.__spec__.loader), "threading" in sys.modules)
        print(pickle.loads(pickle.dumps(socket.AF_INET)) is socket.AF_INET)
        print(importlib.reload(queue).Queue().qsize())
        class Colour(enum.Enum): RED = "red"
        agents_devtools.devtools().emit("shared:enum", {"colour": Colour.RED})""",
        python=sys.executable,
    )
    colours = "select payload ->> 'colour' from events where type = 'shared:enum'"
    assert shared_collector.column(colours) == ["red", "red"]


@pytest.mark.parametrize(
    "start",
    [
        "os.environ.setdefault('PYTHONPATH', 'lib'); subprocess.run(CHILD)",
        "os.environ['PYTHONPATH'] = 'lib'; os.system(shlex.join(CHILD))",
        "subprocess.run(CHILD, env=os.environ | {'PYTHONPATH': 'lib'})",
        "os.posix_spawn(CHILD[0], CHILD, os.environb | {b'PYTHONPATH': b'lib'}); os.wait()",
    ],
)
def test_a_child_with_a_path_of_its_own_finds_it_and_is_watched(compare, tmp_path, start):
    own_modules(tmp_path / "lib", ["tools"])
    child = "import os, tools; print(os.environ['PYTHONPATH'])" + ASK
    out, said = compare(
        f"import os, shlex, subprocess, sys\nCHILD = [sys.executable, '-c', {child!r}]\n{start}"
    )
    assert out == "tools is mine\nlib\n"
    assert "agents-devtools: 1 run, " in said


def test_a_child_that_is_to_inherit_nothing_gets_nothing(compare):
    assert (
        compare("import subprocess; subprocess.run('/usr/bin/env', env={'A': '1'})")[0] == "A=1\n"
    )
