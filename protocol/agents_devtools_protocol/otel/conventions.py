"""What a span's attributes mean, in GenAI, OpenInference, OpenLLMetry and the Vercel AI SDK.

Each function removes the attributes that it has understood; the rest stay with the span.
"""

from functools import lru_cache
from typing import Any

from agents_devtools_protocol.conversation import read_messages, read_reply
from agents_devtools_protocol.otel.dialects import DIALECT_MARKS, ending_in, normalize
from agents_devtools_protocol.providers.common import finish_reason, user_in
from agents_devtools_protocol.values import (
    Object,
    as_object,
    as_objects,
    as_text,
    decoded,
    known,
    parsed,
)

_KINDS: dict[str, dict[str, str]] = {
    "openinference.span.kind": {
        "LLM": "llm", "TOOL": "tool", "AGENT": "agent", "RETRIEVER": "retrieval",
        "RERANKER": "retrieval", "EVALUATOR": "evaluation", "GUARDRAIL": "evaluation",
    },
    "gen_ai.operation.name": {
        "chat": "llm", "text_completion": "llm", "generate_content": "llm", "execute_tool": "tool",
        "invoke_agent": "agent", "invoke_workflow": "agent", "retrieval": "retrieval",
    },
    "traceloop.span.kind": {"workflow": "agent", "agent": "agent", "tool": "tool"},
    "llm.request.type": {"chat": "llm", "completion": "llm", "rerank": "retrieval"},
}  # fmt: skip
_FIELDS = {
    "model": (
        "gen_ai.response.model", "ai.response.model", "llm.model_name", "gen_ai.request.model",
        "ai.model.id", "embedding.model_name",
    ),
    "conversationId": (
        "pydantic_ai.root_conversation_id", "gen_ai.conversation.id", "session.id",
        "ai.telemetry.metadata.sessionId", "ai.telemetry.metadata.threadId",
        "ai.telemetry.metadata.conversationId", "ai.telemetry.metadata.chatId",
        "traceloop.association.properties.session_id", "traceloop.association.properties.thread_id",
    ),
    "inputTokens": (
        "gen_ai.usage.input_tokens", "llm.token_count.prompt", "gen_ai.usage.prompt_tokens",
        "ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens",
        "gen_ai.aggregated_usage.input_tokens",
    ),
    "outputTokens": (
        "gen_ai.usage.output_tokens", "llm.token_count.completion",
        "gen_ai.usage.completion_tokens", "ai.usage.outputTokens", "ai.usage.completionTokens",
        "gen_ai.aggregated_usage.output_tokens",
    ),
    "cachedTokens": (
        "gen_ai.usage.cache_read.input_tokens", "llm.token_count.prompt_details.cache_read",
        "gen_ai.usage.cache_read_input_tokens", "ai.usage.cachedInputTokens",
        "ai.usage.inputTokenDetails.cacheReadTokens", "gen_ai.usage.details.cache_read_tokens",
        "gen_ai.aggregated_usage.cache_read.input_tokens",
    ),
    "costUsd": ("operation.cost", "llm.cost.total", "gen_ai.usage.cost"),
    "firstTokenMs": ("ai.response.msToFirstChunk", "agents_devtools.first_token_ms"),
}  # fmt: skip
_ATTRIBUTES = {
    "provider": (
        "gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system", "ai.model.provider",
    ),
    "reasoning_tokens": (
        "gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.details.reasoning_tokens",
        "gen_ai.usage.reasoning_tokens", "llm.token_count.completion_details.reasoning",
        "ai.usage.reasoningTokens",
    ),
    "cache_write_tokens": (
        "gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens", "llm.token_count.prompt_details.cache_write",
        "ai.usage.inputTokenDetails.cacheWriteTokens", "gen_ai.usage.details.cache_write_tokens",
    ),
    "finish_reason": (
        "gen_ai.response.finish_reasons", "ai.response.finishReason", "llm.finish_reason",
        "gen_ai.completion.0.finish_reason",
    ),
    "service_tier": ("openai.response.service_tier", "gen_ai.openai.response.service_tier"),
    "tool_call_id": ("gen_ai.tool.call.id", "ai.toolCall.id", "tool.id"),
    "user": (
        "user.id", "enduser.id", "enduser.pseudo.id", "gen_ai.user.id", "langfuse.user.id",
        "ai.telemetry.metadata.userId", "traceloop.association.properties.user_id",
        "langsmith.metadata.user_id", "gen_ai.request.user", "llm.user",
    ),
}  # fmt: skip
# For each key above: its priority, and the field that it fills.
_MEANINGS = {
    key: (rank, field)
    for field, keys in (_FIELDS | _ATTRIBUTES).items()
    for rank, key in enumerate(keys)
}
_TOTALS = ("gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens")
_NAMES = {
    "tool": ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name"),
    "agent": (
        "gen_ai.agent.name",
        "agent.name",
        "ai.telemetry.functionId",
        "traceloop.entity.name",
    ),
}
TOOL_ATTRIBUTES = (
    "gen_ai.tool.definitions", "ai.prompt.tools", "tools", "llm.request.functions.", "llm.tools.",
)  # fmt: skip
_TRANSFER = "execute_tool transfer_to_"
_INPUTS = (
    "gen_ai.tool.call.arguments", "ai.toolCall.args", "ai.toolCall.input", "tool_arguments",
    "gen_ai.retrieval.query.text", "input.value", "traceloop.entity.input",
)  # fmt: skip
_OUTPUTS = (
    "gen_ai.tool.call.result", "ai.toolCall.result", "ai.toolCall.output", "tool_response",
    "final_result", "gen_ai.retrieval.documents", "output.value", "traceloop.entity.output",
)  # fmt: skip
_SECONDS_TO_FIRST_CHUNK = (
    "gen_ai.response.time_to_first_chunk",
    "gen_ai.server.time_to_first_token",
)


