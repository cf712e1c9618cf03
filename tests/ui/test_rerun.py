"""The commands that the page offers for running again, and how it shows a replay."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.kept import History
from tests.support import COMMAND, press_copy, span, write_recording

pytestmark = pytest.mark.slow


def call(name, parent=None, **fields):
    return span(name, parent, kind="llm", request={"model": "m"}, **fields)


def offered(page, seq, title="Run it again from here"):
    page.evaluate(f"location.hash = location.hash.replace(/sel=.*/, 'sel=span:{seq}')")
    section = page.locator("#inspector section").filter(has=page.get_by_text(title, exact=True))
    return section, section.locator(".rerun")


def test_a_file_needs_a_command_and_gives_the_shell_nothing(visit, start_collector, tmp_path):
    of_chat = {"conversationId": "chat"}
    events = [
        span("top", kind="agent", **of_chat),
        span("ask", "top", kind="tool", name="Ask an expert"),
        call("inner", "ask", command="python a.py ;rm"),
        span("odd", "top", kind="tool", name="$(touch x)\n"),
        call("a'; touch x", "odd"),
        call("later", run="next", **of_chat),
        call("stranger", run="other"),
    ]
    write_recording(path := tmp_path / "it's.ndjson", events)
    page = visit(start_collector("open", path.name, cwd=tmp_path), "tab=runs&sel=span:1")
    expect(offered(page, 1, "Export this run")[1]).to_contain_text("--run run -o run.ndjson")
    section, _ = offered(page, 3)
    expect(section).to_contain_text("Replaces 3 recorded calls")
    assert shlex.split(press_copy(section.get_by_role("button"))) == [
        "agents-devtools", "replay", str(path), "--live-from", "inner",
        "--live-tools", "Ask an expert", "--", "COMMAND",
    ]  # fmt: skip
    expect(offered(page, 5)[1].locator("var")).to_have_text(["ID", "TOOLS", "COMMAND"])


def test_with_nothing_kept_it_exports_and_asks_for_the_token(visit, start_collector, tmp_path):
    collector = start_collector("--no-history", "--token", "hush-hush")
    collector.request("POST", "/ingest?token=hush-hush", {"v": 1, "events": [{"event": call("a")}]})
    section, _ = offered(visit(collector, "tab=runs&sel=span:1", query="?token=hush-hush"), 1)
    copied = press_copy(section.get_by_role("button"))
    assert "hush" not in copied
    script = copied.replace("agents-devtools replay", r"printf '\n%s'")
    script = script.replace("agents-devtools export", shlex.join([*COMMAND, "export"]))
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path)}, "text": True}
    printed = subprocess.check_output(["bash", "-c", script], input="hush-hush\n", **options)
    assert '"spanId":"a"' in Path(printed.splitlines()[1]).read_text()


def test_a_kept_replay_shows_what_was_served_and_forks(
    visit, start_collector, tmp_path, monkeypatch
):
    events = []
    marks = {"replayed": True, "attributes": {"replay_of": 7, "fault": "cut"}}
    for run, more in (("old", {"costUsd": 0.5}), ("new", marks)):
        events += [
            span("top", run=run, kind="agent", input="Refund it"),
            call("call", "top", run=run, inputTokens=5, **more),
            span("refund", "top", run=run, kind="tool", replayed=run == "new"),
        ]
    session = History(tmp_path, monkeypatch).keep(events)
    page = visit(start_collector(), f"file={session.id}&tab=runs&run=new&sel=span:6")
    served = "Its result came from the recording, and it did not run."
    expect(page.locator("#inspector")).to_contain_text(served)
    expect(page.locator(".waterfall").get_by_role("img", name=served)).to_have_count(1)
    expect(offered(page, 5)[1]).to_have_text(
        f"agents-devtools replay {session.id} --live-from call"
    )
    expect(page.locator("#inspector")).to_contain_text("Answered from call 7 of a recording")
    expect(page.locator("#inspector")).to_contain_text("A fault was injected: cut.")
    page.get_by_text("Compare", exact=True).click()
    expect(page.locator(".compared-totals")).to_contain_text("This run: replayed")
    expect(page.locator(".compared-totals .ok")).to_have_count(0)
