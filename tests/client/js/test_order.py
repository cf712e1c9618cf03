"""A Tail Worker gets an invocation's events when it ends, so they arrive late and out of order."""

import json
from itertools import groupby
from random import Random

import pytest

from tests.client.js.views import story
from tests.client.js.workers import needs_node, through_tail_worker
from tests.support import CAPTURES, capture

pytestmark = pytest.mark.slow

NAMES = sorted(path.stem for path in (CAPTURES / "cloudflare").glob("*.ndjson"))


def moments(name):
    """A capture's events by millisecond. Within one, nothing but their order tells it."""
    lines = map(json.loads, capture(name).read_text().splitlines())
    events = [line["event"] for line in lines if "event" in line]
    events.sort(key=lambda one: one["timestamp"])
    return [list(group) for _, group in groupby(events, lambda one: one["timestamp"])]


def joined(groups):
    return [one for group in groups for one in group]


@pytest.mark.parametrize("name", NAMES)
def test_shuffled_events_give_the_same_views(load, name):
    groups = moments(name)
    ordered = story(load(joined(groups)).rows)
    assert ordered["instances"]
    Random(name).shuffle(groups)
    assert story(load(joined(groups)).rows) == ordered


@pytest.mark.parametrize("name", ["chat-turns-sdk033", "fiber-interrupted", "mixed-a"])
def test_late_events_correct_views_that_were_already_read(load, collector, name):
    groups = moments(name)
    ordered = story(load(joined(groups)).rows)
    Random(name).shuffle(groups)
    for part in (groups[0::3], groups[1::3], groups[2::3]):
        collector.send(*joined(part))
        live = story(collector.rows)
    assert live == ordered


@needs_node(20)
def test_it_does_not_matter_which_isolate_of_the_tail_worker_gets_an_item(load, collector):
    sample = CAPTURES / "cloudflare" / "tail-sample.json"
    items = json.loads(sample.read_text())
    through_tail_worker(items[-1:], collector.url)  # the close of the socket
    through_tail_worker(items[-2::-1], collector.url)
    assert story(collector.rows) == story(load(sample).rows)
