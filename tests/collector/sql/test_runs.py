"""What a tree of spans adds up to."""

import json

import pytest

from tests.support import cli, span, write_recording

TIERED = "claude-sonnet-4-5"  # dearer for prompts of over 200,000 tokens


def usage(tokens, model="gpt-4o-mini", **fields):
    return {"kind": "llm", "model": model, "inputTokens": tokens, "outputTokens": 0} | fields


def test_a_gap_is_marked_and_then_heals(load):
    data = load(
        [
            span("leaf", "middle", 2, **usage(10)),
            span("root", None, 0, 9, kind="agent", inputTokens=10),
            span("middle", "root", 1, 5, inputTokens=10),
        ]
    )
    run = "select status, missing_spans, input_tokens, counted_spans from runs"
    assert [data.rows(run, at=seq) for seq in (1, 2, 3)] == [
        [["running", 1, 10, ["leaf"]]],
        [["ok", 1, 10, ["leaf"]]],
        [["ok", 0, 10, ["leaf"]]],
    ]


def test_a_total_says_what_it_lacks(load):
    data = load(
        [
            span("root", None, 0, 9),
            span("listed", "root", **usage(1_000_000)),
            span("billed", "root", **usage(1_000_000, costUsd=2)),
            span("unknown", "root", **usage(5, "a-model-of-our-own")),
            span("silent", "root", kind="llm"),
        ]
    )
    assert data.rows("select cost_usd, unpriced, unreported from runs") == [[2.15, 1, 1]]
    assert data.column("select cost_usd from spans where name = 'unknown'") == [None]


def test_prices_equal_the_librarys_own_across_a_tier(load):
    from genai_prices import Usage, calc_price

    sizes = [200_000, 200_001]
    data = load([span(f"s{n}", **usage(n, TIERED, outputTokens=9, cachedTokens=5)) for n in sizes])
    expected = [
        float(
            calc_price(
                Usage(input_tokens=n, output_tokens=9, cache_read_tokens=5), TIERED
            ).total_price
        )
        for n in sizes
    ]
    assert expected[1] > expected[0] * 1.5
    assert data.column("select cost_usd from spans order by input_tokens") == pytest.approx(
        expected
    )


def test_a_sum_of_calls_that_passes_a_tier_has_no_known_price(load):
    data = load([span("total", **usage(300_000, TIERED, kind="step"))])
    assert data.rows("select cost_usd, unpriced from runs") == [[None, 1]]


def test_prices_of_ones_own(tmp_path):
    recording = write_recording(tmp_path / "s.ndjson", [span("s", **usage(2_000_000, "ours"))])
    prices = tmp_path / "prices.json"
    query = ["query", "select cost_usd from runs", recording, "--format", "csv", "--prices", prices]
    prices.write_text(json.dumps({"ours": {"input": 0.5, "output": 1}}))
    assert cli(*query).stdout == "cost_usd\n1.0\n"
    prices.write_text(json.dumps({"ours": {"input": 0.5}}))
    assert "missing required field `output`" in cli(*query).stderr


def test_the_cause_is_the_deepest_error_that_was_not_handled(load):
    def story(run, *last):
        handled = span("tool", "root", 1, run=run, kind="tool", error="handled")
        carried_on = span("call", "root", 3, run=run, kind="llm")
        return [handled, carried_on, *last]

    data = load(
        story("fine", span("root", None, 0, 9, run="fine"))
        + story("own", span("root", None, 0, 9, run="own", error="step limit"))
        + story(
            "deep",
            span("inner", "outer", 6, run="deep", error="the cause"),
            span("outer", "root", 5, 3, run="deep", error="wrapped"),
            span("root", None, 0, 9, run="deep", error="wrapped twice"),
        )
    )
    assert data.rows("select run_id, status, error, cause from runs order by run_id") == [
        ["deep", "error", "wrapped twice", "the cause"],
        ["fine", "ok", None, None],
        ["own", "error", "step limit", "step limit"],
    ]


def test_prompts_and_answers_are_text(load):
    parts = [{"type": "text", "text": "hi"}, {"type": "image_url", "image_url": {"url": "data:,"}}]
    forms = [
        "hi",
        {"question": "hi", "limit": 3},
        {"q": "hi"},
        [{"role": "user", "content": parts}],
    ]
    answer = {"role": "assistant", "content": "hello"}
    data = load([span("s", run=str(n), input=form, output=answer) for n, form in enumerate(forms)])
    assert data.rows("select distinct input, output from runs") == [["hi", "hello"]]


def test_spans_that_name_each_other_as_parent_end(load):
    data = load([span("a", "b", **usage(1)), span("b", "a")])
    assert data.column("select spans from runs") == [2]
