import json

from tests.collector.mcp.test_server import ask, connect
from tests.support import span


async def test_a_refused_call_quotes_the_block_that_its_error_points_at(tmp_path):
    blocks = [{"type": "text", "text": ""}, {"type": "tool_result", "tool_use_id": "toolu_1"}]
    refused = span(
        "call",
        kind="llm",
        request={"messages": [{"role": "user", "content": blocks}]},
        attributes={"api": "anthropic"},
        error="HTTP 400: messages.0.content.0.text: must be non-empty",
    )
    (path := tmp_path / "refused.json").write_text(json.dumps([refused]))
    async with connect(path) as client:
        told = await ask(client, "read_run", run_id="run")
        assert 'points at messages[0].content[0]: {"type":"text","text":""}' in told
        assert "Matches: 1" in await ask(client, "search", text="non-empty  400")
        assert await ask(client, "search", text='"non-empty 400"') == "No steps match."
