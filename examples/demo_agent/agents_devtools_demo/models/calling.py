"""Call a language model under a watchdog, and try again when its stream breaks off."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, Protocol

from msgspec import Struct

from agents_devtools import Hook
from agents_devtools_demo.turn import AgentError, Audience, Message, ToolCall

MAX_ATTEMPTS = 3


class StreamBroke(AgentError):
    """The model fell silent or was cut off. Asking again may help."""


class Chunk(Struct):
    text: str = ""
    reasoning: str = ""  # a summary, never a raw chain of thought
    calls: list[ToolCall] = []
    facts: dict[str, Any] = {}  # for the span: `finish_reason`, `input_tokens` and the like


class Model(Protocol):
    labels: dict[str, Any]  # for the span: `model`, `provider` and the like
    patience: float  # how many seconds of silence are a stall

    def stream(
        self, messages: list[Message], tools: list[dict[str, Any]]
    ) -> AsyncGenerator[Chunk, None]: ...


async def ask_model(
    model: Model,
    messages: list[Message],
    tools: list[dict[str, Any]],
    observability: Hook,
    audience: Audience,
) -> Message:
    """The assistant's next message. Raises AgentError."""
    try:
        return await _call(model, messages, tools, observability, audience)
    except StreamBroke as error:
        broke = error
    with observability.recovery(broke, max_attempts=MAX_ATTEMPTS) as recovery:
        for _ in range(MAX_ATTEMPTS):
            await audience.on_restart()
            recovery.attempt(broke)
            try:
                return await _call(model, messages, tools, observability, audience)
            except StreamBroke as error:
                broke = error
        raise broke


async def _call(
    model: Model,
    messages: list[Message],
    tools: list[dict[str, Any]],
    observability: Hook,
    audience: Audience,
) -> Message:
    reply: Message = {"role": "assistant", "content": ""}
    reasoning = ""
    with observability.span("chat", "llm", messages, **model.labels) as span:
        try:
            async with aclosing(model.stream(messages, tools)) as stream:
                while chunk := await _next_chunk(stream, model.patience):
                    span.set(**chunk.facts)
                    if chunk.reasoning:
                        reasoning += chunk.reasoning
                        span.delta(chunk.reasoning, reasoning=True)
                    if chunk.text:
                        reply["content"] += chunk.text
                        span.delta(chunk.text)
                        await audience.on_text(chunk.text)
                    if chunk.calls:
                        reply["tool_calls"] = chunk.calls
        except StreamBroke:
            span.set(status="interrupted")
            raise
        span.set(output=reply | {"reasoning": reasoning} if reasoning else reply)
    return reply


async def _next_chunk(stream: AsyncGenerator[Chunk, None], patience: float) -> Chunk | None:
    try:
        async with asyncio.timeout(patience):
            return await anext(stream, None)
    except TimeoutError:
        raise StreamBroke(f"The model sent nothing for {patience:g} s.") from None
