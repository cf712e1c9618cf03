"""The manual's ClickHouse statements, run by chdb."""

import json
import os
import re
import signal
from contextlib import ExitStack

from tests.support import ROOT

TABLE, ERRORS, USAGE = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/fleet.md").read_text(), re.S)


def ask(engine, *queries):
    """The rows of each query, on the manual's table with this engine."""
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with ExitStack() as stack:
        # Importing chdb blocks SIGPIPE, and the processes of later tests would inherit that.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
        stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        from chdb import session

        clickhouse = stack.enter_context(session.Session())
        clickhouse.query(f"{TABLE.partition('ENGINE =')[0]} ENGINE = {engine}")
        clickhouse.query("SET output_format_json_quote_64bit_integers = 0")
        return [json.loads(clickhouse.query(sql, "JSONCompact").bytes())["data"] for sql in queries]
