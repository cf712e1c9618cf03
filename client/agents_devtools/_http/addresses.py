"""Where a request of http.client goes."""

from typing import Any


def url_at(connection: Any, url: str) -> str:
    if not url.startswith("/"):  # for a proxy
        return url
    host = connection._tunnel_host or connection.host
    port = connection._tunnel_port or connection.port
    host = f"[{host}]" if ":" in host else host
    place = host if port in (None, connection.default_port) else f"{host}:{port}"
    return f"{'https' if connection.default_port == 443 else 'http'}://{place}{url}"
