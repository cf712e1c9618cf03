import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.parametrize(
    ("name", "figure"),
    [("client", "ratio"), ("ingest", "The tap adds"), ("page", "most DOM nodes"), ("soak", "heap")],
)
def test_the_benchmarks_still_work(name, figure):
    if name in ("page", "soak") and not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    command = [sys.executable, "-m", "benchmarks", name, "--tiny"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (result.returncode, figure in result.stdout) == (0, True), result.stderr
