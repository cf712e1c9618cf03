"""The few headers and query names that are kept with a call, since they change what it means."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from agents_devtools_protocol.values import Object
from agents_devtools_protocol.wire.keys import header_text
from agents_devtools_protocol.wire.terms import TERM_HEADERS

# Each with a part of the URLs that take it, since every look-up costs the caller time.
KEPT_HEADERS = {
    "anthropic-beta": "",
    "anthropic-version": "/messages",
    "openai-beta": "/responses",
    "api-revision": "/interactions",
    "x-vertex-ai-llm-request-type": "/publishers/",
    "x-vertex-ai-llm-shared-request-type": "/publishers/",
} | dict.fromkeys(TERM_HEADERS, "/invoke")
KEPT_QUERY = ("api-version", "alt", "beta")

_LONGEST_VALUE = 1_000
# Versions and flags are words and short numbers, such as `context-1m-2025-08-07`. No key is.
_WORD = r"(?>(?:[A-Za-z][a-z]{0,17}|\d{1,8}|[a-z]?\d{1,4}[a-z]?)(?![A-Za-z\d]))"
_PLAIN = rf"\s*{_WORD}(?:[-_.=]{_WORD})*\s*"


def header_attributes(url: str, header: Callable[[str], Any]) -> Object:
    """The attributes that a request's headers and query give. `url` has its query."""
    names, query = _kept_at(url)
    attributes: Object = {"request_query": query} if query else {}
    for name in names:
        if given := header(name):
            value = attributes.setdefault("request_headers", {})[name] = _harmless(
                header_text(given)[:_LONGEST_VALUE]
            )
            if name in TERM_HEADERS:
                attributes[TERM_HEADERS[name]] = value[:40]
    return attributes


@lru_cache(maxsize=256)
def _kept_at(url: str) -> tuple[tuple[str, ...], dict[str, str]]:
    place, _, query = url.partition("?")
    names = tuple(name for name, part in KEPT_HEADERS.items() if part in place)
    return names, {name: _harmless(one) for name, one in parse_qsl(query) if name in KEPT_QUERY}


@lru_cache(maxsize=256)
def _harmless(value: str) -> str:
    items = value[:_LONGEST_VALUE].split(",")
    return ",".join(one.strip() if re.fullmatch(_PLAIN, one) else "[redacted]" for one in items)
