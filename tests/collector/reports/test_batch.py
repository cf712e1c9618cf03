import json
import os
import re
import shlex

import pytest

from tests.collector.stories import run, span, tickets
from tests.support import cli, write_recording


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batch")
    return [write_recording(folder / f"{n} b.ndjson", tickets(bool(n))) for n in range(2)]


def test_a_batch_fits_a_screen_and_each_row_leads_to_its_steps(files):
    done = cli("diff", *files, "--exit-code", env=os.environ | {"COLUMNS": "120"})
    lines = done.stdout.splitlines()
    assert (done.returncode, len(lines) < 30, "\x1b" in done.stdout) == (1, True, False)
    assert lines[0] == (
        "20 runs paired (20 inferred from like inputs), 2 unpaired (1 only before, 1 only after)."
    )
    assert lines[1].startswith("2 now failing, 5 now passing, 1 with another status. 9 answers")
    assert "Input tokens  2,000 → 3,000 (+1,000, +50%)" in lines
    start = lines.index("Changed in every pair:")
    assert lines[start + 1 : start + 4] == [
        '  System prompt: "Be brief." → "Be exact."',
        '  User\'s message: "Please answer ticket ‹…›: ‹…›" → "See #‹…› (‹…›), and reply."',
        "",
    ]
    rows = [re.split(r"  +", line) for line in lines if re.match(r"\d+  ", line)]
    assert [row[1] for row in rows] == [
        *["now fails"] * 2, "status changed", "answer changed", *["now passes"] * 5,
        "only before", "only after", "steps changed",
    ]  # fmt: skip
    assert "ships" in rows[3][3]
    assert "refunded" in rows[3][4]
    assert "Not listed: 10 same. --all lists them." in lines
    steps = cli(*shlex.split(lines[-1].partition("agents-devtools")[2])).stdout
    assert steps.startswith("--- run old4 of Shop/east (ok)\n+++ run new4 of Shop/east (error)")
    assert 'input.order: 1004 → "1004"' in steps


def test_a_script_gets_the_counts_and_each_run_s_outcome(files):
    result = json.loads(cli("diff", *files, "--format", "json").stdout)
    names = "paired", "unpaired", "answers_changed", "now_failing", "now_passing"
    assert [result["summary"][name] for name in names] == [20, 2, 9, 2, 5]
    failing = [one for one in result["runs"] if one["outcome"] == "now_failing"]
    assert [(one["before"]["run_id"], one["after"]["run_id"]) for one in failing] == [
        ("old4", "new4"), ("old11", "new11"),
    ]  # fmt: skip
    assert (result["before"]["input_tokens"], result["summary"]["before"]["input_tokens"]) == (
        2100, 2000,
    )  # fmt: skip


def test_trials_have_no_order_and_an_answer_that_was_not_recorded_is_unknown(tmp_path):
    def trials(name, *statuses):
        runs = [run(f"{name}{n}", at=n, input="Hi", status=one) for n, one in enumerate(statuses)]
        runs += [run(f"{name}-blank{n}", span(f"{name}-blank{n}", "llm", "chat")) for n in range(2)]
        return write_recording(tmp_path / name, [one for events in runs for one in events])

    files = trials("a", "error", "ok", "error"), trials("b", "ok", "ok", "error")
    summary = json.loads(cli("diff", *files, "--format", "json").stdout)["summary"]
    assert {name: n for name, n in summary["outcomes"].items() if n} == {
        "now_passing": 1, "still_failing": 1, "answer_unknown": 3,
    }  # fmt: skip
    assert (summary["answers_unknown"], summary["paired_by_order"]) == (4, 2)
