"""What the user changed in a request or in a tool's arguments.

The standard library's JSON is used here, since it keeps any number and any text as they were.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import unified_diff
from functools import cached_property
from itertools import islice
from operator import eq
from typing import Any

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.conversation.diff import blocks, differences
from agents_devtools_protocol.values import Object

_LONGEST_DIFF = 100_000
_ABSENT = object()


@dataclass(frozen=True)
class Edit:
    old: Object
    new: Object

    @classmethod
    def of(cls, old: Object, draft: str | None) -> "Edit | None":
        """None if nothing has changed. Raises InputError."""
        try:
            new = old if draft is None else json.loads(draft)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The edit is not valid JSON: {error}.") from None
        if not isinstance(new, dict):
            raise InputError("The edit must be a JSON object.")
        return None if _key(new) == _key(old) else cls(old, new)

    @cached_property
    def text(self) -> str:
        return json.dumps(self.new)

    def changed(self) -> Object:
        """The members that are new, or have another value."""
        old = self.old
        return {k: v for k, v in self.new.items() if k not in old or _key(old[k]) != _key(v)}

    @cached_property
    def diff(self) -> str:
        """Texts are compared line by line, as they would stand in the source."""
        lines = (
            line
            for path, old, new in differences(self.old, self.new, "", eq, _ABSENT)
            for line in (f"@@ {path.lstrip('.')} @@", *_changed_lines(old, new))
        )
        text = "\n".join(lines).encode(errors="replace").decode()
        return text if len(text) <= _LONGEST_DIFF else f"{text[:_LONGEST_DIFF]}\n…(truncated)"

    def carried_to(self, later: Object, history: str) -> "tuple[Edit | None, list[str]]":
        """The same change in a later request, and the members that the program has changed since.

        `history` names the list that the later request has added to, if it has."""
        new, left = dict(later), []
        for name in self.old | self.new:
            before, after, now = (one.get(name) for one in (self.old, self.new, later))
            if _key(before) == _key(after):
                continue
            if name == history and all(isinstance(one, list) for one in (before, after, now)):
                new[name] = list(_spliced(self.old[name], self.new[name], later[name]))
            elif _key(now) != _key(before):
                left.append(name)
            elif name in self.new:
                new[name] = after
            else:
                new.pop(name, None)
        return None if _key(new) == _key(later) else Edit(later, new), left


def _key(value: Any) -> str:
    """Values are compared as JSON, since to Python `True == 1`."""
    return json.dumps(value, sort_keys=True)


def _spliced(before: list[Any], after: list[Any], now: list[Any]) -> Iterator[Any]:
    """What was not edited is taken as it is now, since programs move their cache markers."""
    for is_same, old, new in blocks(list(map(_key, before)), list(map(_key, after))):
        yield from now[old] if is_same else after[new]
    yield from now[len(before) :]


def _changed_lines(old: Any, new: Any) -> Iterator[str]:
    are_texts = all(isinstance(one, str) or one is _ABSENT for one in (old, new))
    before, after = [
        (one if are_texts else json.dumps(one, indent=2, ensure_ascii=False)).split("\n")
        if one is not _ABSENT
        else []
        for one in (old, new)
    ]
    for line in islice(unified_diff(before, after, n=1, lineterm=""), 3, None):
        yield " …" if line.startswith("@@") else line
