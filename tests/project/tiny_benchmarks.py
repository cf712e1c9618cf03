"""Every benchmark at a tiny size, the soak too. `make test-benchmarks` runs this."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.parametrize(
    ("names", "figure"),
    [
        ("client stacks wire tools conversations launch node otlp tap footprint", "--help"),
        ("integrations check", "added when off"),
        ("contexts tokens replay", "against unique content"),
        ("ingest scale", "under 2,000 events a second"),
        ("page soak", "heap"),
    ],
)
def test_the_benchmarks_still_work(names, figure, collector):
    if names.split()[0] in ("contexts", "ingest", "page") and not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    command = [sys.executable, "-m", "benchmarks", *names.split(), "--tiny", "--v1", collector.url]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (result.returncode, figure in result.stdout) == (0, True), result.stderr


def test_beside_an_earlier_commit_which_cannot_run_them_all():
    early = "9f5ac13"
    if subprocess.run(["git", "cat-file", "-e", early], cwd=ROOT, check=False).returncode:
        pytest.skip("This checkout has no history")
    names = ["conversations", "client", "check"]
    command = [sys.executable, "-m", "benchmarks", "--beside", early, *names, "--tiny"]
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    assert f"It cannot run on {early}: ModuleNotFoundError" in printed
    assert "OpenTelemetry" not in printed
    assert re.search(rf"200 events, CPU\n  {early} .* s\n  now .* s +ratio .* ×\n", printed)
