"""A failed run is blamed on the step that its exception came from, and on no other."""

import asyncio
import contextlib
import contextvars
import json
from concurrent.futures import ThreadPoolExecutor

import pytest


def fail(hook, name, error):
    with hook.span(name, kind="tool"):
        raise error


def handled_then_crash(hook):
    with contextlib.suppress(KeyError):
        fail(hook, "cache", KeyError("miss"))
    json.loads("{")


def crash_in_the_handler(hook):
    try:
        fail(hook, "cache", KeyError("miss"))
    except KeyError:
        json.loads("{")


def same_error_again(hook):
    with contextlib.suppress(ValueError), hook.span("first", kind="tool"):
        json.loads("{")
    json.loads("{")


def wrapped_without_from(hook):
    try:
        fail(hook, "pay", KeyError("card"))
    except KeyError:
        raise RuntimeError("no") from None


def raises_after_a_fallback(hook):
    try:
        fail(hook, "primary", ConnectionError("down"))
    except ConnectionError:
        with hook.span("fallback", kind="tool"):
            pass
        raise ValueError("The answer is no JSON")  # noqa: B904


def clean_up(hook):
    try:
        with hook.span("plan"):
            fail(hook, "click", ValueError("gone"))
    finally:
        with contextlib.suppress(OSError):
            fail(hook, "close", OSError("already"))


def in_a_context_manager(hook):
    @contextlib.contextmanager
    def step(name):
        with hook.span(name, kind="tool"):
            yield

    with step("outer"), step("inner"):
        raise ValueError


async def slow(hook, name, seconds, error=None):
    with hook.span(name, kind="tool"):
        await asyncio.sleep(seconds)
        raise error


async def earlier_of_two(hook):
    jobs = slow(hook, "charge", 0, OSError("down")), slow(hook, "mail", 0.01, OSError("down"))
    raise (await asyncio.gather(*jobs, return_exceptions=True))[0]


async def task_group(hook):
    async with asyncio.TaskGroup() as group:
        group.create_task(slow(hook, "charge", 0, OSError("down")))
        group.create_task(slow(hook, "bystander", 60))


async def wait_for(hook):
    await asyncio.wait_for(slow(hook, "crawl", 60), 0.01)


async def timeout(hook):
    async with asyncio.timeout(0.01):
        with hook.span("plan"):
            await slow(hook, "crawl", 60)


def in_a_thread(hook):
    with ThreadPoolExecutor() as pool:
        pool.submit(contextvars.copy_context().run, fail, hook, "fetch", OSError()).result()


def reported_as_data(hook):
    with hook.span("book", kind="tool") as span:
        span.set(error="no seats are left")
    raise RuntimeError("Booking failed: no seats are left")


@pytest.mark.parametrize(
    ("work", "step"),
    [
        (handled_then_crash, "run"), (crash_in_the_handler, "run"), (same_error_again, "run"),
        (wrapped_without_from, "pay"), (clean_up, "click"), (in_a_context_manager, "inner"),
        (earlier_of_two, "charge"), (task_group, "charge"), (wait_for, "crawl"), (timeout, "crawl"),
        (in_a_thread, "fetch"), (reported_as_data, "book"), (raises_after_a_fallback, "run"),
    ],
)  # fmt: skip
def test_the_step_to_blame(watched, work, step):
    with contextlib.suppress(Exception), watched.hook.span("run", kind="agent"):
        if asyncio.iscoroutine(result := work(watched.hook)):
            asyncio.run(result)
    [[status, cause]] = watched.rows("status, cause_span_id", "runs")
    assert (status, dict(watched.rows("span_id, name"))[cause]) == ("error", step)


def test_causes_and_members_are_kept_and_a_status_costs_no_stack(watched):
    with contextlib.suppress(Exception), watched.hook.span("run") as span:
        span.set(status="error")
        try:
            raise KeyError("deep") from OSError("deeper")
        except KeyError as error:
            raise ExceptionGroup("both", [ValueError("one")]) from error
    [[stack, causes]] = watched.rows("stack, causes")
    assert stack[0].endswith("in test_causes_and_members_are_kept_and_a_status_costs_no_stack")
    assert [(one["relation"], one["error"]) for one in causes] == [
        ("member", "ValueError: one"), ("cause", "KeyError: 'deep'"), ("cause", "OSError: deeper"),
    ]  # fmt: skip


def test_an_early_ok_does_not_hide_a_crash(watched):
    with contextlib.suppress(OSError), watched.hook.span("early") as span:
        span.set(status="ok")
        raise OSError
    with contextlib.suppress(OSError), watched.hook.span("deliberate") as span:
        try:
            raise OSError
        except OSError:
            span.set(status="ok")
            raise
    assert watched.rows("status") == [["error"], ["ok"]]


def test_a_traced_generator_refuses_wrong_arguments_at_the_call(watched):
    @watched.hook.trace
    def search(query):
        yield query

    with pytest.raises(TypeError):
        search(limit=1)
    assert search("a").__name__ == "search"
    assert watched.rows("status") == [["error"]]


def test_a_traced_generator_belongs_to_the_span_in_which_it_was_called(watched):
    @watched.hook.trace
    def chunks():
        with watched.hook.span("chunk"):
            yield 1

    with watched.hook.span("caller"):
        stream = chunks()
    with watched.hook.span("consumer"):
        list(stream)
    assert watched.parents() == {
        "caller": None,
        "consumer": None,
        "chunks": "caller",
        "chunk": "chunks",
    }


@pytest.mark.parametrize("fresh", [True, False], ids=["fresh contexts", "taking turns"])
def test_a_span_in_a_generator_keeps_its_children(watched, fresh):
    @contextlib.contextmanager
    def answering(name):
        with watched.hook.span(name):
            yield

    def chunks(name, opened):
        with opened(name):
            for number in range(2):
                with watched.hook.span(f"{name}{number}"):
                    pass
                yield

    streams = [chunks("a", watched.hook.span), chunks("b", answering)]
    for stream in streams * 3:
        contextvars.copy_context().run(next, stream, None) if fresh else next(stream, None)
    parents = watched.parents()
    assert [parents[name] for name in ("a0", "a1", "b0", "b1")] == ["a", "a", "b", "b"]
