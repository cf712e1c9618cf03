"""The built package, away from the checkout."""

import os
import re
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from agents_devtools_protocol import __version__
from tests.support import ROOT, run_agent


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, **options
    )


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    built = run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    assert built.returncode == 0, built.stderr
    return next(folder.glob("*.whl"))


def install(folder, *packages):
    venv.create(folder)
    scripts = Path(sysconfig.get_path("scripts", "venv", {"base": folder}))
    installed = run(
        sys.executable, "-m", "pip", "--python", folder, "install", "--no-deps", *packages
    )
    assert installed.returncode == 0, installed.stderr
    return scripts


@pytest.mark.slow
def test_the_client_alone_needs_only_msgspec(wheel, collector, tmp_path):
    scripts = install(tmp_path / "env", "msgspec", wheel)
    run_agent("with observability.span('alone'): ...", collector.url, python=[scripts / "python"])
    assert collector.rows("select name, status from spans") == [["alone", "ok"]]
    refused = run(scripts / "agents-devtools")
    assert (refused.returncode, "Only the client is installed" in refused.stderr) == (2, True)


@pytest.mark.slow
def test_the_client_is_a_package_of_its_own(collector, tmp_path):
    built = run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT / "client")
    assert built.returncode == 0, built.stderr
    [wheel] = tmp_path.glob(f"*-{__version__}-*.whl")
    with zipfile.ZipFile(wheel) as content:
        [metadata] = (
            content.read(name) for name in content.namelist() if name.endswith("METADATA")
        )
        assert sum(one.file_size for one in content.infolist()) < 1_000_000
    assert re.findall(rb"Requires-Dist: (\w+)", metadata) == [b"msgspec"]
    scripts = install(tmp_path / "env", "msgspec", ROOT / "client")
    run_agent("with observability.span('alone'): ...", collector.url, python=[scripts / "python"])
    assert collector.rows("select name, status from spans") == [["alone", "ok"]]


@pytest.mark.slow
def test_the_wheel_runs_the_demo_and_answers(wheel, tmp_path):
    scripts = install(tmp_path / "env", wheel)
    # The dependencies are borrowed. PYTHONPATH reads no .pth file, so the checkout is not.
    borrowed = {"PYTHONPATH": sysconfig.get_path("purelib"), "AGENTS_DEVTOOLS_DEMO_PACE": "0"}
    options = {"cwd": tmp_path, "env": os.environ | borrowed}
    flags = ["--exit", "--record", "s.ndjson", "--port", 0, "--ui-port", 0]
    played = run(scripts / "agents-devtools", "demo", "report", *flags, **options)
    assert played.returncode == 0, played.stderr
    asked = run(
        scripts / "agents-devtools",
        "query",
        "select status from runs",
        "s.ndjson",
        "--format",
        "csv",
        **options,
    )
    assert asked.stdout == "status\nok\n"
    page = "import agents_devtools_ui as ui; print(ui.STATIC_FOLDER / 'main.js'); ui.render_page(1)"
    script = Path(run(scripts / "python", "-c", page, **options).stdout.strip())
    assert (script.is_file(), script.is_relative_to(tmp_path)) == (True, True)
