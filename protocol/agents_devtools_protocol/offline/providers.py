"""The providers' hosts, and the variables that hold their keys and addresses."""

import re
from collections.abc import Mapping

# Each includes its subdomains. Hosts that mostly serve other things are left out.
_HOSTS = (
    "api.openai.com", "chatgpt.com", "api.anthropic.com", "claude.googleapis.com",
    "generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "openai.azure.com",
    "ai.azure.com", "cognitiveservices.azure.com", "api.cognitive.microsoft.com",
    "models.github.ai", "githubcopilot.com", "api.mistral.ai", "codestral.mistral.ai",
    "api.cohere.ai", "api.cohere.com", "api.groq.com", "api.deepseek.com", "api.x.ai",
    "openrouter.ai", "api.together.xyz", "api.together.ai", "api.fireworks.ai",
    "api.perplexity.ai", "api.cerebras.ai", "api.sambanova.ai", "api.deepinfra.com",
    "api.replicate.com", "router.huggingface.co", "api-inference.huggingface.co",
    "endpoints.huggingface.cloud", "api.nvidia.com", "api.moonshot.ai", "api.moonshot.cn",
    "open.bigmodel.cn", "api.z.ai", "api.minimax.io", "api.minimax.com", "api.minimaxi.com",
    "ollama.com", "api.voyageai.com", "api.jina.ai", "api.ai21.com", "api.llama.com", "api.meta.ai",
    "ai-gateway.vercel.sh", "gateway.ai.cloudflare.com", "api.portkey.ai", "api.novita.ai",
    "api.arcee.ai", "api.avian.io", "inference.baseten.co", "api.cursor.com", "api.doubleword.ai",
    "ai.cloud.ovh.net", "api.quicksilverpro.io", "api.typesafe.ai", "ml.cloud.ibm.com",
    "api.deepgram.com", "api.assemblyai.com", "api.stability.ai", "fal.run",
)  # fmt: skip
_REGIONAL_HOSTS = (
    r"([\w-]+-)?aiplatform(\.[\w-]+\.rep)?\.googleapis\.com",
    r"(bedrock[\w-]*|runtime(-fips)?\.sagemaker)\.[\w.-]+\.(amazonaws\.com(\.cn)?|api\.aws)",
    r"dashscope[\w-]*\.aliyuncs\.com",
    r"api\.([\w.]+\.)?elevenlabs\.io",
)
# JavaScript reads this too.
HOST_PATTERN = rf"^([\w.-]+\.)?({'|'.join([*map(re.escape, _HOSTS), *_REGIONAL_HOSTS])})$"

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
_ADDRESS_NAME = re.compile(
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
    return [value for name, value in environment.items() if _ADDRESS_NAME(name) and "://" in value]
