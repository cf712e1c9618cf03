"""A shop's assistant. Only its language model is scripted."""

import asyncio
from collections.abc import AsyncIterator, Callable

from aiohttp import web

from agents_devtools import devtools

STALL_SECONDS = 0.8
MAX_ATTEMPTS = 3
ORDERS = {"1042": "left the warehouse this morning"}


class ScriptedModel:
    """Streams a reply at a human pace. Its first stream hangs half-way."""

    def __init__(self) -> None:
        self.calls = 0

    async def stream(self, reply: str) -> AsyncIterator[str]:
        self.calls += 1
        for position, word in enumerate(reply.split()):
            if self.calls == 1 and position == 3:
                await asyncio.Event().wait()
            await asyncio.sleep(0.06)
            yield f"{word} "


class ShopAssistant:
    observability = devtools(capture_state=True)

    def __init__(self, name: str) -> None:
        self.name = name
        self.state = {"answered": 0}
        self.model = ScriptedModel()

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        with self.observability.connection() as connection:
            async for message in socket:
                await socket.send_str(await self.answer(message.data))
            connection.close(socket.close_code)
        return socket

    @observability.trace(kind="agent")
    async def answer(self, question: str) -> str:
        order = "".join(filter(str.isdigit, question))
        try:
            reply = f"Your order {order} {self.look_up_order(order)}."
        except KeyError:
            reply = f"Sorry, I cannot find order {order}."
        try:
            answer = await self.ask_model(reply)
        except TimeoutError:
            answer = await self.recover(reply)
        self.state["answered"] += 1
        self.observability.emit("state:update")
        return answer

    @observability.trace(kind="tool")
    def look_up_order(self, order: str) -> str:
        return ORDERS[order]

    async def ask_model(self, reply: str) -> str:
        with self.observability.span("chat", kind="llm", model="scripted") as span:
            words, text = self.model.stream(reply), ""
            try:
                while word := await asyncio.wait_for(anext(words, ""), STALL_SECONDS):
                    span.delta(word)
                    text += word
            except TimeoutError:
                span.set(status="interrupted", error=f"No token for {STALL_SECONDS} s")
                raise
            return text

    async def recover(self, reply: str) -> str:
        with self.observability.recovery("The stream stalled", max_attempts=MAX_ATTEMPTS) as chain:
            for _ in range(MAX_ATTEMPTS):
                chain.attempt()
                try:
                    return await self.ask_model(reply)
                except TimeoutError:
                    continue
            raise TimeoutError("The model keeps stalling")

    async def repeat(self, job: Callable[[], object], every: float, times: int) -> None:
        schedule = self.observability.schedule(job.__name__, every=every)
        for _ in range(times):
            await asyncio.sleep(every)
            try:
                with schedule.run():
                    job()
            except LookupError:
                continue

    def count_orders(self) -> int:
        return len(ORDERS)

    def remind_customer(self) -> str:
        return self.look_up_order("7")
