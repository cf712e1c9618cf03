"""Decode the values of many calls so that what they share is fetched and held once."""

import os
import re
from collections.abc import Iterable
from itertools import islice
from math import inf
from typing import Any

from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.store.references import REFERENCE, TOKEN
from agents_devtools_protocol import limits
from agents_devtools_protocol.lenient_json import decode_json

_BLOBS_A_REQUEST = 100
_KEPT_BYTES = 16 * limits.MIB
_LONGEST_LIST_KEPT = 64  # each call has a longer one of its own
_MARK = os.urandom(8).hex()  # no text of a user's starts with it


def size_behind(text: str | None) -> int:
    """How long the value is that this text refers to; 0 if it is no reference."""
    found = text and text.startswith('{"$piece"') and REFERENCE.fullmatch(text.encode())
    return int(found[2]) if found else 0


class SharedValues:
    """Equal parts of the values that it gives are the same object. Do not change them."""

    def __init__(self) -> None:
        self._texts: dict[bytes, bytes] = {}
        self._values: dict[bytes, Any] = {}
        self._bytes = 0

    def prefetch(self, data: Data, references: list[str]) -> None:
        """Saves requests, unless the values are too large to hold together."""
        if not self._fetch(data, references, self._bytes + _KEPT_BYTES):
            self._forget()

    def make_room(self, wanted_bytes: int) -> bool:
        """Forget everything if much more is held than is wanted next. Says whether it did."""
        if is_full := self._bytes > 2 * (_KEPT_BYTES + wanted_bytes):
            self._forget()
        return is_full

    def decoded(self, data: Data, reference: str) -> Any:
        self._fetch(data, [reference])
        [(blob_id, _)] = REFERENCE.findall(reference.encode())
        return self._built(blob_id)

    def _forget(self) -> None:
        self._texts, self._values, self._bytes = {}, {}, 0

    def _fetch(self, data: Data, references: Iterable[str], most_bytes: float = inf) -> bool:
        """Whether it got them all."""
        wanted = {blob_id for text in references for blob_id, _ in REFERENCE.findall(text.encode())}
        while wanted := {one for one in wanted if one not in self._texts}:
            if self._bytes > most_bytes:
                return False
            ids = [blob_id.decode() for blob_id in islice(wanted, _BLOBS_A_REQUEST)]
            for blob_id, text in zip(ids, data.blobs(ids), strict=True):
                self._texts[blob_id.encode()] = text
                self._bytes += len(text)
                wanted.update(inner for _, inner in TOKEN.findall(text))
        return True

    def _built(self, blob_id: bytes) -> Any:
        text = TOKEN.sub(self._marked, self._texts[blob_id])
        value = decode_json(text)
        return self._resolved(value) if _MARK.encode() in text else value

    def _marked(self, token: re.Match[bytes]) -> bytes:
        if token[1] == b"~":
            return TOKEN.sub(self._marked, self._texts[token[2]][1:-1])
        return _MARK.encode() + token[1] + token[2]

    def _resolved(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._resolved(item) for key, item in value.items()}
        if isinstance(value, list):
            items: list[Any] = []
            for item in value:
                is_splice = isinstance(item, str) and item.startswith(f"{_MARK}*")
                items += self._resolved(item) or () if is_splice else [self._resolved(item)]
            return items
        if not isinstance(value, str) or not value.startswith(_MARK):
            return value
        if (blob_id := value[len(_MARK) + 1 :].encode()) in self._values:
            return self._values[blob_id]
        built = self._built(blob_id)
        if not isinstance(built, list) or len(built) <= _LONGEST_LIST_KEPT:
            self._values[blob_id] = built
        return built
