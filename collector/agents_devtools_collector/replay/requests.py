"""A request as a list of messages and some settings, of which each is read only once."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from msgspec import Raw, json

from agents_devtools_collector.redaction.credentials import REDACTED
from agents_devtools_collector.replay.differences import FEW_WORDS, differences
from agents_devtools_collector.store.blobs import BlobStore, id_of
from agents_devtools_protocol.conversation import read_messages
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.providers import api_named
from agents_devtools_protocol.values import Object, as_objects, as_text, parsed
from agents_devtools_protocol.wire.endpoints import ENDINGS, Endpoint
from agents_devtools_protocol.wire.history import (
    PROMPT_NAMES,
    SYSTEM_NAMES,
    history_name,
    history_of,
)

# Frameworks make these up, and the model never sees them.
_LABELS = ("user", "metadata", "prompt_cache_key", "safety_identifier", "requestMetadata", "labels")
_MAY_DRIFT = frozenset({*SYSTEM_NAMES, *_LABELS})
_MUST_STAY_IN_A_FORK = frozenset(
    {*PROMPT_NAMES, "input", "contents", "previous_response_id", "stream"}
)
_MARKERS = ("cache_control", "prompt_cache_breakpoint", "cachePoint")
# How agents that do without a provider's tools hand over a result.
_OBSERVATION = re.compile(r"(?i)\s*(call id:|observations?:|tool (result|output)|<tool_res)").match
_ENDS_WITH_A_NAME = re.compile(
    rb"(?i)(key|secret|pass\w*|token|cookie)[\\\"]*\s*[:=][^a-z]*n?\W*\Z"
).search
_VALUE = re.compile(
    rb'(?:[^\s"\\]|\\[^n])+|-----BEGIN (?:[^"\\]|\\.)+|[\w.-]+=(?:[^"\\]|\\[^n])+'
).fullmatch
_KEY_OR_TOKEN = re.compile(rb'-----BEGIN [\w\s+/=\\:,-]+|(?=\S*\d)[^\s"]{16,}').fullmatch
_WORDS = re.compile(rb"[^\s\"]+").findall
_LONG_BYTES = 16 * 1024


class Item:
    """One message, or one other member of a request. Equal ones are the same object."""

    def __init__(self, text: bytes, gist: int | None, store: BlobStore) -> None:
        """A long text waits in `store`, since all of them may not fit in memory."""
        self.gist = gist  # what may not drift; None if all of it may
        self._text, self._id, self._store = text, b"", store
        self._words: frozenset[bytes] = frozenset()
        if len(text) > _LONG_BYTES:
            with suppress(OSError):
                self._text, self._id = b"", store.put(text)

    @property
    def text(self) -> bytes:
        return self._text or self._store.text(self._id) or b"null"

    @property
    def value(self) -> Any:
        return decode_json(self.text)

    @property
    def words(self) -> frozenset[bytes]:
        words = self._words or frozenset(_WORDS(self.text))
        if self._text:
            self._words = words
        return words


class Request(NamedTuple):
    api: str
    ending: str  # of its path; the host and the rest may change
    members: dict[str, Item]
    history: list[Item]

    def exactly(self) -> int:
        return hash((self.ending, frozenset(self.members.items()), tuple(self.history)))

    def loosely(self, is_fork: bool) -> int:
        """The same at one place in one conversation. A fork may try another model or setting."""
        settings = frozenset(
            (name, one.gist)
            for name, one in self.members.items()
            if (name in _MUST_STAY_IN_A_FORK if is_fork else one.gist is not None)
        )
        return hash((self.ending, settings, tuple(self.gists())))

    def gists(self) -> list[int]:
        return [one.gist for one in self.history if one.gist is not None]

    def items(self) -> set[Item]:
        return {*self.members.values(), *self.history}


class Items:
    """`clean` redacts, so that a request and its recording agree."""

    def __init__(self, clean: Callable[[bytes], bytes]) -> None:
        self._clean = clean
        self._store = BlobStore()
        self._as_given: dict[tuple[str, str], dict[int, Item]] = {}
        self._by_text: dict[tuple[str, str, bytes], Item] = {}  # by its digest
        self._stored: dict[tuple[str, str], list[tuple[list[bytes], Item]]] = {}
        self._redacted: dict[tuple[str, str], list[tuple[Any, Item]]] = {}

    def asked(self, api: str, endpoint: Endpoint, members: dict[str, Raw]) -> Request:
        name, history = history_of(api, members)
        settings = {key: bytes(one) for key, one in members.items() if key != name or not history}
        items = {key: self.of(api, key, [one], True)[0] for key, one in settings.items()}
        return self.request(api, endpoint, items, self.of(api, "", map(bytes, history), True))

    def request(
        self, api: str, endpoint: Endpoint, members: dict[str, Item], history: list[Item]
    ) -> Request:
        if endpoint.model and "model" not in members:
            members = members | {"model": self.of(api, "model", [json.encode(endpoint.model)])[0]}
        ending = next(one for one in ENDINGS if endpoint.url.endswith(one)).removeprefix("/v1")
        return Request(api, ending, members, history)

    def of(self, api: str, name: str, texts: Iterable[bytes], is_asked: bool = False) -> list[Item]:
        """`name` is that of the member, or empty for messages."""
        known = self._as_given.setdefault((api, name), {})
        return [
            known.get(key := hash(text))
            or known.setdefault(key, self._read(api, name, text, is_asked))
            for text in texts
        ]

    def _read(self, api: str, name: str, given: bytes, is_asked: bool) -> Item:
        as_given = decode_json(given)
        value = decode_json(self._clean(json.encode({name: as_given})))[name]
        text = json.encode(value, order="sorted")
        if item := self._by_text.get((api, name, digest := id_of(text))):
            return item
        stored = self._stored.setdefault((api, name), [])
        whole = json.encode(as_given, order="sorted") if is_asked and stored else b""
        for parts, item in stored if whole else ():
            if _was_stored_as(parts, whole):
                return item
        redacted = self._redacted.setdefault((api, name), [])
        # The recording may have been made with patterns of the user's own.
        gist = _gist(api, name, value)
        for recorded, item in redacted if is_asked else ():
            if next(differences(recorded, value, "", FEW_WORDS), None) is None:
                if next(differences(recorded, value), None) is None:
                    return item
                gist = item.gist
        item = self._by_text[api, name, digest] = Item(text, gist, self._store)
        if not is_asked and REDACTED.encode() in text:
            redacted.append((value, item))
            stored.append((json.encode(as_given, order="sorted").split(REDACTED.encode()), item))
        return item


def _was_stored_as(parts: list[bytes], asked: bytes) -> bool:
    """Whether a recording that has these parts between its `[redacted]` was made of this text.
    The version that wrote it may have taken out more than we would, or only the start of a key."""
    if len(parts) < 2 or not (asked.startswith(parts[0]) and asked.endswith(parts[-1])):
        return False
    done = len(parts[0])
    for before, after in pairwise(parts):
        start, done = done, asked.find(after, done + 1)
        hidden = _VALUE if _ENDS_WITH_A_NAME(before[-60:]) else _KEY_OR_TOKEN
        if done < 0 or not hidden(asked, start, done):
            return False
        done += len(after)
    return done == len(asked)


def _gist(api: str, name: str, value: Any) -> int | None:
    if name in _MAY_DRIFT:
        return None
    if name:
        listed = value if name == "tools" and isinstance(value, list) else [value]
        return hash(frozenset(json.encode(_unmarked(one), order="sorted") for one in listed))
    messages = read_messages(api_named(api).messages({history_name(api): [value]}))
    said = [_said(one) for one in messages if one["role"] not in ("system", "developer")]
    if messages and not said:
        return None
    return hash(json.encode(said or value, order="sorted"))


def _said(message: Object) -> object:
    content = as_text(_unmarked(message.get("content") or ""))
    if message["role"] == "tool" or (message["role"] == "user" and _OBSERVATION(content)):
        return "a result"
    calls = [one["function"] for one in as_objects(message.get("tool_calls"))]
    asked = [(one["name"], parsed(one["arguments"])) for one in calls]
    return message["role"], content, asked


def _unmarked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: one for key, one in value.items() if key not in _MARKERS}
    return list(map(_unmarked, value)) if isinstance(value, list) else value
