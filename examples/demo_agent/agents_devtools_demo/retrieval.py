"""Keyword search over the shop's Markdown files, ranked by BM25."""

import math
import re
from collections import Counter
from pathlib import Path

from msgspec import Struct, to_builtins

from agents_devtools import Hook

_KNOWLEDGE = Path(__file__).parent / "data" / "knowledge"
_RESULTS = 3
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75  # BM25's usual k1 and b
_FILLER = re.compile(r"\b(?:a|an|and|are|can|do|for|how|i|in|is|it|of|the|to|what|why|you)\b")


class Passage(Struct):
    id: str
    source: str
    content: str
    score: float


class Library:
    """Each `##` section is a passage, with an id such as returns#1."""

    def __init__(self, observability: Hook) -> None:
        self._observability = observability
        self._sections: list[tuple[str, str, str, Counter[str]]] = []
        for path in sorted(_KNOWLEDGE.glob("*.md")):
            for number, text in enumerate(path.read_text(encoding="utf-8").split("\n## ")[1:], 1):
                heading, _, body = text.partition("\n")
                content = f"{heading}\n{' '.join(body.split())}"
                self._sections.append((f"{path.stem}#{number}", path.name, content, _terms(text)))
        counts = [terms for *_, terms in self._sections]
        self._sections_with = Counter(term for terms in counts for term in terms)
        self._mean_length = sum(terms.total() for terms in counts) / len(counts)

    def search(self, query: str) -> list[Passage]:
        with self._observability.span("keyword search", "retrieval", query) as span:
            wanted = _terms(query)
            matches = [
                Passage(id, source, content, round(score, 2))
                for id, source, content, terms in self._sections
                if (score := sum(self._weight(term, terms) for term in wanted))
            ]
            best = sorted(matches, key=lambda passage: -passage.score)[:_RESULTS]
            span.set(output=to_builtins(best))
            return best

    def _weight(self, term: str, terms: Counter[str]) -> float:
        having = self._sections_with[term]
        rarity = math.log(1 + (len(self._sections) - having + 0.5) / (having + 0.5))
        length = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * terms.total() / self._mean_length
        return rarity * terms[term] * (_SATURATION + 1) / (terms[term] + _SATURATION * length)


def _terms(text: str) -> Counter[str]:
    """English words without a plural s. Chinese has no spaces, so each pair of characters."""
    words = re.findall(r"[a-z0-9]+", _FILLER.sub("", text.lower()))
    pairs = re.findall(r"(?=([\u4e00-\u9fff]{2}))", text)
    return Counter([word.removesuffix("s") for word in words if word != "s"] + pairs)
