"""Send finished spans to an OTLP/HTTP server."""

import http.client
import re
import time
import urllib.error
import urllib.request
from collections.abc import Collection, Iterable
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from urllib.parse import urlsplit

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.hosts import is_loopback
from agents_devtools_collector.export.otlp_spans import requests_for
from agents_devtools_collector.export.shipper import SendError, Shipper
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.queries import read_rows
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_protocol import __version__, limits
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.values import Object

_RETRYABLE_STATUSES = (429, 502, 503, 504)
_REPLY_SECONDS = 10
_LONGEST_RETRY_AFTER = 30
_HEADER = re.compile(r"\s*([\w.-]+)\s*[=:]\s*([ -~]*)", re.ASCII)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would send the headers to another host, and drop the body."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Forwarder(Shipper):
    kind = "forward"
    gathers_seconds = 1

    def __init__(
        self, live: LiveDataset, url: str, headers: Iterable[str], own_ports: Collection[int]
    ) -> None:
        """Raises InputError for a URL or a header that cannot be used."""
        self._url = _traces_url(url, own_ports)
        self._headers = {"User-Agent": f"agents-devtools/{__version__}"}
        self._headers |= dict(map(_header, headers)) | {"Content-Type": "application/x-protobuf"}
        is_local = is_loopback(urlsplit(self._url).hostname or "")
        proxies = urllib.request.ProxyHandler({} if is_local else None)
        self._opener = urllib.request.build_opener(_NoRedirects, proxies)
        super().__init__(live, self._url.partition("?")[0])

    def _ship(self, index: Index, after: int, until: int) -> None:
        spans = read_rows(index, "finished_spans", {"after": after, "until": until})
        for body, count in requests_for(_with_values(index, span) for span in spans):
            try:
                reply = self._with_retries(partial(self._post, body), limits.FORWARD_TRIES)
            except SendError as failure:
                if failure.is_retryable and self._is_ending.is_set():
                    raise  # the range is left for the next start
                self._count_loss(count, str(failure))
                continue
            try:
                partly = ExportTraceServiceResponse.FromString(reply).partial_success
            except DecodeError:  # some servers answer in JSON
                continue
            if partly.rejected_spans > 0:
                self._count_loss(
                    min(partly.rejected_spans, count),
                    f"{self.target} rejected them: {partly.error_message[:300]}",
                )

    def _post(self, body: bytes) -> bytes:
        request = urllib.request.Request(self._url, body, self._headers)
        try:
            with self._opener.open(request, timeout=_REPLY_SECONDS) as reply:
                return bytes(reply.read(limits.MIB))
        except urllib.error.HTTPError as error:
            with error:
                wait = _seconds(error.headers.get("Retry-After", ""))
            cause = f"Cannot forward to {self.target}: it answered {error.code} {error.reason}."
            raise SendError(cause, error.code in _RETRYABLE_STATUSES, wait) from None
        except (OSError, http.client.HTTPException) as error:
            reason = getattr(error, "reason", error)
            cause = f"Cannot forward to {self.target}: {getattr(reason, 'strerror', '') or reason}."
            raise SendError(cause, is_retryable=True) from None


def _with_values(index: Index, span: Object) -> Object:
    """Expand one span's values. A call may hold a whole history, so spans are done singly."""
    values = {
        name: span[name] and decode_json(index.expander.whole(span[name].encode()))
        for name in ("input", "output", "attributes", "stack")
    }
    error = span["error"] and index.expander.abridger.whole_text(span["error"])
    return span | values | {"error": error}


def _traces_url(given: str, own_ports: Collection[int]) -> str:
    try:
        url = urlsplit(given if "://" in given else f"http://{given}")
        is_ours = url.port in own_ports and is_loopback(url.hostname or "")
        is_usable = (
            url.scheme in ("http", "https") and url.hostname and re.fullmatch("[!-~]+", given)
        )
    except ValueError:
        is_usable = False
    if not is_usable:
        raise InputError("--forward takes an HTTP URL, such as http://127.0.0.1:6006.")
    if "@" in url.netloc:
        raise InputError("Give credentials with --forward-header, and not in the URL.")
    if is_ours:
        raise InputError(
            f"--forward would send spans to this collector itself, which has port {url.port}. "
            "Start the other server first, or set AGENTS_DEVTOOLS_OTLP_PORT=0."
        )
    return url._replace(
        path=url.path.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
    ).geturl()


def _header(given: str) -> tuple[str, str]:
    if not (match := _HEADER.fullmatch(given)):
        raise InputError("--forward-header takes NAME=VALUE, in printable ASCII.")
    return match[1], match[2]


def _seconds(retry_after: str) -> float | None:
    if moment := parsedate_tz(retry_after):
        return min(mktime_tz(moment) - time.time(), _LONGEST_RETRY_AFTER)
    return min(float(retry_after), _LONGEST_RETRY_AFTER) if retry_after.isdecimal() else None
