"""Read a file of calls, which is small enough to commit. docs/events.md has its form."""

from collections.abc import Iterator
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

KEY, VERSION = "agentsDevtoolsCalls", 1


class Tool(Struct, omit_defaults=True):
    name: str
    id: str = ""  # of the tool call
    within: int = 0  # the number of the tool that it ran inside
    input: Any = None
    status: str | None = None  # unless it was `ok`
    error: str | None = None
    result: Object | None = None  # a `ToolResult`


class Entry(Struct, omit_defaults=True):
    url: str
    within: int = 0  # the number of the tool that made this call
    after: int = 0  # the call whose request this one is a change to
    keeps: int = 0  # how many of that one's messages come first
    drops: list[str] = []
    request: Object = {}
    reply: Object = {}
    status: str | None = None  # unless it was `ok`
    error: str | None = None
    seconds: float | None = None
    tools: list[Tool] = []  # those that followed it; they count from 1 through the file


def read(document: Object, name: str) -> Iterator[Envelope]:
    """Raises BadEntry, or InputError for a later version."""
    if document[KEY] != VERSION:
        raise InputError(
            f"{name} has {KEY} {as_text(document[KEY])[:20]!r}, and this release reads {VERSION}. "
            "Upgrade agents-devtools if a later one wrote it."
        )
    requests: list[Object] = []
    places: list[Object] = [{}]  # for each tool, the ids of what is inside it
    try:
        yield from _tool_events(convert(document.get("tools", []), list[Tool]), 0, places)
        for number, entry in enumerate(convert(document.get("calls"), list[Entry]), 1):
            base = requests[entry.after - 1] if entry.after else {}
            request = {k: one for k, one in base.items() if k not in entry.drops} | entry.request
            if entry.keeps:
                history = history_name(request)
                request[history] = base[history][: entry.keeps] + request[history]
            yield from _events(entry, request, _unfolded(entry.reply), number, places[entry.within])
            yield from _tool_events(entry.tools, number, places)
            requests.append(request)
    except (ValidationError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{name} is damaged near call {len(requests) + 1}: {error}") from None


def _tool_events(tools: list[Tool], call: int, places: list[Object]) -> Iterator[Envelope]:
    for tool in tools:
        span_id = f"tool-{len(places)}"
        ids = {"spanId": span_id, "runId": span_id} | places[tool.within]
        places.append({"runId": ids["runId"], "parentId": span_id})
        payload = ids | {
            "name": tool.name,
            "kind": "tool",
            "askedBy": f"call-{call}" if call else None,
            "attributes": known({"tool_call_id": tool.id or None}),
            "input": tool.input,
            "output": as_object(tool.result).get("value"),
            "reply": tool.result,
            "status": tool.status or "ok",
            "error": tool.error,
            "timed": False,
        }
        kind = "span:start" if tool.status == "running" else "span:end"
        yield envelope(kind, "calls", "main", known(payload), NO_TIME + call * 2 + 1.5)


def _events(
    entry: Entry, request: Object, reply: Object, number: int, place: Object
) -> list[Envelope]:
    if (endpoint := endpoint_of("POST", entry.url)) is None:
        raise BadEntry(f"the URL of call {number} is not that of a model")
    events, now, span_id = [], NO_TIME + number * 2, f"call-{number}"

    def report(kind: str, payload: Object, at: float) -> None:
        if kind == "span:end" and payload["spanId"] == span_id:
            took = entry.seconds and entry.seconds * 1000
            payload |= {"timed": False, "durationMs": took, "firstTokenMs": None}
            payload |= {
                "reply": reply or None,
                "status": entry.status or "ok",
                "error": entry.error,
            }
        if kind != "span:delta":
            events.append(envelope(kind, "calls", "main", known(payload), at))

    call = WireCall(endpoint, {"spanId": span_id, "runId": span_id} | place, report, True, str)
    call.send(json.encode(request), now)
    if reply:
        call.answer(Head(reply["status"], as_text(reply.get("contentType"))))
        call.feed([(now + 1, chunk) for chunk in chunks_of(reply)])
    if entry.status != "running":
        call.attempted(now + 1, True)
        call.end(now + 1, {})
    return events


def history_name(request: Object) -> str:
    return next((name for name in HISTORY_NAMES if isinstance(request.get(name), list)), "")


def _unfolded(reply: Object) -> Object:
    if "stream" not in reply:
        return reply
    frames, names = [], []
    for fold in reply["stream"]:
        own, then = [fold["frame"]], fold.get("then", [])
        for values in zip(*(one["values"] for one in then), strict=True):
            own.append(json.decode(json.encode(fold["frame"])))
            for one, value in zip(then, values, strict=True):
                holder = own[-1]
                for key in one["at"][:-1]:
                    holder = holder[key]
                holder[one["at"][-1]] = value
        frames += own
        names += [fold.get("name", "")] * len(own)
    rest = {key: one for key, one in reply.items() if key != "stream"}
    return rest | {"frames": frames} | ({"names": names} if any(names) else {})
