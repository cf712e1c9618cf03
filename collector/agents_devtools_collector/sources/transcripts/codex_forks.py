"""A fork's log begins with a copy of its parent's lines, which bear the time of the fork."""

import re

from agents_devtools_protocol.values import Object, as_text

_PAUSE_MS = 1_000  # the copy is written at once
_TIME_IN = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}(?=-7)").match  # a UUID of version 7


class Copying:
    """Tells the copied lines from the thread's own. Only the newest versions mark the border."""

    def __init__(self, session: Object, at: float) -> None:
        self.ancestors: list[str] = []
        self.is_on = False
        # True once the lines are surely the thread's own, as in a fork that copies none.
        self.is_sure = bool(session.get("history_base"))
        self._born = _TIME_IN(as_text(session.get("id")))
        self._border = session.get("subagent_history_start_ordinal")
        self._written_at = at
        if parent := as_text(session.get("forked_from_id")):
            self.copy_from(parent)

    def copy_from(self, ancestor: str) -> None:
        self.is_on = not self.is_sure
        if ancestor not in self.ancestors:
            self.ancestors.append(ancestor)

    def follow(self, line: Object, payload: Object, at: float) -> None:
        if self.is_sure or not self.ancestors:
            return
        ordinal, turn = line.get("ordinal"), _TIME_IN(as_text(payload.get("turn_id")))
        if isinstance(ordinal, int) and isinstance(self._border, int) and ordinal >= self._border:
            self.is_on, self.is_sure = False, True
        elif turn and self._born:
            self.is_on = turn[0] < self._born[0]
            self.is_sure = not self.is_on
        elif not self.is_recent(at):
            self.is_on = False
        self._written_at = max(at, self._written_at)

    def is_recent(self, at: float) -> bool:
        return at - self._written_at < _PAUSE_MS
