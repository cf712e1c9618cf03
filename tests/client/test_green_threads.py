"""Programs whose threads are greenlets, where one blocking wait would stop them all."""

import os
import subprocess
import sys
import uuid

import pytest

PATCH = "from gevent import monkey; monkey.patch_all()"
HOOK = "from agents_devtools import devtools; observability = devtools(name=sys.argv[1])"
PROGRAM = """
import time
for _ in range(2):
    with observability.span("work"):
        time.sleep(0.01)
    assert observability.flush(30)
    time.sleep(0.7)  # the sender and the watcher both run out of work
"""


@pytest.mark.parametrize("start", [(PATCH, HOOK), (HOOK, PATCH)], ids=["patch first", "hook first"])
def test_a_gevent_program_goes_on_while_our_threads_wait(shared_collector, start):
    name, source = uuid.uuid4().hex, "\n".join(["import sys", *start, PROGRAM])
    environment = os.environ | {"AGENTS_DEVTOOLS_URL": shared_collector.url}
    done = subprocess.run(
        [sys.executable, "-c", source, name],
        env=environment,
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")
    statuses = shared_collector.column(f"select status from spans where instance like '%/{name}'")
    assert statuses == ["ok", "ok"]
