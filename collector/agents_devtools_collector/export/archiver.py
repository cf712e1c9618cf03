"""Write each range of events to the archive as Parquet, one file per day."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path

from msgspec import json

from agents_devtools_collector.export.shipper import Shipper
from agents_devtools_collector.index.engine import Cursor
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.queries import read_rows
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.store import archive_layout
from agents_devtools_collector.store.archive_stores import StoreError, open_store
from agents_devtools_collector.store.blob_writer import BlobWriter

_WRITE = catalog.sql_file("write_archive.sql")
_PACKED = """
    select seq, payload from _events
    where seq > $after and seq <= $until and ts::date = $day and packed_bytes is not null
    order by seq
"""


class Archiver(Shipper):
    kind = "archive"
    gathers_seconds = 10

    def __init__(self, live: LiveDataset, url: str) -> None:
        """Raises InputError if the archive is unusable."""
        self._store = open_store(url)
        super().__init__(live, self._store.url)
        try:
            self._store.check_writable()
        except StoreError as error:
            # If the store has worked before, an outage must not stop the collector's start.
            if self._bookmark.is_new or not error.is_outage:
                raise
            self._set_error(str(error))

    def _ship(self, index: Index, after: int, until: int) -> None:
        drafts = write_drafts(index, after, until, self._bookmark.collector)
        for key, draft in drafts.items():
            self._store.put(key, draft)
            draft.unlink()


def write_drafts(index: Index, after: int, until: int, collector: str) -> dict[str, Path]:
    """Write temporary files, and return their paths by the key each will have in the archive."""
    drafts, seqs = {}, {"after": after, "until": until}
    # Only the spans that report usage need a price, and they are a small share.
    with index.excerpt(catalog.views()["_native_spans"], after, until, "has_usage") as cursor:
        for place, part in enumerate(read_rows(index, "archive_days", seqs)):
            day, draft = date.fromisoformat(part["day"]), index.engine.folder / f"{place}.parquet"
            blobs = index.engine.folder / "blobs.ndjson"
            longest = _write_blobs(index, cursor, seqs | {"day": day}, blobs)
            files = {"target": str(draft), "blobs": str(blobs), "longest": longest}
            cursor.execute(_WRITE, seqs | files | {"day": day, "collector": collector})
            blobs.unlink()
            content = part["seqs"], part["milliseconds"], part["agents"]
            drafts[archive_layout.key_for(day, collector, *content)] = draft
    return drafts


def _write_blobs(index: Index, cursor: Cursor, rows: Mapping[str, object], path: Path) -> int:
    """Write each blob with the first row that needs it. Return a bound on a line's length."""
    blob_writer, longest = BlobWriter(index.blobs), 2**20
    with path.open("wb") as file:
        for seq, payload in cursor.execute(_PACKED, rows).fetchall():
            for place, blob in enumerate(blob_writer.needed_by(payload.encode())):
                line = json.encode({"seq": seq, "place": place, "blob": blob.decode()})
                longest = max(longest, file.write(line + b"\n") + 1)
    return longest
