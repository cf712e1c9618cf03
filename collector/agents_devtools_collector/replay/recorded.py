"""The model calls of a recording. A history that they share is read once."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from msgspec import DecodeError

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.conversation.calls import TAP
from agents_devtools_collector.conversation.messages import Content, reply_in
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.pipeline.one_run import (
    Selected,
    own_folders,
    segments_of,
    selected_in,
)
from agents_devtools_collector.pipeline.places import Places
from agents_devtools_collector.pipeline.steps import previous_calls
from agents_devtools_collector.redaction.frames import without_split_secrets
from agents_devtools_collector.replay.folders import Renaming, RenamingExpander
from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.replay.recorded_tools import RecordedTools
from agents_devtools_collector.replay.requests import Item, Items, Request
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.expanding import is_splice
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.references import MISSING
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.providers import APIS
from agents_devtools_protocol.values import Object, as_object
from agents_devtools_protocol.wire.endpoints import endpoint_of
from agents_devtools_protocol.wire.history import history_name


class Recording:
    def __init__(self, inputs: Inputs, run: str | None) -> None:
        """With `run`, only that run and what it needs. Raises InputError."""
        self.inputs, blobs = inputs, BlobStore()
        self._expander = RenamingExpander(blobs)
        self.places, selected = Places(Recorded), None
        for segment in segments_of(inputs, Packer(blobs), run):
            selected = selected_in(segment.lines) or selected
            for span, event_type, given in self.places.take(segment.lines):
                with suppress(DecodeError, RecursionError):
                    span.take(event_type, given)
        self.tools = RecordedTools(self.places, self._expander)
        self.run = selected.run_id if selected else None  # also if it was exported with --run
        self.name = f"run {self.run} of " * bool(self.run) + ", ".join(inputs.names)
        everything = self.places.spans
        model_calls = [one for one in everything if one.kind == "llm" and not one.is_withdrawn]
        self.numbered = [one for one in model_calls if one.packed_request]
        for number, call in enumerate(self.numbered, 1):
            call.number = number
        # A miss in an earlier replay tells nothing of the provider.
        answered = (one for one in self.numbered if not one.attributes.get("replay_miss"))
        self.calls = list(filter(is_readable, answered))
        self.urls = {one.url for one in everything if one.attributes.get("api")} - {""}
        self.left_out = len(model_calls) - len(self.numbered)
        self.embeddings = [one for one in everything if one.is_embedding]
        self.is_tapped = any(one.agent == TAP for one in (*self.calls, *self.embeddings))
        self.is_file_of_calls = any(one.span_id == "call-1" for one in self.calls[:1])
        self.renaming = self._expander.renaming = self._renaming(selected)

    def reply_of(self, call: Recorded) -> Object:
        reply = as_object(decode_json(self._expander.whole(call.packed_reply or b"null")))
        if self.renaming:  # a folder's name may be spread over several frames
            without_split_secrets(reply, self.renaming)
        return reply

    def said_in(self, call: Recorded) -> Content | None:
        """What the model said in its reply."""
        return reply_in(self._expander.whole(call.packed_output)) if call.packed_output else None

    def has_failed_root(self, span: Recorded) -> bool:
        return [span, *self.places.outer(span)][-1].status == "error"

    def previous_calls(self, calls: Iterable[Recorded]) -> dict[Recorded, Recorded]:
        return previous_calls(calls, self._expander)

    def last_message(self, call: Recorded) -> str:
        return call.last_message(self._expander)

    def body_of(self, call: Recorded) -> Object:
        return as_object(decode_json(self._expander.whole(call.packed_request)))

    def requests(self, items: Items, calls: Iterable[Recorded]) -> dict[Recorded, Request]:
        """Raises InputError if a part of one is missing."""

        @cache
        def item(api: str, name: str, value: bytes) -> Item:
            if MISSING in (text := self._expander.built(value)):
                raise InputError(f"{self.name} cannot be replayed: lines of it are missing.")
            return items.of(api, name, [text])[0]

        @cache
        def listed(api: str, value: bytes) -> list[Item]:
            found: list[Item] = []
            for entry in self._expander.entries(value) or ():
                found += listed(api, entry) if is_splice(entry) else [item(api, "", entry)]
            return found

        requests = {}
        for call in calls:
            api, endpoint = call.attributes["api"], endpoint_of("POST", call.url)
            assert endpoint is not None
            request = self._expander.as_in_a_blob(call.packed_request)
            if not self._expander.opened(request).startswith(b"{"):
                raise InputError(f"{self.name} cannot be replayed: call {call.number} is damaged.")
            members = self._expander.members(request)
            if history := listed(api, members.get(history_name(api), b"")):
                del members[history_name(api)]
            settings = {name: item(api, name, value) for name, value in members.items()}
            requests[call] = items.request(api, endpoint, settings, history)
        return requests

    def _renaming(self, selected: Selected | None) -> Renaming:
        if selected:
            ours = own_folders()
            # The project comes last, and so wins if it was the home folder.
            named = sorted(selected.folders.items())
            return Renaming({old: ours[name] for name, old in named if name in ours})
        return Renaming(own_folders() if self.is_file_of_calls else {})


def is_readable(call: Recorded) -> bool:
    return call.attributes.get("api") in APIS and bool(endpoint_of("POST", call.url))
