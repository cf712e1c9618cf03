"""Model calls as the wire reports them, for a loop that a test plays by hand."""

import copy
from itertools import count

from tests.support import T0, event

_clock, _ids = count(10, 10), count(1)


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def asks(*names, ids=None, **arguments):
    ids = ids or [f"call_{next(_ids):016}" for _ in names]
    calls = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for id, name in zip(ids, names, strict=True)
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(asked, text, place=0):
    return {"role": "tool", "tool_call_id": asked["tool_calls"][place]["id"], "content": text}


class Thread:
    """One thread of a process. With `follows=None` it is a caller of the tap."""

    def __init__(self, events, follows="", sender="p"):
        self.events, self.follows, self.sender = events, follows, sender

    def tell(self, type, **payload):
        told = event(type) | {"timestamp": T0 + next(_clock), "payload": copy.deepcopy(payload)}
        self.events.append({"channel": "agents:span", "sender": self.sender, "event": told})

    def begin(self, messages, request=None, api="chat", **ids):
        span_id = f"s{next(_ids)}"
        ids = {"spanId": span_id, "runId": span_id, "name": "m", "kind": "llm"} | ids
        if self.follows is not None:
            ids["follows"], self.follows = self.follows, span_id
        history = {"input" if api == "responses" else "messages": messages}
        self.tell("span:start", **ids, api=api, request=history | (request or {}))
        return ids

    def call(self, messages, reply, request=None, api="chat", ending=None, **ids):
        ids = self.begin(messages, request, api, **ids)
        self.tell("span:end", **ids | {"status": "ok", "output": reply} | (ending or {}))
        return [*messages, reply]

    def fail(self, **ending):
        """The work that made its last call has failed."""
        self.tell("devtools:work:ended", follows=self.follows, status="error", **ending)

    def end(self, **ending):
        self.tell("devtools:client:ended", sender=self.sender, **ending)
