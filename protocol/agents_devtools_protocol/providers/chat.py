"""OpenAI's Chat Completions, its older Completions, and the servers that copy them."""

from itertools import compress
from operator import itemgetter
from typing import Any

from agents_devtools_protocol.conversation import one_message, text_of
from agents_devtools_protocol.providers.common import (
    append,
    count,
    failure_of,
    joined,
    outcome,
    read_usage,
    tiers_in,
    with_other_choices,
)
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text, parsed

_USAGE = {
    "input": ("prompt_tokens", "input_tokens"),
    "output": ("completion_tokens", "output_tokens"),
    "cached": (
        "prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens",
        "prompt_cache_hit_tokens", "cache_read_input_tokens", "cached_tokens", "num_cached_tokens",
    ),
    "cache_write": (
        "prompt_tokens_details.cache_write_tokens", "input_tokens_details.cache_write_tokens",
        "prompt_tokens_details.cache_creation_tokens", "cache_creation_input_tokens",
    ),
    "reasoning": (
        "completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens",
        "reasoning_tokens",
    ),
    "total": ("total_tokens",),
}  # fmt: skip
_SAID_ONCE = ("role", "id", "type", "name", "channel", "format")
_READ = frozenset({
    "role", "content", "refusal", "tool_calls", "function_call", "audio", "annotations", "images",
    "reasoning", "reasoning_content", "reasoning_details", "thinking_blocks", "index",
    "executed_tools",
})  # fmt: skip
_OF_A_TEXT = frozenset({"role", "content"})
_TICKS_PER_DOLLAR = 1e10
_OF_BEDROCK = ("generation", "outputs", "outputText", "inputTextTokenCount")
_is_given = itemgetter(1)  # of a member
_METRICS = "amazon-bedrock-invocationMetrics"


def messages(request: Object) -> list[Object]:
    if "messages" in request:
        return as_objects(request["messages"])
    return [{"role": "user", "content": as_text(request.get("prompt", request.get("inputText")))}]


def _as_a_completion(reply: Object) -> Object:
    """On Bedrock, Llama, Mistral and Titan answer a prompt in shapes of their own."""
    if "choices" in reply or reply.keys().isdisjoint(_OF_BEDROCK):
        return reply
    given = reply | (as_objects(reply.get("outputs") or reply.get("results")) or [{}])[0]
    usage = {
        "input_tokens": count(
            given, f"{_METRICS}.inputTokenCount", "prompt_token_count", "inputTextTokenCount"
        ),
        "output_tokens": count(
            given, f"{_METRICS}.outputTokenCount", "generation_token_count", "tokenCount"
        ),
    }
    text = given.get("generation", given.get("outputText", given.get("text")))
    reason = given.get("stop_reason", given.get("completionReason"))
    return {"choices": [{"text": text, "finish_reason": reason}], "usage": reason and usage}


def read(reply: Object) -> Object:
    reply = _as_a_completion(reply)
    choices = as_objects(reply.get("choices"))
    first = choices[0] if choices else {}
    output = with_other_choices([_message(one) for one in choices], map(_reason, choices))
    if output and (sources := reply.get("search_results") or reply.get("citations")):
        output.setdefault("citations", sources)
    groq = as_object(reply.get("x_groq"))
    usage = reply.get("usage") or groq.get("usage") or first.get("usage")
    figures = read_openai_usage(usage)
    if reply.get("usage_breakdown") or groq.get("usage_breakdown"):
        figures["other"].append("usage_breakdown")  # several models, each at its own rates
    return outcome(
        output,
        reply.get("model"),
        _reason(first),
        figures,
        reply.get("error") or first.get("error") or groq.get("error"),
        **tiers_in(reply, usage, groq),
    )


def _reason(choice: Object) -> Any:
    """OpenRouter and LiteLLM may say `stop` where the provider behind them named a failure."""
    extras = as_object(choice.get("provider_specific_fields"))
    native = choice.get("native_finish_reason") or extras.get("native_finish_reason")
    return native if native and failure_of(native) else choice.get("finish_reason")


def read_openai_usage(usage: Any) -> Object:
    figures = read_usage(usage, _USAGE)
    if "input" in figures and "output" in figures:
        beyond = figures.get("total", 0) - figures["input"] - figures["output"]
        if beyond > 0 and beyond == figures.get("cached", 0) + figures.get("cache_write", 0):
            figures["input"] += beyond
        elif beyond > 0:  # Gemini and Grok leave reasoning out of the output, and bill it
            figures["output"] += beyond
            figures["reasoning"] = figures.get("reasoning") or beyond
    return figures | {"cost": _charge(as_object(usage))}


def _charge(usage: Object) -> float | None:
    """What a gateway says that it billed."""
    cost = usage.get("cost")
    if isinstance(cost, dict):
        cost = cost.get("total_cost")
    if not isinstance(cost, int | float):
        ticks = count(usage, "cost_in_usd_ticks")
        return None if ticks is None else ticks / _TICKS_PER_DOLLAR
    # With the user's own key, the provider behind the gateway bills as well.
    upstream = as_object(usage.get("cost_details")).get("upstream_inference_cost")
    return cost + upstream if usage.get("is_byok") and isinstance(upstream, int | float) else cost


