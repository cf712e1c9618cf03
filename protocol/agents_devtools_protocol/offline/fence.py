"""Which requests an offline replay refuses, and the variables that enforce that in a process.

A known provider, and any host that has served a model call, is closed to all but the few requests
that cost nothing. A Python with the hook checks its own requests, in the client's `_http/relay.py`.
Other processes, and native code, get the collector's `replay/fence.py` as their proxy.
"""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import Struct

from agents_devtools_protocol.offline.providers import stand_ins
from agents_devtools_protocol.replaced import own_values, replacing
from agents_devtools_protocol.wire.hosts import HOST_PATTERN, is_this_machine
from agents_devtools_protocol.wire.sockets import is_model_socket

FENCE_VARIABLE = "_AGENTS_DEVTOOLS_FENCE"

# These point at the proxy too, for SDKs that ignore proxy variables, as Go's do for localhost.
_BASE_URLS = (
    "OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL",
    "OLLAMA_HOST", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
)  # fmt: skip
_LISTS_MODELS = re.compile(r"(^|/models(/[^/]+)?|/api/(tags|version|ps)|/health\w*)/?$").search
_COUNTS_TOKENS = ("/count_tokens", "/count-tokens", ":countTokens", "/input_tokens", "/api/show")


class Fence(Struct):
    """Node's hook reads it too, as JSON."""

    places: set[str]  # each a host and a port
    proxy: str = ""
    taps: dict[str, str] = {}  # by variable, the addresses at which a tap answers
    node_option: str = ""  # what loads that hook
    providers: str = HOST_PATTERN

    def enclose(self, url: str) -> None:
        if address := _address_of(url):
            self.places.add(_place(*address))

    def holds(self, host: str, port: int) -> bool:
        host = host.lower().rstrip(".")
        return _place(host, port) in self.places or bool(re.match(self.providers, host))

    def covers(self, url: str) -> bool:
        """Whether `url` is closed. A model's WebSocket is, on any host, as none is replayed."""
        if not (address := _address_of(url)):
            return False
        return self.holds(*address) or is_model_socket(url)

    def variables_for(self, environment: Mapping[str, str]) -> dict[str, str]:
        """What to set for a process that would have this environment."""
        own = own_values(environment)
        ours = {"http_proxy": self.proxy, "https_proxy": self.proxy, "no_proxy": ""}
        ours |= {name.upper(): value for name, value in ours.items()}
        ours |= dict.fromkeys(_BASE_URLS, self.proxy)
        ours["NODE_USE_ENV_PROXY"] = "1"  # for a Node whose NODE_OPTIONS a shell has replaced
        hooking = {"_AGENTS_DEVTOOLS_NODE_OPTION": self.node_option}
        if self.node_option not in (options := own.get("NODE_OPTIONS", "")):
            hooking["NODE_OPTIONS"] = f"{self.node_option} {options}".rstrip()
        return stand_ins(own) | hooking | replacing(ours | self.taps, environment)


def is_free(method: str, url: str) -> bool:
    """Whether the request only lists models, counts tokens or asks if the server is there."""
    path = urlsplit(url).path
    if method.upper() in ("GET", "HEAD"):
        return bool(_LISTS_MODELS(path))
    return path.endswith(_COUNTS_TOKENS)


def _address_of(url: str) -> tuple[str, int] | None:
    try:
        parts = urlsplit(url)
        usual = 443 if parts.scheme in ("https", "wss") else 80
        return (parts.hostname, parts.port or usual) if parts.hostname else None
    except ValueError:
        return None


def _place(host: str, port: int) -> str:
    return f"{'localhost' if is_this_machine(host) else host.rstrip('.')}:{port}"
