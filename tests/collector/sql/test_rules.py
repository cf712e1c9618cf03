"""Each rule fires on its fault and not on a near miss. One index holds a story per instance."""

import pytest

from agents_devtools_collector.sql.rulebook import built_in_rules
from tests.collector.stories import (
    MINUTE,
    activity,
    calls,
    job,
    model_calls,
    of,
    recovery,
    run,
    sockets,
    span,
)
from tests.conftest import Loaded
from tests.support import event

BEATS = [job("execute", 20_000 * n) for n in range(5)]
REFUND = [{"order": 7}]


def pending(count):
    return [job("create", n, f"j{n}") for n in range(count)]


def mcp(at, state):
    return event("mcp:client:connect", at, url="http://tools.test/mcp", state=state)


LINE = [["/shop/tools.py:7 in pay", "lock.acquire()"]]


def stands(id, still, *more, **fields):
    """A tool that the client has seen at one line for so long."""
    ids = {"spanId": f"{id}-t", "runId": id} | fields
    first = event("span:waiting", 2000, stillMs=0, source=LINE, waitingAt=[LINE[0][0]], **ids)
    later = event("span:waiting", 2000 + still, stillMs=still, **ids)
    return run(id, span(id, "tool", "pay", 10, None, f"{id}-t"), [first, *more, later], took=None)


def cites(id, cited, retrieved, **fields):
    found = span(id, "retrieval", "search", 10, output=retrieved)
    card = span(id, "tool", "card", 30, status="error", attributes={"citations": cited})
    return run(id, found, card, **fields)


def resumed(id, status, asks="Refund it", **fields):
    first = run(
        f"{id}1",
        calls(f"{id}1", REFUND, **fields),
        status=status,
        conversationId=id,
        input="Refund it",
    )
    again = calls(f"{id}2", REFUND, at=2010, **fields)
    return first + run(f"{id}2", again, at=2000, conversationId=id, input=asks)


def run_again(id, status, asks="Refund it"):
    """With no conversation id."""
    first = run(f"{id}1", calls(f"{id}1", REFUND), status=status, input="Refund it")
    return first + run(f"{id}2", calls(f"{id}2", REFUND, at=2010), at=2000, input=asks)


def recovering(id, second_call_at):
    steps = [
        event(f"recovery:{step}", at, incidentId=id, runId=id)
        for step, at in (("attempt", 100), ("completed", 300))
    ]
    return run(id, calls(id, REFUND), steps, calls(id, REFUND, at=second_call_at))


def tried_twice(id, first_status):
    return run(
        id,
        span(id, "step", "pay", 5, 50, id=f"{id}a", status=first_status),
        calls(id, REFUND, parent=f"{id}a"),
        span(id, "step", "pay", 100, 50, id=f"{id}b"),
        calls(id, REFUND, at=110, parent=f"{id}b"),
    )


def in_turn(id, *steps):
    """Each step is a tool's name, its arguments and any fields of its end."""
    return run(id, *(
        span(id, "tool", name, 10 + 20 * n, input=given, **dict(*fields))
        for n, (name, given, *fields) in enumerate(steps)
    ))  # fmt: skip


def after_each_edit(edits, check):
    return [step for n in range(edits) for step in (("command", f"edit {n}"), check)]


FAILS = ("command", "make", {"status": "error", "error": "Exit status 2: no rule"})
TASK = {"role": "user", "content": "Open the shop. " * 900}
SEEN = [TASK, {"role": "tool", "tool_call_id": "c1", "content": "A page"}]


def looks(id, at, history, call_id, parent=..., **fields):
    """The model asks for a screenshot, and gets it."""
    asks = span(id, "llm", "chat", at, parent=parent, input=history, **fields)
    attributes = {"tool_call_id": call_id}
    return asks + calls(id, [{}], "screenshot", at + 10, parent=parent, attributes=attributes)


def looks_after_a_pause(id, history, ids=("c1", "c2"), **fields):
    first = run(f"{id}1", looks(f"{id}1", 10, [TASK], ids[0]), status="waiting", conversationId=id)
    again = looks(f"{id}2", 2010, history, ids[1], **fields)
    return first + run(f"{id}2", again, at=2000, conversationId=id)


def looks_in_a_recovery(id, history, incident):
    steps = [
        event(f"recovery:{step}", at, incidentId=incident, runId=id)
        for step, at in (("attempt", 100), ("completed", 120))
    ]
    return run(id, looks(id, 10, [TASK], "c1"), steps, looks(id, 110, history, "c2"))


