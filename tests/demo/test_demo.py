from tests.support import cli


def test_the_demo_fills_every_view(load, tmp_path):
    path = tmp_path / "demo.ndjson"
    result = cli("demo", "--exit", "--record", path, "--port", 0, "--ui-port", 0)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    data = load(path)
    calls = data.column("select status from spans where kind = 'llm' order by started_at")
    assert calls == ["interrupted", "ok", "ok"]
    assert data.rows("select status, attempts from incidents") == [["completed", 1]]
    assert data.rows("select status, runs from schedules order by callback") == [
        ["executed", 6],
        ["failed", 1],
    ]
    assert data.column("select close_code from connections order by opened_at") == [1000, 1006]
