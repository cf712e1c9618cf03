"""The one thread that writes to an index. Other threads queue a job, and usually wait for it."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class Writer(ThreadPoolExecutor):
    """Jobs run in order, except that a long one lets urgent ones in between its steps."""

    def __init__(self) -> None:
        super().__init__(1, "writer")
        self._urgent: deque[tuple[Callable[[], None], Future[None]]] = deque()

    def submit_urgent(self, job: Callable[[], None]) -> Future[None]:
        future: Future[None] = Future()
        self._urgent.append((job, future))
        self.submit(self.run_urgent)
        return future

    def run_urgent(self) -> None:
        """Run the oldest urgent job, if one waits. Call it only from the writer's thread."""
        if self._urgent:
            job, future = self._urgent.popleft()
            try:
                job()
                future.set_result(None)
            except Exception as error:
                future.set_exception(error)
