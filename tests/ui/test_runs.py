import json
import re

import pytest
from playwright.sync_api import expect

from tests.support import (
    CAPTURES,
    Collector,
    capture,
    event,
    finish_agent,
    press_copy,
    span,
    start_agent,
)

PIXEL = "data:image/gif;base64,R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="


@pytest.fixture(scope="module")
def sources():
    streams = ["pydantic-ai-hitl-interrupt", "pydantic-ai-hitl-resume", "trpc-state"]
    collector = Collector(
        "open",
        *sorted((CAPTURES / "otlp" / "vercel-ai").iterdir()),
        *(CAPTURES / "agui" / f"{name}.sse" for name in streams),
        *sorted((CAPTURES / "cards").iterdir()),
        capture("tasks-sdk033"),
    )
    yield collector
    collector.stop()


def open_run(visit, collector, condition):
    [run_id] = collector.column(f"select run_id from runs where {condition}")
    return visit(collector, f"tab=runs&run={run_id}")


def test_the_list_filters_sorts_and_groups(visit, sources):
    page = visit(sources, "tab=runs")
    paused = page.locator(".story").filter(has_text="thread-9808a6cf")
    expect(paused.locator(".badge")).to_contain_text(["Waiting", "OK"])
    page.get_by_role("button", name="Tokens").click()
    expect(page.locator(".run").first).to_contain_text(
        re.compile(r"weather in Paris.*6,450\$0\.00190")
    )
    page.get_by_role("button", name="Error", exact=True).click()
    expect(page.locator(".run")).to_have_count(2)
    page.get_by_label("Search prompts and answers").fill("rome")
    expect(page.locator(".run")).to_have_count(1)
    page.locator(".run").click()
    inspector = page.locator("#inspector")
    expect(inspector.locator("h2")).to_contain_text("ai.generateText.doGenerate")
    expect(inspector).to_contain_text("Stack trace")
    expect(page.locator(".bar-row[aria-selected=true]")).to_contain_text("retry 1")


@pytest.mark.slow
def test_a_page_of_runs_that_empties_gives_way_to_the_first(collector, visit):
    collector.send(*(span(f"s{n}", run=f"r{n}") for n in range(61)))
    page = visit(collector, "tab=runs")
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".run")).to_have_count(1)
    page.evaluate("location.hash = 'tab=runs&at=2'")
    expect(page.locator(".run")).to_have_count(2)


@pytest.mark.slow
def test_the_last_of_a_quick_succession_of_runs_shows_without_a_further_event(collector, visit):
    collector.send(span("first", run="first"))
    page = visit(collector, "tab=runs")
    for runs in range(2, 7):
        collector.send(span(f"s{runs}", run=f"r{runs}"))
        expect(page.locator(".run")).to_have_count(runs)


def test_one_selection_in_every_view_of_an_otlp_run(visit, sources):
    page = open_run(visit, sources, "input like 'What is the weather%'")
    expect(page.locator(".tool-call").first).to_contain_text("weather service timed out")
    expect(page.locator(".turn").last).to_contain_text("Pack a light raincoat")
    page.get_by_text("6,041 tokens in").click()
    expect(page.locator(".counted tbody tr")).to_have_count(5)
    page.locator(".counted a").nth(1).click()
    inspector = page.locator("#inspector")
    expect(inspector).to_contain_text("Messages: added 2")
    copied = json.loads(press_copy(inspector.get_by_role("button", name="Copy as JSON")))
    assert [message["role"] for message in copied] == ["system", "user", "assistant", "tool"]
    expect(page.locator(".turn[aria-current]")).to_have_count(1)
    assert not page.evaluate("performance.getEntries().some(e => e.name.endsWith('graph.js'))")
    page.get_by_role("button", name="Graph").click()
    expect(page.locator(".node[aria-pressed=true]")).to_contain_text("2/5")
    page.locator(".node").filter(has_text="get_weather").click()
    expect(page.locator(".turn[aria-current]")).to_contain_text("timed out")


def test_a_pause_and_its_resume(visit, sources):
    page = open_run(visit, sources, "status = 'waiting'")
    expect(page.locator(".callout.waiting")).to_contain_text("Approve send_email")
    page.locator(".neighbour").last.click()
    expect(page.locator(".chat")).to_contain_text("I sent the email")


def test_state_after_each_delta(visit, sources):
    page = open_run(visit, sources, "instance = 'AG-UI/trpc-state'")
    page.locator(".bar-row[role=option]").first.click()
    page.get_by_role("button", name="add /steps").first.click()
    expect(page.locator("#inspector .message").first).to_contain_text("Book train")


