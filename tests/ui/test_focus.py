"""A redraw takes neither the focus, nor typed text, nor an open list from the user."""

import re

import pytest
from playwright.sync_api import expect

from tests.kept import History, answer
from tests.support import span

pytestmark = pytest.mark.slow


def steps(run, at, odd):
    yield span(run, None, at, 90, run, "agent", kind="agent", input="Count")
    for n in range(15):
        yield span(f"{run}{n}", run, at + n, 1, run, f"step {n}", output=odd if n == 14 else "")


def test_the_comparison_holds_still_under_keys_and_live_events(own_collector, visit):
    own_collector.send(*(one for n, id in enumerate("abcd") for one in steps(id, n * 1000, id)))
    page = visit(own_collector, "tab=runs&run=d&pane=compare")
    chooser, removed = page.locator(".comparison select").first, page.locator(".differences del")
    chooser.focus()
    for other in "ba":
        page.keyboard.press("ArrowDown")
        expect(removed).to_have_text(other)
    expect(chooser).to_be_focused()
    page.go_back()
    expect(chooser).to_have_value("own:b")
    expect(removed).to_have_text("b")

    page.locator(".folded button").click()
    expect(page.locator(".pair")).to_have_count(16)
    chooser.click()
    own_collector.send(*steps("e", 5000, "e"), span("late", "d", 3050, run="d"))
    expect(page.locator(".pair")).to_have_count(17)
    assert chooser.evaluate("select => [select.matches(':open'), select.length]") == [True, 3]
    page.keyboard.press("Escape")
    expect(chooser.locator("option")).to_have_count(4)
    expect(chooser).to_be_focused()
    expect(chooser).to_have_value("own:b")

    page.get_by_role("button", name="Waterfall").click()
    for name in ("Zoom in", "Fit all"):
        (control := page.get_by_role("button", name=name)).press("Enter")
        expect(control).to_be_focused()
    (graph := page.get_by_role("button", name="Graph")).focus()
    page.set_viewport_size({"width": 700, "height": 800})
    expect(page.get_by_role("button", name="Chat")).to_be_visible()
    expect(graph).to_be_focused()


def test_a_row_that_moves_or_gets_another_parent_keeps_its_text_and_focus(own_collector, visit):
    page = visit(own_collector, "tab=stream")
    kept = page.evaluate(
        """async () => {
            const { h, patch } = await import("./static/core/dom.js");
            const list = document.body.appendChild(h("div"));
            const rows = (keys) => [...keys].map((key) => h("p", { key }, h("input")));
            patch(list, rows("abc"));
            const field = list.lastChild.firstChild;
            field.focus();
            field.value = "typed";
            const seen = ["cab", "bca", "abc"].map((keys) => {
                patch(list, rows(keys));
                const order = [...list.children].map((row) => row.dataset.key).join("");
                return [order, document.activeElement.value];
            });
            patch(list, h("section", null, rows("abc")));
            return [...seen, document.activeElement.parentNode.dataset.key];
        }"""
    )
    assert kept == [["cab", "typed"], ["bca", "typed"], ["abc", "typed"], "c"]


def test_the_chooser_of_a_batch_keeps_the_focus(tmp_path, monkeypatch, start_collector, visit):
    history = History(tmp_path, monkeypatch)
    for text in ("One", "Two", "Three"):
        history.keep(answer(text, text), [text])
    collector = start_collector()
    newest, middle, _ = (one["id"] for one in collector.get("/api/sessions")["sessions"][-3:])
    page = visit(collector, f"tab=runs&file={newest}&withFile={middle}")
    expect(pair := page.locator(".batch-rows a")).to_have_attribute("href", re.compile("other:Two"))
    (chooser := page.locator(".batch select")).press("ArrowDown")
    expect(pair).to_have_attribute("href", re.compile("other:One"))
    expect(chooser).to_be_focused()
