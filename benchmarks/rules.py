"""What a read of `findings` costs after one more run, by how much came before it."""

from collections.abc import Iterator
from itertools import islice

from msgspec import json

from benchmarks import workload
from benchmarks.harness import Served, Setup, collector, report
from benchmarks.workload import Event

_BATCH = 5_000
_READ = "select count(*) from findings"


def _of_one_instance() -> Iterator[Event]:
    return (one | {"agent": "Shop", "name": "east"} for one in workload.events())


def _failing() -> Iterator[Event]:
    """The same, but every run fails."""
    for number, one in enumerate(_of_one_instance()):
        if one["type"] == "span:end" and one["payload"]["kind"] == "agent":
            one["payload"] |= {"status": "error", "error": f"Order {number:08} is gone"}
        yield one


def _send(served: Served, source: Iterator[Event], size: int) -> None:
    some = islice(source, size)
    while entries := workload.entries(some, _BATCH):
        served.call("/ingest", json.encode({"v": 1, "events": entries}))


def _read_after_a_run(served: Served, source: Iterator[Event]) -> float:
    before = served.cpu_seconds()
    _send(served, source, 10)
    served.value(_READ)
    return (served.cpu_seconds() - before) * 1000


def run(setup: Setup) -> None:
    print("The collector's CPU for one more run and a read of `findings`, all in one instance")
    for kind, source, sizes in (
        ("runs", _of_one_instance(), (100, 20_000, 90_000)),
        ("failed runs", _failing(), (100, 20_000)),
    ):
        with collector() as served:
            sent = 0
            for runs in sorted({setup.size(size, 3) for size in sizes}):
                _send(served, source, (runs - sent) * 10)
                served.value(_READ)
                reads = [_read_after_a_run(served, source) for _ in range(setup.size(9, 1))]
                sent = runs + len(reads)
                served.expect(sent * 10)
                report(f"  After {runs:,} {kind}", reads, "ms")
