from agents_devtools_collector.reports.data import LocalData
from agents_devtools_collector.reports.steps import step_lines, steps_of
from tests.collector import stories


def test_self_time_retries_and_the_critical_path_reach_a_reader_of_text(load):
    def tool(name, at, took, **fields):
        return stories.span("r", "tool", name, at, took, id=f"{name}{at}", **fields)

    failing = {"status": "error", "error": "down"}
    data = load(stories.run(
        "r", tool("get", 0, 10, input=1, **failing), tool("get", 20, 10, input=2),
        tool("get", 40, 10, input=1, **failing), tool("get", 60, 10, input=1),
        tool("short", 100, 100), tool("inner", 110, 40, parent="short100"), tool("long", 150, 450),
    ))  # fmt: skip
    steps = steps_of(LocalData(data.index), [{"run_id": "r"}], 50)["r"]
    assert [next(step_lines(step, 50)).partition(") ")[2] for step in steps] == [
        "[self 460 ms, critical path]", "[critical path]", "[critical path]",
        "[retry 1, critical path]", "[retry 2, critical path]", "[self 60 ms]", "",
        "[critical path]",
    ]  # fmt: skip
