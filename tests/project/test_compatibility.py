"""What has been released keeps working: a stored recording and archive, and every public name.

The files in `released/` are never rewritten. A release may add a file beside them.
"""

import gzip
import inspect
import json
from pathlib import Path

import click
import pytest

import agents_devtools
from agents_devtools import integrations
from agents_devtools_collector.base.selection import Selection
from agents_devtools_collector.cli import cli
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.recording.expanding import Expander
from agents_devtools_collector.recording.packing import Packer
from agents_devtools_collector.recording.pieces import Pieces
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.rulebook import built_in_rules
from agents_devtools_collector.testing.trace import AgentTrace
from agents_devtools_collector.web import api, otlp, v1

RELEASED = Path(__file__).with_name("released")


def python_names(prefix, thing):
    yield prefix
    if inspect.isclass(thing):
        for name, member in vars(thing).items():
            if not name.startswith("_"):
                yield from python_names(f"{prefix}.{name}", member)
    elif inspect.isfunction(thing):
        for place, parameter in enumerate(inspect.signature(thing).parameters.values()):
            position = "" if parameter.kind is parameter.KEYWORD_ONLY else f"{place}: "
            yield f"{prefix}({position}{parameter.name})"


def public_surface():
    for module in (agents_devtools, integrations):
        for name in module.__all__:
            yield from python_names(f"{module.__name__}.{name}", getattr(module, name))
    yield from python_names("agent_trace", AgentTrace)
    for name, command in {"": cli, **cli.commands}.items():
        yield f"agents-devtools {name}".strip()
        for option in command.params:
            if isinstance(option, click.Option):
                for flag in (*option.opts, *option.secondary_opts):
                    yield " ".join(f"agents-devtools {name} {flag}".split())
    for route in (*v1.routes, *otlp.routes, *api.routes):
        if route not in api.routes or route.path == "/api/query":
            yield f"{route.method} {route.path}"
    yield from (f"rule {rule.name}" for rule in built_in_rules())
    for view in catalog.public_views():
        yield from (f"{view.name}.{column}" for column in view.columns)


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.surface.txt")), ids=lambda path: path.name)
def test_no_public_name_has_gone(path):
    assert set(path.read_text(encoding="utf-8").splitlines()) - set(public_surface()) == set()


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.rows.json")), ids=lambda path: path.name)
def test_a_recording_of_that_release_gives_the_same_rows(load, path):
    data = load(path.with_name(path.name.replace(".rows.json", ".ndjson.gz")))
    assert data.skipped.count == 0
    for sql, rows in json.loads(path.read_bytes()).items():
        assert data.rows(sql) == rows, sql


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.archive")), ids=lambda path: path.name)
def test_an_archive_of_that_release_holds_the_events_of_its_recording(path):
    def events(source, agents):
        inputs, pieces = Inputs.from_paths((str(source),), Selection(1e12, None, agents)), Pieces()
        lines = b"".join(chunk.lines for chunk in inputs.chunks(Packer(pieces))).splitlines()
        found = (json.loads(Expander(pieces).line(line))["event"] for line in lines)
        # An archive keeps times to the microsecond, and a recording as they were sent.
        rounded = (one | {"timestamp": round(one["timestamp"])} for one in found)
        return sorted(json.dumps(one, sort_keys=True) for one in rounded)

    for agents in ((), ("ShopAssistant",)):
        assert events(path, agents) == events(path.with_suffix(".ndjson.gz"), agents) != []


def test_a_recording_with_shared_pieces_gives_its_events_whole(load):
    data = load(RELEASED / "pieces.ndjson")
    with gzip.open(RELEASED / "pieces.payloads.json.gz") as expected:
        assert data.column("select payload from events order by seq") == json.load(expected)
