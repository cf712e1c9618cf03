"""What a tree of spans adds up to."""

import json

import pytest

from tests.support import cli, event, span, write_recording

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


def call(name, parent, tokens=None, cost=None, kind="llm", **more):
    return span(
        name, parent, kind=kind, inputTokens=tokens, outputTokens=tokens and 1, costUsd=cost, **more
    )


# Each tree, with its input tokens, cost, unpriced and unreported calls, and the spans that count.
TOTALS = {
    "a call beneath a call": (
        [call("a", None, 500, 0.5), call("t", "a", kind="tool"), call("b", "t", 10, 0.01)],
        [510, 0.51, 0, 0, ["a", "b"]],
    ),
    "one call seen twice": (
        [call("a", None, 10), call("b", "a", 10, 0.25)],
        [10, 0.25, 0, 0, ["b"]],
    ),
    "seen twice, billed outside": (
        [call("a", None, 10, 0.25), call("b", "a", 10)],
        [10, 0.25, 0, 0, ["a"]],
    ),
    "seen twice, silent inside": ([call("a", None, 10, 1), call("b", "a")], [10, 1, 0, 0, ["a"]]),
    "seen twice, silent outside": ([call("a", None), call("b", "a", 10, 1)], [10, 1, 0, 0, ["b"]]),
    "a fee": (
        [call("t", None, None, 0.05, "tool"), call("b", "t", 10, 0.01)],
        [10, 0.06, 0, 0, ["b", "t"]],
    ),
    "a rounded sum": (
        [call("t", None, None, 0.0037, "tool"), *(call(id, "t", 1, 0.001234) for id in "abc")],
        [3, 0.003702, 0, 0, ["a", "b", "c"]],
    ),
    "a tool that sums its calls": (
        [
            span("t", None, kind="tool", inputTokens=30, outputTokens=2),
            call("a", "t", 10, 1),
            call("b", "t", 20, 2),
        ],
        [30, 3, 0, 0, ["a", "b"]],
    ),
    "only the root has the cost": (
        [call("r", None, 10, 0.42, "agent"), call("a", "r", 10)],
        [10, 0.42, 0, 0, ["r"]],
    ),
    "only the root has anything": (
        [call("r", None, 10, 0.42, "agent"), call("a", "r")],
        [10, 0.42, 0, 0, ["r"]],
    ),
    "the root knows of more calls": (
        [call("r", None, 50, None, "agent"), call("a", "r", 10, 1), call("b", "r")],
        [50, 1, 1, 0, ["r"]],
    ),
    "the root leaves out its sub-agent": (
        [
            call("r", None, 10, None, "agent"),
            call("a", "r", 10, 1),
            call("s", "r", 20, None, "agent"),
            call("b", "s", 20, 2),
        ],
        [30, 3, 0, 0, ["a", "b"]],
    ),
    "calls that failed or were cancelled": (
        [
            span("r"),
            call("a", "r", 10, 1),
            call("b", "r", status="error"),
            call("c", "r", status="cancelled"),
        ],
        [10, 1, 0, 2, ["a"]],
    ),
}


def test_totals_drop_nothing_and_count_nothing_twice(load):
    data = load(
        [
            one | {"payload": one["payload"] | {"runId": name}}
            for name, (tree, _) in TOTALS.items()
            for one in tree
        ]
    )
    rows = data.rows(
        "select run_id, input_tokens, cost_usd, unpriced, unreported, counted_spans from runs"
    )
    assert {name: row for name, *row in rows} == {name: row for name, (_, row) in TOTALS.items()}


def test_without_the_exception_a_step_is_blamed_only_by_its_text(load):
    def tool(name, at, error=None, parent="root", **more):
        return (name, parent, at, 1), {"kind": "tool", "error": error} | more

    stories = {
        "handled": ("JSONDecodeError: bad", [tool("cache", 1, "KeyError: 'miss'")]),
        "clean-up": ("ValueError: gone", [tool("click", 1, "ValueError: gone"), tool("close", 4)]),
        "parallel": (
            "OSError: a",
            [tool("charge", 1, "OSError: a"), tool("mail", 2, "OSError: b")],
        ),
        "either": ("OSError: a", [tool("charge", 1, "OSError: a"), tool("mail", 1, "OSError: a")]),
        "wrapped": (
            "UserError: Error running tool pay: card declined",
            [
                tool("plan", 1, "ValueError: card declined"),
                tool("pay", 1, "ValueError: card declined", "plan"),
            ],
        ),
        "timeout": ("TimeoutError", [tool("crawl", 8, status="cancelled")]),
    }
    events = []
    for run, (error, steps) in stories.items():
        events += [span(*place, run=run, **fields) for place, fields in steps]
        events.append(span("root", None, 0, 9, run=run, error=error))
    assert dict(load(events).rows("select run_id, cause_span_id from runs")) == {
        "handled": "root",
        "clean-up": "click",
        "parallel": "charge",
        "either": "root",
        "wrapped": "pay",
        "timeout": "crawl",
    }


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


def test_a_clock_step_gives_no_first_token_after_the_end(load):
    def call(span_id, delta_at):
        ids = {"spanId": span_id, "runId": span_id}
        return [
            event("span:start", 0, kind="llm", **ids),
            event("span:delta", delta_at, text="Hi", **ids),
            event("span:end", delta_at + 100, durationMs=300, **ids),
        ]

    data = load(call("steady", 200) + call("stepped", 3_600_200))
    assert data.column("select first_token_ms from spans order by span_id") == [200, None]


def test_a_lost_attempt_makes_the_totals_lower_bounds(load):
    data = load([span("call", None, 0, **usage(9, attributes={"unreported_attempts": 1}))])
    assert data.rows("select input_tokens, unreported from runs") == [[9, 1]]


def test_a_served_tool_has_no_cost_and_repeats_nothing(load):
    served = {"kind": "tool", "name": "refund", "input": {"id": 1}, "replayed": True}
    failed = {"name": "look", "status": "error", "error": "Gone"}
    data = load(
        [
            span("top", None, 0, 99, kind="agent"),
            span("call", "top", 1, **usage(9, "unlisted")),
            span("first", "top", 10, 9, name="pay", status="error", error="Lost"),
            span("a", "first", 11, **served),
            span("second", "top", 30, 9, name="pay"),
            span("b", "second", 31, **served),
            *(span(f"{n}", "top", 50 + n, **served | failed) for n in range(3)),
            span("embed", run="other", **usage(9, kind="step", replayed=True)),
        ]
    )
    totals = "select cost_usd, counted_spans from runs order by first_seq"
    assert data.rows(totals) == [[None, ["call"]], [0, ["embed"]]]
    assert data.column("select rule from findings") == []
