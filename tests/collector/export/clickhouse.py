"""The manual's ClickHouse statements, run by chdb."""

import json
import os
import re

from tests.support import ROOT

TABLE, ERRORS, USAGE = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/fleet.md").read_text(), re.S)


def ask(engine, *queries):
    """The rows of each query, on the manual's table with this engine."""
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    from chdb import session

    with session.Session() as clickhouse:
        clickhouse.query(f"{TABLE.partition('ENGINE =')[0]} ENGINE = {engine}")
        clickhouse.query("SET output_format_json_quote_64bit_integers = 0")
        return [json.loads(clickhouse.query(sql, "JSONCompact").bytes())["data"] for sql in queries]
