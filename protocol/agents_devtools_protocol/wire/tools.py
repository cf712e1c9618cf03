"""The tools that a request offers."""

from typing import Any

from agents_devtools_protocol.values import Object, as_object, as_objects


def definitions_in(tools: Any) -> list[Object]:
    """The definitions in a tool or a list of tools. Gemini lists many functions in one tool."""
    return [
        definition
        for tool in as_objects(tools if isinstance(tools, list) else [tools])
        if "cachePoint" not in tool
        for definition in as_objects(
            tool.get("functionDeclarations") or tool.get("function_declarations") or [tool]
        )
    ]


def offered_in(request: Object) -> list[Object]:
    bedrocks = as_object(request.get("toolConfig")).get("tools")
    return definitions_in(request.get("tools") or request.get("functions") or bedrocks)


def name_of(definition: Object) -> str | None:
    """A provider's own tool is named by its type, or by its only key."""
    inner = definition.get("function") or definition.get("custom") or definition.get("toolSpec")
    name = (as_object(inner) or definition).get("name") or definition.get("type")
    name = name or next(iter(definition), None)
    return name if isinstance(name, str) else None
