"""`npm install --save-dev "$(agents-devtools js-client)"`, from a wheel and from a checkout."""

import json
import shutil
import sys
import zipfile

import pytest

from agents_devtools_protocol import __version__
from tests.client.js.workers import environment, needs_node, run, run_script
from tests.support import COMMAND, ROOT, cli

TARBALL = f"agents-devtools-{__version__}.tgz"


@pytest.mark.slow
def test_a_wheel_packs_the_same_bytes_as_a_checkout(tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    installed = tmp_path / "installed"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed)
    options = {"cwd": tmp_path, "env": environment() | {"PYTHONPATH": str(installed)}}
    where = "import agents_devtools_collector as package; print(package.__file__)"
    assert run(sys.executable, "-c", where, **options).startswith(str(installed))

    assert run(*COMMAND, "js-client", **options) == f"./{TARBALL}\n"
    assert cli("js-client", cwd=installed).returncode == 0
    assert (tmp_path / TARBALL).read_bytes() == (installed / TARBALL).read_bytes()


@needs_node(20)
@pytest.mark.slow
def test_the_project_installs_for_a_colleague_too(tmp_path, collector):
    mine, theirs = tmp_path / "mine", tmp_path / "theirs"
    mine.mkdir()
    (mine / "package.json").write_text("{}")
    run("npm", "install", "--save-dev", cli("js-client", cwd=mine).stdout.strip(), cwd=mine)
    manifest = json.loads((mine / "package.json").read_text())
    assert manifest["devDependencies"] == {"agents-devtools": f"file:{TARBALL}"}

    shutil.rmtree(mine / "node_modules")
    mine.rename(theirs)
    run("npm", "ci", "--cache", tmp_path / "their-cache", cwd=theirs)
    assert [path.name for path in theirs.glob("node_modules/[!.]*")] == ["agents-devtools"]
    source = """
        import { devtools } from "agents-devtools/client";
        import { tail } from "agents-devtools/tail";
        import { subscribe } from "node:diagnostics_channel";
        const diagnosticsChannelEvents = [];
        subscribe("agents:rpc", (message, channel) => {
            diagnosticsChannelEvents.push({ channel, message });
        });
        devtools({ enabled: false }).emit({ type: "rpc", payload: {}, timestamp: Date.now() });
        const env = { AGENTS_DEVTOOLS_URL: process.argv[1] };
        await tail([{ outcome: "ok", diagnosticsChannelEvents }], env);
    """
    run_script(source, collector.url, cwd=theirs)
    assert collector.column("select type from events") == ["rpc"]


def test_a_file_that_cannot_be_written_is_explained(tmp_path):
    (tmp_path / TARBALL).mkdir()
    done = cli("js-client", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"Cannot write {TARBALL}" in done.stderr
