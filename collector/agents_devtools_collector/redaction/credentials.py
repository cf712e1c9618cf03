"""Find credentials in text.

Each rule has hints: a few words without which it cannot match. A rule is tried only where one of
its hints occurs, so a long prompt or an image costs one quick search.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from operator import itemgetter

from agents_devtools_collector.base.word_search import Search, search_for
from agents_devtools_collector.redaction import logins, named_secrets, private_keys, token_shapes
from agents_devtools_collector.redaction.secret_rules import (
    REDACTED,
    PlainText,
    Range,
    SecretRule,
    compiled,
)

__all__ = ["REDACTED", "credentials_in", "merged", "replaced", "suspect_places"]

# A colour code can split a hint, for example where grep has highlighted a match.
_COLOURED = SecretRule(("u001b[", "u001B[", "\\x1b[", "\\033["), "", lambda _text, _place: ())
_RULES = (*token_shapes.RULES, *private_keys.RULES, *named_secrets.RULES, *logins.RULES, _COLOURED)
_AS_SPACES = bytes.maketrans(b"\t\n\r\v`<", b"      ")
# With at most 64 hints, the search uses SIMD and is six times as fast. It compares only as many
# letters as its shortest hint has, so three-letter hints get a search of their own.
_AT_ONCE, _SHORT = 64, 3


def suspect_places(text: bytes) -> list[int]:
    """Return, in order, the positions in text or JSON that may hold a credential."""
    return sorted(place for place, _ in _confirmed(text, text))


def credentials_in(printed: bytes) -> list[Range]:
    """Return the ranges of the credentials, sorted and merged."""
    plain = PlainText(printed)
    text, found = plain.text, []
    done: dict[object, int] = {}
    for place, rule in sorted(_confirmed(text, text.translate(_AS_SPACES)), key=itemgetter(0)):
        if place >= done.get(rule.find, 0):
            for one in rule.find(text, place):
                found.append(one)
                done[rule.find] = one[1]
    return [plain.as_printed(one) for one in merged(found)]


def merged(ranges: Iterable[Range]) -> list[Range]:
    result: list[Range] = []
    for start, end in sorted(ranges):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(result[-1][1], end)
        else:
            result.append((start, end))
    return result


def replaced(text: bytes, ranges: Iterable[Range]) -> bytes:
    kept, done = [], 0
    for start, end in ranges:
        kept.append(text[done:start])
        done = end
    return REDACTED.encode().join([*kept, text[done:]])


def _confirmed(text: bytes, searched: bytes) -> Iterator[tuple[int, SecretRule]]:
    for search, rules_of in _searches():
        for hint, place, _ in search(searched):
            for rule in rules_of[hint]:
                if compiled(rule.confirms).match(text, place):
                    yield place, rule


@cache
def _searches() -> list[tuple[Search, list[list[SecretRule]]]]:
    """Build the searches, each paired with the rules for each of its hints."""
    rules_of: dict[bytes, list[SecretRule]] = {}
    shared = b"\0"
    owners = ((hint.encode(), rule) for rule in _RULES for hint in rule.hints)
    for hint, rule in sorted(owners, key=itemgetter(0)):
        # A search finds one hint per position, so a hint also stands for those that start with it.
        shared = shared if hint.startswith(shared) else hint
        if rule not in rules_of.setdefault(shared, []):
            rules_of[shared].append(rule)
    long = [hint for hint in rules_of if len(hint) > _SHORT]
    groups = [long[n : n + _AT_ONCE] for n in range(0, len(long), _AT_ONCE)]
    groups.append([hint for hint in rules_of if len(hint) <= _SHORT])
    return [(search_for(group), [rules_of[hint] for hint in group]) for group in groups]
