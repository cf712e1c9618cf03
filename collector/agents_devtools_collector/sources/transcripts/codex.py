"""A session log of Codex: the items of OpenAI's Responses API, with events between them."""

import re
from hashlib import sha256
from pathlib import PureWindowsPath

from msgspec import json

from agents_devtools_collector.conversation.tool_failure import failure_in
from agents_devtools_collector.sources.transcripts.steps import (
    Compaction,
    Ending,
    Input,
    Instructions,
    Lack,
    Reply,
    Result,
    Thread,
)
from agents_devtools_collector.store.entries import Fields, time_of
from agents_devtools_protocol.conversation import text_in
from agents_devtools_protocol.providers import responses
from agents_devtools_protocol.providers.common import count, error_text
from agents_devtools_protocol.values import Object, as_object, as_text, known, parsed

_KINDS = (b'"session_meta"', b'"turn_context"', b'"response_item"', b'"event_msg"')
_OWN_WORDS = re.compile(r"\s*(?:<[a-z_ ]+>|# AGENTS\.md)").match  # which Codex sends as the user
_REFUSED = ("unsupported ", "apply_patch verification failed", "failed ", "execution error")


def recognises(fields: Fields) -> bool:
    return "payload" in fields and bytes(fields.get("type", b"")) in _KINDS


class _Response:
    def __init__(self, at: float, model: object) -> None:
        self.call = Reply(at, "")
        self.model = model
        self.items: list[Object] = []
        self.usage: Object = {}
        self.total: object = None
        # Old versions log the usage first, and then each item beside its result.
        self.goes_on = False
        self.is_over = False


class Codex:
    def __init__(self) -> None:
        self._sessions: list[_Session] = []

    def add(self, line: Object) -> None:
        """Logs may have been joined. But a fork, too, has the first line of another session."""
        own = line.get("type") == "session_meta" and as_object(line.get("payload")).get("id")
        if not self._sessions or (own and own != self._sessions[-1].origin):
            self._sessions.append(_Session())
        self._sessions[-1].add(line)

    def threads(self) -> list[Thread]:
        return [session.thread() for session in self._sessions]


