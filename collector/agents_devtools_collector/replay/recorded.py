"""The model calls of a recording. A history that they share is read once."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from msgspec import DecodeError, Struct

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.conversation.payloads import read_payload
from agents_devtools_collector.replay.recorded_tools import RecordedTools
from agents_devtools_collector.replay.requests import Item, Items, Request
from agents_devtools_collector.store.entries import read_line
from agents_devtools_collector.store.expanding import Expander, is_splice
from agents_devtools_collector.store.references import MISSING
from agents_devtools_collector.store.segments import Segment
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.providers import APIS
from agents_devtools_protocol.values import Object, as_object, as_text
from agents_devtools_protocol.wire.endpoints import endpoint_of
from agents_devtools_protocol.wire.history import history_name


class Recorded(Struct, eq=False):
    """One call, with the outcome of its last attempt."""

    sender: str
    span_id: str
    attributes: Object = {}
    number: int = 0
    kind: str = ""
    name: str = ""
    status: str = "running"
    error: str = ""
    seconds: float = 0
    packed_request: bytes = b""
    packed_reply: bytes = b""

    @property
    def url(self) -> str:
        return as_text(self.attributes.get("url"))


class Recording:
    def __init__(self, name: str, segments: Iterable[Segment], expander: Expander) -> None:
        self.name = name
        self._expander = expander
        self.tools = RecordedTools(expander)
        spans: dict[tuple[str, str], Recorded] = {}
        for segment in segments:
            for line in segment.lines.split(b"\n"):
                if b'"span:' in line and b'"type":"span:delta"' not in line:
                    with suppress(DecodeError, RecursionError):
                        self._take(line, spans)
        everything = list(spans.values())
        model_calls = [one for one in everything if one.kind == "llm"]
        seen = [one for one in model_calls if one.packed_request]
        for number, call in enumerate(seen, 1):
            call.number = number
        self.calls = [one for one in seen if _can_be_asked(one)]
        self.urls = {one.url for one in everything if one.attributes.get("api")} - {""}
        self.left_out = len(model_calls) - len(seen)
        self.embeddings = [one for one in everything if one.attributes.get("api") == "embeddings"]

    def reply_of(self, call: Recorded) -> Object:
        return as_object(decode_json(self._expander.whole(call.packed_reply or b"null")))

    def body_of(self, call: Recorded) -> Object:
        return as_object(decode_json(self._expander.whole(call.packed_request)))

    def requests(self, items: Items) -> dict[Recorded, Request]:
        """Raises InputError if a part of one is missing."""

        @cache
        def item(api: str, name: str, value: bytes) -> Item:
            if MISSING in (text := self._expander.built(value)):
                raise InputError(f"{self.name} cannot be replayed: lines of it are missing.")
            return items.of(api, name, [text])[0]

        @cache
        def listed(api: str, value: bytes) -> list[Item]:
            found: list[Item] = []
            for entry in self._expander.entries(value) or ():
                found += listed(api, entry) if is_splice(entry) else [item(api, "", entry)]
            return found

        requests = {}
        for call in self.calls:
            api, endpoint = call.attributes["api"], endpoint_of("POST", call.url)
            assert endpoint is not None
            request = self._expander.as_in_a_blob(call.packed_request)
            if not self._expander.opened(request).startswith(b"{"):
                raise InputError(f"{self.name} cannot be replayed: call {call.number} is damaged.")
            members = self._expander.members(request)
            if history := listed(api, members.get(history_name(api), b"")):
                del members[history_name(api)]
            settings = {name: item(api, name, value) for name, value in members.items()}
            requests[call] = items.request(api, endpoint, settings, history)
        return requests

    def _take(self, text: bytes, spans: dict[tuple[str, str], Recorded]) -> None:
        line = read_line(text)
        given = read_payload(line.event.payload)
        self.tools.take(line.event.type, given)
        key = given.run, given.span_id
        span = spans.get(key) or spans.setdefault(key, Recorded(line.sender or "", given.span_id))
        span.kind, span.name = span.kind or given.kind or "", as_text(given.name) or span.name
        if given.attributes and span.kind in ("llm", "step"):
            span.attributes |= as_object(decode_json(given.attributes))
        if given.request:  # each attempt has its own
            span.packed_request, span.packed_reply = bytes(given.request), b""
        span.packed_reply = bytes(given.reply) or span.packed_reply
        if line.event.type == "span:end":
            span.status, span.error = as_text(given.status) or "ok", as_text(given.error)
            span.seconds = (given.duration_ms or 0) / 1000


def _can_be_asked(call: Recorded) -> bool:
    """A miss in an earlier replay tells nothing of the provider."""
    is_known = call.attributes.get("api") in APIS and endpoint_of("POST", call.url)
    return bool(is_known) and not call.attributes.get("replay_miss")
