import asyncio
import contextvars
import inspect
import io
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import run_agent


def test_a_span_is_visible_while_it_runs(watched):
    with watched.hook.span("chat", kind="llm", input={"q": 1}, model="m", temperature=0) as span:
        span.delta("Hel")
        span.delta("lo")
        assert watched.rows("status, input, output, model, duration_ms, input_tokens") == [
            ["running", {"q": 1}, "Hello", "m", None, None]
        ]
        span.set(output="Hello!", input_tokens=5, output_tokens=0, finish="stop")
    columns = "status, output, input_tokens, output_tokens, attributes, duration_ms > 0"
    assert watched.rows(columns) == [
        ["ok", "Hello!", 5, 0, {"temperature": 0, "finish": "stop"}, True]
    ]


def test_fields_that_are_set_before_the_start_join_those_given(watched):
    span = watched.hook.span("early", given=1)
    span.set(added=2)
    with span:
        pass
    assert watched.rows("attributes") == [[{"given": 1, "added": 2}]]


def test_an_exception_passes_through_and_is_recorded(watched):
    class Unprintable(Exception):
        def __str__(self):
            raise RuntimeError

    for error in (ValueError("bad row"), Unprintable(), asyncio.CancelledError()):
        with pytest.raises(type(error)) as raised, watched.hook.span("work"):
            raise error
        assert raised.value is error
    assert watched.rows("status, error, stack::varchar like '%test_spans.py%'") == [
        ["error", "ValueError: bad row", True],
        ["error", "Unprintable", True],
        ["cancelled", None, None],
    ]


async def test_concurrent_tasks_keep_their_own_trees(watched):
    both_started = asyncio.Barrier(2)

    async def run(name):
        async with watched.hook.span(name):
            await both_started.wait()
            with watched.hook.span(f"{name} child"):
                await both_started.wait()

    await asyncio.gather(run("a"), run("b"))
    assert watched.parents() == {"a": None, "b": None, "a child": "a", "b child": "b"}


def test_a_shared_pool_never_puts_a_job_under_the_wrong_run(watched):
    def job(name):
        with watched.hook.span(name):
            pass

    with ThreadPoolExecutor(1) as pool:
        for run in "ab":
            with watched.hook.span(run):
                pool.submit(contextvars.copy_context().run, job, f"{run} carried").result()
                pool.submit(job, f"{run} bare").result()
    assert watched.parents() == {
        **{"a": None, "a carried": "a", "a bare": None},
        **{"b": None, "b carried": "b", "b bare": None},
    }


def test_a_returned_stream_is_left_unread(watched):
    stream = io.StringIO("tokens")
    assert watched.hook.trace(lambda: stream)() is stream
    assert stream.tell() == 0
    assert watched.rows("output") == [["<StringIO>"]]


def test_a_generator_keeps_its_protocol_and_its_consumer_is_not_its_child(watched):
    @watched.hook.trace
    def numbers():
        with watched.hook.span("inside"):
            received = yield 1
        try:
            yield received
        except KeyError:
            yield "caught"
        return "done"

    assert inspect.isgeneratorfunction(numbers)
    generator = numbers()
    assert next(generator) == 1
    with watched.hook.span("consumer"):
        assert generator.send("sent") == "sent"
    assert generator.throw(KeyError()) == "caught"
    with pytest.raises(StopIteration, match="done"):
        next(generator)
    assert watched.parents() == {"numbers": None, "inside": "numbers", "consumer": None}
    assert watched.rows("status, output, attributes")[0] == ["ok", "done", {"items": 3}]


def test_a_span_left_open_in_a_generator_does_not_adopt_later_work(watched):
    def items():
        with watched.hook.span("leaked"):
            yield

    generator = items()
    with watched.hook.span("first run"):
        next(generator)
    with watched.hook.span("second run"):
        generator.close()
        with watched.hook.span("child"):
            pass
    assert watched.parents() == {
        "first run": None,
        "leaked": "first run",
        "second run": None,
        "child": "second run",
    }


def test_a_span_that_outlives_its_generator_adopts_nothing(watched):
    def items():
        yield watched.hook.span("abandoned").__enter__()

    def later():
        with watched.hook.span("later"):
            pass

    abandoned = [contextvars.copy_context().run(next, items()) for _ in range(50)]
    later()
    assert watched.parents()["later"] is None
    for span in abandoned:
        span.__exit__(None, None, None)


@pytest.mark.slow
@pytest.mark.parametrize("traced", ["@observability.trace('stream')", "# with block"])
def test_an_async_generator_closed_by_another_task(collector, traced):
    body = "yield 1" if traced.startswith("@") else "with observability.span('stream'): yield 1"
    source = f"""
        import asyncio

        {traced}
        async def stream():
            {body}

        async def main():
            items = stream()
            await anext(items)
            await asyncio.create_task(items.aclose())
            with observability.span("later"): ...

        asyncio.run(main())
    """
    run_agent(source, collector.url)
    assert collector.rows("select name, status, parent_id from spans order by first_seq") == [
        ["stream", "cancelled", None],
        ["later", "ok", None],
    ]


def test_an_async_generator_left_to_the_loops_shutdown(collector):
    source = """
        import asyncio

        @observability.trace
        async def stream():
            try:
                yield 1
            finally:
                await asyncio.sleep(0)
                print("cleaned up")

        async def main():
            global kept
            kept = [stream() for _ in range(10)]
            for items in kept:
                await anext(items)

        asyncio.run(main())
    """
    assert run_agent(source, collector.url) == "cleaned up\n" * 10
    assert collector.rows("select status, count(*) from spans group by 1") == [["cancelled", 10]]


async def test_a_traced_coroutine_keeps_its_signature(watched):
    @watched.hook.trace(kind="tool")
    async def search(query: str) -> list:
        """Find things."""
        return [query]

    assert inspect.iscoroutinefunction(search)
    assert (str(inspect.signature(search)), search.__doc__) == (
        "(query: str) -> list",
        "Find things.",
    )
    assert await search("tea") == ["tea"]
    assert watched.rows("name, kind, output") == [["search", "tool", ["tea"]]]
