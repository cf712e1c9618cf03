"""Keep other web pages out: they can reach a loopback port through the user's own browser."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from agents_devtools_collector.errors import InputError, QueryError
from agents_devtools_collector.web.state import STATE, Refusal, json_reply

# A page that is served from this machine may send events. Only our own page may read them.
_OPEN_TO_LOCAL_PAGES = frozenset({"/ingest"})
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        _check_host(request)
        _check_origin(request)
        if request.method == "OPTIONS":
            return web.Response(status=204)
        return await handler(request)
    except Refusal as refusal:
        return json_reply({"error": str(refusal)}, refusal.status, refusal.headers)
    except (InputError, QueryError) as error:
        return json_reply({"error": str(error)}, 400)
    except web.HTTPClientError as error:
        message = f"{error.reason}: {request.method} {request.raw_path[:200]!a}"
        return json_reply({"error": message}, error.status)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    if request.path not in _OPEN_TO_LOCAL_PAGES:
        response.headers.update(_HEADERS)
    elif (origin := request.headers.get("Origin")) and is_loopback(_host_of(origin)):
        response.headers["Access-Control-Allow-Origin"] = origin
        response.headers["Access-Control-Allow-Methods"] = "POST"
        response.headers["Access-Control-Allow-Headers"] = "content-type, content-encoding"
        response.headers["Vary"] = "Origin"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _check_host(request: web.Request) -> None:
    # A name of someone else's that resolves to this machine would make their page our origin.
    host = _host_of(f"//{request.headers.get('Host', '')}")
    if is_loopback(host):
        return
    bound = request.app[STATE].host
    if is_loopback(bound) or not (host == bound.lower() or _is_address(host)):
        raise Refusal(403, "The Host header is not this collector's. Use 127.0.0.1 or localhost.")


def _check_origin(request: web.Request) -> None:
    origin = request.headers.get("Origin")
    if origin is None or origin.partition("://")[2] == request.headers.get("Host"):
        return
    if request.path not in _OPEN_TO_LOCAL_PAGES or not is_loopback(_host_of(origin)):
        raise Refusal(403, "Requests from other web pages are refused.")


def _host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        return "" if "@" in parts.netloc else parts.hostname or ""
    except ValueError:
        return ""


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
