"""Real hangs in real processes, and the lines that are shown for them."""

import re
import signal
import textwrap
from contextlib import contextmanager

import pytest

from tests.support import cli, finish_agent, run_agent, start_agent, wait_for

# Each span is named by the comment on the line at which it hangs.
HANGS = """
    import asyncio, concurrent.futures as cf, socket, threading, time, anyio.to_thread
    span, never = observability.span, threading.Event()

    def on_lock():
        lock = threading.Lock()
        with span("lock"), lock:
            lock.acquire()  # lock

    def on_socket():
        ours, theirs = socket.socketpair()
        with span("socket"):
            ours.makefile().readline()  # socket

    def in_pool():
        with span("pool"), cf.ThreadPoolExecutor() as pool:
            list(pool.map(lambda _: never.wait(), [1]))  # pool

    def asking():
        with span("person"):
            input()  # person

    def around_a_loop():
        async def slow():
            with span("quick"): ...
            await asyncio.Future()  # around
        with span("around"):
            asyncio.run(slow())

    async def inner():
        yield await asyncio.Event().wait()  # generators

    async def outer():
        async for item in inner():
            yield item

    async def generators():
        async for _ in outer(): ...

    async def gather():
        async def slow():
            await asyncio.Queue().get()  # gather
        await asyncio.gather(asyncio.sleep(0), slow())

    async def group():
        async def slow():
            await asyncio.sleep(600)  # group
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(slow())

    async def anyio_group():
        async def slow():
            await anyio.sleep_forever()  # anyio_group
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(slow)

    async def wait_for():
        async def slow():
            await asyncio.Future()  # wait_for
        await asyncio.wait_for(slow(), 600)

    async def shield():
        async def slow():
            await asyncio.Future()  # shield
        await asyncio.shield(slow())

    async def nested():
        async def slow():
            await asyncio.Future()  # nested
        await asyncio.gather(asyncio.gather(slow()))

    async def timed_gather():
        async def slow():
            await asyncio.Future()  # timed_gather
        await asyncio.wait_for(asyncio.gather(slow()), 600)

    async def timed_job():
        def slow():
            never.wait()  # timed_job
        await asyncio.wait_for(asyncio.get_running_loop().run_in_executor(None, slow), 600)

    async def to_thread():
        def slow():
            never.wait()  # to_thread
        await asyncio.to_thread(slow)

    async def anyio_thread():
        def slow():
            never.wait()  # anyio_thread
        await anyio.to_thread.run_sync(slow)

    async def main():
        works = generators, gather, group, anyio_group, wait_for, shield, to_thread, anyio_thread
        works += nested, timed_gather, timed_job
        await asyncio.gather(*(observability.trace(work)() for work in works))

    for work in on_lock, on_socket, in_pool, asking, around_a_loop:
        threading.Thread(target=work).start()
    asyncio.run(main())
"""
KINDS = re.findall(r"# (\w+)$", HANGS, re.MULTILINE)


