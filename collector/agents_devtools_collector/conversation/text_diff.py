"""Where two texts differ, in a form that is short enough to show."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from difflib import SequenceMatcher
from itertools import groupby, islice
from operator import itemgetter

Stretch = tuple[str, str]  # `same`, `gone` or `new`, and its text

_AROUND, _QUOTED = 40, 160  # characters
_ANCHOR = 24  # two texts are in step again where they share this many characters
_MOST_WORDS, _MOST_STRETCHES = 600, 60
_IN_A_WORD = r'[^\s",()\u2e80-\ud7ff]'
_WORDS = re.compile(rf"\s+|{_IN_A_WORD}{{1,60}}|.").findall
_WORD_AT = re.compile(rf"{_IN_A_WORD}{{0,60}}").match
_SPACES = str.maketrans(" \n\t\r", "␣↵⇥␍")
_MARKS = {"same": "{}", "gone": "[-{}-]", "new": "{{+{}+}}"}
_UNUSUAL = re.compile(r"[^ -~\n\t]")
# Variation selectors and fillers, which Unicode counts as marks, letters or symbols.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
).match


def shared_ends(old: str, new: str) -> tuple[int, int]:
    """How many characters they have in common at the start, and then at the end."""
    most = min(len(old), len(new))
    start = _longest(most, lambda a, b: old[a:b] == new[a:b])
    end = _longest(most - start, lambda a, b: old[-b : len(old) - a] == new[-b : len(new) - a])
    return start, end


def _longest(most: int, is_same: Callable[[int, int], bool]) -> int:
    same = 0
    while same < most:
        middle = (same + most + 1) // 2
        same, most = (middle, most) if is_same(same, middle) else (same, middle - 1)
    return same


def excerpts(old: str, new: str) -> tuple[str, str]:
    """Both texts around their first difference."""
    start, end = shared_ends(old, new)
    first = max(start - _AROUND, 0)
    first = max(first, old.rfind("\n", first, start) + 1) if start else 0

    def around(text: str) -> str:
        differs_until = min(len(text) - end, start + _QUOTED)
        last = differs_until + _AROUND
        if (line_end := text.find("\n", max(differs_until, start + 1), last)) >= 0:
            last = line_end
        is_cut = first > 0 and text[first - 1] != "\n", text[last : last + 1] not in ("", "\n")
        return "…" * is_cut[0] + text[first:last] + "…" * is_cut[1]

    return around(old), around(new)


def _stretches(old: str, new: str) -> Iterator[Stretch]:
    """Both texts whole, word by word. The work grows with their length, and not its square."""
    for side, parts in groupby(filter(itemgetter(1), _parts(old, new)), itemgetter(0)):
        yield side, "".join(text for _, text in parts)


def _parts(old: str, new: str) -> Iterator[Stretch]:
    left = right = 0
    while True:
        same = _shared_from(old, left, new, right)
        if (left + same, right + same) == (len(old), len(new)):
            yield "same", old[left:]
            return
        parted, other = left + same, right + same
        start = parted - _word_length(old[max(parted - 60, left) : parted][::-1])
        yield "same", old[left:start]
        left, right = _next_anchor(old, parted, new, other)
        _, end = shared_ends(old[parted:left], new[other:right])
        left, right = left - end, right - end
        rest, _ = shared_ends(old[left : left + 60], new[right : right + 60])
        rest = _word_length(old[left : left + rest])
        left, right = left + rest, right + rest
        yield from _by_words(old[start:left], new[start + other - parted : right])


def _word_length(text: str) -> int:
    found = _WORD_AT(text)
    return len(found[0]) if found else 0


def _shared_from(old: str, left: int, new: str, right: int) -> int:
    same, step = 0, 1024
    while True:
        ours = old[left + same : left + same + step]
        theirs = new[right + same : right + same + step]
        if ours != theirs or len(ours) < step:
            return same + shared_ends(ours, theirs)[0]
        same += step


def _next_anchor(old: str, left: int, new: str, right: int) -> tuple[int, int]:
    """The nearest places from which they agree again, or else their ends."""
    reach = 256
    while True:
        best: tuple[int, int] | None = None
        skipped = 0
        while skipped < (sum(best) if best else reach) and left + skipped + _ANCHOR <= len(old):
            anchor = old[left + skipped : left + skipped + _ANCHOR]
            found = new.find(anchor, right, right + reach) - right
            if found >= 0 and (best is None or skipped + found < sum(best)):
                best = skipped, found
            skipped += 1 + skipped // 16
        if best:
            return left + best[0], right + best[1]
        if reach >= max(len(old) - left, len(new) - right):
            return len(old), len(new)
        reach *= 8


def _by_words(old: str, new: str) -> Iterator[Stretch]:
    before, after = (_WORDS(text[: _MOST_WORDS * 61]) for text in (old, new))
    if max(len(before), len(after)) > _MOST_WORDS or max(len(old), len(new)) > _MOST_WORDS * 61:
        yield from (("gone", old), ("new", new))
        return
    blocks: list[tuple[bool, int, int, int, int]] = []
    for how, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
        # Two changes with only a space between them read better as one.
        if how != "equal" and len(blocks) > 1 and "".join(before[blocks[-1][1] : a]).isspace():
            (_, a, _, c, _), _ = blocks[-2:]
            del blocks[-2:]
        blocks.append((how == "equal", a, b, c, d))
    for is_same, a, b, c, d in blocks:
        yield "same" if is_same else "gone", "".join(before[a:b])
        yield "new", "" if is_same else "".join(after[c:d])


def word_changes(old: str, new: str, is_whole: bool = False) -> tuple[list[Stretch], bool]:
    """The stretches to show, and whether a change is left out, as none is with `is_whole`. What
    the texts share is shortened, and changes that the eye would miss are spelt out."""
    found = list(islice(_stretches(old, new), None if is_whole else _MOST_STRETCHES + 1))
    is_cut = not is_whole and len(found) > _MOST_STRETCHES
    if is_cut:
        found[-1] = "same", "…"
    shown = []
    for place, (side, text) in enumerate(found):
        if side == "same":
            shown.append((side, _context(text, place > 0, place < len(found) - 1)))
            continue
        beside = (
            found[place + 1 : place + 2] if side == "gone" else found[max(place - 1, 0) : place]
        )
        other = "".join(one for its_side, one in beside if its_side not in ("same", side))
        if not is_whole and len(text) > _QUOTED * 3:
            text, is_cut = f"{text[:_QUOTED]} … {text[-_QUOTED:]}", True
        shown.append((side, visible(text, other)))
    return shown, is_cut


def _context(text: str, follows_a_change: bool, leads_to_one: bool) -> str:
    if len(text) <= _AROUND * 3:
        return text
    if follows_a_change and leads_to_one:
        return f"{text[:_AROUND]} … {text[-_AROUND:]}"
    return f"…{text[-2 * _AROUND :]}" if leads_to_one else f"{text[: 2 * _AROUND]}…"


def visible(text: str, other: str) -> str:
    """Spell out what has no shape, and whatever else would look like the `other` text."""
    is_respelt = unicodedata.normalize("NFC", text) == unicodedata.normalize("NFC", other)

    def spelt(found: re.Match[str]) -> str:
        is_unseen = is_respelt or not found[0].isprintable() or _BLANK(found[0])
        return found[0].encode("unicode_escape").decode() if is_unseen else found[0]

    if "".join(text.split()) == "".join(other.split()):
        text, is_respelt = text.translate(_SPACES), False
    return _UNUSUAL.sub(spelt, text)


def marked(words: Iterable[Stretch]) -> str:
    """As `git diff --word-diff` writes them."""
    return "".join(_MARKS[side].format(text) for side, text in words)
