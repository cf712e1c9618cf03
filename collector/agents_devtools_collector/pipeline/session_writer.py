"""Write one session: its listing, and its recording unless --record already has the events."""

import os
import time
from contextlib import suppress

from msgspec import json

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.history.home import home, private_folder
from agents_devtools_collector.history.sessions import FOLDER, Session, as_text, opening_of
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.entries import event_of
from agents_devtools_collector.store.log import Log
from agents_devtools_collector.store.loss_reports import LossReport
from agents_devtools_protocol import Envelope

_BEFORE_SEQ = len(b'{"v":1,"seq":')


class SessionWriter:
    """No method raises. After a failure it writes no more, and `problem` says why.

    A write opens it again once it is closed, since a command's last events may come after its end.
    """

    def __init__(self, session: Session, recording: Log | None) -> None:
        """`recording` is the log of --record, if that is this session's file."""
        self.session = session
        self.events = 0
        self.is_open = self.is_listed = False
        self.problem: str | None = None
        self.written_at = time.monotonic()
        self._recording = recording
        self._copy: Log | None = None
        self._lost: LossReport | None = None

    @property
    def size(self) -> int:
        """The size of the session's own file, or 0 if it has none."""
        return self._copy.size if self._copy else 0

    def open(self, now: float) -> None:
        """`now` must not be after the next event's arrival, or the file would look exported."""
        session, self.is_open = self.session, True
        if self.problem:
            return
        session.end = session.summary = None
        try:
            private_folder(FOLDER)
            if not self._recording:
                # Made here, since the log's own message would be about --record.
                os.close(os.open(session.path, os.O_CREAT | os.O_WRONLY, 0o600))
                self._copy = Log(session.path, is_synced=False)
                self._copy.begin_session(now)
            session.save()  # last, so that a listed session is locked and can be read
            self.is_listed = True
        except (OSError, InputError) as error:
            self._fail(error)

    def write(self, envelopes: list[Envelope], lines: bytes, blobs: BlobStore) -> None:
        """`lines` are the envelopes as the live log has them."""
        if not self.is_open:
            self.open(envelopes[0].received_at or 0)
        self.written_at = time.monotonic()
        if self._copy and not self.problem:
            first, last = self.events + 1, self.events + len(envelopes)
            if (envelopes[0].seq, envelopes[-1].seq) != (first, last):
                lines = _renumbered(lines, first)
            try:
                self._copy.append_whole(lines, blobs)
            except OSError as error:
                self._fail(error)
        if self.problem:
            self._count_lost(envelopes)
        else:
            self.events += len(envelopes)

    def close(self) -> None:
        session, self.is_open = self.session, False
        session.ended_at = time.time() * 1000
        if self._recording:
            session.end, session.opening = self._recording.end, opening_of(session)
        self.save()
        self._close_copy()

    def save(self) -> None:
        if self.is_listed:
            with suppress(OSError):  # it then looks like a session whose collector was killed
                self.session.save()

    def _close_copy(self) -> None:
        if self._copy:
            self._copy.close()
            self._copy = None

    def _fail(self, error: OSError | InputError) -> None:
        why = getattr(error.__context__ if isinstance(error, InputError) else error, "strerror", "")
        what = "The session is cut short" if self.is_listed else "Nothing is kept"
        self.problem = problem_with_folder(what, why or "it is in use")
        if not self.is_listed:
            self._close_copy()
            if not self._recording:
                with suppress(OSError):
                    self.session.path.unlink()

    def _count_lost(self, envelopes: list[Envelope]) -> None:
        """The header has room for this, even on a full disk."""
        if self._copy:
            since = min(event_of(one).timestamp for one in envelopes) - 0.001
            lost = self._lost = self._lost or LossReport(type="devtools:missing", since=since)
            lost.count, lost.until = (lost.count or 0) + len(envelopes), time.time() * 1000
            lost.reasons = {"the session could not be written any further": lost.count}
            self._copy.write_in_header(json.encode([lost]))


def problem_with_folder(outcome: str, cause: str | None) -> str:
    return f"{outcome}: cannot write to {as_text(home() / FOLDER)} ({cause})."


def _renumbered(lines: bytes, first: int) -> bytes:
    """A reader takes a gap in the seqs for a loss, so each session counts its own."""
    return b"".join(
        [
            b'{"v":1,"seq":%d%b\n' % (seq, line[line.index(b",", _BEFORE_SEQ) :])
            for seq, line in enumerate(lines.split(b"\n")[:-1], first)
        ]
    )
