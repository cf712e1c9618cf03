"""What a call cost, from the provider's own reply, checked against genai-prices itself."""

import json
from datetime import UTC, datetime

import msgspec
import pytest
from genai_prices import Usage, calc_price

from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.call import WireCall
from agents_devtools_protocol.wire.endpoints import endpoint_of
from tests.support import T0, event

OPENAI, RESPONSES = (
    f"https://api.openai.com/v1/{path}" for path in ("chat/completions", "responses")
)
ANTHROPIC = "https://api.anthropic.com/v1/messages"
GOOGLE = "https://generativelanguage.googleapis.com/v1beta"
GEMINI = f"{GOOGLE}/models/gemini-2.5-flash:generateContent"
SONNET, OPUS = "claude-sonnet-4-5", "claude-opus-5"
CHAT = {"prompt_tokens": 1000, "completion_tokens": 100}
PLAIN = {"input_tokens": 1000, "output_tokens": 100}


@pytest.fixture
def costs(load):
    def costs(url, model, reply):
        """The span's cost and lower bound; its run's cost, and how many spans lack one."""
        events = []

        def report(kind, payload, now):
            events.append(event(kind) | {"payload": json.loads(msgspec.json.encode(payload))})

        call = WireCall(endpoint_of("POST", url), {"spanId": "s", "runId": "s"}, report, True, str)
        call.send(
            json.dumps({"model": model, "messages": [], "input": [], "contents": []}).encode(), 0
        )
        call.answer(Head(200, ""))
        call.feed([(0, json.dumps(reply).encode())])
        call.attempted(0, True)
        call.end(0, {})
        columns = "spans.cost_usd, min_cost_usd, runs.cost_usd, unpriced"
        return load(events).rows(f"select {columns} from spans, runs where span_id = 's'")[0]

    return costs


def listed(provider, model, context=None, **units):
    when = datetime.fromtimestamp(T0 / 1000, UTC)
    price = calc_price(
        Usage(**PLAIN | units),
        model,
        provider_id=provider,
        genai_request_timestamp=when,
        price_context=context,
    )
    return float(price.total_price)


def modality(name, tokens):
    return {"modality": name, "tokenCount": tokens}


EXACT = {
    "by URL": (
        "https://api.groq.com/openai/v1/chat/completions",
        "llama-3.3-70b-versatile",
        {"usage": CHAT | {"queue_time": 0.1}},
        listed("groq", "llama-3.3-70b-versatile"),
    ),
    "a proxy on this machine": (
        "http://localhost:4000/chat/completions",
        "gpt-4o",
        {"usage": CHAT},
        listed("openai", "gpt-4o"),
    ),
    "a gateway's own": (
        "https://gateway.test/chat/completions",
        "x",
        {"usage": CHAT | {"cost": 0.5}},
        0.5,
    ),
    "priority": (
        OPENAI,
        "gpt-5",
        {"usage": CHAT, "service_tier": "priority"},
        listed("openai", "gpt-5", {"service_tier": "priority"}),
    ),
    "fast": (
        ANTHROPIC,
        OPUS,
        {"usage": PLAIN | {"speed": "fast"}},
        listed("anthropic", OPUS, {"speed": "fast"}),
    ),
    "audio": (
        OPENAI,
        "gpt-audio",
        {"usage": CHAT | {"prompt_tokens_details": {"audio_tokens": 900}}},
        listed("openai", "gpt-audio", input_audio_tokens=900),
    ),
    "cache by lifetime": (
        ANTHROPIC,
        SONNET,
        {
            "usage": PLAIN
            | {
                "cache_creation_input_tokens": 500,
                "cache_creation": {
                    "ephemeral_5m_input_tokens": 200,
                    "ephemeral_1h_input_tokens": 300,
                },
            }
        },
        listed(
            "anthropic",
            SONNET,
            input_tokens=1500,
            cache_write_tokens=500,
            cache_write_1h_tokens=300,
        ),
    ),
    "searches in the usage": (
        ANTHROPIC,
        SONNET,
        {"usage": PLAIN | {"server_tool_use": {"web_search_requests": 2}}},
        listed("anthropic", SONNET, web_searches=2),
    ),
    "searches in the output": (
        RESPONSES,
        "gpt-5",
        {"usage": PLAIN, "output": [{"type": "web_search_call"}, {"type": "file_search_call"}]},
        listed("openai", "gpt-5", web_searches=1, storage_searches=1),
    ),
    "compaction and an advisor, each below the long-context tier": (
        ANTHROPIC,
        SONNET,
        {
            "usage": PLAIN
            | {
                "iterations": [
                    {"type": "compaction", "input_tokens": 199_500, "output_tokens": 100},
                    {"type": "advisor_message", "model": OPUS} | PLAIN,
                    {"type": "message"} | PLAIN,
                ]
            }
        },
        listed("anthropic", SONNET, input_tokens=199_500)
        + listed("anthropic", OPUS)
        + listed("anthropic", SONNET),
    ),
    "reasoning only in the total": (
        f"{GOOGLE}/openai/chat/completions",
        "gemini-2.5-flash",
        {"usage": CHAT | {"total_tokens": 1600}},
        listed("google", "gemini-2.5-flash", output_tokens=600),
    ),
    "Gemini's modalities": (
        GEMINI,
        "gemini-2.5-flash",
        {
            "usageMetadata": {
                "promptTokenCount": 1000,
                "candidatesTokenCount": 40,
                "thoughtsTokenCount": 60,
                "promptTokensDetails": [modality("TEXT", 100), modality("AUDIO", 900)],
            }
        },
        listed("google", "gemini-2.5-flash", input_audio_tokens=900),
    ),
}


@pytest.mark.parametrize("name", EXACT)
def test_what_is_understood_is_exact(costs, name):
    *call, usd = EXACT[name]
    assert costs(*call) == [pytest.approx(usd), None, pytest.approx(usd), 0]


@pytest.mark.parametrize(
    ("url", "model", "reply"),
    [
        (OPENAI, "gpt-5", {"usage": CHAT | {"hologram_seconds": 3}}),
        (RESPONSES, "gpt-5", {"usage": PLAIN, "output": [{"type": "image_generation_call"}]}),
        (ANTHROPIC, SONNET, {"usage": PLAIN | {"server_tool_use": {"oracle_requests": 1}}}),
        (ANTHROPIC, SONNET, {"usage": PLAIN | {"inference_geo": "us"}}),
    ],
)
def test_a_unit_that_is_not_understood_leaves_a_lower_bound(costs, url, model, reply):
    usd = pytest.approx(listed(None, model))
    assert costs(url, model, reply) == [None, usd, usd, 1]


@pytest.mark.parametrize(
    ("url", "model", "more"),
    [
        ("http://localhost:8000/v1/chat/completions", "gpt-oss-120b", {}),
        ("http://127.0.0.1:1234/v1/chat/completions", "deepseek-r1", {}),
        ("https://models.example.test/v1/chat/completions", "gpt-4o", {}),
        (OPENAI, "gpt-4o", {"service_tier": "scale"}),
    ],
)
def test_no_price_is_made_up(costs, url, model, more):
    assert costs(url, model, {"usage": CHAT} | more) == [None, None, None, 1]
