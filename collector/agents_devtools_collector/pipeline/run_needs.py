"""The other runs that a program needs in order to get to one run, and through it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from msgspec import DecodeError, json

from agents_devtools_collector.conversation.calls import Call, Source
from agents_devtools_collector.conversation.history import StoredReader, split_off_system
from agents_devtools_collector.conversation.link import Linker
from agents_devtools_collector.conversation.messages import message_of, reply_in
from agents_devtools_collector.conversation.payloads import Payload, id_in
from agents_devtools_collector.pipeline.places import Place, conversations_of
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.values import as_object, as_text

_UNREADABLE = DecodeError, RecursionError, TypeError, ValueError, LookupError
_EMBEDDED = ("input", "texts", "inputs", "prompt", "inputText")


class Step(Place):
    """Only a model call or an embedding has the further fields."""

    follows: str | None = None
    is_embedding: bool = False
    has_failed: bool = False
    response_id: str = ""
    packed_input: bytes = b""
    packed_request: bytes = b""
    packed_output: bytes = b""

    def take(self, given: Payload) -> None:
        if self.kind not in ("llm", "step"):
            return
        attributes = as_object(decode_json(given.attributes)) if given.attributes else {}
        self.is_embedding |= attributes.get("api") == "embeddings"
        if self.kind == "llm" or self.is_embedding:
            self.follows = self.follows or given.follows
            self.has_failed |= given.status == "error"
            self.response_id = as_text(attributes.get("response_id")) or self.response_id
            self.packed_input = bytes(given.input) or self.packed_input
            self.packed_request = bytes(given.request) or self.packed_request
            self.packed_output = bytes(given.output) or self.packed_output


def runs_needed_by(run: str, spans: list[Step], expander: Expander) -> set[str]:
    """It is one of them."""
    own = [one for one in spans if one.run == run]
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
    """A framework's turns may have no conversation id, so the calls' histories must tell."""
    linker: Linker[Call] = Linker()
    reader, steps = StoredReader(expander), {}
    for step in calls:
        with suppress(*_UNREADABLE):
            steps[call := _as_call(step, reader)] = step
            linker.add(call)
            linker.begin(call)
            list(linker.end(call))
    seen: set[Call] = set()
    for call in (one for one, step in steps.items() if step.run == run):
        while call.previous and call.previous not in seen:
            seen.add(call := call.previous)
            yield steps[call].run


def _as_call(step: Step, reader: StoredReader) -> Call:
    expander = reader.expander
    messages = reader.children(expander.as_in_a_blob(step.packed_input or b"[]"))
    system, history = split_off_system(list(messages))
    reply = reply_in(expander.whole(step.packed_output)) if step.packed_output else None
    request = expander.members(expander.as_in_a_blob(step.packed_request or b"{}"))
    stored = id_in(expander.built(request.get("conversation", b"")))
    return Call(
        id=step.span_id,
        source=Source(None, None, step.sender),
        started=step.first,
        ended=step.last,
        has_failed=step.has_failed,
        system=system,
        history=history,
        reply=message_of(reply) if reply else None,
        stored_id=id_in(request.get("previous_response_id")) or stored,
        stored_as=tuple(filter(None, (stored, step.response_id))),
        lineage=(step.follows,) if step.follows else None,
    )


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
    """An embedding outside any span is a run of its own. It is needed if it came before all model
    calls, as for an index, or just before one of ours, or if ours were sent its text."""
    calls: dict[str, list[Step]] = defaultdict(list)
    for one in spans:
        if one.kind == "llm" and not one.is_embedding:
            calls[one.run].append(one)
    ends = {one for run in runs & calls.keys() for one in (calls[run][0], calls[run][-1])}
    sent = b"".join(expander.whole(one.packed_input) for one in ends)
    start = min((own[0].first for own in calls.values()), default=0)
    is_next_ours = False
    for one in reversed(spans):
        if one.kind == "llm" and not one.is_embedding:
            is_next_ours = one.run in runs
        elif one.is_embedding and one.run not in calls:
            is_placed = one.first < start or is_next_ours
            yield from [one.run] * (is_placed or _is_quoted(one, sent, expander))


def _is_quoted(embedding: Step, sent: bytes, expander: Expander) -> bool:
    request = as_object(decode_json(expander.whole(embedding.packed_request or b"null")))
    given = next(filter(None, map(request.get, _EMBEDDED)), None)
    texts = given if isinstance(given, list) else [given]
    return any(one and isinstance(one, str) and json.encode(one)[1:-1] in sent for one in texts)
