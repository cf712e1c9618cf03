"""A file of model calls alone, small and readable enough to commit. docs/events.md has its form."""

from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile
from operator import eq
from typing import Any

from msgspec import Struct, ValidationError, convert, json

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.sources.replies import chunks_of
from agents_devtools_collector.store.entries import BadEntry
from agents_devtools_protocol import NO_TIME, Envelope
from agents_devtools_protocol.values import Object, as_object, as_text, envelope, known
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.call import WireCall
from agents_devtools_protocol.wire.endpoints import endpoint_of
from agents_devtools_protocol.wire.history import HISTORY_NAMES

KEY, _VERSION = "agentsDevtoolsCalls", 1
_CALLS_TRIED, _WIDTH = 50, 100
_PADDING = "obfuscation"  # OpenAI adds random letters to each frame

_Path = tuple[str | int, ...]


class Entry(Struct, omit_defaults=True):
    url: str
    after: int = 0  # the call whose request this one is written against
    keeps: int = 0  # how many of that one's messages come first
    drops: list[str] = []
    request: Object = {}
    reply: Object = {}
    status: str | None = None  # unless it was `ok`
    error: str | None = None
    seconds: float | None = None


def written_in_parts(entries: Iterable[Entry]) -> Iterator[str]:
    """Of entries that have their whole requests and replies, which may not fit in memory."""
    yield f'{{\n  "{KEY}": {_VERSION},\n  "calls": ['
    requests: dict[int, Object] = {}  # the latest ones, by their number
    for number, entry in enumerate(entries, 1):
        request, name = entry.request, _history_name(entry.request)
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


def read(document: Object, name: str) -> Iterator[Envelope]:
    """Raises BadEntry, or InputError for a later version."""
    if document[KEY] != _VERSION:
        raise InputError(
            f"{name} has {KEY} {as_text(document[KEY])[:20]!r}, and this release reads {_VERSION}. "
            "Upgrade agents-devtools if a later one wrote it."
        )
    requests: list[Object] = []
    try:
        for number, entry in enumerate(convert(document.get("calls"), list[Entry]), 1):
            base = requests[entry.after - 1] if entry.after else {}
            request = {k: one for k, one in base.items() if k not in entry.drops} | entry.request
            if entry.keeps:
                history = _history_name(request)
                request[history] = base[history][: entry.keeps] + request[history]
            yield from _events(entry, request, _unfolded(entry.reply), number)
            requests.append(request)
    except (ValidationError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{name} is damaged near call {len(requests) + 1}: {error}") from None


def _events(entry: Entry, request: Object, reply: Object, number: int) -> list[Envelope]:
    if (endpoint := endpoint_of("POST", entry.url)) is None:
        raise BadEntry(f"the URL of call {number} is not that of a model")
    events, now = [], NO_TIME + number * 2

    def report(kind: str, payload: Object, at: float) -> None:
        if kind == "span:end" and "parentId" not in payload:
            took = entry.seconds and entry.seconds * 1000
            payload |= {"timed": False, "durationMs": took, "firstTokenMs": None}
            payload |= {
                "reply": reply or None,
                "status": entry.status or "ok",
                "error": entry.error,
            }
        if kind != "span:delta":
            events.append(envelope(kind, "calls", "main", known(payload), at))

    call = WireCall(
        endpoint, dict.fromkeys(("spanId", "runId"), f"call-{number}"), report, True, str
    )
    call.send(json.encode(request), now)
    if reply:
        call.answer(Head(reply["status"], as_text(reply.get("contentType"))))
        call.feed([(now + 1, chunk) for chunk in chunks_of(reply)])
    if entry.status != "running":
        call.attempted(now + 1, True)
        call.end(now + 1, {})
    return events


def _history_name(request: Object) -> str:
    return next((name for name in HISTORY_NAMES if isinstance(request.get(name), list)), "")


def _shared(old: Any, new: Any) -> int:
    are_lists = isinstance(old, list) and isinstance(new, list)
    return sum(takewhile(bool, map(eq, old, new))) if are_lists else 0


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
    names, runs = reply.get("names") or [""] * len(frames), []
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
        runs.append(named | {"frame": frame} | known({"then": then or None}))
        runs += [] if then else [named | {"frame": one} for _, one, _ in rest]
    return {key: one for key, one in reply.items() if key not in ("frames", "names")} | {
        "stream": runs
    }


def _unfolded(reply: Object) -> Object:
    if "stream" not in reply:
        return reply
    frames, names = [], []
    for run in reply["stream"]:
        own, then = [run["frame"]], run.get("then", [])
        for values in zip(*(one["values"] for one in then), strict=True):
            own.append(json.decode(json.encode(run["frame"])))
            for one, value in zip(then, values, strict=True):
                holder = own[-1]
                for key in one["at"][:-1]:
                    holder = holder[key]
                holder[one["at"][-1]] = value
        frames += own
        names += [run.get("name", "")] * len(own)
    rest = {key: one for key, one in reply.items() if key != "stream"}
    return rest | {"frames": frames} | ({"names": names} if any(names) else {})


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
