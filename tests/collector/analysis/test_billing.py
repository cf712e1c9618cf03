"""What a call cost, from the provider's own reply, checked against genai-prices itself."""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import msgspec
import pytest
from genai_prices import Usage, calc_price

from agents_devtools_collector.analysis.billing import find_listing
from agents_devtools_collector.analysis.prices import Place, Prices
from agents_devtools_collector.analysis.rows import Row
from agents_devtools_collector.redaction.no_content import without_content
from agents_devtools_collector.reports.launch import describe_launch
from agents_devtools_collector.sql import catalog
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.call import WireCall
from agents_devtools_protocol.wire.endpoints import endpoint_of
from agents_devtools_protocol.wire.hosts import provider_of
from tests.support import T0, event, lines_of

OPENAI, RESPONSES = (
    f"https://api.openai.com/v1/{path}" for path in ("chat/completions", "responses")
)
ANTHROPIC = "https://api.anthropic.com/v1/messages"
GOOGLE = "https://generativelanguage.googleapis.com/v1beta"
GEMINI = f"{GOOGLE}/models/gemini-2.5-flash:generateContent"
SONNET, OPUS = "claude-sonnet-4-5", "claude-opus-5"
CHAT = {"prompt_tokens": 1000, "completion_tokens": 100}
PLAIN = {"input_tokens": 1000, "output_tokens": 100}


def events_of(name, url, model, reply, request=(), at=T0, run=None):
    """The events of a call as the client reports it. A list of chunks is a stream."""
    events = []

    def report(kind, payload, now):
        fields = {"timestamp": at, "payload": json.loads(msgspec.json.encode(payload))}
        events.append(event(kind) | fields)

    ids = {"spanId": name, "runId": run or name}
    call = WireCall(endpoint_of("POST", url), ids, report, True, str)
    asked = {"model": model, "messages": [], "input": [], "contents": []} | dict(request)
    call.send(json.dumps(asked).encode(), 0, with_input=True)
    is_stream = isinstance(reply, list)
    call.answer(Head(200, "text/event-stream" if is_stream else ""))
    frames = [f"data: {json.dumps(one)}\n\n" for one in reply] if is_stream else [json.dumps(reply)]
    call.feed([(0, frame.encode()) for frame in frames])
    call.attempted(0, True)
    call.end(0, {})
    return events


def by_hand(name, **payload):
    ids = {"spanId": name, "runId": name, "kind": "llm"}
    return [event("span:end", **ids | payload)]


def on(day):
    return int(datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp() * 1000)


def check(data, expected):
    """Each run is one call: its cost and lower bound, the run's cost, and how many lack one."""
    columns = "run_id, spans.cost_usd, min_cost_usd, runs.cost_usd, unpriced"
    found = data.rows(f"select {columns} from spans join runs using (run_id) where kind = 'llm'")
    assert {name: figures for name, *figures in found} == expected


def exactly(usd):
    return [pytest.approx(usd), None, pytest.approx(usd), 0]


def at_least(usd):
    return [None, pytest.approx(usd), pytest.approx(usd), 1]


UNKNOWN = [None, None, None, 1]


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


FABLE = "claude-fable-5"
CLAUDE = {"anthropic_version": "v"}
EU = "https://eu.api.openai.com/v1/chat/completions"


def step(model, output, kind="message"):
    return {"type": kind, "model": model, "input_tokens": 1000, "output_tokens": output}


def fallback(categories, *steps, last="fallback_message", **usage):
    blocks = [{"type": "fallback", "trigger": {"category": one}} for one in categories]
    usage |= PLAIN | {"iterations": [*steps, step(OPUS, 100, last)]}
    return ANTHROPIC, OPUS, {"content": blocks, "stop_reason": "end_turn", "usage": usage}


def refusal(category, output=0):
    why = {"stop_reason": "refusal", "stop_details": {"category": category}}
    return ANTHROPIC, FABLE, why | {"usage": PLAIN | {"output_tokens": output}}


def written(split=None, request=()):
    details = {"cache_write_tokens": 1000, "cache_write_tokens_details": split}
    reply = {"status": "completed", "usage": PLAIN | {"input_tokens_details": details}}
    return RESPONSES, "gpt-6.1-sol", reply, request


