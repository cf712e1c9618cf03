"""Varied events, shaped like the real captures: a run of three spans in every ten events."""

import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import Any

from msgspec import json

from agents_devtools_protocol import channel_for
from benchmarks.harness import Served

Event = dict[str, Any]

_START_MS = 1_798_000_000_000
_INSTANCES = 40
_WORDS = [
    "why", "did", "sales", "fall", "in", "the", "east", "region", "last", "quarter", "order",
    "refund", "tent", "delivery", "report", "주문", "배송", "退货", "warehouse", "customer",
    "revenue", "compare", "search", "policy",
]  # fmt: skip


def events(start_ms: float = _START_MS, seed: int = 1) -> Iterator[Event]:
    """Endless, and the same for the same seed."""
    chance = random.Random(seed)
    for story in count():
        instance = chance.randrange(_INSTANCES)
        parts = [*_run(chance, f"{seed}-{story // 3}"), *_upkeep(chance, story)]
        for step, (event_type, payload) in enumerate(parts):
            yield {
                "type": event_type,
                "agent": ("OrderAgent", "SupportChat")[instance % 2],
                "name": f"shop-{instance}",
                "payload": payload,
                "timestamp": start_ms + story * 20 + step * 2,
            }


def entries(some: Iterator[Event], size: int) -> list[Event]:
    return [{"channel": channel_for(one["type"]), "event": one} for one in islice(some, size)]


def bodies(total: int, size: int, seed: int = 1) -> list[bytes]:
    """`/ingest` bodies of `size` events each."""
    source = events(seed=seed)
    return [json.encode({"v": 1, "events": entries(source, size)}) for _ in range(total // size)]


def write_recording(path: Path, total: int) -> Path:
    with path.open("wb") as file:
        for seq, one in enumerate(islice(events(), total), 1):
            head = {"v": 1, "seq": seq, "receivedAt": one["timestamp"]}
            file.write(json.encode(head | {"channel": channel_for(one["type"]), "event": one}))
            file.write(b"\n")
    return path


@contextmanager
def fed(served: Served, rate: int, start_ms: float | None = None) -> Iterator[None]:
    """Send `rate` events a second meanwhile, and check that they all arrive."""
    before = served.value("select count(*) from events")
    done = threading.Event()

    def feed() -> int:
        own, source = Served(served.url), events(start_ms or time.time() * 1000, seed=2)
        started, sent = time.perf_counter(), 0
        while not done.wait(max(started + sent / rate - time.perf_counter(), 0)):
            own.call("/ingest", json.encode({"v": 1, "events": entries(source, rate // 20)}))
            sent += rate // 20
        return sent

    with ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(feed)
        try:
            yield
        finally:
            done.set()
    served.expect(before + feeding.result())


def _sentence(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(_WORDS, k=words))


def _run(chance: random.Random, conversation: str) -> list[tuple[str, Event]]:
    run, call, tool = (f"{chance.getrandbits(64):016x}" for _ in range(3))
    question, answer = _sentence(chance, 6), _sentence(chance, 10)
    root = {"spanId": run, "runId": run, "name": "answer", "kind": "agent"}
    chat = {"spanId": call, "runId": run, "parentId": run, "name": "chat", "kind": "llm"}
    search = {"spanId": tool, "runId": run, "parentId": run, "kind": "tool"}
    search["name"] = chance.choice(("search", "sql", "refund"))
    usage = {"inputTokens": chance.randrange(2000), "outputTokens": chance.randrange(200)}
    outcome = {"status": "error", "error": "timed out"} if chance.random() < 0.02 else {}
    return [
        ("span:start", root | {"input": question, "conversationId": conversation}),
        ("span:start", search | {"input": {"query": _sentence(chance, 3)}}),
        ("span:end", search | {"status": "ok", "output": [chance.random()]} | outcome),
        (
            "span:start",
            chat | {"model": "gpt-4o-mini", "input": [{"role": "user", "content": question}]},
        ),
        ("span:end", chat | {"status": "ok", "output": answer} | usage),
        ("span:end", root | {"status": "ok"}),
    ]


def _upkeep(chance: random.Random, story: int) -> list[tuple[str, Event]]:
    key = f"{chance.getrandbits(48):012x}"
    fiber = {"fiberId": key, "fiberName": "import-catalog", "managed": False}
    turn = fiber | {"fiberName": f"__cf_internal_chat_turn:{key}"}
    incident = {"incidentId": key, "attempt": 1, "maxAttempts": 3, "recoveryKind": "continue"}
    job = {"id": f"job-{story % 25}", "callback": f"sweep{story % 5}"}
    pairs: list[list[tuple[str, Event]]] = [
        [("fiber:run:started", fiber), ("fiber:run:completed", fiber | {"elapsedMs": 2})],
        [("fiber:run:started", turn), ("fiber:run:completed", turn | {"elapsedMs": 2})],
        [("connect", {"connectionId": key}), ("disconnect", {"connectionId": key, "code": 1000})],
        [("chat:recovery:attempt", incident), ("chat:recovery:completed", incident)],
        [("schedule:execute", job), ("rpc", {"method": "sweep"})],
        [("message:request", {}), ("message:response", {})],
    ]
    [pair] = chance.choices(pairs, weights=(10, 10, 10, 1, 20, 49))
    return [*pair, ("state:update", {"snapshot": {"counter": story}}), ("rpc", {"method": "ask"})]
