"""Wait to learn what became of the work that a process left open."""

import time

from agents_devtools_collector.reports.data import Data

_POLL_SECONDS = 0.2


def wait_for_verdict(data: Data, whose: str, seconds: float, launch: str = "") -> None:
    """Until no span that meets the SQL condition `whose` is running, or for `seconds` at most.

    With a `launch`, also until none of its senders has a tool request that is not shown yet.
    The collector takes a few to declare a killed process lost, and a recording needs that.
    """
    deadline = time.monotonic() + seconds
    sql = f"select 1 from spans where status = 'running' and {whose} limit 1"
    while time.monotonic() < deadline:
        hidden = data.status().get("sendersWithHiddenWork", ()) if launch else ()
        if not any(str(one).startswith(launch) for one in hidden) and not data.query(sql).rows:
            return
        time.sleep(_POLL_SECONDS)
