"""Serve the assistant on a WebSocket, and play two customers."""

import asyncio
import socket

import aiohttp
from aiohttp import web

from agents_devtools_demo.agent import ShopAssistant


async def customer(url: str, question: str, *, hangs_up: bool) -> None:
    async with aiohttp.ClientSession() as session:
        chat = await session.ws_connect(url)
        await chat.send_str(question)
        print(f"  > {question}\n  < {await chat.receive_str()}")
        if hangs_up:
            await chat.close()


async def main() -> None:
    assistant = ShopAssistant("east")
    app = web.Application()
    app.router.add_get("/", assistant.serve)
    runner = web.AppRunner(app)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0))
    await web.SockSite(runner, listener).start()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    async with asyncio.TaskGroup() as timers:
        timers.create_task(assistant.repeat(assistant.count_orders, every=0.5, times=6))
        timers.create_task(assistant.repeat(assistant.remind_customer, every=1.5, times=1))
        await customer(url, "Where is order 1042?", hangs_up=True)
        await customer(url, "And order 7?", hangs_up=False)
    await runner.cleanup()


try:
    asyncio.run(main())
except KeyboardInterrupt:
    pass
