"""What a tool does outside the process: its HTTP requests and its subprocesses."""

import os
import re
from typing import Self
from urllib.parse import unquote, urlsplit

from agents_devtools._tracing.exceptions import outcome_of
from agents_devtools._tracing.manual_span import ProvisionalSpan
from agents_devtools._tracing.span import Span, unfinished
from agents_devtools._values.encoding import text, without_keys
from agents_devtools._values.walk import class_name

_REDACTED = "[redacted]"
_LONGEST_NAME = 120
_SHORTEST_SECRET = 8
_NAMES_A_SECRET = r"(?i)key|token|secret|passw|credential|signature"
_UUID = r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class Step(ProvisionalSpan):
    __slots__ = ()

    @classmethod
    def under(cls, outer: Span, name: str, input: object, fields: dict[str, object]) -> Self:
        if len(name) > _LONGEST_NAME:  # half of a secret would not be recognised as one
            name = re.sub(r"[^ /]*$", "…", name[:_LONGEST_NAME], count=1)
        step = cls(outer._emitter, name, "step", input, fields)
        step._start(outer)
        unfinished.setdefault(outer, {})[step] = None
        return step

    def finish(self, error: BaseException | None = None) -> None:
        if self._outer is not None and (steps := unfinished.get(self._outer)) is not None:
            steps.pop(self, None)
            if self._outer._started is None:  # it had ended before, so nothing else will drop this
                unfinished.pop(self._outer, None)
        super().finish(error)


class RequestStep(Step):
    """Has the methods of a model call's `Attempt` that the adapters use before the body."""

    __slots__ = ()
    is_step = True

    @classmethod
    def of(cls, outer: Span, method: str, url: str) -> Self | None:
        """None if the request is shown already, as by OpenTelemetry."""
        if type(outer) is cls or _is_of_a_request(outer, method):
            return None
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2]
        fields: dict[str, object] = {"method": method, "host": host}
        if outer._emitter.captures_content:
            fields["path"] = path_without_secrets(parts.path)
        return cls.under(outer, f"{method} {host}{fields.get('path', '')}", None, fields)

    def __enter__(self, _depth: int = 1) -> Self:
        """Enter while the request is being sent."""
        return self if self._token else self.enter()

    def answered(self, status: int) -> None:
        self.set(status_code=status, error=f"HTTP {status}" if status >= 400 else None)
        self.finish()

    def end(self, is_whole: bool, error: BaseException | None = None) -> None:
        if error is not None and self.is_open:
            # Only the system's own words are kept, since a library's may quote the query.
            reason = error.strerror if isinstance(error, OSError) else None
            said = ": ".join(filter(None, [class_name(type(error)), reason and text(reason)]))
            is_failure = (status := outcome_of(error)) == "error"
            self.set(status=status, error=said.partition("?")[0] if is_failure else None)
            self.finish()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.leave()
        self.end(False, error)

    def is_shown_by(self, inner: Span) -> bool:
        return _is_of_a_request(inner, self.name.partition(" ")[0])


def _is_of_a_request(span: Span, method: str) -> bool:
    return span._payload.kind is None and method in span._payload.name.split()[:2]


def without_own_secrets(words: str) -> str:
    """Take out the values of the environment's variables that are named as secrets."""
    for name in filter(re.compile(_NAMES_A_SECRET).search, os.environ):
        if len(value := os.environ.get(name, "")) >= _SHORTEST_SECRET and value[0] != "/":
            words = words.replace(value, _REDACTED)
    return without_keys(words)


def path_without_secrets(path: str) -> str:
    """A path does not say which of its parts is a secret, so all that look random go."""
    parts = [one.partition(";")[0] for one in without_own_secrets(unquote(path[:2_000])).split("/")]
    for place, part in enumerate(parts):
        is_named = len(part) >= _SHORTEST_SECRET and re.search(_NAMES_A_SECRET, parts[place - 1])
        if is_named or _looks_random(part) or re.search(f"(?:{_NAMES_A_SECRET[4:]})\\w*=", part):
            parts[place] = _REDACTED
    return "/".join(parts).partition("?")[0]


def _looks_random(part: str) -> bool:
    if len(part) < 12:
        return False
    digits = len(re.findall(r"(?=[A-Za-z]\d|\d[A-Za-z])", part))
    cases = len(re.findall(r"[a-z][A-Z]|[A-Z]{2}[a-z]", part))
    is_one_word = bool(re.search(r"[A-Za-z0-9]{24}", part))
    return (
        digits >= 3
        or (digits + cases) * 4 >= len(part)
        or is_one_word
        or bool(re.search(_UUID, part))
    )
