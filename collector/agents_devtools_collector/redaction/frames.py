"""Redact a streamed reply. Its frames may each hold only a few letters of a secret."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import json

from agents_devtools_protocol.values import Object

# These fields tell which of a reply's texts a frame continues.
_PLACES = ("index", "output_index", "content_index", "summary_index", "contentBlockIndex")

_Path = tuple[object, ...]


def without_split_secrets(reply: Object, clean: Callable[[bytes], bytes]) -> Object:
    """A text that had a secret moves whole into its first frame, and the reply is marked."""
    streams: dict[_Path, list[tuple[Object, str]]] = defaultdict(list)
    for path, holder, key in _strings(reply.get("frames"), ()):
        streams[path].append((holder, key))
    for places in streams.values():
        if len({holder[key] for holder, key in places}) == 1:  # an id, or the model's name
            continue
        joined = json.encode("".join(holder[key] for holder, key in places))
        if (cleaned := clean(joined)) != joined:
            for holder, key in places:
                holder[key], cleaned = json.decode(cleaned), b'""'
            reply = reply | {"redacted": True}
    return reply


def _strings(value: Any, path: _Path) -> Iterator[tuple[_Path, Object, str]]:
    if isinstance(value, list):
        for item in value:
            yield from _strings(item, path)
    elif isinstance(value, dict):
        path = (*path, *(value[key] for key in _PLACES if type(value.get(key)) is int))
        for key, item in value.items():
            if isinstance(item, str):
                yield (*path, key), value, key
            else:
                yield from _strings(item, (*path, key))
