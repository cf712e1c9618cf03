"""Find the functions that may be a tool, given its name, without running any of the program's code.

The search starts at the callers' variables and the user's modules, and has a fixed budget, so it
does not grow with the heap. What it keeps is the path to a function, and never a value.
"""

import sys
from collections import deque
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from agents_devtools._program.trampoline import can_arm, own_code
from agents_devtools._stacks.places import is_of_python, own_path
from agents_devtools._stacks.variables import Variables, readable_callers, variables_of
from agents_devtools._tracing.tool_run import HANDS_OFF
from agents_devtools._values.walk import class_name, closure_of, namespaces_of, stored_attributes

# A function's code or a module's name, and then the keys that lead from its variables to a table.
Path = tuple[Any, ...]

_MOST_VALUES, _MOST_OF_ONE, _DEEPEST = 5_000, 300, 4
_MOST_FOUND, _MOST_REMEMBERED = 8, 2_000
_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})
_HOLD_NO_TOOLS = (FunctionType, MethodType, ModuleType, FrameType)
_SPELLINGS = ("{}", "_{}", "tool_{}", "_tool_{}", "{}_tool", "do_{}", "handle_{}", "_handle_{}")
_RUNS_A_TOOL = ("_run", "_arun", "forward", "execute", "run", "call", "invoke", "__call__")

# By a name and the call's place: the paths, whether they list the tool, and whether it is sure.
_paths: dict[tuple[str, int], tuple[tuple[Path, ...], bool, bool]] = {}
_misses: dict[tuple[str, int], int] = {}


def functions_named(name: str, place: int) -> tuple[list[FunctionType], bool]:
    """The functions that a table lists under `name`, or else those that are defined with it.

    It also says whether they are surely meant. A method called `read` may be no tool at all.
    """
    key = name, place
    paths, is_listed, is_sure = _paths.get(key, ((), False, False))
    found = []
    for table in map(_at, paths):
        found += _listed_in(table, name) if is_listed else _defined_in(table, _spellings_of(name))
    if found:
        return list(dict.fromkeys(found)), is_sure
    if len(_paths) + len(_misses) > _MOST_REMEMBERED:
        _paths.clear()
        _misses.clear()
    if (misses := _misses.get(key, 0)) & (misses - 1):  # search again after 2, 4, 8… misses
        _misses[key] = misses + 1
        return [], False
    best, is_listed = _search(_near_roots(), name)
    # The caller's own variables and globals are as sure as a table.
    is_near = bool(best) and all(len(path) == 1 for path in best.values())
    if not best:
        best, is_listed = _search(_other_modules(), name)
    is_sure = is_listed or is_near
    _paths[key] = tuple(dict.fromkeys(best.values())), is_listed, is_sure
    _misses[key] = 0 if best else misses + 1
    return list(best), is_sure


def _search(roots: list[tuple[Path, Any]], name: str) -> tuple[dict[FunctionType, Path], bool]:
    """The functions with their paths, and whether they are listed."""
    listed: dict[FunctionType, Path] = {}
    defined: dict[FunctionType, Path] = {}
    spellings = _spellings_of(name)
    for path, table in _tables(roots):
        for function in _listed_in(table, name):
            listed.setdefault(function, path)
        for function in () if listed else _defined_in(table, spellings):
            defined.setdefault(function, path)
    # Other tables may have that key too, such as one of the checks to make before each tool.
    named = {one: path for one, path in listed.items() if own_code(one).co_name == name}
    return dict(islice((named or listed or defined).items(), _MOST_FOUND)), bool(listed)


def _at(path: Path) -> Any:
    root, *keys = path
    value: Any = sys.modules.get(root) if type(root) is str else None
    if type(root) is CodeType:
        value = next((variables_of(one) for one in readable_callers() if one.f_code is root), None)
    for key in keys:
        value = _members(value).get(key) if type(key) is not int else _item(value, key)
    return value


def _near_roots() -> list[tuple[Path, Any]]:
    """The variables of the callers, and the modules of those that are the user's."""
    roots: list[tuple[Path, Any]] = []
    modules: dict[Any, None] = {}
    for frame in readable_callers():
        roots.append(((frame.f_code,), variables_of(frame)))
        if own_path(frame.f_code.co_filename):
            modules[frame.f_globals.get("__name__")] = None
    return roots + [((one,), sys.modules.get(one)) for one in modules | {"__main__": None}]


def _other_modules() -> list[tuple[Path, Any]]:
    return [((name,), one) for name, one in sys.modules.copy().items() if _is_own_module(one)]


