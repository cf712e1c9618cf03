"""Write each range of events to the archive, as a file for each day."""

from datetime import date
from pathlib import Path

from agents_devtools_collector.archive import layout
from agents_devtools_collector.archive.stores import StoreError, open_store
from agents_devtools_collector.live import LiveDataset
from agents_devtools_collector.shipping.shipper import Shipper
from agents_devtools_collector.store import catalog
from agents_devtools_collector.store.index import Index
from agents_devtools_collector.store.reads import read_rows


class Archiver(Shipper):
    kind = "archive"
    gathers_seconds = 10

    def __init__(self, live: LiveDataset, url: str, folder: Path) -> None:
        """`folder` is where the index may write. Raises InputError if the archive is unusable."""
        self._store = open_store(url)
        self._draft = folder / "archive.parquet"
        super().__init__(live, self._store.url)
        try:
            self._store.check_writable()
        except StoreError as error:
            # An outage of a store that has worked before must not keep the collector down.
            if self._bookmark.is_new or not error.is_outage:
                raise
            self._tell(str(error))

    def _ship(self, index: Index, after: int, until: int) -> None:
        collector, seqs = self._bookmark.collector, {"after": after, "until": until}
        for part in read_rows(index, "archive_days", seqs):
            day = date.fromisoformat(part["day"])
            with index.reading("_own_spans") as cursor:
                given = seqs | {"day": day, "collector": collector, "target": str(self._draft)}
                cursor.execute(catalog.sql_file("archive_write.sql"), given)
            key = layout.key_for(day, collector, part["seqs"], part["milliseconds"], part["agents"])
            self._store.put(key, self._draft)