def tiered(tier, model="gpt-5", url=OPENAI, request=(), at=T0, usage=CHAT):
    return url, model, {"usage": usage, "service_tier": tier}, request, at


def vertex(host, model):
    if "claude" in model:
        return f"https://{host}/v1/models/{model}:rawPredict", model, {"usage": PLAIN}, CLAUDE
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 100}
    return f"https://{host}/v1/models/{model}:generateContent", model, {"usageMetadata": usage}


def bedrock(region, model, request=()):
    url = f"https://bedrock-runtime.{region}.amazonaws.com/model/{model}/converse"
    return url, model, {"usage": {"inputTokens": 1000, "outputTokens": 100}}, request


GPT, OF_OPUS, OF_FABLE = (listed(None, model) for model in ("gpt-5", OPUS, FABLE))
DECLINED = listed(None, FABLE, output_tokens=0)
WRITE = listed(None, "gpt-6.1-sol", cache_write_tokens=1000)
NOVA, IN_US = "amazon.nova-pro-v1:0", {"usage": PLAIN | {"inference_geo": "us"}}
LONG = {"prompt_tokens": 300_000, "completion_tokens": 100}
CASES = {name: (call, exactly(usd)) for name, (*call, usd) in EXACT.items()} | {
    "an unknown unit": (
        (OPENAI, "gpt-5", {"usage": CHAT | {"hologram_seconds": 3}}),
        at_least(GPT),
    ),
    "an unlisted tool": (
        (RESPONSES, "gpt-5", {"usage": PLAIN, "output": [{"type": "image_generation_call"}]}),
        at_least(GPT),
    ),
    "an unknown tool": (
        (ANTHROPIC, OPUS, {"usage": PLAIN | {"server_tool_use": {"oracle_requests": 1}}}),
        at_least(OF_OPUS),
    ),
    "an open model here": (
        tiered(None, "gpt-oss-120b", "http://localhost:8000/v1/chat/completions"),
        UNKNOWN,
    ),
    "an unknown host": (
        tiered(None, url="https://models.example.test/v1/chat/completions"),
        UNKNOWN,
    ),
    "an unlisted tier": (tiered("scale"), UNKNOWN),
    "a tier before it was listed": (tiered("priority", at=on("2026-09-01")), UNKNOWN),
    "a tier at another cloud": (
        tiered("priority", url="https://a.openai.azure.com/chat/completions"),
        UNKNOWN,
    ),
    "a tier that lacks a rate": (tiered("fast", "gpt-6.2-sol-healthcare"), UNKNOWN),
    "a tier with no rate for long prompts": (
        tiered("priority", "gpt-5.5", usage=LONG),
        at_least(listed("openai", "gpt-5.5", {"service_tier": "priority"}, input_tokens=300_000)),
    ),
    "batch": (
        (ANTHROPIC, OPUS, {"usage": PLAIN | {"service_tier": "batch"}}),
        exactly(OF_OPUS / 2),
    ),
    "a tier and a speed": (
        (ANTHROPIC, OPUS, {"usage": PLAIN | {"service_tier": "batch", "speed": "fast"}}),
        UNKNOWN,
    ),
    "asked, not confirmed": (tiered(None, request={"service_tier": "flex"}), UNKNOWN),
    "asked, and refused": (tiered("default", request={"service_tier": "priority"}), exactly(GPT)),
    "asked for the usual": (tiered(None, request={"service_tier": "auto"}), exactly(GPT)),
    "a speed, not confirmed": (
        bedrock("us-east-1", NOVA, {"performanceConfig": {"latency": "optimized"}}),
        UNKNOWN,
    ),
    "no date, one price": (tiered(None, at=on("2000-01-01")), exactly(GPT)),
    "no date, two prices": (tiered(None, "o3", at=on("2000-01-01")), at_least(listed(None, "o3"))),
    "before peak hours began": (
        tiered(
            None,
            "deepseek-v4-pro",
            "https://api.deepseek.com/chat/completions",
            at=on("2026-07-01T02:00"),
        ),
        exactly(0.000522),
    ),
    "a region, an older model": (tiered(None, url=EU), exactly(GPT)),
    "a region": (tiered(None, "gpt-5.5", EU), exactly(listed(None, "gpt-5.5") * 1.1)),
    "a region and a tier": (tiered("flex", "gpt-5.5", EU), exactly(listed(None, "gpt-5.5") * 0.55)),
    "a region of unknown rates": (
        tiered(None, "grok-4.3", "https://eu-west-1.api.x.ai/chat/completions"),
        at_least(listed("x-ai", "grok-4.3")),
    ),
    "Mistral's region": (
        tiered(None, "codestral-2508", "https://api.eu.mistral.ai/chat/completions"),
        exactly(listed("mistral", "codestral-2508") * 1.1),
    ),
    "inference in the US": ((ANTHROPIC, OPUS, IN_US), exactly(OF_OPUS * 1.1)),
    "the same, of an older model": ((ANTHROPIC, SONNET, IN_US), at_least(listed(None, SONNET))),
    "Vertex, global": (vertex("aiplatform.googleapis.com", OPUS), exactly(OF_OPUS)),
    "Vertex, Claude": (vertex("us-east5-aiplatform.googleapis.com", OPUS), exactly(OF_OPUS * 1.1)),
    "Vertex, Gemini": (
        vertex("aiplatform.eu.rep.googleapis.com", "gemini-3.5-flash"),
        exactly(listed("google", "gemini-3.5-flash") * 1.1),
    ),
    "Vertex, an older Gemini": (
        vertex("us-central1-aiplatform.googleapis.com", "gemini-2.5-pro"),
        exactly(listed("google", "gemini-2.5-pro")),
    ),
    "Bedrock": (bedrock("us-east-1", NOVA), exactly(listed("aws", NOVA))),
    "Bedrock, elsewhere": (bedrock("eu-west-3", NOVA), at_least(listed("aws", NOVA))),
    "Bedrock, a profile": (bedrock("eu-west-3", f"eu.anthropic.{OPUS}"), exactly(OF_OPUS * 1.1)),
    "Bedrock, GovCloud": (bedrock("us-gov-west-1", f"anthropic.{OPUS}"), at_least(OF_OPUS * 1.1)),
    "a free refusal": (refusal("cyber"), exactly(0)),
    "a refusal of no category": (refusal(None), exactly(0)),
    "a billed refusal": (refusal("bio"), exactly(DECLINED)),
    "a refusal part way": (refusal("cyber", 100), exactly(OF_FABLE)),
    "a refusal of a new category": (refusal("novel"), at_least(0)),
    "a fallback": (fallback(["cyber"], step(FABLE, 0)), exactly(OF_OPUS)),
    "two fallbacks": (
        fallback(["bio", "cyber"], step(FABLE, 0), step(SONNET, 0)),
        exactly(DECLINED + OF_OPUS),
    ),
    "a fallback after a tool": (
        fallback(["cyber"], step(FABLE, 100), step(FABLE, 0)),
        exactly(OF_FABLE + DECLINED + OF_OPUS),
    ),
    "a fallback with no reason": (fallback([], step(FABLE, 0)), at_least(OF_OPUS)),
    "a fast fallback": (fallback(["cyber"], step(FABLE, 0), speed="fast"), exactly(OF_OPUS * 2)),
    "an attempt of unknown speed": (
        fallback(["bio"], step(FABLE, 0), speed="fast"),
        at_least(DECLINED + OF_OPUS * 2),
    ),
    "an ordinary cache write": (
        written({"ttl_30m_tokens": 1000, "ttl_12h_tokens": 0}),
        exactly(WRITE),
    ),
    "a long cache write": (written({"ttl_30m_tokens": 0, "ttl_12h_tokens": 1000}), at_least(WRITE)),
    "one that was only asked for": (
        written(request={"prompt_cache_options": {"ttl": "12h"}}),
        at_least(WRITE),
    ),
}


