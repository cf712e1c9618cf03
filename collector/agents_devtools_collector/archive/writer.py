"""Write a range of an index's events as Parquet, a file for each day."""

from datetime import date
from pathlib import Path

from agents_devtools_collector.archive import layout
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.queries import read_rows
from agents_devtools_collector.sql import catalog

_WRITE = Path(__file__).with_name("write.sql").read_text("utf-8")


def write_drafts(index: Index, after: int, until: int, collector: str) -> dict[str, Path]:
    """Temporary files, by the key that each is to have in the archive."""
    drafts, seqs = {}, {"after": after, "until": until}
    # Only the spans that report usage need a price, and they are a small share.
    with index.excerpt(catalog.views()["_native_spans"], after, until, "has_usage") as cursor:
        for place, part in enumerate(read_rows(index, "archive_days", seqs)):
            day, draft = date.fromisoformat(part["day"]), index.engine.folder / f"{place}.parquet"
            cursor.execute(
                _WRITE, seqs | {"day": day, "collector": collector, "target": str(draft)}
            )
            content = part["seqs"], part["milliseconds"], part["agents"]
            drafts[layout.key_for(day, collector, *content)] = draft
    return drafts
