"""Find where a framework's tool is defined, given only its name."""

import sys
from contextlib import suppress
from functools import lru_cache
from types import FunctionType, ModuleType

from agents_devtools._stacks.places import definition_of, own_path
from agents_devtools._values.walk import closure_of

_MOST_OBJECTS = 100
_PLAIN = (str, int, float, bool, dict, list, tuple, type(None))


@lru_cache(1_000)
def tool_named(name: str) -> str | None:
    """Where the user's modules define that function, even if wrapped. None if several do."""
    found = set()
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and name in (names := vars(module)):
            file = names.get("__file__")
            if type(file) is not str or own_path(file):
                found.add(definition_in(names[name], name))
    found.discard(None)
    return found.pop() if len(found) == 1 else None


def definition_in(wrapper: object, name: str) -> str | None:
    objects = [wrapper]
    for one in objects:
        inside: list[object] = []
        if type(one) is FunctionType:
            if one.__code__.co_name == name and (place := definition_of(one.__code__)):
                return place
            inside += closure_of(one)
        with suppress(AttributeError):
            inside += object.__getattribute__(one, "__dict__").values()
        worth = (it for it in inside if not issubclass(type(it), (*_PLAIN, type, ModuleType)))
        objects += list(worth)[: _MOST_OBJECTS - len(objects)]
    return None
