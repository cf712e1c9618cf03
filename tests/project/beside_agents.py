"""Installing the whole product changes no package of an agent. `make test-oldest` runs this."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

UV = Path(sys.executable).with_name("uv")
COUNTS_TOKENS = """
from pydantic_ai.usage import RequestUsage
usage = {"model": "gpt-4o", "usage": {"prompt_tokens": 7, "completion_tokens": 1}}
names = {"provider": "openai", "provider_url": "", "provider_fallback": "openai"}
assert RequestUsage.extract(usage, api_flavor="chat", **names).input_tokens == 7
"""


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("agent", "check"),
    [
        (["pydantic-ai-slim==1.63.0", "genai-prices==0.0.54"], COUNTS_TOKENS),
        (["pydantic-ai-slim==2.10.0", "genai-prices==0.0.70"], COUNTS_TOKENS),
        (["crewai==1.15.44"], "import mcp"),
    ],
    ids=lambda given: given[0] if isinstance(given, list) else "",
)
def test_the_agents_packages_stay_as_they_are(tmp_path, agent, check):
    python = tmp_path / "bin" / "python"
    run(UV, "venv", tmp_path)
    run(UV, "pip", "install", "--python", python, *agent)
    before = set(run(UV, "pip", "freeze", "--python", python).splitlines())
    run(UV, "pip", "install", "--python", python, f"{ROOT}[mcp]")
    assert before <= set(run(UV, "pip", "freeze", "--python", python).splitlines())
    run(python, "-c", check)
    run(python, "-c", "import agents_devtools_collector.mcp.server")
