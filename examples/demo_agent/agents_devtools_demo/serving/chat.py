"""Talk to the assistant in the terminal."""

import asyncio
import sys
import threading

from agents_devtools_demo.agent import ShopAssistant
from agents_devtools_demo.serving.server import serving
from agents_devtools_demo.turn import AgentError, Audience, Conversation, Message

_GREETING = """
  Ask the shop's assistant, for example:
    Why did sales fall in the east? Write a report
    Recommend a tent for rain
    Refund order 1042

  /retry carries on after a failure, and /quit ends the chat.
  It also answers AG-UI at {url}/agui, and a WebSocket at {url}/ws.
"""


class _Terminal(Audience):
    async def on_text(self, piece: str) -> None:
        print(piece, end="", flush=True)

    async def on_restart(self) -> None:
        print("  (starting over)")

    async def on_message(self, message: Message) -> None:
        if message["role"] == "assistant" and message["content"]:
            print()
        for call in message.get("tool_calls", []):
            print("  · {name} {arguments}".format_map(call["function"]))


async def chat(agent: ShopAssistant) -> None:
    conversation, terminal, lines = Conversation("you", "terminal"), _Terminal(), _typed_lines()

    async def prompt(text: str) -> str:
        print(text, end="", flush=True)
        return await lines.get()

    async with serving(agent) as url:
        print(_GREETING.format(url=url), end="")
        while (line := await prompt("\n> ")) != "/quit":
            try:
                if line == "/retry":
                    turn = await agent.resume(conversation, terminal)
                elif line:
                    turn = await agent.ask(conversation, line, terminal)
                else:
                    continue
                while turn.answer is None:
                    if (reply := await prompt("  Approve? [y/N] ")) == "/quit":
                        return
                    turn = await agent.resume(conversation, terminal, reply.lower() in ("y", "yes"))
            except AgentError as error:
                print(f"  ! {error}")


def _typed_lines() -> asyncio.Queue[str]:
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str]()

    def read() -> None:
        # Unbuffered: Python cannot exit while a thread waits inside a buffered reader.
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:
            for typed in keyboard:
                line = typed.decode(errors="replace").strip()
                loop.call_soon_threadsafe(lines.put_nowait, line)
                if line == "/quit":
                    return
        loop.call_soon_threadsafe(lines.put_nowait, "/quit")

    threading.Thread(target=read, daemon=True).start()
    return lines
