"""Find any of several words in one pass over a text."""

import re
from collections.abc import Callable

Search = Callable[[bytes], list[tuple[int, int, int]]]  # the word's index, its start and its end


def search_for(words: list[bytes]) -> Search:
    """Matches do not overlap. Of two words at one position, the earlier in the list is found."""
    try:
        from ahocorasick_rs import BytesAhoCorasick, MatchKind
    except ImportError:  # the package has no build for the newest Python
        search = re.compile(b"|".join(map(re.escape, words))).finditer
        return lambda text: [(words.index(one[0]), *one.span()) for one in search(text)]
    return BytesAhoCorasick(words, MatchKind.LeftmostFirst).find_matches_as_indexes
