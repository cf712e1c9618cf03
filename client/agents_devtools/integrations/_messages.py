"""Bring a framework's objects to the plain JSON that the translator reads."""

from typing import Any

from msgspec import json

from agents_devtools._values.encoding import freeze_content
from agents_devtools_protocol.conversation import read_messages

Message = dict[str, Any]

# A framework's metadata or attribute of such a name never leaves the process.
SECRET_NAME = (
    r"(?i)header|authori[sz]ation|cookie|(api|access|private)[-_.]?key|secret|passw|credential"
    r"|token$|jwt|bearer|dsn$|conn(ection)?[-_]?str"
)


def field(value: Any, name: str) -> Any:
    """Read a key or an attribute, since libraries accept both dictionaries and their own models."""
    return value.get(name) if isinstance(value, dict) else getattr(value, name, None)


def listed(value: Any) -> list[Any] | tuple[Any, ...]:
    """Any other iterable is left alone, since reading it could use it up."""
    return value if isinstance(value, (list, tuple)) else ()


def as_json(value: Any) -> Any:
    return (
        value if value is None or type(value) is str else json.decode(freeze_content(value, True))
    )


def message(role: Any, content: Any, **fields: Any) -> Message:
    if role == "user" and type(content) is str and not any(fields.values()):
        return {"role": role, "content": content}
    return read_messages([as_json(fields | {"role": role, "content": content})])[-1]


def content_of(blocks: Any) -> Any:
    """Text, or a list of parts if there is more than text."""
    return (
        blocks if blocks is None or isinstance(blocks, str) else message("user", blocks)["content"]
    )


def prompt_of(messages: list[Message]) -> Any:
    """What the user said last: text, or the whole message if it holds more than text."""
    for one in reversed(messages):
        if one.get("role") == "user":
            content = one.get("content")
            return content if isinstance(content, str) else [one]
    return messages or None
