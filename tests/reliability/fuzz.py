"""Fuzz a parser with atheris: `python -m tests.reliability.fuzz TARGET [libFuzzer flags]`.

Whatever comes in, a parser may only refuse it with InputError, or give lines of strict JSON.
"""

import contextlib
import io
import json
import random
import re
import sys
import tempfile
from functools import reduce
from operator import getitem
from pathlib import Path

import duckdb

from tests.support import CAPTURES, strict_json

FORMATS = (
    "claude-code", "codex", "conversation", "jaeger", "console", "calls", "providers", "loops",
)  # fmt: skip
FAILURE = re.compile(rb"could not be worked out from an event \((\w+)\)")
ODD = '[null, true, -1, 1e30, 1.5, "", "x", "{", "[1]", [], [null], [[]], [{}], {}, {"type": []}]'


def check(lines):
    """Inference may count an event of the wrong shape as a loss, but must not fail otherwise."""
    assert set(FAILURE.findall(lines)) <= {b"ValidationError", b"RecursionError"}
    for line in lines.split(b"\n")[:-1]:
        with contextlib.suppress(RecursionError):
            json.dumps(strict_json(line.decode()), ensure_ascii=False).encode()


def places(value):
    """Every (container, key) within `value`."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


def reshaped(data, chance):
    """Lines of JSON, with one value dropped, made odd or replaced by another of theirs."""
    lines = [json.loads(line) for line in data.splitlines()]
    if everywhere := list(places(lines)):
        (holder, key), (source, other) = chance.choices(everywhere, k=2)
        how, old = chance.random(), holder[key]
        if isinstance(old, str) and old.startswith(('{"', "[{")) and how < 0.8:
            with contextlib.suppress(ValueError):
                holder[key] = reshaped(old.encode(), chance).decode()
        elif how < 0.2:
            del holder[key]
        elif how < 0.5:
            holder[key] = json.loads(json.dumps(source[other]))
        else:
            holder[key] = chance.choice([*json.loads(ODD), 10**30])
    return "\n".join(map(json.dumps, lines)).encode()


def samples():
    """Those of each format's own tests."""
    from agents_devtools_collector.export.call_file import written_in_parts
    from agents_devtools_collector.sources.call_file import Entry
    from tests.collector.conversation import test_generated as generated
    from tests.collector.sources import test_conversations, test_otel_files, test_session_logs
    from tests.protocol import test_providers

    def cases(*tests):
        return [case[:2] for test in tests for case in test.pytestmark[0].args[1]]

    def as_lines(text):
        return test_session_logs.jsonl(json.loads(b"[%b]" % text.replace(b"}\n{", b"},{")))

    logs, providers = test_session_logs, test_providers
    replies = cases(
        providers.test_no_part_of_a_reply_is_dropped,
        providers.test_every_form_of_tool_call,
        providers.test_a_tool_that_the_provider_ran_is_a_span,
    )
    reply = {"status": 200, "frames": [providers.delta("a", one, index=0) for one in "{ }"]}
    calls = (
        [
            Entry(f"https://h{providers.PATHS[api]}", request=providers.ASKED | body, reply=reply)
            for _ in range(2)
        ]
        for api, body in cases(providers.test_a_request_becomes_messages_and_stays_whole)
    )
    turn = [{"failures": n % 2, "compacts": True} for n in range(4)]
    plan = {"turns": [turn], "ids": "counted", "history": "compacted", "has_clock": True}
    for place, call in enumerate(loop := generated.conversation(0, plan)):
        call.started = place * 3_000
    return {
        "claude-code": [
            logs.jsonl(one) for one in (logs.NOTES, logs.delegating() + logs.delegate())
        ],
        "codex": [logs.jsonl(logs.opening() + one) for one in logs.CODEX.values()],
        "conversation": [json.dumps(one).encode() for one in test_conversations.FORMS.values()],
        "jaeger": [test_otel_files.jaeger()],
        "console": [
            as_lines(test_otel_files.printed(*one)) for one in test_otel_files.SDKS.values()
        ],
        "calls": [as_lines("".join(written_in_parts(one)).encode()) for one in calls],
        "loops": [
            logs.jsonl([one for call in reversed(loop) for one in generated.events_of(call, route)])
            for route in ("hook", "otlp")
        ],
        "providers": [json.dumps({api: reply}).encode() for api, reply in replies],
    }


