"""Record a run whose tool fails, stop its model, and run it again with the tool fixed."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from aiohttp import web

from agents_devtools_demo.tour.process import run_python
from agents_devtools_demo.turn import AgentError

_LOOP, _COMMAND = "agents_devtools_demo.tour.plain_loop", "agents_devtools_collector"


async def record_and_replay(folder: Path) -> list[str]:
    """Gives the transcript."""
    recording, since = str(folder / "failed.ndjson"), datetime.now(UTC).isoformat()
    app = web.Application()
    app.router.add_post("/v1/chat/completions", _scripted_model)
    await (model := web.AppRunner(app)).setup()
    try:
        await web.TCPSite(model, "127.0.0.1", 0).start()
        url = f"http://127.0.0.1:{model.addresses[0][1]}/v1"
        answer = await _output_of(_LOOP, url)
    finally:
        await model.cleanup()
    only_this = ("--agent", "ShopAssistant/replay", "--since", since)
    transcript = ["> Where is order 1042?", answer]
    status, said = await run_python(_COMMAND, "export", *only_this, "-o", recording)
    if status:
        return [*transcript, f"(there is no recording to replay) {said}"]
    fixed = (sys.executable, "-P", "-m", _LOOP, url, "--fixed")
    again = await _output_of(
        _COMMAND, "run", "--replay", recording, "--live-tools", "track", "--", *fixed
    )
    return [
        *transcript,
        "(the model's server is stopped, and the tool is fixed)",
        "$ agents-devtools run --replay failed.ndjson --live-tools track -- python plain_loop.py",
        again,
        "(the model's answer is the recorded one; the drift is what the fixed tool now gives)",
    ]


async def _scripted_model(request: web.Request) -> web.Response:
    last = (await request.json())["messages"][-1]
    message: dict[str, Any] = {"role": "assistant", "content": None}
    if last["role"] == "tool":
        message["content"] = f"The tracker says: {last['content']}"
    else:
        function = {"name": "track", "arguments": '{"order_id": "1042"}'}
        message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
    reason = "stop" if message["content"] else "tool_calls"
    return web.json_response({"choices": [{"message": message, "finish_reason": reason}]})


async def _output_of(*command: str) -> str:
    status, output = await run_python(*command)
    if status:
        raise AgentError(output)
    return output
