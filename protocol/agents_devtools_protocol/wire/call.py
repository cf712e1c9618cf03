"""Report one model call, with all its attempts, as the events of one span."""

import re
from collections.abc import Callable

from msgspec import Raw, json

from agents_devtools_protocol import limits
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.providers import api_named, embeddings
from agents_devtools_protocol.providers.common import failure_of
from agents_devtools_protocol.values import CONTENT, Object, as_object, as_objects, as_text, known
from agents_devtools_protocol.wire import vector_budget
from agents_devtools_protocol.wire.attempts import Attempts, Report
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.description import describe
from agents_devtools_protocol.wire.endpoints import UNREAD, Endpoint, members_of
from agents_devtools_protocol.wire.history import within
from agents_devtools_protocol.wire.reply import Reply
from agents_devtools_protocol.wire.unread import NOT_READ, UnreadReply, input_of

_BILL = ("usage", "other_usage", "billed_tools", "cache_write_tokens", "reasoning_tokens")
_OF_THE_START = dict.fromkeys(("command", "commit", "location"))
_LONG_CACHE = re.compile(rb'"ttl": ?"1h"').search
_MOST_PENDING = 1_000
_PASSING = (408, 409, 429)  # with these and with 5xx, an SDK may try again

# Background responses that have not ended, by their id.
pending: dict[str, "WireCall"] = {}


