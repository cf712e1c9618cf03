"""The messages so far, as shared blobs: a call then costs what is new, and not all it was sent."""

from hashlib import sha256
from typing import NamedTuple

from msgspec import Raw, json

from agents_devtools_collector.store.references import escaped, reference, token
from agents_devtools_protocol.values import Object

_FAN_OUT = 8


class Subtree(NamedTuple):
    height: int
    id: bytes


BlobList = tuple[Subtree, ...]


class BlobLists:
    """Builds lists of messages as blobs, and holds the new blobs until an event carries them."""

    def __init__(self) -> None:
        self._new: list[Raw] = []

    def extended(self, history: BlobList, messages: list[Object]) -> BlobList:
        """Eight subtrees of one height are joined, so a history is a few blobs at any length."""
        for message in messages:
            history += (Subtree(0, self._put(escaped(json.encode([message])))),)
            while len(history) >= _FAN_OUT and history[-_FAN_OUT].height == history[-1].height:
                joined = Subtree(history[-1].height + 1, self._list(history[-_FAN_OUT:]))
                history = (*history[:-_FAN_OUT], joined)
        return history

    def reference_to(self, history: BlobList) -> Raw | None:
        return Raw(reference(self._list(history), 0)) if history else None

    def take(self) -> list[Raw]:
        taken, self._new = self._new, []
        return taken

    def _list(self, history: BlobList) -> bytes:
        return self._put(b"[%b]" % b",".join(token(b"*", one.id) for one in history))

    def _put(self, text: bytes) -> bytes:
        blob_id = sha256(text).hexdigest()[:16].encode()  # the store gives it its real id
        self._new.append(Raw(b'["%b",%b]' % (blob_id, text)))
        return blob_id
