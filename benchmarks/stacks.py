"""What it costs to watch 1,000 open spans, and none."""

import subprocess
import sys

from benchmarks.harness import Setup, collector, report

_PROGRAM = """
import asyncio, gc, sys, threading, time
from agents_devtools import devtools
from agents_devtools._stacks import watcher
spans, seconds = int(sys.argv[1]), float(sys.argv[2])
hook = devtools(sys.argv[3])

# The watcher gives the GIL up when it sleeps, so its CPU time between two sleeps is a bound.
longest = woke = 0.0
def sleep(seconds):
    global longest, woke
    longest = max(longest, time.thread_time() - woke)
    time.sleep(seconds)
    woke = time.thread_time()
watcher.sleep = sleep

# Any thread's allocation can start a collection of the program's whole heap.
def leave_out(phase, _):
    global woke
    if threading.get_ident() != main_thread:
        woke += time.thread_time() * (1 if phase == "stop" else -1)
main_thread = threading.get_ident()
gc.callbacks.append(leave_out)

async def wait(depth):
    await (wait(depth - 1) if depth else asyncio.Event().wait())

async def step():
    with hook.span("step"):
        await wait(10)

async def main():
    with hook.span("wakes the thread"):
        tasks = [asyncio.create_task(step()) for _ in range(spans)]
    await asyncio.sleep(seconds / 4)
    before = time.process_time()
    await asyncio.sleep(seconds)
    print((time.process_time() - before) / seconds * 100, longest * 1000)

asyncio.run(main())
"""


def run(setup: Setup) -> None:
    for spans in (1000, 0):
        command = [sys.executable, "-c", _PROGRAM, str(spans), str(setup.size(16, 1))]
        with collector() as served:
            command.append(served.url)
            rounds = [subprocess.check_output(command).split() for _ in range(setup.size(3, 1))]
        report(f"With {spans:,} spans open, of a core", [float(one[0]) for one in rounds], "%")
        report("The longest hold of the GIL", [float(one[1]) for one in rounds], "ms")
