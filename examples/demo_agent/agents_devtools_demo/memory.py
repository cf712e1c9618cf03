"""Three memories in SQLite.

Working: a conversation's unfinished turn. Episodic: its latest exchanges, and a summary of the
older ones. Semantic: facts about a user, which all of that user's conversations share.
"""

from pathlib import Path

import msgspec

from agents_devtools import Hook, Span
from agents_devtools_demo.database import transaction
from agents_devtools_demo.turn import Conversation, Message, Turn

EXCHANGES_KEPT = 2
SUMMARY_LINES = 20
_SCHEMA = """
create table if not exists working (user, thread, turn, primary key (user, thread));
create table if not exists episodic (user, thread, episodes, primary key (user, thread));
create table if not exists semantic (user, fact, unique (user, fact));
"""


class _Episodes(msgspec.Struct):
    summary: list[str] = []
    messages: list[Message] = []


class Memory:
    def __init__(self, path: Path, observability: Hook) -> None:
        self._path = path
        self._observability = observability
        with transaction(path) as database:
            database.executescript(_SCHEMA)

    def recall(self, conversation: Conversation, instructions: str) -> list[Message]:
        """The messages that go before a new question."""
        with self._span("recall facts", "semantic", conversation.user) as span:
            with transaction(self._path) as database:
                query = "select fact from semantic where user = ? order by rowid"
                facts = [row["fact"] for row in database.execute(query, [conversation.user])]
            span.set(output=facts)
        with self._span("recall conversation", "episodic", conversation.id) as span:
            episodes = self._episodes(conversation)
            span.set(output=msgspec.to_builtins(episodes))
        for title, lines in (("About the user", facts), ("Earlier", episodes.summary)):
            if lines:
                instructions += f"\n\n{title}:\n" + "\n".join(lines)
        return [{"role": "system", "content": instructions}, *episodes.messages]

    def learn(self, user: str, fact: str) -> None:
        with self._span("learn", "semantic", fact), transaction(self._path) as database:
            database.execute("insert or ignore into semantic values (?, ?)", [user, fact])

    def checkpoint(self, turn: Turn) -> None:
        """Not traced: it happens at every step, and would bury the story."""
        with transaction(self._path) as database:
            row = [*turn.conversation, msgspec.json.encode(turn)]
            database.execute("replace into working values (?, ?, ?)", row)

    def unfinished(self, conversation: Conversation) -> Turn | None:
        saved = self._load("select turn from working", conversation)
        return msgspec.json.decode(saved, type=Turn) if saved else None

    def finish(self, turn: Turn) -> None:
        """Move an answered turn from working memory to episodic."""
        exchange = [turn.messages[0], {"role": "assistant", "content": turn.answer}]
        with self._span("save exchange", "episodic", exchange):
            episodes = self._episodes(turn.conversation)
            episodes.messages += exchange
            if len(episodes.messages) > 2 * EXCHANGES_KEPT:
                self._compact(episodes)
            with transaction(self._path) as database:
                row = [*turn.conversation, msgspec.json.encode(episodes)]
                database.execute("replace into episodic values (?, ?, ?)", row)
                database.execute("delete from working where (user, thread) = (?, ?)", row[:2])

    def _compact(self, episodes: _Episodes) -> None:
        oldest, episodes.messages = episodes.messages[:2], episodes.messages[2:]
        with self._span("compact", "episodic", oldest) as span:
            question, answer = (_gist(message["content"]) for message in oldest)
            episodes.summary = [*episodes.summary, f"{question} -> {answer}"][-SUMMARY_LINES:]
            span.set(output=episodes.summary)

    def _episodes(self, conversation: Conversation) -> _Episodes:
        saved = self._load("select episodes from episodic", conversation)
        return msgspec.json.decode(saved or b"{}", type=_Episodes)

    def _load(self, select: str, conversation: Conversation) -> bytes | None:
        with transaction(self._path) as database:
            query = f"{select} where (user, thread) = (?, ?)"
            row = database.execute(query, conversation).fetchone()
        return row[0] if row else None

    def _span(self, name: str, memory_type: str, input: object) -> Span:
        return self._observability.span(name, "memory", input, memory_type=memory_type)


def _gist(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 100 else f"{line[:99]}…"
