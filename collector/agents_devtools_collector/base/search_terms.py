"""What a search means: each of its words in any order and case, and each "phrase" as it stands.

A term is looked for in plain text and in JSON, by patterns that both Python and DuckDB understand.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct, json

# A phrase may still lack its last quote. Other quotes are part of a word, as in `"id":"a"`.
_TERMS = re.compile(r'["“”]([^"“”]*)(?:["“”](?!\S)|\Z)|(\S+)').findall
# JSON spells a line break `\n`, and JSON within JSON `\\n`.
_GAP = "(?:[ \t\n\r\f\v\x85\xa0\u2000-\u200a\u2028\u2029\u202f\u3000]|\\\\{1,4}[nrt])"
_QUOTE = r'\\{0,7}"'
_IDS = '(?:"(?:spanid|runid|parentid|follows)":(?:"[^"]*"|null),)*'
# A row of the stream shows `{"id":3,"to":"a"}` as `id: 3, to: "a"`, and leaves out a span's ids.
_SPELLINGS = {
    " ": f"{_GAP}+",
    '"': _QUOTE,
    "\\": r"\\+",
    '\\"': r'\\+"',
    "\\n": r"(?:\\+n|\n)",
    ": ": f"(?:{_QUOTE})?:{_GAP}*",
    ", ": f",{_GAP}*{_IDS}(?:{_QUOTE})?",
    "{": rf"\{{(?:{_QUOTE})?",
}
_TOKENS = re.compile(r'\\[n"]|: |:$|, |.', re.DOTALL).findall
# Neighbours whose spellings overlap become one token, or a near miss could take exponential time.
_BACKSLASHES, _BREAKS_AND_SPACES = re.compile(r"\\+"), re.compile(r"(?:\\n| ){2,}")
# Python and DuckDB put these letters into lower case differently.
_UNSURE_CASE = "İıΣσς"
_NO_ESCAPE = r"(?:^|[^\\]|\\\\)"


class Term(Struct, frozen=True, cache_hash=True, gc=False):
    needle: str  # every match has this text, which is in lower case and quick to look for
    pattern: str
    is_plain: bool  # the needle is all of it
    # The same for JSON, if the first letter could be that of an escape: `not` is not in `\nother`.
    json_pattern: str | None = None

    def is_in(self, text: str, is_json: bool = False) -> bool:
        if self.needle not in (lower := text.lower()):
            return False
        if is_json and self.json_pattern and "\\" + self.needle in lower:
            return bool(_compiled(self.json_pattern).search(text))
        return self.is_plain or bool(self.first_in(text))

    def first_in(self, text: str) -> re.Match[str] | None:
        return _compiled(self.pattern).search(text)


def terms_of(search: str) -> list[Term]:
    """The longest comes first, since it is likely to rule out most."""
    texts = (" ".join((phrase or word).split()) for phrase, word in _TERMS(search))
    return [_term(one) for one in sorted(dict.fromkeys(texts), key=len, reverse=True) if one]


def for_sql(search: object) -> str | None:
    """A search as the macros of `sql/macros/text.sql` take it. None if it asks for nothing."""
    terms = [] if search is None else terms_of(str(search))
    return json.encode(terms).decode() if terms else None


@lru_cache(maxsize=256)
def from_sql(terms: str) -> list[Term]:
    return json.decode(terms, type=list[Term])


def excerpt(text: str, terms: Iterable[Term], before: int, after: int) -> list[str]:
    """The text around the first match of each term, on one line. Every other part is a match.
    Empty if there is none."""
    parts, done = [""], 0
    for start, end in sorted(found.span() for one in terms if (found := one.first_in(text))):
        if done and start <= done:
            parts[-2] += text[done:end]
        elif start - done > before * (2 if done else 1):
            lead = text[done : done + before] if done else ""
            parts[-1:] = [f"{lead}…{text[start - before : start]}", text[start:end], ""]
        else:
            parts[-1:] = [text[done:start], text[start:end], ""]
        done = max(done, end)
    parts[-1] = text[done : done + after] + "…" * (len(text) > done + after)
    return [re.sub(r"\s+", " ", one) for one in parts] if done else []


def _term(text: str) -> Term:
    text = _BACKSLASHES.sub(r"\\", text)
    tokens = _TOKENS(_BREAKS_AND_SPACES.sub(" ", text))
    if tokens[-1] == ":":
        tokens[-1] = ": "
    pattern = "".join(_SPELLINGS.get(one) or re.escape(one) for one in tokens)
    literal = "".join("\n" if one in _SPELLINGS or one in _UNSURE_CASE else one for one in tokens)
    needle = max(literal.split("\n"), key=len).lower()
    is_plain = "\n" not in literal
    json_pattern = f"(?i){_NO_ESCAPE}{pattern}" if text[0] in "nrtNRT" else None
    return Term(needle, f"(?i){pattern}", is_plain, json_pattern)


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)
