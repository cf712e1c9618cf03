"""Agents that send their whole history with each call, beside Phoenix over OTLP."""

import base64
import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from agents_devtools import devtools
from benchmarks.harness import COMMAND, OURS, Served, Setup, collector, compare, report
from benchmarks.phoenix import phoenix, spans_in

Messages = list[dict[str, Any]]

_WORDS = [f"w{number:x}" for number in range(4000)] + ["\n", "=", '"a"', "—"] * 200
_DELTAS = 30


def histories(calls: int, seed: int, image_bytes: int = 0) -> Iterator[Messages]:
    """20 kB of instructions, and 3 kB more with each call."""
    chance = random.Random(seed)

    def text(size: int) -> str:
        return " ".join(chance.choices(_WORDS, k=size // 5))

    messages: Messages = [{"role": "system", "content": text(20_000)}]
    for turn in range(calls):
        call = {"id": f"c{turn}", "function": {"name": "read", "arguments": f'{{"n":{turn}}}'}}
        messages.append({"role": "assistant", "content": text(200), "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": text(2_800)})
        if image_bytes:
            data = base64.b64encode(chance.randbytes(image_bytes * 3 // 4)).decode()
            image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
            messages.append({"role": "user", "content": [image]})
        yield messages


def _play(url: str, requests: Iterator[Messages]) -> tuple[int, float, float]:
    """The unique bytes; and the CPU seconds of a late call, and of `json.dumps` of its input."""
    hook, spent = devtools(url), []
    with hook.span("fix", kind="agent", input="Fix it."):
        for messages in requests:
            started = time.process_time()
            with hook.span("chat", kind="llm", input=messages, model="gpt-4o") as call:
                for _ in range(_DELTAS):
                    call.delta("word ")
                call.set(output="word " * _DELTAS, input_tokens=1000, output_tokens=_DELTAS)
            hook.flush(60)  # a real model takes seconds, in which the queue drains
            spent.append(time.process_time() - started)
            with hook.span("read", kind="tool", input={"n": len(spent)}) as tool:
                tool.set(output=next(m for m in messages[::-1] if m["role"] == "tool")["content"])
    hook.flush(60)
    dumps = [_seconds(lambda: json.dumps(messages), time.process_time) for _ in range(11)]
    return (
        len(json.dumps(messages, ensure_ascii=False).encode()),
        median(spent[-11:]),
        median(dumps),
    )


def _seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    work()
    return clock() - started


def _command(*arguments: object) -> None:
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, check=False)
    if done.returncode > 1:
        raise RuntimeError(done.stderr)


def _inspect_last_call(served: Served) -> float:
    last = "from spans where kind = 'llm' order by first_seq desc limit 1"
    asked = json.dumps({"seq": served.value(f"select first_seq {last}")}).encode()
    return _seconds(
        lambda: [served.call(f"/api/read/{n}", asked) for n in ("span", "previous_call")]
    )


def _workload(label: str, folder: Path, runs: int, calls: int, image_bytes: int = 0) -> Path:
    print(label)
    path = folder / f"{runs}-{calls}-{image_bytes}.ndjson"
    with collector("--record", path) as served:
        played = [_play(served.url, histories(calls, seed, image_bytes)) for seed in range(runs)]
        unique, (_, call, dumps) = sum(one[0] for one in played), played[-1]
        report("  The recording against unique content", [path.stat().st_size / unique], "×")
        report("  The first query of `runs`", [_seconds(lambda: served.value("from runs"))], "s")
        report(
            "  The last call and the one before, for the inspector",
            [_inspect_last_call(served)],
            "s",
        )
        report("  `check`", [_seconds(lambda: _command("check", path))], "s")
        export = ("export", "--url", served.url, "-o", folder / "export.ndjson")
        report("  `export`", [_seconds(lambda: _command(*export))], "s")
        pair = [
            f"--run={served.value(f'select {end}(run_id) from runs')}" for end in ("min", "max")
        ]
        report("  `diff`", [_seconds(lambda: _command("diff", "--url", served.url, *pair))], "s")
        report("  The collector's peak", [served.megabytes("VmHWM")], "MB")
        report("  The agent's CPU for a late call, with delivery", [call * 1000], "ms")
        report("  `json.dumps` of its messages", [dumps * 1000], "ms")
    return path


def _otlp_bodies(calls: int) -> Iterator[bytes]:
    trace_id = os.urandom(16)
    for messages in histories(calls, 0):
        request = ExportTraceServiceRequest()
        spans = request.resource_spans.add().scope_spans.add().spans
        span = spans.add(trace_id=trace_id, span_id=os.urandom(8), name="chat gpt-4o")
        span.start_time_unix_nano = span.end_time_unix_nano = time.time_ns()
        span.attributes.add(key="gen_ai.operation.name").value.string_value = "chat"
        span.attributes.add(key="gen_ai.input.messages").value.string_value = json.dumps(messages)
        yield request.SerializeToString()


def _over_otlp(
    served: Served, bodies: list[bytes], count: Callable[[], int], folder: Path
) -> list[float]:
    started = time.perf_counter()
    for body in bodies:
        served.call("/v1/traces", body, "application/x-protobuf")
    while count() < len(bodies):
        if time.perf_counter() - started > 600:
            raise RuntimeError("Not every span was stored")
        time.sleep(0.1)
    stored = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return [time.perf_counter() - started, stored / 1e6, served.megabytes("VmHWM")]


def _beside_phoenix(setup: Setup, calls: int) -> None:
    bodies, figures = list(_otlp_bodies(calls)), {}
    with tempfile.TemporaryDirectory() as name, collector("--record", Path(name, "s")) as ours:
        figures[OURS] = _over_otlp(
            ours, bodies, lambda: ours.value("select count(*) from spans"), Path(name)
        )
    if python := setup.peer_python("phoenix"):
        with tempfile.TemporaryDirectory() as name, phoenix(python, Path(name)) as theirs:
            figures["Phoenix"] = _over_otlp(theirs, bodies, lambda: spans_in(theirs), Path(name))
    for place, (label, unit) in enumerate(
        [("until queryable", "s"), ("on disk", "MB"), ("peak memory", "MB")]
    ):
        compare(
            f"{calls} calls over OTLP: {label}",
            {name: [one[place]] for name, one in figures.items()},
            unit,
        )


def run(setup: Setup) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        longest = _workload("1,000 calls", folder, 1, setup.size(1000, 3))
        if not setup.tiny:
            _workload("200 calls", folder, 1, 200)
            _workload("Ten runs of 200 calls", folder, 10, 200)
            _workload("60 screenshots of 500 kB", folder, 1, 60, 500_000)
        _command("export", longest, "--expand", "-o", large := folder / "large.ndjson")
        for path in (folder / "empty.ndjson", large):
            with collector("--record", path) as served:
                size = path.stat().st_size / 1e6
                report(f"Start to listening, on {size:,.0f} MB", [served.seconds_to_start], "s")
    _beside_phoenix(setup, setup.size(200, 2))
