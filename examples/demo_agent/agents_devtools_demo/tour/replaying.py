"""Record a run that fails, and run it again: with its tool fixed, or up to a breakpoint."""

import json
import re
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from aiohttp import web

from agents_devtools_demo.tour.process import run_python
from agents_devtools_demo.turn import AgentError

_LOOP, _COMMAND = "agents_devtools_demo.tour.plain_loop", "agents_devtools_collector"
_WHAT_TO_TRY = """
  The run failed, since the question names no order. Its replay now waits at the first model call.
  In the page, open Paused. Change the question to "Where is order 1042?", press Try, choose the
  new reply, and press Continue.
"""


async def record_and_replay(folder: Path) -> list[str]:
    """Gives the transcript."""
    question, recording = "Where is order 1042?", folder / "failed.ndjson"
    async with _model() as url:
        transcript = await _recorded(recording, url, "replay", question)
    if not recording.exists():
        return transcript
    flags = ("--live-tools", "track")
    status, again = await _replayed(recording, flags, url, "replay", question, "--fixed")
    if status:
        raise AgentError(again)
    return [
        *transcript,
        "(the model's server is stopped, and the tool is fixed)",
        "$ agents-devtools run --replay failed.ndjson --live-tools track -- python plain_loop.py",
        again,
        "(the model's answer is the recorded one; the drift is what the fixed tool now gives)",
    ]


async def record_and_pause(folder: Path, may_wait: bool) -> list[str]:
    """Gives the transcript. Unless `may_wait` for a person, it only records."""
    recording = folder / "failed.ndjson"
    async with _model() as url:
        arguments = (url, "breakpoint", "Where is my last order?", "--fixed")
        transcript = await _recorded(recording if may_wait else None, *arguments)
        if not recording.exists():
            return [*transcript, "(to mend it at a breakpoint: agents-devtools demo breakpoint)"]
        print(_WHAT_TO_TRY)
        _, again = await _replayed(recording, ("--break", "1"), *arguments)
    command = "$ agents-devtools run --replay failed.ndjson --break 1 -- python plain_loop.py"
    return [*transcript, command, again]


async def _recorded(recording: Path | None, *arguments: str) -> list[str]:
    since, (_, scenario, question, *_) = datetime.now(UTC).isoformat(), arguments
    _, printed = await run_python(_LOOP, *arguments)
    transcript = [f"> {question}", printed.rpartition("\n")[2]]
    if recording:
        only_this = ("--agent", f"ShopAssistant/{scenario}", "--since", since)
        status, said = await run_python(_COMMAND, "export", *only_this, "-o", str(recording))
        transcript += [f"(there is no recording to replay) {said}"] * bool(status)
    return transcript


async def _replayed(recording: Path, flags: tuple[str, ...], *arguments: str) -> tuple[int, str]:
    loop = (sys.executable, "-P", "-m", _LOOP, *arguments)
    return await run_python(_COMMAND, "run", "--replay", str(recording), *flags, "--", *loop)


@asynccontextmanager
async def _model() -> AsyncIterator[str]:
    """Serve the scripted model, and yield its base URL."""
    app = web.Application()
    app.router.add_post("/v1/chat/completions", _scripted_reply)
    await (model := web.AppRunner(app)).setup()
    try:
        await web.TCPSite(model, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{model.addresses[0][1]}/v1"
    finally:
        await model.cleanup()


async def _scripted_reply(request: web.Request) -> web.Response:
    messages = (await request.json())["messages"]
    last = messages[-1]
    message: dict[str, Any] = {"role": "assistant", "content": None}
    if last["role"] == "tool":
        message["content"] = f"The tracker says: {last['content']}"
    else:
        number = re.search(r"\d+", str(last["content"]))
        arguments = json.dumps({"order_id": number[0] if number else "last"})
        function = {"name": "track", "arguments": arguments}
        message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
    choice = {"message": message, "finish_reason": "stop" if message["content"] else "tool_calls"}
    sent, said = (len(json.dumps(one).split()) for one in (messages, message))
    usage = {"prompt_tokens": sent, "completion_tokens": said}
    return web.json_response({"choices": [choice], "usage": usage})
