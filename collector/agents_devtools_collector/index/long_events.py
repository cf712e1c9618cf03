"""Abridge the long values that a log line holds inline, before DuckDB gets the line.

DuckDB reads two thousand payloads at once, whatever their size. A span's input and output are
shared blobs already. This is for the rest: errors, deltas, state and the user's own events.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby

from msgspec import DecodeError, Raw, json

from agents_devtools_collector.sql import catalog
from agents_devtools_collector.store.abridging import Abridger
from agents_devtools_collector.store.entries import read_line
from agents_devtools_collector.store.references import PACKED_END, REFERENCE, STRING, canonical
from agents_devtools_protocol.lenient_json import decode_json, raw_members

LONG_BYTES = 16 * 1024
_OF_A_SPAN = ("error", "text", "reasoning", "message", "stack", "causes")
_MOST_MEMBERS = 50


def abridged(lines: bytes, abridger: Abridger) -> bytes:
    """The same lines with their long values abridged. `abridger.whole_json` restores them."""
    parts: list[bytes] = []
    done = start = 0
    while start + LONG_BYTES < len(lines):
        if (last := lines.rfind(b"\n", start, start + LONG_BYTES)) >= 0:
            start = last + 1
            continue
        end = lines.index(b"\n", start)
        line = lines[start:end]
        with suppress(DecodeError, RecursionError, OSError):  # it is loaded as it is
            line = _line(line, abridger)
        parts += lines[done:start], line
        done, start = end, end + 1
    return b"".join([*parts, lines[done:]]) if parts else lines


def _line(line: bytes, abridger: Abridger) -> bytes:
    event = read_line(line).event
    members = raw_members(event.payload)
    if event.type.startswith("span:"):
        long = [name for name in _OF_A_SPAN if len(members.get(name, b"")) >= LONG_BYTES]
        if not long:
            return line
        payload = json.encode(members | {one: _value(one, members[one], abridger) for one in long})
    elif line.endswith(PACKED_END) or _is_read_whole(event.type):
        return line
    else:
        payload = b"{%b}" % b",".join(_members(members, abridger))
    return line.replace(bytes(event.payload), payload, 1)


def _value(name: str, value: Raw, abridger: Abridger) -> Raw:
    def string(text: bytes) -> bytes:
        if len(text) < LONG_BYTES or len((whole := decode_json(text)).encode()) < LONG_BYTES:
            return text
        return json.encode(abridger.text(whole))

    if name == "causes":  # their errors are compared with those of other spans
        return Raw(STRING.sub(lambda found: string(found[0]), value))
    if memoryview(value)[0] == ord('"'):
        return Raw(string(bytes(value)))
    return value if name == "error" else Raw(abridger.value(canonical(value)))


def _members(members: dict[str, Raw], abridger: Abridger) -> Iterator[bytes]:
    """If a payload has very many members, only the first ones and those that SQL reads stay."""
    first = {*list(members)[:_MOST_MEMBERS], *_names_read()}
    for stays, names in groupby(members, first.__contains__):
        group = {name: members[name] for name in names}
        if not stays:
            yield abridger.value(canonical(json.encode(group))[1:-1]) + b":0"
            continue
        for name, value in group.items():
            is_long = len(value) >= LONG_BYTES and not name.endswith(("id", "Id"))
            if is_long or REFERENCE.search(value):  # a false reference must not be followed
                group[name] = _value(name, value, abridger)
        yield json.encode(group)[1:-1]


@cache
def _names_read() -> frozenset[str]:
    loaded = re.findall(r'"(\w+)": "[A-Z]+"', catalog.sql_file("load.sql"))
    return frozenset([*loaded, "error", "snapshot", "delta"])


@cache
def _types_of_views() -> frozenset[str]:
    return frozenset(one for view in catalog.views().values() for one in view.event_types)


def _is_read_whole(event_type: str) -> bool:
    """Views and rules do not expand markers in these events, so they must not be abridged."""
    return event_type in _types_of_views() or event_type.startswith(("devtools:", "loop:"))
