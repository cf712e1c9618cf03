"""Work out which provider a call went to."""

import re

_PROVIDERS = {
    "openai.com": "openai", "anthropic.com": "anthropic", "googleapis.com": "google",
    "amazonaws.com": "aws", "azure.com": "azure", "deepseek.com": "deepseek", "groq.com": "groq",
    "mistral.ai": "mistral", "openrouter.ai": "openrouter", "together.xyz": "together",
    "x.ai": "x-ai", "ollama.com": "ollama", "cohere.com": "cohere", "cohere.ai": "cohere",
}  # fmt: skip
_AUTHORS = {
    "chat": "openai", "responses": "openai", "anthropic": "anthropic", "gemini": "google",
    "bedrock": "aws", "embeddings": "openai",
}  # fmt: skip
_OPEN_MODEL = re.compile(
    r"(?i)llama|qwen|qwq|mistral|mixtral|gemma|phi-?\d|deepseek|gpt-oss|glm|kimi|granite|olmo"
    r"|smollm|nemotron|devstral|minimax|nomic|gguf|:\d+(\.\d+)?[bm]\b|:latest$"
).search


def is_this_machine(host: str) -> bool:
    names = ("localhost", "::1", "0.0.0.0", "host.docker.internal")
    return host in names or host.startswith("127.") or host.endswith(".localhost")


def is_open_model(model: str) -> bool:
    """Whether it is an open model, which people may run on their own machines."""
    return bool(_OPEN_MODEL(model))


def provider_of(url: str, host: str, api: str, model: str) -> str | None:
    """A local server either runs an open model, or is taken as a proxy for the API's provider."""
    if api == "ollama" or url.endswith(("/api/embed", "/api/embeddings")):
        return "ollama"
    if not is_this_machine(host):
        return _PROVIDERS.get(".".join(host.split(".")[-2:]))
    if "/model/" in url:
        return "aws"
    api = "gemini" if url.endswith(("Content", "Contents", ":predict")) else api
    return "local" if is_open_model(model) else _AUTHORS.get(api)
