"""Generated conversations that look alike come back exactly as they were made."""

import json
import os
from dataclasses import dataclass, field
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.json import encode

from agents_devtools_collector.pipeline.inference import Inference
from agents_devtools_collector.sources.ingest import read_batch
from tests.collector.conversation.talks import asks, result, says, user
from tests.support import T0

pytestmark = pytest.mark.slow

DONE = says("It is done, just as you asked.")
STEP = st.fixed_dictionaries(
    {"failures": st.sampled_from([0, 0, 0, 1, 2]), "compacts": st.booleans()}
)
PLAN = st.fixed_dictionaries(
    {
        "turns": st.lists(st.lists(STEP, min_size=1, max_size=4), min_size=1, max_size=3),
        "ids": st.sampled_from(["unique", "counted", "same", "long"]),
        "history": st.sampled_from(["whole", "window", "cut results", "compacted"]),
        "has_clock": st.booleans(),
    }
)


@dataclass
class Made:
    """One model call, with the right answers about it."""

    id: str
    conversation: int
    turn: int
    previous: str | None
    messages: list
    reply: dict | None  # None if it failed
    started: int = field(default=0)


def conversation(number, plan):
    """Only its first message tells it from the others."""
    task, history, calls, steps = user(f"I am guest {number}."), [], [], count()
    for turn, planned in enumerate(plan["turns"]):
        history.append(user("Go on.") if turn else task)
        for place, step in enumerate(planned):
            n = next(steps)
            if plan["history"] == "window" and len(history) > 5:
                history = [task, *history[-4:]]
            elif plan["history"] == "cut results":
                history[:-1] = [
                    one | {"content": "(cut)"} if one["role"] == "tool" else one
                    for one in history[:-1]
                ]
            elif plan["history"] == "compacted" and step["compacts"] and place and len(history) > 4:
                history = [task, user(f"Summary so far: {n} steps were done.")]
            call_id = {"unique": f"call_{number:08}_{n:08}", "counted": f"c{n}", "same": "c"}
            call_id["long"] = f"call_{n % 2:020}"
            reply = DONE if place == len(planned) - 1 else asks("book", ids=[call_id[plan["ids"]]])
            system = {
                "role": "system",
                "content": "Book berths." + f" It is {n}." * plan["has_clock"],
            }
            for answer in [None] * step["failures"] + [reply]:
                previous = calls[-1].id if calls else None
                own = f"{number}-{len(calls):02}"
                calls.append(Made(own, number, turn, previous, [system, *history], answer))
            history += [reply] if reply is DONE else [reply, result(reply, "done")]
    return calls


def events_of(call, route):
    ids = {"spanId": call.id, "runId": call.id, "name": "m", "kind": "llm"}
    ending = {"status": "ok", "output": call.reply} if call.reply else {"status": "error"}
    if route == "otlp":
        payloads = [("end", ids | ending | {"input": call.messages, "durationMs": 1_000})]
    else:
        ids |= {"follows": call.previous or ""} if route == "hook" else {}
        start = {"api": "chat", "request": {"messages": call.messages}}
        payloads = [("start", ids | start), ("end", ids | ending)]
    for part, payload in payloads:
        at = T0 + call.started + 1_000 * (part == "end")
        event = {"type": f"span:{part}", "agent": "harbour", "payload": payload, "timestamp": at}
        yield {"channel": "agents:span", "event": event} | (
            {} if route == "otlp" else {"sender": "p"}
        )


def recorded(calls, route):
    """Each call is stored before the next arrives."""
    inference, stored = Inference(), []
    for call in calls:
        batch = read_batch(encode({"v": 1, "events": list(events_of(call, route))}))
        stored += (json.loads(encode(one)) for one in inference.apply(batch.envelopes))
        inference.written()
    return [one | {"v": 1, "seq": seq} for seq, one in enumerate(stored, 1)]


@st.composite
def arrivals(draw):
    plans = draw(st.lists(PLAN, min_size=1, max_size=4))
    waiting = [conversation(number, plan) for number, plan in enumerate(plans)]
    order = draw(st.permutations([n for n, calls in enumerate(waiting) for _ in calls]))
    calls = [waiting[number].pop(0) for number in order]
    for place, call in enumerate(calls):
        call.started = place * 3_000
    if any(plan["ids"] == "long" for plan in plans):  # until it is seen twice, it counts as unique
        return calls
    return draw(st.just(calls) | st.permutations(calls))


def groups(calls, key):
    return sorted(sorted(one.id for one in calls if key(one) == k) for k in set(map(key, calls)))


@given(arrivals(), st.sampled_from(["hook", "tap", "otlp"]))
@settings(
    max_examples=int(os.environ.get("SEARCH_EXAMPLES", 15)),
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
def test_interleaved_retried_trimmed_compacted_and_shuffled(load, calls, route):
    assert_as_made(load(recorded(calls, route)), calls)


def assert_as_made(data, calls):
    members = (
        "select list(span_id order by span_id) from spans where kind = 'llm' group by {} order by 1"
    )
    assert data.column(members.format("conversation_id")) == groups(calls, lambda c: c.conversation)
    assert data.column(members.format("run_id")) == groups(
        calls, lambda c: (c.conversation, c.turn)
    )
    assert data.rows("select distinct status, missing_spans, input like 'Summary%' from runs") == [
        ["ok", 0, False]
    ]
    assert data.column("select count(*) from runs") == [
        len({(c.conversation, c.turn) for c in calls})
    ]
    tools = """
        select call.span_id from spans as tool
        join spans as call on tool.span_id = call.span_id || '-t1' and tool.run_id = call.run_id
        order by 1
    """
    asking = sorted(one.id for one in calls if one.reply not in (None, DONE))
    assert data.column(tools) == asking
    assert data.column("select count(*) from spans where kind = 'tool'") == [len(asking)]
    previous = """
        select own.span_id, earlier.span_id from _calls join spans as own using (first_seq)
        left join spans as earlier on earlier.first_seq = previous_seq
    """
    assert dict(data.rows(previous)) == {one.id: one.previous for one in calls}
