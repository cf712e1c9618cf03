"""Every benchmark at a tiny size, the soak too. `make test-benchmarks` runs this."""

import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.parametrize(
    ("names", "figure"),
    [
        ("client stacks wire tools conversations launch node otlp tap footprint", "--help"),
        ("contexts tokens replay", "against unique content"),
        ("ingest scale", "under 2,000 events a second"),
        ("page soak", "heap"),
    ],
)
def test_the_benchmarks_still_work(names, figure, collector):
    if "client" not in names and not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    command = [sys.executable, "-m", "benchmarks", *names.split(), "--tiny", "--v1", collector.url]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (result.returncode, figure in result.stdout) == (0, True), result.stderr
