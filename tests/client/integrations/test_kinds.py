"""A hooked function keeps its kind, and the type of its result."""

import json
import os
import re
import subprocess
import sys
import uuid

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.slow

NAME = uuid.uuid4().hex


@pytest.fixture(scope="module")
def processes(environment):
    command = [os.environ.get("AGENT_PYTHON", sys.executable), "-m", f"{__package__}.kinds", NAME]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return json.loads(done.stdout)


def methods(names):
    """One of Pydantic AI's models stands for all. What ends the process returns nothing."""
    endings = ("os._exit", "os.exec", "multiprocessing.process.BaseProcess._bootstrap")
    returning = (name for name in names if not name.startswith(endings))
    return {re.sub(r"^pydantic_ai\..*Model\.", "", name) for name in returning}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="The processes are forks of one")
def test_all_that_is_patched_keeps_its_kind_and_the_types_of_its_results(
    processes, shared_collector
):
    """One test, so that only one worker imports all the libraries."""
    unhooked, hooked = processes.pop("unhooked"), processes["hooked"]
    for process in processes.values():
        assert process["kinds"] == {name: unhooked["kinds"][name] for name in process["kinds"]}
    assert "httpx.Response.aiter_bytes" in hooked["kinds"]
    assert processes["relayed"]["kinds"].keys() - hooked["kinds"].keys()

    assert hooked["uses"] == unhooked["uses"]
    # With no provider, OpenTelemetry's private tracer is ours: that is how its spans are seen.
    differing = [
        name for name, one in hooked["returned"].items() if one != unhooked["returned"][name]
    ]
    assert differing == ["opentelemetry.trace.ProxyTracer._tracer"]
    assert methods(hooked["returned"]) == methods(hooked["kinds"]), "Add a use to uses.py"
    ours = f"instance like '%/{NAME}'"
    assert shared_collector.rows(f"from events where {ours} and type like 'devtools:%'") == []
    statuses = shared_collector.column(f"select status from spans where {ours} and kind = 'llm'")
    assert set(statuses) == {"ok", "error", "cancelled"}
