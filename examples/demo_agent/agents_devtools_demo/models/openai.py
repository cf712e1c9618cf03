"""Any endpoint that streams OpenAI's Chat Completions."""

import json
import os
from collections.abc import AsyncGenerator
from typing import Any

import aiohttp

from agents_devtools_demo.models.calling import Chunk, StreamBroke
from agents_devtools_demo.turn import AgentError, Message, ToolCall


class OpenAIModel:
    patience = 60.0

    def __init__(self) -> None:
        base_url = os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
        self._url = f"{base_url.rstrip('/')}/chat/completions"
        self._key = os.environ.get("OPENAI_API_KEY", "")
        self.labels: dict[str, Any] = {"model": os.environ["OPENAI_MODEL"]}

    async def stream(
        self, messages: list[Message], tools: list[dict[str, Any]]
    ) -> AsyncGenerator[Chunk, None]:
        request = {
            "model": self.labels["model"],
            "messages": messages,
            "stream": True,
            "stream_options": {"include_usage": True},
        } | ({"tools": tools} if tools else {})
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        calls: dict[int, ToolCall] = {}
        is_finished = False
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session,
                session.post(self._url, json=request, headers=headers) as response,
            ):
                if response.status != 200:
                    raise self._refusal(
                        f"{response.status} {await response.text(errors='replace')}"
                    )
                async for line in response.content:
                    field, _, data = line.strip().partition(b":")
                    if field == b"data" and data.strip() != b"[DONE]" and line.endswith(b"\n"):
                        chunk = self._read(json.loads(data), calls)
                        is_finished |= "finish_reason" in chunk.facts
                        yield chunk
        except (aiohttp.ClientPayloadError, aiohttp.ServerDisconnectedError):
            pass  # judged below, like a stream that was closed politely but early
        except (aiohttp.ClientError, ValueError) as error:
            raise self._refusal(f"{type(error).__name__}: {error}") from None
        if not is_finished:
            raise StreamBroke("The model's stream was cut off.")
        yield Chunk(calls=list(calls.values()))

    def _read(self, event: dict[str, Any], calls: dict[int, ToolCall]) -> Chunk:
        """Some servers add raw `reasoning_content`, which is left out of the trace on purpose."""
        if event.get("error"):
            raise self._refusal(json.dumps(event["error"]))
        choice = (event.get("choices") or [{}])[0]
        delta, usage = choice.get("delta") or {}, event.get("usage") or {}
        for piece in delta.get("tool_calls") or []:
            empty = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
            call = calls.setdefault(piece.get("index", len(calls)), empty)
            call["id"] = piece.get("id") or call["id"]
            for part in ("name", "arguments"):
                call["function"][part] += (piece.get("function") or {}).get(part) or ""
        facts = {
            "finish_reason": choice.get("finish_reason"),
            "input_tokens": usage.get("prompt_tokens"),
            "output_tokens": usage.get("completion_tokens"),
            "cached_tokens": (usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
        }
        reported = {name: value for name, value in facts.items() if value is not None}
        return Chunk(text=delta.get("content") or "", facts=reported)

    def _refusal(self, detail: str) -> AgentError:
        if self._key:  # some servers repeat the key that they refuse
            detail = detail.replace(self._key, "[key]")
        return AgentError(f"The model's endpoint failed: {detail[:300]}")
