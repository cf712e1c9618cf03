"""Tell a run as AG-UI events."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from uuid import uuid4

from agents_devtools_demo.turn import AgentError, Audience, Message, Turn

Event = dict[str, Any]
Work = Callable[[Audience], Awaitable[Turn]]


class AgUiRun(Audience):
    def __init__(self, send: Callable[[Event], Awaitable[None]], thread: str, run: str) -> None:
        self._send = send
        self._ids = {"threadId": thread, "runId": run}
        self._open_message: str | None = None

    async def tell(self, work: Work) -> None:
        await self._emit("RUN_STARTED", **self._ids)
        try:
            turn = await work(self)
        except AgentError as error:
            await self._end("RUN_ERROR", message=str(error))
        except asyncio.CancelledError:
            await self._end("RUN_FINISHED", **self._ids, outcome={"type": "cancelled"})
            raise
        else:
            await self._end("RUN_FINISHED", **self._ids, result=turn.answer, outcome=_outcome(turn))

    async def on_text(self, piece: str) -> None:
        if self._open_message is None:
            self._open_message = uuid4().hex
            await self._emit("TEXT_MESSAGE_START", messageId=self._open_message, role="assistant")
        await self._emit("TEXT_MESSAGE_CONTENT", messageId=self._open_message, delta=piece)

    async def on_restart(self) -> None:
        await self._close_message()

    async def on_message(self, message: Message) -> None:
        await self._close_message()
        for call in message.get("tool_calls", []):
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            await self._emit("TOOL_CALL_START", toolCallId=call["id"], toolCallName=name)
            await self._emit("TOOL_CALL_ARGS", toolCallId=call["id"], delta=arguments)
            await self._emit("TOOL_CALL_END", toolCallId=call["id"])
        if message["role"] == "tool":
            result = {"toolCallId": message["tool_call_id"], "content": message["content"]}
            await self._emit("TOOL_CALL_RESULT", messageId=uuid4().hex, **result)

    async def _end(self, type: str, **fields: object) -> None:
        await self._close_message()
        await self._emit(type, **fields)

    async def _close_message(self) -> None:
        message, self._open_message = self._open_message, None
        if message:
            await self._emit("TEXT_MESSAGE_END", messageId=message)

    async def _emit(self, type: str, **fields: object) -> None:
        known = {name: value for name, value in fields.items() if value is not None}
        with suppress(ConnectionError):  # a client that has left is no failure of the run
            await self._send({"type": type, "timestamp": round(time.time() * 1000)} | known)


def _outcome(turn: Turn) -> Event:
    if turn.answer is not None:
        return {"type": "success"}
    call = turn.pending_calls[0]
    question = "Approve {name}({arguments})?".format_map(call["function"])
    ask = {"id": call["id"], "reason": "tool_call", "toolCallId": call["id"], "message": question}
    return {"type": "interrupt", "interrupts": [ask]}
