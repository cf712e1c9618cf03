"""Decide what each tool of a replay gets: its recorded result, a real run, or a stop."""

from collections.abc import Callable, Collection, Iterator

from agents_devtools_collector.replay.recorded import Recorded, Recording
from agents_devtools_collector.settings import RerunPlan


class Tools:
    def __init__(
        self,
        plan: RerunPlan,
        recording: Recording,
        replaced: Collection[Recorded],
        is_hooked: bool,
        stop: Callable[[str], str],
    ) -> None:
        """`replaced` are the calls that a fork sends live. Raises InputError."""
        self.within_served: set[Recorded] = set()  # the model calls inside the tools that we served

    def opening(self) -> Iterator[str]:
        yield from ()

    def closing(self) -> Iterator[str]:
        yield from ()
