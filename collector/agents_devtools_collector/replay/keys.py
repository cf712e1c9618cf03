"""Supply dummy API keys. A replay needs no key, but an SDK will not start without one."""

import os
from collections.abc import Iterable

_BY_PATH = {
    "/chat/completions": "OPENAI_API_KEY",
    "/responses": "OPENAI_API_KEY",
    "/v1/embeddings": "OPENAI_API_KEY",
    "/deployments/": "AZURE_OPENAI_API_KEY",
    "/messages": "ANTHROPIC_API_KEY",
    "enerateContent": "GEMINI_API_KEY",
    "/interactions": "GEMINI_API_KEY",
    "mbedContent": "GEMINI_API_KEY",
    "https://bedrock": "AWS_BEARER_TOKEN_BEDROCK",  # botocore sends it only over HTTPS
}


def missing_keys(urls: Iterable[str]) -> dict[str, str]:
    """Return dummy keys for the providers at these URLs, where the environment has none."""
    names = {name for url in urls for path, name in _BY_PATH.items() if path in url}
    return {name: "replay" for name in names if not os.environ.get(name)}
