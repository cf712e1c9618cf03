"""Every provider's embeddings: their usage, and never their vectors."""

from agents_devtools_protocol.providers.chat import read_openai_usage
from agents_devtools_protocol.providers.common import count, outcome
from agents_devtools_protocol.values import Object

# The only members of a reply that are decoded.
KEPT = ("model", "error", "usage", "usageMetadata", "prompt_eval_count", "inputTextTokenCount")
_INPUT = (
    "usage.total_tokens", "usageMetadata.promptTokenCount", "prompt_eval_count",
    "inputTextTokenCount",
)  # fmt: skip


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
