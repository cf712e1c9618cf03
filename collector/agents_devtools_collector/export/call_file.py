"""Write a recording's model calls and tools as a file for a test."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from msgspec import json, structs

from agents_devtools_collector.conversation.diff import shared_start
from agents_devtools_collector.redaction.frames import without_split_secrets
from agents_devtools_collector.replay.embeddings import embeddings_of
from agents_devtools_collector.replay.recorded import Recording
from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.replay.recorded_tools import RecordedTool
from agents_devtools_collector.sources.call_file import KEY, VERSION, Entry, Tool, history_name
from agents_devtools_protocol.values import Object, as_object, known

_CALLS_TRIED, _WIDTH = 50, 100
_PADDING = "obfuscation"  # OpenAI adds random letters to each frame

_Path = tuple[str | int, ...]


def write_calls(recording: Recording, path: Path, clean: Callable[[bytes], bytes] = bytes) -> None:
    """`clean` redacts JSON text. Raises OSError."""

    def cleaned(value: Object) -> Object:
        return json.decode(clean(json.encode(value)), type=Object)

    def entry(call: Recorded) -> Entry:
        reply = recording.reply_of(call)
        without_split_secrets(reply, clean)  # changes `reply` in place
        return Entry(
            call.url,
            request=cleaned(recording.body_of(call)),
            reply=cleaned(reply),
            status=None if call.status == "ok" else call.status,
            error=cleaned({"": call.error})[""] or None,
            seconds=None if call.status == "ok" else round(call.seconds, 1),
            within=tools.number_around(call),
            tools=tools.after(call),
        )

    tools = _Tools(recording, cleaned)
    calls = [*recording.calls, *embeddings_of(recording)]
    parts = written_in_parts(map(entry, calls), tools.after(None))
    with path.open("wb") as file:
        file.writelines(map(str.encode, parts))


class _Tools:
    """Numbers the tools as they are written. An inferred one is left to the messages."""

    def __init__(self, recording: Recording, cleaned: Callable[[Object], Object]) -> None:
        self._recorded, self._cleaned = recording.tools, cleaned
        self._outer = recording.places.outer
        self._numbers: dict[Recorded, int] = {}
        self._count = 0
        self._by_call: dict[Recorded | None, list[RecordedTool]] = defaultdict(list)
        calls = set(recording.calls)
        for tool in self._recorded.calls:
            is_known = tool.result or not (tool.span.is_inferred or self._recorded.is_a_part(tool))
            if is_known and tool.span.attributes.get("entered") is not False:
                self._by_call[tool.call if tool.call in calls else None].append(tool)

    def number_around(self, span: Recorded) -> int:
        outers = self._outer(span)
        return next((self._numbers[one] for one in outers if one in self._numbers), 0)

    def after(self, call: Recorded | None) -> list[Tool]:
        return list(map(self._written, self._by_call[call]))

    def _written(self, tool: RecordedTool) -> Tool:
        span, self._count = tool.span, self._count + 1
        self._numbers[span] = self._count
        result = tool.result and (
            self._recorded.result_of(tool) if tool.can_be_served else tool.result
        )
        if result:
            result = structs.replace(result, tool=None, asked_by=None)
        values = {
            "input": self._recorded.value(span.packed_input),
            "error": span.error or None,
            "result": result,
        }
        status = None if span.status == "ok" else span.status
        within = self.number_around(span)
        return Tool(tool.name, tool.call_id, within, status=status, **self._cleaned(values))


def written_in_parts(entries: Iterable[Entry], first_tools: Sequence[Tool] = ()) -> Iterator[str]:
    """Of entries that have their whole requests and replies, which may not fit in memory."""
    yield f'{{\n  "{KEY}": {VERSION},'
    if first_tools:
        yield f'\n  "tools": {_laid_out(json.decode(json.encode(first_tools)), "  ")},'
    yield '\n  "calls": ['
    requests: dict[int, Object] = {}  # the latest ones, by their number
    for number, entry in enumerate(entries, 1):
        request, name = entry.request, history_name(entry.request)
        shared = {n: _shared(one.get(name), request.get(name)) for n, one in requests.items()}
        if after := max(reversed(shared), key=shared.__getitem__, default=0):
            base, entry.after, entry.keeps = requests[after], after, shared[after]
            entry.drops = [key for key in base if key not in request]
            entry.request = {k: one for k, one in request.items() if base.get(k, ...) != one}
            entry.request |= {name: request[name][entry.keeps :]} if entry.keeps else {}
        requests[number] = request
        requests.pop(number - _CALLS_TRIED, None)
        entry.reply = _folded(entry.reply)
        call = _laid_out(json.decode(json.encode(entry)), "    ")
        yield f"{',' * (number > 1)}\n    {call}"
    yield "\n  ]\n}\n"


def _shared(old: Any, new: Any) -> int:
    return shared_start(old, new) if isinstance(old, list) and isinstance(new, list) else 0


def _leaves(value: Any, path: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    if isinstance(value, dict | list) and value:
        for key, one in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(one, (*path, key))
    else:
        yield path, value


def _folded(reply: Object) -> Object:
    """Frames of one shape are written as the first, and the values in which the others differ."""
    if "frames" not in reply:
        return reply
    frames = [
        {key: one for key, one in frame.items() if key != _PADDING} if as_object(frame) else frame
        for frame in reply["frames"]
    ]
    names, folds = reply.get("names") or [""] * len(frames), []
    flat = ((name, one, dict(_leaves(one))) for name, one in zip(names, frames, strict=True))
    for _, group in groupby(flat, lambda one: (one[0], list(one[2]))):
        (name, frame, first), *rest = group
        named = known({"name": name or None})
        columns = {path: [leaves[path] for *_, leaves in rest] for path in first if path}
        then = [
            {"at": path, "values": values}
            for path, values in columns.items()
            if any(one != first[path] for one in values)
        ]
        folds.append(named | {"frame": frame} | known({"then": then or None}))
        folds += [] if then else [named | {"frame": one} for _, one, _ in rest]
    return {key: one for key, one in reply.items() if key not in ("frames", "names")} | {
        "stream": folds
    }


def _laid_out(value: Any, indent: str) -> str:
    """What fits on a line stays on one, and so does a list of plain values."""
    line = json.format(json.encode(value), indent=0).decode()
    members = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    )
    is_flat = not isinstance(value, dict) and not any(isinstance(m, dict | list) for m in members)
    if is_flat or not value or len(indent + line) <= _WIDTH:
        return line
    inner = indent + "  "
    keys = [f"{json.encode(key).decode()}: " for key in value] if as_object(value) else None
    lines = (
        inner + (keys[n] if keys else "") + _laid_out(one, inner) for n, one in enumerate(members)
    )
    return line[0] + "\n" + ",\n".join(lines) + f"\n{indent}{line[-1]}"
