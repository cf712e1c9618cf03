"""Read SSE streams as they pass, and continue a stream when its client resumes it."""

import codecs
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from msgspec import DecodeError

from agents_devtools_collector.sources.ingest import ParsedBatch
from agents_devtools_collector.sources.streams.reader import StreamReader
from agents_devtools_protocol import Envelope
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.values import as_object
from agents_devtools_protocol.wire.sse import Frame, FrameDecoder

_STREAMS_REMEMBERED = 8


class LiveStreams:
    """The streams of one server. `store` gets their events, and `give_up` gets read errors."""

    def __init__(
        self, name: str, store: Callable[[ParsedBatch], None], give_up: Callable[[str], None]
    ) -> None:
        self.name, self.store, self.give_up = name, store, give_up
        self._resumable: deque[LiveStream] = deque(maxlen=_STREAMS_REMEMBERED)

    def connect(self, url: str, request: bytes, last_id: str, is_packed: bool) -> "LiveStream":
        # Ids are often counters, so the request has to match too.
        mark = hash((url, request))
        for stream in reversed(self._resumable):
            if stream.mark == mark and last_id in stream.ids:
                self._resumable.remove(stream)
                break
        else:
            stream = LiveStream(self, request, mark)
        stream.connect(last_id, is_packed)
        return stream

    def disconnect(self, stream: "LiveStream") -> None:
        stream.finish()
        if stream.ids:
            self._resumable.append(stream)


class LiveStream:
    """Reads a copy of one stream, across reconnections. An error here never breaks the stream."""

    def __init__(self, streams: LiveStreams, request: bytes, mark: int) -> None:
        self.mark = mark
        self.ids: set[str] = set()
        self._streams = streams
        try:
            asked = as_object(decode_json(request.decode("utf-8-sig", "replace")))
        except DecodeError:
            asked = {}
        self._faults: dict[int, str] = {}
        self._reader = StreamReader(streams.name, self._faults.__setitem__, asked)
        self._seen: set[int] = set()
        self._has_given_up = False

    def connect(self, last_id: str, is_packed: bool) -> None:
        self._frames = FrameDecoder(last_id=last_id)
        self._text = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._unpack = zlib.decompressobj(32 + 15) if is_packed else None
        self._resumed_at = last_id
        self._is_replaying = True

    def feed(self, chunk: bytes) -> None:
        if not self._has_given_up:
            with self._guarded():
                text = self._text.decode(self._unpack.decompress(chunk) if self._unpack else chunk)
                self._read(self._frames.feed(text))

    def finish(self) -> None:
        if not self._has_given_up:
            with self._guarded():
                self._read(self._frames.finish())
        with self._guarded():
            self._store(self._reader.finish())

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._has_given_up = True
            self.ids.clear()
            self._streams.give_up(f"The tap stopped reading a stream: {error!r}")

    def _read(self, frames: Iterable[Frame]) -> None:
        envelopes = []
        for frame in frames:
            # A server may resume earlier than it was asked to, even from the start. There, frames
            # without an id now inherit the id that was asked for.
            mark = hash((frame.id, frame.data))
            was_first = frame.id == self._resumed_at and hash(("", frame.data)) in self._seen
            self._is_replaying &= mark in self._seen or was_first
            if not self._is_replaying:
                envelopes += self._reader.read_frame(frame)
            self._seen.add(mark)
            if frame.id:
                self.ids.add(frame.id)
        if self._frames.last_id:  # an id may come without data
            self.ids.add(self._frames.last_id)
        self._store(envelopes)

    def _store(self, envelopes: list[Envelope]) -> None:
        self._streams.store(ParsedBatch(envelopes, self._faults))
        self._faults.clear()
