"""Translate LlamaIndex's questions, answers, passages and messages."""

from functools import lru_cache
from inspect import BoundArguments
from typing import Any

from agents_devtools.integrations._messages import Message, field, listed
from agents_devtools_protocol.values import known

_SOURCES = ("source", "file_name", "file_path", "url")


def bases_of(value: Any) -> frozenset[str]:
    """Classes are known by name, so that no module of LlamaIndex is imported for them."""
    kind: Any = type(value)
    return _bases(kind)


@lru_cache(maxsize=256)
def _bases(kind: Any) -> frozenset[str]:
    return frozenset(base.__name__ for base in kind.__mro__)


def is_a(value: Any, name: str) -> bool:
    return name in bases_of(value)


def is_written_to_history(result: Any) -> bool:
    """Whether a thread or task of LlamaIndex's own reads this streamed reply."""
    return is_a(result, "StreamingAgentChatResponse") and bool(result.is_writing_to_memory)


def first(given: BoundArguments) -> Any:
    return given.args[0] if given.args else next(iter(given.kwargs.values()), None)


def question(given: Any) -> Any:
    if is_a(given, "QueryBundle"):
        return given.query_str
    return given.content if is_a(given, "ChatMessage") else given


def task(given: BoundArguments) -> Any:
    """What an agent was asked, or what a workflow was started with."""
    start = given.arguments.get("start_event")
    fields = {} if start is None else _fields_of(start)
    if "user_msg" not in fields:
        return fields or None
    return question(fields["user_msg"] or next(reversed(listed(fields.get("chat_history"))), None))


def _fields_of(event: Any) -> dict[str, Any]:
    """An event has the fields of its class, and any others that it was made with."""
    return dict(vars(event)) | dict(event.items())


def arguments(given: BoundArguments) -> Any:
    named = {name: one for name, one in given.kwargs.items() if not is_a(one, "Context")}
    return named | {"args": given.args} if given.args else named


def answer(result: Any) -> Any:
    if is_a(result, "StopEvent"):
        result = _fields_of(result) if result.result is result else result.result
    if is_a(result, "AgentOutput"):
        return result.structured_response or result.response.content
    if is_a(result, "Event"):
        return _fields_of(result)
    is_response = not bases_of(result).isdisjoint(
        ("Response", "PydanticResponse", "AgentChatResponse")
    )
    return getattr(result, "response", result) if is_response else result


def passages(found: Any) -> list[dict[str, Any]]:
    return [
        known(
            {
                "id": one.node.node_id,
                "source": next(filter(None, map(one.node.metadata.get, _SOURCES)), None),
                "content": one.node.get_content(),
                "score": one.score,
            }
        )
        for one in listed(found)
    ]


def model_name(model: Any) -> str:
    """Not from its `metadata`, which may ask a server."""
    names = (field(vars(model), key) for key in ("model", "model_name"))
    return next((one for one in names if isinstance(one, str)), type(model).__name__)


def messages(prompt: Any) -> list[Message]:
    if isinstance(prompt, str):
        return [{"role": "user", "content": prompt}]
    return [{"role": one.role.value, "content": one.content} for one in listed(prompt)]


def reply(result: Any) -> Message:
    said = result.message.content if is_a(result, "ChatResponse") else result.text
    return {"role": "assistant", "content": said}
