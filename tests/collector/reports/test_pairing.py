"""Each case is two lists of runs. Those with the same key belong together, and no others do."""

import random
import uuid

import pytest

from agents_devtools_collector.reports.differing import side_of
from agents_devtools_collector.reports.pairing import pair_runs, with_stories
from agents_devtools_collector.reports.particulars import Prompts
from agents_devtools_collector.reports.remote import RemoteData
from tests.collector.stories import run, span
from tests.histories import prose
from tests.support import Collector, write_recording

WOES = ["the tent leaks", "my stove will not light", "wrong size of boots", "no parcel came"]
CITIES = ["北京", "上海", "南京", "广州", "東京", "京都", "서울"]
LONG = prose(30_000)


def asked(key, user, system="Be brief.", earlier=(), later=None, **fields):
    messages = [{"role": "system", "content": system}, *earlier, {"role": "user", "content": user}]
    calls = [messages, *([[{"role": "user", "content": later}]] if later else [])]
    return key, calls, fields


def old(n, **fields):
    return asked(n, f"Please answer this request. Ticket {n}: {WOES[n % 4]}", **fields)


def new(n, **fields):
    return asked(n, f"A customer says {WOES[n % 4]} (#{n}). Reply in 3 lines.", **fields)


def each(make, keys=range(20)):
    return [make(key) for key in keys]


def chats(template, then="Thanks"):
    def turns(n):
        first = template.format(n)
        said = [{"role": "user", "content": first}, {"role": "assistant", "content": template}]
        ids = {"conversationId": f"{len(template)}-{n}"}
        return [asked((n, 0), first, **ids), asked((n, 1, then), then, earlier=said, **ids)]

    return [one for n in range(6) for one in turns(n)]


def stamped(make):
    return lambda n: make(n, system=f"Request {uuid.uuid4()} at 2027-01-01T10:{n:02}:00Z")


GRID = [(a, b) for a in range(1, 6) for b in range(1, 6)]
CASES = {
    "a new template": (each(old), each(new)),
    "only a number": (
        each(lambda n: asked(n, f"ticket {n}")),
        each(lambda n: asked(n, f"In 3 lines: no. {n}")),
    ),
    "one added and one removed": (each(old), each(new, [*range(1, 20), 24])),
    "the same with no ids": (
        each(lambda w: asked(w, f"Help: {w}"), [*WOES, "the red lamp is dim at night"]),
        each(lambda w: asked(w, f"Help: {w}"), [*WOES, "the red kettle is cold at night"]),
    ),
    "other tickets": (each(old), each(new, range(20, 40))),
    "one of many again": (each(old), [asked(7, f"See to #7: {WOES[3]}")]),
    "one that is new": (each(old), [new(27)]),
    "in the system prompt": (
        each(lambda n: asked(n, "Go", f"You handle order {n}")),
        each(lambda n: asked(n, "Go", f"Order {n} is yours. Be kind."), range(1, 21)),
    ),
    "in a later call": (
        each(lambda n: asked(n, "Plan", later=f"Now do job {n}")),
        each(lambda n: asked(n, "Plan", later=f"Job {n} is next")),
    ),
    "late in a long input": (
        each(lambda n: asked(n, f"{LONG} Case {n}"), range(4)),
        each(lambda n: asked(n, f"Read: {LONG} It is case {n}."), range(4)),
    ),
    "no spaces": (
        each(lambda c: asked(c, f"请查询{c}的天气"), CITIES),
        each(lambda c: asked(c, f"告诉我{c}今天冷不冷"), CITIES),
    ),
    "only their order": (
        each(lambda k: asked(k, f"What is {k[0]} minus {k[1]}?"), GRID),
        each(lambda k: asked(k, f"Work out {k[0]} - {k[1]}."), GRID),
    ),
    "trials": (each(old, [1, 2, 10] * 3), each(new, [1, 2, 10] * 3)),
    "trials of one input": (each(old, [1] * 3), each(new, [1] * 3)),
    "trials of two unrelated inputs": (
        each(old, [1] * 3),
        each(lambda n: asked(n, "Write a poem"), [2] * 3),
    ),
    "a random id in each prompt": (
        each(stamped(old), [1, 2, 3] * 2),
        each(stamped(new), [1, 2, 3] * 2),
    ),
    "more of each input": (
        each(old),
        each(lambda n: asked(n, f"#{n}: {WOES[n % 4]}. From {'abcdefghijklmnopqrst'[n] * 5}")),
    ),
    "conversations": (chats("Ticket {} is open"), chats("Please see to no. {} today")),
    "conversations that go their own ways": (
        chats("Ticket {} is open", "Cancel it"),
        chats("Please see to no. {} today", "When do you close?"),
    ),
    "no content, and other outcomes": (
        [(n, [], {"status": "error" if n == 0 else "ok"}) for n in range(3)],
        [(n, [], {}) for n in range(3, 6)],
    ),
}


def events_of(name, side, runs):
    order = list(enumerate(runs))
    if side:  # a conversation keeps its own order
        random.Random(1).shuffle(order)
        order.sort(key=lambda one: one[1][0][1] if "conversationId" in one[1][2] else 0)
    for at, (place, (_, calls, fields)) in enumerate(order):
        id = f"{name}/{side}/{place}"
        steps = (span(id, "llm", "chat", at + n / 10, input=one) for n, one in enumerate(calls))
        yield from run(id, *steps, at=at, **fields)


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    events = [
        event
        for name, sides in CASES.items()
        for side, runs in enumerate(sides)
        for event in events_of(name, side, runs)
    ]
    path = write_recording(tmp_path_factory.mktemp("pairing") / "runs.ndjson", events)
    collector = Collector("open", path)
    yield side_of(RemoteData(collector.url))
    collector.stop()


@pytest.mark.parametrize("name", CASES)
def test_runs_are_paired_by_what_is_particular_to_their_inputs(everything, name):
    def side(number):
        runs = [one for one in everything.runs if one["run_id"].startswith(f"{name}/{number}/")]
        return Prompts(everything.data, with_stories(runs))

    def key(run, number):
        return CASES[name][number][int(run["run_id"].rpartition("/")[2])][0]

    pairs = [(key(a, 0), key(b, 1)) for a, b, by in pair_runs(side(0), side(1)) if by]
    later = {one[0] for one in CASES[name][1]}
    assert pairs == [(one[0], one[0]) for one in CASES[name][0] if one[0] in later]
