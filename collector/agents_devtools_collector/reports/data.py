"""What an answer is worked out from: an index here, or a collector elsewhere."""

from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from agents_devtools_protocol import limits

if TYPE_CHECKING:
    from agents_devtools_collector.index.index import Index
    from agents_devtools_collector.store.expanding import Expander


class Table(msgspec.Struct):
    """A query's result, each cell as JSON text."""

    columns: list[str]
    rows: list[list[msgspec.Raw]]
    truncated: bool


class Data(Protocol):
    @property
    def expander(self) -> "Expander":
        """Reads the values whose references have been given to `fetch_blobs`."""

    def query(self, sql: str, most_rows: int = limits.QUERY_ROWS) -> Table: ...
    def read(self, name: str, parameters: dict[str, Any]) -> list[dict[str, Any]]: ...
    def fetch_blobs(self, texts: list[str]) -> None: ...
    def status(self) -> dict[str, Any]: ...


class LocalData:
    def __init__(self, index: "Index", at: int | None = None) -> None:
        self._index, self._at, self.expander = index, at, index.expander

    def query(self, sql: str, most_rows: int = limits.QUERY_ROWS) -> Table:
        from agents_devtools_collector.index.queries import run_query

        result = run_query(self._index, sql, at=self._at, most_rows=most_rows)
        return msgspec.json.decode(result.as_json(), type=Table)

    def read(self, name: str, parameters: dict[str, Any]) -> list[dict[str, Any]]:
        from agents_devtools_collector.index.queries import read_rows

        return read_rows(self._index, name, {"at": self._at} | parameters)

    def fetch_blobs(self, texts: list[str]) -> None:
        """The index has them all."""

    def status(self) -> dict[str, Any]:
        return {"id": "files", "lastSeq": self._index.last_seq}
