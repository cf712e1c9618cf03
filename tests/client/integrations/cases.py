"""Run code in an agent's process, and read what the collector makes of it."""

import json
import os
import re
import subprocess
import sys
import tempfile
import textwrap
import uuid
from pathlib import Path

import pytest

from tests.client.integrations.scripted import ADVICE, ANSWER, MODEL
from tests.support import ROOT

TOOLS = "kind = 'tool'"


class Host:
    def __init__(self, environment):
        python = os.environ.get("AGENT_PYTHON", sys.executable)
        self._printed = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [python, "-m", "tests.client.integrations.host"],
            cwd=ROOT,
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._printed,
            text=True,
        )
        self._seen = 0

    def start(self, source):
        print(json.dumps(textwrap.dedent(source)), file=self._process.stdin, flush=True)

    def finish(self):
        """The code's `result`, having checked that it neither raised nor printed."""
        reply = json.loads(self._process.stdout.readline())
        printed = Path(self._printed.name).read_text()[self._seen :]
        self._seen += len(printed)
        assert "failure" not in reply, reply["failure"]
        assert printed == ""
        return reply["result"]

    def run(self, source):
        self.start(source)
        return self.finish()

    def stop(self):
        self._process.kill()
        self._process.communicate()
        self._printed.close()


class Case:
    """One test's share of the host, under an instance name of its own."""

    def __init__(self, host, collector, model):
        self.run, self.start, self.finish = host.run, host.start, host.finish
        self._collector, self._model = collector, model
        self.name = uuid.uuid4().hex
        model.served.clear()
        model.canned.clear()
        model.release.clear()
        host.run(f"case = {self.name!r}; observability = devtools(name=case)")

    def has(self, feature):
        """Whether an expression holds in the agent's process, whose frameworks may be old."""
        return self.run(f"result = bool({feature})")

    def needs(self, feature):
        if not self.has(feature):
            pytest.skip(f"This version of the framework lacks it: {feature}")

    def rows(self, columns, where="true", view="spans"):
        order = {"events": "seq", "findings": "rule"}.get(view, "first_seq")
        return self._collector.rows(
            f"select {columns} from {view}"
            f" where instance like '%/{self.name}' and ({where}) order by {order}"
        )

    def column(self, column, where="true", view="spans"):
        return [value for (value,) in self.rows(column, where, view)]

    def everything_sent(self):
        return json.dumps(self.rows("payload", view="events"), ensure_ascii=False)

    def ancestors(self, name):
        """The names of the spans above the last one of this name, outermost first."""
        spans = {id: (own, parent) for id, own, parent in self.rows("span_id, name, parent_id")}
        parent = [parent for own, parent in spans.values() if own == name][-1]
        names = []
        while parent is not None:
            own, parent = spans[parent]
            names.insert(0, own)
        return names

    def run_docs(self, heading, file="frameworks.md"):
        """Run the example under this heading of the manual."""
        page = (ROOT / "docs" / file).read_text()
        example = re.search(rf"# {heading}\n.*?```python\n(.*?)```", page, re.DOTALL)[1]
        # Libraries warn by the calendar that a model is to be retired.
        self.run(
            "import warnings; warnings.filterwarnings('ignore', '.*[Mm]odel .* is deprecated')"
        )
        self.run(example.replace("devtools()", "devtools(name=case)"))

    def assert_tokens_are_those_served(self):
        tokens = self.rows(
            "input_tokens, output_tokens, cached_tokens",
            "kind = 'llm' and input_tokens is not null",
        )
        assert self._model.served
        assert sorted(tokens) == self._model.served

    def assert_weather_run(self, *, gives_messages=False, conversation="chat-1"):
        """A tool fails, is retried, and a sub-agent answers."""
        self.assert_tokens_are_those_served()

        def given(prompt, *system):
            return [*system, {"role": "user", "content": prompt}] if gives_messages else prompt

        instructions = {"role": "system", "content": "Help."}
        root = self.rows("kind, status, input, output, conversation_id", "parent_id is null")
        assert root == [
            ["agent", "ok", given("Weather in Paris?", instructions), ANSWER, conversation]
        ]
        assert set(self.column("conversation_id")) == {conversation, None}
        sent, received, _ = map(sum, zip(*self._model.served, strict=True))
        totals = self.rows("status, input, output, input_tokens, output_tokens", view="runs")
        assert totals == [["ok", "Weather in Paris?", ANSWER, sent, received]]
        assert self.rows("name, status, input, error like '%No such city%'", TOOLS) == [
            ["get_weather", "error", {"city": "Pariss"}, True],
            ["get_weather", "ok", {"city": "Paris"}, None],
            ["ask_expert", "ok", {"input": "Umbrella?"}, None],
        ]
        assert self.column("output", TOOLS)[1:] == ["rain", ADVICE]
        assert self.rows("status, model", "kind = 'llm'") == [["ok", MODEL]] * 5
        assert self.rows("kind, input, output", "name = 'expert'") == [
            ["agent", given("Umbrella?"), ADVICE]
        ]
        assert self.ancestors("expert")[-1] == "ask_expert"
        assert self.ancestors("lookup")[-1] == "get_weather"
        sent, answer = self.rows("input, output", "kind = 'llm'")[-1]
        roles = ["system", "user", *["assistant", "tool"] * 3]
        assert [message["role"] for message in sent] == roles
        assert answer == {"role": "assistant", "content": ANSWER}
        call_ids = self.column("attributes ->> 'tool_call_id'", TOOLS)
        assert [message["tool_call_id"] for message in sent[3::2]] == call_ids
        assert [message["tool_calls"][0]["id"] for message in sent[2::2]] == call_ids
        assert json.loads(sent[4]["tool_calls"][0]["function"]["arguments"]) == {"city": "Paris"}
        assert self.rows("name", "status = 'running'") == []

    def assert_failed_run(self):
        """A tool works, and then the model refuses, quoting the key."""
        self.assert_tokens_are_those_served()
        root = self.rows("status, input, error like '%No such key%'", "parent_id is null")
        assert root == [["error", "Weather in Lyon?", True]]
        assert self.column("status", TOOLS) == ["ok"]
        assert self.rows("status, input is null", "kind = 'llm'") == [
            ["ok", False],
            ["error", False],
        ]
        assert self.rows("name", "status = 'running'") == []
