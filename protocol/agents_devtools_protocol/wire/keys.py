"""The API keys of a request. They are never stored, but a server's refusal may quote one."""

from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import parse_qs, urlsplit

_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_SHORTEST = 12  # local servers take a word such as "ollama", which is no secret


def header_text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value or "")


def used_by(url: str, header: Callable[[str], Any]) -> list[str]:
    given = [header_text(header(name)).rpartition(" ")[2] for name in _HEADERS]
    given += parse_qs(urlsplit(url).query).get("key", [])
    return [key for key in given if len(key) >= _SHORTEST]


def without(keys: Iterable[str], text: str) -> str:
    for key in keys:
        text = text.replace(key, "[redacted]")
    return text
