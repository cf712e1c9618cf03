"""What must hold on every view: text stays text, anyone can use it, in any of three languages."""

import re

import pytest
from playwright.sync_api import expect

from agents_devtools_collector.reports.figures import duration
from agents_devtools_collector.sql.rulebook import BROKEN_RULE, built_in_rules
from agents_devtools_ui import STATIC_FOLDER
from tests.support import CAPTURES, ROOT, capture, event, open_tab

MARKUP = '<img src=x class="injected"><b class="injected">%zz\'";--'
TABS = ["Stream", "Runs", "Timeline", "Recovery", "Schedules", "Connections", "SQL"]


def test_markup_stays_text_in_every_field(collector, visit):
    fields = (
        "spanId runId incidentId id connectionId fiberId callback error reason partialText kind"
    )
    fields += " recoveryKind input output model stack integration version conversationId"
    payload = dict.fromkeys([*fields.split(), "name", MARKUP], MARKUP) | {
        "snapshot": {MARKUP: MARKUP}
    }
    types = "span:start span:end recovery:detected recovery:exhausted schedule:error connect"
    types += " disconnect schedule:duplicate_warning devtools:integration state:update"
    entries = [
        {"channel": MARKUP, "event": event(type, n, MARKUP, MARKUP) | {"payload": payload}}
        for n, type in enumerate([*types.split(), MARKUP])
    ]
    assert collector.request("POST", "/ingest", {"v": 1, "events": entries})[0] == 204
    page = visit(collector, "sql=from events")
    for tab in TABS:
        open_tab(page, tab)
        expect(page.locator("main")).to_contain_text(MARKUP)
        if tab == "Runs":
            page.locator("a.prompt").click()
            expect(page.locator(".chat")).to_contain_text(MARKUP)
        if tab != "SQL":
            page.keyboard.press("j")
            expect(page.locator("#inspector")).to_contain_text(MARKUP)
        expect(page.locator(".injected")).to_have_count(0)


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.slow
def test_axe_finds_nothing_serious(start_collector, visit, scheme):
    axe = ROOT / "node_modules" / "axe-core" / "axe.min.js"
    if not axe.exists():
        pytest.skip("axe-core is not installed: it needs Node, and `npm install`")

    def violations(page):
        page.evaluate(axe.read_text(encoding="utf-8"))
        found = page.evaluate("axe.run({preload: false})")["violations"]
        return [
            (one["id"], one["nodes"][0]["html"], one["nodes"][0]["failureSummary"])
            for one in found
            if one["impact"] in ("serious", "critical")
        ]

    assert violations(visit(start_collector(), color_scheme=scheme)) == []
    collector = start_collector(
        "open",
        capture("mixed-a"),
        capture("recovery-exhausted"),
        *(CAPTURES / "otlp" / "vercel-ai").iterdir(),
    )
    page = visit(collector, "sel=event:30&sql=from spans", color_scheme=scheme)
    for tab in TABS:
        open_tab(page, tab)
        assert violations(page) == [], tab
    page.goto(f"{collector.url}/#tab=runs&run=b94fc16b0b76a9a80cc6597d30cf466e")
    expect(page.locator("#inspector .message").first).to_be_visible()
    assert violations(page) == []


def messages(language):
    source = (STATIC_FOLDER / "locales" / f"{language}.js").read_text(encoding="utf-8")
    entries = re.findall(r'^  "?([^"\n]+?)"?:\s+"(.+)",$', source, re.MULTILINE)
    return {key: set(re.findall(r"\{(\w+)\}", text)) for key, text in entries}


@pytest.mark.parametrize("language", ["ko", "zh"])
def test_no_message_or_placeholder_is_missing(language):
    assert len(messages("en")) > 200
    assert messages(language) == messages("en")


@pytest.mark.parametrize("language", ["ko", "zh"])
def test_every_finding_is_translated(language):
    rules = [rule.name for rule in (*built_in_rules(), BROKEN_RULE)]
    wanted = {f"{part}.{name}" for name in rules for part in ("title", "advice")}
    assert wanted <= messages(f"{language}-findings").keys()
    assert [key for key in messages(language) if " " in key] == []


def test_the_language_follows_the_browser_and_can_be_switched(shared_collector, visit):
    page = visit(shared_collector, locale="ko-KR")
    expect(page.locator("#tabs")).to_contain_text("타임라인")
    page.get_by_label("언어").select_option("zh")
    expect(page.locator("#tabs")).to_contain_text("时间线")
    expect(page.locator("html")).to_have_attribute("lang", "zh")


def test_the_page_the_commands_and_the_rules_write_a_duration_alike(shared_collector, visit):
    written = {
        0: "0 ms", 0.125: "0.13 ms", 2.25: "2.3 ms", 9.96: "10 ms", 100: "100 ms", 999.5: "1 s",
        2410: "2.41 s", 30_460: "30.5 s", 59_950: "1 min", 185_000: "3 min 5 s", 3_599_500: "1 h",
        5_430_000: "1 h 30 min", 172_800_000: "2 d", 183_600_000: "2 d 3 h",
    }  # fmt: skip
    in_page = "async (all) => all.map((await import('./static/core/format.js')).duration)"
    assert (
        visit(shared_collector).evaluate(in_page, list(written))
        == shared_collector.column(f"select format_duration(unnest({list(written)}))")
        == list(map(duration, written))
        == list(written.values())
    )