def describe(name: str, attributes: Object) -> Object:
    """The fields of `span:end` that the attributes give, with those left over as `attributes`."""
    if not DIALECT_MARKS.isdisjoint(attributes):
        normalize(attributes)
    kind = kind_of(name, attributes)
    if kind == "llm":
        for key, value in ending_in(attributes).items():
            attributes.setdefault(key, value)
    fields: Object = {}
    ours: Object = {}
    for key, field in _meanings_among(tuple(filter(_MEANINGS.__contains__, attributes))):
        into = fields if field in _FIELDS else ours
        if field not in into and attributes[key] not in ("", None):
            into[field] = attributes.pop(key)
    if reason := parsed(ours.get("finish_reason")):
        ours["finish_reason"] = finish_reason(reason[0] if isinstance(reason, list) else reason)
    if type(seconds := _take(attributes, _SECONDS_TO_FIRST_CHUNK)) in (int, float):
        fields["firstTokenMs"] = round(seconds * 1000, 3)
    if kind == "llm" and "server.address" in attributes:
        ours["host"] = attributes["server.address"]
    settings = attributes.get("llm.invocation_parameters")
    if (
        "user" not in ours
        and isinstance(settings, str)
        and ('"user' in settings or "safety_" in settings)
    ):
        ours |= known({"user": user_in(as_object(parsed(settings)))})
    _count_cache_as_input(fields, ours, attributes)
    fields["kind"] = kind
    names = _NAMES.get("tool" if kind == "handoff" and name.startswith(_TRANSFER) else kind, ())
    fields["name"] = as_text(_take(attributes, names)) or name
    if kind == "llm" or (kind == "agent" and "input.value" not in attributes):
        fields["input"], fields["output"] = _prompt(attributes, kind), _reply(attributes)
    if kind != "llm":
        is_encoded = "ai.operationId" in attributes or "gen_ai.execute_tool.duration" in attributes
        fields["input"] = fields.get("input") or _plain(_take(attributes, _INPUTS), False)
        fields["output"] = (
            fields.get("output")
            or _documents(attributes)
            or _plain(_take(attributes, _OUTPUTS), is_encoded)
        )
    fields["attributes"] = ours | attributes
    return fields


