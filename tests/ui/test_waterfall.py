"""The waterfall's tokens and cost, and the framework's steps that it folds."""

import pytest
from playwright.sync_api import expect

from tests.support import CAPTURES, Collector, event, post_otlp, span

MARKED = {"attributes": {"framework_step": True}}


def call(name, parent, at, tokens=1000, **fields):
    usage = {"kind": "llm", "model": "gpt-5", "inputTokens": tokens, "outputTokens": 0}
    return span(name, parent, at, **usage | fields)


def start(name, parent, at, **fields):
    started = event("span:start", at, spanId=name, parentId=parent, runId="run")
    started["payload"] |= {"name": name} | fields
    return started


def figures(page):
    return page.locator(".bar-row[role=option]").evaluate_all(
        """rows => Object.fromEntries(rows.map((row) => [
            row.querySelector(".clipped").textContent,
            [".tokens", ".cost"].map((cell) => row.querySelector(cell).textContent).join(" "),
        ]))"""
    )


def labels(page):
    return page.locator(".bar-row[role=option] .label > span.clipped")


def test_a_parent_adds_up_its_calls_once_and_marks_what_it_lacks(own_collector, visit):
    request = {"model": "gpt-5", "messages": [{"role": "user", "content": "word" * 996}]}
    wire = {"api": "chat", "provider": "openai", "url": "https://api.openai.com/v1/chat"}
    silent = {"kind": "llm", "model": "gpt-5", "api": "chat", "attributes": wire}
    silent |= {"request": request, "output": {"role": "assistant", "content": "word" * 96}}
    events = [
        span("root", None, 0, 90, kind="agent"),
        span("repeats", "root", 1, 9, kind="agent", inputTokens=3000, outputTokens=0),
        call("outer", "repeats", 2),
        call("inner", "outer", 2),
        call("replayed", "repeats", 4, 2000, replayed=True),
        span("paid", "root", 10, 9, kind="tool", costUsd=1),
        call("within", "paid", 11),
        span("partly", "root", 20, 9, kind="agent"),
        call("priced", "partly", 21),
        call("unpriced", "partly", 23, model="our-own"),
        span("guessed", "root", 30, 9, kind="agent"),
        span("silent", "guessed", 31, **silent),
        span("covers", "root", 40, 9, kind="agent", inputTokens=5000, outputTokens=0, costUsd=2),
        span("half", "covers", 41, 5),
        call("told", "half", 42),
        span("untold", "half", 44, kind="llm"),
        span("free", "root", 50, kind="tool"),
    ]
    own_collector.send(*(one | {"payload": one["payload"] | {"runId": "sums"}} for one in events))
    page = visit(own_collector, "tab=runs&run=sums")
    expect(page.locator("summary.count").nth(1)).to_have_text("≥ 11,000 tokens in, 0 out · ≥ $3.00")
    assert figures(page) == {
        "root": "≥ 11,000 ≥ $3.00",
        "repeats": "3,000 $0.00125",
        "outer": "1,000 $0.00125",
        "inner": "1,000 $0.00125",
        "replayed": "2,000 $0.00",
        "paid": "1,000 $1.00",
        "within": "1,000 $0.00125",
        "partly": "2,000 ≥ $0.00125",
        "priced": "1,000 $0.00125",
        "unpriced": "1,000 –",
        "guessed": "≈ 1,100 ≈ $0.00225",
        "silent": "≈ 1,100 ≈ $0.00225",
        "covers": "5,000 $2.00",
        "half": "≥ 1,000 ≥ $0.00125",
        "told": "1,000 $0.00125",
        "untold": "– –",
        "free": " ",
    }
    own_collector.send(call("late", "partly", 25, run="sums"))
    expect(page.locator(".bar-row", has_text="partly").locator(".tokens")).to_have_text("3,000")


def test_only_plumbing_with_nothing_to_tell_is_folded(own_collector, visit):
    failed = {"status": "error", "error": "No"}
    own_collector.send(
        start("root", None, 0, kind="agent"),
        span("hook", "root", 1, **MARKED),
        span("wrapper", "root", 10, 900, **MARKED),
        call("call", "wrapper", 11, took=890),
        span("graph", "root", 910, 3),
        span("mine", "graph", 910, name="model", attributes={"langgraph_step": 2}),
        span("unmarked", "root", 915, name="tools", attributes={"langgraph_step": 3}),
        span("passes on", "root", 920, 5, **MARKED, **failed),
        span("tool", "passes on", 921, kind="tool", **failed),
        span("fails", "root", 930, 5, **MARKED, status="error", error="Other"),
        span("handled", "fails", 931, kind="tool", **failed),
        span("slow", "root", 940, 500, **MARKED),
        span("A.before_model", "root", 1440, 5, **MARKED),
        call("summary", "A.before_model", 1441),
        start("stuck", "root", 1450, **MARKED),
        start("waits", "root", 1460, **MARKED),
        start("working", "waits", 1470, kind="tool"),
    )
    page = visit(own_collector, "tab=runs&run=run")
    shown = ["root", "call", "graph", "model", "tool", "fails", "handled", "slow"]
    shown += ["A.before_model", "summary", "stuck", "working"]
    expect(labels(page)).to_have_text(shown)
    page.get_by_role("button", name="show 5 folded").press("Enter")
    expect(labels(page)).to_have_count(17)
    expect(page.get_by_role("button", name="fold 5")).to_be_focused()
    page.locator(".bar-row", has_text="wrapper").click()
    page.get_by_role("button", name="fold 4").click()
    page.reload()
    expect(labels(page)).to_have_text(["root", "wrapper", *shown[1:]])


@pytest.mark.parametrize(
    ("name", "folded"),
    [
        ("langgraph", {"tools_condition", "model"}),
        ("openai-agents-responses", {"Agent workflow", "turn"}),
        ("vercel-ai-v7", {"step 1", "step 2", "step 3", "step 4"}),
        ("pydantic-ai-dupusage", set()),
        ("openai-v2", set()),
    ],
)
def test_the_plumbing_of_otlp_captures(captured, name, folded):
    assert {row["name"] for row in captured[name] if row["is_plumbing"]} == folded


def test_the_nodes_of_a_graph_that_the_user_built_are_no_plumbing(captured):
    """Only the sub-agent is from `create_agent`."""
    nodes = [row["is_plumbing"] for row in captured["langgraph"] if row["name"] == "model"]
    assert (len(nodes), sum(nodes)) == (8, 1)


@pytest.fixture(scope="module")
def captured():
    collector, found, seen = Collector(), {}, set()
    for folder in (CAPTURES / "otlp").iterdir():
        for path in sorted(folder.iterdir()):
            post_otlp(collector, path)
        runs = set(collector.column("select run_id from runs")) - seen
        seen |= runs
        asked = ({"run": run, "since": 0, "settled": True} for run in runs)
        replies = (collector.request("POST", "/api/read/run_spans", one)[1] for one in asked)
        found[folder.name] = [row for rows in replies for row in rows]
    collector.stop()
    return found
