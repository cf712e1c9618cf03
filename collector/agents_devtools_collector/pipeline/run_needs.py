"""The other runs that a program needs in order to get to one run, and through it."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import json

from agents_devtools_collector.pipeline.places import conversations_of
from agents_devtools_collector.pipeline.steps import Step, previous_calls
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.providers.embeddings import texts_in
from agents_devtools_protocol.wire.endpoints import members_of


def runs_needed_by(run: str, spans: list[Step], expander: Expander) -> set[str]:
    """It is one of them."""
    if not (own := [one for one in spans if one.run == run]):
        return {run}
    launches, end = {one.launch for one in own}, max(one.last for one in own)
    spans = [one for one in spans if one.first <= end]
    calls = [one for one in spans if one.kind == "llm" and not one.is_embedding]
    runs = {run}
    # A program may give each of its launches the same conversation id.
    if conversation := (conversations := conversations_of(spans)).get(run):
        earlier = (one for one in spans if one.first < own[0].first and one.launch in launches)
        runs |= {one.run for one in earlier if conversations.get(one.run) == conversation}
    runs |= set(_continued_by(run, calls, expander))
    runs |= set(_in_between(runs, calls))
    near = [one for one in spans if one.launch in launches]
    return runs | set(_embedding_for(runs, near, expander))


def _continued_by(run: str, calls: list[Step], expander: Expander) -> Iterator[str]:
    previous = previous_calls(calls, expander)
    for call in (one for one in calls if one.run == run):
        while earlier := previous.pop(call, None):
            yield (call := earlier).run


def _in_between(runs: set[str], calls: list[Step]) -> Iterator[str]:
    """What a run's thread did between two of its calls, such as a sub-agent in an unseen tool."""
    by_id = {one.span_id: one for one in calls}
    starts = {one.run: one.first for one in reversed(calls)}
    for call in (one for one in calls if one.run in runs):
        run = call.run
        between: list[str] = []
        while (before := by_id.get(call.follows or "")) and starts[
            run
        ] <= before.first < call.first:
            if (call := before).run == run:
                yield from between
                break
            between.append(call.run)


def _embedding_for(runs: set[str], spans: list[Step], expander: Expander) -> Iterator[str]:
    """An embedding outside any span is a run of its own. It is needed if our calls were sent its
    text. So is one before all calls, as for an index, or just before one of ours, unless it is
    of another job's prompt."""
    if not any(one.is_embedding for one in spans):
        return
    calls: dict[str, list[Step]] = defaultdict(list)
    for one in spans:
        if one.kind == "llm" and not one.is_embedding:
            calls[one.run].append(one)
    ends = {one for run in runs & calls.keys() for one in (calls[run][0], calls[run][-1])}
    sent = b"".join(expander.whole(one.packed_input) for one in ends)
    start = min((own[0].first for own in calls.values()), default=0)
    prompts = {own[0].last_message(expander) for run, own in calls.items() if run not in runs}
    is_next_ours = False
    for one in reversed(spans):
        if one.kind == "llm" and not one.is_embedding:
            is_next_ours = one.run in runs
        elif one.is_embedding and one.run not in calls:
            texts = _texts_of(one, expander)
            is_placed = (one.first < start or is_next_ours) and not (texts and texts <= prompts)
            if is_placed or any(json.encode(text)[1:-1] in sent for text in texts):
                yield one.run


def _texts_of(embedding: Step, expander: Expander) -> set[str]:
    request = members_of(expander.whole(embedding.packed_request)) or {}
    texts = map(decode_json, texts_in(request)[1])
    return {one for one in texts if one and isinstance(one, str)}
