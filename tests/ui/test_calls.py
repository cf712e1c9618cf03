"""A model call's request in the inspector, and the page before the first call."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from playwright.sync_api import expect

from tests.support import finish_agent, press_copy, span, start_agent

pytestmark = pytest.mark.slow

BETA = {"anthropic-beta": "a-1,'$(false)\"\\"}
REQUEST = {
    "model": "m",
    "messages": [{"role": "user", "content": 'It\'s $(true) `null` \\ "☔"\nBODY'}],
    "tools": [
        {
            "type": "function",
            "function": {"name": "tide", "description": "High water", "strict": True},
        }
    ],
    "temperature": 0.25,
    "stop": None,
}


def test_tools_and_settings_show_and_the_copies_send_the_same_request(visit, collector):
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append([self.path, *map(self.headers.get, ("Authorization", *BETA)), body])
            self.send_response(204)
            self.end_headers()

        def log_message(self, *arguments): ...

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1/chat/completions"
        attributes = {"url": url, "api": "chat", "provider": "openai"}
        attributes |= {"request_query": {"api-version": "2024-10-21"}, "request_headers": BETA}
        collector.send(span("call", kind="llm", api="chat", request=REQUEST, attributes=attributes))
        page = visit(collector, "tab=runs&run=run&sel=span:1")
        for text in ("1 message sent", "1 tool offered", "High water", "temperature0.25"):
            expect(page.locator("#inspector")).to_contain_text(text)
        environment = os.environ | {"OPENAI_API_KEY": "mine", "NO_PROXY": "127.0.0.1"}
        for label, program in (("curl", "sh"), ("Python", sys.executable)):
            code = press_copy(page.get_by_role("button", name=f"Copy as {label}"))
            subprocess.run([program], input=code, text=True, env=environment, check=True)
        server.shutdown()
    path = "/v1/chat/completions?api-version=2024-10-21"
    assert received == [[path, "Bearer mine", *BETA.values(), REQUEST]] * 2


def test_a_call_without_content_says_so(visit, collector):
    collector.send(span("call", kind="llm", attributes={"api": "chat"}))
    page = visit(collector, "tab=runs&run=run&sel=span:1")
    expect(page.get_by_text("The content of this call was not captured.")).to_have_count(2)


def test_the_empty_page_tells_of_a_process_that_has_made_no_call(visit, collector):
    page = visit(collector)
    agent = start_agent("input()", collector.url)
    expect(page.locator(".welcome")).to_contain_text("is connected, and has made no model call")
    print(file=agent.stdin, flush=True)
    finish_agent(agent)
    expect(page.locator(".welcome")).to_contain_text("ended with no model call")
