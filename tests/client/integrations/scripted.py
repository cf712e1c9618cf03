"""A language model that follows a script, behind OpenAI's, Anthropic's and Gemini's HTTP APIs.

The user's prompt chooses the script, and the number of tool results so far chooses the step.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

KEY = "made-up-key-4f9a1c77e2"
MODEL = "scripted-1"
ANSWER = "Rain in Paris ☔, so take an umbrella."
ADVICE = "Take one."
REFUSE = object()

SCRIPTS = {
    "Weather in Paris?": [
        ("get_weather", {"city": "Pariss"}),
        ("get_weather", {"city": "Paris"}),
        ("ask_expert", {"input": "Umbrella?"}),
        ANSWER,
    ],
    "Umbrella?": [ADVICE],
    "Weather in Lyon?": [("get_weather", {"city": "Lyon"}), REFUSE],
    "Weather in Nice?": [("get_weather", {"city": "Nice"}), ANSWER],
    "Send it": [("send_email", {"to": "team"}), "Sent."],
    "Hand over": [("transfer_to_expert", {}), ADVICE],
    "Refuse": [REFUSE],
}


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.served = []  # [input, output, cached] tokens of each reply that told them
        self.canned = []  # (status, headers, chunks) to send in place of the script
        self.release = threading.Event()
        self.numbers = count(1)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reply(self, value, status=200, **headers):
        """Have the next request answered with this JSON, or with a list as server-sent events."""
        is_stream = isinstance(value, list)
        kind = "text/event-stream" if is_stream else "application/json"
        chunks = list(map(_frame, value)) if is_stream else [json.dumps(value).encode()]
        self.canned.append(
            (status, {"Content-Type": kind, "Retry-After-Ms": "1"} | headers, chunks)
        )

    def handle_error(self, request, address):
        pass  # a client that leaves mid-stream


def _step(body):
    history = body.get("messages") or body.get("contents") or body["input"]
    told = json.dumps(history)
    prompt = next((one for one in SCRIPTS if one in told), None)
    if prompt is None:
        return ANSWER
    markers = ('"role": "tool"', '"function_call_output"', '"tool_result"', '"functionResponse"')
    return SCRIPTS[prompt][sum(told.count(marker) for marker in markers)]


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _chat(step, number, tokens):
    """The whole reply, and the same as events. The first two events hold half of the text."""
    head = {"id": f"chat{number}", "created": 1, "model": MODEL}
    usage = tokens and {
        "prompt_tokens": tokens[0],
        "completion_tokens": tokens[1],
        "total_tokens": tokens[0] + tokens[1],
        "prompt_tokens_details": {"cached_tokens": tokens[2]},
    }
    if isinstance(step, str):
        message, reason = {"content": step}, "stop"
        deltas = [{"content": half} for half in _halves(step)]
    else:
        arguments = json.dumps(step[1])
        call = {"id": f"call{number}", "type": "function"}
        message = {"tool_calls": [call | {"function": {"name": step[0], "arguments": arguments}}]}
        first, second = _halves(arguments)
        calls = [call | {"function": {"name": step[0], "arguments": first}}]
        calls.append({"function": {"arguments": second}})
        deltas, reason = [{"tool_calls": [one | {"index": 0}]} for one in calls], "tool_calls"
    choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant"} | message}
    choices = [{"index": 0, "delta": delta} for delta in [{"role": "assistant"}, *deltas]]
    choices.append({"index": 0, "delta": {}, "finish_reason": reason})
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [one]} for one in choices]
    events += [chunk | {"choices": [], "usage": usage}] if usage else []
    whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return whole, [*events, "[DONE]"]


def _responses(step, number, tokens):
    item = {"id": f"item{number}", "status": "completed"}
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0, "logprobs": []}
    if isinstance(step, str):
        part = {"type": "output_text", "text": step, "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [part]}
        kind, halves = "response.output_text.delta", _halves(step)
    else:
        item |= {"type": "function_call", "call_id": f"call{number}", "name": step[0]}
        item["arguments"] = json.dumps(step[1])
        kind, halves = "response.function_call_arguments.delta", _halves(item["arguments"])
    whole = {"id": f"resp{number}", "object": "response", "created_at": 1, "model": MODEL}
    whole |= {"status": "completed", "output": [item], "tools": [], "tool_choice": "auto"}
    whole["parallel_tool_calls"] = True
    whole["usage"] = tokens and {
        "input_tokens": tokens[0],
        "output_tokens": tokens[1],
        "total_tokens": tokens[0] + tokens[1],
        "input_tokens_details": {"cached_tokens": tokens[2], "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    begun = whole | {"status": "in_progress", "output": [], "usage": None}
    events = [
        {"type": "response.created", "response": begun},
        *(place | {"type": kind, "delta": half} for half in halves),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def _anthropic(step, number, tokens):
    if isinstance(step, str):
        block, empty, reason = {"type": "text", "text": step}, {"text": ""}, "end_turn"
        deltas = [{"type": "text_delta", "text": half} for half in _halves(step)]
    else:
        block = {"type": "tool_use", "id": f"call{number}", "name": step[0], "input": step[1]}
        halves, empty, reason = _halves(json.dumps(step[1])), {"input": {}}, "tool_use"
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves]
    usage = {"cache_read_input_tokens": tokens[2], "cache_creation_input_tokens": 10}
    usage |= {"input_tokens": tokens[0] - tokens[2] - 10, "output_tokens": tokens[1]}
    whole = {"id": f"msg{number}", "type": "message", "role": "assistant", "model": MODEL}
    whole |= {"content": [block], "stop_reason": reason, "usage": usage}
    begun = whole | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    ending = {"delta": {"stop_reason": reason}, "usage": {"output_tokens": tokens[1]}}
    return whole, [
        {"type": "message_start", "message": begun},
        {"type": "content_block_start", "index": 0, "content_block": block | empty},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta"} | ending,
        {"type": "message_stop"},
    ]


def _gemini(step, number, tokens):
    def reply(part, **more):
        candidate = {"content": {"role": "model", "parts": [part]}} | more
        return {"candidates": [candidate], "modelVersion": MODEL, "responseId": f"gem{number}"}

    names = ("promptTokenCount", "candidatesTokenCount", "cachedContentTokenCount")
    usage = {"usageMetadata": dict(zip(names, tokens, strict=True))}
    if not isinstance(step, str):
        whole = reply({"functionCall": {"name": step[0], "args": step[1]}}, finishReason="STOP")
        return whole | usage, [whole | usage]
    first, second = _halves(step)
    events = [reply({"text": first}), reply({"text": second}, finishReason="STOP") | usage]
    return reply({"text": step}, finishReason="STOP") | usage, events


def _embeddings(texts):
    """Texts are near each other if they name the same city."""
    vectors = [[float("Paris" in text), float("Rome" in text), 0.1] for text in texts]
    data = [{"object": "embedding", "index": n, "embedding": one} for n, one in enumerate(vectors)]
    usage = {"prompt_tokens": 7, "total_tokens": 7}
    return {"object": "list", "model": "scripted-embedding", "data": data, "usage": usage}


def _frame(event):
    if event == "[DONE]":
        return b"data: [DONE]\n\n"
    name = f"event: {event['type']}\r\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\r\n\r\n".encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.server.canned:
            self._send_canned(*self.server.canned.pop(0))
            return
        body = json.loads(content)
        if self.path.endswith("/embeddings"):
            self._send_json(200, _embeddings(body["input"]))
            return
        told, step, number = json.dumps(body), _step(body), next(self.server.numbers)
        if step is REFUSE:
            self._send_json(401, {"error": {"type": "refused", "message": f"No such key {KEY}"}})
            return
        if "Busy" in told and self.headers["x-stainless-retry-count"] == "0":
            self._send_json(429, {"error": {"message": "busy"}})
            return
        if "Hang" in told:
            self.server.release.wait()
        ending = self.path.partition("?")[0].rpartition("/")[2]
        apis = {"completions": _chat, "responses": _responses, "messages": _anthropic}
        api = _gemini if ending.endswith("enerateContent") else apis[ending]
        is_unasked = api is _chat and body.get("stream") and "include_usage" not in told
        tokens = None if is_unasked else [100 + number, 20 + number, 30 + number]
        self.server.served += [tokens] if tokens else []
        whole, events = api(step, number, tokens)
        if body.get("stream") or ":stream" in ending:
            self._send_events(events, told, 3 if api is _anthropic else 2)
        else:
            self._send_json(200, whole)

    do_GET = do_POST

    def _send_canned(self, status, headers, chunks):
        self.send_response(status)
        for name, value in (headers | {"Transfer-Encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"".join(b"%x\r\n%b\r\n" % (len(one), one) for one in [*chunks, b""]))

    def _send_json(self, status, value):
        content = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(content)

    def _send_events(self, events, told, half):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self._send_chunks(events[:half])
        if "Pause" in told:
            self.server.release.wait()
        if "Drop" in told:
            self.close_connection = True
            return
        if "Overload" in told:
            self._send_chunks([{"type": "error", "error": {"message": "overloaded"}}])
        elif "Cut" not in told:
            self._send_chunks(events[half:])
        self.close_connection = "Break" in told  # after the last event
        self.wfile.write(b"" if self.close_connection else b"0\r\n\r\n")

    def _send_chunks(self, events):
        content = b"".join(map(_frame, events))
        for start in range(0, len(content), 37):  # across lines and characters
            chunk = content[start : start + 37]
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def log_message(self, *arguments):
        pass
