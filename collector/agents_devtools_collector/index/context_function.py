"""The function by which SQL asks `context/` about model calls."""

from typing import Any
from weakref import WeakValueDictionary

import duckdb

from agents_devtools_collector.context.reader import Reader

_NAME = "_read_context"
_MACRO = "create or replace macro memory._ask(reader, question, about) as {}"


class ContextFunction:
    """As with `PieceFunction`, a stand-in serves until there is something to read."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection) -> None:
        self._is_enabled = False
        self._readers: WeakValueDictionary[int, Reader] = WeakValueDictionary()
        cursor.execute(_MACRO.format("'null'::json"))

    def number_for(self, reader: Reader) -> int:
        self._readers[id(reader)] = reader
        return id(reader)

    def enable(self, root: duckdb.DuckDBPyConnection) -> None:
        if not self._is_enabled:
            takes: list[Any] = ["bigint", "varchar", "varchar"]
            root.create_function(_NAME, self._answer, takes, "json")
            root.execute(_MACRO.format(f"{_NAME}(reader, question, to_json(about)::varchar)"))
            self._is_enabled = True

    def _answer(self, reader: int, question: str, about: str) -> str:
        return self._readers[reader].answer(question, about)