def targets():
    from agents_devtools_collector.base.search_terms import terms_of
    from agents_devtools_collector.pipeline.file_stages import interpreted
    from agents_devtools_collector.pipeline.inference import Inference
    from agents_devtools_collector.redaction.redactor import Redactor
    from agents_devtools_collector.sources.files import Skipped, read_file
    from agents_devtools_collector.sources.ingest import read_batch
    from agents_devtools_collector.store.blobs import BlobStore
    from agents_devtools_collector.store.expanding import Expander
    from agents_devtools_collector.store.packing import Packer
    from agents_devtools_collector.store.segments import encode_lines, numbered
    from agents_devtools_collector.web.otlp import _read
    from agents_devtools_protocol.wire.pointers import path_text, pointed_at
    from tests.protocol.test_providers import PATHS, told

    redactor = Redactor()
    printed = b"1\t\x1b[1mmysql -pab1\\n+-----BEGIN PRIVATE KEY-----\n+Ab3/Ab3/Ab3/ auth=('a', 'b')"

    def files(data):
        packer = Packer(BlobStore(), redactor)
        batches = interpreted(read_file(io.BytesIO(data), "input", Skipped()))
        for segment in numbered(batches, packer):
            for line in segment.lines.split(b"\n")[:-1]:
                check(Expander(packer.blobs).line(line) + b"\n")

    def otlp(data):
        is_protobuf = not data.startswith(b"{")
        for signal in ("traces", "logs"):
            check(encode_lines(Inference().apply(_read(data, signal, is_protobuf).envelopes)))

    def redaction(data):
        text = data.decode(errors="replace")
        check(redactor.clean(json.dumps({text[:20]: text}).encode() + b"\n"))

    def providers(data):
        try:
            [(api, reply)] = json.loads(data).items()
        except (ValueError, AttributeError, RecursionError):
            return
        if api in PATHS and data.count(b"[") + data.count(b"{") < 500:  # `told` decodes recursively
            assert "status" in told(api, reply, size=500, is_well_formed=False)[1]

    def refusals(data):
        try:
            api, request, error = json.loads(data)
        except (ValueError, TypeError, RecursionError):
            return
        if isinstance(api, str) and isinstance(request, dict) and isinstance(error, str):
            for path in pointed_at(api, request, error):
                reduce(getitem, path, request)  # the place exists
                assert path_text(request, path)

    def search(data):
        """Any text is a search, in Python and in DuckDB, and finds itself."""
        text = data.decode(errors="replace")
        for term in terms_of(text):
            assert term.is_in(" ".join(text.split()))
            for pattern in filter(None, [term.pattern, term.json_pattern]):
                duckdb.execute("select regexp_matches('a', ?)", [pattern])

    blocks = [{"type": "text", "text": ""}, {"type": "tool_use", "id": "toolu_1", "input": {}}]
    refused = {"messages": [{"role": "assistant", "content": blocks}], "tools": [{"name": "a"}]}
    errors = (
        "messages.0.content.1: toolu_1",
        "Invalid 'tools[0].name'",
        "messages.1.member.content",
    )

    def excerpts(pattern, size=6000):
        return [path.read_bytes()[:size] for path in CAPTURES.glob(pattern)]

    return {
        "files": (files, excerpts("cloudflare/*", 1500)),
        "blobs": (
            files,
            [(CAPTURES.parent / "project/released/pieces.ndjson").read_bytes()[:9000]],
        ),
        "ingest": (
            lambda data: check(encode_lines(Inference().apply(read_batch(data).envelopes))),
            excerpts("*/ingest-*"),
        ),
        "otlp": (otlp, [body for body in excerpts("otlp/*/*", 20_000) if len(body) < 20_000]),
        "refusals": (
            refusals,
            [json.dumps([api, refused, one]).encode() for api in PATHS for one in errors],
        ),
        "search": (search, [b'order "no  such" {id: 3, to: "a"} C:\\new \\n']),
        "streams": (files, excerpts("*/*.sse")),
        "redaction": (redaction, [b'api_key="a" Bearer sk-a://u:p@h?token=1 Cookie: a=b', printed]),
    } | {
        name: (providers if name == "providers" else files, one) for name, one in samples().items()
    }


def attempt(target, data):
    from agents_devtools_collector.base.errors import InputError

    with contextlib.suppress(InputError):
        target(data)


if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(
        include=["agents_devtools_collector", "agents_devtools_protocol"]
    ):
        target, seeds = targets()[sys.argv[1]]

    def mutate(data, most, seed):
        """Damage to bytes seldom gets past the JSON parser."""
        chance = random.Random(seed)
        with contextlib.suppress(ValueError, RecursionError):
            if chance.random() < 0.8:
                return reshaped(data, chance)[:most]
        return atheris.Mutate(data, most)

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup(
            [sys.argv[0], corpus, *sys.argv[2:]],
            lambda data: attempt(target, data),
            custom_mutator=mutate,
        )
        atheris.Fuzz()
