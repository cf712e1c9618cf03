"""Which messages of a Codex log begin a run, and which are undone."""

import re

from agents_devtools_collector.sources.transcripts.codex_forks import Copying
from agents_devtools_collector.sources.transcripts.steps import Ending, Input, Thread
from agents_devtools_collector.sources.transcripts.titles import NO_PROMPT, title_of
from agents_devtools_protocol.conversation import text_in
from agents_devtools_protocol.values import Object

# Codex sends these as the user.
_OWN_WORDS = re.compile(r'\s*(?:<(?!image\b)[a-z_ ]+(?:="[^<>]*)?>|# AGENTS\.md)').match


class Turns:
    def __init__(self, thread: Thread, copying: Copying) -> None:
        self._thread, self._copying = thread, copying
        # The input that began the open turn. Early versions do not log where one begins.
        self._opening: Input | None = None
        self._has_prompt = False
        self._is_review = False
        self._unsure: Input | None = None  # it seems to be Codex's own, unless an event says not
        self._undoable: list[str] = []  # the `after` of each message that a rollback counts

    def begin(self, at: float) -> None:
        """A turn may have no prompt: a goal, a compaction or a user's command also begins one."""
        if not self._is_review:
            self._opening, self._has_prompt = self._add([], at), False
            self._opening.run_id, self._opening.after = self._id, self._id
            self._opening.title, self._opening.may_be_local = NO_PROMPT, True

    def end(self, status: str, error: str | None, at: float) -> None:
        self._opening, self._has_prompt, self._is_review = None, False, False
        self._thread.steps.append(Ending(at, status, error, is_copy=self._copying.is_on))

    def add_message(self, message: Object, at: float) -> bool:
        """Returns whether the user said it."""
        given, text = self._add([message], at), text_in(message)
        is_said = message["role"] == "user" and not _OWN_WORDS(text)
        self._unsure = given if message["role"] == "user" and not is_said else None
        if is_said:
            self._count(given, title_of(text))
        return is_said

    def confirm(self, said: str) -> bool:
        """The user typed these words. True if they had been taken for Codex's own."""
        given, self._unsure = self._unsure, None
        if not (given and said and text_in(given.messages[0]) == said):
            return False
        self._count(given, said)
        return True

    def add_agent_message(self, message: Object, author: str, at: float) -> None:
        """Another agent's words are mostly encrypted, so its name may have to be the title."""
        words = text_in(message).rpartition("Payload:\n")[2].strip()
        self._count(self._add([message], at), words or f"A message from {author or 'an agent'}")

    def review(self, hint: str, at: float) -> None:
        self._prompt(self._add([], at), f"/review {hint}".strip())
        self._is_review = True

    def compacted(self) -> None:
        if self._opening and not self._has_prompt:
            self._opening.title = "/compact"

    def undo(self, turns: int, at: float) -> None:
        if turns > 0 and (undone := self._undoable[-turns:]):
            del self._undoable[-turns:]
            self._add([], at).after = undone[0]

    def _count(self, given: Input, title: str) -> None:
        is_in_mid_turn = self._opening and self._has_prompt
        given.after = self._id
        # The context that was sent for a turn is undone with it, except the first turn's.
        start = self._opening if self._undoable and not is_in_mid_turn else None
        self._undoable.append((start and start.after) or given.after)
        if not is_in_mid_turn:
            self._prompt(given, title)

    def _prompt(self, given: Input, title: str) -> None:
        given.run_id, given.title, self._has_prompt = self._id, title, True
        given.may_be_local = self._copying.is_on  # it is its parent's, unless a new call follows

    def _add(self, messages: list[Object], at: float) -> Input:
        self._thread.steps.append(given := Input(at, messages))
        return given

    @property
    def _id(self) -> str:
        return f"{self._thread.id}-{len(self._thread.steps) - 1}"
