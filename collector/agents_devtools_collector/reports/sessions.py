"""Work out what a list shows of a session, and the texts that a search looks in."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import msgspec

from agents_devtools_collector.base.whole_file import drafting
from agents_devtools_collector.history.fingerprint import Fingerprint
from agents_devtools_collector.history.home import home
from agents_devtools_collector.history.sessions import FOLDER, Session, Summary
from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.figures import Row
from agents_devtools_collector.reports.findings import across_instances
from agents_devtools_collector.reports.launch import launch_totals
from agents_devtools_collector.settings import Settings
from agents_devtools_protocol import limits

_HELD = "select count(*), exists (from losses where place = 'discarded') from events"


class Texts(msgspec.Struct):
    runs: list[tuple[str, str | None, str | None]]  # the id, prompt and error of each, newest first
    is_cut: bool


def summarise(session: Session, data: Data, launch: str | None, settings: Settings) -> None:
    """Set the summary of a session whose recording is complete, and store its texts. `data` is the
    collector's, and `launch` picks one command out of it.

    Where that might not give the figures of the recording alone, or a file cannot be used, the
    summary stays None. The first list then works it out.
    """
    session.summary = None
    events, has_discarded = map(msgspec.json.decode, data.query(_HELD).rows[0])
    if has_discarded or (launch is None and (session.start or session.continues)):
        return
    totals = launch_totals(data, launch) if launch else None
    if totals is None or totals["events"] == events:
        [totals] = data.read("diagnosis", {"settled": True})
    elif totals["findings"] or totals["is_cost_partial"]:  # other commands may have a part in them
        return
    with suppress(OSError):
        fingerprint = Fingerprint.of(settings.prices, settings.rules)
        summary, texts = described(data, launch, totals, fingerprint, size_of(session))
        store_texts(session, texts)
        session.summary = summary


def described(
    data: Data, launch: str | None, totals: Row, fingerprint: Fingerprint, size: int
) -> tuple[Summary, Texts]:
    bounds = {"runs": limits.SEARCHED_RUNS, "characters": limits.SEARCHED_CHARACTERS}
    [told] = data.read("session_texts", {"launch": launch, "settled": True} | bounds)
    summary = Summary(
        fingerprint=fingerprint,
        size=size,
        events=totals["events"],
        runs=totals["runs"],
        failed_runs=told["failed_runs"],
        cost_usd=totals["cost_usd"],
        is_cost_partial=totals["is_cost_partial"],
        findings=Counter(one["severity"] for one in across_instances(totals["findings"])),
        prompt=told["prompt"],
    )
    return summary, msgspec.convert(told, Texts)


def size_of(session: Session) -> int:
    """Raises OSError."""
    return (session.path.stat().st_size if session.end is None else session.end) - session.start


def texts_path(session: Session) -> Path:
    return home() / FOLDER / f"{session.id}.texts"


def store_texts(session: Session, texts: Texts) -> None:
    """Raises OSError."""
    with drafting(texts_path(session)) as draft:
        draft.write_bytes(msgspec.json.encode(texts))
        draft.chmod(0o600)
