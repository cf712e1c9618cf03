"""Score a draft by rules, from what happened in its turn."""

import re
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

from agents_devtools_demo.turn import CITATION, Turn

# Neither part of a name such as Q2, nor the number of a list item.
_FIGURE = re.compile(r"(?<![A-Za-z\d.#])(?!^\d+\. )\d+(?:,\d{3})*(?:\.\d+)?", re.MULTILINE)


class Verdict(NamedTuple):
    score: float
    criteria: dict[str, float]
    feedback: str  # what a better draft would fix; empty if nothing


def evaluate(turn: Turn, draft: str) -> Verdict:
    results = [message["content"] for message in turn.messages if message["role"] == "tool"]
    given = [turn.question, *results, *(message["content"] for message in turn.context)]
    known = [float(figure) for text in given for figure in _figures(text)]
    figures = {figure: _is_among(figure, known) for figure in _figures(draft)}
    citations = {cited: cited in turn.evidence for cited in CITATION.findall(draft)}
    ignores_evidence = bool(turn.evidence) and not citations
    criteria = {
        "completeness": _share(turn.todos.values()) if draft.strip() else 0.0,
        "accuracy": _share(figures.values()),
        "groundedness": 0.0 if ignores_evidence else _share(citations.values()),
        "task_completion": _share(turn.tool_succeeded.values()),
    }
    complaints = [
        "" if draft.strip() else "The answer is empty.",
        _complaint("Still to do", turn.todos),
        _complaint("No tool gave these figures", figures),
        _complaint("Cited but not retrieved", citations),
        "The answer cites none of the passages found." if ignores_evidence else "",
    ]
    return Verdict(round(fmean(criteria.values()), 2), criteria, " ".join(filter(None, complaints)))


def _figures(text: str) -> list[str]:
    return [figure.replace(",", "") for figure in _FIGURE.findall(text)]


def _is_among(figure: str, known: list[float]) -> bool:
    decimals = len(figure.partition(".")[2])
    return any(round(number, decimals) == float(figure) for number in known)


def _share(checks: Iterable[bool]) -> float:
    return round(fmean(list(checks) or [True]), 2)


def _complaint(label: str, checks: dict[str, bool]) -> str:
    failed = [name for name, passed in checks.items() if not passed]
    return f"{label}: {', '.join(failed)}." if failed else ""
