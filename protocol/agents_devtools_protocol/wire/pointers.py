"""Find the parts of a request that a provider's error points at, by a path or by an id.

A gateway may pass on the error of another API, whose numbers are those of a request that we never
saw. So a path counts only in the notation of the request's own API, and only if it leads somewhere.
"""

import re
from collections.abc import Iterator
from typing import Any

from agents_devtools_protocol import limits
from agents_devtools_protocol.values import Object, as_object, as_text
from agents_devtools_protocol.wire.history import HISTORY_NAMES

Path = tuple[str | int, ...]

_MOST_PATHS = 50
_LONGEST_ERROR = 20_000
_DEEPEST = 8
# The members that lead to a message, a block or a tool. A path is followed no further than these.
_HOLDERS = frozenset({
    *HISTORY_NAMES, "system", "systeminstruction", "tools", "functions", "toolconfig", "content",
    "parts", "functiondeclarations", "toolcalls", "toolresult", "output", "summary",
})  # fmt: skip
_IDS = ("id", "call_id", "tool_call_id", "tool_use_id", "toolUseId")
_ONLY_DOTS = ("anthropic", "bedrock")
_PATH = re.compile(r"(?<![\w.\]/-])[A-Za-z_]\w*+(?>\.?\[\d{1,9}]|\.\w++)*+")
_STEP = re.compile(r"\w+")
_BEFORE_A_NAME = re.compile(
    r"""(?:HTTP \d+: |["']message["']: ?["']|["']param["']: ?["']| at ')$"""
)
_PYDANTIC_PATH = re.compile(r"""["']loc["']: ?[(\[](?:["']body["'], ?)?([^()\[\]]*)""")
_UNSIGNED_CALL = re.compile(r"function call `?(?:default_api:)?([\w.-]+)`? ?, position (\d{1,9})")
_QUOTED_REQUEST = re.compile(r"""["']\w*[iI]d\\*["']: ?\\*["'][^"']*""")
_ID = re.compile(r"[\w.:|-]*\w")
_LEFT_OUT = re.compile(r"…\(truncated\) ([\d,]+) messages")


def pointed_at(api: str, request: Object, error: str, param: str | None = None) -> list[Path]:
    """Each path leads to a message, a block, a tool or a setting. `param` is the error's own."""
    error = error[:_LONGEST_ERROR]
    # Converse hands Claude its cache points as marks on other blocks, which shifts the numbers.
    skips_markers = api == "bedrock" and "model returned the following errors" in error
    written = [*_written(api, error), *([_steps(param)] if param else [])]
    paths = [path for one in written if (path := _followed(request, one, skips_markers))]
    paths += _unsigned_calls(request, error)
    named = set(_ID.findall(_QUOTED_REQUEST.sub("", error)))
    holders: dict[str, list[Path]] = {}
    for name in HISTORY_NAMES:
        for id, path in _with_ids(request.get(name), (name,), named):
            holders.setdefault(id, []).append(path)
    found: list[Path] = []
    for places in holders.values():
        found += [one for one in places if any(_overlap(one, path) for path in paths)] or places
    # Anthropic joins neighbours of one role, so its number is wrong if the id is elsewhere.
    is_misnumbered = api == "anthropic" and found
    found += [one for one in paths if not is_misnumbered or any(_overlap(one, o) for o in found)]
    found = list(dict.fromkeys(found))[: 2 * _MOST_PATHS]
    narrowest = [one for one in found if not any(o != one and o[: len(one)] == one for o in found)]
    return narrowest[:_MOST_PATHS]


def path_text(request: Object, path: Path) -> str:
    """Such as `messages[1].content[0]`, numbered as in the request that was sent."""
    if len(path) > 1 and isinstance(path[1], int) and path[1] > limits.OPENING_MESSAGES:
        path = (path[0], path[1] + max(_left_out(request[str(path[0])]) - 1, 0), *path[2:])
    return "".join(f"[{one}]" if isinstance(one, int) else f".{one}" for one in path)[1:]


def _written(api: str, error: str) -> Iterator[Path]:
    for found in _PATH.finditer(error):
        text, before = found[0], error[max(found.start() - 14, 0) : found.start()]
        steps, after = _steps(text), error[found.end() : found.end() + 1]
        if not any(isinstance(one, int) for one in steps):
            is_of_gemini = text.startswith("GenerateContentRequest.")
            is_own = after in (":", "'", '"') and (is_of_gemini or _BEFORE_A_NAME.search(before))
        elif "[" in text:
            is_own = api not in _ONLY_DOTS
        elif ".member" in text:
            is_own = api == "bedrock"
        else:  # OpenAI and Groq quote a path with dots, and Anthropic and Bedrock do not
            is_own = api in _ONLY_DOTS or (before.endswith("'") and after == "'")
        if is_own:
            yield steps
    yield from map(_steps, _PYDANTIC_PATH.findall(error))


