"""Write a reply that the user has typed, in the form in which its provider would send it."""

import random
import re
import time
from base64 import b64encode
from collections.abc import Sequence
from json import dumps
from string import ascii_letters, digits
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.replay.answers import Answer
from agents_devtools_collector.sources.replies import chunks_of
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text, known
from agents_devtools_protocol.wire.endpoints import Endpoint

# Gemini 3 refuses a history whose first call is unsigned. Google documents this stand-in.
_UNSIGNED = "skip_thought_signature_validator"
_SIGNATURE = b64encode(_UNSIGNED.encode()).decode()
_IS_MISTRAL = re.compile(r"(?i)[sx]tral(?!ia)").search  # Codestral and Pixtral, not Australia
_NO_TOKENS = {"input_tokens": 0, "output_tokens": 0}
_METRICS = ("inputTokenCount", "outputTokenCount", "invocationLatency", "firstByteLatency")
_Forms = tuple[Object, list[Object]]  # a whole reply, and the same reply as a stream's events


class _Typed(NamedTuple):
    url: str  # with no query
    model: str
    request: Object
    text: str
    calls: Sequence[tuple[str, Object]]


def typed_reply(
    api: str, url: str, request: Object, text: str, calls: Sequence[tuple[str, Object]]
) -> Answer:
    """`calls` are tool calls, as name and arguments. The usage is zero, as nothing is billed."""
    at = Endpoint.at(url, [])
    if api not in _WRITERS or at.url.endswith("/compact") or url.startswith("ws"):
        raise InputError("A reply to this kind of request cannot be typed.")
    model = as_text(request.get("model") or at.model)
    whole, events = _WRITERS[api](_Typed(at.url, model, request, text, calls))
    if at.url.endswith("/invoke-with-response-stream"):
        events[-1]["amazon-bedrock-invocationMetrics"] = dict.fromkeys(_METRICS, 0)
        return _stream("eventstream", events, ["chunk"] * len(events))
    if at.url.endswith("/converse-stream"):
        return _stream("eventstream", events, [next(iter(one)) for one in events])
    if at.url.endswith(":streamGenerateContent"):
        return _stream("sse", events) if "alt=sse" in urlsplit(url).query else _plain(events)
    if not known(request).get("stream", api == "ollama" or at.url.endswith(":streamRawPredict")):
        return _plain(whole)
    names = [one.get("type") or one.get("event_type", "") for one in events]
    if api in ("chat", "interactions"):
        return _stream("sse", [*events, "[DONE]"], [*names, "" if api == "chat" else "done"])
    return _stream("lines" if api == "ollama" else "sse", events, names)


def _plain(body: Any) -> Answer:
    return Answer(200, {"Content-Type": "application/json"}, [dumps(body).encode()])


def _stream(framing: str, events: Sequence[Any], names: list[str] | None = None) -> Answer:
    kind = "application/vnd.amazon.eventstream"
    if framing != "eventstream":
        kind = "text/event-stream" if framing == "sse" else "application/x-ndjson"
        # In ASCII, because some clients also end a line at U+2028.
        events = [one if isinstance(one, str) else dumps(one) for one in events]
    chunks = chunks_of({"framing": framing, "frames": events, "names": names})
    return Answer(200, {"Content-Type": kind}, chunks)


def _id(prefix: str = "", length: int = 24) -> str:
    return prefix + "".join(random.choices(ascii_letters + digits, k=length))


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def _check_are_functions(typed: _Typed) -> None:
    """OpenAI's custom and built-in tools are called in other forms."""
    for tool in as_objects(typed.request.get("tools")):
        kind = tool.get("type", "function")
        name = tool.get("name") or as_object(tool.get("custom")).get("name") or kind
        if kind not in ("function", "namespace") and any(name == one for one, _ in typed.calls):
            raise InputError(f"A call of {name} cannot be typed, because it is not a function.")


