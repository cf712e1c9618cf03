import copy
import pickle

import pytest

from agents_devtools import devtools
from tests.support import run_agent


def test_at_module_level_the_agent_is_the_script(collector):
    run_agent("observability.emit('queue:create', {'id': 'q'})", collector.url + "/ingest/")
    assert collector.rows("select instance, channel, payload from events") == [
        ["agent/main", "agents:schedule", {"id": "q"}]
    ]


def test_at_class_level_the_agent_is_the_class(watched):
    class Support:
        observability = watched.new_hook(agent=None, name=None)

        def __init__(self, name):
            self.name = name

        @observability.trace(kind="tool")
        def search(self, query, *more, limit=3):
            return [query]

    class Billing(Support):
        pass

    support = Support(watched.name)
    support.observability.emit("hello")
    assert Billing(watched.name).search("tea", "pot", limit=1) == ["tea"]
    assert watched.rows("agent, type", "events") == [
        ["Support", "hello"],
        ["Billing", "span:start"],
        ["Billing", "span:end"],
    ]
    assert watched.rows("input, output") == [
        [{"query": "tea", "limit": 1, "*args": ["pot"]}, ["tea"]]
    ]
    assert vars(support) == {"name": watched.name}


def test_a_name_that_raises_or_emits_does_no_harm():
    seen = []

    class Agent:
        observability = devtools(enabled=False, base=seen.append)

        @property
        def name(self):
            self.observability.emit("inner")
            raise RuntimeError

    Agent().observability.emit("outer")
    assert [(one["type"], one["name"]) for one in seen] == [("inner", None), ("outer", None)]


def test_base_gets_the_event_unchanged_and_only_our_copy_has_the_state(watched):
    class Base:
        events = []  # noqa: RUF012

        def emit(self, event):
            self.events.append(event)
            raise RuntimeError("a broken base")

    class Agent:
        observability = watched.new_hook(base=Base(), capture_state=True)

        def __init__(self):
            self.state = {"n": 1, "text": "x" * 300, "list": [1, 2], "set": {1}, "dict": {"a": 1}}

    payload = {}
    Agent().observability.emit("state:update", payload)
    Agent().observability.emit("rpc")
    assert Base.events[0]["payload"] is payload
    assert payload == {}
    snapshot = {"n": 1, "text": "x" * 200 + "…(truncated)"}
    snapshot |= {"list": "[array(2)]", "set": "[set(1)]", "dict": "[object]"}
    assert watched.payloads() == [{"snapshot": snapshot}, {}]


def test_a_large_state_is_capped(watched):
    for state in ({f"k{n}": n for n in range(60)}, {f"k{n}": "x" * 200 for n in range(45)}):
        watched.new_hook(capture_state=state.copy).emit("state:update")
    many, heavy = (payload["snapshot"] for payload in watched.payloads())
    assert (len(many), many["…"]) == (51, "10 more keys")
    assert heavy == {"[truncated]": True, "keys": [f"k{n}" for n in range(45)]}


def test_a_whole_event_and_a_payload_that_is_no_object(watched):
    watched.hook.emit({"type": "rpc", "payload": {"a": 1}, "timestamp": 1798000000000, "id": "e"})
    watched.hook.emit("note", "plain text")
    assert watched.payloads() == [{"a": 1}, {"value": "plain text"}]
    assert watched.collector.get("/events")["envelopes"][-2]["event"]["id"] == "e"


def test_switched_off_it_sends_nothing_and_wraps_nothing(collector):
    source = """
        def work(): ...
        assert observability.trace(work) is work
        with observability.span("s") as span:
            span.set(output=1)
            observability.emit("x")
        assert observability.flush()
    """
    run_agent(source, collector.url, env={"AGENTS_DEVTOOLS": "0"})
    assert collector.get("/health")["total"] == 0


@pytest.mark.parametrize("endpoint", ["ftp://127.0.0.1", "http://", "http://127.0.0.1:port"])
def test_a_bad_endpoint_shows_only_in_flush(endpoint):
    hook = devtools(endpoint)
    hook.emit("x")
    assert hook.flush() is False


def test_a_hook_can_be_copied_and_pickled(watched):
    copy.deepcopy(watched.hook).emit("copied")
    pickle.loads(pickle.dumps(watched.hook)).emit("pickled")
    assert watched.rows("type", "events") == [["copied"], ["pickled"]]


def test_a_pickle_does_not_hold_the_token(collector, monkeypatch):
    monkeypatch.setenv("AGENTS_DEVTOOLS_TOKEN", "sesame")
    hook = devtools(collector.url, integrations=False)
    assert b"sesame" not in pickle.dumps(hook)
    assert pickle.loads(pickle.dumps(hook))._emitter.transport is hook._emitter.transport


def test_recovery_helper(watched):
    with watched.hook.recovery("stalled", max_attempts=3) as chain:
        chain.scheduled(0.5)
        chain.attempt()

    def give_up(max_attempts):
        with watched.hook.recovery(max_attempts=max_attempts) as chain:
            chain.attempt()
            raise TimeoutError("still down")

    for max_attempts in (1, 2):
        with pytest.raises(TimeoutError):
            give_up(max_attempts)
    assert watched.rows("status, attempts, max_attempts, reason", "incidents") == [
        ["completed", 1, 3, "stalled"],
        ["exhausted", 1, 1, "TimeoutError: still down"],
        ["failed", 1, 2, "TimeoutError: still down"],
    ]


def test_schedule_helper(watched):
    def state():
        return watched.rows("status, confirmed, runs, retries, last_error", "schedules")[0]

    job = watched.hook.schedule("sweep", every=20)
    assert state() == ["pending", True, 0, 0, None]
    with pytest.raises(KeyError), job.run():
        raise KeyError("k")
    assert state() == ["failed", True, 1, 0, "KeyError: 'k'"]
    with job.run():
        job.retry("busy")
        assert state() == ["retrying", True, 2, 1, "busy"]
    assert state() == ["executed", True, 2, 1, "busy"]
    job.cancel()
    assert state()[0] == "cancelled"
    assert watched.rows("interval_ms", "schedules") == [[20_000]]


def test_connection_helper(watched):
    with watched.hook.connection("a") as connection:
        connection.close(1001, "bye")
    with watched.hook.connection("b"):
        pass
    watched.hook.connection("c")
    assert watched.rows("connection_id, status, close_code, reason", "connections") == [
        ["a", "closed", 1001, "bye"],
        ["b", "closed", None, None],
        ["c", "open", None, None],
    ]


def test_without_content_spans_keep_their_figures_and_lose_their_words(watched):
    hook = pickle.loads(pickle.dumps(watched.new_hook(capture_content=False)))

    @hook.trace
    def answer(question):
        with hook.span("chat", input=question, model="m") as span, hook.recovery():
            span.delta("private")
            span.set(output="private", input_tokens=5)
            raise ValueError(question)

    with pytest.raises(ValueError, match="private"):
        answer("private")
    assert "private" not in str(watched.payloads())
    assert watched.rows("error, input_tokens") == [["ValueError", None], ["ValueError", 5]]
