"""A reply that the user can hand to the program, and what the page shows of it."""

from dataclasses import dataclass, field

from msgspec import json

from agents_devtools_collector.conversation.messages import Content, reply_in
from agents_devtools_collector.replay.answers import Answer
from agents_devtools_collector.replay.breakpoints.edits import Edit
from agents_devtools_protocol.hold import Sent
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.values import Object, as_object
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.call import WireCall
from agents_devtools_protocol.wire.endpoints import Endpoint

_OF_THE_CONNECTION = ("connection", "content-length", "keep-alive", "transfer-encoding")
_SHOWN = ("status", "error", "model", "inputTokens", "outputTokens", "cachedTokens", "costUsd")


@dataclass
class Reply:
    # A try's number, `recorded`, `typed`, `refused` for a miss or an injected fault, or `own` for
    # the reply to the program's own request.
    id: str
    edit: Edit | None = None
    answer: Answer | None = None  # None until it has come
    send: int | None = None  # which of the hold's requests failed in the program's transport
    fields: Object = field(default_factory=lambda: {"status": "queued"})  # as of a span

    @property
    def has_failed(self) -> bool:
        return self.fields["status"] not in ("ok", "queued", "running")

    @property
    def said(self) -> Content | None:
        return reply_in(json.encode(self.fields["output"])) if self.fields.get("output") else None

    def read(self, endpoint: Endpoint, body: bytes, answer: Answer, error: str | None) -> None:
        self.answer, span = answer, {"spanId": "", "runId": ""}

        def note(event_type: str, payload: Object, _: float) -> None:
            if event_type in ("span:start", "span:end") and not payload["spanId"]:
                attributes = as_object(self.fields.get("attributes")) | payload["attributes"]
                self.fields |= {name: payload[name] for name in _SHOWN if name in payload}
                self.fields["attributes"] = attributes
                if "output" in payload:
                    self.fields["output"] = decode_json(payload["output"])

        headers = {name.lower(): value for name, value in answer.headers.items()}
        call = WireCall(endpoint, span, note, True, str)
        call.send(body, 0)
        if answer.status:
            kind, encoding = (headers.get(f"content-{one}", "") for one in ("type", "encoding"))
            call.answer(Head(answer.status, kind, encoding))
            call.feed([(0, one) for one in answer.chunks])
        call.attempted(0, answer.breaks_after is None, error)
        call.end(0, {})
        if self.fields["status"] in ("queued", "running"):  # a call in background mode
            self.fields["status"] = "ok"

    def shown(self) -> Object:
        return self.fields | {"id": self.id, "diff": self.edit and self.edit.diff}


def answer_in(sent: Sent) -> Answer:
    headers = {k: v for k, v in sent.headers.items() if k.lower() not in _OF_THE_CONNECTION}
    return Answer(sent.status, headers, [sent.body])
