"""The function by which SQL reads shared pieces. `sql/macros/pieces.sql` has its uses."""

from typing import Any
from weakref import WeakValueDictionary

import duckdb

from agents_devtools_collector.recording.expanding import Expander

NAME = "_read_pieces"
_MACRO = "create or replace macro memory._pieces(store, question, given, detail) as {}"


class PieceFunction:
    """DuckDB imports NumPy for a Python function, which takes longer than most commands do. So a
    stand-in serves until the first piece is met."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection) -> None:
        self.is_enabled = False
        self._stores: WeakValueDictionary[int, Expander] = WeakValueDictionary()
        cursor.execute(_MACRO.format("null::json"))

    def number_for(self, expander: Expander) -> int:
        self._stores[id(expander)] = expander
        return id(expander)

    def store(self, number: int) -> Expander:
        return self._stores[number]

    def enable(self, root: duckdb.DuckDBPyConnection) -> None:
        if not self.is_enabled:
            takes: list[Any] = ["bigint", "varchar", "varchar", "varchar"]
            root.create_function(NAME, self._answer, takes, "json")
            root.execute(_MACRO.format(f"{NAME}(store, question, given::varchar, detail::varchar)"))
            self.is_enabled = True

    def _answer(self, store: int, question: str, given: str, detail: str) -> str:
        expander, text = self._stores[store], given.encode()
        match question:
            case "whole":
                return expander.whole(text).decode()
            case "head":
                return expander.head(text, int(detail))
            case "mentions":
                return "true" if expander.mentions(text, detail) else "false"
            case "ending":
                return expander.ending(text, detail).decode()
        return (expander.pieces.text(text) or b"null").decode()
