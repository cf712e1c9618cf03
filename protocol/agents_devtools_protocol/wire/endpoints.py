"""Recognise a model call by its path and the shape of its body, never by its host."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from msgspec import DecodeError, Raw

from agents_devtools_protocol import limits
from agents_devtools_protocol.lenient_json import lenient, raw_members

UNREAD = "unread"  # stands for the format of a request that is billed, and that we cannot read
_CHAT = ("chat", "messages")
_CLAUDE_IN_A_CLOUD = ("anthropic", "anthropic_version messages")
_GEMINI = [("gemini", "contents")]
_CONVERSE = [("bedrock", "")]
_COHERE = [("embeddings", "model texts"), ("embeddings", "model input_type")]
_TITAN = ("chat", "inputText")
_ON_BEDROCK = [_CHAT, ("chat", "prompt")]
# For each ending of a path: the API formats that it may use, and the members that each requires.
_SHAPES = {
    "/chat/completions": [_CHAT],
    "/agents/completions": [_CHAT],
    "/completions": [("chat", "model prompt")],
    "/invocations": [_CHAT],
    "/v1/responses": [("responses", one) for one in ("input", "prompt", "previous_response_id")],
    "/responses": [
        ("responses", members)
        for members in ("model input", "model previous_response_id", "model prompt", "prompt input")
    ],
    "/responses/compact": [("responses", "model")],
    "/messages": [("anthropic", "model messages")],
    "/interactions": [
        ("interactions", f"{who} {what}")
        for who in ("model", "agent")
        for what in ("input", "previous_interaction_id", "continuation_token")
    ],
    ":generateContent": _GEMINI,
    ":streamGenerateContent": _GEMINI,
    ":rawPredict": [_CLAUDE_IN_A_CLOUD, _CHAT],
    ":streamRawPredict": [_CLAUDE_IN_A_CLOUD, _CHAT],
    "/converse": _CONVERSE,
    "/converse-stream": _CONVERSE,
    "/invoke": [
        _CLAUDE_IN_A_CLOUD,
        ("chat", "inputText textGenerationConfig"),
        *(("embeddings", key) for key in ("inputText", "texts", "input_type")),
        *_ON_BEDROCK,
    ],
    "/invoke-with-response-stream": [_CLAUDE_IN_A_CLOUD, *_ON_BEDROCK, _TITAN],
    "/api/chat": [("ollama", "model messages")],
    "/api/generate": [("ollama", "model prompt")],
    "/embeddings": [("embeddings", "input"), ("embeddings", "model prompt")],
    "/api/embed": [("embeddings", "model input")],
    ":embedContent": [("embeddings", "content")],
    ":batchEmbedContents": [("embeddings", "requests")],
    ":predict": [("embeddings", "instances")],
    "/v1/embed": _COHERE,
    "/v2/embed": _COHERE,
}
ENDINGS = tuple(_SHAPES)
# No other service has these, so the path is enough where the body cannot be read.
_UNMISTAKABLE = ("/chat/completions", "/v1/responses", "enerateContent", "/converse-stream")
_NAME_THEIR_MODEL = ("/converse", "/converse-stream", "/invoke", "/invoke-with-response-stream")


class Endpoint(NamedTuple):
    url: str  # with no user, password or query
    host: str
    model: str | None
    shapes: list[tuple[str, str]]

    @classmethod
    def at(cls, url: str, shapes: list[tuple[str, str]]) -> "Endpoint":
        parts = urlsplit(url)
        named = re.search(r"/(?:models?|deployments)/([^/]+?)(?:/|:[a-zA-Z]+$)", parts.path)
        bare = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        return cls(bare, parts.hostname or "", named and unquote(named[1]), shapes)

    @property
    def is_conversation(self) -> bool:
        """Whether its calls have messages, and may ask for tools."""
        return self.shapes[0][0] not in ("embeddings", UNREAD) and "embed" not in (self.model or "")

    def api_for(self, members: Collection[str] | None) -> str | None:
        """The format of a request with these members, or with a body that cannot be read."""
        if members is None:
            if self.url.endswith(_UNMISTAKABLE) or self.url.startswith("ws"):
                return self.shapes[0][0]
            return UNREAD if (UNREAD, "") in self.shapes else None
        names = set(members)
        for api, needed in self.shapes:
            if names.issuperset(needed.split()):
                return api
        return None


def may_be_call(path: str) -> bool:
    """A cheap first test, because it runs for every request. `path` has no query."""
    return path.endswith(ENDINGS) or "/responses/" in path or "/interactions/" in path


@lru_cache(maxsize=256)
def endpoint_of(method: str, url: str) -> Endpoint | None:
    path = urlsplit(url).path
    ending = next((one for one in ENDINGS if path.endswith(one)), None)
    if method.upper() != "POST" or ending is None:
        return None
    endpoint = Endpoint.at(url, shapes := _SHAPES[ending])
    model = endpoint.model or ""
    if ending in _NAME_THEIR_MODEL and not model:
        return None
    if ending == ":predict" and "embed" not in model:  # Vertex serves any model so
        return None
    if ending == "/invoke" and "embed" in model:  # Nova's requests for images have a task too
        shapes = [*shapes, ("embeddings", "taskType")]
    elif ending in _NAME_THEIR_MODEL and "amazon.nova" in model:
        shapes = [("bedrock", "messages"), *shapes]  # its own format is that of Converse
    elif ending == "/invoke" and "amazon.titan-t" in model:
        shapes = [_TITAN]  # Titan's embeddings requests have `inputText` too
    elif url.startswith("ws"):
        shapes = [("responses", "")]  # the type of the message has shown that it is a call
    return endpoint._replace(shapes=shapes)


def polled_response(method: str, url: str) -> str | None:
    """The id of the background response that this request polls or cancels."""
    pattern = r"/(?:responses|interactions)/([\w-]+)" + (
        "$" if method.upper() == "GET" else "/cancel$"
    )
    found = re.search(pattern, urlsplit(url).path)
    return found and found[1]


def members_of(body: bytes | None) -> dict[str, Raw] | None:
    """The top level of a JSON object, undecoded. None for anything else."""
    if body is None:
        return None
    try:
        return raw_members(body)
    except (DecodeError, RecursionError):
        pass
    import zlib

    try:
        if body.startswith(b"\x1f\x8b"):
            body = zlib.decompressobj(31).decompress(body, limits.HISTORY_BYTES)
        return lenient(raw_members, body.decode("utf-8-sig", "replace"))
    except (DecodeError, zlib.error):
        return None
