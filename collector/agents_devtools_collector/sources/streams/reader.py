"""Read one stream of any dialect, live or from a file."""

import hashlib
import time
import uuid
from collections.abc import Callable

from msgspec import DecodeError

from agents_devtools_collector.sources.streams.agui import AgUi
from agents_devtools_collector.sources.streams.cards import CardStream
from agents_devtools_collector.sources.streams.run import Moment, RunWriter, StreamState
from agents_devtools_collector.sources.streams.tasks import TaskStream
from agents_devtools_collector.store.entries import to_milliseconds
from agents_devtools_protocol import NO_TIME, Envelope, limits
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.values import Object, as_text
from agents_devtools_protocol.wire.sse import Frame

_DIALECTS = (AgUi, TaskStream, CardStream)
_LOOK_AHEAD = 2_000
_TOO_LONG = (
    f"the frame is longer than {limits.BODY_BYTES // limits.MIB} MiB, and the rest is left out"
)


def is_stream_event(event: Object) -> bool:
    return any(dialect.recognises(event) for dialect in _DIALECTS)


class StreamReader:
    """`request` is the body that a live stream answers. A file has none.

    Live events are timed as they pass. Events in a file have only their own timestamps.
    """

    def __init__(
        self, name: str, on_fault: Callable[[int, str], None], request: Object | None = None
    ) -> None:
        self._is_live = request is not None
        self._stream = StreamState("", name, uuid.uuid4().hex, request or {})
        self._on_fault = on_fault
        self._dialect: AgUi | TaskStream | CardStream | None = None
        # A file's first events are buffered, to find a start time and to derive ids from them.
        self._waiting: list[Object] | None = None if self._is_live else []
        self._cut: list[RunWriter] = []

    @property
    def is_recognised(self) -> bool:
        return self._dialect is not None

    def read_frame(self, frame: Frame) -> list[Envelope]:
        if frame.data.strip() in ("", "[DONE]"):
            return []
        try:
            events = [(frame.line, decode_json(frame.data))]
        except DecodeError:
            events = self._line_by_line(frame)
        out = []
        for line, event in events:
            if isinstance(event, dict):
                out += self.read_event(({"type": frame.event} if frame.event else {}) | event, line)
            else:
                self._on_fault(line, "the frame is not a JSON object")
        if frame.is_cut:
            self._on_fault(frame.line + frame.data.count("\n"), _TOO_LONG)
        return out

    def read_event(self, event: Object, line: int) -> list[Envelope]:
        if self._dialect is None:
            dialect = next((one for one in _DIALECTS if one.recognises(event)), None)
            if dialect is None:
                self._on_fault(line, "the frame is of no AG-UI, task or card stream")
                return []
            self._stream.agent = dialect.label
            self._dialect = dialect(self._stream)
        if self._waiting is None:
            self._translate(event)
        else:
            self._waiting.append(event)
            if len(self._waiting) >= _LOOK_AHEAD:
                self._release()
        return self._taken()

    def finish(self) -> list[Envelope]:
        """Mark whatever is still open as cut off. If more events come, it is reopened."""
        self._release()
        if self._dialect:
            self._tick(None)
            self._cut += self._dialect.finish()
        return self._taken()

    def _line_by_line(self, frame: Frame) -> list[tuple[int, object]]:
        """Split a frame into lines, since a file that lost its blank lines is one big frame."""
        events = []
        for line, text in enumerate(frame.data.split("\n"), frame.line):
            try:
                events.append((line, decode_json(text)))
            except DecodeError:
                self._on_fault(line, "the frame is cut short or is not JSON")
        return events

    def _release(self) -> None:
        waiting, self._waiting = self._waiting, None
        if waiting:
            self._stream.seed = hashlib.sha256(as_text(waiting).encode()).hexdigest()
            times = (to_milliseconds(event.get("timestamp")) for event in waiting)
            self._stream.now = Moment(next(filter(None, times), NO_TIME), False)
            for event in waiting:
                self._translate(event)

    def _tick(self, reported: float | None) -> None:
        if self._is_live and not isinstance(self._dialect, TaskStream):  # those replay old events
            self._stream.now = Moment(round(time.time() * 1000, 3), True)
        elif reported:
            self._stream.now = Moment(reported, True)
        else:
            step = 0.001 if NO_TIME <= self._stream.now.ms < NO_TIME + 1e6 else 0
            self._stream.now = Moment(round(self._stream.now.ms + step, 3), False)

    def _translate(self, event: Object) -> None:
        self._tick(to_milliseconds(event.get("timestamp")))
        while self._cut:
            self._cut.pop().reopen()
        if self._dialect:
            self._dialect.feed(event)

    def _taken(self) -> list[Envelope]:
        taken, self._stream.out = self._stream.out, []
        return taken
