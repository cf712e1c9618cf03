"""What the events of files pass through before they are numbered."""

from collections.abc import Iterable, Iterator

from agents_devtools_collector.base.selection import EVERYTHING, Selection
from agents_devtools_collector.pipeline.failed_results import FailedResults, with_failed_generations
from agents_devtools_collector.pipeline.inference import Inference
from agents_devtools_collector.store.blob_reader import BlobReader
from agents_devtools_collector.store.entries import event_of
from agents_devtools_protocol import Envelope


def selected(
    batches: Iterable[list[Envelope]], selection: Selection, blob_reader: BlobReader
) -> Iterable[list[Envelope]]:
    def admits(envelope: Envelope) -> bool:
        # Its blobs are taken in any case, since a later event may need them.
        blob_reader.take_blobs(envelope)
        event = event_of(envelope)
        return selection.admits(event.type, event.agent, event.name, event.timestamp)

    return batches if selection == EVERYTHING else (list(filter(admits, one)) for one in batches)


def interpreted(batches: Iterable[list[Envelope]]) -> Iterator[list[Envelope]]:
    """Infer runs and mark failures, as `live.py` does for live events."""
    inferred = Inference().of_files(map(with_failed_generations, batches))
    return map(FailedResults().apply, inferred)
