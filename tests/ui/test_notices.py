"""What the page says of data that is not all it might be."""

import pytest
from playwright.sync_api import expect

from tests.collector.sources.test_session_logs import NOTES, jsonl
from tests.support import event

pytestmark = pytest.mark.slow


def test_a_misconfigured_sender_gets_a_banner_and_no_clean_bill_is_given(collector, visit):
    collector.send(event("log", message="Started"))
    page = visit(collector, "tab=problems")
    expect(page.locator(".problems")).to_contain_text("No agent activity")
    headers = {"Content-Type": "application/json", "Content-Encoding": "snappy"}
    for _ in range(2):
        collector.request("POST", "/v1/traces", b"{}", headers)
    expect(page.locator("#banners")).to_contain_text("Refused 2 times.")
    expect(page.locator("#banners")).to_contain_text("OTEL_EXPORTER_OTLP_COMPRESSION")


def test_a_session_log_says_what_it_lacks_and_has_a_context_view(start_collector, visit, tmp_path):
    (tmp_path / "s1.jsonl").write_bytes(jsonl(NOTES))
    page = visit(start_collector("open", tmp_path), "tab=runs&run=u1&pane=context")
    page.get_by_text("leaves out 4 things").click()
    expect(page.get_by_text("The system prompt.")).to_be_visible()
    expect(page.locator("#view")).to_contain_text("Not in the log")