FAULTS = {
    "loops in threes": (
        "tool-loop",
        in_turn("abc", *[("a", 1), ("b", 2), ("c", 3)] * 3, ("a", 1)),
        '"a" was called 4 times',
    ),
    "loops in pairs": (
        "tool-loop",
        in_turn("ab", *[("command", "ls"), ("command", "pwd")] * 4),
        "called 4 times",
    ),
    "loops after good work": (
        "tool-loop",
        in_turn("then", *after_each_edit(3, ("lint", {})), *[("lint", {})] * 3),
        "called 4 times",
    ),
    "fails whatever is tried": (
        "tool-loop",
        in_turn("vain", *after_each_edit(6, FAILS)),
        "called 6 times",
    ),
    "goes back to a checkpoint": (
        "repeated-side-effect",
        looks_after_a_pause("back", [TASK]),
        "after a resume",
    ),
    "goes back, with no ids": (
        "repeated-side-effect",
        looks_after_a_pause("back-bare", [TASK], (None, None)),
        "after a resume",
    ),
    "starts over": (
        "repeated-side-effect",
        looks_in_a_recovery("over", [{"role": "system", "content": "Second try"}, TASK], "over"),
        "after a recovery",
    ),
    "job hung": (
        "schedule-stuck",
        [job("execute", 0, run=1, confirms=True), *(job("skip", n) for n in range(1, 52))],
        "51 skipped runs",
    ),
    "job hung until it was cancelled": (
        "schedule-interrupted",
        [
            job("execute", 0, run=1, confirms=True),
            *(job("skip", n) for n in (1, 2, 3)),
            job("interrupt", 4, run=1),
        ],
        "cut off after it had caused 3 skipped runs",
    ),
    "piled up": ("duplicate-schedules", pending(12), '12 schedules of "sweep"'),
    "piled up, then ran": (
        "duplicate-schedules",
        pending(10) + [job("execute", 99, f"j{n}") for n in range(10)],
        "10 schedules",
    ),
    "warned of": (
        "duplicate-schedules",
        [job("duplicate_warning", 0, count=11)],
        "warned of 11 duplicate",
    ),
    "job failed": (
        "schedule-failed",
        [job("execute", 0), job("retry", 1), job("error", 2, error="declined")],
        "after 2 attempts: declined",
    ),
    "job stopped": (
        "schedule-overdue",
        BEATS + activity(90_000, 260_000),
        "every 20 s, but has not run for 3 min",
    ),
    "job never ran": (
        "schedule-overdue",
        [job("create", 0, intervalMs=5000), *activity(0, 2 * MINUTE)],
        "should run every 5 s",
    ),
    "gave up": (
        "recovery-failed",
        recovery(3, "exhausted", reason="timeout"),
        "gave up after 3 attempts: timeout",
    ),
    "circles": (
        "recovery-loop",
        recovery(15, maxAttempts=6),
        "15 attempts, although its limit is 6",
    ),
    "deep error": (
        "run-failed",
        run(
            "deep",
            span(
                "deep",
                "step",
                "outer",
                10,
                100,
                id="mid",
                status="error",
                error="step failed: card expired",
            ),
            span("deep", "tool", "pay", 20, parent="mid", status="error", error="card expired"),
            status="error",
            error="agent failed: step failed: card expired",
        ),
        'failed in tool "pay": card expired',
    ),
    "cut off": (
        "interrupted-run",
        run("cut", span("cut", "tool", "pay", 10, status="interrupted"), status="interrupted"),
        'cut off in tool "pay"',
    ),
    "cut off while it waits to retry": (
        "interrupted-run",
        span(
            "waits",
            "llm",
            "m",
            id="waits",
            parent=None,
            status="interrupted",
            attributes={"failed_attempt": "HTTP 429"},
        ),
        "An attempt had failed: HTTP 429",
    ),
    "hung": (
        "stuck-run",
        run("hung", span("hung", "llm", "chat", 10, None), took=None) + activity(0, 6 * MINUTE),
        'in llm "chat"',
    ),
    "stands at a line": (
        "stuck-run",
        stands("stands", MINUTE),
        'at least 1 min in tool "pay". It waits at /shop/tools.py:7 in pay: lock.acquire()',
    ),
    "holds its loop": (
        "blocked-loop",
        run(
            "held", [event("loop:blocked", 800, id="b", durationMs=700, source=LINE, spanId="held")]
        ),
        "held the event loop for 700 ms. It is at /shop/tools.py:7 in pay",
    ),
    "hung turn": (
        "stuck-run",
        [event("chat:turn:start", requestId="t"), *activity(0, 5 * MINUTE)],
        "silent for",
    ),
    "loops": (
        "tool-loop",
        run("loop", calls("loop", [{"a": 1, "b": 2}, {"b": 2, "a": 1}] * 2)),
        "called 4 times",
    ),
    "loops on one answer": (
        "tool-loop",
        run(
            "same",
            calls("same", [{}], output="first"),
            calls("same", [{}] * 10, at=30, output="done"),
        ),
        "called 10 times with the same arguments and the same result",
    ),
    "swallows errors": (
        "tool-failing",
        run(
            "eats",
            calls("eats", range(3), status="error", error="down"),
            calls("eats", [3], at=90, name="search"),
        ),
        "failed in 3 of 4 calls",
    ),
    "recurring copies": (
        "duplicate-schedules",
        [
            job(step, 10 * n + k, f"j{n}", intervalMs=10**6)
            for n in range(12)
            for k, step in enumerate(["create", "execute"])
        ],
        "12 schedules",
    ),
    "socket raised": (
        "abnormal-close",
        [event("disconnect", connectionId="c", failed=True)],
        "in an exception",
    ),
    "again on resume": (
        "repeated-side-effect",
        resumed("resume", "waiting", "yes"),
        "after a resume",
    ),
    "again with no conversation": (
        "repeated-side-effect",
        run_again("bare", "waiting"),
        "after a resume",
    ),
    "again in recovery": ("repeated-side-effect", recovering("rec", 200), "after a recovery"),
    "again in retry": ("repeated-side-effect", tried_twice("retry", "error"), "after a retry"),
    "grows": (
        "context-growth",
        run("grow", model_calls("grow", [2000, 9000, 30_000, 90_000])),
        "from 2,000 to 90,000 tokens",
    ),
    "too long": (
        "truncated-output",
        run(
            "long",
            span("long", "llm", "chat", outputTokens=256, attributes={"finish_reason": "length"}),
        ),
        "after 256 tokens",
    ),
    "no mcp": ("mcp-connect-failed", [mcp(0, "failed")], "http://tools.test/mcp failed"),
    "dropped link": ("abnormal-close", sockets(1, 0, 9000, 1006), "code 1006 after 9 s"),
    "flaps": ("reconnect-storm", sockets(10, 3000, 100), "10 sockets opened within 27 s"),
    "invents": (
        "unsupported-citation",
        cites("cite", ["a", "z"], [{"id": "a"}]),
        'cites "z", which',
    ),
    "out of order": (
        "protocol-violation",
        [event("protocol:violation", message="Ended twice")],
        "Ended twice",
    ),
}

