"""Where two texts differ, in a form that is short enough to show."""

import re
from collections.abc import Callable
from difflib import SequenceMatcher

_AROUND, _QUOTED = 40, 160  # characters
_MOST_WORDS = 3_000
_WORDS = re.compile(r"\s+|[^\s\u2e80-\ud7ff]{1,60}|.").findall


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


def word_changes(old: str, new: str) -> list[tuple[str, str]]:
    """Stretches that are the `same`, `gone` or `new`. Long ones are shortened."""
    start, end = shared_ends(old, new)
    start, end = max(start - 2 * _AROUND, 0), max(end - 2 * _AROUND, 0)
    before, after = (
        _WORDS(text[start : len(text) - end][: _MOST_WORDS * 10])[:_MOST_WORDS]
        for text in (old, new)
    )
    stretches = [("same", "…")] * bool(start)
    blocks: list[tuple[bool, int, int, int, int]] = []
    for how, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
        # Two changes with only a space between them read better as one.
        if how != "equal" and len(blocks) > 1 and "".join(before[blocks[-1][1] : a]).isspace():
            (_, a, _, c, _), _ = blocks[-2:]
            del blocks[-2:]
        blocks.append((how == "equal", a, b, c, d))
    for is_same, a, b, c, d in blocks:
        if is_same:
            stretches.append(("same", _shortened("".join(before[a:b]), _AROUND)))
        else:
            sides = ("gone", before[a:b]), ("new", after[c:d])
            stretches += [(side, _shortened("".join(one), _QUOTED)) for side, one in sides if one]
    is_cut = end or len(stretches) > 60 or _MOST_WORDS in (len(before), len(after))
    return stretches[:60] + [("same", "…")] * bool(is_cut)


def _shortened(text: str, edge: int) -> str:
    return text if len(text) <= edge * 3 else f"{text[:edge]} … {text[-edge:]}"
