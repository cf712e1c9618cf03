"""Take a call for embeddings apart into its texts and their vectors, and put a reply together."""

from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

from msgspec import Raw, json

from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.providers.embeddings import USAGE, texts_in
from agents_devtools_protocol.values import Object, as_object, known
from agents_devtools_protocol.wire.endpoints import ENDINGS, endpoint_of

_LABELS = ("user", "metadata", "keep_alive")  # these change no vector
_LISTS = ("data", "embeddings", "predictions", "texts")  # of a reply, with an item for each text

Row = dict[tuple[str, ...], Any]  # one text's item of each list, by the list's path


class Batch(NamedTuple):
    """A request, as JSON with sorted keys."""

    settings: bytes
    texts: tuple[bytes, ...]

    @property
    def unordered(self) -> "Batch":
        return Batch(self.settings, tuple(sorted(self.texts)))


def batch_of(url: str, members: dict[str, Raw]) -> Batch | None:
    endpoint = endpoint_of("POST", url.partition("?")[0])
    if endpoint is None:
        return None
    name, texts = texts_in(members)
    settings = {
        key: decode_json(one) for key, one in members.items() if key not in (name, *_LABELS)
    }
    path = next(one for one in ENDINGS if endpoint.url.endswith(one))
    settings |= {"path": path, "deployment" if "model" in settings else "model": endpoint.model}
    return Batch(_sorted(known(settings)), tuple(_sorted(decode_json(one)) for one in texts))


def rows_of(reply: Object, count: int) -> list[Row] | None:
    """None if the reply has no list with an item for each text."""
    lists: Row = {(name,): reply.get(name) for name in _LISTS}
    # Cohere has a list for each type of number.
    lists |= {("embeddings", kind): one for kind, one in as_object(reply.get("embeddings")).items()}
    lists = {path: one for path, one in lists.items() if _has_items(one, count)}
    if not lists.keys() - {("texts",)}:
        return None
    for path, items in lists.items():
        if all(type(as_object(one).get("index")) is int for one in items):
            lists[path] = sorted(items, key=lambda one: one["index"])
    return [{path: items[n] for path, items in lists.items()} for n in range(count)]


def reply_with(rows: list[Row], like: Object, share: float) -> Object:
    """A reply like a recorded one, with these rows and that share of its usage."""
    reply = {
        name: _scaled(one, share) if name in USAGE else dict(one) if as_object(one) else one
        for name, one in like.items()
    }
    for path in rows[0]:
        items = [row.get(path) for row in rows]
        reduce(getitem, path[:-1], reply)[path[-1]] = [
            as_object(one) | {"index": n} if "index" in as_object(one) else one
            for n, one in enumerate(items)
        ]
    return reply


def _has_items(value: Any, count: int) -> bool:
    return isinstance(value, list) and len(value) == count


def _scaled(usage: Any, share: float) -> Any:
    if isinstance(usage, dict):
        return {name: _scaled(one, share) for name, one in usage.items()}
    return round(usage * share) if type(usage) is int else usage


def _sorted(value: Any) -> bytes:
    return json.encode(value, order="sorted")
