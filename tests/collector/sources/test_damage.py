"""Seeded searches through damaged input, with the fuzzer's own targets."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reliability.fuzz import FORMATS, attempt, reshaped, targets
from tests.support import CAPTURES

TARGETS = targets()


@pytest.mark.parametrize("name", TARGETS)
@given(data=st.data())
@settings(derandomize=True, deadline=None, max_examples=60)
def test_cut_and_spliced_bytes(name, data):
    target, seeds = TARGETS[name]
    seed = seeds[data.draw(st.integers(0, len(seeds) - 1))]
    start, end = (data.draw(st.integers(0, len(seed))) for _ in range(2))
    attempt(target, seed[:start] + data.draw(st.binary(max_size=4)) + seed[end:])


def stream_events(path):
    lines = path.read_text(encoding="utf-8").splitlines()
    events = [json.loads(line[5:]) for line in lines if line.startswith("data:")]
    return [
        {key: one[key] for key in one if key != "rawEvent"}
        for one in events
        if one["type"] != "RAW"
    ]


DOCUMENTS = [
    json.dumps(document).encode()
    for document in (
        *(stream_events(CAPTURES / name) for name in ("cards/answered.sse", "agui/trpc-state.sse")),
        *(stream_events(path) for path in sorted(CAPTURES.glob("agui/*-hitl-*"))),
        *(
            json.loads((CAPTURES / "otlp" / name / "01.json").read_bytes())
            for name in ("vercel-ai", "vercel-ai-v7")
        ),
    )
]


@pytest.mark.parametrize("name", ["streams", *FORMATS])
def test_fields_of_the_wrong_type_and_events_out_of_order(name):
    target, seeds = TARGETS[name]
    chance = random.Random(name)
    for _ in range(400 if name == "streams" else 100):
        data = chance.choice(DOCUMENTS if name == "streams" else seeds)
        for _ in range(chance.randint(1, 8)):
            data = reshaped(data, chance)
        attempt(target, data)
