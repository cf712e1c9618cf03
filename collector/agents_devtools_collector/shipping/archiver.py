"""Write each range of events to the archive, as a file for each day."""

from datetime import date
from pathlib import Path

from agents_devtools_collector.archive import layout
from agents_devtools_collector.archive.stores import StoreError, open_store
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.queries import read_rows
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_collector.shipping.shipper import Shipper
from agents_devtools_collector.sql import catalog


class Archiver(Shipper):
    kind = "archive"
    gathers_seconds = 10

    def __init__(self, live: LiveDataset, url: str, folder: Path) -> None:
        """`folder` is where the index may write. Raises InputError if the archive is unusable."""
        self._store = open_store(url)
        self._folder = folder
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
        drafts = {}
        with index.reading_usage(after, until) as cursor:
            for place, part in enumerate(read_rows(index, "archive_days", seqs)):
                day, draft = date.fromisoformat(part["day"]), self._folder / f"{place}.parquet"
                given = seqs | {"day": day, "collector": collector, "target": str(draft)}
                cursor.execute(catalog.sql_file("../archive/write.sql"), given)
                told = part["seqs"], part["milliseconds"], part["agents"]
                drafts[layout.key_for(day, collector, *told)] = draft
        # Not with the cursor, which the collector would wait for when it stops.
        for key, draft in drafts.items():
            self._store.put(key, draft)
            draft.unlink()
