"""Whatever fails inside the client, the agent goes on as it would without it."""

import asyncio
import copy
import inspect
import itertools
import pickle
import sys

import pytest

import agents_devtools
from agents_devtools import Connection, Hook, Recovery, Schedule, Span
from tests.client.conftest import Watched
from tests.support import run_agent

CLIENT = agents_devtools.__path__[0]
# Entering one of these cannot be guarded by the function itself. Only a full stack makes it fail.
GUARDS = {"guarded", "count_loss", "devtools", "span", "trace", "decorate", "open_span", "call"}
GUARDS |= {"__enter__", "__exit__", "__aenter__", "__aexit__", "__call__", "_generator", "_begin"}
GUARDS |= {"_body_in", "set", "delta"}


class Injected(Exception):
    pass


def agent(new_hook):
    hook = new_hook(capture_state=lambda: {"a": 1})

    class Shop:
        observability = hook

        @hook.trace(kind="tool")
        def double(self, number):
            return number * 2

    @hook.trace
    def count():
        with hook.span("inside"):
            yield from (1, 2)

    async def wait():
        async with hook.span("async"):
            return 3

    hook.emit("state:update", {"b": [object()]})
    with hook.span("run", kind="agent", input={"q": 1}, model="m", more=1) as run:
        run.delta("delta")
        run.set(output=[1], other=2)
        results = [Shop().double(2), *count(), bool(Shop().observability)]
        try:
            wait().send(None)
        except StopIteration as stop:
            results.append(stop.value)
        try:
            with hook.span("outer"), hook.recovery("why", max_attempts=1) as recovery:
                recovery.attempt()
                recovery.scheduled(1)
                with hook.schedule("job", every=1).run(), hook.connection(), hook.span("inner"):
                    raise KeyError("the agent's own") from OSError()
        except KeyError as error:
            results.append(error.args[0])
    hook.flush(0)
    return results


def test_each_call_that_the_client_makes_may_fail(collector):
    watched = Watched(collector)
    expected = agent(watched.new_hook)
    assert expected == [4, 1, 2, True, 3, "the agent's own"]

    def fail_at(wanted):
        calls = itertools.count()

        def profile(frame, event, function):
            caller = frame.f_back if event == "call" else frame
            if event not in ("call", "c_call") or not caller.f_code.co_filename.startswith(CLIENT):
                return
            code = frame.f_code
            is_the_agents = event == "call" and code.co_filename == __file__
            is_guard = (
                event == "call" and code.co_name in GUARDS and caller.f_code.co_name != "guarded"
            )
            resumes = event == "c_call" and function.__name__ in ("send", "callable")
            if not (is_the_agents or is_guard or resumes) and next(calls) == wanted:
                raise Injected(f"{code.co_name} {function}")

        return profile

    for wanted in itertools.count():
        sys.setprofile(fail_at(wanted))
        try:
            assert agent(watched.new_hook) == expected
        finally:
            has_failed = sys.getprofile() is None  # Python removes a profiler that raises
            sys.setprofile(None)
        if not has_failed:
            break
    assert wanted > 500
    assert watched.hook.flush(30)


@pytest.mark.parametrize("kind", [Hook, Span, Recovery, Schedule, Connection])
def test_every_public_method_is_behind_the_guard(kind):
    methods = (one for name, one in inspect.getmembers(kind, inspect.isfunction) if name[0] != "_")
    assert all(one.__code__.co_name == "guarded" or one.guards_itself for one in methods)


def test_what_holds_a_helper_can_be_copied_and_pickled(watched):
    hook = watched.new_hook(base=lambda event: None)
    with hook.span("open") as span:
        held = [hook, span, hook.schedule("job", every=1), hook.connection(), hook.recovery("why")]
        for copied in (
            copy.deepcopy(held),
            list(map(copy.copy, held)),
            pickle.loads(pickle.dumps(held)),
        ):
            assert copied[1].span_id == span.span_id
            with copied[2].run():
                pass
    assert watched.rows("runs, status", "schedules") == [[3, "executed"]]
    assert watched.rows("status") == [["ok"]]


def test_a_traced_generator_is_still_a_function(watched):
    from pydantic import BaseModel

    class Feed(BaseModel):
        @watched.hook.trace
        def items(self, first: int):
            """Its own words."""
            yield first

        @watched.hook.trace
        async def later(self):
            yield 2

    async def read():
        return [item async for item in Feed().later()]

    assert inspect.isfunction(Feed.items)
    assert inspect.isgeneratorfunction(Feed().items)
    assert inspect.isasyncgenfunction(Feed().later)
    assert (str(inspect.signature(Feed().items)), Feed.items.__doc__) == (
        "(first: int)",
        "Its own words.",
    )
    assert [*Feed().items(1), *asyncio.run(read())] == [1, 2]


def test_a_sandbox_that_imports_the_program_again_shares_the_client(collector):
    source = """
        import sys
        for name in [name for name in sys.modules if name.startswith("agents_devtools")]:
            del sys.modules[name]
        from agents_devtools import devtools
        with observability.span("outside"), devtools().span("inside"): ...
    """
    run_agent(source, collector.url)
    assert collector.rows("select count(distinct sender), count(distinct run_id) from spans") == [
        [1, 1]
    ]


def test_a_descriptor_that_the_host_has_reused_is_left_alone(collector, tmp_path):
    source = f"""
        import os
        observability.emit("before")
        observability.flush(30)
        os.closerange(3, 64)
        with open({str(tmp_path / "own")!r}, "w") as own:
            observability.emit("after")
            assert observability.flush(30)
            own.write("mine")
    """
    run_agent(source, collector.url)
    assert (tmp_path / "own").read_text() == "mine"
