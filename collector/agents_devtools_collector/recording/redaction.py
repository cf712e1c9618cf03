"""Replace credentials in log lines: by the name that they stand under, and by their shape.

Looking closely costs fifty times as much as storing an event, so one quick search of a whole
batch finds the places that deserve it.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from msgspec import json

from agents_devtools_collector.base.errors import InputError

REDACTED = "[redacted]"

# Each shape, by the lower-case text that it starts with.
_SHAPES = {
    ("sk-",): r"sk-(?=[\w-]{0,200}\d)[\w-]{20,}",
    ("sk_live_", "sk_test_", "rk_live_"): r"[sr]k_(?:live|test)_\w{16,}",
    ("akia", "asia"): r"A[KS]IA[0-9A-Z]{16}\b",
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"): r"gh[pousr]_\w{30,}",
    ("github_pat_", "glpat-", "gsk_", "xai-"): r"(?:github_pat_|glpat-|gsk_|xai-)[\w-]{20,}",
    ("hf_",): r"hf_[A-Za-z0-9]{30,}",
    ("xoxb-", "xoxp-", "xoxa-"): r"xox[abp]-[\w-]{10,}",
    ("aiza",): r"AIza[\w-]{35}(?![\w+/])",
    ("eyj",): r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
    (
        "-----begin",
    ): r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\:,]*(?:-----END [A-Z ]+-----)?",
}
_SECRET_NAME = (
    r"(?:api|secret|private|access|subscription)[_-]?key|secret|passw(?:or)?d|passphrase"
    r"|authorization|cookie|(?:access|refresh|auth|api|session|bearer|bot)[_-]?token"
)
# Alone, "token" also names a piece of text or a page, so its value must look the part too.
_MAYBE_SECRET_NAME = r"(?<!page_)(?<!page)(?<!next_)(?<!next)token"
_OPAQUE = r"(?=[\w.~+/=-]{0,200}\d)[\w.~+/=-]{20,}"
_RARE_ENDINGS = ("secret", "password", "passwd", "passphrase", "authorization", "cookie")
_COMMON_ENDINGS = ("key", "token")
_NAME_ENDINGS = (*_RARE_ENDINGS, *_COMMON_ENDINGS)

_SECRET_KEY = re.compile(rf"(?:{_SECRET_NAME})\Z", re.I)
_MAYBE_SECRET_KEY = re.compile(rf"{_MAYBE_SECRET_NAME}\Z", re.I)
_IS_OPAQUE = re.compile(rf"{_OPAQUE}\Z").match
_QUOTE = r"""\\{0,7}["']"""
_REACH = len("subscription_")  # how long before its hint a match can start
# In text, the group `before` stays and the rest of a match goes.
_NEAR_A_HINT = [
    re.compile(rf"(?s:.{{0,{_REACH}}}?){pattern}".encode()).match
    for pattern in (
        rf"(?P<before>(?<![\w-])|\\[nt])(?:{'|'.join(_SHAPES.values())})",
        rf"(?i:(?P<before>(?:{_SECRET_NAME}){_QUOTE}?\s{{0,4}}[:=]\s{{0,4}}b?(?P<quote>{_QUOTE})))"
        r"(?:(?!(?P=quote))(?:\\.|.))++",
        rf"(?i:(?P<before>(?:{_SECRET_NAME})=))[^\s&\"'\\,;)]+",
        r"(?im:(?P<before>^(?:set-)?cookie: ?))\S+=.*",
        rf"(?i:(?P<before>(?:{_SECRET_NAME}): ?(?:basic |token )?))"
        r"(?=[^\s\d]{0,200}[\d=])[^\s\"'\\,;]{8,}",
        rf"(?i:(?P<before>{_MAYBE_SECRET_NAME}{_QUOTE}?\s{{0,4}}[:=]\s{{0,4}}(?:{_QUOTE})?"
        rf"|[?&]key=|bearer )){_OPAQUE}",
        r"(?P<before>://[^\s:/@]{0,200}:)[^\s/@]{1,500}(?=@)",
    )
]
_HINTS = (
    [start.encode() for starts in _SHAPES for start in starts]
    + [f"{name}{after}".encode() for name in _COMMON_ENDINGS for after in "\"'\\=: "]
    + [name.encode() for name in (*_RARE_ENDINGS, "bearer ", "://")]
)
# What must hold where a hint stands, for the place to be looked at.
_CONFIRMS_HINT = re.compile(
    rb"(?<![a-mo-su-z])[a-z]{2,6}[\w-]{14}|-----begin|bearer |://[^\s/@]{1,700}@"
    rb"|(?:%b)[\\\"' ]{0,8}[:=]" % "|".join(_NAME_ENDINGS).encode()
).match
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_STRING_OR_MEMBER = re.compile(
    rf"(?P<first>{_STRING})(?:\s*:\s*(?P<value>{_STRING}|-?\d[\d.eE+-]*|\[\s*{_STRING}\s*\]))?"
)


class Redactor:
    def __init__(self, patterns: Iterable[str] = ()) -> None:
        """`patterns` are the user's own. Raises InputError for one that does not compile."""
        self._own = []
        for pattern in patterns:
            try:
                self._own.append(re.compile(pattern))
            except re.error as error:
                raise InputError(
                    f"--redact {pattern!r} is no regular expression: {error}."
                ) from None

    def clean(self, lines: bytes) -> bytes:
        pieces: list[bytes] = []
        done = 0
        for start, end in [(0, len(lines))] if self._own else _suspect_lines(lines):
            cleaned = _STRING_OR_MEMBER.sub(self._clean_member, lines[start:end].decode())
            pieces += lines[done:start], cleaned.encode()
            done = end
        return b"".join([*pieces, lines[done:]]) if pieces else lines

    def _clean_member(self, match: re.Match[str]) -> str:
        first, value = match["first"], match["value"]
        if value is None:
            is_key = match.string.startswith(":", match.end())
            return first if is_key else self._clean_string(first)
        name = first[1:-1]
        if value != '""' and (
            _SECRET_KEY.search(name[-30:])
            or (_MAYBE_SECRET_KEY.search(name[-30:]) and _IS_OPAQUE(value[1:-1]))
        ):
            return f'{first}:"{REDACTED}"'
        return f"{first}:{re.sub(_STRING, lambda string: self._clean_string(string[0]), value)}"

    def _clean_string(self, token: str) -> str:
        text = json.decode(token, type=str)
        cleaned = _without_credentials(text.encode()).decode()
        for pattern in self._own:
            cleaned = pattern.sub(lambda found: found[0] and REDACTED, cleaned)
        return token if cleaned == text else json.encode(cleaned).decode()


def _hints(text: bytes) -> Iterator[int]:
    lowered = text.lower()
    return (place for place in _hint_finder()(lowered) if _CONFIRMS_HINT(lowered, place))


@cache
def _hint_finder() -> Callable[[bytes], list[int]]:
    try:
        from ahocorasick_rs import BytesAhoCorasick, MatchKind
    except ImportError:  # it has no build for the newest Python
        search = re.compile(b"|".join(map(re.escape, _HINTS))).finditer
        return lambda text: [match.start() for match in search(text)]
    # Leftmost-first and with at most 64 hints, the search uses SIMD and is six times as fast.
    find = BytesAhoCorasick(_HINTS, MatchKind.LeftmostFirst).find_matches_as_indexes
    return lambda text: [place for _, place, _ in find(text)]


def _suspect_lines(lines: bytes) -> Iterator[tuple[int, int]]:
    end = 0
    for place in _hints(lines):
        if place >= end:
            start = lines.rfind(b"\n", 0, place) + 1
            end = lines.find(b"\n", place)
            yield start, end


def _without_credentials(text: bytes) -> bytes:
    """Only the places of hints are tried, so that one in a long prompt or an image costs little."""
    kept: list[bytes] = []
    done = 0
    for place in _hints(text):
        if place < done:
            continue
        start = max(place - _REACH, done)
        found = [match for near in _NEAR_A_HINT if (match := near(text, start))]
        if found:
            kept.append(text[done : min(match.end("before") for match in found)])
            done = max(match.end() for match in found)
    return REDACTED.encode().join([*kept, text[done:]])
