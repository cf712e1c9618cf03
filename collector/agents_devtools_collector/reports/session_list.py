"""List and search the kept sessions. DuckDB is imported only when a recording has to be read."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from agents_devtools_collector.base.errors import InputError, QueryError
from agents_devtools_collector.base.search_terms import Term, excerpt, terms_of
from agents_devtools_collector.history.fingerprint import Fingerprint
from agents_devtools_collector.history.sessions import (
    Session,
    Summary,
    as_text,
    find,
    in_use,
    opening_of,
    state_of_recording,
)
from agents_devtools_collector.reports.data import LocalData
from agents_devtools_collector.reports.figures import Row
from agents_devtools_collector.reports.sessions import (
    Texts,
    described,
    size_of,
    store_texts,
    texts_path,
)
from agents_devtools_collector.settings import Settings
from agents_devtools_protocol import limits

if TYPE_CHECKING:
    from agents_devtools_collector.index.engine import Engine

_FIGURES = ("events", "runs", "failed_runs", "cost_usd", "is_cost_partial", "findings", "prompt")
_REST_SECONDS = 10  # between two readings of a session that is still growing
_MOST_HITS = 3
_BEFORE, _AFTER = 30, 120  # the characters that are shown around a match


class _Reading(NamedTuple):
    """What could not be stored. It has no summary if the recording could not be read."""

    summary: Summary | None
    texts: Texts | None
    at: float


class Found(NamedTuple):
    sessions: list[Session]
    hits: dict[str, Row]  # by session: how many runs match, and the first few
    searched_in_part: int  # how many sessions were not searched in full


def last_names(sessions: list[Session], project: Path) -> dict[str, str]:
    """By id. `sessions` are newest first, and hold all of the project's."""
    own = (one for one in sessions if one.project == as_text(project))
    return {one.id: f"last~{place}" if place else "last" for place, one in enumerate(own)}


