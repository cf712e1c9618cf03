"""A conversation gives the same runs from the wire, from OTLP and from a log of its requests."""

import json

import pytest

from tests.collector.conversation.talks import Thread, asks, result, says, user
from tests.collector.conversation.test_sources import chat

SYSTEM = {"role": "system", "content": "You read the harbour's log, and report what is amiss."}
RUNS = "select input, status from runs order by first_seq"
TOOLS = "select status from spans where kind = 'tool' order by started_at"


def from_the_wire(calls):
    main = Thread(events := [])
    for messages, reply in calls:
        main.call(messages, reply)
    main.end()
    return events


def from_otlp(calls):
    spans = [chat(number, number, *call) for number, call in enumerate(calls, 1)]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


def from_a_file(calls):
    return [{"model": "m", "messages": [*messages, reply]} for messages, reply in calls]


@pytest.fixture(params=[from_the_wire, from_otlp, from_a_file])
def play(request, load):
    return lambda calls: load(request.param(calls))


def reading(pages, history, first=0):
    """Calls that each ask for a page. Returns them, and the history with the last result."""
    calls = []
    for page in range(first, first + pages):
        calls.append((history, asked := asks("read", ids=[f"c{page}"], page=page)))
        history = [*history, asked, result(asked, f"Page {page} is in order. " * 50)]
    return calls, history


def test_users_whose_last_result_and_reply_are_equal_stay_apart(play):
    chats, calls = {name: [SYSTEM] for name in ("ana", "ben", "cho", "dev", "eli")}, []
    for turn in range(3):
        for name, history in chats.items():
            history.append(user(f"Book berth {turn} for {name}."))
            calls.append((list(history), asked := asks("book", ids=["c"], guest=name)))
            history += [asked, result(asked, "done")]
        for history in reversed(chats.values()):
            calls.append((list(history), says("Result: it is done")))
            history.append(says("Result: it is done"))
    guests = "select count(*), count(distinct input[-4:]) from runs group by conversation_id"
    assert play(calls).rows(guests) == [[3, 1]] * 5


@pytest.mark.parametrize(
    "summary",
    [
        [user("Summary so far: three pages are in order.")],
        [user("Read the log."), user("Here is a summary of the conversation: all is well.")],
        [user("Read the log."), says("Progress: three pages."), user("Go on.")],
    ],
)
def test_a_compaction_in_mid_task_keeps_the_run_and_the_tool(play, summary):
    before, _ = reading(3, [SYSTEM, user("Read the log.")])
    between, _ = reading(3, [SYSTEM, *summary], 3)
    again = [one | {"content": one["content"].replace(": ", ": now ")} for one in summary]
    after, history = reading(1, [SYSTEM, *again], 6)
    data = play([*before, *between, *after, (history, says("All read."))])
    assert data.rows(RUNS) == [["Read the log.", "ok"]]
    assert data.column(TOOLS) == ["ok", "ok", "unknown"] * 2 + ["ok"]
    assert data.column("select count(*) from _calls where relation = 'compacts'") == [2]


def test_a_summary_is_known_by_the_call_that_wrote_it(load):
    before, history = reading(3, [SYSTEM, user("Read the log.")])
    words = "Three pages are in order, and two are left."
    writing = [user(f"Shorten this: {history}")], says(words)
    after, history = reading(1, [SYSTEM, user(words)], 3)
    calls = [*before, writing, *after, (history, says("All read."))]
    for route in (from_the_wire, from_otlp):
        spans = "select spans from runs order by first_seq"
        assert load(route(calls)).column(spans) == [10, 1]


@pytest.mark.parametrize(
    "tasks", [["Read the log.", "Write a summary of the log."], ["Summary: tides", "Summary: fees"]]
)
def test_the_next_task_after_a_final_tool_call_is_no_compaction(play, tasks):
    calls = []
    for task in tasks:
        steps, history = reading(2, [SYSTEM, user(task)])
        calls += [*steps, (history, asks("final_answer", text=task))]
    runs = play(calls).rows(RUNS)
    assert [task for task, _ in runs] == tasks
    assert {status for _, status in runs} <= {"ok", "unanswered"}  # only the hook sees more


@pytest.mark.parametrize("window", [None, 4])
def test_results_in_a_users_message_begin_no_run(play, window):
    history, calls = [SYSTEM, user("When is high tide?")], []
    for step in range(4):
        calls.append((history, reply := says(f"Action: look at chart {step}")))
        history = [*history, reply, user(f"Observation: chart {step} has none")]
        history = [*history[:2], *history[2:][-(window or 99) :]]
    assert play([*calls, (history, says("At noon."))]).rows(RUNS) == [["When is high tide?", "ok"]]


@pytest.mark.parametrize("members", [["trajectory", "history"], ["history", "trajectory"]])
def test_a_trajectory_that_shortens_old_results_has_each_call_once(load, members):
    calls, history = reading(5, [SYSTEM, user("Read the log.")])
    steps = [[*messages, reply, result(reply, "Fine")] for messages, reply in calls]
    for step in steps:
        step[:-3] = [
            one | {"content": "(cut)"} if one["role"] == "tool" else one for one in step[:-3]
        ]
    lists = {"trajectory": [{"messages": step} for step in steps], "history": history}
    data = load([{name: lists[name] for name in members}])
    kinds = "select kind, count(*) from spans group by kind order by kind"
    assert data.rows(kinds) == [["agent", 1], ["llm", 5], ["tool", 5]]


def test_a_call_that_cannot_be_followed_is_counted_as_a_loss(load):
    main = Thread(events := [])
    main.call([user("Pay")], asks("pay"), ending={"durationMs": "long"})
    data = load(events)
    [[place, reasons]] = data.rows("select place, reasons from losses")
    assert (place, list(reasons.values())) == ("missing", [1])
    assert "could not be worked out" in data.column("select summary from findings")[0]
