"""What a request says of its call, apart from the messages: its model, settings and tools."""

from functools import lru_cache

from msgspec import Raw

from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.providers.common import user_in
from agents_devtools_protocol.values import Object, as_text, known
from agents_devtools_protocol.wire.endpoints import UNREAD, Endpoint
from agents_devtools_protocol.wire.hosts import provider_of
from agents_devtools_protocol.wire.terms import TERM_MEMBERS, requested_terms
from agents_devtools_protocol.wire.tools import name_of, offered_in
from agents_devtools_protocol.wire.unread import name_at

Description = tuple[str, str | None, Object]  # the span's name, the model and the attributes

_SETTINGS = ("temperature", "top_p", "max_tokens", "max_completion_tokens", "max_output_tokens")
_NAME_A_USER = frozenset({"user", "safety_identifier", "metadata"})
_DESCRIBING = frozenset(
    {"model", "agent", "generate", "tools", "functions", "toolConfig", *_SETTINGS, *TERM_MEMBERS}
)
_LARGEST_REMEMBERED = 256 * 1024


def describe(endpoint: Endpoint, api: str, members: dict[str, Raw], with_user: bool) -> Description:
    """Calls share the attributes, so do not change them."""
    names = tuple(filter(_DESCRIBING.__contains__, members))
    texts = tuple(map(bytes, map(members.__getitem__, names)))
    read = _read if sum(map(len, texts)) <= _LARGEST_REMEMBERED else _read.__wrapped__
    name, model, attributes = read(*endpoint[:3], api, names, texts)
    if with_user and not _NAME_A_USER.isdisjoint(members):
        user = user_in({one: decode_json(members[one]) for one in _NAME_A_USER & members.keys()})
        attributes = attributes | known({"user": user})
    return name, model, attributes


@lru_cache(maxsize=32)
def _read(
    url: str,
    host: str,
    model: str | None,
    api: str,
    names: tuple[str, ...],
    texts: tuple[bytes, ...],
) -> Description:
    """Cached, since an agent sends the same settings and tools with each call."""
    given = dict(zip(names, map(decode_json, texts), strict=True))
    model = given["model"] if isinstance(given.get("model"), str) else model
    name = model or as_text(given.get("agent")) or (name_at(url) if api == UNREAD else api)
    attributes = {one: given[one] for one in _SETTINGS if type(given.get(one)) in (int, float)}
    attributes |= {
        "provider": provider_of(url, host, api, model or ""),
        "host": host,
        "url": url,
        "api": api,
        "tools": list(filter(None, map(name_of, offered_in(given)))) or None,
    }
    attributes |= requested_terms(given)
    return "warm-up" if given.get("generate") is False else name, model, known(attributes)
