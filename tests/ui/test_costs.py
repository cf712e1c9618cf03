"""A cost that is not exact says so on the page."""

import pytest
from playwright.sync_api import expect

from tests.support import span

pytestmark = pytest.mark.slow

USAGE = {"kind": "llm", "model": "gpt-5", "inputTokens": 1000, "outputTokens": 100}


def test_an_estimate_stands_beside_the_unknown_with_how_to_get_the_real_figure(visit, collector):
    request = {"model": "gpt-5", "messages": [{"role": "user", "content": "word" * 996}]}
    output = {"role": "assistant", "content": "word" * 96}
    attributes = {"api": "chat", "provider": "openai", "url": "https://api.openai.com/v1/chat"}
    call = {"kind": "llm", "model": "gpt-5", "api": "chat", "attributes": attributes}
    collector.send(span("call", request=request, output=output, **call))
    page = visit(collector, "tab=runs&run=run&sel=span:1")
    for text in ("unknown · ≈ 1,000", "unknown · ≈ $0.00225", "include_usage"):
        expect(page.locator("#inspector")).to_contain_text(text)
    expect(page.locator("summary.estimate")).to_contain_text("≈ $0.00225")


def test_an_unread_request_makes_the_cost_a_lower_bound(visit, collector):
    unread = {"api": "unread", "unread": "This format is not read."}
    collector.send(
        span("agent", kind="agent", took=10),
        span("chat", "agent", **USAGE),
        span("image", "agent", at=2, kind="llm", model="gpt-image-1", attributes=unread),
    )
    page = visit(collector, "tab=runs&run=run&sel=span:3")
    expect(page.locator("#inspector")).to_contain_text("This format is not read.")
    expect(totals := page.locator("details.totals")).to_contain_text("≥ $0.00225")
    expect(totals).to_contain_text("1 billed request is in a format that is not read")


def test_azures_price_names_the_deployment_that_it_assumes(visit, collector):
    providers = ("azure", "azure.ai.openai", "openai")
    collector.send(*(span(one, attributes={"provider": one}, **USAGE) for one in providers))
    for seq, provider in enumerate(providers, 1):
        inspector = visit(collector, f"tab=runs&run=run&sel=span:{seq}").locator("#inspector")
        expect(inspector).to_contain_text("$0.00225")
        expect(inspector.get_by_text("Global deployment")).to_have_count(int(provider != "openai"))
