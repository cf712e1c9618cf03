"""A session log of Codex: the items of OpenAI's Responses API, with events between them."""

import re
from pathlib import PureWindowsPath

from agents_devtools_collector.sources.transcripts import codex_tools, line_types
from agents_devtools_collector.sources.transcripts.codex_forks import Copying
from agents_devtools_collector.sources.transcripts.codex_turns import Turns
from agents_devtools_collector.sources.transcripts.steps import (
    Compaction,
    Input,
    Instructions,
    Lack,
    Reply,
    Thread,
    id_of,
)
from agents_devtools_collector.store.entries import BadEntry, Fields, time_of
from agents_devtools_protocol import NO_TIME
from agents_devtools_protocol.conversation import text_in
from agents_devtools_protocol.providers import responses
from agents_devtools_protocol.providers.common import count, error_text
from agents_devtools_protocol.values import Object, as_object, as_text, known, parsed

_KINDS = (b'"session_meta"', b'"turn_context"', b'"response_item"', b'"event_msg"')
_IS_AN_ITEM = re.compile(r"(?:message|reasoning|_call|_output|compaction(?:_summary)?)$").search
# Newer versions log these events as completed items.
_AS_EVENTS = {
    "UserMessage": "user_message",
    "EnteredReviewMode": "entered_review_mode",
    "ExitedReviewMode": "exited_review_mode",
}


def recognises(fields: Fields) -> bool:
    if "payload" in fields:
        return bytes(fields.get("type", b"")) in _KINDS
    return _begins_an_early_log(fields)


def _begins_an_early_log(line: Fields | Object) -> bool:
    """The first versions wrote bare items after this line, with no times and no usage."""
    return line.keys() - {"git"} == {"id", "timestamp", "instructions"}


class _Response:
    def __init__(self, call: Reply, settings: Object, ancestors: list[str]) -> None:
        self.call = call
        self.settings = settings
        self.ancestors = ancestors  # the sessions that it may be copied from
        self.items: list[Object] = []
        self.usage: Object = {}
        self.total: object = None
        # Old versions log the usage first, and then each item beside its result.
        self.goes_on = False
        self.is_over = False


class Codex:
    def __init__(self) -> None:
        self._sessions: list[_Session] = []
        self._is_early = False

    def add(self, line: Object) -> None:
        if _begins_an_early_log(line):
            self._is_early = True
            self._sessions.append(_Session(line, NO_TIME, ["times", "usage"]))
        elif self._is_early and "payload" not in line:
            if "record_type" not in line:
                self._sessions[-1].add_early(line)
        else:
            self._add(line, as_object(line.get("payload")), time_of(line))

    def _add(self, line: Object, payload: Object, at: float) -> None:
        """Logs may have been joined. But a fork, too, has the first line of another session."""
        last = self._sessions[-1] if self._sessions else None
        if line.get("type") != "session_meta":
            if last is None:
                self._sessions.append(last := _Session({}, at, ["call_starts"]))
            last.add(line, payload, at)
        elif not (last and last.takes_in(payload, at)):
            self._sessions.append(_Session(payload, at, ["call_starts"]))

    def threads(self) -> list[Thread]:
        return [session.thread() for session in self._sessions]


