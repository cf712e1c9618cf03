"""Find the changes that most pairs of a batch share, such as a new prompt, to state them once."""

import re
from collections import Counter, defaultdict
from difflib import SequenceMatcher
from typing import Any

from agents_devtools_collector.conversation.diff import digest_of
from agents_devtools_collector.conversation.text_diff import shared_ends
from agents_devtools_collector.reports.comparison import GIVEN
from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.figures import Row
from agents_devtools_collector.reports.particulars import ID_OR_TIME
from agents_devtools_collector.reports.values import decoded, spelt
from agents_devtools_protocol.values import as_object

_SAMPLES, _MOST_OF_A_PAIR, _MOST_ALIGNED = 12, 32, 2_000
_OWN = 0  # stands for any change that cannot be shared
_GAP = "‹…›"
_PARTS = re.compile(r"[^\W\u2e80-\ud7ff]+|.", re.DOTALL).findall
_MESSAGE = re.compile(r"\[(\d+)\]").match
_ROLES = {"system": "system", "developer": "system", "user": "user"}


class PairChanges:
    """The changes of one pair, each by a key that is the same in whichever input it is made."""

    def __init__(self, steps: list[Row]) -> None:
        self.keys: set[int] = set()
        self.examples: dict[int, tuple[Row, Row]] = {}  # with the step of the second side
        self._steps = {step["first_seq"]: step for step in steps}
        self._seen: dict[tuple[str, str], int] = {}

    def take(self, step: Row) -> None:
        if step["change"] in ("added", "removed"):
            self.keys.add(_OWN)
        for one in step["differences"]:
            is_given = one["field"] in GIVEN and (step["kind"] == "llm" or step["depth"] == 0)
            if not is_given or len(self.keys) > _MOST_OF_A_PAIR:
                self.keys.add(_OWN)
                continue
            self.keys.add(key := self._key(one))
            # A run's input is also in its model call, which knows who said it.
            if key not in self.examples or self.examples[key][1]["kind"] != "llm":
                self.examples[key] = one, self._steps[step["after"]["first_seq"]]

    def _key(self, difference: Row) -> int:
        old, new = texts = difference["before"], difference["after"]
        if not (isinstance(old, str) and isinstance(new, str)):
            return digest_of(
                [difference["field"], re.sub(r"\[\d+\]", "", difference["path"]), texts]
            )
        if texts not in self._seen:
            self._seen[texts] = _edit_key(old, new)
        return self._seen[texts]


def _edit_key(old: str, new: str) -> int:
    """A new template adds and drops the same characters, wherever it moves what fills it."""
    start, end = (max(shared - 40, 0) for shared in shared_ends(old, new))
    old, new = (ID_OR_TIME.sub("", text[start : len(text) - end]) for text in (old, new))
    gained = Counter(new)
    gained.subtract(Counter(old))
    return hash(frozenset(one for one in gained.items() if one[1]))


class SharedChanges:
    """Holds the values only of changes that are about to count as shared."""

    def __init__(self, second: Data, pairs: int) -> None:
        self._second, self._needed = second, max(pairs // 2 + 1, 2)
        self._counts: Counter[int] = Counter()
        self._samples: dict[int, list[tuple[Row, Row]]] = defaultdict(list)

    def take(self, pair: PairChanges) -> None:
        for key, example in pair.examples.items():
            self._counts[key] += 1
            if self._counts[key] > self._needed - _SAMPLES and len(self._samples[key]) < _SAMPLES:
                self._samples[key].append(example)

    def cover(self, keys: set[int]) -> bool:
        return all(self._counts[key] >= self._needed for key in keys)

    def found(self) -> list[Row]:
        """The shared differences. In a text, a gap stands for what varies with the input."""
        changes = []
        for key, samples in self._samples.items():
            if self.cover({key}):
                first, step = samples[0]
                sides = {s: _template([one[s] for one, _ in samples]) for s in ("before", "after")}
                about = {"what": self._what(first, step), "pairs": self._counts[key]}
                changes.append(about | first | (sides if sides["before"] != sides["after"] else {}))
        return sorted(changes, key=lambda one: one["what"] != "system")

    def _what(self, difference: Row, step: Row) -> str:
        field, path = difference["field"], difference["path"]
        if field == "request":
            return "tools" if path.startswith((".tools", ".functions")) else "setting"
        if field != "input":
            return str(field)
        if step["kind"] != "llm" or not (place := _MESSAGE(path)):
            return "input"
        expander = self._second.expander
        message = expander.items(spelt(self._second, step["input"]))[int(place[1]) :][:1]
        if not message or difference.get("absent") == "after":
            return "message"
        return _ROLES.get(str(as_object(decoded(expander, message[0])).get("role")), "message")


def _template(values: list[Any]) -> Any:
    """What all these texts have in common."""
    if not isinstance(values[0], str) or len(texts := list(dict.fromkeys(values))) == 1:
        return values[0]
    start = min(shared_ends(texts[0], one)[0] for one in texts)
    end = min(shared_ends(texts[0][start:], one[start:])[1] for one in texts)
    start, end = max(start - 40, 0), max(end - 40, 0)  # so that no word that varies is cut
    common, *others = (_PARTS(one[start : len(one) - end]) for one in texts)
    for parts in others:
        common = _common(common, parts)
    middle = re.sub(rf"{_GAP}(?:\s*{_GAP})+", _GAP, "".join(common))
    return texts[0][:start] + middle + texts[0][len(texts[0]) - end :]


def _common(ours: list[str], theirs: list[str]) -> list[str]:
    if max(len(ours), len(theirs)) > _MOST_ALIGNED:  # a template stands around a long document
        half = _MOST_ALIGNED // 2
        ours, theirs = (
            [*one[:half], _GAP, *one[-half:]] if len(one) > _MOST_ALIGNED else one
            for one in (ours, theirs)
        )
    common: list[str] = []
    for how, start, end, _, _ in SequenceMatcher(None, ours, theirs).get_opcodes():
        common += ours[start:end] if how == "equal" else [_GAP]
    return common
