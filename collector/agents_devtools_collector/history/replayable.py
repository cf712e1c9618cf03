"""Tell whether a kept session is worth replaying, and whether its command may be run again."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from agents_devtools_collector.base.file_part import whole_lines
from agents_devtools_collector.history.home import is_private
from agents_devtools_collector.history.sessions import Session, state_of_recording


class _Payload(msgspec.Struct, rename="camel"):
    span_id: str
    run_id: str | None = None
    kind: str | None = None
    status: str | None = None
    replayed: bool | None = None
    request: msgspec.Raw = msgspec.Raw()
    attributes: msgspec.Raw = msgspec.Raw()


class _Event(msgspec.Struct):
    type: str
    payload: _Payload


class _Line(msgspec.Struct):
    event: _Event


@dataclass(slots=True)
class _Span:
    kind: str | None = None
    status: str | None = None  # None while it is open
    has_request: bool = False
    is_replayed: bool = False
    is_miss: bool = False


@dataclass
class Survey:
    """What a session's spans say. It is read without the index, which is slow to start."""

    why_not: str | None  # why it is not the one that a user means by `replay`
    has_failure: bool = False  # of the program's own, after which the model was still answering
    ids: set[str] = field(default_factory=set)  # of its runs and spans


def survey(session: Session) -> Survey:
    if (state := state_of_recording(session)) != "kept":
        return Survey(f"its file is {state}")
    spans: dict[str, _Span] = defaultdict(_Span)
    runs = set()
    for event in _span_events(session):
        told = event.payload
        runs.add(told.run_id or told.span_id)
        span = spans[told.span_id]
        span.kind = span.kind or told.kind
        span.has_request |= bool(told.request)
        span.is_replayed |= bool(told.replayed)
        span.is_miss |= b'"replay_miss":true' in bytes(told.attributes)
        if event.type == "span:end":
            span.status = told.status or "ok"
    calls = {name: one for name, one in spans.items() if one.kind == "llm" and one.has_request}
    ended = [one for one in calls.values() if one.status]
    has_failed = (session.exit_status or 0) > 0 or any(
        one.status == "error" and one.kind != "llm" for one in spans.values()
    )
    is_answered = bool(ended) and ended[-1].status == "ok"
    return Survey(_why_not(session, ended), has_failed and is_answered, {*runs, *spans})


def _why_not(session: Session, calls: list[_Span]) -> str | None:
    """A session that is itself a replay counts only if it has live replies, and was not stopped."""
    if not calls:
        return "it has no model call"
    if any(one.is_miss for one in calls):
        return "it is a replay that missed"
    if not any(one.is_replayed for one in calls):
        return None
    if all(one.is_replayed or one.status != "ok" for one in calls):
        return "it is itself a replay"
    is_whole = session.exit_status is not None and 0 <= session.exit_status < 128
    return None if is_whole or session.kind != "run" else "it is a fork that was stopped"


def _span_events(session: Session) -> Iterator[_Event]:
    decode = msgspec.json.Decoder(_Line).decode
    with suppress(OSError), session.path.open("rb") as file:
        end = session.end or os.fstat(file.fileno()).st_size
        for line in whole_lines(file, session.start, end) or ():
            if b'"span:' in line and b'"type":"span:delta"' not in line:
                with suppress(msgspec.DecodeError, RecursionError):
                    yield decode(line).event


def why_no_command(session: Session) -> str | None:
    """None if its command may be run again as it stands."""
    if session.kind != "run":
        return "it was not started by `run`"
    if not session.command:
        return "its command was not kept"
    if session.is_command_altered:
        return "its command was changed when it was stored, as by redaction"
    # A data folder that came with a checkout, or that others can write, could name any command.
    with suppress(OSError):
        if is_private(session.listing.lstat()):
            return None
    return "its listing is not yours alone"
