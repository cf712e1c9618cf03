import pytest

from agents_devtools_collector.base.errors import QueryError
from agents_devtools_collector.index.queries import run_query
from tests.support import event


@pytest.mark.parametrize(
    "sql",
    [
        "delete from _events",
        "with gone as (delete from _events returning *) select * from gone",
        "select 1; drop view events",
        "create temp view events as select 1",
        "copy (select 1) to '{folder}/out.csv'",
        "from read_text('{folder}/secret.csv')",
        "from '{folder}/secret.csv'",
        "from glob('{folder}/*')",
        "attach '{folder}/out.db'",
        "set memory_limit = '100GB'",
        "load httpfs",
        "from enable_logging()",
        "select (from query('from enable_logging()'))",
        "describe from checkpoint()",
        "",
    ],
)
def test_sql_can_only_read_the_views(load, tmp_path, sql):
    (tmp_path / "secret.csv").write_text("a\n1\n")
    data = load([event("x")])
    with pytest.raises(QueryError):
        data.rows(sql.format(folder=tmp_path))
    assert data.column("select count(*) from events") == [1]
    assert [path.name for path in tmp_path.iterdir()] == ["secret.csv"]


def test_an_error_is_duckdbs_own(load):
    with pytest.raises(QueryError, match='Referenced column "tpye" not found') as raised:
        load([event("x")]).rows("select tpye from events")
    assert "query(" not in str(raised.value)


def test_time_limit(load):
    with pytest.raises(QueryError, match=r"time limit of 0\.2 s"):
        load([event("x")]).rows("select sum(hash(range)) from range(1e13::bigint)", seconds=0.2)


def test_row_limit(load):
    index = load([event("x")]).index
    assert run_query(index, "from range(3)", most_rows=3)[2:] == ([b"[0]", b"[1]", b"[2]"], False)
    assert run_query(index, "from range(1e12::bigint)", most_rows=2)[2:] == ([b"[0]", b"[1]"], True)


def test_values_come_out_exact_and_as_strict_json(load):
    data = load([event("x", big=2**70)])
    sql = "select payload, 2::hugeint << 70, 0.50, 'nan'::double, [1 / 0], null, ts from events;"
    assert data.rows(sql) == [
        [{"big": 2**70}, 2**71, 0.5, "NaN", ["Infinity"], None, "2026-12-23 04:26:40"]
    ]


def test_order_is_kept(load):
    ordered = load([event("x")]).column("select range from range(300000) order by range desc")
    assert ordered == list(range(299_999, 199_999, -1))


@pytest.mark.parametrize("sql", ["show tables", "summarize events", "FROM Spans -- a comment"])
def test_what_people_try_first_works(load, sql):
    assert load([event("span:start", spanId="a")]).rows(sql)
