"""Node programs with the variables that `run` gives them. AGENT_NODE names another Node."""

import os
import subprocess
import textwrap
from pathlib import Path

import pytest

from agents_devtools_collector.launch.address import Address
from agents_devtools_collector.launch.hooking import Launch
from tests.client.integrations.scripted import KEY, ScriptedModel
from tests.client.js.workers import OFFLINE
from tests.support import ROOT, cli, wait_for

PROGRAMS = Path(__file__).with_name("programs")


class Node:
    def __init__(self, collector, model, folder):
        self.collector, self.model, self.folder = collector, model, folder
        self.path = os.environ.get("AGENT_NODE", "node")
        self.launch = Launch(Launch.new_id(is_kept=False))
        self.collector_address = Address(collector.url, "")
        self.started = []
        self.own = OFFLINE | {
            "MODEL_URL": model.url,
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_API_KEY": KEY,
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "NO_GCE_CHECK": "true",
            "PATH": os.pathsep.join([str(Path(self.path).parent), os.environ["PATH"]]),
        }
        (folder / "node_modules").symlink_to(ROOT / "node_modules")
        (folder / "package.json").write_text('{"name": "shop", "type": "module"}')
        for program in PROGRAMS.iterdir():
            (folder / program.name).write_text(program.read_text())

    def write(self, source, name="program.js"):
        names = "client, converse, forever, post, request, url"
        path = self.folder / name
        path.write_text(f'import {{ {names} }} from "./loop.js";' + textwrap.dedent(source))
        return path

    def start(self, *command, url=None, env=None, is_hooked=True):
        address = Address(url, "") if url else self.collector_address
        ours = self.launch.environment(address, []) if is_hooked else os.environ
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = command if command[0] in ("npm", "sh") else (self.path, *command)
        environment = ours | self.own | (env or {})
        self.started.append(
            subprocess.Popen(command, cwd=self.folder, env=environment, text=True, **pipes)
        )
        return self.started[-1]

    def finish(self, *command, status=0, **options):
        process = self.start(*command, **options)
        out, err = process.communicate(timeout=120)
        assert (process.returncode, "" if status else err) == (status, ""), err
        return out

    def run(self, source, **options):
        return self.finish(self.write(source), **options)

    def cli(self, *arguments, env=None):
        """With a history of its own, and a collector of its own."""
        ours = {"AGENTS_DEVTOOLS_HOME": str(self.folder / "home")}
        ours["AGENTS_DEVTOOLS_URL"] = "http://127.0.0.1:0"
        return cli(*arguments, cwd=self.folder, env=os.environ | self.own | ours | (env or {}))

    def spans(self, columns, where="true"):
        ours = f"starts_with(sender, '{self.launch.id}') and ({where})"
        return self.collector.rows(f"select {columns} from spans where {ours} order by started_at")

    def runs(self, columns):
        ours = f"select run_id from spans where starts_with(sender, '{self.launch.id}')"
        sql = f"select {columns} from runs where run_id in ({ours}) order by started_at"
        return self.collector.rows(sql)

    def wait_for_spans(self, columns, where, expected):
        wait_for(lambda: self.spans(columns, where) == expected)

    def line_of(self, mark, name="program.js"):
        lines = (self.folder / name).read_text().splitlines()
        [number] = [n for n, line in enumerate(lines, 1) if mark in line]
        return f"{self.folder / name}:{number}"


@pytest.fixture
def model():
    served = ScriptedModel()
    yield served
    served.release.set()
    served.shutdown()
    served.server_close()


@pytest.fixture
def node(shared_collector, model, tmp_path):
    if not (ROOT / "node_modules" / "ai").exists():
        pytest.skip("needs `npm install`")
    node = Node(shared_collector, model, tmp_path)
    yield node
    for process in node.started:
        process.kill()
        process.communicate()
    node.launch.take_notes()
