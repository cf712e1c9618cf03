"""Stand-ins for providers with a prompt cache, whose replies go through the real translator.

Four characters are a token. `missed` is the right answer, from the provider's own books, and
`rates` what each such token cost over the cached price.
"""

import json
from itertools import count

from msgspec.json import encode

from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.call import WireCall
from agents_devtools_protocol.wire.endpoints import endpoint_of
from tests.histories import prose
from tests.support import T0, event

SYSTEM = "You run a warehouse.\n" + prose(24_000, "system")
_ids = count(1)


def tool(name):
    schema = {"type": "object", "properties": {"query": {"type": "string"}}}
    return {"name": name, "description": prose(600, name), "parameters": schema}


TOOLS = [tool(name) for name in ("search", "ship", "refund")]


def clock(number, turns):
    return {"system": f"The time is 10:0{number}:00.\n{SYSTEM}"}


class Provider:
    """A turn is a tuple: `user` and a text, `says` and a text, `asks` and an id, or `result`,
    an id and a text."""

    lifetime = 300

    def __init__(self, name="east", **ids):
        self.name, self.events, self.ids, self.now = name, [], ids, T0
        self.kept = {}  # when each prefix was last used
        self.cacheable = 0
        self.missed, self.span_ids, self.inputs, self.rates = [], [], [], []

    def call(self, turns, reply, system=SYSTEM, tools=TOOLS, model=None, wait=1, **more):
        model, self.now = model or self.models[0], self.now + wait * 1000
        prompt = [*self.in_order(system, list(map(json.dumps, tools))), *map(json.dumps, turns)]
        prefixes = [(model, "".join(prompt[:end])) for end in range(1, len(prompt) + 1)]
        alive = [p for p in prefixes if self.now - self.kept.get(p, 0) <= self.lifetime * 1000]
        tokens = len(prefixes[-1][1]) // 4
        cached = self.readable(len(alive[-1][1]) // 4 if alive else 0)
        self.kept |= dict.fromkeys(prefixes, self.now)
        self.missed.append(max(self.cacheable - cached, 0))
        self.cacheable = self.readable(tokens)
        self.inputs.append(tokens)
        self.rates.append(self.over_cached[self.models.index(model)] / 1e6)
        request = self.request(model, system, tools, turns) | more.pop("request", {})
        answer = self.reply(model, reply, tokens, cached) | more.pop("answer", {})
        self.exchange(model, request, answer, **more)
        return [*turns, reply]

    def exchange(self, model, request, answer, status=200, **ids):
        self.span_ids.append(span_id := f"call{next(_ids)}")

        def report(kind, payload, ms):
            payload = json.loads(encode(payload))
            self.events.append(event(kind, name=self.name) | {"timestamp": ms, "payload": payload})

        span = {"spanId": span_id, "runId": span_id} | self.ids | ids
        call = WireCall(endpoint_of("POST", self.url.format(model)), span, report, True, str)
        call.send(json.dumps(request).encode(), self.now)
        call.answer(Head(status, "application/json", ""))
        call.feed([(self.now + 400, json.dumps(answer).encode())])
        call.attempted(self.now + 500, True)
        call.end(self.now + 500, {})

    def loop(self, calls=5, change=lambda number, turns: {}, size=2_000):
        """`change` gives the arguments in which a call differs, and may edit the turns."""
        turns = [("user", "Restock the shelves. " + prose(400, "task"))]
        for number in range(calls):
            asked = f"call_{next(_ids):016}"
            turns = self.call(turns, ("asks", asked), **change(number, turns))
            turns.append(("result", asked, prose(size, asked)))
        return turns

    def in_order(self, system, tools):
        return [*tools, system]

    def readable(self, tokens):
        return tokens if tokens >= 1024 else 0


class Anthropic(Provider):
    url = "https://api.anthropic.com/v1/messages"
    models = ("claude-sonnet-4-6", "claude-opus-5")
    over_cached = (3.75 - 0.3, 6.25 - 0.5)
    marker = (("type", "ephemeral"),)

    def request(self, model, system, tools, turns):
        messages = [
            {
                "role": "assistant" if one[0] in ("says", "asks") else "user",
                "content": [self.block(one)],
            }
            for one in turns
        ]
        if self.marker:
            messages[-1]["content"][0]["cache_control"] = dict(self.marker)
        return {"model": model, "system": system, "tools": tools, "messages": messages}

    def block(self, turn):
        if turn[0] == "asks":
            return {
                "type": "tool_use",
                "id": turn[1],
                "name": "search",
                "input": {"query": turn[1]},
            }
        if turn[0] == "result":
            return {"type": "tool_result", "tool_use_id": turn[1], "content": turn[2]}
        return {"type": "text", "text": turn[1]}

    def reply(self, model, said, tokens, cached):
        cached, written = (cached, tokens - cached) if self.marker else (0, 0)
        usage = {
            "input_tokens": tokens - cached - written, "output_tokens": 9,
            "cache_read_input_tokens": cached, "cache_creation_input_tokens": written,
        }  # fmt: skip
        if "ttl" in (self.marker or {}):
            usage["cache_creation"] = {"ephemeral_1h_input_tokens": written}
        return {
            "model": model,
            "content": [self.block(said)],
            "stop_reason": "end_turn",
            "usage": usage,
        }


class OpenAI(Provider):
    url = "https://api.openai.com/v1/chat/completions"
    models = ("gpt-4o", "gpt-4.1")
    over_cached = (2.5 - 1.25, 2 - 0.5)

    def request(self, model, system, tools, turns):
        messages = [{"role": "system", "content": system}, *map(self.message, turns)]
        tools = [{"type": "function", "function": one} for one in tools]
        return {"model": model, "messages": messages, "tools": tools}

    def message(self, turn):
        if turn[0] == "asks":
            function = {"name": "search", "arguments": json.dumps({"query": turn[1]})}
            calls = [{"id": turn[1], "type": "function", "function": function}]
            return {"role": "assistant", "content": None, "tool_calls": calls}
        if turn[0] == "result":
            return {"role": "tool", "tool_call_id": turn[1], "content": turn[2]}
        return {"role": "user" if turn[0] == "user" else "assistant", "content": turn[1]}

    def reply(self, model, said, tokens, cached):
        usage = {"prompt_tokens": tokens, "completion_tokens": 9} | self.details(cached)
        choice = {"message": self.message(said), "finish_reason": "stop"}
        return {"model": model, "choices": [choice], "usage": usage}

    def details(self, cached):
        return {"prompt_tokens_details": {"cached_tokens": cached}}

    def readable(self, tokens):
        return super().readable(tokens // 128 * 128)


class Gemini(Provider):
    url = "https://generativelanguage.googleapis.com/v1beta/models/{}:generateContent"
    models = ("gemini-2.5-flash", "gemini-3.5-flash")
    over_cached = (0.3 - 0.03, 1.5 - 0.15)

    def request(self, model, system, tools, turns):
        return {
            "systemInstruction": {"parts": [{"text": system}]},
            "tools": [{"functionDeclarations": tools}] if tools else [],
            "contents": list(map(self.content, turns)),
        }

    def content(self, turn):
        part = {"text": turn[1]}
        if turn[0] == "asks":
            part = {"functionCall": {"name": "search", "args": {"query": turn[1]}}}
        elif turn[0] == "result":
            part = {"functionResponse": {"name": "search", "response": {"output": turn[2]}}}
        return {"role": "model" if turn[0] in ("says", "asks") else "user", "parts": [part]}

    def reply(self, model, said, tokens, cached):
        usage = {"promptTokenCount": tokens, "candidatesTokenCount": 9}
        usage |= {"cachedContentTokenCount": cached} if cached else {}
        candidate = {"content": self.content(said), "finishReason": "STOP"}
        return {"modelVersion": model, "candidates": [candidate], "usageMetadata": usage}

    def in_order(self, system, tools):
        return [system, *tools]
