"""Decide which session each live event belongs to, and when a session begins and ends."""

import math
import os
import re
import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from cachetools import LRUCache

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.history.command_note import CommandNote
from agents_devtools_collector.history.home import Retention, home, private_folder
from agents_devtools_collector.history.sessions import FOLDER, Session, as_text, find, new_session
from agents_devtools_collector.pipeline.session_writer import SessionWriter, problem_with_folder
from agents_devtools_collector.redaction.redactor import Redactor
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.log import Log
from agents_devtools_protocol import Envelope, limits

Purpose = Literal["collector", "run", "tap", "demo"]  # the command that started the collector

LAUNCH_ID = re.compile(r"[0-9a-f_][0-9a-f]{7}").fullmatch
# `run --no-history` says so in its id, which each of its senders' ids begins with. So the flag also
# holds for a collector that was not told of the launch, as after a restart.
_UNKEPT = re.compile(r"_[0-9a-f]{7}(?:[0-9a-f]{16})?").fullmatch
_MOST_RUNNING, _MOST_REMEMBERED = 200, 1_000
_LARGEST_FILE, _DAY_SECONDS, _PAUSE_SECONDS = 256 * limits.MIB, 86_400, 60
_LINGER_SECONDS = 2


@dataclass
class Launch:
    """One command under `run`."""

    writer: SessionWriter | None  # None if it is not kept
    pid: int | None  # of `run`, if that is on this machine and ours
    has_gone: Callable[[], bool]