def interaction(*other, **usage):
    usage["promptTokenCount"] = 1000
    attributes = {"api": "interactions", "provider": "google", "usage": usage}
    return "gemini-3.1-flash-lite", attributes | {"other_usage": other}


LITE = listed("google", "gemini-3.1-flash-lite")
STATED = {
    "a speed in the usage": (
        (OPUS, {"api": "anthropic", "usage": {"speed": "fast"}}),
        exactly(OF_OPUS * 2),
    ),
    "Vertex's tier in the usage": (
        ("gemini-2.5-pro", {"api": "gemini", "usage": {"trafficType": "ON_DEMAND_FLEX"}}),
        UNKNOWN,
    ),
    "asked over OTLP": (("gpt-5", {"openai.request.service_tier": "flex"}), UNKNOWN),
    "usage that is no object": (("gpt-5", {"usage": "much"}), exactly(GPT)),
    "an interaction": (interaction(), exactly(LITE)),
    "an interaction with audio": (
        interaction(
            "promptTokensDetails.AUDIO.tokenCount",
            promptTokensDetails=[modality("AUDIO", 900)],
        ),
        exactly(listed("google", "gemini-3.1-flash-lite", input_audio_tokens=900)),
    ),
    "a live interaction": (
        interaction("total_audio_seconds", total_audio_seconds=9),
        at_least(LITE),
    ),
}


