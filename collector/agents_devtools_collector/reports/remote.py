"""Query a running collector over HTTP."""

import http.client
import os
import re
import tempfile
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode

import msgspec

from agents_devtools_collector.base.errors import InputError, QueryError
from agents_devtools_collector.base.hosts import host_of, is_loopback
from agents_devtools_collector.base.selection import Selection
from agents_devtools_collector.reports.data import Table
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.references import REFERENCE, TOKEN
from agents_devtools_protocol import DEFAULT_URL, limits

_REPLY_SECONDS = 600  # a query waits for a file that is loading
_BLOBS_A_REQUEST = 100

T = TypeVar("T")


class Unreachable(InputError):
    pass


class RemoteData:
    def __init__(self, url: str | None, token: str | None = None) -> None:
        given = url or os.environ.get("AGENTS_DEVTOOLS_URL") or DEFAULT_URL
        given = given if "://" in given else f"http://{given}"
        if not given.startswith(("http://", "https://")):
            raise InputError(f"{given} is not an HTTP URL.")
        address, _, query = given.partition("?")
        self._url = address.rstrip("/").removesuffix("/ingest")
        self._headers = {"Content-Type": "application/json"}
        token = token or dict(parse_qsl(query)).get("token")
        if token := token or os.environ.get("AGENTS_DEVTOOLS_TOKEN"):
            self._headers["Authorization"] = f"Bearer {token}"
        self._dataset: str | None = None
        self._fetched: set[bytes] = set()
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def query(self, sql: str, most_rows: int = limits.QUERY_ROWS) -> Table:
        body = {"sql": sql, "limit": most_rows, "dataset": self._dataset}
        return self._ask("/api/query", body, Table)

    def read(self, name: str, parameters: dict[str, Any]) -> list[dict[str, Any]]:
        parameters = parameters | {"dataset": self._dataset}
        return self._ask(f"/api/read/{name}", parameters, list[dict[str, Any]])

    @cached_property
    def expander(self) -> Expander:
        return Expander(BlobStore())

    def fetch_blobs(self, texts: list[str]) -> None:
        """They go to a temporary file, since they may not fit in memory."""
        wanted = {blob_id for text in texts for blob_id, _ in REFERENCE.findall(text.encode())}
        while wanted := wanted - self._fetched:
            self._fetched.update(ids := list(islice(wanted, _BLOBS_A_REQUEST)))
            rows = self.read("blobs", {"ids": [one.decode() for one in ids]})
            found = {row["id"].encode(): (row["text"] or "null").encode() for row in rows}
            self.expander.blobs.copy_in(found)
            wanted.update(inner for text in found.values() for _, inner in TOKEN.findall(text))

    def status(self) -> dict[str, Any]:
        return self._ask("/api/status", None, dict[str, Any])

    @property
    def page(self) -> str:
        """The address of its page, with no credential."""
        return re.sub(r"//[^/]*@", "//", self._url) + "/"

    def can_open(self, session: str) -> bool:
        """Only a collector on this machine can have our sessions."""
        path = f"/api/sessions?ids={session}"
        is_near = is_loopback(host_of(self._url))
        return is_near and bool(self._ask(path, None, dict[str, Any])["sessions"])

    def replay_source(self, sender: str | None) -> list[str]:
        """The sessions or files that hold the events of that process."""
        path = f"/api/replay-source?{urlencode({'sender': sender or ''})}"
        return list(self._ask(path, None, dict[str, Any])["files"])

    def ingest(self, batch: dict[str, Any]) -> None:
        with self._request("/ingest", batch):
            pass

    def recording(self) -> Iterator[bytes]:
        with self._request("/api/export", None) as reply:
            while chunk := reply.read(limits.MIB):
                yield chunk

    @contextmanager
    def only(self, selection: Selection) -> Iterator[None]:
        """Narrow queries to a selection, which the collector opens like a dropped file."""
        with tempfile.TemporaryFile() as spool:
            spool.writelines(self.recording())
            spool.seek(0)
            chosen = urlencode({"selection": msgspec.json.encode(selection), "name": "A selection"})
            self._dataset = self._ask(f"/api/datasets?{chosen}", spool, dict[str, Any])["id"]
        try:
            yield
        finally:
            path, self._dataset = f"/api/datasets/{self._dataset}", None
            with suppress(InputError), self._request(path, None, "DELETE"):
                pass

    def _ask(self, path: str, body: object, shape: type[T]) -> T:
        with self._request(path, body) as reply:
            try:
                return msgspec.json.decode(reply.read(), type=shape)
            except msgspec.DecodeError:
                raise InputError(f"What answers at {self._url} is not this collector.") from None

    @contextmanager
    def _request(
        self, path: str, body: Any, method: str | None = None
    ) -> Iterator[http.client.HTTPResponse]:
        data = msgspec.json.encode(body) if isinstance(body, dict) else body
        request = urllib.request.Request(self._url + path, data, self._headers, method=method)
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