@lru_cache(maxsize=256)
def _meanings_among(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each key with its field, best first. Cached, since the same sets of keys keep coming."""
    return [(key, _MEANINGS[key][1]) for key in sorted(keys, key=_MEANINGS.__getitem__)]


def tool_definitions(attributes: Object) -> list[Object]:
    """The tools that a call offered, from the attributes that start with `TOOL_ATTRIBUTES`."""
    given = parsed(_take(attributes, TOOL_ATTRIBUTES[:3]))
    given = given or _take_list(attributes, "llm.request.functions.")
    for one in _take_list(attributes, "llm.tools.") if not given else ():
        given.append(as_object(as_object(one).get("tool")).get("json_schema"))
    return as_objects(list(map(parsed, given))) if isinstance(given, list) else []


def is_about_agents(attributes: Object) -> bool:
    return any(
        key.startswith(("gen_ai.", "openinference.", "traceloop.", "llm.", "ai."))
        for key in attributes
    )


def kind_of(name: str, attributes: Object) -> str:
    if "ai.operationId" in attributes and (operation := as_text(attributes["ai.operationId"])):
        if operation.endswith((".doGenerate", ".doStream")):
            return "llm"
        if operation.startswith(("ai.generate", "ai.stream")):
            return "agent"
        return "tool" if operation == "ai.toolCall" else "step"
    if attributes.get("gen_ai.tool.name") == "(merged tools)":  # ADK's sum of parallel calls
        return "step"
    if name.endswith("._prepare_chat_with_tools"):  # LlamaIndex's, which OpenInference calls an LLM
        return "step"
    for key, kinds in _KINDS.items():
        if key in attributes:
            kind = kinds.get(as_text(attributes[key]), "step")
            if kind == "tool" and _is_transfer(name, attributes):
                return "handoff"
            is_handoff = kind == "tool" and name.startswith("handoff")
            return "handoff" if is_handoff and "tool.name" not in attributes else kind
    if "gen_ai.tool.name" in attributes:
        return "tool"
    return "llm" if "gen_ai.request.model" in attributes else "step"


def _is_transfer(name: str, attributes: Object) -> bool:
    """ADK and AutoGen hand off by calling a tool. An ordinary tool may have a similar name."""
    return name == f"{_TRANSFER}agent" or (
        name.startswith(_TRANSFER)
        and as_text(attributes.get("gen_ai.tool.description")).startswith("Handoff to ")
    )


def _take(attributes: Object, keys: tuple[str, ...]) -> Any:
    for key in keys:
        if key in attributes and attributes[key] != "":
            return attributes.pop(key)
    return None


def _count_cache_as_input(fields: Object, ours: Object, attributes: Object) -> None:
    """Anthropic's input count leaves out the cache. Add it, if the total shows that gap."""
    if "cachedTokens" not in fields and "cache_write_tokens" not in ours:
        return
    total = next((attributes[key] for key in _TOTALS if key in attributes), None)
    counts = fields.get("inputTokens"), fields.get("outputTokens"), fields.get("cachedTokens", 0)
    parts: tuple[Any, ...] = (*counts, ours.get("cache_write_tokens", 0))
    if total is not None and all(type(part) is int for part in parts) and sum(parts) == total:
        fields["inputTokens"] = total - fields["outputTokens"]


def _prompt(attributes: Object, kind: str) -> list[Object] | None:
    instructions = parsed(attributes.pop("gen_ai.system_instructions", None))
    given = _take(attributes, ("gen_ai.input.messages", "ai.prompt.messages"))
    if given is None and (call := as_object(parsed(attributes.pop("ai.prompt", None)))):
        instructions, given = call.get("system"), call.get("messages") or call.get("prompt")
    given = given or _take_list(attributes, "llm.input_messages.", "gen_ai.prompt.")
    if not given and kind == "agent":
        # A failed Pydantic AI run has its prompt only in the list of all its messages.
        given = read_messages(attributes.get("pydantic_ai.all_messages"))
        while given and given[-1]["role"] != "user":
            given.pop()
    if not given and kind == "llm":
        given = parsed(_take(attributes, ("input.value", "gen_ai.prompt")))
        if isinstance(given, dict):
            given = given.get("messages") or given.get("input") or as_text(given)
    if not given:
        return None
    system = read_messages([{"role": "system", "content": instructions}]) if instructions else []
    return system + read_messages(given)


def _reply(attributes: Object) -> Object | None:
    given = attributes.pop("gen_ai.output.messages", None)
    if given is None and any(
        f"ai.response.{key}" in attributes for key in ("text", "toolCalls", "object")
    ):
        given = [
            {
                "content": _take(attributes, ("ai.response.text", "ai.response.object")),
                "reasoning": attributes.pop("ai.response.reasoning", None),
                "tool_calls": parsed(attributes.pop("ai.response.toolCalls", None)),
            }
        ]
    given = given or _take_list(attributes, "llm.output_messages.", "gen_ai.completion.")
    return read_reply(given or _items_in(parsed(attributes.get("output.value"))))


def _items_in(response: Any) -> Any:
    """The messages in a provider's whole response, which is all that a streamed call may have."""
    if isinstance(response, str):
        return [response]
    items: list[Any] = []
    for one in as_objects(response if isinstance(response, list) else [response]):
        choices = [choice.get("message") for choice in as_objects(one.get("choices"))[:1]]
        items += as_objects(one.get("output")) or choices or ([one] if "role" in one else [])
    return items


def _take_list(attributes: Object, *prefixes: str) -> list[Any]:
    """Rebuild the first list that was flattened to keys such as `prefix0.message.role`."""
    all_keys = " ".join(attributes)
    for prefix in prefixes:
        if prefix not in all_keys:
            continue
        tree: Object = {}
        start = len(prefix)
        keys = [k for k in attributes if k.startswith(prefix) and k[start : start + 1].isdigit()]
        for key in keys:
            *path, last = key[start:].split(".", 12)
            node = tree
            for step in path:
                node = node.setdefault(step, {}) if isinstance(node.get(step, {}), dict) else {}
            node[last] = attributes.pop(key)
        if tree:
            return _with_lists(tree)  # type: ignore[no-any-return]
    return []


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(map(str.isdecimal, node)):
        return [_with_lists(node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
    if len(node) == 1 and node.keys() <= {"message", "tool_call", "message_content", "document"}:
        return _with_lists(next(iter(node.values())))
    fields = {key: one if type(one) is str else _with_lists(one) for key, one in node.items()}
    if "contents" in fields:  # the text comes twice, and only this form can hold images
        fields["content"] = fields.pop("contents")
    return fields


def _documents(attributes: Object) -> list[Object] | None:
    found = _take_list(attributes, "retrieval.documents.", "reranker.output_documents.")
    documents = as_objects(found)
    for document in documents:
        metadata = parsed(document.get("metadata"))
        document |= known({"metadata": metadata, "source": as_object(metadata).get("source")})
    return documents or None


def _plain(value: Any, is_encoded: bool) -> Any:
    """A tool's or a step's value, out of the wrappings that frameworks put around it."""
    if is_encoded and isinstance(value, str):
        return decoded(value)
    value = parsed(value)
    fields = as_object(value)
    if fields.get("type") == "tool" and "content" in as_object(fields.get("data")):
        return parsed(fields["data"]["content"])
    if isinstance(fields.get("messages"), list):
        return fields | {"messages": read_messages(fields["messages"])}
    return value
