"""Write each range of events to the archive, one file per day."""

from agents_devtools_collector.export.archive_writer import write_drafts
from agents_devtools_collector.export.shipper import Shipper
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_collector.store.archive_stores import StoreError, open_store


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