class SessionList:
    """One thread at a time may call `work_out`, and any may call the rest."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._fingerprint: Fingerprint | None = None
        self._unstored: dict[str, _Reading] = {}
        self._engine: Engine | None = None
        self._stopping = threading.Lock()
        self._is_stopped = False

    def stale(self, sessions: Iterable[Session], *, for_search: bool = False) -> list[Session]:
        """Those that `work_out` must read first. Call this before `row`."""
        self._fingerprint = Fingerprint.of(self._settings.prices, self._settings.rules)
        return [one for one in sessions if self._is_stale(one, for_search)]

    def work_out(self, sessions: list[Session], tell: Callable[[int], None] | None = None) -> None:
        """`tell` gets the number that are done. Raises InputError for bad prices or rules."""
        if not sessions:
            return
        from agents_devtools_collector.index.engine import Engine

        self._engine = engine = Engine(self._settings, spare_cores=1)
        try:
            for done, session in enumerate(sessions):
                if self._is_stopped:
                    return
                if tell:
                    tell(done)
                self._read(session, engine)
        finally:
            self._close_engine()

    def stop(self) -> None:
        """Cut `work_out` short, for good."""
        self._is_stopped = True
        self._close_engine()

    def row(self, session: Session) -> Row:
        """Figures that are not known are None."""
        state: str = state_of_recording(session)
        summary = self._summary(session) if state == "kept" else None
        if state == "kept" and not summary and (reading := self._recent(session)):
            summary, state = reading.summary, "kept" if reading.summary else "unreadable"
        return {
            "id": session.id,
            "kind": session.kind,
            "command": session.command,
            "is_command_altered": session.is_command_altered,
            "folder": session.folder,
            "project": session.project,
            "commit": session.commit,
            "started_at": session.started_at,
            "ended_at": session.ended_at,
            "exit_status": session.exit_status,
            "in_use": _is_written(session),
            "path": str(session.path),
            "recording": state,
        } | {name: getattr(summary, name, None) for name in _FIGURES}

    def search(self, sessions: list[Session], text: str) -> Found:
        """Find the runs that have all the words of the text in their prompt and error."""
        if not (terms := terms_of(text)):
            return Found(sessions, {}, 0)
        hits, in_part = {}, 0
        for session in sessions:
            if state_of_recording(session) != "kept":
                continue
            texts = self._texts(session)
            in_part += texts is None or texts.is_cut
            if found := [run for run in texts.runs if _has_all(terms, *run[1:])] if texts else []:
                shown = [_hit(terms, *run) for run in found[:_MOST_HITS]]
                hits[session.id] = {"matching_runs": len(found), "hits": shown}
        return Found([one for one in sessions if one.id in hits], hits, in_part)

    def _is_stale(self, session: Session, for_search: bool) -> bool:
        if for_search:  # the texts do not depend on prices or rules
            is_known = _is_whole(session) and texts_path(session).exists()
        else:
            is_known = self._summary(session) is not None
        if is_known or self._recent(session) or state_of_recording(session) != "kept":
            return False
        # Nobody should wait at each list for a collector that has been running for days.
        return not _is_written(session) or _size(session) <= limits.LISTED_IN_USE_BYTES

    def _summary(self, session: Session) -> Summary | None:
        summary = session.summary
        is_fresh = summary and summary.fingerprint == self._fingerprint and _is_whole(session)
        return summary if is_fresh else None

    def _recent(self, session: Session) -> _Reading | None:
        if not (reading := self._unstored.get(session.id)):
            return None
        is_recent = time.monotonic() - reading.at < _REST_SECONDS
        if not (summary := reading.summary):
            return reading if is_recent or not _is_written(session) else None
        is_current = summary.size == _size(session) or (is_recent and _is_written(session))
        return reading if is_current and summary.fingerprint == self._fingerprint else None

    def _texts(self, session: Session) -> Texts | None:
        with suppress(OSError, msgspec.DecodeError):
            if _is_whole(session):
                return msgspec.json.decode(texts_path(session).read_bytes(), type=Texts)
        return reading.texts if (reading := self._unstored.get(session.id)) else None

    def _read(self, session: Session, engine: "Engine") -> None:
        import duckdb

        from agents_devtools_collector.index.index import Index
        from agents_devtools_collector.pipeline.inputs import Inputs
        from agents_devtools_collector.store.packing import Packer

        summary = texts = None
        redactor = self._settings._replace(no_redact=False).redactor()  # the texts are stored
        with suppress(InputError, QueryError, OSError, duckdb.Error):
            size, inputs = size_of(session), Inputs.from_paths((session.id,))
            with closing(Index(engine)) as index:
                for segment in inputs.segments(Packer(index.blobs, redactor)):
                    index.load(segment.lines, segment.has_unknown_fields)
                [totals] = (data := LocalData(index)).read("diagnosis", {})
                summary, texts = described(data, None, totals, engine.fingerprint, size)
        if not (summary and texts and _store(session, summary, texts)):
            self._unstored[session.id] = _Reading(summary, texts, time.monotonic())

    def _close_engine(self) -> None:
        with self._stopping:
            if self._engine:
                self._engine.close()
            self._engine = None


def _store(session: Session, summary: Summary, texts: Texts) -> bool:
    # Its writer may have saved it since it was listed, so only the newest description is changed.
    if in_use(session) or not (newest := find(session.id)):
        return False
    try:
        store_texts(newest, texts)
        newest.summary, newest.opening = summary, opening_of(newest)
        newest.save()
    except OSError:
        return False
    session.summary = summary
    return True


def _is_written(session: Session) -> bool:
    return session.ended_at is None and in_use(session)


def _is_whole(session: Session) -> bool:
    """Whether its summary tells of all of its recording."""
    return session.summary is not None and session.summary.size == _size(session)


def _size(session: Session) -> int:
    try:
        return size_of(session)
    except OSError:
        return -1


def _has_all(terms: list[Term], prompt: str | None, error: str | None) -> bool:
    text = f"{prompt or ''}\x01{error or ''}"  # no phrase spans that character
    return all(term.is_in(text) for term in terms)


def _hit(terms: list[Term], run_id: str, prompt: str | None, error: str | None) -> Row:
    """The error is quoted only for the terms that the prompt lacks."""
    rest = [one for one in terms if not one.is_in(prompt or "")]
    excerpts = {
        "prompt": excerpt(prompt or "", terms, _BEFORE, _AFTER),
        "error": excerpt(error or "", rest, _BEFORE, _AFTER),
    }
    return {"run_id": run_id, "excerpts": {name: one for name, one in excerpts.items() if one}}
