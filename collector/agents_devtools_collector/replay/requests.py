"""A request as a list of messages and some settings, of which each is read only once."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Raw, json

from agents_devtools_collector.conversation.diff import digest_of
from agents_devtools_collector.conversation.messages import (
    Content,
    Message,
    contents_of,
    digest,
    message_of,
    unmarked,
)
from agents_devtools_collector.redaction.credentials import REDACTED
from agents_devtools_collector.replay.redacted import FEW_WORDS, visible_differences, was_stored_as
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.providers import api_named
from agents_devtools_protocol.wire.endpoints import ENDINGS, Endpoint
from agents_devtools_protocol.wire.history import (
    PROMPT_NAMES,
    REPLY_NAMES,
    SYSTEM_NAMES,
    Held,
    held_for,
    history_name,
    history_of,
)

# Frameworks make these up, and the model never sees them.
_LABELS = (
    "user", "metadata", "client_metadata", "prompt_cache_key", "safety_identifier",
    "requestMetadata", "labels",
)  # fmt: skip
_MAY_DRIFT = frozenset({*SYSTEM_NAMES, *_LABELS})
_MUST_STAY_IN_A_FORK = frozenset({*PROMPT_NAMES, *REPLY_NAMES, "input", "contents", "stream"})
_WORDS = re.compile(rb"[^\s\"]+").findall
_LONG_BYTES = 16 * 1024


class Item:
    """One message, or one other member of a request. Equal ones are the same object."""

    def __init__(
        self, text: bytes, loose: int | None, messages: list[Message], store: BlobStore
    ) -> None:
        """A long text waits in `store`, since all of them may not fit in memory."""
        self.loose = loose  # a digest of what may not drift; None if all of it may
        self.messages = messages  # if it is an item of a history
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

    @property
    def held(self) -> Held:
        return held_for(self.members, lambda one: one.text)

    def exactly(self) -> int:
        return hash((self.ending, frozenset(self.members.items()), tuple(self.history)))

    def loosely(self, is_fork: bool) -> int:
        """Equal for calls at one place of one conversation. A fork may change a setting too."""
        settings = frozenset(
            (name, one.loose)
            for name, one in self.members.items()
            if (name in _MUST_STAY_IN_A_FORK if is_fork else one.loose is not None)
        )
        return hash((self.ending, settings, tuple(self.loose_history())))

    def loose_history(self) -> list[int]:
        return list(filter(None, map(attrgetter("loose"), self.history)))

    def messages(self) -> Iterator[Message]:
        return (one for item in self.history for one in item.messages)

    def words(self) -> set[bytes]:
        """The words of its messages."""
        return set().union(*(one.words for one in self.history))

    def items(self) -> set[Item]:
        return {*self.members.values(), *self.history}


class Items:
    """Makes each distinct `Item` once. `clean` redacts, so that requests match their recording."""

    def __init__(self, clean: Callable[[bytes], bytes]) -> None:
        self.clean = clean
        self._store = BlobStore()
        self._as_given: dict[tuple[str, str], dict[int, Item]] = {}
        self._by_text: dict[tuple[str, str, int], Item] = {}  # by its digest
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
            known.get(key := digest(text))
            or known.setdefault(key, self._read(api, name, text, is_asked))
            for text in texts
        ]

    def _read(self, api: str, name: str, given: bytes, is_asked: bool) -> Item:
        as_given = decode_json(given)
        value = decode_json(self.clean(json.encode({name: as_given})))[name]
        text = json.encode(value, order="sorted")
        if item := self._by_text.get((api, name, key := digest(text))):
            return item
        stored = self._stored.setdefault((api, name), [])
        whole = json.encode(as_given, order="sorted") if is_asked and stored else b""
        for parts, item in stored if whole else ():
            if was_stored_as(parts, whole):
                return item
        redacted = self._redacted.setdefault((api, name), [])
        # The recording may have been made with patterns of the user's own.
        messages = [] if name else list(map(message_of, contents_in(api, value)))
        loose = _loose(name, value, messages)
        for recorded, item in redacted if is_asked else ():
            if next(visible_differences(recorded, value, "", FEW_WORDS), None) is None:
                if next(visible_differences(recorded, value), None) is None:
                    return item
                loose = item.loose
        item = self._by_text[api, name, key] = Item(text, loose, messages, self._store)
        if not is_asked and REDACTED.encode() in text:
            redacted.append((value, item))
            stored.append((json.encode(as_given, order="sorted").split(REDACTED.encode()), item))
        return item


def contents_in(api: str, item: Any) -> list[Content]:
    """Read an item of a history in a provider's format."""
    translated = api_named(api).messages({history_name(api): [item]})
    return [one for message in translated for one in contents_of(json.encode(message))]


def _loose(name: str, value: Any, messages: list[Message]) -> int | None:
    if name in _MAY_DRIFT:
        return None
    if name:
        listed = value if name == "tools" and isinstance(value, list) else [value]
        return digest_of(sorted({digest_of(unmarked(one)) for one in listed}))
    # The system prompt and the results of tools may drift.
    kept = [
        one for one in messages if one.role != "system" and not (one.is_result and one.is_media)
    ]
    if messages and not kept:
        return None
    return digest_of([0 if one.is_result else one.loose for one in kept] or value)
