"""The Python functions that SQL calls. `macros/pieces.sql` and `macros/context.sql` use them."""

from collections.abc import Callable
from inspect import signature
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

import duckdb

from agents_devtools_collector.context.reader import Reader
from agents_devtools_collector.recording.expanding import Expander

T = TypeVar("T")


class PythonFunction(Generic[T]):
    """A macro that takes the number of a dataset's own object and some texts, and gives JSON.

    DuckDB imports NumPy for a Python function, which takes longer than most commands do. So the
    macro is only `stand_in` until there is something to read.
    """

    def __init__(
        self, root: duckdb.DuckDBPyConnection, macro: str, answer: Callable[..., str], stand_in: str
    ) -> None:
        self.name = f"_read{macro}"
        self.is_enabled = False
        self.owners: WeakValueDictionary[int, T] = WeakValueDictionary()
        self._root = root
        self._answer = answer
        self._texts = list(signature(answer).parameters)[1:]
        self._head = f"create or replace macro memory.{macro}(number, {', '.join(self._texts)}) as"
        root.execute(f"{self._head} {stand_in}::json")

    def number_for(self, owner: T) -> int:
        self.owners[id(owner)] = owner
        return id(owner)

    def enable(self) -> None:
        if self.is_enabled:
            return

        def answer(number: int, *texts: str) -> str:
            return self._answer(self.owners[number], *texts)

        # DuckDB counts the parameters.
        answer.__signature__ = signature(self._answer)  # type: ignore[attr-defined]
        takes: list[Any] = ["bigint", *["varchar"] * len(self._texts)]
        self._root.create_function(self.name, answer, takes, "json")
        texts = ", ".join(f"{name}::varchar" for name in self._texts)
        self._root.execute(f"{self._head} {self.name}(number, {texts})")
        self.is_enabled = True


def of_pieces(root: duckdb.DuckDBPyConnection) -> PythonFunction[Expander]:
    return PythonFunction(root, "_pieces", _read_pieces, "null")


def of_context(root: duckdb.DuckDBPyConnection) -> PythonFunction[Reader]:
    return PythonFunction(root, "_ask", Reader.answer, "'null'")


def _read_pieces(expander: Expander, question: str, given: str, detail: str) -> str:
    text = given.encode()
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
