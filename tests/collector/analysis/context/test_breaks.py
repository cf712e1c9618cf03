import copy

import pytest

from tests.collector.analysis.context.providers import (
    SYSTEM,
    TOOLS,
    Anthropic,
    Gemini,
    OpenAI,
    clock,
    tool,
)
from tests.histories import prose

PROVIDERS = pytest.mark.parametrize("make", [Anthropic, OpenAI, Gemini])
CACHE_RULES = "from findings where rule in ('cache-miss', 'context-growth', 'context-overflow')"


def reordered(number, turns):
    return {"tools": TOOLS[number % 3 :] + TOOLS[: number % 3]}


def edited(number, turns):
    turns[0] = ("user", f"Restock the shelves, {'very ' * number}quickly. {prose(400, 'task')}")
    return {}


def breaks(data, columns="reason"):
    return data.rows(f"select {columns} from cache_breaks")


@PROVIDERS
def test_each_planted_fault_is_named_with_what_it_cost(load, make):
    faults = {
        "clock": (clock, "system", "The time is 10:00:00.", "The time is 10:01:00."),
        "order": (reordered, "tools", "search, ship, refund", "ship, refund, search"),
        "edit": (edited, "messages", "Restock the shelves, quickly.", "Restock the shelves, very"),
        "model": (lambda n, _: {"model": make.models[n % 2]}, "model", *make.models),
        "pause": (lambda n, _: {"wait": 4000}, "expired", None, None),
        "healthy": (lambda n, _: {}, None, None, None),
    }
    providers = {name: make(name) for name in faults}
    for name, provider in providers.items():
        provider.loop(5, faults[name][0])
    data = load([one for provider in providers.values() for one in provider.events])
    rows = breaks(
        data,
        "instance, span_id, previous_span_id, reason, missed_tokens, wasted_usd, "
        "text_before, text_after",
    )
    found = data.rows(f"select instance, summary, wasted_tokens, wasted_usd {CACHE_RULES}")
    findings = {instance: rest for instance, *rest in found}
    assert len(found) == len(findings) == 5
    assert "Shop/healthy" not in findings
    for name, (_, reason, before, after) in faults.items():
        provider, own = providers[name], [row[1:] for row in rows if row[0] == f"Shop/{name}"]
        ids, lost = provider.span_ids, [n for n, missed in enumerate(provider.missed) if missed]
        assert [row[:3] for row in own] == [[ids[n], ids[n - 1], reason] for n in lost], name
        for n, (_, _, _, tokens, usd, _, _) in zip(lost, own, strict=True):
            assert tokens == pytest.approx(provider.missed[n], abs=10), name
            assert usd == pytest.approx(tokens * provider.rates[n]), name
        if reason:
            summary, tokens, usd = findings[f"Shop/{name}"]
            assert tokens == sum(row[3] for row in own)
            assert usd == pytest.approx(sum(row[4] for row in own))
        if before:
            assert own[0][5].startswith(before)
            assert own[0][6].startswith(after)
            assert any(f'"{row[5]}" became "{row[6]}"' in summary for row in own)


def test_a_finding_says_what_to_move(load):
    (provider := Anthropic()).loop(3, clock)
    [[summary, advice]] = load(provider.events).rows(f"select summary, advice {CACHE_RULES}")
    assert "because a time or an id in the system prompt changes" in summary
    assert advice == "Move the time or id out of the system prompt, into the newest message."