class WireCall:
    """Not thread-safe. `span` has the span's ids, and any `name`, `kind` or `attributes`."""

    def __init__(
        self,
        endpoint: Endpoint,
        span: Object,
        report: Report,
        keeps_content: bool,
        keys: Callable[[str], str],
    ) -> None:
        """`keys` removes the caller's API keys from a text."""
        self.span = span
        self.is_over = False
        self.is_pending = False
        self.vectors = vector_budget.of_this_process
        self._endpoint = endpoint
        self._report = report
        self._keeps_content = keeps_content
        self._without_keys = keys
        self._api: str | None = None
        self._head: Head | None = None
        self._reply: Reply | None = None
        self._fields: Object | None = None  # of the latest attempt, once it is over
        self._ended_well: tuple[Object, Reply] | None = None  # while the stream may still break
        self._began = self._attempt_began = self._attempt_ended = 0.0
        self._first_token: float | None = None
        self._attempts = Attempts(span, report)
        self._has_delta = False
        self._unreported = 0
        self._asks_for_long_cache = False
        self._texts, self._is_query = 0, False  # of a request for embeddings

    @property
    def is_model_call(self) -> bool:
        return self._api is not None

    @property
    def has_failed(self) -> bool:
        return bool(self._fields and self._fields.get("error"))

    def send(
        self,
        body: bytes | None,
        now: float,
        with_input: bool = False,
        attributes: Object | None = None,
    ) -> None:
        """An attempt begins. Unless `with_input`, the collector will translate its messages.
        `attributes` are those that its headers and its query give."""
        members = members_of(body)
        if self._api is None:
            self._api, self._began = self._endpoint.api_for(members), now
            if self._api is None:
                return
        else:
            self._retry(now)
        self._attempt_began, self._reply, self._fields, self.is_over = now, None, None, False
        self._ended_well = None
        self._asks_for_long_cache = self._api == "anthropic" and bool(_LONG_CACHE(body or b""))
        name, model, given = describe(self._endpoint, self._api, members or {}, self._keeps_content)
        self.span.setdefault("name", name)
        self.span.setdefault("kind", "step" if self._api == "embeddings" else "llm")
        start: Object = {"model": model}
        start["attributes"] = given | (attributes or {}) | self.span.pop("attributes", {})
        if self._api == UNREAD:
            start["attributes"]["unread"] = NOT_READ
            start["input"] = input_of(members)
        elif members is None:
            start["attributes"]["unread"] = "The request's body could not be read"
        elif self._keeps_content:
            if self._api == "embeddings":
                self._texts = len(embeddings.texts_in(members)[1])
                self._is_query = (
                    self._texts == 1 and len(body or b"") <= limits.EMBEDDED_QUERY_BYTES
                )
            members = within(self._api, members, limits.REQUEST_BYTES // (2 if with_input else 1))
            start |= {"api": self._api, "request": members}
            if with_input:
                start["input"] = (
                    api_named(self._api).messages(decode_json(json.encode(members))) or None
                )
        self._emit("span:start", self.span | start, now)

    def mark(self, marks: Object) -> None:
        """Note what a replay did to this attempt."""
        self._attempts.mark(marks, self._began)

    def answer(self, head: Head) -> None:
        """A response has begun. Giving the same `head` object again does nothing."""
        if self._api is not None and head is not self._head:
            reply = UnreadReply(head) if self._api == UNREAD else Reply(self._api, head)
            self._head, self._reply, self._fields = head, reply, None

    def feed(self, chunks: list[tuple[float, bytes]]) -> None:
        """Chunks of the body, each with the time at which the caller got it. Their text becomes
        one delta, at the time of the last."""
        if (reply := self._reply) is None or self._fields is not None or not chunks:
            return
        texts, thoughts = [], []
        for now, chunk in chunks:
            said, thought = reply.feed(chunk)
            if reply.has_output and self._first_token is None:
                self._first_token = now - self._attempt_began
            if self._has_delta:
                texts.append(said)
                thoughts.append(thought)
            elif said or thought:  # until the call ends, only this tells its first token's time
                self._delta(reply, said, thought, now)
        if any(texts) or any(thoughts):
            self._delta(reply, "".join(texts), "".join(thoughts), now)
        if reply.is_over and reply.is_success:  # the caller may never ask for the end
            self.attempted(now, True)
            fields: Object = self._fields or {}
            self.end(now, {})
            self._ended_well = None if "status" in fields else (fields, reply)

    def _delta(self, reply: Reply, said: str, thought: str, now: float) -> None:
        if self._keeps_content and reply.is_success:
            self._has_delta = True
            ids = {"spanId": self.span["spanId"], "runId": self.span["runId"]}
            texts = known({"text": said or None, "reasoning": thought or None})
            self._report("span:delta", ids | texts, now)

    def attempted(self, now: float, is_whole: bool, error: str | None = None) -> None:
        """End the attempt. Its body was read to the end, abandoned, or broken off by `error`."""
        if error and self._ended_well is not None:  # it broke after its last event
            self._fields, self._reply = self._ended_well
            self._fields |= {"status": "error", "error": error}
            self._attempt_ended, self.is_over, self._ended_well = now, False, None
        if self._api is None or self._fields is not None:
            return
        reply = self._reply
        fields = reply.outcome(is_whole) if reply else {"attributes": {}}
        if self._api == "embeddings" and self._keeps_content and reply and reply.is_success:
            self._pack_vectors(fields)
        if said := fields.get("error"):
            brief = said.partition(":")[0] if reply and not reply.is_success else "The model failed"
            brief = failure_of(fields["attributes"].get("finish_reason")) or brief
            fields |= {
                "status": "error",
                "error": self._without_keys(said) if self._keeps_content else brief,
            }
            if "reply" in fields:
                fields["reply"] = Raw(self._without_keys(as_text(fields["reply"])))
        elif (error or not (reply and reply.is_over)) and "status" not in fields:
            if error:
                fields |= {"status": "error", "error": error}
            elif is_whole:
                fields |= {"status": "interrupted", "error": "The stream ended early"}
            else:
                fields["status"] = "cancelled"
        self._qualify_bill(fields)
        self._fields, self._attempt_ended = fields, now

    def may_be_retried(self) -> None:
        """The attempt has failed, and the SDK may now wait a long time before it tries again."""
        status = self._reply.head.status if self._reply else 0
        if (
            self._fields is not None
            and not self.is_over
            and (status in _PASSING or not 300 <= status < 500)
        ):
            self._report_failure()
            # The attributes of the span's end replace these.
            ids = {name: self.span[name] for name in ("spanId", "runId")}
            failure = {"attributes": {"failed_attempt": self._fields.get("error")}}
            self._report("span:update", ids | failure, self._attempt_ended)

    def _report_failure(self) -> None:
        reason = (self._fields or {}).get("error") or "No answer"
        self._attempts.failed(self._began, self._attempt_ended, reason)

    def _pack_vectors(self, fields: Object) -> None:
        if (body := fields["reply"].pop("body", None)) is None:
            return
        if small := self.vectors.kept(body, self._is_query):
            fields["reply"]["body"] = small
        else:
            fields["reply"]["cut"] = True
            fields["attributes"]["vectors_left_out"] = self._texts

    def _qualify_bill(self, fields: Object) -> None:
        """Add the facts about the price that need the request as well as the reply."""
        attributes, unknown = fields["attributes"], []
        if "anthropic." in (self._endpoint.model or ""):
            fields.pop("model", None)  # keep the URL's model name, which has the region
        if "inputTokens" in fields and "outputTokens" not in fields and "status" in fields:
            unknown.append("unreported_output")
        has_lifetimes = "cache_creation" in as_object(attributes.get("usage"))
        if self._asks_for_long_cache and attributes.get("cache_write_tokens") and not has_lifetimes:
            unknown.append("unreported_cache_lifetime")
        if unknown:
            attributes["other_usage"] = [*attributes.get("other_usage", ()), *unknown]

    def end(self, now: float, ending: Object) -> None:
        """No attempt follows. `ending` is what the caller knows, such as the exception it got."""
        if self.is_over or self._api is None:
            return
        self.attempted(now, False, ending.get("error"))
        fields, reply, attempts = self._fields or {}, self._reply, self._attempts
        is_answered = reply is not None and reply.is_success
        if fields.get("status") == "running" or (
            self.is_pending and not (is_answered and reply and reply.is_over)
        ):
            self._wait(as_text(fields["attributes"].get("response_id")))
            return
        attributes = as_object(ending.get("attributes")) | fields["attributes"]
        if attempts.retries or attempts.marks or attempts.fault:
            attributes |= attempts.attributes()
        if self._unreported:
            attributes["unreported_attempts"] = self._unreported
        if "given" in attributes:  # the try has the bill, and a typed reply has none
            fields = {name: one for name, one in fields.items() if not name.endswith("Tokens")}
            fields["costUsd"] = 0
            attributes = {name: one for name, one in attributes.items() if name not in _BILL}
        if "paused_ms" in attributes or "was_held" in attempts.marks:
            self._first_token = None
        if ending.get("status") in ("error", "cancelled") and "status" in fields:
            fields = fields | {"status": ending["status"], "error": ending.get("error")}
        elif "output" in ending and not is_answered:  # a framework got its answer elsewhere
            fields = {}
        if (self._first_token or 0) > now - self._began:  # the clock has stepped
            self._first_token = None
        timing = {
            "durationMs": round(now - self._began, 3),
            "firstTokenMs": self._first_token and round(self._first_token, 3),
        }
        end: Object = (
            ending | {"status": "ok", "error": None} | fields | timing | {"attributes": attributes}
        )
        end["replayed"] = attempts.marks.get("replayed", end.get("replayed"))
        self._emit("span:end", self.span | end | _OF_THE_START, now)
        if hosted := as_object(end.get("output")).get("hosted_tools"):
            self._hosted_tools(as_objects(hosted), now)
        attempts.end(self._began, now, end["status"], end.get("error"))
        if pending:
            pending.pop(as_text(attributes.get("response_id")), None)
        self.is_over, self.is_pending, self._reply = True, False, None
        self._fields = {"error": end.get("error")}

    def give_up(self, now: float, ending: Object) -> None:
        """The rest of the reply will not be seen, so `ending` is all that is known of it."""
        if not self.is_over and self._api is not None:
            self._emit("span:end", self.span | ending | {"attributes": {}}, now)
            self.is_over, self._reply = True, None

    def _wait(self, response_id: str) -> None:
        self.is_pending = True
        if response_id:
            pending[response_id] = self
        if len(pending) > _MOST_PENDING:
            del pending[next(iter(pending))]

    def _retry(self, now: float) -> None:
        self.attempted(now, False)
        self._report_failure()
        # The failed attempt may have been billed, unless the provider refused it.
        is_refused = self._reply is not None and not self._reply.is_success
        self._unreported += not is_refused and "replayed" not in self._attempts.marks
        self._first_token = None
        self._attempts.retry(now, now - self._attempt_ended)

    def _hosted_tools(self, tools: list[Object], now: float) -> None:
        """Report the tools that the provider ran. Their times are unknown, so they are untimed."""
        for number, tool in enumerate(tools, 1):
            error = tool.get("error")
            fields = {
                "spanId": f"{self.span['spanId']}-{number}",
                "runId": self.span["runId"],
                "parentId": self.span["spanId"],
                "kind": "tool",
                "name": tool.get("name"),
                "status": "error" if error else "ok",
                "error": error and (error if self._keeps_content else "The tool failed"),
                "timed": False,
                "input": tool.get("input"),
                "output": tool.get("output"),
                "attributes": {"hosted": True},
            }
            self._emit("span:end", fields, now)

    def _emit(self, event_type: str, fields: Object, now: float) -> None:
        fields = known(fields)
        sizes = {}
        for name in CONTENT:
            if name in fields and not self._keeps_content:
                del fields[name]
            elif name in fields:
                fields[name] = Raw(json.encode(fields[name]))
                sizes[name] = len(fields[name])
        while sum(sizes.values()) > limits.HISTORY_BYTES:
            name = "reply" if "reply" in sizes else max(sizes, key=sizes.__getitem__)
            del fields[name], sizes[name]
            fields["attributes"]["unread"] = f"The {name} is too large to keep"
        self._report(event_type, fields, now)