class _Session:
    def __init__(self, session: Object, at: float, lacks: list[Lack]) -> None:
        self._thread = _thread_of(session, at, lacks)
        self._copying = Copying(session, at)
        self._turns = Turns(self._thread, self._copying)
        self._tools = codex_tools.Tools()
        self._replies: list[_Response] = []
        self._reply: _Response | None = None
        self._settings: Object = {"provider": session.get("model_provider")}
        self._total: object = None
        self._is_empty = True
        self._has_records = False
        self._is_review_told = False

    def takes_in(self, other: Object, at: float) -> bool:
        """Whether this is its own first line again, or the copy of an ancestor's."""
        own, copying = as_text(other.get("id")), self._copying
        if own in ("", self._thread.id):
            return True
        is_named = own in copying.ancestors and not self._replies
        is_copy = is_named or (self._is_empty and copying.is_recent(at))
        for ancestor in (own, as_text(other.get("forked_from_id"))) if is_copy else ():
            copying.copy_from(ancestor or own)
        return is_copy

    def add(self, line: Object, payload: Object, at: float) -> None:
        kind, self._is_empty = line.get("type"), False
        self._copying.follow(line, payload, at)
        if kind == "response_item":
            self._item(payload, at)
        elif kind == "event_msg":
            self._event(payload, at)
        elif kind == "turn_context":
            self._set(payload, *payload.keys() & {"service_tier"})
            self._reply = None
        elif kind == "token_usage_record":
            self._has_records = True
            self._usage(payload, payload.get("usage"), payload.get("thread_token_usage"), at)
        elif kind == "compacted":
            self._compact(payload, at)
        elif kind == "inter_agent_communication":
            self._item(payload | {"type": "agent_message"}, at)
        elif kind not in line_types.CODEX_PASSED:
            raise line_types.unknown(kind) if kind else BadEntry("`type` is missing")

    def add_early(self, item: Object) -> None:
        self._item(item, NO_TIME + len(self._thread.steps))

    def thread(self) -> Thread:
        for number, reply in enumerate(self._replies):
            whole = reply.settings | {"output": reply.items, "status": "completed"}
            call, mark = reply.call, reply.total or number
            call.fields = responses.read(whole | {"usage": reply.usage and _as_in_api(reply.usage)})
            call.fields["attributes"] |= known({"provider": whole["provider"], "api": "responses"})
            # Without an id, only what was said tells one log from another.
            call.id = id_of([self._thread.id or call.fields.get("output"), mark])
            call.originals = [id_of([one, mark]) for one in reply.ancestors if reply.total]
        return self._thread

    def _set(self, given: Object, *names: str) -> None:
        """Takes these settings, and the model if it is named. Calls share the dictionary."""
        new = {name: given.get(name) for name in names} | known({"model": given.get("model")})
        if new.get("service_tier") == "fast":  # Codex's name for it
            new["service_tier"] = "priority"
        self._settings = self._settings | new

    def _compact(self, compacted: Object, at: float) -> None:
        said, lacks = as_text(compacted.get("message")), self._thread.lacks
        history = responses.messages_of_items(compacted.get("replacement_history") or said)
        self._thread.steps.append(Compaction(at, history))
        self._turns.compacted()
        self._reply = None
        # The server summarised, and early versions did not log what that used.
        if not (said or self._has_records or self._copying.is_on or "side_calls" in lacks):
            lacks.append("side_calls")

    def _item(self, item: Object, at: float) -> None:
        kind, steps = as_text(item.get("type")), self._thread.steps
        if kind in line_types.CODEX_UNSENT:
            return
        if not (_IS_AN_ITEM(kind) or "role" in item):
            raise line_types.unknown("response_item", kind)
        if kind == "agent_message":  # from another agent
            [message] = responses.messages_of_items([item])
            self._reply = None
            self._turns.add_agent_message(message, as_text(item.get("author")), at)
        elif self._is_review_told and item.get("role") == "assistant":
            steps.append(Input(at, responses.messages_of_items([item])))
        elif responses.is_the_models(item):
            reply = self._reply if self._reply and not self._reply.is_over else self._begin(at)
            reply.items.append(item)
            reply.call.at = reply.call.at if reply.goes_on else at
            self._tools.asked(item)
        else:
            for message in responses.messages_of_items([item]):
                self._given(message, at)

    def _given(self, message: Object, at: float) -> None:
        if message["role"] == "tool":
            self._thread.steps.append(self._tools.result(message, self._thread, at))
            if self._reply:
                self._reply.is_over = not self._reply.goes_on
        elif self._turns.add_message(message, at):
            self._reply = None

    def _event(self, event: Object, at: float) -> None:
        kind = as_text(event.get("type"))
        if kind == "item_completed":
            event = as_object(event.get("item"))
            kind = _AS_EVENTS.get(as_text(event.get("type")), kind)
        if kind == "token_count":
            if not self._has_records and (info := as_object(event.get("info"))):
                self._usage({}, info.get("last_token_usage"), info.get("total_token_usage"), at)
        elif kind == "item_completed" or kind in codex_tools.EVENTS:
            self._tools.note(event)
        elif kind == "user_message":
            if self._turns.confirm(as_text(event.get("message")) or text_in(event)):
                self._reply = None
        elif kind == "thread_settings_applied":
            self._set(as_object(event.get("thread_settings")), "service_tier")
        elif kind not in line_types.CODEX_SHOWN:
            self._turn_event(kind, event, at)
            self._reply = None

    def _turn_event(self, kind: str, event: Object, at: float) -> None:
        # A sub-agent reviews, and Codex then writes its findings as if the model had said them.
        self._is_review_told = kind == "exited_review_mode"
        if kind in ("task_started", "turn_started"):
            self._turns.begin(at)
        elif kind in ("task_complete", "turn_complete", "turn_aborted", "error"):
            error = event.get("message") if kind == "error" else event.get("error")
            error = error_text(parsed(error_text(error)))
            status = "cancelled" if kind == "turn_aborted" else "error" if error else "ok"
            self._turns.end(status, error, at)
        elif kind == "thread_rolled_back":
            self._turns.undo(count(event, "num_turns") or 0, at)
        elif kind == "entered_review_mode":
            self._turns.review(as_text(event.get("user_facing_hint")), at)
        elif not self._is_review_told:
            raise line_types.unknown("event_msg", kind)

    def _usage(self, record: Object, usage: object, total: object, at: float) -> None:
        """Codex repeats a usage, with the same total, at each change of the rate limits."""
        figures = as_object(usage)
        total = [
            count(as_object(total) or figures, key) for key in ("input_tokens", "output_tokens")
        ]
        if total == self._total or not count(figures, "input_tokens"):
            return
        is_first, self._total = self._total is None, total
        if is_first and self._copying.ancestors and not (self._reply or record):
            return  # a fork's total begins as its parent's
        reply = self._reply if self._reply and not self._reply.usage else self._begin(at)
        reply.usage, reply.total, reply.goes_on = figures, total, not reply.items
        reply.is_over = not reply.goes_on
        stated = {name: record.get(name) for name in ("model", "service_tier")}
        reply.settings = reply.settings | known(stated | {"id": record.get("response_id")})

    def _begin(self, at: float) -> _Response:
        call, copying = Reply(at, "", is_copy=self._copying.is_on), self._copying
        self._reply = _Response(call, self._settings, [] if copying.is_sure else copying.ancestors)
        self._replies.append(self._reply)
        self._thread.steps.append(call)
        return self._reply


