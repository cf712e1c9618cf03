"""A span is encoded on the sending thread, and keeps every promise all the same."""

import contextlib
import itertools
import sys
import time
import weakref

import pytest

from agents_devtools import devtools
from tests.support import finish_agent, free_port, run_agent, start_agent


@contextlib.contextmanager
def waiting(hook):
    """Nothing leaves the queue meanwhile."""
    with hook._emitter.transport._sending:
        yield


def spans_of_every_shape(hook):
    @hook.trace(kind="tool")
    def search(query):
        return [query]

    with hook.span("run", kind="agent", input="Hi", conversation_id="c", plain=1) as run:
        for _ in range(2):  # a parent's later children take a shorter way
            with hook.span("flat \ud800", a=1.5, b=None, c="é"):
                pass
        with hook.span("n" * 2_000, kind="odd", input=[1], model="m", nested={"a": [1]}):
            pass
        with hook.span("odd", nan=float("nan"), lone="\ud800", huge=10**5_000, model="mö"):
            pass
        with hook.span("chat", kind="llm", model="m", input_tokens=1) as chat:
            chat.set(output="first", input_tokens=2, cost_usd=0.5, one=1)
            chat.set(output={"role": "assistant"}, model=None, two=[2])
        with hook.span("paused", status="waiting", why="a person") as paused:
            paused.set(output=1)
        with hook.span("failed", model="m") as failed:
            failed.set(output=1, more=2)
            failed.set(error="refused")
        with contextlib.suppress(KeyError), hook.span("raised") as raised:
            raised.set(output=1, output_tokens=3)
            raise KeyError
        search("tea")
        run.set(output="Bye")
    run.set(output="too late")
    with hook.continued(f"00-{'a' * 32}-{'b' * 16}-01"), hook.span("continued"):
        pass


def test_the_events_are_those_that_a_base_gets_at_once(watched):
    at_once = []
    for hook in (watched.hook, devtools(enabled=False, base=at_once.append)):
        with waiting(watched.hook):
            spans_of_every_shape(hook)

    def comparable(events):
        numbers = {}
        for _, payload in events:
            assert payload.pop("durationMs", 0) >= 0
            for key in ("spanId", "runId", "parentId", "causeId"):
                if payload.get(key):
                    payload[key] = numbers.setdefault(payload[key], len(numbers))
        return events

    expected = comparable([[one["type"], one["payload"]] for one in at_once])
    assert comparable(watched.rows("type, payload", "events")) == expected
    assert len(expected) == 22


def test_values_and_times_are_those_of_the_call_and_no_object_is_kept(watched):
    class Text(str):
        __slots__ = ("__weakref__",)

    flat, nested, text = {"n": 1}, [[1]], Text("own")
    kept = weakref.ref(text)
    with waiting(watched.hook):
        with watched.hook.span(text, input=flat, nested=nested, model=text):
            pass
        with watched.hook.span("short", input=flat, nested=nested) as span:
            span.delta(text)
            span.set(output=flat, text=text)
            flat["n"] = nested[0][0] = 2
        ended = time.time() * 1000
        del text
        assert kept() is None
    assert watched.rows("input, output, attributes") == [
        [{"n": 1}, None, {"nested": [[1]]}],
        [{"n": 1}, {"n": 1}, {"nested": [[1]], "text": "own"}],
    ]
    times = [one["event"]["timestamp"] for one in watched.collector.get("/events")["envelopes"]]
    assert max(times[-5:]) <= ended


def test_deltas_are_joined_only_where_nothing_comes_between(watched, monkeypatch):
    now = time.time()
    monkeypatch.setattr("agents_devtools._tracing.span.time", lambda: now)
    with waiting(watched.hook), watched.hook.span("a") as one, watched.hook.span("b") as other:
        now += 0.25
        one.delta("1")
        now += 0.001
        one.delta("2")
        one.delta("3", reasoning=True)
        other.delta("4")
        watched.hook.emit("between")
        other.delta("5")
        now += 1
        other.delta("6")
    events = watched.rows("type, coalesce(payload ->> 'text', payload ->> 'reasoning')", "events")
    assert [text or kind for kind, text in events[2:-2]] == ["12", "3", "4", "between", "5", "6"]


