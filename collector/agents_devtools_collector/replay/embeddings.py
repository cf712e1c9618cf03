"""Answer a request for embeddings from the vectors of a recording.

Each text is matched by itself, since threads or the order of files may change a program's batches.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from msgspec import DecodeError, json

from agents_devtools_collector.conversation.diff import shared_start
from agents_devtools_collector.redaction.credentials import REDACTED
from agents_devtools_collector.replay.answers import Answer, recorded_answer
from agents_devtools_collector.replay.embedding_batches import (
    Batch,
    Row,
    batch_of,
    reply_with,
    rows_of,
)
from agents_devtools_collector.replay.recorded import Recording
from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.replay.redacted import visible_differences
from agents_devtools_collector.reports.figures import counted
from agents_devtools_collector.store.references import MISSING
from agents_devtools_protocol import limits
from agents_devtools_protocol.lenient_json import raw_members
from agents_devtools_protocol.values import Object, as_text
from agents_devtools_protocol.wire.endpoints import members_of
from agents_devtools_protocol.wire.vectors import unpacked

_LIMIT = f"the limit of {limits.VECTOR_BYTES // limits.MIB} MiB for a process"
_QUOTED, _BEFORE = 60, 20
_DAMAGE = (DecodeError, RecursionError, ValueError, OverflowError)


class _Call(NamedTuple):
    recorded: Recorded
    batch: Batch
    reply: Object
    lack: str | None  # why its texts have no vectors


class _Text(NamedTuple):
    call: _Call
    row: Row | None  # None if the reply cannot be taken apart


def embeddings_of(recording: Recording) -> list[Recorded]:
    """The calls that a replay can use. A miss in an earlier replay tells nothing."""
    return [
        one
        for one in recording.embeddings
        if one.packed_request and not one.attributes.get("replay_miss")
    ]


class Embeddings:
    def __init__(self, recording: Recording, clean: Callable[[bytes], bytes]) -> None:
        """`clean` redacts JSON text, so that a request and its recording agree."""
        self._recording, self._clean = recording, clean
        self._asked: Counter[object] = Counter()  # how often, for each batch and each text
        self._served = 0

    def answer(self, url: str, body: bytes, is_retry: bool = False) -> Answer | str:
        """The reply, or a sentence that says why there is none."""
        try:
            if (batch := self._batch(url, body)) is None:
                return "its body could not be read."
            answer = self._answer(batch, is_retry)
        except _DAMAGE:
            answer = "its vectors there are damaged."
        self._served += isinstance(answer, Answer) and not is_retry
        return answer

    def opening(self) -> Iterator[str]:
        calls = [one for one in self._recording.embeddings if one.status == "ok"]
        if lacking := sum(not (one.packed_request and one.packed_reply) for one in calls):
            yield (
                f"It lacks the vectors of {counted(lacking, 'embedding call')}, as older "
                "recordings do. Record again to replay them, or add --on-miss live."
            )
        left_out = [one.attributes.get("vectors_left_out") for one in calls]
        if past := sum(one for one in left_out if type(one) is int):
            yield (
                f"It lacks {counted(past, 'vector')} past {_LIMIT}. "
                "Index less when you record, or add --on-miss live."
            )

    def closing(self) -> Iterator[str]:
        if self._served:
            yield f"{counted(self._served, 'embedding call')} replayed."

    def _answer(self, asked: Batch, is_retry: bool) -> Answer | str:
        """Equal requests get their outcomes in turn, and then the last one again."""
        texts = []
        for text in asked.texts:
            if (recorded := self._as_recorded(asked.settings, text)) is None:
                return self._why_not(asked, text)
            texts.append(recorded)
        batch = Batch(asked.settings, tuple(texts))
        if calls := self._by_batch.get(unordered := batch.unordered):
            self._asked[unordered] += not is_retry
            call = calls[min(max(self._asked[unordered], 1), len(calls)) - 1]
            if call.recorded.status not in ("ok", "running"):
                is_whole = "body" in call.reply or "text" in call.reply
                return recorded_answer(call.recorded, call.reply, is_whole)
        return self._vectors(batch) if texts else "it has no text."

    def _vectors(self, batch: Batch) -> Answer | str:
        """Equal texts get theirs in turn too, since a provider's last digits vary."""
        turns, found = Counter[object](), []
        for text in batch.texts:
            recorded, key = self._by_text[batch.settings][text], (batch.settings, text)
            if not (given := [one for one in recorded if not one.call.lack]):
                return f"{_quoted(text)} has no vector there, since {recorded[-1].call.lack}."
            found.append(given[min(self._asked[key] + turns[key], len(given) - 1)])
            turns[key] += 1
        first, rows = found[0].call, [one.row for one in found if one.row is not None]
        if batch == first.batch and all(one.call is first for one in found):
            body = first.reply["body"]
        elif len(rows) == len(found):
            share = sum(map(len, batch.texts)) / sum(map(len, first.batch.texts))
            body = reply_with(rows, first.reply["body"], share)
        else:
            return "its texts were in other batches, whose replies have a shape that is not known."
        self._asked.update(turns)
        return recorded_answer(first.recorded, first.reply | {"body": unpacked(body)}, True)

    def _as_recorded(self, settings: bytes, text: bytes) -> bytes | None:
        """It may have been redacted by a pattern that we were not given."""
        if text in (recorded := self._by_text.get(settings, {})):
            return text
        asked = json.decode(text)
        for key, redacted in self._redacted.items():
            if key in recorded and not any(visible_differences(redacted, asked)):
                return key
        return None

    def _why_not(self, batch: Batch, text: bytes) -> str:
        if not self._calls:
            return "it has no embeddings."
        if not (recorded := self._by_text.get(batch.settings)):
            others = self._by_text
            nearest = next(
                (one for one in others if text in others[one]), next(iter(others), b"{}")
            )
            old, new = json.decode(nearest), json.decode(batch.settings)
            changes = (
                f"{name} was {_setting(old, name)}, and is now {_setting(new, name)}"
                for name in old | new
                if old.get(name) != new.get(name)
            )
            return f"its settings differ: {'; '.join(changes)}."
        nearest = max(recorded, key=lambda one: sum(_shared(one, text)))
        start, end = _shared(nearest, text)
        if start + end < len(text) // 2:
            return f"no recorded call embedded {_quoted(text)}."
        return f"a text was {_quoted(nearest, start)}, and is now {_quoted(text, start)}."

    def _batch(self, url: str, body: bytes) -> Batch | None:
        if (members := members_of(body)) is None:
            return None
        return batch_of(url, raw_members(self._clean(json.encode(members))))

    @cached_property
    def _calls(self) -> list[_Call]:
        """Read when first needed, since a tool that is served asks for none."""
        calls = []
        for one in embeddings_of(self._recording):
            if batch := self._batch(one.url, json.encode(self._recording.body_of(one))):
                reply = self._recording.reply_of(one)
                calls.append(_Call(one, batch, reply, _lack(one, reply)))
        return calls

    @cached_property
    def _by_batch(self) -> dict[Batch, list[_Call]]:
        calls = defaultdict(list)
        for call in self._calls:
            calls[call.batch.unordered].append(call)
        return calls

    @cached_property
    def _by_text(self) -> dict[bytes, dict[bytes, list[_Text]]]:
        """By their settings first."""
        texts: dict[bytes, dict[bytes, list[_Text]]] = {}
        for call in self._calls:
            alike = texts.setdefault(call.batch.settings, {})
            rows = None if call.lack else rows_of(call.reply["body"], len(call.batch.texts))
            for place, text in enumerate(call.batch.texts):
                alike.setdefault(text, []).append(_Text(call, rows[place] if rows else None))
        return texts

    @cached_property
    def _redacted(self) -> dict[bytes, object]:
        texts = (text for call in self._calls for text in call.batch.texts)
        return {text: json.decode(text) for text in texts if REDACTED.encode() in text}


def _lack(call: Recorded, reply: Object) -> str | None:
    if call.status != "ok":
        return "its call had not ended" if call.status == "running" else "its batch failed"
    if not call.packed_reply:
        return "the recording is from an older release"
    if call.attributes.get("vectors_left_out"):
        return f"it was past {_LIMIT}"
    if reply.get("cut"):
        return "its reply was past a limit, or could not be read"
    is_whole = isinstance(reply.get("body"), dict) and MISSING not in json.encode(reply)
    return None if is_whole and reply.get("status") in range(200, 300) else "its reply is damaged"


def _shared(old: bytes, new: bytes) -> tuple[int, int]:
    """How much two texts have in common at their start, and at their end."""
    return shared_start(old, new), shared_start(reversed(old), reversed(new))


def _quoted(text: bytes, place: int = 0) -> str:
    start = max(place - _BEFORE, 0)
    part = text[start : start + _QUOTED].decode(errors="ignore").replace("\\n", " ").strip('"')
    return f'"{"…" * (start > 1)}{part}{"…" * (len(text) > start + _QUOTED + 1)}"'


def _setting(settings: Object, name: str) -> str:
    return as_text(settings[name])[:_QUOTED] if name in settings else "not set"
