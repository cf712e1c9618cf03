"""Every provider's embeddings: the texts of a request, and the usage in a reply."""

import re

from msgspec import Raw

from agents_devtools_protocol.lenient_json import raw_items
from agents_devtools_protocol.providers.chat import read_openai_usage
from agents_devtools_protocol.providers.common import count, outcome
from agents_devtools_protocol.values import Object

# The only members of a reply that are decoded.
USAGE = ("usage", "usageMetadata", "prompt_eval_count", "inputTextTokenCount", "meta")
KEPT = ("model", "error", *USAGE)
_INPUT = (
    "usage.total_tokens", "usageMetadata.promptTokenCount", "prompt_eval_count",
    "inputTextTokenCount", "meta.billed_units.input_tokens",
)  # fmt: skip
# The members that may hold several texts, and those that hold one.
_BATCHES = ("input", "texts", "inputs", "requests", "instances")
_SINGLES = ("prompt", "content", "inputText", "singleEmbeddingParams")
_IS_A_BATCH = re.compile(rb"\[\s*+(?!\d)").match  # a list of numbers is the tokens of one text


def texts_in(request: dict[str, Raw]) -> tuple[str, list[Raw]]:
    """The member that holds what is to be embedded, and each text, list of tokens or object."""
    name = next((name for name in (*_BATCHES, *_SINGLES) if name in request), "")
    given = request.get(name, Raw(b"null"))
    return name, raw_items(given) if name in _BATCHES and _IS_A_BATCH(given) else [given]


def messages(request: Object) -> list[Object]:
    return []


def read(reply: Object) -> Object:
    figures = read_openai_usage(reply.get("usage"))
    figures.setdefault("input", count(reply, *_INPUT))
    return outcome(None, reply.get("model"), None, figures, reply.get("error"))


def delta_of(event: Object) -> tuple[str, str]:
    return "", ""


def is_last(event: Object) -> bool:
    return False


def assemble(events: list[Object]) -> Object:
    return events[-1] if events else {}
