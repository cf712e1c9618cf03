"""Recognise the requests that a provider bills and that we cannot read, as for images or speech."""

import re
from functools import lru_cache
from urllib.parse import urlsplit

from agents_devtools_protocol.wire.endpoints import (
    ENDINGS,
    UNREAD,
    Endpoint,
    endpoint_of,
    may_be_call,
)
from agents_devtools_protocol.wire.headers import KEPT_HEADERS, KEPT_QUERY
from agents_devtools_protocol.wire.hosts import HOST_PATTERN, provider_at

# These count on any host. For each ending of a path: the sets of members, of which the body must
# have one. An empty set stands where the path is enough, as it must be for a form with a file.
_PATHS = {
    r"/images/(generations|edits|variations)|/audio/(speech|transcriptions|translations)": [""],
    r"/v[12]/(chat|generate|classify|summarize|parse)": [
        f"model {name}" for name in ("messages", "message", "prompt", "inputs", "text", "document")
    ],
    r"/rerank": ["query documents"],
    r"/(ocr|decisions|classifications|videos)": ["model"],
    r"/v1/complete": ["model prompt"],
    r"/v1/conversations(/[^/]+(/restart)?)?": ["inputs"],
    r"/threads(/[^/]+)?/runs(/[^/]+/submit_tool_outputs)?": ["assistant_id", "tool_outputs"],
    r"/v1/sessions/[^/]+/events|/agents/sessions(/[^/]+/events)?": ["events", "input"],
    r"/batches|/batch/jobs": ["input_file_id", "input_files", "model requests"],
    r"/messages/batches|:(batchGenerateContent|asyncBatchEmbedContent|predictLongRunning)": [""],
    r"/(models|endpoints)/[^/]+:predict": ["instances"],
    r"/model/[^/]+/invoke(-with-response-stream)?|/retrieveAndGenerate(Stream)?": [""],
    r"/agentAliases/[^/]+/sessions/[^/]+/text": [""],
}  # fmt: skip
_ANY_PATH = "(?=[/:])(?:" + "|".join(f"(?P<_{n}>{one})" for n, one in enumerate(_PATHS)) + ")$"
# At a known provider every other POST counts too, since new APIs keep coming, unless it is one of
# these. They store, count, authorise or manage things.
_FREE = (
    r"(?i)/(files|uploads?|vector_stores|fileSearchStores|containers|datasets|skills|vaults|webhook\w*"
    r"|organi[sz]ations?|memory_stores|environments|assistants|threads|conversations|guardrails"
    r"|oauth2?|auth|traces|telemetry|event_logging|analytics[\w-]*|mcp)([/:]|$)"
    r"|/(agents|sessions)(/[^/]+)?$|token(s|ize)?$"
    r"|[/:](cancel|archive|moderations|client_secrets|check-api-key|show|pull|fetchPredictOperation)$"
)


@lru_cache(maxsize=1_024)
def may_be_billed(method: str, host: str, path: str) -> bool:
    """A cheap first test, because it runs for every request. `path` has no query."""
    return may_be_call(path) or (method.upper() == "POST" and bool(_members_wanted(host, path)))


@lru_cache(maxsize=256)
def watched_endpoint(method: str, url: str) -> Endpoint | None:
    """As `endpoint_of`, but with the format `unread` after any that we can read."""
    if method.upper() != "POST":
        return None
    read, parts = endpoint_of(method, url), urlsplit(url)
    shapes = [(UNREAD, one) for one in _members_wanted(parts.hostname or "", parts.path)]
    if read:
        return read._replace(shapes=read.shapes + shapes)
    return Endpoint.at(url, shapes) if shapes else None


def patterns_for_javascript() -> dict[str, str | list[str]]:
    """With these, `wire/endpoints.cjs` of the npm package does what `may_be_billed` does, and
    `wire/exchange.cjs` knows what to tell of a request's headers and query."""
    return {
        "posted": f"(?:{'|'.join([*ENDINGS, *_PATHS])})$",
        "polled": r"/(?:responses|interactions)/[\w-]+(?:/cancel)?$",
        "providers": HOST_PATTERN,
        "free": _FREE.removeprefix("(?i)"),
        "keptHeaders": list(KEPT_HEADERS),
        "keptQuery": list(KEPT_QUERY),
    }


def _members_wanted(host: str, path: str) -> list[str]:
    if provider_at(host.lower()) and not re.search(_FREE, path):
        return [""]
    found = re.search(_ANY_PATH, path)
    return list(_PATHS.values())[int(found.lastgroup[1:])] if found and found.lastgroup else []
