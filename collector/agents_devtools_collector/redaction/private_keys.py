"""Find private keys, even when they are cut off or each line has a prefix.

A key's body is taken to be the runs of base64 that closely follow one another, so it does not
matter what a tool has put between them.
"""

import binascii
from collections.abc import Iterator

from agents_devtools_collector.redaction.secret_rules import (
    BREAK,
    WORD_START,
    Range,
    SecretRule,
    compiled,
)

_KIND = r"[A-Z0-9 ]{0,30}(?:PRIVATE|SECRET) KEY(?: BLOCK)?"
_BEGIN, _END = (rf"-{{4,5}} ?{word} {_KIND} ?-{{4,5}}" for word in ("BEGIN", "END"))
_ANY_MARKER = r"---- ?(?:BEGIN|END) "
_HINT_TO_MARKER = 45
_LONGEST_KEY, _LONGEST_GAP, _LONGEST_HEADERS = 65_536, 300, 1000
# A path in a line's prefix may look like base64, but a dot, a colon or a dash follows it.
_RUN = r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{32,}+={0,2}(?![.:_]\w|:|-\w)"
_IS_MIXED = r"(?=.*[a-z])(?=.*[A-Z])|(?=.*[g-z])(?=.*\d)|A{16}"  # rules out hex hashes
_LINE_BREAKS = rf"""{BREAK}(?:[\\"',+ ]*+{BREAK})*|","(?!{BREAK})"""
_SHORT_LINE = (
    rf"""[\\"', ]{{0,8}}(?:{BREAK}++|",")[^\n\r\v]{{0,200}}?(?<![A-Za-z0-9/])"""
    rf"""(?:[A-Za-z0-9+/]++={{1,2}}|(?=[a-z+/]*+[A-Z\d][a-z+/]*+[A-Z\d][a-z+/]*+[A-Z\d])"""
    rf"""(?=[A-Z\d+/]*+[a-z])[A-Za-z0-9+/]{{6,}}+)(?=[\\"']|{BREAK}|\Z)"""
)
# In DER, a private key is a sequence that starts with its version. A certificate does not.
_DER = r"\x30(?:\x82..|\x81.|[\x2e-\x7f])\x02\x01(?:\x00[\x02\x30]|\x01[\x04\x30]|\x03\x30)"
# In base64, this is how DER and OpenSSH keys, PEM, JSON and a kubeconfig start.
_STARTS = (
    "MII MIG MIH MHcCAQ MHQCAQ MC4CAQ b3BlbnNzaC1r "
    "LS0tLS1CRUdJTi eyJhdXRo eyJ0eXBl ewog ewoJ YXBpVmVyc2lvb"
)
_IN_BASE64 = r"""PRIVATE KEY|"(?:auth|password|private_key)"|client-key-data|\n +token: """


def _by_its_marker(text: bytes, place: int) -> Iterator[Range]:
    near = max(place - _HINT_TO_MARKER, 0)
    for marker in compiled(f"({_BEGIN})|{_END}").finditer(text, near, place + _HINT_TO_MARKER):
        if marker.start() < place < marker.end():
            if marker[1] and (end := _end_after(text, marker.end())):
                yield marker.start(), end
            elif not marker[1] and (start := _start_before(text, marker.start())) is not None:
                yield start, marker.end()


def _end_after(text: bytes, begin: int) -> int | None:
    following = compiled(_ANY_MARKER).search(text, begin, begin + _LONGEST_KEY)
    limit = following.start() if following else min(begin + _LONGEST_KEY, len(text))
    first = next(_runs(text, begin, min(begin + _LONGEST_HEADERS, limit)), None)
    if end := compiled(_END).search(text, limit - 1, limit + 2 * _HINT_TO_MARKER):
        is_bare = compiled(r"\s*+\w[\w\s+/=.]*").fullmatch(text, begin, end.start())
        # A tool may have left out the middle, or written a line of its own there.
        last = first and _last_of(text, first[0], limit, _LONGEST_HEADERS, 10)
        if is_bare or (last and limit - last < _LONGEST_HEADERS):
            return end.end()
    if first is None or _lines_in(text[begin : first[0]]) > 6:
        short = compiled(rf"(?={BREAK}){_SHORT_LINE}").match(text, begin)
        return short.end() if short else None
    return _end_of_body(text, first[0], limit)