def _chat(typed: _Typed) -> _Forms:
    url, model, request, text, calls = typed
    _check_are_functions(typed)
    functions = [{"name": name, "arguments": as_text(arguments)} for name, arguments in calls]
    message: Object = {"role": "assistant", "content": text or (None if calls else "")}
    reason, delta = "stop", message
    if "messages" not in request:
        if not url.endswith("/completions"):
            raise InputError("A reply cannot be typed in this model's own prompt format.")
        if calls:
            raise InputError("A legacy completion cannot call tools, so type only text.")
    elif calls and request.get("functions") and not request.get("tools"):
        if len(calls) > 1:
            raise InputError("A request with `functions` takes only one call in its reply.")
        reason, message["function_call"] = "function_call", functions[0]
    elif calls:
        style = ("", 9) if _IS_MISTRAL(url + model) else ("call_", 24)  # it refuses other ids
        made: list[Object] = [
            {"id": _id(*style), "type": "function", "function": one} for one in functions
        ]
        if "gemini" in model:
            made[0]["extra_content"] = {"google": {"thought_signature": _UNSIGNED}}
        reason, message["tool_calls"] = "tool_calls", made
        delta = message | {"tool_calls": [one | {"index": n} for n, one in enumerate(made)]}
    kinds = ["chat.completion", "chat.completion.chunk"]
    parts: list[Object] = [{"message": message}, {"delta": delta}, {"delta": {}}]
    if "messages" not in request:
        kinds, parts = ["text_completion"] * 2, [{"text": text}, {"text": text}, {"text": ""}]
    head = {"id": _id("chatcmpl-"), "created": int(time.time()), "model": model, "object": kinds[1]}
    whole, first, last = (
        head | {"choices": [part | {"index": 0, "logprobs": None, "finish_reason": why}]}
        for part, why in zip(parts, (reason, None, reason), strict=True)
    )
    usage = {"usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}}
    last |= {"x_groq": usage} if "groq" in url else {}
    is_apart = as_object(request.get("stream_options")).get("include_usage")
    ending = [last, head | usage | {"choices": []}] if is_apart else [last | usage]
    return whole | usage | {"object": kinds[0]}, [first, *ending]


def _responses(typed: _Typed) -> _Forms:
    _, model, request, text, calls = typed
    _check_are_functions(typed)
    tools = as_objects(request.get("tools"))
    spaces = {one.get("name"): t.get("name") for t in tools for one in as_objects(t.get("tools"))}
    part = {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
    said = {"type": "message", "id": _id("msg_"), "role": "assistant", "content": [part]}
    items: list[Object] = [said] if text or not calls else []
    for name, arguments in calls:
        call = {"type": "function_call", "id": _id("fc_"), "call_id": _id("call_"), "name": name}
        items.append(known(call | {"arguments": as_text(arguments), "namespace": spaces.get(name)}))
    begun = {
        "id": _id("resp_"), "object": "response", "created_at": int(time.time()), "model": model,
        "status": "in_progress", "output": [], "error": None, "incomplete_details": None,
        "tools": tools, "tool_choice": request.get("tool_choice") or "auto",
        "parallel_tool_calls": request.get("parallel_tool_calls") is not False,
    }  # fmt: skip
    steps: list[tuple[str, Object]] = [(k, {"response": begun}) for k in ("created", "in_progress")]
    for index, item in enumerate(items):
        item["status"] = "completed"
        inner: list[tuple[str, Object]]
        if item is said:
            at = {"content_index": 0}
            empty: Object = item | {"content": []}
            inner = [
                ("content_part.added", at | {"part": part | {"text": ""}}),
                ("output_text.delta", at | {"delta": text, "logprobs": []}),
                ("output_text.done", at | {"text": text, "logprobs": []}),
                ("content_part.done", at | {"part": part}),
            ]
        else:
            given, empty = item["arguments"], item | {"arguments": ""}
            inner = [
                ("function_call_arguments.delta", {"delta": given}),
                ("function_call_arguments.done", {"arguments": given, "name": item["name"]}),
            ]
        place = {"output_index": index}
        steps.append(("output_item.added", place | {"item": empty | {"status": "in_progress"}}))
        steps += [(kind, one | place | {"item_id": item["id"]}) for kind, one in inner]
        steps.append(("output_item.done", place | {"item": item}))
    usage = _NO_TOKENS | {
        "total_tokens": 0,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    whole = begun | {"status": "completed", "output": items, "usage": usage}
    numbered = enumerate([*steps, ("completed", {"response": whole})])
    return whole, [
        {"type": f"response.{k}", "sequence_number": n} | one for n, (k, one) in numbered
    ]


def _anthropic(typed: _Typed) -> _Forms:
    _, model, _, text, calls = typed
    blocks: list[Object] = [{"type": "text", "text": text}] if text else []
    blocks += [{"type": "tool_use", "id": _id("toolu_"), "name": n, "input": a} for n, a in calls]
    stop = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    head = {"id": _id("msg_"), "type": "message", "role": "assistant", "model": model}
    begun: Object = head | dict.fromkeys(stop) | {"content": [], "usage": _NO_TOKENS}
    events: list[Object] = [{"type": "message_start", "message": begun}]
    for index, block in enumerate(blocks):
        empty, delta = block | {"text": ""}, {"type": "text_delta", "text": text}
        if "input" in block:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": as_text(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events.append({"type": "message_delta", "delta": stop, "usage": _NO_TOKENS})
    return begun | stop | {"content": blocks}, [*events, {"type": "message_stop"}]


def _gemini(typed: _Typed) -> _Forms:
    url, model, _, text, calls = typed
    parts: list[Object] = [{"text": text}] if text or not calls else []
    for index, (name, arguments) in enumerate(calls):
        id = None if "/publishers/" in url else _id(length=8)  # older SDKs refuse it for Vertex
        call = known({"id": id, "name": name, "args": arguments})
        parts.append(
            known({"functionCall": call, "thoughtSignature": None if index else _SIGNATURE})
        )
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}
    usage = {"promptTokenCount": 0, "candidatesTokenCount": 0, "totalTokenCount": 0}
    whole = {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model}
    whole["responseId"] = _id()
    return whole, [whole]


def _interactions(typed: _Typed) -> _Forms:
    _, model, request, text, calls = typed
    part = {"type": "text", "text": text}
    steps: list[Object] = [{"type": "model_output", "content": [part]}] if text or not calls else []
    for index, (name, arguments) in enumerate(calls):
        call = {"type": "function_call", "id": _id(length=8), "name": name, "arguments": arguments}
        steps.append(known(call | {"signature": None if index else _SIGNATURE}))
    begun = {"id": _id("v1_"), "object": "interaction", "status": "in_progress", "created": _now()}
    begun |= known({"model": model or None, "agent": request.get("agent"), "updated": _now()})
    events: list[Object] = [{"event_type": "interaction.created", "interaction": begun}]
    for index, step in enumerate(steps):
        empty, delta = {"type": step["type"]}, part
        if "arguments" in step:
            empty = step | {"arguments": {}}
            delta = {"type": "arguments_delta", "arguments": as_text(step["arguments"])}
        events += [
            {"event_type": "step.start", "index": index, "step": empty},
            {"event_type": "step.delta", "index": index, "delta": delta},
            {"event_type": "step.stop", "index": index},
        ]
    usage = {"total_input_tokens": 0, "total_output_tokens": 0, "total_tokens": 0}
    ended: Object = begun | {"status": "requires_action" if calls else "completed", "usage": usage}
    events.append({"event_type": "interaction.completed", "interaction": ended})
    return ended | {"steps": steps}, events


def _bedrock(typed: _Typed) -> _Forms:
    text, calls = typed.text, typed.calls
    blocks: list[Object] = [{"text": text}] if text else []
    blocks += [
        {"toolUse": {"toolUseId": _id("tooluse_", 22), "name": n, "input": a}} for n, a in calls
    ]
    events: list[Object] = [{"messageStart": {"role": "assistant"}}]
    for index, block in enumerate(blocks):
        at, delta = {"contentBlockIndex": index}, block
        if use := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}
            events.append({"contentBlockStart": at | {"start": start}})
            delta = {"toolUse": {"input": as_text(use["input"])}}
        events += [{"contentBlockDelta": at | {"delta": delta}}, {"contentBlockStop": at}]
    stop = {"stopReason": "tool_use" if calls else "end_turn"}
    usage = {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0}
    figures = {"usage": usage, "metrics": {"latencyMs": 0}}
    output = {"output": {"message": {"role": "assistant", "content": blocks}}}
    return output | stop | figures, [*events, {"messageStop": stop}, {"metadata": figures}]


def _ollama(typed: _Typed) -> _Forms:
    url, model, _, text, calls = typed
    made = [
        {"id": _id("call_", 8).lower(), "function": {"index": n, "name": name, "arguments": given}}
        for n, (name, given) in enumerate(calls)
    ]
    nothing: Object = {"message": {"role": "assistant", "content": ""}}
    said: Object = {
        "message": known({"role": "assistant", "content": text, "tool_calls": made or None})
    }
    if url.endswith("/generate"):
        if calls:
            raise InputError("Ollama's /api/generate cannot call tools, so type only text.")
        nothing, said = {"response": ""}, {"response": text}
    head = {"model": model, "created_at": _now(), "done": False}
    counts = ("prompt_eval_count", "eval_count", "total_duration")
    done = head | dict.fromkeys(counts, 0) | {"done": True, "done_reason": "stop"}
    return done | said, [head | said, done | nothing]


_WRITERS = {
    "chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini,
    "interactions": _interactions, "bedrock": _bedrock, "ollama": _ollama,
}  # fmt: skip
