"""Hold our tables and declarations against the installed SDK, so that a release shows its news."""

import json
import re
from pathlib import Path

from agents_devtools_protocol import channel_for
from tests.client.js.workers import needs_node, run, run_script
from tests.support import ROOT, event

# Each of the SDK's types that has been looked at, declared or not, under its level.
_BY_LEVEL = json.loads(Path(__file__).with_name("event-levels.json").read_text())
LEVELS = {kind: level for level, kinds in _BY_LEVEL.items() for kind in kinds}


def declared_types(modules):
    declarations = "".join(path.read_text() for path in (modules / "agents/dist").glob("**/*.d.ts"))
    unions = re.findall(r'BaseEvent<([\s|]*"[^,>]+)', declarations)
    declared = {kind for union in unions for kind in re.findall(r'"([^"]+)"', union)}
    assert {"rpc", "destroy", "mcp:client:connect"} <= declared, "the declarations have a new form"
    return sorted(declared)


def test_each_type_gets_its_level(load):
    data = load([event(kind) for kind in LEVELS])
    assert dict(data.rows("select type, level from events")) == LEVELS


@needs_node(22)
def test_the_sdk_declares_no_type_that_we_have_not_looked_at(sdk_modules):
    new = [kind for kind in declared_types(sdk_modules) if kind not in LEVELS]
    assert not new, "give these a level in load.sql, and list them in event-levels.json"


@needs_node(22)
def test_each_type_gets_the_channel_that_the_sdk_publishes_it_on(sdk_modules, project):
    source = """
        import { registerHooks } from "node:module";
        // The emitter needs nothing of the Workers runtime, but its module imports it.
        const empty = { url: "data:text/javascript,", shortCircuit: true };
        const resolve = (id, _, next) => (id.startsWith("cloudflare:") ? empty : next(id));
        registerHooks({ resolve });
        const { channels, genericObservability } = await import("agents/observability");
        for (const one of Object.values(channels)) one.subscribe((_, name) => console.log(name));
        for (const type of process.argv.slice(1)) genericObservability.emit({ type });
    """
    types = declared_types(sdk_modules)
    published = run_script(source, *types, cwd=project).split()
    assert dict(zip(types, published, strict=True)) == {kind: channel_for(kind) for kind in types}


@needs_node(22)
def test_our_declarations_fit_the_sdk_and_the_runtime(project):
    (project / "src" / "uses.ts").write_text("""
        import { genericObservability, type Observability } from "agents/observability";
        import { devtools } from "agents-devtools/client";

        export const hook: Observability = devtools({ base: genericObservability, token: "t" });
        // @ts-expect-error
        devtools({ maxBatch: "50" });
    """)
    assert run("node", ROOT / "node_modules/typescript/bin/tsc", cwd=project) == ""
