"""What it costs to rebuild runs from messages: in ingest, and in memory."""

import sys
import time
import tracemalloc
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from msgspec import json

from agents_devtools_collector.pipeline.inference import Inference
from agents_devtools_collector.sources.ingest import read_batch
from benchmarks.harness import COMMAND, Setup, free_port, in_turns, report, server

# The collector, with requests still translated, but no call followed.
_WITHOUT = """
from agents_devtools_collector.__main__ import main
from agents_devtools_collector.conversation.tracker import Tracker
Tracker.call_began = Tracker.span_ended = lambda *_: None
main()
"""
_SYSTEM = {"role": "system", "content": "Follow the airline's policy. " * 200}
_TOOLS = [
    {"type": "function", "function": {"name": f"tool{n}", "description": "Looks it up. " * 40}}
    for n in range(14)
]


def _events(conversations: int, calls: int) -> Iterator[dict[str, Any]]:
    """As the hook sends them. Each call but the last asks for a tool."""
    for number in range(conversations):
        messages: list[Any] = [_SYSTEM, {"role": "user", "content": f"Change booking {number}."}]
        for turn in range(calls):
            own = f"{number:010x}{turn:06x}"
            ids = {"spanId": own, "runId": own, "name": "gpt-4o", "kind": "llm"}
            ids["follows"] = f"{number:010x}{turn - 1:06x}" if turn else ""
            asked = {"id": f"call_{own}", "function": {"name": "tool1", "arguments": "{}"}}
            reply: dict[str, Any] = {"role": "assistant", "content": f"Step {own}."}
            reply |= {"tool_calls": [asked]} if turn < calls - 1 else {}
            request = {"model": "gpt-4o", "messages": list(messages), "tools": _TOOLS}
            ending = {"status": "ok", "output": reply, "reply": {"body": {"choices": [reply]}}}
            for kind, more in (("start", {"api": "chat", "request": request}), ("end", ending)):
                event = {"type": f"span:{kind}", "payload": ids | more, "agent": "loop"}
                yield {"channel": "agents:span", "event": event | {"timestamp": time.time() * 1000}}
            result = f"Booking {own}. " * 40
            messages += [reply, {"role": "tool", "tool_call_id": asked["id"], "content": result}]


def _bodies(conversations: int, calls: int) -> Iterator[bytes]:
    events = _events(conversations, calls)
    while batch := list(islice(events, 50)):
        yield json.encode({"v": 1, "sender": "s", "events": batch})


def _ingest(command: list[str], conversations: int, calls: int) -> float:
    """The collector's CPU time for a call, in µs."""
    port = free_port()
    flags = ["--no-open", "-p", port, "--ui-port", port]
    with server([*command, *flags], port, "/health", {"AGENTS_DEVTOOLS_OTLP_PORT": "0"}) as served:
        served.value("select count(*) from events")
        before = served.cpu_seconds()
        for body in _bodies(conversations, calls):
            served.call("/ingest", body)
        served.value("select count(*) from events")
        return (served.cpu_seconds() - before) / conversations / calls * 1e6


def _held(conversations: int) -> list[float]:
    """The megabytes that the stage alone holds, after each batch."""
    tracemalloc.start()
    inference, held = Inference(), []
    for body in _bodies(conversations, 2):
        inference.apply(read_batch(body).envelopes)
        inference.written()
        held.append(tracemalloc.get_traced_memory()[0] / 1e6)
    tracemalloc.stop()
    return held


def run(setup: Setup) -> None:
    commands = {"with": COMMAND, "without": [sys.executable, "-c", _WITHOUT]}
    for calls in (12, setup.size(200, 3)):
        size = setup.size(4_000 // calls, 2)
        contenders = {name: partial(_ingest, one, size, calls) for name, one in commands.items()}
        for name, rounds in in_turns(setup.size(5, 1), contenders).items():
            report(f"CPU for one of {calls} calls, {name} inference", rounds, "µs")
    held = _held(setup.size(100_000, 4))
    report("Held after 25,000 conversations", [held[len(held) // 4]], "MB")
    report("  and after 100,000", held[-1:], "MB")
