"""The JavaScript client under Node: its own tests, and against the real collector."""

import json
from pathlib import Path

import pytest

from agents_devtools_protocol import __version__, channel_for
from agents_devtools_protocol.channels import _PREFIXES
from tests.client.js.workers import CLIENT, needs_node, run, run_script

pytestmark = needs_node(20)

PREAMBLE = """
    import { devtools } from "agents-devtools/client";
    const hook = devtools({ endpoint: process.argv[1], token: process.argv[2], maxQueue: 100 });
    const emit = (type, payload) => hook.emit({ type, payload, timestamp: Date.now() });
"""
# A process that simply ends tries only once to deliver its last events.
DELIVERED = """
    import { outboxes } from "./src/outbox.js";
    while ([...outboxes.values()].some((outbox) => outbox.hasWork))
        await new Promise((resolve) => setTimeout(resolve, 10));
"""


@pytest.mark.parametrize("name", sorted(path.name for path in CLIENT.glob("test/*.test.js")))
@pytest.mark.slow
def test_with_nodes_runner(name):
    report = run("node", "--test", "--test-reporter=tap", f"test/{name}", cwd=CLIENT)
    assert "# fail 0" in report
    assert "# pass 0" not in report


def test_the_package_has_the_distributions_version():
    assert json.loads((CLIENT / "package.json").read_text())["version"] == __version__


def test_channels_are_those_of_the_protocol():
    by_level = json.loads(Path(__file__).with_name("event-levels.json").read_text())
    types = [kind for kinds in by_level.values() for kind in kinds]
    types += ["chat", "xrpc:x", *(f"{start}x" for one in _PREFIXES.values() for start in one)]
    source = """
        import { channelFor } from "./src/channels.js";
        console.log(process.argv.slice(1).map(channelFor).join(" "));
    """
    assert run_script(source, *types).split() == list(map(channel_for, types))


def test_odd_values_are_stored(collector):
    source = """
        const payload = { big: 2n ** 70n, cut: "a😀".slice(0, 2) };
        payload.self = payload;
        emit("odd", payload);
    """
    run_script(PREAMBLE + source + DELIVERED, collector.url)
    assert collector.column("select payload from events") == [
        {"big": 2**70, "cut": "a\ufffd", "self": "<cycle>"}
    ]


def test_a_batch_whose_reply_is_lost_is_stored_once_and_drops_are_counted(collector):
    source = """
        const send = fetch;
        globalThis.fetch = async (...request) => {
            globalThis.fetch = send;
            await send(...request);
            throw new Error("the reply is lost");
        };
        for (let n = 0; n < 130; n++) emit("rpc", { n });
    """
    run_script(PREAMBLE + source + DELIVERED, collector.url)
    stored = collector.column("select payload -> 'n' from events where type = 'rpc' order by seq")
    assert stored == list(range(30, 130))
    assert collector.rows("select place, events from losses") == [["client", 30]]


def test_the_token_is_accepted(start_collector):
    collector = start_collector("--token", "open-sesame")
    run_script(PREAMBLE + "emit('rpc', {});" + DELIVERED, collector.url, "open-sesame")
    assert collector.get("/health?token=open-sesame")["total"] == 1