def _thread_of(session: Object, at: float, lacks: list[Lack]) -> Thread:
    own, source = as_text(session.get("id")), as_object(session.get("source"))
    project = PureWindowsPath(as_text(session.get("cwd"))).name or "main"
    conversation = as_text(session.get("session_id")) or own
    thread = Thread(own, conversation, "codex", project, ["tools", *lacks])
    if (kind := source.get("subagent")) is not None or session.get("parent_thread_id"):
        spawn = as_object(as_object(kind).get("thread_spawn")) | known(session)
        name = spawn.get("agent_nickname") or as_object(kind).get("other", kind)
        thread.title = name if isinstance(name, str) else "sub-agent"
        thread.parent_id = as_text(spawn.get("parent_thread_id")) or None
        if thread.parent_id and (path := as_text(spawn.get("agent_path"))):
            thread.aliases = [codex_tools.alias_of(thread.parent_id, path)]
    thread.forked_from = as_text(session.get("forked_from_id")) or None
    if session.get("history_base"):
        thread.lacks.append("inherited")
    if text := as_text(as_object(session.get("base_instructions")).get("text")):
        thread.steps.append(Instructions(at, [{"role": "system", "content": text}]))
    else:
        thread.lacks.append("system")
    return thread


def _as_in_api(usage: Object) -> Object:
    written = usage.get("cache_write_input_tokens") or None
    cache = {"cached_tokens": usage.get("cached_input_tokens"), "cache_write_tokens": written}
    return {
        "input_tokens": usage.get("input_tokens"),
        "output_tokens": usage.get("output_tokens"),
        "input_tokens_details": known(cache),
        "output_tokens_details": known({"reasoning_tokens": usage.get("reasoning_output_tokens")}),
    }
