"""Recognise a request that its SDK marks as a retry of one that failed."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from agents_devtools_protocol.wire.keys import header_text

T = TypeVar("T")

_MOST_REMEMBERED = 100


def is_retry(header: Callable[[str], Any]) -> bool:
    count = header_text(header("x-stainless-retry-count"))
    attempt = header_text(header("amz-sdk-request")).partition("attempt=")[2].partition(";")[0]
    return count not in ("", "0") or attempt not in ("", "1")


class Retries(Generic[T]):
    def __init__(self) -> None:
        self._failed: list[tuple[int, T]] = []

    def remember(self, url: str, body: bytes | None, call: T) -> None:
        self._failed.append((hash((url, body)), call))
        del self._failed[:-_MOST_REMEMBERED]

    def retried(self, url: str, body: bytes | None, header: Callable[[str], Any]) -> T | None:
        """The call that this request tries again, if its headers say that it is a retry."""
        if not (self._failed and is_retry(header)):
            return None
        mark = hash((url, body))
        found = next((one for one in reversed(self._failed) if one[0] == mark), None)
        if found is not None:
            self._failed.remove(found)
        return found and found[1]