def _steps(text: str) -> Path:
    steps: list[str | int] = []
    for step in _STEP.findall(text.removeprefix("GenerateContentRequest.")):
        if step == "member" and steps and isinstance(steps[-1], int):  # AWS counts these from 1
            steps[-1] -= 1
        else:
            steps.append(int(step) if step.isdecimal() and len(step) < 10 else step)
    return tuple(steps)


def _followed(request: Object, steps: Path, skips_markers: bool) -> Path:
    """The last item on the way, or else the setting. Empty if the request has no such place."""
    if steps[:1] == ("tools",) and "tools" not in request:
        steps = ("toolConfig", *steps)
    value: Any = request
    path: Path = ()
    reached = 0
    for step, following in zip(steps, (*steps[1:], None), strict=False):
        if isinstance(step, int):
            if isinstance(value, list):
                if (place := _place(value, step, skips_markers)) is None:
                    return ()
                value, path = value[place], (*path, place)
            elif step:  # a text or an object stands for a list of one
                return ()
            reached = len(path)
            continue
        fields, name = as_object(value), _plain(step)
        key = next((one for one in fields if _plain(one) == name), None)
        if key is not None and name in _HOLDERS:
            value, path = fields[key], (*path, key)
        elif key is not None and len(path) == reached == 0:
            return (key,)
        elif key is None and step in (fields.get("type"), fields.get("role")):
            continue  # a validator names the kind of item that it tried
        elif name in _HOLDERS and isinstance(following, int):
            return ()
        else:
            break
    return path[:reached]


def _plain(name: str) -> str:
    """Gemini takes names in camel case, and gives them back in snake case."""
    return name.replace("_", "").lower()


def _place(items: list[Any], number: int, skips_markers: bool) -> int | None:
    if number >= limits.OPENING_MESSAGES and (left_out := _left_out(items)):
        number -= left_out - 1
        return number if limits.OPENING_MESSAGES < number < len(items) else None
    if skips_markers:
        places = [n for n, one in enumerate(items) if "cachePoint" not in as_object(one)]
        return places[number] if 0 <= number < len(places) else None
    return number if 0 <= number < len(items) else None


def _left_out(items: list[Any]) -> int:
    """How many messages one item stands for, in a history that was too large to keep."""
    mark = as_object(items[limits.OPENING_MESSAGES]) if items[limits.OPENING_MESSAGES :] else {}
    found = mark.get("role") == "omitted" and _LEFT_OUT.search(str(mark))
    return int(found[1].replace(",", "")) if found else 0


def _unsigned_calls(request: Object, error: str) -> Iterator[Path]:
    """Gemini names a call that lacks its thought signature, and its message counted from 1."""
    for name, position in _UNSIGNED_CALL.findall(error):
        if len(path := _followed(request, ("contents", int(position) - 1), False)) == 2:
            parts = as_object(request[str(path[0])][path[1]]).get("parts")
            for n, part in enumerate(parts if isinstance(parts, list) else ()):
                fields = {_plain(key): one for key, one in as_object(part).items()}
                if as_object(fields.get("functioncall")).get("name") == name:
                    yield (*path, "parts", n)
                    break


def _with_ids(items: Any, path: Path, named: set[str]) -> Iterator[tuple[str, Path]]:
    """The items and blocks that have one of these ids, or answer to it."""
    for n, item in enumerate(items if isinstance(items, list) and len(path) < _DEEPEST else ()):
        fields = as_object(item)
        # A block of Bedrock or Gemini has its id one level down.
        wrapped = () if "type" in fields or "role" in fields else map(as_object, fields.values())
        for id in {as_text(one[key]) for one in (fields, *wrapped) for key in _IDS if key in one}:
            is_a_word = id.isdecimal() or (id.isalpha() and id[1:].islower())
            if id in named and not is_a_word:
                yield id, (*path, n)
        for key in ("content", "parts", "tool_calls"):
            yield from _with_ids(fields.get(key), (*path, n, key), named)


def _overlap(one: Path, other: Path) -> bool:
    return one[: len(other)] == other[: len(one)]