def _tables(roots: list[tuple[Path, Any]]) -> Iterator[tuple[Path, Any]]:
    """Every object that may hold tools, the nearest first."""
    waiting, seen, budget = deque(roots), set(), _MOST_VALUES
    while waiting:
        path, value = waiting.popleft()
        yield path, value
        if len(path) <= _DEEPEST and budget > 0:
            members = _inside(value, _MOST_OF_ONE if path[1:] else _MOST_VALUES // 2)
            budget -= len(members)
            for key, one in members:
                if type(one) not in _SCALARS and id(one) not in seen and _may_hold_tools(one):
                    seen.add(id(one))
                    waiting.append(((*path, key), one))


def _inside(value: Any, most: int) -> list[tuple[Any, Any]]:
    if type(value) in (list, tuple):
        return list(enumerate(value[:4]))  # a longer list is of data, or is read by `_listed_in`
    pairs = list(islice(dict.items(_members(value)), most))
    return [(key, one) for key, one in pairs if type(key) is str and key[:2] != "__"]


def _may_hold_tools(value: Any) -> bool:
    kind = type(value)
    if issubclass(kind, type):
        return _is_own_class(value)
    is_proxy = class_name(kind).endswith("Proxy")  # whose `__dict__` may build what it stands for
    return not (is_proxy or issubclass(kind, _HOLD_NO_TOOLS))


def _members(value: Any) -> dict[Any, Any]:
    kind = type(value)
    if issubclass(kind, dict):
        return value if kind is dict else dict(islice(dict.items(value), _MOST_VALUES))
    if issubclass(kind, type):
        return dict(namespaces_of(value)[0])
    return {} if kind in _SCALARS else stored_attributes(value)


def _item(value: Any, place: int) -> Any:
    return value[place] if type(value) in (list, tuple) and place < len(value) else None


def _listed_in(table: Any, name: str) -> list[FunctionType]:
    """The tool's functions, from a dictionary with that key or a list of tools with names."""
    kind = type(table)
    if kind in (list, tuple):
        if not table or type(table[0]) in _SCALARS:
            return []
        tools = [one for one in table[:_MOST_OF_ONE] if _name_of(one) == name]
    elif issubclass(kind, dict) and kind is not Variables:
        tools = [dict.get(table, name)]
    else:
        tools = [table] if _name_of(table) == name else []
    return [function for one in tools if one is not None for function in _functions_of(one, name)]


@lru_cache(256)
def _spellings_of(name: str) -> tuple[str, ...]:
    word = name.replace("-", "_").rpartition(".")[2]
    return tuple([one.format(word) for one in _SPELLINGS])


def _defined_in(table: Any, spellings: tuple[str, ...]) -> list[FunctionType]:
    """The functions of such a name among some variables, or an object's attributes and methods."""
    kind = type(table)
    if kind in _SCALARS or kind in (dict, list, tuple):
        return []
    if kind is Variables or kind is ModuleType:
        spaces: list[Any] = [table if kind is Variables else vars(table)]
    else:
        owner = table if issubclass(kind, type) else kind
        spaces = [_members(table), *(namespaces_of(owner)[:-1] if _is_own_class(owner) else ())]
    for spelled in spellings:
        for space in spaces:
            if spelled in space and (
                found := list(filter(_is_own, _functions_of(space[spelled], spelled)))
            ):
                return found
    return []


def _name_of(tool: Any) -> object:
    kind = type(tool)
    if kind is FunctionType or kind is MethodType:
        return getattr(tool, "__name__", None)
    if kind in _SCALARS or issubclass(kind, type):
        return None
    spaces = [_members(tool), *namespaces_of(kind)[:3]]
    name = next((space["name"] for space in spaces if "name" in space), None)
    return name if type(name) is str else None


def _functions_of(tool: Any, name: str) -> list[FunctionType]:
    """The function beneath any decorators, so that an exception which they swallow is seen."""
    code = tool.__code__ if type(tool) is FunctionType else None
    if code and code.co_name == name and own_path(code.co_filename) and can_arm(tool):
        return [tool]  # the usual tool, which needs no search
    parts, functions = [tool], []
    for part in parts:
        if type(part) is FunctionType:
            functions.append(part)
        parts += _parts_of(part, part is tool)[: 30 - len(parts)]
    functions = [one for one in functions if not is_of_python(one.__code__.co_filename)]
    functions = list(filter(can_arm, functions))
    if named := [one for one in functions if own_code(one).co_name == name]:
        return named[:1]
    own = [one for one in functions if _is_own(one)]
    if bare := [one for one in own if "__wrapped__" not in one.__dict__]:
        return bare[:1]
    if type(tool) is FunctionType or type(tool) is MethodType:
        return own[:1] or functions[:1]
    return own[:1] or list(filter(_hands_off, functions))[:1] or _methods_of(type(tool), name)


def _parts_of(part: Any, is_outermost: bool) -> list[Any]:
    kind = type(part)
    if kind in (MethodType, staticmethod, classmethod):
        return [part.__func__]
    if kind is partial:
        return [part.func]
    if kind in (list, tuple):
        return list(part[:4]) if is_outermost else []
    if kind in _SCALARS or issubclass(kind, type | ModuleType):
        return []
    members = _members(part)
    if "__wrapped__" in members:
        return [members["__wrapped__"]]
    inside = list(islice(dict.values(members), 30)) if is_outermost else []
    if kind is FunctionType and not own_code(part).co_argcount:  # a decorator without `wraps`
        inside += closure_of(part)
    return [one for one in inside if type(one) in (FunctionType, MethodType, partial)]


def _methods_of(kind: type, name: str) -> list[FunctionType]:
    """A library's method counts only in that very tool's class, not in one that all share."""
    for space in namespaces_of(kind):
        methods = [space[one] for one in _RUNS_A_TOOL if type(space.get(one)) is FunctionType]
        is_that_tool = type(own := space.get("name")) is str and own == name
        if is_that_tool and type(static := space.get("forward")) is staticmethod:
            return _functions_of(static, name)  # as smolagents' decorator leaves it
        if found := [one for one in methods if can_arm(one) and (is_that_tool or _is_own(one))]:
            return found
        if type(call := space.get("__call__")) is FunctionType and _hands_off(call):
            return [call]  # an agent that is another's tool
    return []


def _is_own(function: FunctionType) -> bool:
    file = function.__code__.co_filename
    return bool(own_path(file)) or (file == "<string>" and function.__name__[:2] != "__")


def _hands_off(function: FunctionType) -> bool:
    return type(function.__module__) is str and bool(HANDS_OFF(function.__module__))


def _is_own_class(kind: type) -> bool:
    name = namespaces_of(kind)[0].get("__module__")
    return type(name) is str and (name == "__main__" or _is_own_module(sys.modules.get(name)))


def _is_own_module(module: object) -> bool:
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return type(file) is str and bool(own_path(file))
