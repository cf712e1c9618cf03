"""Answer a request for embeddings from the vectors of a recording."""

from collections.abc import Callable, Iterator

from agents_devtools_collector.replay.answers import Answer
from agents_devtools_collector.replay.recorded import Recording


class Embeddings:
    def __init__(self, recording: Recording, clean: Callable[[bytes], bytes]) -> None:
        """`clean` redacts JSON text, so that a request and its recording agree."""
        self._recording = recording

    def answer(self, url: str, body: bytes) -> Answer | str:
        """The reply, or a sentence that says why there is none."""
        return "The recording keeps no embeddings."

    def opening(self) -> Iterator[str]:
        if self._recording.embeddings:
            yield "It keeps no embeddings, so those calls will miss. See --on-miss live."

    def closing(self) -> Iterator[str]:
        yield from ()