class Keeper:
    """Thread-safe. Nothing that goes wrong here refuses an event."""

    def __init__(
        self,
        settings: Settings,
        log: Log,
        say: Callable[[str], None],
        purpose: Purpose = "collector",
        private_to: str | None = None,
    ) -> None:
        """A collector that is `private_to` a launch counts all its events as that launch's. Raises
        InputError."""
        self.running: dict[str, Launch] = {}
        self.ids: deque[str] = deque(maxlen=100)
        self.not_kept: str | None = None
        self.retention: Retention | None = None  # None if nothing may be deleted
        self.own: SessionWriter | None = None  # takes what belongs to no launch
        self.recording = as_text(log.path.resolve()) if log.path else None
        self.killed_at = -math.inf  # when a `run` was last found dead, by the monotonic clock
        self._ended: dict[str, SessionWriter | None] = {}
        self._adopted: LRUCache[str, str] = LRUCache(10_000)  # by sender, if its id names no launch
        self._log, self._say, self._purpose, self._private_to = log, say, purpose, private_to
        self._redactor = Redactor(settings.redact)
        self._started_at = time.time() * 1000
        self._previous: str | None = None
        self._lock = threading.RLock()
        self._why_no_copies = (
            "history is always redacted, and the collector has --no-redact"
            if settings.no_redact
            else "the collector has --no-history"
            if settings.no_history and purpose != "run"
            else None
        )
        self.why_not_own = (
            "--no-history"
            if settings.no_history
            else "the demo is not kept"
            if purpose == "demo"
            else "history is always redacted, and --no-redact is given"
            if settings.no_redact and not log.path
            else None
        )
        if not self.why_not_own:
            self._prepare()

    def _prepare(self) -> None:
        if self._log.path and self._log.path.resolve().parent == self.folder.resolve():
            raise InputError(f"Old files in {self.folder} are deleted. Give --record another path.")
        try:
            self.retention = Retention.chosen()
        except InputError as error:
            self._say(f"{error} No session is deleted until that is mended.")
        try:
            if not os.access(private_folder(FOLDER), os.W_OK):
                self.not_kept = problem_with_folder("Nothing is kept", "Permission denied")
        except OSError as error:
            self.not_kept = problem_with_folder("Nothing is kept", error.strerror)

    @property
    def folder(self) -> Path:
        return home() / FOLDER

    def status(self) -> dict[str, Any]:
        with self._lock:
            session = self.own.session.id if self.own and self.own.is_listed else None
            return {"session": session, "sessions": list(self.ids), "notKept": self.not_kept}

    def is_own(self, session_id: str) -> bool:
        return self.own is not None and self.own.session.id == session_id

    def begin(self, launch: str, note: CommandNote | None, has_gone: Callable[[], bool]) -> None:
        """Raises InputError."""
        with self._lock:
            if launch in self.running or launch in self._ended:
                raise InputError("That launch has begun already.")
            if len(self.running) >= _MOST_RUNNING:
                raise InputError(f"The collector follows {_MOST_RUNNING} commands already.")
            is_own, writer = launch == self._private_to, None
            if not (self.why_not_own if is_own else _UNKEPT(launch) or self._why_no_copies):
                folder, command = (note.folder, note.command) if note else ("", [])
                session = new_session("run", folder, command, self._redactor.clean)
                if is_own:
                    self.own = writer = self._own_writer(session)
                else:
                    session.within = self._recorded_id()
                    writer = SessionWriter(session, None)
            if writer:
                writer.session.launch = launch
                if note:
                    note.add_to(writer.session)
            self.running[launch] = Launch(writer, note and note.pid, has_gone)

    def open(self, launch: str) -> None:
        """Make the files of a launch that has begun. Its command need not wait for that."""
        with self._lock:
            if writer := self.running[launch].writer:
                self._open(writer, writer.session.started_at)

    def end(self, launch: str, exit_status: int | None) -> SessionWriter | None:
        with self._lock:
            if (writer := self.running.pop(launch).writer) is not None:
                writer.session.exit_status = exit_status
                writer.close()
            self._ended[launch] = writer
            if len(self._ended) > _MOST_REMEMBERED:
                _close(self._ended.pop(next(iter(self._ended))))
            return writer

    def why_not(self, launch: str) -> str | None:
        """Why a launch has no session. None if it has one, or was run with --no-history."""
        return None if _UNKEPT(launch) else self._why_no_copies

    def launch_of(self, sender: str | None) -> str | None:
        if sender is None:
            return None
        launch = sender[:8]
        with self._lock:
            if launch in self.running or launch in self._ended or _UNKEPT(sender):
                return launch
            return self._adopted.get(sender)

    def commit_of(self, sender: str) -> str | None:
        """The git commit at which the sender's command was started, if its session is kept."""
        launch = self.running.get(sender[:8])
        return launch.writer.session.commit if launch and launch.writer else None

    def adopt(self, sender: str, launch: str) -> None:
        """Note that a process of the launch uses this sender id."""
        with self._lock:
            self._adopted[sender] = launch

    def write(
        self, envelopes: list[Envelope], lines: bytes, blobs: BlobStore, launch: str | None
    ) -> None:
        """Copy logged events to their sessions. Events with no sender belong to `launch`."""
        with self._lock:
            writers = {
                sender: self._writer_of(self.launch_of(sender) if sender else launch)
                for sender in {one.sender for one in envelopes}
            }
            if self._recorded_id() and self.own:  # that file has them all
                self._write(self.own, envelopes, lines, blobs)
                writers = {name: None if one is self.own else one for name, one in writers.items()}
            if len(distinct := set(writers.values())) == 1:
                self._write(distinct.pop(), envelopes, lines, blobs)
                return
            parts: dict[SessionWriter | None, list[tuple[Envelope, bytes]]] = defaultdict(list)
            for envelope, line in zip(envelopes, lines.split(b"\n"), strict=False):
                parts[writers[envelope.sender]].append((envelope, line + b"\n"))
            for writer, part in parts.items():
                self._write(writer, [one for one, _ in part], b"".join(o for _, o in part), blobs)

    def check(self) -> None:
        """End the sessions that are over. Call it every second."""
        with self._lock:
            for launch in [name for name, one in self.running.items() if one.has_gone()]:
                self.end(launch, None)
                self.killed_at = time.monotonic()
            for writer in self._ended.values():
                if writer and _idle_seconds(writer) > _LINGER_SECONDS:
                    _close(writer)
            if (own := self.own) and not (self._log.path or self._private_to) and self._is_due(own):
                own.close()
                self.own, self._previous = None, own.session.id if own.is_listed else None

    def close(self) -> None:
        with self._lock:
            running = [one.writer for one in self.running.values()]
            for writer in (self.own, *running, *self._ended.values()):
                _close(writer)

    def summarised(self, writer: SessionWriter, copy: Session) -> None:
        """Keep the summary of `copy`, if it covers exactly the events that were written."""
        with self._lock:
            if copy.summary and copy.summary.events == writer.events and not writer.is_open:
                writer.session.summary = copy.summary
                if find(copy.id):  # it may have been cleared meanwhile
                    writer.save()

    def _is_due(self, own: SessionWriter) -> bool:
        """A new file begins at a pause, so that no run is split, unless none comes for too long."""
        largest = min(_LARGEST_FILE, self.retention.bytes // 8 if self.retention else _LARGEST_FILE)
        seconds = time.time() - own.session.started_at / 1000
        if own.problem:  # try again, since there may be room by now
            return seconds > _PAUSE_SECONDS and _idle_seconds(own) > _LINGER_SECONDS
        share = max(2 * own.size / max(largest, 1), seconds / _DAY_SECONDS)
        return share >= (1 if _idle_seconds(own) > _PAUSE_SECONDS else 2)

    def _writer_of(self, launch: str | None) -> SessionWriter | None:
        if launch in self.running:
            return self.running[launch].writer
        if launch and _UNKEPT(launch):
            return None
        if launch in self._ended:
            writer = self._ended[launch]
            if not writer or writer.is_open or writer.problem or find(writer.session.id):
                return writer
            del self._ended[launch]  # it has been deleted, and a process of it lives on
        return self._own()

    def _own(self) -> SessionWriter | None:
        if self.own is None and not self.why_not_own:
            is_tap = self._purpose == "tap"
            command = ["agents-devtools", *sys.argv[1:]] if is_tap else []
            kind: Literal["tap", "collector"] = "tap" if is_tap else "collector"
            session = new_session(kind, "", command, self._redactor.clean)
            session.continues = self._previous
            if self._log.path:  # it holds the launches too, so it is older than they are
                session.started_at = self._started_at
            self.own = self._own_writer(session)
        return self.own

    def _own_writer(self, session: Session) -> SessionWriter:
        if self.recording:
            session.recorded_in, session.start = self.recording, self._log.earlier_size
        return SessionWriter(session, self._log if self.recording else None)

    def _recorded_id(self) -> str | None:
        own = self._own() if self.recording else None
        return own.session.id if own else None

    def _open(self, writer: SessionWriter, now: float) -> None:
        if writer.is_listed or writer.problem:
            return
        writer.open(now)
        if writer.problem:
            self._report(writer)
        else:
            others = [self.own, *(one.writer for one in self.running.values())]
            self.not_kept = next((one.problem for one in others if one and one.problem), None)
            self.ids.append(writer.session.id)

    def _write(
        self,
        writer: SessionWriter | None,
        envelopes: list[Envelope],
        lines: bytes,
        blobs: BlobStore,
    ) -> None:
        if writer:
            self._open(writer, envelopes[0].received_at or 0)
            had_problem = writer.problem
            writer.write(envelopes, lines, blobs)
            if writer.problem and not had_problem:
                self._report(writer)

    def _report(self, writer: SessionWriter) -> None:
        # The `run` that shares our terminal says it at its end.
        if not self.not_kept and writer.problem and self._purpose != "run":
            self._say(writer.problem)
        self.not_kept = writer.problem


def _close(writer: SessionWriter | None) -> None:
    if writer and writer.is_open:
        writer.close()


def _idle_seconds(writer: SessionWriter) -> float:
    return time.monotonic() - writer.written_at
