"""Show one pause in the page, and take its commands. `web/pauses.py` is the collector's side.

The collector may be another process. A pause lasts as long as its WebSocket to it.
"""

import asyncio
import json
import time
from contextlib import suppress
from typing import Annotated, Any, Literal

import aiohttp
import msgspec

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.replay.breakpoints.edits import Edit
from agents_devtools_collector.replay.breakpoints.holds import Connection
from agents_devtools_protocol import limits
from agents_devtools_protocol.hold import Order
from agents_devtools_protocol.values import Object

# The last three are at a model call, for a tool that cannot be held itself: its reply `asks` for
# the tool, or its request has the result of one that ran `unseen` or `failed`.
Reason = Literal["named", "step", "error", "asks", "unseen", "failed"]


class TypedCall(msgspec.Struct):
    name: str
    arguments: str  # JSON


class Command(msgspec.Struct, forbid_unknown_fields=True):
    """`finish` continues, and pauses nowhere else."""

    do: Literal["edit", "try", "continue", "step", "finish"]
    draft: str | None = None  # the whole request, or all the arguments, as JSON
    times: Annotated[int, msgspec.Meta(ge=1, le=limits.TRIES_AT_ONCE)] = 1
    give: str = ""  # what the program gets: one of the pause's `choices`, or the id of a reply
    keep: bool = True  # whether the conversation's later calls get the edit too
    text: str = ""  # of a typed reply or error; a typed result is JSON
    calls: list[TypedCall] = []


class PageGone(Exception):
    """Nobody can end the pause."""


class Pause:
    """The page gets `about` once, and `state()` after each change."""

    def __init__(self, original: Object | None, about: Object) -> None:
        """`original` is None if there is nothing that could be edited."""
        self.original, self.about = original, about
        self.edit: Edit | None = None
        self.changed = asyncio.Event()
        self.ending: asyncio.Future[Command | None] = asyncio.Future()
        self.paused_ms: int | None = None

    def state(self) -> Object:
        edit = self.edit
        return {"draft": edit and edit.text, "diff": edit and edit.diff}

    def again(self, about: Object) -> None:
        """Make it ready to be shown for another reason."""
        self.about |= about
        self.ending = asyncio.Future()

    def check(self, command: Command, edit: Edit | None) -> None:
        """Raises InputError if it cannot be obeyed."""

    def obey(self, command: Command) -> None:
        if self.ending.done():
            return
        edit = None if self.original is None else Edit.of(self.original, command.draft)
        self.check(command, edit)
        self.edit = edit
        if command.do not in ("edit", "try"):
            self.ending.set_result(command)

    async def shown(self, conn: Connection, url: str, token: str) -> Command | None:
        """Raises PageGone."""
        hello, began = conn.hello, time.monotonic()
        conn.order(Order(pause=True))
        self.about |= {
            "original": None if self.original is None else json.dumps(self.original),
            "canEdit": hello.can_edit and self.original is not None,
            "blocksLoop": hello.blocks_loop,
            "spanId": hello.span_id,
            "runId": hello.run_id,
            "location": hello.location,
        }
        with suppress(aiohttp.ClientError, OSError):
            async with (
                aiohttp.ClientSession() as session,
                session.ws_connect(
                    f"{url}/api/pauses", params={"token": token}, max_msg_size=0
                ) as socket,
            ):
                await socket.send_json({"about": self.about, "state": self.state()})
                parts: list[asyncio.Future[Any]] = [
                    asyncio.create_task(one(socket)) for one in (self._tell, self._listen)
                ]
                try:
                    await asyncio.wait([*parts, self.ending], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    for part in parts:
                        part.cancel()
        self.paused_ms = (self.paused_ms or 0) + round((time.monotonic() - began) * 1000)
        if not self.ending.done():
            raise PageGone
        return self.ending.result()

    async def _tell(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        with suppress(ConnectionError):
            while await self.changed.wait():
                self.changed.clear()
                await socket.send_json({"state": self.state()})

    async def _listen(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        with suppress(ConnectionError):
            async for message in socket:
                problem = ""
                try:
                    self.obey(msgspec.convert(message.json(), Command))
                except (InputError, ValueError, msgspec.ValidationError) as error:
                    problem = str(error)
                await socket.send_json({"state": self.state(), "problem": problem})
