"""Run the rules, when something reads `findings` and there are new events."""

import threading
from collections.abc import Callable
from typing import Any

import msgspec

from agents_devtools_collector.base.errors import QueryError
from agents_devtools_collector.index.engine import Cursor, Engine
from agents_devtools_collector.index.materialized import KeptViews
from agents_devtools_collector.index.sandbox import run_on
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.rulebook import BROKEN_RULE, Occurrence, Rule, built_in_rules
from agents_devtools_protocol import limits

USER_RULE_SECONDS = 5

_FINDINGS_TABLE = """create table _findings (
    rule varchar, severity varchar, title varchar, instance varchar, run_id varchar,
    summary varchar, advice varchar, evidence bigint[], occurrences bigint, wasted_ms double,
    wasted_tokens bigint, wasted_usd double, last_at timestamp, run_ids varchar[],
    schedule_ids varchar[], place bigint
)"""


class Diagnosis:
    """Keeps the table behind one database's `findings`. Safe across threads."""

    def __init__(self, engine: Engine, database: str, kept: KeptViews, cursor: Cursor) -> None:
        self._engine = engine
        self._database = database
        self._kept = kept
        self._seq: int | None = None
        self._lock = threading.Lock()
        cursor.execute(_FINDINGS_TABLE)

    def refresh(self, target: Callable[[], int]) -> None:
        """Bring the findings to the seq that `target` gives."""
        with self._lock:
            seq = target()
            if seq == self._seq:
                return
            with self._engine.cursor(self._database) as cursor:
                ours = built_in_rules()
                theirs = self._engine.user_rules
                helpers = catalog.sql_file("rule_helpers.sql")
                named = [catalog.sources(sql) for sql in (helpers, *(one.sql for one in ours))]
                named += [one.sql for one in theirs]
                self._kept.refresh(cursor, catalog.views_behind(" ".join(named)), target)
                added = [row for rule in theirs for row in self._rows_of_users_rule(rule)]
                cursor.begin()
                # Events keep arriving. Time must not pass for the rules beyond what the kept
                # views have seen, or work whose end is still to be read would look stuck.
                cursor.execute(f"set variable last_seq = {seq:d}")
                cursor.execute(helpers)
                for rule in ours:
                    cursor.execute(
                        f"insert into _occurrences by name select '{rule.name}' as rule, * "
                        f"from ({rule.sql})"
                    )
                described = [_described(rule) for rule in (*ours, *theirs, BROKEN_RULE)]
                cursor.execute("delete from _findings")
                cursor.execute(
                    catalog.sql_file("group_findings.sql"),
                    {"rules": _as_json(described), "added": _as_json(added)},
                )
                cursor.commit()
            self._seq = seq

    def _rows_of_users_rule(self, rule: Rule) -> list[dict[str, Any]]:
        try:
            found = self._run_users_rule(rule)
        except QueryError as error:
            summary = f"{rule.name}.sql did not run: {error}"
            return [{"rule": BROKEN_RULE.name, "summary": summary, "evidence": []}]
        return [{"rule": rule.name} | msgspec.structs.asdict(one) for one in found]

    def _run_users_rule(self, rule: Rule) -> list[Occurrence]:
        if rule.fault:
            raise QueryError(rule.fault)
        if "findings" in catalog.sources(rule.sql.lower()).split():
            raise QueryError("A rule cannot read `findings`.")
        with self._engine.cursor(self._database) as cursor:
            result = run_on(cursor, rule.sql, limits.QUERY_ROWS, USER_RULE_SECONDS)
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
    """Even with no rows, so that a mistake shows before the day on which the rule should fire."""
    fields = msgspec.structs.fields(Occurrence)
    names = [field.name for field in fields]
    if missing := [one.name for one in fields if one.required and one.name not in columns]:
        raise QueryError(f"It has no column called {' or '.join(missing)}.")
    if unknown := [column for column in columns if column not in names]:
        raise QueryError(f"Its column {unknown[0]} is not one of: {', '.join(names)}.")


def _described(rule: Rule) -> dict[str, str]:
    return {
        "rule": rule.name,
        "title": rule.title,
        "severity": rule.severity,
        "advice": rule.advice,
    }


def _as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
