"""Wait to learn what became of the work that a process left open."""

import time

from agents_devtools_collector.reports.data import Data

_POLL_SECONDS = 0.2


def wait_for_verdict(data: Data, whose: str, seconds: float) -> None:
    """Until no span that meets the SQL condition `whose` is running, or for `seconds` at most.

    The collector takes a few to declare a killed process lost, and a recording needs that.
    """
    deadline = time.monotonic() + seconds
    sql = f"select 1 from spans where status = 'running' and {whose} limit 1"
    while data.query(sql).rows and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
