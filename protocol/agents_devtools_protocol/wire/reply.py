"""Parse one reply to a model call: its deltas while it streams, and then its outcome."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from http import HTTPStatus
from itertools import repeat

from msgspec import DecodeError, Raw, json

from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.providers import api_named, embeddings
from agents_devtools_protocol.providers.common import FROM_FINISH_REASON, error_text, failure_of
from agents_devtools_protocol.values import Object, as_object, as_objects, known
from agents_devtools_protocol.wire.body import Body, Head, ParsedFrame, Unreadable
from agents_devtools_protocol.wire.endpoints import members_of

_LONGEST_ERROR = 10_000
_GUARDRAIL = "amazon-bedrock-guardrailAction"
_IS_A_PATH = re.compile(r"[a-z_]{1,40}(?:[.\[][\w.\[\]]{1,200})?").fullmatch
_encode = json.Encoder().encode
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Reply:
    """Nothing here raises. What cannot be read is named in the attribute `unread`."""

    def __init__(self, api: str, head: Head) -> None:
        self.head = head
        self.is_success = 200 <= head.status < 300
        self.is_over = False
        self.has_output = False
        self._name, self._api = api, api_named(api)
        self._body = Body(head)
        self._events: list[Object] = []
        self._frames: list[Raw] = []
        self._names: list[str] = []
        self._unread: str | None = None
        self._param: str | None = None

    def feed(self, chunk: bytes) -> tuple[str, str]:
        """The text and the reasoning that this chunk completes."""
        return self._take(self._body.feed(chunk))

    def _take(self, frames: Iterable[ParsedFrame]) -> tuple[str, str]:
        texts, thoughts, api = [], [], self._api
        try:
            for name, value in () if self._unread else frames:
                self._frames.append(Raw(_encode(value)))
                self._names.append(name)
                if type(value) is dict:
                    event = value if name != "error" or "error" in value else {"error": value}
                    self._events.append(event)
                    self.is_over |= api.is_last(event)
                    said, thought = api.delta_of(event)
                    texts.append(said)
                    thoughts.append(thought)
                    if not self.has_output:
                        self.has_output = bool(said or thought) or _begins_a_call(self._frames[-1])
                elif value == "[DONE]":
                    self.is_over = True
        except Exception as error:
            self._give_up(error)
        return "".join(texts), "".join(thoughts)

    def _give_up(self, error: Exception) -> None:
        why = f"The reply has a shape that is not known ({type(error).__name__})"
        self._unread = self._unread or (str(error) if isinstance(error, Unreadable) else why)

    def outcome(self, is_whole: bool) -> Object:
        """The fields of `span:end`, with the raw response as `reply`. Call it only once."""
        if self._body.framing:
            # A caller may stop at an error, before the line break that ends its frame.
            self._take(one for one in self._body.finish() if is_whole or type(one[1]) is dict)
        kept: Object = {"status": self.head.status, "contentType": self.head.content_type}
        fields: Object = {"attributes": {}}
        is_vectors = self._name == "embeddings" and self.is_success
        try:
            if self._body.framing and not is_vectors:
                names = self._names if any(self._names) else None
                kept |= known(
                    {"framing": self._body.framing, "frames": self._frames, "names": names}
                )
                fields = self._api.read(self._api.assemble(self._events))
            elif not self._unread:
                fields = (self._read_embeddings if is_vectors else self._read_plain)(kept, is_whole)
        except Exception as error:
            self._give_up(error)
        if not self.is_success:
            said = fields.get("error") or _PHRASES.get(self.head.status, "")
            fields = {
                "error": f"HTTP {self.head.status}: {said}"[:_LONGEST_ERROR],
                "attributes": {},
            }
        elif "INTERVENED" in map(dict.get, self._events, repeat(_GUARDRAIL)):
            # Bedrock's `/invoke` adds this to a reply in any model's own format.
            fields["error"] = failure_of(reason := "guardrail_intervened")
            fields["attributes"] |= {"finish_reason": reason} | FROM_FINISH_REASON
        elif self._unread:
            fields["attributes"]["unread"] = self._unread
        if fields.get("error") and (param := self._param or _param_in(self._events[-1:])):
            fields["attributes"]["error_param"] = param
        self.is_over |= "finish_reason" in fields["attributes"] or bool(self._unread and is_whole)
        kept |= {"cut": True} if self._unread else {}
        return fields | {"reply": kept}

    def _read_plain(self, kept: Object, is_whole: bool) -> Object:
        content = self._body.whole()
        self.is_over = is_whole
        text = content.removeprefix(BOM_UTF8).decode(errors="replace")
        try:
            value = decode_json(text)
        except DecodeError:
            kept["text"] = text
            value = _lines(text)
            if not self.is_success or not is_whole:
                return {"error": None if self.is_success else text.strip(), "attributes": {}}
        else:
            kept["body"] = Raw(_encode(value))
            self.is_over = True
        if not self.is_success:
            self._param = _param_in(value)
            return {"error": error_text(value)}
        if not isinstance(value, dict) and not as_objects(value):
            raise Unreadable("The reply is not a JSON object")
        # Without `alt=sse`, Gemini streams a list.
        self._events = [value] if isinstance(value, dict) else []
        fields = self._api.read(value if isinstance(value, dict) else self._api.assemble(value))
        if fields.keys() <= {"attributes", "model"} and not fields["attributes"]:
            self._unread = "The reply has no answer and no usage that we know"
        return fields

    def _read_embeddings(self, kept: Object, is_whole: bool) -> Object:
        """The vectors are left undecoded, since they may not be kept. Half of one is of no use."""
        members = members_of(self._body.whole()) or {}
        if members:
            kept["body"], self.is_over = members, True
        elif is_whole:
            raise Unreadable("The reply is not a JSON object")
        return self._api.read(
            {key: decode_json(members[key]) for key in embeddings.KEPT if key in members}
        )


def _param_in(error: object) -> str | None:
    """The part of the request that an error is about. OpenAI often leaves it out of the message."""
    fields = as_object(error[0] if isinstance(error, list) and error else error)
    param = fields.get("param") or as_object(fields.get("error")).get("param")
    return param if isinstance(param, str) and _IS_A_PATH(param) else None


def _begins_a_call(frame: Raw) -> bool:
    """A reply that only calls a tool has a first token too."""
    text = bytes(frame)
    return any(
        key in text
        for key in (b'"tool_calls":[', b'"tool_use"', b'_call"', b'"toolUse"', b'"functionCall"')
    )


def _lines(text: str) -> list[Object]:
    """A stream of JSON lines that was not labelled as one."""
    try:
        return as_objects([decode_json(line) for line in text.split("\n") if line.strip()])
    except DecodeError:
        return []
