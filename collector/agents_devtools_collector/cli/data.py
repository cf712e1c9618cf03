"""Where a command's data comes from: files, or a running collector."""

import http.client
import os
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import parse_qsl

import click
import msgspec

from agents_devtools_collector.additions import Additions
from agents_devtools_collector.cli.text import printable
from agents_devtools_collector.errors import InputError, QueryError
from agents_devtools_collector.inputs import Inputs
from agents_devtools_collector.selection import EVERYTHING, Selection
from agents_devtools_collector.sources.files import Skipped
from agents_devtools_protocol import DEFAULT_URL, limits

if TYPE_CHECKING:
    from agents_devtools_collector.store.index import Index

_FAULTS_PRINTED = 5
_REPLY_SECONDS = 600  # a query waits for a file that is loading


class Table(msgspec.Struct):
    """A query's result, each cell as JSON text."""

    columns: list[str]
    rows: list[list[msgspec.Raw]]
    truncated: bool


class Data(Protocol):
    def query(self, sql: str, most_rows: int = limits.QUERY_ROWS) -> Table: ...
    def read(self, name: str, parameters: dict[str, Any]) -> list[dict[str, Any]]: ...
    def status(self) -> dict[str, Any]: ...


@contextmanager
def open_data(
    files: tuple[str, ...], url: str | None, additions: Additions, selection: Selection = EVERYTHING
) -> Iterator[Data]:
    check_one_source(files, url, selection)
    if files:
        with indexed(Inputs.from_paths(files, selection), additions) as index:
            yield Indexed(index)
    else:
        if additions.rules and not _is_from_environment("rules"):
            raise click.UsageError("--rules is for files. Give it to the collector when it starts.")
        yield Collector(url)


def _is_from_environment(option: str) -> bool:
    source = click.get_current_context().get_parameter_source(option)
    return source is click.core.ParameterSource.ENVIRONMENT


def check_one_source(files: tuple[str, ...], url: str | None, selection: Selection) -> None:
    if not files and selection != EVERYTHING:
        raise click.UsageError("--since, --until and --agent are for files and archives.")
    if files and url:
        raise click.UsageError("Give files or --url, not both.")


@contextmanager
def indexed(inputs: Inputs, additions: Additions, *, for_export: bool = False) -> Iterator["Index"]:
    # DuckDB is slow to import, and asking a collector does not need it.
    from agents_devtools_collector.store.engine import Engine
    from agents_devtools_collector.store.index import Index

    engine = Engine(additions, for_export=for_export)
    try:
        index = Index(engine)
        for chunk in inputs.chunks(additions.redactor()):
            index.load(chunk.lines)
        warn_of_skipped(inputs.skipped)
        if index.unloadable:
            click.echo(f"Warning: {index.unloadable:,} events could not be indexed.", err=True)
        yield index
    finally:
        engine.close()


def warn_of_skipped(skipped: Skipped) -> None:
    for fault in skipped.lines[:_FAULTS_PRINTED]:
        message = "Warning: skipped line {line} of {file}: {cause}".format(**fault)
        click.echo(printable(message), err=True)
    if skipped.count > _FAULTS_PRINTED:
        click.echo(f"Warning: {skipped.count:,} lines were skipped in all.", err=True)


class Indexed:
    def __init__(self, index: "Index") -> None:
        self._index = index

    def query(self, sql: str, most_rows: int = limits.QUERY_ROWS) -> Table:
        from agents_devtools_collector.store.sandbox import run_query

        result = run_query(self._index, sql, most_rows=most_rows)
        return msgspec.json.decode(result.as_json(), type=Table)

    def read(self, name: str, parameters: dict[str, Any]) -> list[dict[str, Any]]:
        from agents_devtools_collector.store.reads import read_rows

        return read_rows(self._index, name, parameters)

    def status(self) -> dict[str, Any]:
        return {"id": "files", "lastSeq": self._index.last_seq}


class Unreachable(InputError):
    pass


class Collector:
    def __init__(self, url: str | None) -> None:
        given = url or os.environ.get("AGENTS_DEVTOOLS_URL") or DEFAULT_URL
        given = given if "://" in given else f"http://{given}"
        if not given.startswith(("http://", "https://")):
            raise InputError(f"{given} is not an HTTP URL.")
        address, _, query = given.partition("?")
        self._url = address.rstrip("/").removesuffix("/ingest")
        self._headers = {"Content-Type": "application/json"}
        if token := dict(parse_qsl(query)).get("token") or os.environ.get("AGENTS_DEVTOOLS_TOKEN"):
            self._headers["Authorization"] = f"Bearer {token}"
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def query(self, sql: str, most_rows: int = limits.QUERY_ROWS) -> Table:
        table: Table = self._ask("/api/query", {"sql": sql, "limit": most_rows}, Table)
        return table

    def read(self, name: str, parameters: dict[str, Any]) -> list[dict[str, Any]]:
        return list(self._ask(f"/api/read/{name}", parameters, list[dict[str, Any]]))

    def status(self) -> dict[str, Any]:
        return dict(self._ask("/api/status", None, dict[str, Any]))

    def recording(self) -> Iterator[bytes]:
        with self._request("/api/export", None) as reply:
            while piece := reply.read(limits.MIB):
                yield piece

    def _ask(self, path: str, body: object, shape: Any) -> Any:
        with self._request(path, body) as reply:
            try:
                return msgspec.json.decode(reply.read(), type=shape)
            except msgspec.DecodeError:
                raise InputError(f"What answers at {self._url} is not this collector.") from None

    @contextmanager
    def _request(self, path: str, body: object) -> Iterator[http.client.HTTPResponse]:
        data = None if body is None else msgspec.json.encode(body)
        request = urllib.request.Request(self._url + path, data, self._headers)
        try:
            with self._opener.open(request, timeout=_REPLY_SECONDS) as reply:
                yield reply
        except urllib.error.HTTPError as error:
            raise self._refusal(error) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise Unreachable(
                f"No collector answers at {self._url} ({getattr(error, 'reason', error)}). "
                "Start one with `agents-devtools`, or give a FILE or --url."
            ) from None

    def _refusal(self, error: urllib.error.HTTPError) -> Exception:
        try:
            message = str(msgspec.json.decode(error.read())["error"])
        except (msgspec.DecodeError, KeyError, TypeError):
            message = error.reason
        if error.code == 400:
            return QueryError(message)
        return InputError(f"{self._url} answered {error.code}: {message}")
