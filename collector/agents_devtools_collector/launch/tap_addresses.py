"""Choose which of the providers' addresses `run --tap` leads through a tap, and bind their ports.

A tap stands in for a server, and changes nothing else. So a variable keeps its path, query and
credentials, and no request goes to another server than it would without us.
"""

import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from agents_devtools_collector.base import ports
from agents_devtools_collector.base.hosts import is_loopback
from agents_devtools_collector.base.text import notice
from agents_devtools_protocol.offline.providers import is_address_name
from agents_devtools_protocol.replaced import own_values

# What each provider's own SDKs take when the variable is not set.
_USUAL = {
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    "OPENAI_API_BASE": "https://api.openai.com/v1",
    "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
    "GROQ_BASE_URL": "https://api.groq.com",
    "CEREBRAS_BASE_URL": "https://api.cerebras.ai",
    "OLLAMA_HOST": "127.0.0.1",
}
_OLLAMA, _OLLAMA_PORT = "OLLAMA_HOST", 11434
_SIGNED = re.compile(r"(?i)AWS|BEDROCK").search  # AWS signs the host
_OF_TELEMETRY = re.compile(r"(?i)OTEL|OTLP|GRPC").search
_SETS = re.compile(r"""(?m)^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*[=:][ \t]*["']?[^\s"'#]""").findall
_TEMPLATES = (".example", ".sample", ".template", ".dist")
_LARGEST_FILE = 1 << 20


class TapAddresses:
    """A program may start as soon as this exists. Its first call waits until the taps serve."""

    def __init__(self, environment: Mapping[str, str], is_offline: bool) -> None:
        """Raises InputError."""
        self.listeners: dict[str, socket.socket] = {}  # by the server that each stands in for
        self.urls: dict[str, str] = {}  # by variable
        self._left: dict[str, str] = {}  # why each of these is not tapped
        self._own = own_values(environment)  # so a tap never leads to that of an outer `run`
        self._is_offline = is_offline
        with ExitStack() as stack:
            for name, url in self._targets():
                userinfo, at, place = url.netloc.rpartition("@")
                server = f"{url.scheme.replace('ws', 'http')}://{place}"
                if server not in self.listeners:
                    self.listeners[server] = stack.enter_context(ports.bind_tap(0))
                ours = userinfo + at + urlsplit(ports.url_of(self.listeners[server])).netloc
                scheme = "ws" if url.scheme.startswith("ws") else "http"
                self.urls[name] = url._replace(scheme=scheme, netloc=ours).geturl()
            self._stack = stack.pop_all()

    @property
    def variables(self) -> dict[str, str]:
        """Its URLs, and what keeps the program from sending them to a proxy of its own."""
        lower, upper = self._own.get("no_proxy"), self._own.get("NO_PROXY")
        given = {"no_proxy": lower or upper, "NO_PROXY": upper or lower}
        return self.urls | {
            name: hosts if hosts == "*" else ",".join(filter(None, [hosts, "127.0.0.1"]))
            for name, hosts in given.items()
        }

    def opening(self) -> str:
        """It names no value, which may hold a key."""
        lines = [f"Tapping {', '.join(sorted(self.urls)) or 'nothing'}."]
        lines += [f"{name} is not tapped: {why}." for name, why in self._left.items()]
        return notice(*lines)

    def close(self) -> None:
        self._stack.close()

    def _targets(self) -> Iterator[tuple[str, SplitResult]]:
        given = {
            name: value.strip()
            for name, value in self._own.items()
            if is_address_name(name) and value.strip() and not _OF_TELEMETRY(name)
        }
        for name, value in (self._usual_besides(given) | given).items():
            url = _parsed(_ollama_url(value) if name == _OLLAMA else value)
            if _SIGNED(name):
                self._left[name] = "AWS signs the address of a request"
            elif url is None:
                if name in _USUAL or "URL" in name:  # a HOST may be a bare name, and is no mistake
                    self._left[name] = "it is not an HTTP URL"
            elif name != _OLLAMA or self._is_offline or not _may_be_started(url):
                yield name, url
            elif name in given:
                self._left[name] = "nothing answers there, and `ollama serve` would bind to it"

    def _usual_besides(self, given: Mapping[str, str]) -> dict[str, str]:
        """Ours would hide an address that the program finds under another name, or loads from a
        file. A gateway's key would then go to the provider."""
        usual = {name: url for name, url in _USUAL.items() if name not in given}
        if self._is_offline:  # nothing is sent on
            return usual
        taken = set(map(_provider_of, given))
        for name, path in _addresses_in_files():
            if name not in given and _provider_of(name) in map(_provider_of, usual):
                self._left.setdefault(name, f"{path} sets it. Export it to have it tapped")
                taken.add(_provider_of(name))
        return {name: url for name, url in usual.items() if _provider_of(name) not in taken}


def _provider_of(name: str) -> str:
    return name.upper().removeprefix("GOOGLE_").partition("_")[0]


def _parsed(text: str) -> SplitResult | None:
    with suppress(ValueError):
        url = urlsplit(text)
        is_plain = text.isprintable() and " " not in url.netloc and "\\" not in url.netloc
        if url.scheme in ("http", "https", "ws", "wss") and url.hostname and is_plain:
            url.hostname.encode("idna")
            return url if url.port != 0 else None
    return None


def _ollama_url(value: str) -> str:
    """Ollama also takes a bare host or port, and the address that its server binds to."""
    if "://" not in value:
        place, slash, path = value.partition("/")
        port = "" if re.search(r":\d+$", place) else f":{_OLLAMA_PORT}"
        value = f"http://{place}{port}{slash}{path}"
    return re.sub(r"(?<=://)(0\.0\.0\.0|\[::\]|)(?=:\d)", "127.0.0.1", value, count=1)


def _may_be_started(url: SplitResult) -> bool:
    """Whether the command may be the one to start the server at this address."""
    host = url.hostname or ""
    return is_loopback(host) and not ports.is_served(host, url.port or 80)


def _addresses_in_files() -> Iterator[tuple[str, Path]]:
    """Loaders of `.env` files look in the working folder, and some in those above it."""
    with suppress(OSError):  # the folder has been deleted
        for folder in (here := Path.cwd(), *here.parents):
            for path in sorted([*folder.glob(".env"), *folder.glob(".env.*")]):
                if path.suffix not in _TEMPLATES:
                    yield from ((name, path) for name in _set_in(path) if is_address_name(name))


def _set_in(path: Path) -> list[str]:
    with suppress(OSError):
        if path.is_file():  # a pipe of a password manager would block
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return _SETS(file.read(_LARGEST_FILE))
    return []
