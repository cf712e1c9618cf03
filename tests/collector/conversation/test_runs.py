"""Conversations, runs and tools, from nothing but the messages of model calls."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec import json

from agents_devtools_collector.pipeline.inference import Inference
from agents_devtools_collector.sources.ingest import read_batch
from agents_devtools_protocol import limits
from tests.collector.conversation.talks import Thread, asks, result, says, user

RUNS = """
    select dense_rank() over (order by opened), input, status, spans
    from (select *, min(first_seq) over (partition by conversation_id) as opened from runs)
    order by first_seq
"""
TOOLS = "select name, status, output, inferred from spans where kind = 'tool' order by first_seq"
SYSTEM = {"role": "system", "content": "Be brief."}


def test_a_loop_is_a_run_for_each_question(load, events, main):
    asked = asks("weather", "air", city="Paris")
    talk = main.call([user("Weather?")], asked)
    talk += [result(asked, "ValueError('down')", 1), result(asked, '{"sky": "clear"}')]
    talk = main.call(talk, says("Clear."))
    main.call([*talk, user("Thanks")], says("Bye."))
    data = load(events)
    assert data.rows(RUNS) == [[1, "Weather?", "ok", 5], [1, "Thanks", "ok", 1]]
    facts = "select output, errors, inferred, missing_spans from runs order by first_seq"
    assert data.rows(facts) == [["Clear.", 1, True, 0], ["Bye.", 0, True, 0]]
    assert data.rows(TOOLS) == [
        ["weather", "ok", {"sky": "clear"}, True], ["air", "error", "ValueError('down')", True],
    ]  # fmt: skip
    assert data.rows("select distinct input, duration_ms from spans where kind = 'tool'") == [
        [{"city": "Paris"}, 10]
    ]
    assert data.column("select distinct inferred from spans where kind = 'llm'") == [False]


def _marked(message):
    return message | {
        "content": [{"type": "text", "text": message["content"], "cache_control": {}}]
    }


@pytest.mark.parametrize("follows", ["", None], ids=["hook", "tap"])
@pytest.mark.parametrize(
    "change",
    [
        lambda talk: [SYSTEM | {"content": "It is 12:01."}, *talk[1:]],
        lambda talk: [_marked(one) if one["content"] else one for one in talk],
        lambda talk: [SYSTEM, *talk[-2:]],
        lambda talk: [SYSTEM, user("So far: a question about orders."), *talk[-2:]],
    ],
    ids=["system prompt", "cache markers", "trimmed", "summarised"],
)
def test_a_changed_history_and_a_side_call_keep_the_chain(load, events, change, follows):
    main, asked = Thread(events, follows), asks("search")
    talk = main.call([SYSTEM, user("Orders?")], asked)
    main.call([user("A title for: Orders?")], says("Orders"))
    talk = main.call(change([*talk, result(asked, "3")]), says("There are three orders. " * 10))
    main.call([*talk, user("Is that right?")], says("Yes"))
    main.call(change([*talk, user("More?")]), says("No."))
    assert load(events).rows(RUNS) == [
        [1, "Orders?", "ok", 4], [2, "A title for: Orders?", "ok", 1],
        [1, "Is that right?", "ok", 1], [1, "More?", "ok", 1],
    ]  # fmt: skip


def test_a_title_that_is_asked_for_with_the_same_history_is_a_run_of_its_own(load, events, main):
    talk = main.call([SYSTEM, user("Orders?")], says("There are three orders. " * 10))
    main.call([SYSTEM | {"content": "Give this a title."}, *talk[1:]], says("Orders"))
    assert load(events).column("select spans from runs") == [1, 1]


def test_a_stored_response_is_followed(load, events, main):
    asked = asks("search", ids=["c"])
    main.call(
        [user("Orders?")], asked, api="responses", ending={"attributes": {"response_id": "r"}}
    )
    answer = {"type": "function_call_output", "call_id": "c", "output": "3"}
    main.call([answer], says("Three."), {"previous_response_id": "r"}, "responses")
    data = load(events)
    assert data.rows(RUNS) == [[1, "Orders?", "ok", 4]]
    assert data.rows(TOOLS) == [["search", "ok", "3", True]]


def test_a_tool_call_that_is_written_back_as_text_is_found(load, events, main):
    asked = asks("search")
    main.call([user("Orders?")], asked)
    written = says(f"Calling tools:\n{asked['tool_calls']}")
    main.call([user("Orders?"), written, user("Observation:\n3")], says("Three."))
    assert load(events).rows(TOOLS) == [["search", "ok", "3", True]]


def test_examples_in_a_prompt_join_nothing(load, events, main):
    examples = [user("Great!"), says("positive"), user("Meh"), says("The review is negative.")]
    for review in ("Awful", "Bad", "Dull"):
        main.call([*examples, user(review)], says("The review is negative."))
    assert [row[0] for row in load(events).rows(RUNS)] == [1, 2, 3]


@pytest.mark.slow
@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.permutations([0, 1, 2] * 4), st.sampled_from([None, "call_1", "unique"]))
def test_conversations_with_the_same_words_never_mix(load, turns, call_id):
    events = []
    threads = [Thread(events) for _ in range(3)]
    talks = [[user("Roll")] for _ in threads]
    for number in turns:
        talk = talks[number]
        if len(talk) > 1:
            talk.append(result(talk[-1], "same" if len(talk) < 4 else f"thread {number}"))
        reply = (
            asks("roll", ids=call_id != "unique" and [call_id]) if len(talk) < 7 else says("Done")
        )
        talks[number] = threads[number].call(talk, reply, attributes={"thread": number})
    threads_of_runs = """
        select list(distinct attributes ->> 'thread') filter (kind = 'llm'), count(*),
            list(distinct output ->> '$') filter (output like '"thread%')
        from spans group by run_id order by 1
    """
    assert load(events).rows(threads_of_runs) == [[[str(n)], 8, [f"thread {n}"]] for n in range(3)]


@pytest.mark.parametrize("ending", ["forced", "exit", "next task", "tap"])
def test_a_request_that_is_never_answered_raises_no_alarm(load, events, ending):
    main = Thread(events, None if ending == "tap" else "")
    choice = {"type": "function", "function": {"name": "Order"}} if ending == "forced" else "auto"
    main.call([user("Extract")], asks("Order"), {"tool_choice": choice})
    if ending == "exit":
        main.end()
    elif ending == "next task":
        main.call([user("Another")], says("None"))
    data = load(events)
    assert data.rows(RUNS)[0][:3] == [1, "Extract", "ok"]
    assert (data.rows(TOOLS), data.rows("from findings")) == ([], [])


def test_a_failed_call_fails_its_run_until_it_is_tried_again(load, events, main):
    asked, failure = asks("pay"), {"status": "error", "error": "HTTP 500", "output": None}
    talk = [*main.call([user("Pay")], asked), result(asked, "paid")]
    main.call(talk, None, ending=failure)
    assert load(events).rows("select status, error, cause from runs") == [
        ["error", "HTTP 500", "HTTP 500"]
    ]
    talk = [*main.call(talk, says("Paid.")), user("Sure?")]
    main.call(talk, None, ending=failure)
    main.call(talk, says("Yes."))
    data = load(events)
    assert data.rows(RUNS) == [[1, "Pay", "ok", 5], [1, "Sure?", "ok", 3]]
    assert data.rows("from findings") == []


def test_a_fallback_to_another_provider_mends_the_run(load, events, main):
    failure = {"status": "error", "error": "HTTP 503", "output": None}
    main.call([SYSTEM, user("Pay")], None, ending=failure)
    blocks = user([{"type": "text", "text": "Pay"}])
    main.call([blocks], says("Paid."), {"system": "Be very brief."}, "anthropic")
    main.call([SYSTEM, user("Refund")], None, ending=failure)
    main.call([user("Close")], says("Closed."), api="anthropic")
    assert load(events).rows(RUNS) == [
        [1, "Pay", "ok", 3], [2, "Refund", "error", 1], [3, "Close", "ok", 1],
    ]  # fmt: skip


def test_a_crash_fails_its_own_run_and_cuts_off_the_others(load, events, main):
    main.call([user("Pay")], asks("pay"))
    Thread(events).call([user("Look")], asks("pay"))
    main.fail(error="KeyError", stack=["a.py:9 in main", "a.py:2 in pay"])
    main.end(status="error")
    data = load(events)
    assert data.column("select status from runs order by first_seq") == ["error", "interrupted"]
    assert sorted(row[1] for row in data.rows(TOOLS)) == ["error", "interrupted"]


@pytest.mark.parametrize(
    ("stack", "status", "tools"),
    [(None, "ok", []), (["a.py:2 in pay"], "error", ["error"]), (["a.py:9 in main"], "error", [])],
)
def test_an_end_beneath_a_span_of_another_process(load, events, main, stack, status, tools):
    place = {"runId": "a" * 32, "parentId": "theirs", "remoteParent": True}
    main.call([user("Pay")], asks("pay"), **place)
    if stack:
        main.fail(error="E", stack=stack, **place)
    main.end()
    data = load(events)
    assert data.column("select status from runs") == [status]
    assert [row[1] for row in data.rows(TOOLS)] == tools


@pytest.mark.parametrize(
    ("request_", "follow_up", "status"),
    [
        (None, None, "unanswered"),
        ({"tool_choice": {"type": "function", "function": {"name": "pay"}}}, None, "ok"),
        (None, "result", "ok"),
        (None, "question", "ok"),
    ],
)
def test_through_the_tap_a_last_request_is_unanswered(load, events, request_, follow_up, status):
    tap = Thread(events, follows=None, sender=None)
    talk = tap.call([user("Pay")], asked := asks("pay"), request_)
    if follow_up:
        tap.call(
            [*talk, result(asked, "Paid") if follow_up == "result" else user("And?")], says("Yes.")
        )
    assert load(events).column("select status from runs order by first_seq")[0] == status


@pytest.mark.parametrize(("function", "named"), [("run_tests", ' in tool "run_tests"'), ("f", "")])
def test_of_several_tools_only_one_on_the_stack_is_blamed(load, events, main, function, named):
    main.call([user("Ship")], asks("read", "run_tests", "deploy"))
    main.tell("span:waiting", follows=main.follows, waitingAt=[f"a.py:2 in {function}"])
    main.end(status="cancelled")
    [summary] = load(events).column("select summary from findings")
    assert f"was cut off{named}: The process" in summary


def test_the_rules_see_inferred_tools(load, events, main):
    talk = [user("Find it")]
    for _ in range(4):
        asked = asks("search", q="it")
        talk = [*main.call(talk, asked), result(asked, "Error: no index")]
    main.call(talk, says("Sorry."))
    assert load(events).column("select rule from findings order by 1") == [
        "tool-failing",
        "tool-loop",
    ]


def test_memory_is_bounded_and_a_forgotten_run_is_ended(monkeypatch):
    monkeypatch.setattr(limits, "INFERENCE_BYTES", 100_000)
    inference, ends = Inference(), 0
    for number in range(500):
        events = []
        thread, asked = Thread(events), asks("search", q=number)
        talk = thread.call([user(f"Task {number}")], asked)
        thread.call([*talk, result(asked, "none")], asks("search", q=-number))
        for one in inference.apply(read_batch(json.encode({"v": 1, "events": events})).envelopes):
            ends += one.event.type == "span:end" and b'"agent"' in bytes(one.event.payload)
        inference.written()
    calls, runs = inference._tracker.calls, inference._tracker.runs
    assert ends + len(runs.waiting["p"]) == 500
    assert len(calls.by_id) == len(runs.moves) < 60
    assert len(calls.by_key) < 300


@pytest.mark.parametrize("steps", [0, 1])
def test_a_reply_that_the_program_drops_and_corrects_stays_in_its_run(load, events, main, steps):
    talk = [user("Fix it")]
    for _ in range(steps):
        talk = [*main.call(talk, says("ls")), user("<returncode>0</returncode>")]
    main.call(talk, says("Hm."))
    main.call([*talk, user("Format error: give one command")], says("Done."))
    assert load(events).rows("select input, status, spans from runs") == [
        ["Fix it", "ok", 3 + steps]
    ]


def test_a_failed_tool_call_that_the_program_blanks_stays_in_its_run(load, events, main):
    talk = [user("Fix it")]
    for _ in range(5):
        main.call(talk, asks("build"))
        talk = [*talk, says(""), user("Error:\nThe tool raised")]
    main.call(talk, says("Sorry."))
    assert load(events).rows("select input, status from runs") == [["Fix it", "ok"]]
