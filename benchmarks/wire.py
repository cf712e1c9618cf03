"""What watching HTTP adds to the caller's thread.

The transport answers from memory, so a request is only httpx's own work. Each figure is the
thread's CPU time with the hook, less that without it; the two take turns in one process.
"""

import json
import time
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any

from agents_devtools import devtools
from benchmarks.harness import Setup, collector, report

_URL = "https://models.example.test/v1/chat/completions"
_CHUNKS = 1_000
_REPLY = {"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]}
_FRAME = b'data: {"choices":[{"index":0,"delta":{"content":"word "}}]}\n\n'


def _request_of(size: int) -> bytes:
    messages = [{"role": "user", "content": "word " * 200}] * (size // 1000)
    return json.dumps({"model": "m", "messages": messages}).encode()


def run(setup: Setup) -> None:
    import httpx

    def answer(request: httpx.Request) -> httpx.Response:
        if "x-stream" in request.headers:
            chunks: Iterator[bytes] = iter([_FRAME] * _CHUNKS)
            return httpx.Response(200, content=chunks)
        return httpx.Response(200, json=_REPLY)

    client = httpx.Client(transport=httpx.MockTransport(answer))
    bare: Any = httpx.Client.send

    def call(request: httpx.Request, send: Any) -> None:
        response = send(client, request, stream="x-stream" in request.headers)
        for _ in response.iter_bytes():
            pass

    def added(request: httpx.Request, times: int, pause: float) -> float:
        samples: list[list[float]] = [[], []]
        for _ in range(times):
            for send, spent in zip((bare, httpx.Client.send), samples, strict=True):
                if pause:
                    hook.flush(30)
                    time.sleep(pause)
                started = time.thread_time()
                call(request, send)
                spent.append(time.thread_time() - started)
        hook.flush(30)
        return (median(samples[1]) - median(samples[0])) * 1e6

    post = partial(client.build_request, "POST")
    small, stream = _request_of(1_000), {"x-stream": ""}
    cases = {
        "A model call of 1 kB": (post(_URL, content=small), 200, 0),
        "A model call of 30 kB": (post(_URL, content=_request_of(30_000)), 50, 0),
        "A model call of 3 MB": (post(_URL, content=_request_of(3_000_000)), 10, 0),
        "A model call after a pause, with cold caches": (post(_URL, content=small), 30, 0.01),
        "A streamed chunk": (post(_URL, content=small, headers=stream), 5, 0),
        "Any other request": (post("https://shop.example.test/orders", content=b"{}"), 1000, 0),
    }
    with collector() as served:
        hook = devtools(served.url)
        for label, (request, times, pause) in cases.items():
            share = _CHUNKS if "x-stream" in request.headers else 1
            rounds = range(setup.size(7, 1))
            report(
                label, [added(request, setup.size(times, 1), pause) / share for _ in rounds], "µs"
            )
