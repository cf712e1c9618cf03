"""Node, and the example under `wrangler dev`."""

import json
import os
import re
import shutil
import signal
import subprocess
from functools import cache

import pytest

from tests.support import ROOT, free_port, wait_for

CLIENT = ROOT / "client" / "js"
EXAMPLE = ROOT / "examples" / "cloudflare_agent"
# No metrics, error reports, check for updates (which is part of the banner) or fetch of cf.json.
OFFLINE = {
    "WRANGLER_SEND_METRICS": "false",
    "WRANGLER_SEND_ERROR_REPORTS": "false",
    "WRANGLER_HIDE_BANNER": "true",
    "WRANGLER_NO_SKILLS_UPDATE_PROMPTS": "true",
    "CLOUDFLARE_CF_FETCH_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "NO_COLOR": "1",
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_update_notifier": "false",
}


def environment():
    inherited = {key: value for key, value in os.environ.items() if "AGENTS_DEVTOOLS" not in key}
    return inherited | OFFLINE


def run(*command, timeout=300, **options):
    """What a command prints, having checked that it succeeded."""
    options = {"env": environment(), "capture_output": True, "text": True} | options
    done = subprocess.run(list(map(str, command)), check=False, timeout=timeout, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@cache
def _node_version():
    return int(run("node", "-p", "parseInt(process.versions.node)")) if shutil.which("node") else 0


def needs_node(version):
    reason = f"needs Node {version} or later on the PATH"
    return pytest.mark.skipif(_node_version() < version, reason=reason)


def run_script(source, *arguments, cwd=CLIENT, **options):
    """Run a module that can import the package by its name."""
    return run("node", "--input-type=module", "-e", source, *arguments, cwd=cwd, **options)


def through_tail_worker(items, url, token=None):
    source = """
        import { json } from "node:stream/consumers";
        import { tail } from "agents-devtools/tail";
        const { items, env } = await json(process.stdin);
        for (const item of items) await tail([item], env);
    """
    env = {"AGENTS_DEVTOOLS_URL": url, "AGENTS_DEVTOOLS_TOKEN": token}
    run_script(source, input=json.dumps({"items": items, "env": env}))


class Wrangler:
    """The example and its Tail Worker, on loopback."""

    def __init__(self, project, agent_vars, tail_vars):
        for folder, variables in ((project, agent_vars), (project / "tail", tail_vars)):
            lines = (f"{key}={value}\n" for key, value in variables.items())
            (folder / ".dev.vars").write_text("".join(lines))
        self._project = project
        self._log = project / "wrangler.log"
        private = str(project / ".wrangler" / "home")  # other runs must not find our Workers
        configs = ["-c", "wrangler.json", "-c", "tail/wrangler.json"]
        address = ["--ip", "127.0.0.1", "--port", "0", "--inspector-port", str(free_port())]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                ["node", "node_modules/wrangler/bin/wrangler.js", "dev", *configs, *address],
                cwd=project,
                env=environment() | {"XDG_CONFIG_HOME": private, "WRANGLER_REGISTRY_PATH": private},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text()

    @property
    def url(self):
        return wait_for(self._announced_url, 120)

    def drive(self, name, *scenes):
        """The agent's answer in each scene."""
        printed = run("node", "drive.js", self.url, name, *scenes, cwd=self._project, timeout=90)
        lines = (line.partition(": ") for line in printed.splitlines())
        return {scene: json.loads(answer) for scene, _, answer in lines}

    def _announced_url(self):
        assert self._process.poll() is None, self.output
        found = re.search(r"Ready on (http://\S+)\n", self.output)
        return found and found[1]

    def stop(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)  # with the runtime that it started
        self._process.wait()
