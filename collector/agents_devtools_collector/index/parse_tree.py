"""Which tables a user's statement reads, from DuckDB's own parse of it."""

from collections.abc import Iterator
from typing import Any

import orjson

from agents_devtools_collector.index.engine import Cursor

Node = dict[str, Any]

_PARSE = "select json_serialize_sql($1::varchar, skip_null := true, skip_default := true)"


def parse(cursor: Cursor, select: str) -> Node:
    """Its `error` is true for anything but a SELECT. Raises JSONDecodeError if it is too deep."""
    tree: Node = orjson.loads(cursor.execute(_PARSE, [select]).fetchall()[0][0])
    return tree


def table_references(tree: Node) -> Iterator[Node]:
    """Every table, table function and SHOW in a parse tree, but not the statement's own CTEs."""
    waiting: list[tuple[Any, frozenset[str]]] = [(tree, frozenset())]
    while waiting:
        node, ctes = waiting.pop()
        if isinstance(node, dict):
            if "cte_name" in node:  # a recursive CTE, which may name itself
                ctes |= {node["cte_name"].lower()}
            for cte in node.get("cte_map", {}).get("map", ()):
                waiting.append((cte["value"], ctes))
                ctes |= {cte["key"].lower()}
            if node.get("type") in ("TABLE_FUNCTION", "SHOW_REF") or (
                node.get("type") == "BASE_TABLE"
                and ".".join(node["qualified_name"]["path"]).lower() not in ctes
            ):
                yield node
            node = [child for key, child in node.items() if key != "cte_map"]
        waiting += ((child, ctes) for child in node if isinstance(child, dict | list))
