"""A plain conversation: messages, or a request body, in a provider's format."""

from hashlib import sha256

from msgspec import json

from agents_devtools_collector.sources.transcripts.steps import (
    Call,
    Instructions,
    Lack,
    Result,
    Said,
    Step,
    Thread,
)
from agents_devtools_collector.store.entries import Fields, fields_of
from agents_devtools_protocol import NO_TIME
from agents_devtools_protocol.lenient_json import lenient, raw_items
from agents_devtools_protocol.values import Object, as_text, known
from agents_devtools_protocol.wire.history import HISTORY_NAMES
from agents_devtools_protocol.wire.shapes import messages_in
from agents_devtools_protocol.wire.tools import offered_in

_BESIDE_A_ROLE = ("content", "parts", "tool_calls")
# LangChain's messages, and the items of the Responses API.
_TYPES = (b'"human"', b'"ai"', b'"system"', b'"tool"')
_ITEM_ENDINGS = (b'_call"', b'_call_output"')


def is_message(fields: Fields) -> bool:
    if "role" in fields:
        return "payload" not in fields and any(key in fields for key in _BESIDE_A_ROLE)
    kind = bytes(fields.get("type", b""))
    return "timestamp" not in fields and (
        (kind in _TYPES and ("content" in fields or "data" in fields))
        or (kind.endswith(_ITEM_ENDINGS) and "call_id" in fields)
        or (kind == b'"reasoning"' and "summary" in fields)
        or (kind == b'"constructor"' and b"Message" in bytes(fields.get("id", b"")))
        or ("parts" in fields and len(fields) == 1)
    )


def is_request(fields: Fields) -> bool:
    if "payload" in fields or "event" in fields:
        return False
    for name in fields.keys() & HISTORY_NAMES:
        opener = bytes(memoryview(fields[name])[:1])
        if opener == b'"' and "model" in fields and "output" not in fields:
            return True
        for item in lenient(raw_items, fields[name])[:1] if opener == b"[" else ():
            if memoryview(item)[0] == ord("{") and is_message(fields_of(item, "a message")):
                return True
    return False


class Conversations:
    def __init__(self, name: str) -> None:
        self._name = name
        self._threads: list[Thread] = []
        self._messages: list[Object] = []
        self._latest: tuple[list[Object], Thread] | None = None
        self._count = 0

    def add(self, line: Object) -> None:
        self._messages.append(line)

    def add_request(self, request: Object) -> None:
        self.end_list()
        messages, (earlier, _) = messages_in(request), self._latest or ([], None)
        # A log of requests has each conversation again and again, and the last has it all.
        if not (len(messages) > len(earlier) and messages[: len(earlier)] == earlier):
            self.finish()
        self._latest = messages, self._thread(request, messages)

    def finish(self) -> None:
        if self._latest:
            self._threads.append(self._latest[1])
        self._latest = None

    def end_list(self) -> None:
        if self._messages:
            messages, self._messages = self._messages, []
            self.add_request({"messages": messages})

    def threads(self) -> list[Thread]:
        """Those that are complete, and have not been given before."""
        threads, self._threads = self._threads, []
        return threads

    def _thread(self, request: Object, messages: list[Object]) -> Thread:
        self._count += 1
        own = sha256(json.encode([self._count, request])).hexdigest()[:16]
        model = as_text(request.get("model") or request.get("modelId")) or None
        steps: list[Step] = [Instructions(NO_TIME, [], offered_in(request))]
        for number, message in enumerate(messages, 1):
            at, span_id = NO_TIME + number, f"{own}-{number}"
            if message["role"] == "assistant":
                steps.append(Call(at, span_id, known({"output": message, "model": model})))
            elif message["role"] == "tool":
                steps.append(Result(at, message))
            else:
                steps.append(Said(at, [message], span_id if message["role"] == "user" else None))
        lacks: list[Lack] = ["times", "usage"]
        return Thread(own, own, "conversation", self._name, lacks, None, steps)