@PROVIDERS
def test_a_chat_is_compared_across_its_runs_and_not_with_its_side_calls(load, make):
    provider, turns = make(), []
    for number in range(4):
        turns = [*turns, ("user", f"Question {number}? {prose(900, number)}")]
        turns = provider.call(turns, ("says", f"Answer {number}."), **clock(number // 3, turns))
        naming = [*turns, ("user", "Name this chat.")]
        provider.call(naming, ("says", "Stock"), "Write titles. " + prose(20_000), [])
        provider.call(naming, ("says", "Stock"), "Sum it up.")
        helper = [("user", f"Look up item {number}.")]
        provider.call(helper, ("says", "Found."), "You look up. " + prose(20_000), [tool("find")])
    data = load(provider.events)
    ids = provider.span_ids
    assert breaks(data, "span_id, previous_span_id, reason") == [[ids[12], ids[8], "system"]]
    assert (
        len(set(data.column(f"select run_id from spans where span_id in {ids[12], ids[8]}"))) == 2
    )
    assert data.rows(CACHE_RULES) == []


@pytest.mark.slow
@PROVIDERS
def test_a_compaction_is_marked_and_is_no_finding(load, make):
    def compact(number, turns):
        if number and number % 6 == 0:
            turns[1:-4] = [("says", "Noted."), ("user", f"Summary: {prose(300, number)}")]
        return {}

    (provider := make()).loop(20, compact, size=6_000)
    data = load(provider.events)
    assert breaks(data, "span_id, reason, compaction") == [
        [provider.span_ids[n], "messages", True] for n in (6, 12, 18)
    ]
    assert data.rows(CACHE_RULES) == []


def test_a_system_prompt_that_is_filled_anew_for_each_call_is_a_finding(load):
    (provider := OpenAI()).loop(4, lambda n, _: {"system": f"Use these:\n{prose(9_000, n)}"})
    [summary] = load(provider.events).column(f"select summary {CACHE_RULES}")
    assert "in 3 calls" in summary


def test_a_sliding_window_is_a_finding(load):
    def slide(number, turns):
        del turns[1:-12]
        return {}

    (provider := Anthropic()).loop(12, slide)
    [summary] = load(provider.events).column(f"select summary {CACHE_RULES}")
    assert "in 5 calls" in summary
    assert "old messages are dropped" in summary


def test_a_miss_with_no_cause_is_unknown_and_no_figures_give_no_row(load):
    evicted, silent = OpenAI("evicted"), OpenAI("silent")
    evicted.loop(6, lambda number, _: evicted.kept.clear() or {})
    silent.details = lambda cached: {}
    silent.loop(6, clock)
    (seldom := OpenAI("seldom")).loop(
        25, lambda n, _: (n % 8 == 7 and seldom.kept.clear()) or {}, 40
    )
    data = load(evicted.events + silent.events + seldom.events)
    assert breaks(data, "instance, reason, text_before") == [
        *[["Shop/evicted", "unknown", None]] * 5, *[["Shop/seldom", "unknown", None]] * 3,
    ]  # fmt: skip
    [[instance, summary]] = data.rows(f"select instance, summary {CACHE_RULES}")
    assert instance == "Shop/evicted"
    assert "for no reason that the recording shows" in summary


def test_a_turn_with_more_blocks_than_a_marker_looks_back_over_is_named(load):
    def talk(name, reply, has_second_marker=False):
        provider, messages = Anthropic(name), []
        for number in range(4):
            content = [{"type": "text", "text": f"Question {number}?"}]
            sent = copy.deepcopy(messages := [*messages, {"role": "user", "content": content}])
            for message in sent[-3 if has_second_marker else -1 :: 2]:
                message["content"][0]["cache_control"] = {"type": "ephemeral"}
            answer = provider.reply(model := provider.models[0], ("says", ""), 3_000 + number, 0)
            answer["content"] = reply(number)
            provider.exchange(model, {"model": model, "messages": sent}, answer)
            provider.now += 1000
            messages.append({"role": "assistant", "content": answer["content"]})
        return provider.events

    def texts(count):
        return lambda turn: [{"type": "text", "text": f"Part {turn}.{n}"} for n in range(count)]

    def tools(turn):
        return [Anthropic().block(("asks", f"call_{turn}_{n:012}")) for n in range(30)]

    events = talk("far", texts(19)) + talk("near", texts(18)) + talk("tools", tools)
    data = load(events + talk("bridged", texts(30), True))
    assert dict(breaks(data, "instance, reason")) == {
        "Shop/far": "lookback", "Shop/near": "unknown", "Shop/tools": "unknown",
        "Shop/bridged": "unknown",
    }  # fmt: skip
    [advice] = data.column(f"select advice {CACHE_RULES}")
    assert "second marker" in advice


def test_anthropics_lifetime_and_settings_and_its_own_reason(load):
    hour, forced, told = Anthropic("hour"), Anthropic("forced"), Anthropic("told")
    hour.marker = {"type": "ephemeral", "ttl": "1h"}
    hour.loop(2, lambda number, _: {"wait": 600})
    forced.loop(
        2,
        lambda n, _: (
            forced.kept.clear() or {"request": {"tool_choice": {"type": ["auto", "any"][n]}}}
        ),
    )
    said = {"diagnostics": {"cache_miss_reason": {"type": "tools_changed"}}}
    told.loop(2, lambda n, _: told.kept.clear() or {"answer": said if n else {}})
    data = load(hour.events + forced.events + told.events)
    assert breaks(data, "reason, text_after") == [
        ["unknown", None],
        ["settings", 'tool_choice: {"type":"any"}'],
        ["tools", None],
    ]
    assert breaks(data, "wasted_usd")[0] == [pytest.approx(hour.missed[1] * (6 - 0.3) / 1e6)]


def test_a_change_past_the_last_marker_is_not_blamed_for_an_expiry(load):
    provider, turns = Anthropic(), []
    usage = {"input_tokens": 50, "output_tokens": 9, "cache_creation_input_tokens": 7_000}
    for number in range(2):
        turns = provider.call(
            [*turns, ("user", "And now?")], ("says", "Fine."), f"{SYSTEM}\nIt is 1{number}:00.",
            wait=600, answer={"usage": usage | {"cache_read_input_tokens": 0}},
        )  # fmt: skip
    assert breaks(load(provider.events), "reason, missed_tokens") == [["expired", 7_000]]


def test_a_long_prefix_sent_to_anthropic_with_no_marker_is_a_finding(load):
    long, short = Anthropic("long"), Anthropic("short")
    long.marker = short.marker = None
    long.loop(5)
    short.loop(5, lambda *_: {"system": "Be brief.", "tools": []}, size=400)
    data = load(long.events + short.events)
    [[instance, advice, tokens, usd]] = data.rows(
        f"select instance, advice, wasted_tokens, wasted_usd {CACHE_RULES}"
    )
    assert instance == "Shop/long"
    assert '"cache_control"' in advice
    assert tokens == sum(long.inputs[:-1])
    assert usd == pytest.approx(tokens * (3 - 0.3) / 1e6)
    assert breaks(data) == []


def test_a_clock_is_found_among_conversations_of_one_call_each(load):
    provider = OpenAI()
    for number in range(4):
        provider.call([("user", f"Question {number}")], ("says", "Yes."), **clock(number, []))
    [summary] = load(provider.events).column(f"select summary {CACHE_RULES}")
    assert "in 3 calls" in summary
    assert "a time or an id" in summary
