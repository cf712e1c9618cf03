"""The variables that hold the providers' keys and addresses."""

import re
from collections.abc import Mapping

_NAMES = (
    "OPENAI|ANTHROPIC|CLAUDE|GEMINI|GENAI|GENERATIVE_AI|VERTEX|BEDROCK|MISTRAL|CODESTRAL|COHERE"
    "|GROQ|DEEPSEEK|XAI|OPENROUTER|TOGETHER|FIREWORKS|PERPLEXITY|PPLX|CEREBRAS|SAMBANOVA|DEEPINFRA"
    "|REPLICATE|NVIDIA|MOONSHOT|DASHSCOPE|ZHIPU|ZAI|MINIMAX|OLLAMA|VOYAGE|AI21|AI_GATEWAY|PORTKEY"
    "|NOVITA|BASETEN|WATSONX|ELEVENLABS|DEEPGRAM|ASSEMBLY|STABILITY|FAL|LITELLM|LLM"
    "|AZURE_AI|AZURE_INFERENCE|(GOOGLE|AZURE|CO)(?=_API_)"
)
_PROVIDER = rf"(\w+_)?({_NAMES})(AI)?"
_KEY_NAME = re.compile(
    rf"{_PROVIDER}(_KEY|(_\w+)?_(API_?KEY|(ADMIN|MASTER|SECRET)_KEY|(API|O?AUTH)_TOKEN))(_?\d+)?"
    "|AWS_BEARER_TOKEN_BEDROCK",
    re.IGNORECASE,
).fullmatch
is_address_name = re.compile(
    rf"{_PROVIDER}(_\w+)?_(BASE_URL|API_BASE|API_URL|ENDPOINT|HOST)|AWS_ENDPOINT_URL_BEDROCK\w*",
    re.IGNORECASE,
).fullmatch
_KEY_PREFIX = re.compile(r"(sk-([a-z]+-)?|gsk_|xai-|pplx-|nvapi-)(?=[\w-]{20,}$)").match
_STAND_IN = "replay"


def stand_ins(environment: Mapping[str, str]) -> dict[str, str]:
    """A fake value for each provider's API key, recognised by its name or its prefix. The fake
    keeps the prefix and the length, because programs check those."""
    replaced = {}
    for name, value in environment.items():
        if (prefix := _KEY_PREFIX(value)) or (value and _KEY_NAME(name)):
            replaced[name] = ((prefix[0] if prefix else "") + _STAND_IN).ljust(len(value), "0")
    return replaced


def base_urls(environment: Mapping[str, str]) -> list[str]:
    """Where the SDKs have been told to find a provider, such as a gateway."""
    return [url for name, url in environment.items() if is_address_name(name) and "://" in url]
