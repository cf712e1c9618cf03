"""`python stacks.py RUNTIME [SECONDS]`: busy work, with its stacks read as often as can be.

It fails if the process crashes, a result is wrong, a variable outlives its frame, the garbage
collector is left off, or a step that hangs does not show its line.
"""

import sys

RUNTIME, SECONDS = sys.argv[1], float(sys.argv[2]) if sys.argv[2:] else 60
if RUNTIME == "gevent":
    from gevent import monkey

    monkey.patch_all()

import asyncio  # noqa: E402
import faulthandler  # noqa: E402
import gc  # noqa: E402
import socket  # noqa: E402
import time  # noqa: E402
import weakref  # noqa: E402
from collections import Counter  # noqa: E402
from concurrent.futures import ThreadPoolExecutor  # noqa: E402

from agents_devtools import devtools  # noqa: E402
from agents_devtools._stacks import places, watcher  # noqa: E402

faulthandler.enable()
seen, alive = Counter(), weakref.WeakSet()


def note(frames, with_text, written=places.written):
    seen["stacks"] += 1
    seen["hangs"] += any(code.co_name == "hang" for code, _ in frames)
    return written(frames, with_text)


places.written = note
nobody = socket.socket()
nobody.bind(("127.0.0.1", 0))
observability = devtools(f"http://127.0.0.1:{nobody.getsockname()[1]}")
watcher._YOUNGEST = watcher._ROUND = 0
watcher.TICK, watcher._SHARE_OF_A_CORE = 0.0002, 10
sys.setswitchinterval(1e-5)
gc.set_threshold(20)
END = time.monotonic() + SECONDS


class Garbage:
    """A cycle with a finaliser, which lets other threads run inside a collection."""

    def __init__(self):
        self.me = self
        alive.add(self)

    def __del__(self):
        seen["freed"] += 1


def recurse(depth):
    _garbage = Garbage()
    return recurse(depth - 1) + 1 if depth else 0


async def numbers(depth, library):
    if depth:
        async for one in numbers(depth - 1, library):
            yield one
    else:
        for one in range(3):
            await library.sleep(0)
            yield recurse(one)


async def work(library, in_thread):
    while time.monotonic() < END:
        with observability.span("work"):
            assert [one async for one in numbers(4, library)] == [0, 1, 2]
            assert await in_thread(recurse, 30) == 30
        seen["rounds"] += 1


async def on_asyncio():
    async def hang():
        with observability.span("hang"):
            await asyncio.sleep(SECONDS)

    with observability.span("all"):
        async with asyncio.TaskGroup() as group:
            group.create_task(hang())
            await asyncio.gather(*(work(asyncio, asyncio.to_thread) for _ in range(20)))


async def on_trio(trio):
    async def hang():
        with observability.span("hang"):
            await trio.sleep(SECONDS)

    with observability.span("all"):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(hang)
            for _ in range(20):
                nursery.start_soon(work, trio, trio.to_thread.run_sync)


def on_threads():
    def hang():
        with observability.span("hang"):
            time.sleep(SECONDS)

    def work():
        while time.monotonic() < END:
            with observability.span("work"):
                assert recurse(50) == 50
                time.sleep(0.0001)
            seen["rounds"] += 1

    with ThreadPoolExecutor(9) as pool:
        for job in [pool.submit(one) for one in (hang, *[work] * 8)]:
            job.result()


if RUNTIME == "trio":
    __import__("trio").run(on_trio, sys.modules["trio"])
elif RUNTIME in ("asyncio", "uvloop"):
    __import__(RUNTIME).run(on_asyncio())
else:
    on_threads()
while alive and time.monotonic() < END + 60:
    gc.collect()  # it does nothing while another thread is collecting
print(sys.version.split()[0], RUNTIME, dict(seen))
assert gc.isenabled()
assert not alive, len(alive)
assert seen["hangs"]
