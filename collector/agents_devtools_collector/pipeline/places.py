"""Find the run and parent of each span of a recording, as the views do but without DuckDB."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Generic, TypeVar

from msgspec import DecodeError, Struct, json

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.conversation.calls import LAUNCH_DIGITS
from agents_devtools_collector.conversation.payloads import Payload, read_payload
from agents_devtools_collector.store.entries import read_line
from agents_devtools_protocol.values import as_text

_MOST_NAMED = 3


class Place(Struct, eq=False):
    sender: str
    span_id: str
    run: str = ""
    parent_id: str | None = None
    conversation: str | None = None
    kind: str = ""
    agent: str | None = None
    first: int = 0  # how many events of spans came before its first one
    last: int = 0

    @property
    def launch(self) -> str:
        return self.sender[:LAUNCH_DIGITS]


class _Move(Struct, rename="camel"):
    moved_to: str | None = None


P = TypeVar("P", bound=Place)
_read_move = json.Decoder(_Move).decode


class Places(Generic[P]):
    def __init__(self, make: Callable[[str, str], P]) -> None:
        self.spans: list[P] = []
        self.by_key: dict[tuple[str, str], P] = {}  # by each run that it was in, and its id
        self._make = make
        self._count = 0

    def take(self, lines: bytes) -> Iterator[tuple[P, str, Payload]]:
        """Yield each event of a span, with its type. Deltas are left out."""
        for text in lines.split(b"\n"):
            if b'"span:' in text and b'"type":"span:delta"' not in text:
                with suppress(DecodeError, RecursionError):
                    line = read_line(text)
                    if not line.event.type.startswith("span:"):
                        continue
                    given = read_payload(line.event.payload)
                    span = self._span_of(given, line.sender or "")
                    span.agent = line.event.agent
                    if b'"movedTo"' in text and (run := _read_move(line.event.payload).moved_to):
                        self.by_key[run, span.span_id], span.run = span, run
                        span.parent_id = given.parent_id or span.parent_id
                        span.conversation = as_text(given.conversation_id) or span.conversation
                    yield span, line.event.type, given

    def outer(self, span: P) -> Iterator[P]:
        """Its parent, and so on up to its root."""
        seen = {span}
        while (parent := self.by_key.get((span.run, span.parent_id or ""))) and parent not in seen:
            seen.add(span := parent)
            yield span

    def _span_of(self, given: Payload, sender: str) -> P:
        if (span := self.by_key.get((given.run, given.span_id))) is None:
            span = self.by_key[given.run, given.span_id] = self._make(sender, given.span_id)
            span.run, span.first = given.run, self._count
            self.spans.append(span)
        span.last, self._count = self._count, self._count + 1
        span.kind, span.parent_id = span.kind or given.kind or "", span.parent_id or given.parent_id
        if given.conversation_id and not span.conversation:
            span.conversation = as_text(given.conversation_id)
        return span


def conversations_of(spans: Iterable[Place]) -> Mapping[str, str]:
    """Map each run to its conversation. The one that its outermost span names wins."""
    named = sorted((one for one in spans if one.conversation), key=lambda one: bool(one.parent_id))
    return {one.run: one.conversation or "" for one in reversed(named)}


def completed(start: str, ids: Iterable[str], what: str) -> str | None:
    """The id that is `start`, or the only one that begins so. Raises InputError for several."""
    found = list(dict.fromkeys(one for one in ids if one.startswith(start)))
    if start in found:
        return start
    if len(found) > 1:
        some = ", ".join(found[:_MOST_NAMED])
        raise InputError(
            f"The ids of {len(found):,} {what} begin with {start}, such as {some}. Give more of it."
        )
    return next(iter(found), None)
