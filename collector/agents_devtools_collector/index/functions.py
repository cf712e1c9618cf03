"""The Python functions that SQL calls. `macros/blobs.sql` and `macros/context.sql` use them."""

import json
from collections.abc import Callable
from functools import lru_cache
from inspect import signature
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

import duckdb

from agents_devtools_collector.base.search_terms import Term, from_sql
from agents_devtools_collector.store.abridging import Abridger
from agents_devtools_collector.store.excerpts import Excerpts
from agents_devtools_collector.store.expanding import Expander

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


def read_blobs(excerpts: Excerpts, question: str, given: str, detail: str) -> str:
    expander, abridger = excerpts.expander, excerpts.expander.abridger
    match question:
        case "whole":
            return expander.shown(given.encode()).decode()
        case "head":
            return expander.head(given.encode(), int(detail))
        case "value_contains":
            return "true" if expander.mentions(given.encode(), detail) else "false"
        case "mentions":
            return _has_all(expander, given, from_sql(detail))
        case "event_mentions":
            return _has_all(expander, given, _terms_left(detail))
        case "start":
            return excerpts.start(given.encode(), int(detail))
        case "last_text":
            return abridger.text(excerpts.last_text(given.encode(), detail))
        case "as_text":
            return abridger.text(expander.whole(given.encode()).decode())
        case "only":
            return excerpts.only(given.encode(), json.loads(detail)).decode()
        case "comparable":
            return excerpts.comparable(given.encode()).decode()
        case "unabridged":
            return abridger.whole_json(given.encode()).decode()
        case "blob":
            return (expander.blobs.text(given.encode()) or b"null").decode()
    return _read_text(abridger, question, abridger.whole_text(given), detail)


def _has_all(expander: Expander, given: str, terms: list[Term]) -> str:
    for term in terms:
        if not expander.mentions(given.encode(), term):
            return "false"
    return "true"


@lru_cache(maxsize=1_024)
def _terms_left(search_and_names: str) -> list[Term]:
    """Those that are not in an event's type or instance, and so must be in its payload."""
    search, _, names = search_and_names.partition("\x01")
    return [term for term in from_sql(search) if not term.is_in(names)]


def _read_text(abridger: Abridger, question: str, text: str, detail: str) -> str:
    match question:
        case "abridged":
            return abridger.text(text)
        case "left":
            return text[: int(detail)]
        case "contains":
            return "true" if abridger.whole_text(detail) in text else "false"
        case "text_mentions":
            return "true" if all(term.is_in(text) for term in from_sql(detail)) else "false"
    return text