def test_the_first_token_has_the_time_of_the_first_of_joined_deltas(watched, monkeypatch):
    times = itertools.count(int(time.time()), 1 / 128)
    monkeypatch.setattr("agents_devtools._tracing.span.time", times.__next__)
    monkeypatch.setattr("agents_devtools._tracing.span.perf_counter", itertools.count().__next__)
    with waiting(watched.hook), watched.hook.span("chat", kind="llm") as chat:
        for letter in "abc":
            chat.delta(letter)
    assert watched.rows("output, first_token_ms") == [["abc", pytest.approx(1000 / 128, abs=0.01)]]


def test_a_result_survives_another_thread_that_reads_the_span(watched):
    """The profiler stands for a thread that sets a result in the middle of the read."""
    for wanted in range(12):
        with watched.hook.span("read") as span:
            calls = itertools.count()
            sys.setprofile(lambda *_: next(calls) == wanted and span.set(output=1, model="m", n=1))  # noqa: B023
            try:
                assert span._payload.name == "read"
            finally:
                sys.setprofile(None)
            assert next(calls) > wanted
    assert watched.rows("output, model, attributes") == [[1, "m", {"n": 1}]] * 12


def test_the_queue_is_bounded_in_bytes_and_its_loss_is_counted(start_collector, tmp_path):
    source = """
        import tracemalloc
        observability._emitter.transport._capacity = 200_000  # in the place of 64 MiB
        tracemalloc.start()
        with observability.span("run"):
            for n in range(300):
                with observability.span("step", input="i" * 400_000, text="a" * 5_000) as step:
                    step.delta("d" * 5_000)
                    step.set(output="o" * 500)
            for n in range(5_000):
                with observability.span("bare"): ...
        print(tracemalloc.get_traced_memory()[1], flush=True)
        input()
        observability.flush(60)
    """
    port = free_port()
    agent = start_agent(source, f"http://127.0.0.1:{port}", folder=tmp_path)
    assert int(agent.stdout.readline()) < 3_000_000
    collector = start_collector(port=port)
    agent.stdin.write("\n")
    finish_agent(agent)
    [delivered] = collector.column("select count(*) from events where type like 'span:%'")
    [dropped] = collector.column("select sum(events) from losses where place = 'client'")
    assert (delivered + dropped, dropped > delivered) == (2 + 300 * 3 + 5_000 * 2, True)


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["pass", "os._exit(0)"])
def test_spans_of_a_fork_a_finaliser_and_a_signal_arrive_once(collector, ending):
    source = f"""
        import gc, os, signal, warnings
        warnings.filterwarnings("ignore", ".*fork.*")  # from 3.12, of any process with a thread

        def work(name):
            with observability.span(name, input=name) as span:
                span.set(output=[name])

        class Cyclic:
            def __init__(self): self.me = self
            def __del__(self): work("finaliser")

        signal.signal(signal.SIGINT, lambda *_: work("signal"))
        signal.raise_signal(signal.SIGINT)
        gc.set_threshold(1)
        for _ in range(300):
            Cyclic()
            work("main")
        gc.collect()
        if child := os.fork():
            os.waitpid(child, 0)
        work("after")
        {ending}
    """
    run_agent(source, collector.url)
    whole = "status = 'ok' and (input ->> '$') = name and (output ->> 0) = name"
    counts = dict(collector.rows(f"select name, count(*) from spans where {whole} group by 1"))
    assert counts == {"signal": 1, "main": 300, "finaliser": 300, "after": 2}
    assert collector.column("select count(*) from events") == [603 * 2]