def _end_of_body(text: bytes, start: int, limit: int) -> int:
    end = _last_of(text, start, limit, _LONGEST_GAP, 1)
    last = compiled(_SHORT_LINE).match(text, end)
    return last.end() if last and text[end - 1 : end] != b"=" else end


def _last_of(text: bytes, end: int, limit: int, gap: int, lines: int) -> int:
    """Follow the runs that each start within `gap` bytes and `lines` lines; return their end."""
    while run := next(_runs(text, end, min(end + gap + 100, limit)), None):
        if _lines_in(text[end : run[0]]) > lines:
            break
        end = _whole_run(text, run[0])
    return end


def _start_before(text: bytes, end: int) -> int | None:
    """Find the start of a key whose BEGIN line is cut off."""
    limit = max(end - _LONGEST_KEY, 0)
    limit = max(text.rfind(b"-----", limit, end - 1), limit)
    start = end
    for run in reversed(list(_runs(text, limit, end))):
        gap = text[run[1] : start]
        if len(gap) > 3 * _LONGEST_GAP or _lines_in(gap) > (3 if start == end else 1):
            break
        start = run[0]
    # What is left of the body may be only part of a line.
    part = rf"[A-Za-z0-9+/]{{8,}}={{0,2}}(?={BREAK}[^\n\r\v]{{0,200}}\Z)"
    near = max(start - _LONGEST_GAP, limit)
    short = compiled(part).search(text, near, start + 1)
    if short and compiled(r"(?=.*[\d+/=])(?=.*[A-Z])").match(short[0]):
        start = short.start()
    return start if start < end else None


def _by_its_body(text: bytes, place: int) -> Iterator[Range]:
    """Find a key that has no markers, or a whole base64-encoded file that holds a secret."""
    if compiled(r"(?<=[A-Za-z0-9/])|(?<=[A-Za-z0-9/]\+)").match(text, place):
        return
    if not (run := compiled(r"[A-Za-z0-9+/]{32,8192}").match(text, place)):
        return
    content = binascii.a2b_base64(run[0][: len(run[0]) // 4 * 4])
    is_der = compiled(f"(?s){_DER}|openssh-key-v1").match(content)
    if is_der or compiled(_IN_BASE64).search(content):
        following = compiled(_ANY_MARKER).search(text, place, place + _LONGEST_KEY)
        yield place, _end_of_body(text, place, following.start() if following else len(text))


def _of_putty(text: bytes, place: int) -> Iterator[Range]:
    if first := next(_runs(text, place, place + _LONGEST_GAP), None):
        yield first[0], _end_of_body(text, first[0], len(text))


def _runs(text: bytes, start: int, end: int) -> Iterator[Range]:
    for run in compiled(_RUN).finditer(text, start, end):
        if compiled(_IS_MIXED).match(run[0][:200]):
            yield run.span()


def _whole_run(text: bytes, start: int) -> int:
    run = compiled(r"[A-Za-z0-9+/]*={0,2}").match(text, start)
    assert run
    return run.end()


def _lines_in(gap: bytes) -> int:
    return len(compiled(_LINE_BREAKS).findall(gap))


RULES = (
    SecretRule(("PRIVATE KEY", "SECRET KEY"), r"\w+ KEY(?: BLOCK)? ?----", _by_its_marker),
    SecretRule(_STARTS.split(), rf"{WORD_START}[\w+/\\]{{32}}", _by_its_body),
    SecretRule(("Private-Lines: ",), r"\S+ \d", _of_putty),
)
