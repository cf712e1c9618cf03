"""Seeded searches through damaged input, with the fuzzer's own targets."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reliability.fuzz import attempt, targets
from tests.support import CAPTURES

TARGETS = targets()
ODD = st.sampled_from(
    [None, True, -1, 10**30, 1.5, "", "x", "{", "[1]", [], [None], [[]], [{}], {}, {"type": []}]
)


@pytest.mark.parametrize("name", TARGETS)
@given(data=st.data())
@settings(derandomize=True, deadline=None, max_examples=60)
def test_cut_and_spliced_bytes(name, data):
    target, seeds = TARGETS[name]
    seed = seeds[data.draw(st.integers(0, len(seeds) - 1))]
    start, end = (data.draw(st.integers(0, len(seed))) for _ in range(2))
    attempt(target, seed[:start] + data.draw(st.binary(max_size=4)) + seed[end:])


def places(value):
    """Every (container, key) within `value`."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


def stream_events(path):
    lines = path.read_text(encoding="utf-8").splitlines()
    events = [json.loads(line[5:]) for line in lines if line.startswith("data:")]
    return [
        {key: one[key] for key in one if key != "rawEvent"}
        for one in events
        if one["type"] != "RAW"
    ]


DOCUMENTS = [
    json.dumps(document)
    for document in (
        *(stream_events(CAPTURES / name) for name in ("cards/answered.sse", "agui/trpc-state.sse")),
        *(stream_events(path) for path in sorted(CAPTURES.glob("agui/*-hitl-*"))),
        *(
            json.loads((CAPTURES / "otlp" / name / "01.json").read_bytes())
            for name in ("vercel-ai", "vercel-ai-v7")
        ),
    )
]


@given(
    st.integers(0, len(DOCUMENTS) - 1),
    st.randoms(use_true_random=False),
    st.lists(ODD, min_size=1, max_size=8),
)
@settings(derandomize=True, deadline=None, max_examples=400)
def test_fields_of_the_wrong_type_and_events_out_of_order(which, chance, odd_values):
    document = json.loads(DOCUMENTS[which])
    everywhere = list(places(document))
    for odd in odd_values:
        container, key = chance.choice(everywhere)
        container[key] = odd
    if isinstance(document, list):
        document.insert(chance.randrange(len(document)), chance.choice(document))
    attempt(TARGETS["files"][0], json.dumps(document).encode())