class _Session:
    def __init__(self) -> None:
        lacks: list[Lack] = ["system", "tools", "call_starts"]
        self._thread = Thread("", "", "codex", "main", lacks)
        self._replies: list[_Response] = []
        self._reply: _Response | None = None
        self.origin = ""  # the session that this one is a fork of, or else itself
        self._model: object = None
        self._provider: object = None
        self._total: object = None
        self._has_records = False
        self._failed: set[str] = set()

    def add(self, line: Object) -> None:
        kind, payload, at = line.get("type"), as_object(line.get("payload")), time_of(line)
        if kind == "session_meta":
            self._describe(payload, at)
        elif kind == "turn_context":
            self._model, self._reply = payload.get("model") or self._model, None
        elif kind == "response_item":
            self._item(payload, at)
        elif kind == "token_usage_record":
            self._has_records = True
            self._usage(payload.get("usage"), payload.get("thread_token_usage"), at)
        elif kind == "compacted":
            summary = payload.get("replacement_history") or as_text(payload.get("message"))
            self._thread.steps.append(Compaction(at, responses.messages_of_items(summary)))
            self._reply = None
        elif kind == "event_msg":
            self._event(payload, at)

    def thread(self) -> Thread:
        for number, reply in enumerate(self._replies):
            usage = reply.usage and _as_in_the_api(reply.usage)
            whole = {"model": reply.model, "output": reply.items, "usage": usage}
            reply.call.fields = responses.read(whole | {"status": "completed"})
            reply.call.fields["attributes"] |= known(
                {"provider": self._provider, "api": "responses"}
            )
            mark = [self.origin, reply.total or number, reply.call.fields.get("output")]
            reply.call.id = sha256(json.encode(mark)).hexdigest()[:16]
        return self._thread

    def _describe(self, session: Object, at: float) -> None:
        thread, own = self._thread, as_text(session.get("id"))
        self.origin = as_text(session.get("forked_from_id")) or own
        if thread.id:
            return
        thread.id, thread.conversation_id = own, as_text(session.get("session_id")) or own
        thread.instance = PureWindowsPath(as_text(session.get("cwd"))).name or "main"
        if "subagent" in as_object(session.get("source")):
            thread.title = as_text(session.get("agent_nickname")) or "sub-agent"
        self._provider = session.get("model_provider")
        if text := as_text(as_object(session.get("base_instructions")).get("text")):
            thread.steps.append(Instructions(at, [{"role": "system", "content": text}]))
            thread.lacks.remove("system")

    def _item(self, item: Object, at: float) -> None:
        if item.get("type") == "ghost_snapshot":  # for undoing, and never sent
            return
        if responses.is_the_models(item) and item.get("type") != "agent_message":
            reply = (
                self._reply if self._reply and not self._reply.is_over else self._begin_reply(at)
            )
            reply.items.append(item)
            reply.call.at = reply.call.at if reply.goes_on else at
            return
        for message in responses.messages_of_items([item]):
            if message["role"] == "tool":
                started = as_text(as_object(parsed(message["content"])).get("agent_id")) or None
                self._thread.steps.append(Result(at, message, self._ending(message), started))
                if self._reply:
                    self._reply.is_over = not self._reply.goes_on
                continue
            is_prompt = message["role"] == "user" and not _OWN_WORDS(text_in(message))
            self._thread.steps.append(Input(at, [message], self._run_id() if is_prompt else None))
            self._reply = None if is_prompt else self._reply

    def _event(self, event: Object, at: float) -> None:
        kind, item, steps = event.get("type"), as_object(event.get("item")), self._thread.steps
        if kind == "token_count" and not self._has_records:
            info = as_object(event.get("info"))
            self._usage(info.get("last_token_usage"), info.get("total_token_usage"), at)
        elif kind == "user_message" or item.get("type") == "UserMessage":
            said = as_text(event.get("message")) or text_in(item)
            last = steps[-1] if steps else None
            if isinstance(last, Input) and said and text_in(last.messages[0]) == said:
                last.run_id, self._reply = last.run_id or self._run_id(), None
        elif item.get("status") == "failed":
            self._failed.add(as_text(item.get("id")))
        elif kind in ("task_complete", "turn_complete", "turn_aborted", "error"):
            error = event.get("message") if kind == "error" else event.get("error")
            error = error_text(parsed(error_text(error)))
            status = "cancelled" if kind == "turn_aborted" else "error" if error else "ok"
            steps.append(Ending(at, status, error))
            self._reply = None

    def _usage(self, usage: object, total: object, at: float) -> None:
        """It is said again at each change of the rate limits, with the same total."""
        figures = as_object(usage)
        total = [
            count(as_object(total) or figures, key) for key in ("input_tokens", "output_tokens")
        ]
        if total == self._total or not count(figures, "input_tokens"):
            return
        reply = self._reply if self._reply and not self._reply.usage else self._begin_reply(at)
        reply.usage, reply.total, reply.goes_on, self._total = (
            figures,
            total,
            not reply.items,
            total,
        )
        reply.is_over = not reply.goes_on

    def _begin_reply(self, at: float) -> _Response:
        self._reply = _Response(at, self._model)
        self._replies.append(self._reply)
        self._thread.steps.append(self._reply.call)
        return self._reply

    def _run_id(self) -> str:
        return f"{self._thread.id}-{len(self._thread.steps)}"

    def _ending(self, result: Object) -> Object:
        text = text_in(result)
        if text.startswith("aborted") or "aborted by user" in text[:80]:
            return {"status": "cancelled"}
        if text.startswith(_REFUSED) or as_text(result.get("tool_call_id")) in self._failed:
            return {"status": "error", "error": failure_in(result) or text[:2_000]}
        return {}


def _as_in_the_api(usage: Object) -> Object:
    written = usage.get("cache_write_input_tokens") or None
    cache = {"cached_tokens": usage.get("cached_input_tokens"), "cache_write_tokens": written}
    return {
        "input_tokens": usage.get("input_tokens"),
        "output_tokens": usage.get("output_tokens"),
        "input_tokens_details": known(cache),
        "output_tokens_details": known({"reasoning_tokens": usage.get("reasoning_output_tokens")}),
    }
