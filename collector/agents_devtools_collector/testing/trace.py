"""What the `agent_trace` fixture gives a test."""

from collections.abc import Callable, Collection
from itertools import islice

import msgspec
import pytest

from agents_devtools_collector.base.errors import QueryError
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.reports import findings as text
from agents_devtools_collector.reports.data import LocalData
from agents_devtools_collector.reports.figures import Row
from agents_devtools_collector.reports.steps import run_heading, step_lines, steps_of
from agents_devtools_collector.sql.rulebook import Severity

_RUNS_SHOWN = 10
_LINES_OF_A_RUN = 200
_LONGEST_TEXT = 160
_NOTHING_CAPTURED = (
    "No events were captured. Check that the agent has a `devtools()` hook, that it ran after the "
    "fixture was set up, and that AGENTS_DEVTOOLS=0 is not set."
)
_NO_ACTIVITY = (
    "No agent activity was captured: there are events, but no run, schedule, recovery or "
    "connection. Check that the agent made a model call or opened a span during the test."
)
_TRACE_THEM = 'Decorate the tools with `@observability.trace(kind="tool")`'
_NO_CONTENT = (
    "The tools could not be seen: the model asked for some, and `capture_content=False` hides "
    f"the messages that tell of them. {_TRACE_THEM}, or capture content in tests."
)
_NO_RESULT = (
    "The tools could not be seen: the model asked for {}, and no later call carried a result, so "
    f"it is not known whether they ran. {_TRACE_THEM}, or assert on the model's `output`."
)


class AgentTrace:
    """Every answer covers all that this process has reported since the test began."""

    def __init__(self, url: str, index: Index, new_lines: Callable[[], list[bytes]]) -> None:
        self.url = url
        """The collector's address, for an agent in another process or an OTLP exporter."""
        self._index = index
        self._new_lines = new_lines

    def sql(self, query: str) -> list[Row]:
        """The rows of one read-only statement on the views. Raises QueryError."""
        table = self._data().query(query)
        if table.truncated:
            raise QueryError(
                f"The result was cut after {len(table.rows):,} rows. Narrow the query."
            )
        return [
            {name: msgspec.json.decode(cell) for name, cell in zip(table.columns, row, strict=True)}
            for row in table.rows
        ]

    @property
    def runs(self) -> list[Row]:
        """The rows of `runs`, oldest first."""
        return self.sql("from runs order by started_at, first_seq")

    @property
    def findings(self) -> list[Row]:
        """The rows of `findings`, worst first."""
        return self.sql("from findings")

    @property
    def tool_calls(self) -> list[Row]:
        """The rows of `spans` whose kind is `tool`, in the order in which they began. Fails if a
        model asked for a tool that could not be seen."""
        __tracebackhide__ = True
        if unseen := [row["name"] for row in self._data().read("unseen_tools", {})]:
            pytest.fail(_NO_CONTENT if None in unseen else _NO_RESULT.format(sorted(set(unseen))))
        return self.sql("from spans where kind = 'tool' order by started_at, first_seq")

    def assert_no_findings(
        self, *, severity: Severity = "info", ignore: Collection[str] = ()
    ) -> None:
        """Fail on a finding of `severity` or worse, unless its rule is in `ignore`."""
        __tracebackhide__ = True
        ignored = {ignore} if isinstance(ignore, str) else ignore
        found = [
            one for one in text.at_least(severity, self.findings) if one["rule"] not in ignored
        ]
        if found := text.across_instances(found):
            raise AssertionError("\n".join([f"{text.tally(found)}:", *map(text.as_text, found)]))
        self._require_activity()

    def assert_finding(self, rule: str) -> Row:
        """Fail unless `rule` fired, and give its first finding."""
        __tracebackhide__ = True
        found = self.findings
        self._require_events()
        for one in found:
            if one["rule"] == rule:
                return one
        raise AssertionError(f"No {rule} finding. There are: {[one['rule'] for one in found]}")

    def assert_tools_called(self, *names: str, exactly: bool = True) -> None:
        """Fail unless these tools were called in this order; others may lie between if not
        `exactly`."""
        __tracebackhide__ = True
        called = [call["name"] for call in self.tool_calls]
        self._require_activity()
        remaining = iter(called)
        if not (called == list(names) if exactly else all(name in remaining for name in names)):
            raise AssertionError(f"Expected the tools {list(names)}, but the agent called {called}")

    def tree(self) -> str:
        """The latest runs, each as a tree of its steps."""
        data = self._data()
        runs = data.read("run_outlines", {"limit": _RUNS_SHOWN, "longest": 0})[::-1]
        if not runs:
            return f"Events: {self._index.events:,}. None is part of a run."
        steps = steps_of(data, runs, _LONGEST_TEXT + 1)
        earlier = runs[0]["total"] - len(runs)
        lines = [f"({earlier:,} earlier runs are not shown)"] if earlier else []
        for run in runs:
            tree = (line for one in steps[run["run_id"]] for line in step_lines(one, _LONGEST_TEXT))
            lines += [run_heading(run), *islice(tree, _LINES_OF_A_RUN)]
            lines += ["(the rest of this run is not shown)" for _ in islice(tree, 1)]
        return "\n".join(lines)

    def _data(self) -> LocalData:
        for lines in self._new_lines():
            self._index.load(lines)
        return LocalData(self._index)

    def _require_events(self) -> None:
        """Without this check, an agent that reports nothing would pass every assertion."""
        __tracebackhide__ = True
        if not self._index.events:
            pytest.fail(_NOTHING_CAPTURED)

    def _require_activity(self) -> None:
        """A log line or a note of ours is not enough to pass either."""
        __tracebackhide__ = True
        self._require_events()
        if not self.sql("from _has_activity")[0]["has_activity"]:
            pytest.fail(_NO_ACTIVITY)
