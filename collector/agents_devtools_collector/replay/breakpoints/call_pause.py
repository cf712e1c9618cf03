"""A held model call: the requests that its program is told to send, and their replies."""

import asyncio
import json
import time
from collections import deque
from contextlib import suppress

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.replay.answers import Answer
from agents_devtools_collector.replay.breakpoints.edits import Edit
from agents_devtools_collector.replay.breakpoints.holds import Connection
from agents_devtools_collector.replay.breakpoints.pause import Command, Pause
from agents_devtools_collector.replay.breakpoints.replies import Reply, answer_in
from agents_devtools_collector.replay.typed_replies import typed_reply
from agents_devtools_collector.replay.verdict import RerunCall
from agents_devtools_protocol import limits
from agents_devtools_protocol.hold import Order
from agents_devtools_protocol.values import Object, as_text, known
from agents_devtools_protocol.wire.endpoints import members_of
from agents_devtools_protocol.wire.history import history_name

# The program's SDK reads the reply as these say.
_FIXED = ("stream", "background")


class CallPause(Pause):
    def __init__(
        self, call: RerunCall, url: str, body: bytes, conn: Connection, about: Object
    ) -> None:
        self._call, self._url, self._body, self._conn = call, url, body, conn
        self.replies: dict[str, Reply] = {}
        self._queue: deque[Reply] = deque()
        self._sending: asyncio.Task[None] | None = None
        self._sends = self._numbered = self.tries = 0
        original = None
        if members := members_of(body):
            with suppress(ValueError, RecursionError):
                original = {name: json.loads(bytes(one)) for name, one in members.items()}
        model = as_text((original or {}).get("model")) or call.endpoint.model
        own = {
            "kind": "call",
            "name": model or call.api,
            "number": call.place,
            "url": call.endpoint.url,
            "api": call.api,
            "history": history_name(call.api),
            "isModelInUrl": bool(call.endpoint.model),
        }
        super().__init__(original, own | about)

    def state(self) -> Object:
        choices = ["send", "typed"] if self.original is not None else ["send"]
        replies = [one.shown() for one in self.replies.values() if one.id != "typed"]
        return super().state() | {"choices": choices, "replies": replies}

    def add(self, name: str, answer: Answer, error: str | None = None) -> Reply:
        """Offer a reply that needs no request: a recorded, refused or typed one."""
        reply = self.replies[name] = Reply(name)
        reply.read(self._call.endpoint, self._body, answer, error)
        return reply

    def check(self, command: Command, edit: Edit | None) -> None:
        if edit and not self.about["canEdit"]:
            raise InputError("The request is signed, so the provider would refuse an edited one.")
        for name in _FIXED:
            if edit and bool(edit.old.get(name)) != bool(edit.new.get(name)):
                raise InputError(f"`{name}` must stay, or the program could not read the reply.")
        if command.do == "try":
            if self.original is None:
                raise InputError("The request's body cannot be read, so it can be sent only once.")
            if self._numbered + command.times > limits.TRIES:
                raise InputError(f"A pause has at most {limits.TRIES} tries.")
        elif command.do == "edit" or command.give == "send":
            pass
        elif command.give == "typed":
            self.add("typed", self._typed(command))
        elif (reply := self.replies.get(command.give)) is None or reply.answer is None:
            raise InputError("That reply has not come.")
        elif reply.fields.get("isOnlyShown"):
            raise InputError("This call has gone live, so it cannot get its recorded reply.")

    def obey(self, command: Command) -> None:
        super().obey(command)
        if command.do == "try":
            self._queue += [self._new_try(self.edit) for _ in range(command.times)]
            if self._sending is None or self._sending.done():
                self._sending = asyncio.create_task(self._send_queued())

    async def stop_trying(self) -> None:
        """Drop the queued tries. The one under way has to end, since the program cannot abort."""
        self._queue.clear()
        if self._sending:
            await self._sending

    def close(self) -> None:
        if self._sending:
            self._sending.cancel()

    async def send(self, edit: Edit | None) -> Reply:
        """Have the program send the edit as a try or, with no edit, its own request."""
        reply = self._new_try(edit) if edit else self.replies.setdefault("own", Reply("own"))
        await self._send(reply)
        return reply

    def _new_try(self, edit: Edit | None) -> Reply:
        self._numbered += 1
        return self.replies.setdefault(name := str(self._numbered), Reply(name, edit))

    async def _send_queued(self) -> None:
        while self._queue:
            await self._send(self._queue.popleft())

    async def _send(self, reply: Reply) -> None:
        edit, began = reply.edit, time.monotonic()
        body = edit.text.encode() if edit else self._body
        span = known({"name": f"try {reply.id}", "edit": edit and edit.diff})
        self._conn.order(Order(send=body, span=None if reply.id == "own" else span))
        self.tries += reply.id != "own"
        reply.fields = {"status": "running"}
        self.changed.set()
        sent = await self._conn.sent.get()
        reply.read(self._call.endpoint, body, answer_in(sent), sent.error)
        reply.fields["durationMs"] = (time.monotonic() - began) * 1000
        reply.send = self._sends if sent.error else None
        self._sends += 1
        self.changed.set()

    def _typed(self, command: Command) -> Answer:
        calls = []
        for one in command.calls:
            try:
                arguments = json.loads(one.arguments or "{}")
            except ValueError:
                arguments = None
            if not one.name or not isinstance(arguments, dict):
                raise InputError("A tool call needs a name, and a JSON object for its arguments.")
            calls.append((one.name, arguments))
        if not (command.text or calls):
            raise InputError("Type a text or add a tool call.")
        return typed_reply(self._call.api, self._url, self.original or {}, command.text, calls)