def test_cards_show_their_evidence_and_no_false_time(visit, sources):
    page = open_run(visit, sources, "instance = 'cards/answered'")
    expect(page.locator(".answer-card .evidence")).to_contain_text(
        re.compile("历史订单.*credibility 91.*去年买过")
    )
    expect(page.locator(".waterfall")).to_contain_text("the source gave no times")
    expect(page.locator(".waterfall .figure")).to_have_count(0)
    page = open_run(visit, sources, "instance = 'cards/unsupported-citation'")
    expect(page.locator(".answer-card")).to_contain_text("not among the documents recorded")
    page = open_run(visit, sources, "instance = 'cards/cut'")
    expect(page.locator(".chat")).to_contain_text(re.compile("推荐.*The stream ended before"))


def test_a_cloudflare_task(visit, sources):
    page = open_run(visit, sources, "name = 'report@v1' and spans = 4")
    expect(page.locator(".bar-row[role=option] .label")).to_contain_text(
        ["report@v1", "fetch", "retry 1", "render"]
    )


@pytest.mark.slow
def test_a_run_in_progress_streams_and_is_followed(collector, visit, tmp_path):
    source = """
        with observability.span("answer", kind="agent", input="Hi") as run:
            with observability.span("chat", kind="llm") as call:
                call.delta("**Let me")
                print(run.run_id, flush=True)
                input()
                call.delta(" look**")
                input()
            with observability.span("search", kind="tool"):
                input()
    """
    agent = start_agent(source, collector.url, folder=tmp_path)

    def go_on():
        print(file=agent.stdin, flush=True)

    page = visit(collector, f"tab=runs&run={agent.stdout.readline().strip()}")
    expect(page.locator(".markdown")).to_have_text("**Let me▍")
    go_on()
    expect(page.locator(".markdown strong")).to_have_text("Let me look")
    go_on()
    expect(page.locator("#inspector h2")).to_contain_text("search")
    go_on()
    finish_agent(agent)
    expect(page.locator(".run-title .badge")).to_contain_text("OK")


def test_the_waterfall_counts_overlap_once_and_marks_what_is_missing(collector, visit):
    collector.send(
        span("root", None, 0, 100),
        span("quick", "root", 10, 20),
        span("slow", "root", 10, 60),
        span("orphan", "absent", 20, input="cut…(truncated)"),
    )
    page = visit(collector, "tab=runs&run=run")
    rows = page.locator(".bar-row[role=option]")
    expect(rows.first).to_contain_text("100 ms40 ms")
    expect(rows.filter(has=page.locator("[data-critical]"))).to_contain_text(["root", "slow"])
    expect(page.locator(".run-facts")).to_contain_text("1 span has not arrived")
    expect(rows.nth(3)).to_contain_text("Missing parent absent")
    rows.last.click()
    expect(page.locator("#inspector")).to_contain_text("is not here")


def test_markdown_is_safe_and_images_wait_to_be_asked_for(collector, visit):
    text = (
        "# Title\n<b class=injected>x</b> [a](javascript:x) ![p](https://example.invalid/p.png)\n\n"
    )
    text += "| a | b |\n|-|-|\n| 1 | `2` |\n\n1. one\n   - inner\n2. two"
    prompt = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": PIXEL}}]}]
    collector.send(span("call", kind="llm", input=prompt, output=text), event("x"))
    chat = visit(collector, "tab=runs&run=run").locator(".chat")
    expect(chat.locator("td code")).to_have_text("2")
    expect(chat.locator("ol > li > ul")).to_have_text("inner")
    expect(chat.locator("a")).to_have_attribute("href", "https://example.invalid/p.png")
    expect(chat.locator("img, .injected")).to_have_count(0)
    chat.get_by_role("button", name="Show the image").click()
    expect(chat.locator("img")).to_have_js_property("naturalWidth", 1)


def test_a_span_that_is_withdrawn_leaves_an_open_run(collector, visit):
    ids = {"runId": "r", "parentId": "r", "kind": "tool"}
    collector.send(
        event("span:start", 0, spanId="r", runId="r", kind="agent"),
        event("span:start", 1, spanId="guess", inferred=True, **ids),
    )
    page = visit(collector, "tab=runs&run=r")
    rows = page.locator(".bar-row[role=option]")
    expect(rows).to_contain_text(["agent", "inferred"])
    collector.send(
        event("span:update", 2, spanId="guess", runId="r", withdrawn=True),
        event("span:start", 3, spanId="seen", input="observed", **ids),
    )
    expect(rows.last).to_contain_text("observed")
    expect(rows).to_have_count(2)