@contextmanager
def hanging(source, url, **options):
    with start_agent(source, url, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def line_of(source, mark):
    """In the script, which starts with two lines more."""
    lines = textwrap.dedent(source).splitlines()
    return next(n for n, line in enumerate(lines, 3) if line.endswith(f"# {mark}"))


def named(name, source):
    return f"\n    observability = devtools(name={name!r})" + source


def rows(collector, name, columns, view="spans", where="true"):
    return collector.rows(
        f"select {columns} from {view} where instance = 'agent/{name}' and {where}"
    )


@pytest.fixture(scope="module")
def hangs(shared_collector):
    def seen():
        columns = "name, waiting_at, source_lines, waiting_for"
        found = rows(shared_collector, "hangs", columns, where="waiting_at is not null")
        return len(found) == len(KINDS) and {name: rest for name, *rest in found}

    with hanging(named("hangs", HANGS), shared_collector.url):
        return wait_for(seen)


@pytest.mark.parametrize("kind", KINDS)
def test_an_open_step_shows_the_line_that_it_waits_at(hangs, kind):
    stack, source, reason = hangs[kind]
    frame, text = source[-1]
    assert f"/agent.py:{line_of(HANGS, kind) + 1} in " in frame
    assert text.endswith(f"# {kind}")
    assert frame in stack
    assert not any("agents_devtools/" in one for one in stack)
    assert reason == ("person" if kind == "person" else None)


@pytest.mark.slow
def test_a_killed_process_shows_where_it_last_was(start_collector, tmp_path):
    source = """
    import time
    with observability.span("job"), observability.span("nap", "tool"):
        time.sleep(600)
    """
    collector = start_collector("--record", tmp_path / "r.ndjson")
    with hanging(source, collector.url):
        wait_for(lambda: collector.column("select count(waiting_at) from spans") == [2])
    wait_for(lambda: collector.column("select status from runs") == ["interrupted"])
    collector.stop()
    for command in ("check", "tail"):
        assert "agent.py:6 in <module>" in cli(command, tmp_path / "r.ndjson").stdout
    cli("export", tmp_path / "r.ndjson", "-o", tmp_path / "r.html")
    assert "last seen at: " in (tmp_path / "r.html").read_text()


def test_without_content_no_source_text_is_sent_and_no_variable_is_read(shared_collector):
    source = """
    import time
    observability = devtools(name="bare", capture_content=False)
    class Trap:
        def __getattribute__(self, name): raise SystemExit(name)
    with observability.span("job"):
        try:
            with observability.span("fails"):
                raise ValueError("private words")
        except ValueError:
            trap = Trap()
        time.sleep(600)  # private words
    """
    with hanging(source, shared_collector.url):
        wait_for(lambda: rows(shared_collector, "bare", "1", where="waiting_at is not null"))
    assert (
        rows(shared_collector, "bare", "source_lines ->> '$[0][1]', source_lines is null")
        == [[None, False]] * 2
    )
    assert "private" not in str(rows(shared_collector, "bare", "payload", "events"))


def test_a_debugger_is_said_as_such_and_the_stack_goes_with_the_wait(shared_collector):
    source = """
    with observability.span("job"):
        breakpoint()
        print("done")
    """
    process = start_agent(named("pdb", source), shared_collector.url)
    wait_for(lambda: rows(shared_collector, "pdb", "waiting_for") == [["debugger"]])
    process.stdin.write("continue\n")
    finish_agent(process)
    assert rows(shared_collector, "pdb", "status, waiting_at, waiting_for") == [["ok", None, None]]


@pytest.mark.slow
def test_a_lone_agent_is_stuck_after_a_minute_until_it_goes_on(shared_collector):
    source = """
    import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    with observability.span("job"):
        signal.sigwait([signal.SIGUSR1])
        signal.pause()
    """

    def found():
        return rows(shared_collector, "lone", "rule, severity, summary", "findings")

    with hanging(named("lone", source), shared_collector.url) as process:
        [[rule, severity, summary]] = wait_for(found, 120)
        assert (rule, severity) == ("stuck-run", "info")
        assert summary.endswith("agent.py:7 in <module>: signal.sigwait([signal.SIGUSR1])")
        process.send_signal(signal.SIGUSR1)
        wait_for(lambda: not found())


def test_synchronous_work_that_holds_a_loop_is_named(shared_collector):
    source = """
    import asyncio, time

    async def blocks():
        with observability.span("blocks"):
            await asyncio.sleep(0.2)
            time.sleep(1.2)

    async def yields():
        with observability.span("yields"):
            end = time.monotonic() + 2.5
            while time.monotonic() < end:
                time.sleep(0.01)
                await asyncio.sleep(0)

    async def main():
        await asyncio.gather(blocks(), yields())

    asyncio.run(main(), debug=False)
    """
    run_agent(named("loop", source), shared_collector.url)
    runs = dict(rows(shared_collector, "loop", "name, run_id", "runs"))
    columns = "rule, severity, run_id, summary"
    [[*found, summary]] = rows(shared_collector, "loop", columns, "findings")
    assert found == ["blocked-loop", "warning", runs["blocks"]]
    assert f"while 1 other run waited ({runs['yields']})" in summary
    assert summary.endswith("agent.py:10 in blocks: time.sleep(1.2)")


def test_a_span_knows_its_line_and_a_failure_the_text_of_its_causes(shared_collector):
    source = """
    import json

    @observability.trace(kind="tool")  # tool
    def read(text):
        try:
            return json.loads(text)
        except ValueError as error:
            raise LookupError("no order") from error

    @observability.trace
    def plan():
        read("{")

    try:
        with observability.span("run"):  # run
            plan()  # step
    except LookupError: ...
    """
    run_agent(named("fails", source), shared_collector.url)
    places = dict(rows(shared_collector, "fails", "name, split_part(location, ':', -1)::int - 1"))
    marks = {"read": "tool", "plan": "step", "run": "run"}
    assert places == {name: line_of(source, mark) for name, mark in marks.items()}
    columns = "source_lines ->> '$[*][1]', causes ->> '$[0].source[*][1]'"
    assert rows(shared_collector, "fails", columns, where="name = 'read'") == [
        [['raise LookupError("no order") from error'], ["return json.loads(text)"]]
    ]
    [[summary]] = rows(shared_collector, "fails", "summary", "findings")
    assert summary.endswith('agent.py:12 in read: raise LookupError("no order") from error')


def test_a_task_that_no_line_called_has_its_definition(shared_collector):
    source = """
    @observability.trace  # here
    async def main(): ...
    __import__("asyncio").run(main())
    """
    run_agent(named("task", source), shared_collector.url)
    [[location]] = rows(shared_collector, "task", "location")
    assert location.endswith(f"agent.py:{line_of(source, 'here') + 1}")


def test_text_that_was_edited_since_the_start_is_not_shown(shared_collector):
    source = """
    import os, time
    os.utime(__file__, (0, time.time() + 60))
    try:
        with observability.span("run"):
            1 / 0
    except ZeroDivisionError: ...
    """
    run_agent(named("edited", source), shared_collector.url)
    assert rows(shared_collector, "edited", "source_lines ->> '$[*][1]'") == [[[None]]]
