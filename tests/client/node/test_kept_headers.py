"""Each route that sees a request keeps the same few headers and query names, and no other."""

import json
import re
import urllib.request

from tests.client.integrations.scripted import KEY
from tests.support import run_agent, wait_for

PATH = f"/v1/messages?api-version=2024-10-21&key={KEY}&sig=private"
BODY = json.dumps({"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]})
HEADERS = {
    "Content-Type": "application/json",
    "Anthropic-Beta": "a-2025-01-31,b-1m",
    "x-api-key": KEY,
    "x-own": "private",
}
KEPT = [{"api-version": "2024-10-21"}, {"anthropic-beta": "a-2025-01-31,b-1m"}]


def test_by_python_node_and_the_tap(node, model, start_collector):
    origin = re.match("http://[^/]+", model.url)[0]
    collector = start_collector("tap", origin, "--tap-port", 0)
    tap = wait_for(lambda: re.search(r"front end at (http://[^/\s]+)", collector.stderr))[1]
    urllib.request.urlopen(urllib.request.Request(tap + PATH, BODY.encode(), HEADERS)).close()
    url = origin + PATH
    run_agent(
        f"import httpx; httpx.post({url!r}, content={BODY!r}, headers={HEADERS})", collector.url
    )
    node.run(
        f"""
        import http from "node:http";
        const init = {{ method: "POST", headers: {HEADERS} }};
        await (await fetch({url!r}, {{ ...init, body: {BODY!r} }})).text();
        init.headers["Anthropic-Beta"] = init.headers["Anthropic-Beta"].split(",");
        http.request({url!r}, init, (reply) => reply.resume()).end({BODY!r});
        """,
        url=collector.url,
    )
    kept = "attributes -> 'request_query', attributes -> 'request_headers'"
    assert collector.rows(f"select {kept} from spans where kind = 'llm'") == [KEPT] * 4
    everything = json.dumps(collector.rows("select payload from events"))
    assert KEY not in everything
    assert "private" not in everything