def _message(choice: Object) -> Object:
    given = as_object(choice.get("message")) or {"content": choice.get("text")}
    content = given.get("content")
    if type(content) is str and _OF_A_TEXT.issuperset(compress(given, given.values())):
        return {"role": "assistant", "content": content or None}
    audio = as_object(given.get("audio"))
    parts: list[Any] = list(content) if isinstance(content, list) else [content] if content else []
    parts += [audio["transcript"]] if audio.get("transcript") else []
    parts += [{"type": "refusal", "refusal": given["refusal"]}] if given.get("refusal") else []
    parts += as_objects(given.get("images"))
    if thought := given.get("reasoning_content") or given.get("reasoning"):
        parts.append({"type": "reasoning", "text": thought})
    elif details := as_objects(given.get("reasoning_details") or given.get("thinking_blocks")):
        words = (one.get("text") or one.get("summary") or one.get("thinking") for one in details)
        parts.append({"type": "reasoning", "text": "".join(map(as_text, words))})
    for ran in as_objects(given.get("executed_tools")):  # Groq's
        tool = {"id": f"tool {ran.get('index')}", "name": ran.get("name") or ran.get("type")}
        parts.append(tool | {"type": "server_tool_call", "arguments": parsed(ran.get("arguments"))})
        parts.append(tool | {"type": "server_tool_call_response", "response": ran.get("output")})
    calls = as_objects(given.get("tool_calls"))
    if older := as_object(given.get("function_call")):
        calls.append({"function": older})
    message = one_message(parts, calls)
    if audio.get("id"):
        message["audio"] = {"id": audio.get("id")}
    if given.get("annotations"):
        message["citations"] = given["annotations"]
    return message | {key: value for key, value in given.items() if value and key not in _READ}


def delta_of(event: Object) -> tuple[str, str]:
    for choice in event.get("choices") or _as_a_completion(event).get("choices") or ():
        if not choice.get("index"):
            delta = choice.get("delta") or {}
            said = delta.get("content") or delta.get("refusal") or choice.get("text")
            if type(said) is str and _OF_A_TEXT.issuperset(delta):
                return said, ""
            if isinstance(said, list):
                whole = one_message(said)
                return text_of(whole["content"]), whole.get("reasoning", "")
            said = said or as_object(delta.get("audio")).get("transcript")
            return as_text(said), as_text(delta.get("reasoning_content") or delta.get("reasoning"))
    return "", ""


def is_last(event: Object) -> bool:
    return bool(event.get("error"))


def assemble(events: list[Object]) -> Object:
    whole: Object = {}
    choices: dict[int, Object] = {}
    for event in map(_as_a_completion, events):
        whole.update(filter(_is_given, event.items()))
        for given in as_objects(event.get("choices")):
            choice = choices.setdefault(given.get("index") or 0, {"message": {}})
            message = choice["message"]
            delta = as_object(given.get("delta")) or {"content": given.get("text")}
            if calls := delta.pop("tool_calls", None):
                for call in as_objects(calls):
                    _add_call(message.setdefault("tool_calls", []), call)
            _add_content(message, delta.pop("content", None))
            if delta:
                _add(message, delta)
            choice.update(filter(_is_given, given.items()), message=message)
    return whole | {"choices": [joined(choices[index]) for index in sorted(choices)]}


def _add_call(calls: list[Object], given: Object) -> None:
    """A name may come in parts too, after the id and before any arguments."""
    function = as_object(given.get("function"))
    if function.get("name") and given.get("index") is not None and not given.get("id"):
        call = next((one for one in reversed(calls) if one.get("index") == given["index"]), {})
        so_far = as_object(call.get("function"))
        has_arguments = any(so_far.get("arguments") or ())
        if call.get("id") and not has_arguments and so_far.get("name", "") != function["name"]:
            call["function"] = so_far | {"name": so_far.get("name", "") + function.pop("name")}
    _add(_continued(calls, given), given)


def _continued(calls: list[Object], given: Object) -> Object:
    """The call that a delta belongs to. Some servers give no `index`, or the same for all."""
    id, index = given.get("id"), given.get("index")
    function = as_object(given.get("function"))
    for call in reversed(calls):
        if index is not None and call.get("index") != index:
            continue
        if id and call.get("id") and id != call["id"]:
            continue
        so_far = as_object(call.get("function"))
        if (
            function.get("name")
            and so_far.get("name")
            and (index is None or id != call.get("id") or function.get("arguments"))
        ):
            is_whole = isinstance(parsed(joined(so_far.get("arguments"))), dict)
            if is_whole or function["name"] != so_far["name"]:
                break
        return call
    calls.append({})
    return calls[-1]


def _add_content(message: Object, content: Any) -> None:
    """Mistral mixes text with lists of typed parts."""
    parts = message.setdefault("content", [])
    if type(content) is str and parts and parts[-1].get("type") == "text":
        parts[-1]["text"].append(content)
        return
    for part in content if isinstance(content, list) else [content] if content else []:
        part = {"type": "text", "text": part} if isinstance(part, str) else as_object(part)
        kind = part.get("type")
        if kind not in ("text", "thinking"):
            parts.append(part)
            continue
        if not parts or parts[-1].get("type") != kind:
            parts.append({"type": kind})
        append(parts[-1], kind, text_of(part.get(kind)))


def _add(into: Object, delta: Object) -> None:
    for key, value in delta.items():
        if isinstance(value, str) and key not in _SAID_ONCE:
            append(into, key, value)
        elif isinstance(value, dict):
            _add(into.setdefault(key, {}), value)
        elif isinstance(value, list):
            into.setdefault(key, []).extend(value)
        elif value not in (None, ""):
            into[key] = value
