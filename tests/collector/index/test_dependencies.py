import pytest

from agents_devtools_collector.index import sandbox
from agents_devtools_collector.index.parse_tree import parse, table_references
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.catalog import views_behind
from tests.support import span


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ("from events, findings", {"events", "findings"}),
        ('select (from "Runs") from main.spans, (from losses)', {"runs", "spans", "losses"}),
        ("select spans, 'from runs' from events -- join incidents", {"events"}),
        ("with runs as (select 1) from runs", set()),
        ("with runs as (from runs) from runs", {"runs"}),
        ("with a as (from spans), spans as (from a) from spans", {"spans"}),
        ("with recursive runs as (select 1 union from runs) from runs", set()),
        ("with runs as (select 1) from main.runs", {"runs"}),
        ("summarize schedules", {"schedules"}),
        ("from histogram(runs, spans)", {"runs"}),
        ("from range(3)", set()),
    ],
)  # fmt: skip
def test_the_tables_that_a_statement_reads(engine, sql, tables):
    assert sandbox.check(engine, sql) == tables


def test_our_own_statements_name_the_tables_that_duckdb_finds_in_them(engine):
    folders = "views/**/*.sql", "rules/**/*.sql", "queries/*.sql", "launch.sql"
    with engine.cursor() as cursor:
        for name, sql in (one for folder in folders for one in catalog.sql_files(folder).items()):
            references = table_references(parse(cursor, sql))
            tables = {one["table_name"] for one in references if one["type"] == "BASE_TABLE"}
            assert catalog.tables_in(sql) == tables, name


def test_a_view_needs_only_what_it_reads():
    needed = [view.name for view in views_behind({"schedules"})]
    assert needed[:3] == ["_activity", "_destroyed", "_gone_senders"]
    assert needed[3:] == ["_schedules", "_schedule_holders", "schedules"]


def test_the_shared_views_name_no_source():
    shared = catalog.sql_files("views/*.sql") | catalog.sql_files("rules/**/*.sql")
    assert [name for name, sql in shared.items() if "_cloudflare" in sql] == []


@pytest.mark.parametrize("sql", ["select 1", "show tables", "from information_schema.columns"])
def test_a_statement_that_reads_no_view_refreshes_none(load, sql):
    data = load([span("a")])
    assert data.rows(sql)
    assert not data.index._present.seq_of([catalog.views()["_native_spans"]])
    assert data.column("select run_id from runs") == ["run"]


@pytest.mark.parametrize("at", [None, 1])
def test_every_view_is_listed_and_suggested_before_it_was_read(load, at):
    assert {"runs", "schedules"} <= set(load([span("a")]).column("show tables", at=at))
    with pytest.raises(Exception, match='Did you mean "schedules"'):
        load([span("a")]).rows("from schedule", at=at)
