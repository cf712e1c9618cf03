"""What watching a tool adds to the caller's thread.

Each figure is the thread's CPU time for a model call and the function call after it, when the reply
asks for that function, less the time when it does not. The two take turns in one process.
"""

import json
import time
from collections.abc import Callable
from itertools import count
from statistics import median

from agents_devtools import devtools
from benchmarks.harness import Setup, collector, report

_URL = "https://models.example.test/v1/chat/completions"
_REQUEST = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Go"}]}).encode()


def _look_up(city: str, days: int = 1) -> dict[str, object]:
    return {"city": city, "days": days, "sky": "rain"}


def _reply(tool: str | None) -> bytes:
    call = {"id": "call_1", "function": {"name": tool, "arguments": '{"city": "Nice"}'}}
    message = {"tool_calls": [call]} if tool else {"content": "Rain."}
    return json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()


def run(setup: Setup) -> None:
    import httpx

    replies = [b""]
    client = httpx.Client(
        transport=httpx.MockTransport(lambda _: httpx.Response(200, content=replies[0]))
    )
    numbers = count()

    def step(name: str | None, tools: dict[str, Callable[..., object]], pause: float) -> float:
        replies[0] = _reply(name)
        hook.flush(30)
        time.sleep(pause)
        started = time.thread_time()
        client.post(_URL, content=_REQUEST)
        _look_up("Nice")
        return time.thread_time() - started

    def added(name: Callable[[], str], is_listed: bool, pause: float) -> float:
        samples = []
        for _ in range(setup.size(30, 1)):
            asked = name()
            tools: dict[str, Callable[..., object]] = {asked: _look_up} if is_listed else {}
            samples.append(step(asked, tools, pause) - step(None, tools, pause))
        return median(samples) * 1e6

    def measure(label: str, name: Callable[[], str], is_listed: bool, pause: float = 0) -> None:
        report(label, [added(name, is_listed, pause) for _ in range(setup.size(7, 1))], "µs")

    with collector() as served:
        hook = devtools(served.url)
        measure("A watched tool", lambda: "weather", True)
        measure("A watched tool after a pause, with cold caches", lambda: "weather", True, 0.01)
        if not served.value("select count(*) from spans where name = 'weather' and not inferred"):
            raise RuntimeError("The tool was not watched")
        measure("A tool that is not found", lambda: "elsewhere", False)
        measure("The first call of a tool, which finds it", lambda: f"t{next(numbers)}", True)
        heap = [{"id": [number]} for number in range(setup.size(1_000_000, 10))]
        label = f"The same, with {2 * len(heap):,} more objects"
        measure(label, lambda: f"t{next(numbers)}", True)
