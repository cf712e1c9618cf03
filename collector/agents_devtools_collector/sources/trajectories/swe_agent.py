"""A trajectory of SWE-agent.

`history` has the messages. `trajectory` has a step for each model call, also for one that was
asked again and so left out of the history. Usage is given only for the whole task.
"""

import re
from collections import deque
from itertools import islice

from agents_devtools_collector.conversation.messages import tool_calls_in
from agents_devtools_collector.sources.trajectories.builder import Builder, command, number
from agents_devtools_collector.sources.transcripts.steps import Lack, Thread, id_of
from agents_devtools_collector.store.entries import Fields, has_shape
from agents_devtools_protocol.conversation import read_messages, text_in
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text, known, parsed

_BLOCKS = re.compile(r"(?ms)^```\S*\n(.*?)^```").findall
_GAVE_UP = ("Exit due to", "Exiting due to")  # the program's words, under the model's role
_REFUSED_EDIT = "Your proposed edit has introduced new syntax error"


def recognises(fields: Fields) -> bool:
    return has_shape(fields, trajectory=list, history=list, info=dict) or (
        has_shape(fields, attempts=list) and b'"model_stats"' in bytes(fields["attempts"])
    )


def wrote(messages: list[Object]) -> bool:
    """Whether a bare list of messages is its `history`."""
    return any(
        {"role", "agent", "thought", "action"} <= one.keys()
        or (one.get("role") == "user" and text_in(one).endswith(")\nbash-$"))
        for one in messages
    )


def read(document: Object, name: str) -> list[Thread]:
    """With several `attempts`, the rest of the document repeats the best of them."""
    lacks: list[Lack] = ["side_calls"] if "attempts" in document else []
    return [
        _attempt(one, Builder(id_of([place, one]), "swe-agent", name, ["times", *lacks]))
        for place, one in enumerate(as_objects(document.get("attempts")) or [document])
    ]


def _attempt(attempt: Object, out: Builder) -> Thread:
    history, info = as_objects(attempt["history"]), as_object(attempt.get("info"))
    config = as_object(as_object(parsed(attempt.get("replay_config"))).get("agent"))
    model = as_text(as_object(config.get("model")).get("name")) or None
    replies = [place for place, one in enumerate(history) if _is_own(one, "assistant")]
    opening = history[: replies[0] if replies else None]
    task = next((one for one in reversed(opening) if _is_own(one, "user")), None)
    steps = deque(as_objects(attempt.get("trajectory")))
    spare = len(steps) - len(replies)
    for place, item in enumerate(history):
        if not _is_own(item, "assistant"):
            out.add_input(_message(item), is_prompt=item is task)
            continue
        near = enumerate(islice(steps, max(spare + 1, 0)))
        for _ in range(
            next((n for n, one in near if one.get("response") == item.get("content")), 0)
        ):
            spare -= 1
            _unlisted_call(out, steps.popleft(), model)
        answer = history[place + 1] if history[place + 1 : place + 2] else {}
        answer = answer if answer.get("role") in ("user", "tool") else {}
        _call(out, item, steps.popleft() if steps else {}, answer, model)
    for step in steps:
        _unlisted_call(out, step, model)
    totals = _totals(as_object(info.get("model_stats")))
    out.thread.lacks.append("call_usage" if any(totals.values()) else "usage")
    ending = as_text(info.get("exit_status"))
    status = {"submitted": "ok", "": "unknown"}.get(ending, "error")
    error = f"It ended with {ending}" if status == "error" else None
    out.end(status, error, totals | known({"output": info.get("submission") or None}))
    return out.thread


def _call(out: Builder, item: Object, step: Object, answer: Object, model: str | None) -> None:
    reply = _message(item)
    if text_in(reply).startswith(_GAVE_UP):
        return
    if sent := as_objects(step.get("query")):  # older results may have been cut from it
        out.replace_history([_message(one) for one in sent])
    out.call({"output": reply, "model": model})
    action = item.get("action", step.get("action", "".join(_BLOCKS(text_in(reply))[-1:])))
    output = step.get("observation", text_in(answer) if answer else None)
    seconds = number(step.get("execution_time"))
    took = {"durationMs": seconds * 1000} if seconds else {}
    for call in tool_calls_in(reply) or [command(action)] * bool(action):
        result = {"content": output, "is_error": as_text(output).startswith(_REFUSED_EDIT)}
        out.tool(call, None if output is None else result, took)


def _unlisted_call(out: Builder, step: Object, model: str | None) -> None:
    """Its command may have been refused, so an empty output is no sign that it ran."""
    kept, item = [*out.history], {"role": "assistant", "content": step.get("response")}
    _call(out, item, step | {"observation": step.get("observation") or None}, {}, model)
    out.replace_history(kept)


def _is_own(item: Object, role: str) -> bool:
    return item.get("role") == role and not item.get("is_demo")


def _message(item: Object) -> Object:
    fields = {key: item[key] for key in ("role", "content", "tool_calls") if key in item}
    call_id = next(iter(item.get("tool_call_ids") or ()), None)
    message = read_messages([fields | {"tool_call_id": call_id}])[-1]
    thoughts = [as_text(one.get("thinking")) for one in as_objects(item.get("thinking_blocks"))]
    return message | known({"reasoning": "\n".join(thoughts) or None})


def _totals(stats: Object) -> Object:
    """Zero stands for what was not counted, as in a replay or for a model with no price."""
    return {
        "inputTokens": number(stats.get("tokens_sent")) or None,
        "outputTokens": number(stats.get("tokens_received")) or None,
        "costUsd": number(stats.get("instance_cost")) or None,
    }
