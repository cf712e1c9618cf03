"""Put the differences of a step in a form to show. Whatever is left out is counted."""

from collections import Counter
from typing import Any

import msgspec

from agents_devtools_collector.conversation.diff import digest_of
from agents_devtools_collector.conversation.text_diff import visible, word_changes
from agents_devtools_collector.reports.figures import Row, shortened

_MOST_LISTED, _LONGEST_VALUE = 4, 160


def in_words(step: Row, shown: set[int], is_whole: bool = False) -> Row:
    """The step, with the differing words in the place of whole values. Each prompt repeats the
    last, so a difference that is in `shown` only counts in `repeated`. `more` counts those that
    `is_whole` would add, or show in full."""
    listed: list[Row] = []
    fields: Counter[str] = Counter()
    repeated, more, keys = step.get("repeated", 0), 0, []
    for one in step["differences"]:
        # For each field, or a changed prompt would crowd out the changed reply.
        if fields[one["field"]] == _MOST_LISTED and not is_whole:
            more += 1
            continue
        key = digest_of([one["before"], one["after"], one.get("absent")])
        if key in shown and one["field"] == "input" and one["path"].startswith("["):
            repeated += 1
        else:
            listed.append(described(one, is_whole))
            more += listed[-1]["is_cut"]
            fields[one["field"]] += 1
            keys.append(key)
    shown.update(keys)
    arguments = None
    if step["kind"] == "tool" and step.get("input") is not None:
        arguments = _json(step["input"])
        arguments = arguments if is_whole else shortened(arguments, _LONGEST_VALUE)
    return step | {"input": arguments, "differences": listed, "repeated": repeated, "more": more}


def described(difference: Row, is_whole: bool = False) -> Row:
    """Two texts get `words`. Short ones, and all other values, get `values`: both as JSON, which
    shows their types, with None for the one that is absent."""
    old, new = difference["before"], difference["after"]
    row = {"path": difference["field"] + difference["path"], "is_cut": False}
    if old and new and isinstance(old, str) and isinstance(new, str):
        row["words"], row["is_cut"] = word_changes(old, new, is_whole)
        if len(old) + len(new) > _LONGEST_VALUE or "".join(old.split()) == "".join(new.split()):
            return row
    texts = visible(_json(old), _json(new)), visible(_json(new), _json(old))
    values = [text if is_whole else shortened(text, _LONGEST_VALUE) for text in texts]
    row["is_cut"] = values != list(texts)
    absent = difference.get("absent")
    sides = zip(("before", "after"), values, strict=True)
    return row | {"values": [None if side == absent else text for side, text in sides]}


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
