"""Wait to learn what became of the work that a process left open."""

import time

from agents_devtools_collector.reports.data import Data

_POLL_SECONDS = 0.2
_OPEN_WORK = """
    select sender, instance, first_seq from spans where status = 'running'
    union all select sender, instance, first_seq from incidents where status = 'active'
    union all select sender, instance, first_seq from connections
    where status = 'open' and sender is not null
    union all select sender, instance, first_seq from schedules
    where (status in ('pending', 'retrying') or running > 0 or (recurs and stop_reason is null))
        and sender is not null
"""


def wait_for_verdict(data: Data, whose: str, seconds: float, launch: str = "") -> None:
    """Wait up to `seconds` until no work that meets the SQL condition `whose` is open.

    With a `launch`, also wait until all of its senders' tool requests are shown. The collector
    takes a few seconds to declare a killed process lost, and a recording should include that.
    """
    deadline = time.monotonic() + seconds
    sql = f"select 1 from ({_OPEN_WORK}) where {whose} limit 1"
    while time.monotonic() < deadline:
        hidden = data.status().get("sendersWithHiddenWork", ()) if launch else ()
        if not any(str(one).startswith(launch) for one in hidden) and not data.query(sql).rows:
            return
        time.sleep(_POLL_SECONDS)
