"""Run the rules, when a statement needs their findings and there are new events.

The rules only read the index, so they run on the reader's thread, and a slow one holds up
no load.
"""

import threading
from collections.abc import Callable, Set
from contextlib import AbstractContextManager
from copy import copy
from typing import Any

import msgspec

from agents_devtools_collector.base.errors import QueryError
from agents_devtools_collector.index import sandbox
from agents_devtools_collector.index.engine import Cursor, Engine
from agents_devtools_collector.index.judging import Judging, tables_read
from agents_devtools_collector.index.occurrences import Occurrences, Table
from agents_devtools_collector.index.shown_views import ShownViews
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.catalog import views_behind
from agents_devtools_collector.sql.rulebook import BROKEN_RULE, Occurrence, Rule, built_in_rules
from agents_devtools_protocol import limits

USER_RULE_SECONDS = 5
_RUNS_PER_TIDYING = 8
_BY_RUN = "_findings_by_run"


def needs_rules(views: list[catalog.View]) -> list[str]:
    """The names of the views that show findings."""
    return [view.name for view in views if "@rules" in view.directives]


class _State(msgspec.Struct):
    seq: int | None = None  # up to which our rules have judged
    types: set[str] = set()  # of the events up to there
    found: dict[str, str] = {}  # by view; empty until users' rules have run at `seq`
    tables: dict[str, Table] = {}  # restored, and not needed so far


class Diagnosis:
    """Remembers the latest findings and their occurrences. Safe across threads."""

    def __init__(
        self,
        engine: Engine,
        snapshot: Callable[[Set[str], int], AbstractContextManager[Cursor]],
        is_of_the_past: bool = False,
    ) -> None:
        """`snapshot` gives a cursor on which some tables know the events up to a seq."""
        self.runs = 0  # how often the rules have run
        self.is_outdated = False  # set when the same seq has come to mean other events
        self._engine = engine
        self._snapshot = snapshot
        self._is_of_the_past = is_of_the_past
        self._state = _State()
        self._has_broken_rule = False
        self._occurrences = Occurrences(engine)
        self._lock = threading.Lock()

    @property
    def seq(self) -> int:
        """The last event that the rules have judged."""
        return self._state.seq or 0

    def close(self) -> None:
        self._occurrences.close()

    def findings(self, views: list[str], wanted_seq: Callable[[], int]) -> dict[str, str]:
        """The rows of each of these views that has any, as lines of JSON."""
        with self._lock:
            if self.is_outdated:
                self.is_outdated, self._state = False, _State()
            if (seq := wanted_seq()) != self._state.seq or not self._state.found:
                self._judge(seq)
            found, rules = self._state.found, [*built_in_rules(), *self._engine.user_rules]
            for view in {"findings", *views} - found.keys():
                found[view] = self._loaded().grouped([*rules, BROKEN_RULE], view == _BY_RUN)
            return {view: rows for view in views if (rows := found[view])}

    def saved(self) -> bytes:
        """What `restore` needs to go on, given the same events, code, prices and rules."""
        with self._lock:
            state = copy(self._state)
            if state.seq is not None:
                state.tables = state.tables or self._occurrences.saved()
            is_lasting = state.found and not self._has_broken_rule
            state.found = {"findings": state.found["findings"]} if is_lasting else {}
            return msgspec.msgpack.encode(state)

    def restore(self, saved: bytes) -> None:
        """Raises msgspec.DecodeError if `saved` is damaged."""
        with self._lock:
            self._state = msgspec.msgpack.decode(saved, type=_State)
            self._has_broken_rule = False

    def _loaded(self) -> Occurrences:
        if self._state.tables:
            self._occurrences.restore(self._state.tables)
            self._state.tables = {}
        return self._occurrences

    def _judge(self, seq: int) -> None:
        theirs, occurrences = self._engine.user_rules, self._loaded()
        added = [row for rule in theirs for row in self._rows_of_users_rule(rule, seq)]
        judged: dict[str, str | None] = {rule.name: None for rule in (*theirs, BROKEN_RULE)}
        after = None if self._is_of_the_past else self._state.seq
        types = set() if after is None else self._state.types
        with self._snapshot(set() if after == seq else tables_read(), seq) as cursor:
            # The rules must ignore later events. The views may not know those yet, so work that
            # has just ended would look stuck.
            cursor.execute(f"set variable last_seq = {seq:d}")
            cursor.execute(
                catalog.sql_file("occurrences.sql"), [msgspec.json.encode(added).decode()]
            )
            if after != seq:
                new_types = _types_after(cursor, after)
                types = types | new_types
                if after is not None:
                    occurrences.show(cursor)
                judged |= Judging(cursor, after).run(types, new_types)
            cursor.execute(catalog.sql_file("date_occurrences.sql"))
            cursor.execute("commit; begin")  # the snapshot's transaction can only read
            if after is None:
                occurrences.take_all(cursor)
            else:
                occurrences.take(cursor, judged)
            cursor.commit()
        self._state = _State(seq, types)
        self._has_broken_rule = any(row["rule"] == BROKEN_RULE.name for row in added)
        self.runs += 1
        if self.runs % _RUNS_PER_TIDYING == 0:
            occurrences.tidy()

    def _rows_of_users_rule(self, rule: Rule, seq: int) -> list[dict[str, Any]]:
        try:
            found = self._run_users_rule(rule, seq)
        except QueryError as error:
            summary = f"{rule.name}.sql did not run: {error}"
            return [{"rule": BROKEN_RULE.name, "summary": summary, "evidence": []}]
        return [{"rule": rule.name} | msgspec.structs.asdict(one) for one in found]

    def _run_users_rule(self, rule: Rule, seq: int) -> list[Occurrence]:
        if rule.fault:
            raise QueryError(rule.fault)
        tables = sandbox.check(self._engine, rule.sql)
        if circular := needs_rules(views_behind(tables)):
            raise QueryError(f"A rule cannot read `{circular[0]}`.")
        with self._snapshot(tables, seq) as cursor:
            shown = ShownViews(self._engine, cursor, tables)
            result = sandbox.fetch(cursor, rule.sql, limits.QUERY_ROWS, USER_RULE_SECONDS, shown)
        if result.truncated:
            raise QueryError("It gives too many rows. Group them in the rule.")
        _check_columns(result.columns)
        rows = [
            dict(zip(result.columns, msgspec.json.decode(row), strict=True)) for row in result.rows
        ]
        try:
            return [msgspec.convert(row, Occurrence) for row in rows]
        except msgspec.ValidationError as error:
            raise QueryError(f"A column has the wrong kind of value: {error}") from None


def _types_after(cursor: Cursor, seq: int | None) -> set[str]:
    rows = "_events" if seq is None else f"_changes where seq > {seq:d}"
    return {row[0] for row in cursor.execute(f"select distinct type from {rows}").fetchall()}


def _check_columns(columns: list[str]) -> None:
    """Runs even if the rule found nothing, so that its author sees a mistake at once."""
    fields = msgspec.structs.fields(Occurrence)
    names = [field.name for field in fields]
    if missing := [one.name for one in fields if one.required and one.name not in columns]:
        raise QueryError(f"It has no column called {' or '.join(missing)}.")
    if unknown := [column for column in columns if column not in names]:
        raise QueryError(f"Its column {unknown[0]} is not one of: {', '.join(names)}.")
