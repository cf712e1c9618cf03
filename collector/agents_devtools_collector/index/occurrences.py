"""What the rules have found so far, in a database of its own."""

import itertools
import zlib
from collections.abc import Mapping
from contextlib import suppress

import duckdb
import msgspec

from agents_devtools_collector.index.engine import Cursor, Engine
from agents_devtools_collector.index.judging import is_among, kept_tables
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.rulebook import BROKEN_RULE, Rule

_numbers = itertools.count(1)


class Table(msgspec.Struct):
    type: str  # of the list of its rows
    rows: bytes  # as compressed JSON


class Occurrences:
    """For one thread at a time."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._database = f"occurrences{next(_numbers)}"
        with engine.cursor() as cursor:
            cursor.execute(f"attach ':memory:' as {self._database}")

    def close(self) -> None:
        self._engine.detach(self._database)

    def show(self, cursor: Cursor) -> None:
        """Let `cursor` read the stored rows of each kept table, as `_kept{name}`."""
        for name in kept_tables():
            cursor.execute(f"create temp view _kept{name} as from {self._database}.{name}")

    def take_all(self, cursor: Cursor) -> None:
        """Store the result of a first judging."""
        for name in ("_occurrences", *kept_tables()):
            cursor.execute(f"create or replace table {self._database}.{name} as from temp.{name}")

    def take(self, cursor: Cursor, judged: Mapping[str, str | None]) -> None:
        """Replace what was known of the rules and runs that were judged."""
        for keys in set(judged.values()):
            cursor.execute(
                f"delete from {self._database}._occurrences "
                f"where list_contains($1, rule) and {is_among('_key', keys)}",
                [[rule for rule in judged if judged[rule] == keys]],
            )
        cursor.execute(f"insert into {self._database}._occurrences from temp._occurrences")
        if "_touched_by_run" in judged.values():
            touched = is_among("_key", "_touched_by_run")
            for name in kept_tables():
                cursor.execute(f"delete from {self._database}.{name} where {touched}")
                cursor.execute(
                    f"insert into {self._database}.{name} from _new{name} where {touched}"
                )

    def tidy(self) -> None:
        """Free the rows that were replaced. By itself, DuckDB lets 128 MB of them pile up."""
        with self._engine.cursor() as cursor, suppress(duckdb.TransactionException):
            cursor.execute(f"checkpoint {self._database}")

    def grouped(self, rules: list[Rule], by_run: bool) -> str:
        """The findings as lines of JSON, worst first."""
        with self._engine.cursor(self._database) as cursor:
            if not cursor.execute("select 1 from _occurrences limit 1").fetchall():
                return ""  # the grouping is slow to plan
            cursor.execute("set variable rules = $1", [msgspec.json.encode(rules).decode()])
            cursor.execute(f"set variable by_run = {by_run}")
            rows = cursor.execute(catalog.sql_file("group_findings.sql")).fetchall()
        return "\n".join(row for (row,) in rows)

    def saved(self) -> dict[str, Table]:
        """A broken rule's finding is left out, since the rule may work next time."""
        selects = {name: f"from {name}" for name in kept_tables()}
        selects["_occurrences"] = f"from _occurrences where rule <> '{BROKEN_RULE.name}'"
        whole = "select typeof(list(r)), to_json(coalesce(list(r), []))::varchar from ({}) as r"
        tables = {}
        with self._engine.cursor(self._database) as cursor:
            for name, select in selects.items():
                [(kind, rows)] = cursor.execute(whole.format(select)).fetchall()
                tables[name] = Table(kind, zlib.compress(rows.encode(), 1))
        return tables

    def restore(self, tables: Mapping[str, Table]) -> None:
        with self._engine.cursor(self._database) as cursor:
            for name in ("_occurrences", *kept_tables()):
                rows = zlib.decompress(tables[name].rows).decode()
                cursor.execute(
                    f"create or replace table {name} as "
                    "select unnest(from_json($1::varchar, $2), max_depth := 2)",
                    [rows, msgspec.json.encode(tables[name].type).decode()],
                )
