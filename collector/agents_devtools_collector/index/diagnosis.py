"""Run the rules, when a statement needs their findings and there are new events.

The rules only read, so they run on the reader's thread, and a slow one holds up no load.
"""

import threading
from collections.abc import Callable, Set
from contextlib import AbstractContextManager
from typing import Any

import msgspec

from agents_devtools_collector.base.errors import QueryError
from agents_devtools_collector.index import sandbox
from agents_devtools_collector.index.dependencies import tables_in, views_behind
from agents_devtools_collector.index.engine import Cursor, Engine
from agents_devtools_collector.index.shown_views import ShownViews
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.rulebook import BROKEN_RULE, Occurrence, Rule, built_in_rules
from agents_devtools_protocol import limits

USER_RULE_SECONDS = 5
_BY_RUN = "_findings_by_run"


def needs_rules(views: list[catalog.View]) -> list[str]:
    """The names of those among them that show what the rules found."""
    return [view.name for view in views if "@rules" in view.directives]


class Diagnosis:
    """Remembers the latest findings. Safe across threads."""

    def __init__(
        self, engine: Engine, snapshot: Callable[[Set[str], int], AbstractContextManager[Cursor]]
    ) -> None:
        """`snapshot` gives a cursor on which some tables know the events up to a seq."""
        self._engine = engine
        self._snapshot = snapshot
        self._seq: int | None = None
        self._found: dict[str, str | None] = {}
        self._lock = threading.Lock()

    def findings(self, views: list[str], wanted_seq: Callable[[], int]) -> dict[str, str]:
        """The rows of each of these views that has any, as a JSON list."""
        with self._lock:
            if (seq := wanted_seq()) != self._seq or not self._found.keys() >= set(views):
                self._seq, self._found = seq, self._run_rules(seq, {"findings", *views})
            return {view: rows for view in views if (rows := self._found[view])}

    @property
    def seq(self) -> int:
        return self._seq or 0

    def saved(self) -> bytes:
        return msgspec.json.encode([self._seq, self._found])

    def restore(self, saved: bytes) -> None:
        self._seq, self._found = msgspec.json.decode(saved)

    def _run_rules(self, seq: int, views: Set[str]) -> dict[str, str | None]:
        ours, theirs = built_in_rules(), self._engine.user_rules
        shared = catalog.sql_files("rules/shared/*.sql")
        selects = [*shared.values(), *(rule.sql for rule in ours)]
        tables = {name for sql in selects for name in tables_in(self._engine, sql)} - shared.keys()
        added = [row for rule in theirs for row in self._rows_of_users_rule(rule, seq)]
        described = _as_json([*ours, *theirs, BROKEN_RULE])
        with self._snapshot(tables, seq) as cursor:
            # The rules must ignore later events. The views may not know those yet, so work that
            # has just ended would look stuck.
            cursor.execute(f"set variable last_seq = {seq:d}")
            cursor.execute(catalog.sql_file("occurrences.sql"), [_as_json(added)])
            for name, sql in shared.items():  # by name, so each may read those before it
                cursor.execute(f"create temp table {name} as {sql}")
            for rule in ours:
                cursor.execute(
                    f"insert into _occurrences by name select '{rule.name}' as rule, * "
                    f"from ({rule.sql})"
                )
            grouping = catalog.sql_file("group_findings.sql")
            return {
                view: cursor.execute(grouping, [described, view == _BY_RUN]).fetchall()[0][0]
                for view in views
            }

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
        if circular := needs_rules(views_behind(self._engine, tables)):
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


def _check_columns(columns: list[str]) -> None:
    """Runs even if the rule found nothing, so that its author sees a mistake at once."""
    fields = msgspec.structs.fields(Occurrence)
    names = [field.name for field in fields]
    if missing := [one.name for one in fields if one.required and one.name not in columns]:
        raise QueryError(f"It has no column called {' or '.join(missing)}.")
    if unknown := [column for column in columns if column not in names]:
        raise QueryError(f"Its column {unknown[0]} is not one of: {', '.join(names)}.")


def _as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
