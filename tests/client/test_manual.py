import re

from tests.support import ROOT, run_agent


def test_the_examples_in_the_manual_run(collector):
    page = (ROOT / "docs" / "python.md").read_text()
    run_agent("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), collector.url)
    spans = "select name, status, parent_id is null from spans order by first_seq"
    assert collector.rows(spans) == [
        ["answer", "ok", True],
        ["chat", "ok", False],
        ["crawl", "ok", True],
        ["fetch", "ok", False],
    ]
    assert collector.column("select status from incidents") == ["completed"]