def test_a_cost_is_exact_a_lower_bound_or_unknown_also_without_content(load):
    events = [one for name, (call, _) in CASES.items() for one in events_of(name, *call)]
    for name, ((model, given), _) in STATED.items():
        events += by_hand(name, model=model, inputTokens=1000, outputTokens=100, attributes=given)
    expected = {name: figures for name, (_, figures) in (CASES | STATED).items()}
    check(load(events), expected)

    check(load(b"".join(map(without_content, lines_of(*events).splitlines()))), expected)


def test_a_try_at_a_breakpoint_costs_what_the_views_say(monkeypatch):
    """It is in no view, so Python repeats the columns that its rates depend on."""
    prices, found = Prices(), {}
    for name, (call, _) in CASES.items():
        events = events_of(name, *call)
        span, attributes = {}, {}
        for payload in (one["payload"] for one in events if one["payload"]["spanId"] == name):
            span, attributes = span | payload, attributes | payload.get("attributes", {})
        span["attributes"] = attributes
        clock = SimpleNamespace(time=lambda at=events[0]["timestamp"]: at / 1000)
        monkeypatch.setattr("agents_devtools_collector.analysis.prices.time", clock)
        found[name] = (span | prices.of_reply(span)).get("costUsd")
    assert found == {name: figures[0] for name, (_, figures) in CASES.items()}