NEAR_MISSES = {
    "lints after each edit": in_turn("lint", *after_each_edit(12, ("lint", {}, {"output": "ok"}))),
    "builds after each edit": in_turn("build", *after_each_edit(4, FAILS)),
    "sleeps between polls": in_turn(
        "sleeps", *(one for n in range(6) for one in (("poll", 7, {"output": n}), ("sleep", 5)))
    ),
    "looks anew after a pause": looks_after_a_pause("anew", SEEN),
    "looks anew, with no ids": looks_after_a_pause("anew-bare", SEEN, (None, None)),
    "looks anew, in a stored conversation": looks_after_a_pause(
        "stored", [{"role": "user", "content": "Yes"}], request={"previous_response_id": "r1"}
    ),
    "looks anew after a retried call": looks_in_a_recovery("sdk", [TASK], "retry-call"),
    "looks anew in a recovery": looks_in_a_recovery("own", SEEN, "own"),
    "looks anew after a failed step": run(
        "step",
        span("step", "step", "turn", 5, 50, id="step-a", status="error"),
        looks("step", 10, [TASK], "c1", "step-a"),
        span("step", "step", "turn", 100, 50, id="step-b"),
        looks("step", 110, SEEN, "c2", "step-b"),
    ),
    "unanswered": run("unanswered", status="unanswered"),
    "nine pending": pending(9),
    "twelve in turn": [
        job(step, 10 * n + k, f"j{n}")
        for n in range(12)
        for k, step in enumerate(["create", "execute"])
    ],
    "twelve callbacks": [job("create", n, f"j{n}", f"callback{n}") for n in range(12)],
    "one id twelve times": [job("create", n) for n in range(12)],
    "job recovered": [job("execute", 0), job("error", 1, error="x"), job("execute", 2)],
    "job cancelled": [*BEATS, job("cancel", 81_000), *activity(90_000, 260_000)],
    "job replaced": [*BEATS, job("create", 85_000, "new"), *activity(90_000, 260_000)],
    "job a little late": BEATS + activity(90_000, 140_000),
    "instance asleep": BEATS,
    "instance just woke": BEATS + activity(260_000, 270_000),
    "uneven cron": [job("execute", at) for at in (0, 1000, 2000, 100_000)]
    + activity(100_000, 260_000),
    "recovered": recovery(3, "completed"),
    "nine attempts": recovery(9),
    "handled error": run("handled", span("handled", "tool", "pay", status="error", error="x")),
    "cancelled": run("cancelled", status="cancelled"),
    "ended late": run("late", activity(0, 6 * MINUTE), took=6 * MINUTE),
    "four minutes": run("four", at=2 * MINUTE + 1, took=None),
    "streaming": [
        *run("stream", took=None),
        event("span:delta", 6 * MINUTE, spanId="stream", runId="stream", text="a"),
    ],
    "asks a person": run("ask", span("ask", "tool", "refund", status="waiting"), took=None),
    "sleeping task": [
        event("task:attempt:started", runId="nap"),
        event("task:waiting", 1, runId="nap", reason="sleep"),
    ],
    "stands for a moment": stands("moment", MINUTE - 1),
    "waits for a person": stands("asks", 2 * MINUTE, waitingFor="person"),
    "in a debugger": stands("paused", 2 * MINUTE, waitingFor="debugger"),
    "stands while its run goes on": stands("beside", MINUTE, *calls("beside", [1], at=MINUTE)),
    "root not exported": span("otlp", "llm", "chat"),
    "three calls": run("three", calls("three", [{"q": 1}] * 3)),
    "polling": run("poll", *(calls("poll", [{}], at=20 * n, output=n // 4) for n in range(5))),
    "fails on half": run(
        "half", calls("half", range(3), status="error"), calls("half", range(3, 6), at=90)
    ),
    "paging": run("pages", calls("pages", [{"page": n} for n in range(6)])),
    "unknown arguments": run(
        "unknown",
        calls("unknown", [None] * 4),
        calls("unknown", ["__REDACTED__"] * 4),
        calls("unknown", [{"file": "<9 bytes>"}] * 4),
    ),
    "reported twice": run(
        "twice",
        *(
            span("twice", "tool", "t", 20 * n, id=f"o{n}", input=1)
            + span("twice", "tool", "t", 20 * n, parent=f"o{n}", input=1)
            for n in range(2)
        ),
    ),
    "asked again": resumed("twice-asked", "ok"),
    "the same task twice": run_again("same-task", "ok"),
    "another task": run_again("other-task", "waiting", "Look it up"),
    "idempotent": resumed("safe", "waiting", attributes={"idempotent": True}),
    "after recovery": recovering("after", 400),
    "two good steps": tried_twice("good", "ok"),
    "small growth": run("small", model_calls("small", [72, 200, 400, 648])),
    "large and level": run("level", model_calls("level", [80_000, 81_000, 82_000, 83_000])),
    "compacted": run("compact", model_calls("compact", [2000, 30_000, 90_000, 40_000])),
    "stopped": run(
        "stop", span("stop", "llm", "chat", attributes={"finish_reason": "stop", "by": "length"})
    ),
    "mcp works": [mcp(0, "connected")],
    "own close code": sockets(1, 0, 100, 4001),
    "slow reconnects": sockets(12, 4000, 100),
    "many users": sockets(12, 100, 6000),
    "cites its evidence": cites("fair", ["a", 7], [{"id": "a"}, {"id": 7}]),
    "evidence not recorded": cites("hidden", ["a"], None),
    "evidence without ids": cites("plain", ["a"], ["some text"]),
    "evidence may follow": cites("early", ["z"], [], at=0, status="cancelled"),
    **{f"one each {n}": pending(1) for n in range(12)},
}


@pytest.fixture(scope="module")
def found(engine):
    stories = {name: story for name, (_, story, _) in FAULTS.items()} | NEAR_MISSES
    data = Loaded(engine, [one for name, story in stories.items() for one in of(name, story)])
    owners = dict(data.rows("select seq, instance from events"))
    rows = data.rows("select instance, rule, summary, evidence from findings")
    data.index.close()
    return lambda name: [
        (rule, summary, {owners[seq] for seq in evidence})
        for instance, rule, summary, evidence in rows
        if instance == f"Shop/{name}"
    ]


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gives_its_finding_and_no_other(found, name):
    expected_rule, _, words = FAULTS[name]
    [(rule, summary, evidence_from)] = found(name)
    assert (rule, evidence_from) == (expected_rule, {f"Shop/{name}"})
    assert words in summary


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_gives_none(found, name):
    assert found(name) == []


def test_repeats_are_grouped_with_their_waste_and_the_worst_come_first(load):
    def failed(id, at, error, **usage):
        return run(id, span(id, "llm", "chat", at, **usage), at=at, status="error", error=error)

    data = load([
        *sockets(1, 0, 10, 1006),
        *failed("a", 0, "Order 10421 is gone", inputTokens=10, outputTokens=5, costUsd=0.25),
        *failed("b", 2000, "Order 10422 is gone", inputTokens=20, costUsd=0.5),
        *failed("c", 4000, "Status 429"),
        mcp(0, "failed"),
        mcp(1, "connected"),
        event("devtools:dropped", count=3, reasons={"queue full": 3}),
        event("devtools:dropped", count=4, reasons={"too large": 4}),
        event("devtools:refused", count=0),
    ])  # fmt: skip
    columns = "rule, severity, run_id, run_ids, occurrences, wasted_ms, wasted_tokens, wasted_usd"
    assert data.rows(f"select {columns} from findings") == [
        ["run-failed", "error", "b", ["a", "b"], 2, 2000, 35, 0.75],
        ["run-failed", "error", "c", ["c"], 1, 1000, None, None],
        ["abnormal-close", "warning", None, [], 1, None, None, None],
        ["events-lost", "warning", None, [], 1, None, None, None],
        ["mcp-connect-failed", "warning", None, [], 1, None, None, None],
    ]
    assert data.column("select summary from findings where rule = 'events-lost'") == [
        "Clients dropped 7 events (queue full, too large)."
    ]


def test_a_run_that_stands_is_a_note_and_after_five_minutes_a_warning(load):
    data = load([*of("a", stands("a", 5 * MINUTE - 1)), *of("b", stands("b", 5 * MINUTE))])
    assert data.rows("select run_id, severity from findings") == [["b", "warning"], ["a", "info"]]


def test_a_stuck_run_clears_when_its_end_comes_and_stays_in_the_past(load):
    story = run("slow", activity(0, 5 * MINUTE), took=6 * MINUTE)
    data = load(story)
    assert data.column("select rule from findings") == []
    assert data.column("select rule from findings", at=len(story) - 1) == ["stuck-run"]
    assert data.column("select rule from findings", at=len(story) - 2) == []


def test_a_live_session_with_a_model_is_not_stuck(load):
    def session(name, url):
        [start] = span(name, "llm", name, 10, None)
        start["payload"]["attributes"] = {"api": "unread", "url": url}
        return run(name, [start], took=None)

    story = session("voice", "wss://api.openai.com/v1/realtime")
    story += session("image", "https://api.openai.com/v1/images/generations")
    data = load(story + activity(0, 6 * MINUTE))
    [summary] = data.column("select summary from findings")
    assert 'in llm "image"' in summary


def test_another_clock_sticks_no_run_and_a_new_question_is_no_retry(load):
    tomorrow = of("skewed", activity(1440 * MINUTE, 1441 * MINUTE))
    retried = of("retried", resumed("same", "error"))
    moved_on = of("moved on", resumed("other", "error", "And what about the tent?"))
    data = load([*run("open", took=None), *retried, *moved_on, *tomorrow])
    assert data.rows("select rule, instance from findings where rule <> 'run-failed'") == [
        ["repeated-side-effect", "Shop/retried"]
    ]


def test_starts_of_a_script_are_no_pile_even_if_none_said_goodbye(load):
    starts = [
        {"channel": "c", "event": job("create", n, f"j{n}", intervalMs=1000), "sender": f"p{n}"}
        for n in range(12)
    ]
    assert load(starts).rows("from findings") == []


def test_every_rule_is_tested():
    tested = {rule for rule, _, _ in FAULTS.values()} | {"events-lost"}
    tested |= {"cache-miss", "context-overflow"}  # in tests/collector/analysis/context
    assert tested == {rule.name for rule in built_in_rules()}
