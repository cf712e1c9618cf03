"""Replay in other folders than those of the recording. Prompts and tools' results name them."""

import re
from collections.abc import Mapping

from msgspec import json

from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.expanding import Expander


class Renaming:
    """Puts one folder, or its name, in the place of another in JSON text."""

    def __init__(self, new_by_old: Mapping[str, str]) -> None:
        changed = {_spelt(old): _spelt(new) for old, new in new_by_old.items() if old != new}
        changed.pop(b"", None)
        # A new folder may lie inside an old one, and a text may come here twice.
        self._new = changed and {_spelt(new): _spelt(new) for new in new_by_old.values()} | changed
        either = b"|".join(map(re.escape, sorted(self._new, key=len, reverse=True)))
        self._old = re.compile(rb"(?:(?<![\w.-])|(?<=\\[nt]))(?:%b)(?![\w-])" % either)

    def __bool__(self) -> bool:
        return bool(self._new)

    def __call__(self, text: bytes) -> bytes:
        if not any(one in text for one in self._new):
            return text
        return self._old.sub(lambda found: self._new[found[0]], text)


class RenamingExpander(Expander):
    """Whatever is read of a recording has our folders."""

    def __init__(self, blobs: BlobStore) -> None:
        super().__init__(blobs)
        self.renaming = Renaming({})

    def whole(self, text: bytes) -> bytes:
        return self.renaming(super().whole(text))

    def built(self, text: bytes) -> bytes:
        return self.renaming(super().built(text))


def _spelt(folder: str) -> bytes:
    return json.encode(folder)[1:-1]