def test_a_refusal_of_an_older_recording_has_no_category():
    place = Place(FABLE, "anthropic", None, None, T0 // 1000)
    assert Prices().bill(place, [1000, 0, 0, 0], {"finish_reason": "refusal"}) == (0, False)


def test_ones_own_rates_are_for_the_tier_that_they_name(tmp_path):
    rates = {"ours": {"input": 1, "output": 0}, "ours priority": {"input": 3, "output": 0}}
    (tmp_path / "prices.json").write_text(json.dumps(rates))
    prices = Prices(tmp_path / "prices.json")

    def priced(tier, asked=None, **attributes):
        terms = json.dumps([[tier], [], [asked], [], [None]])
        place = Place("ours", None, "https://eu.api.openai.com/", terms, T0 // 1000)
        row = Row(1, 1, "r", "i", "ok", T0, T0, "ours", None, None, 10, 0, 0, terms)
        return *prices.bill(place, [10**6, 0, 0, 0], attributes), prices.tariff(row).input

    assert priced("default") == (1, True, 1)
    assert priced("priority") == (3, True, 3)
    assert priced("flex") == priced(None, "priority") == (None, False, None)
    assert priced(None, billed_tools={"web_searches": 1}) == (1, False, 1)


def test_a_host_has_its_own_provider_and_price_list_or_none():
    hosts = {
        ("openai", "gpt-5", True): "api.openai.com jp.api.openai.com mtls-eu.api.openai.com",
        ("azure", "gpt-5", True): "a.openai.azure.com a.services.ai.azure.com a.openai.azure.us "
        "a.cognitiveservices.azure.com westus.api.cognitive.microsoft.com",
        ("anthropic", OPUS, True): "claude.googleapis.com aws-external-anthropic.us-west-2.api.aws",
        ("aws", f"anthropic.{OPUS}", True): "bedrock-mantle.us-east-1.api.aws "
        "bedrock-runtime-fips.us-east-1.amazonaws.com bedrock-runtime.eu-west-1.api.aws "
        "vpce-1.bedrock-runtime.us-east-1.vpce.amazonaws.com",
        ("google", "gemini-2.5-pro", True): "aiplatform.googleapis.com "
        "europe-west4-aiplatform.googleapis.com aiplatform.us.rep.googleapis.com",
        ("together", "openai/gpt-oss-120b", True): "api.together.xyz api-inference.together.ai",
        ("fireworks", "accounts/fireworks/models/gpt-oss-120b", True): "api.fireworks.ai",
        ("cerebras", "gpt-oss-120b", True): "api.cerebras.ai",
        ("mistral", "codestral-2508", True): "api.mistral.ai api.us.mistral.ai",
        ("openrouter", "openai/gpt-5", True): "openrouter.ai eu.openrouter.ai",
        ("github-copilot", "gpt-5.5", True): "api.business.githubcopilot.com",
        ("moonshotai", "kimi-k3", True): "api.moonshot.ai",
        ("moonshot-cn", "kimi-k3", False): "api.moonshot.cn",
        ("github-models", "gpt-5", False): "models.inference.ai.azure.com",
        ("cloudflare-gateway", "@cf/openai/gpt-oss-120b", False): "gateway.ai.cloudflare.com",
        ("sagemaker", OPUS, False): "runtime.sagemaker.us-east-1.amazonaws.com",
        (None, OPUS, False): "a.execute-api.us-east-1.amazonaws.com storage.googleapis.com",
        (None, "gpt-5", False): "api.openai.com.example.test a.westus.inference.ml.azure.com",
    }
    for (provider, model, has_list), names in hosts.items():
        for host in names.split():
            url = f"https://{host}/v1/chat/completions"
            assert provider_of(url, host, "chat", model) == provider, host
            # Older recordings name a provider by the domain alone, and OTLP by the SDK.
            for named in (provider, "aws", "openai"):
                found = find_listing(model, named, url)
                assert (found and found.provider.id) == (provider if has_list else None), host


def test_what_reported_no_usage_is_estimated_and_what_is_unread_is_not(load):
    stream = [
        {"choices": [{"index": 0, "delta": {"content": "word" * 96}, "finish_reason": "stop"}]}
    ]
    asked = {"messages": [{"role": "user", "content": "word" * 996}]}
    answer = {"output": [{"type": "message", "role": "assistant", "content": "Yes"}]}
    unread = {"model": "gpt-image-1", "attributes": {"api": "unread", "unread": "Not read."}}
    events = [
        *events_of("silent", OPENAI, "gpt-5", stream, asked),
        *events_of("unlisted", OPENAI, "ours", stream, asked),
        *events_of(
            "held", RESPONSES, "gpt-5", answer, {"input": "Hi", "previous_response_id": "r"}
        ),
        *events_of("mixed", OPENAI, "gpt-5", {"usage": CHAT}),
        *events_of("mixed 2", OPENAI, "gpt-5", stream, asked, run="mixed"),
        *by_hand("unread", **unread),
        *by_hand("agent", kind="agent", model="gpt-5", inputTokens=1000, outputTokens=100),
        *by_hand("image", runId="agent", parentId="agent", **unread),
    ]
    data = load(
        [
            {"v": 1, "seq": n, "receivedAt": T0, "channel": "c", "sender": "L1", "event": one}
            for n, one in enumerate(events, 1)
        ]
    )
    usd = pytest.approx(GPT)
    estimates = "estimated_input_tokens, estimated_output_tokens, estimated_cost_usd"
    found = data.rows(
        f"select run_id, input_tokens, cost_usd, unpriced, unread, {estimates} from runs"
    )
    assert {name: figures for name, *figures in found} == {
        "silent": [None, None, 0, 0, 1000, 100, usd],
        "unlisted": [None, None, 0, 0, 1000, 100, None],
        "held": [None, None, 0, 0, None, None, None],
        "mixed": [1000, usd, 0, 0, 1000, 100, usd],
        "unread": [None, None, 1, 1, None, None, None],
        "agent": [1000, usd, 1, 1, None, None, None],
    }
    assert data.rows(f"select input_tokens, {estimates} from spans where span_id = 'silent'") == [
        [None, 1000, 100, usd]
    ]

    [totals] = data.column(catalog.sql_file("launch.sql").replace("$launch", "'L'"))
    summary = "\n".join(describe_launch(totals))
    assert "at least $0.00450, some usage not reported (estimated at 3,300 tokens)." in summary
    assert " usage not reported (estimated at 1,100 tokens, $0.00225)" in summary
    assert "unread  cost unknown" in summary
    assert 'stream_options={"include_usage": True}' in summary
