"""A stand-in for a language model. Like a real one, it knows only the messages that it is sent."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator
from itertools import takewhile
from operator import eq
from typing import Any
from uuid import uuid4

from agents_devtools_demo.models.calling import Chunk
from agents_devtools_demo.models.scripts import Call, script_for
from agents_devtools_demo.pace import pause
from agents_devtools_demo.turn import NOTE_PREFIX, Message

_TOKEN = re.compile(r"\s*(?:[\u4e00-\u9fff]|[^\s\u4e00-\u9fff]+)")


class ScriptedModel:
    def __init__(self) -> None:
        self.labels: dict[str, Any] = {
            "model": "scripted",
            "scripted": True,
            "tokenizer": "one token per word or Chinese character",
        }
        self.patience = 30.0
        self.stalls = 0  # how many of the next streams hang part-way
        self.cache: list[str] | None = None  # the previous prompt, if it has a prompt cache

    async def stream(
        self, messages: list[Message], tools: list[dict[str, Any]]
    ) -> AsyncGenerator[Chunk, None]:
        line = _next_line(messages)
        tokens = _TOKEN.findall(line.thought if isinstance(line, Call) else line)
        await pause(0.25)
        for position, token in enumerate(tokens):
            if self.stalls and position == len(tokens) // 2:
                self.stalls -= 1
                await asyncio.Event().wait()
            yield Chunk(reasoning=token) if isinstance(line, Call) else Chunk(text=token)
            await pause(0.03)
        calls = []
        if isinstance(line, Call):
            arguments = json.dumps(line.arguments, ensure_ascii=False)
            tokens += _TOKEN.findall(arguments)
            function = {"name": line.tool, "arguments": arguments}
            calls = [{"id": f"call_{uuid4().hex[:8]}", "type": "function", "function": function}]
        prompt = _TOKEN.findall(json.dumps([messages, tools], ensure_ascii=False))
        facts = {
            "finish_reason": "tool_calls" if calls else "stop",
            "input_tokens": len(prompt),
            "output_tokens": len(tokens),
        }
        if self.cache is not None:
            facts["cached_tokens"] = sum(takewhile(bool, map(eq, self.cache, prompt)))
            self.cache = prompt
        yield Chunk(calls=calls, facts=facts)


def _next_line(messages: list[Message]) -> str | Call:
    """Play the question's script from its start, up to the first line that is not yet said."""
    questions = (
        position
        for position, message in enumerate(messages)
        if message["role"] == "user" and not message["content"].startswith(NOTE_PREFIX)
    )
    asked_at = max(questions, default=1)
    script = script_for(messages[asked_at]["content"])
    line = next(script)
    try:
        for message in messages[asked_at:]:
            if message["role"] == "tool":
                line = script.send(json.loads(message["content"]))
            elif message["role"] == "assistant" and "tool_calls" not in message:
                line = next(script)
    except (StopIteration, LookupError):  # the run took a course that the script did not foresee
        return "My script does not cover this. Run the demo with --model for a real model."
    return line
