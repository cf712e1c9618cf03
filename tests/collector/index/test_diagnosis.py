"""The rules run on what changed, and find what they would in one run on everything."""

import json
import os
import random
from itertools import pairwise

import pytest

from agents_devtools_collector.index import judging
from agents_devtools_collector.index.diagnosis import Diagnosis
from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.queries import run_query
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.rulebook import Rule, built_in_rules
from tests.collector.analysis.context.providers import SYSTEM
from tests.collector.sql.test_rules import FAULTS, NEAR_MISSES, REFUND, mcp
from tests.collector.stories import MINUTE, activity, calls, job, of, run, sockets, span
from tests.support import CAPTURES, T0, event, strict_json

VIEWS = ["findings", "_findings_by_run"]
SEEDS = range(int(os.environ.get("SEARCH_EXAMPLES", 1)))  # each takes many seconds


class Live:
    """An index that is fed in steps."""

    def __init__(self, engine):
        self.index = Index(engine)
        self.lines = {}

    def add(self, entries, replaces=()):
        """Each is an event, or an entry with one. Returns the range of their seqs."""
        first = self.index.last_seq + 1 + bool(replaces)
        new = {
            seq: {"v": 1, "seq": seq, "channel": "c"} | (one if "event" in one else {"event": one})
            for seq, one in enumerate(entries, first)
        }
        self.index.load(_joined(new.values()), replaces=replaces)
        gone = {seq for low, high in replaces for seq in range(low, high + 1)}
        self.lines = {seq: line for seq, line in self.lines.items() if seq not in gone} | new
        return first, self.index.last_seq

    def rows(self, sql):
        return [strict_json(row) for row in run_query(self.index, sql).rows]

    def check(self):
        """Compare with a rebuild, and return the rule and instance of each finding."""
        rebuilt = Index(self.index.engine)
        rebuilt.load(_joined(self.lines.values()))
        found, expected = (
            _found(self.index._diagnosis, self.index),
            _found(rebuilt._diagnosis, rebuilt),
        )
        rebuilt.close()
        assert found == expected
        return {(one["rule"], one["instance"]) for one in found.get("findings", ())}

    def restart(self):
        """Go on from what was saved. Returns the list of the tables that the rules then ask for."""
        index, asked = self.index, []

        def snapshot(tables, seq):
            asked.extend(tables)
            return index._snapshot(tables, None, seq)

        saved = index._diagnosis.saved()
        index._diagnosis.close()
        index._diagnosis = Diagnosis(index.engine, snapshot)
        index._diagnosis.restore(saved)
        return asked


def _joined(lines):
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines).encode()


def _found(diagnosis, index):
    texts = diagnosis.findings(VIEWS, lambda: index.last_seq)
    return {view: list(map(json.loads, text.split("\n"))) for view, text in texts.items()}


@pytest.fixture
def live(engine):
    fed = Live(engine)
    yield fed
    fed.index.close()


def by(sender, events):
    return [{"event": one, "sender": sender} for one in events]


def refunds(id, at, **fields):
    return run(id, calls(id, REFUND, at=at + 10), at=at, input="Refund it", **fields)


def large_call(id, tokens):
    return run(id, span(id, "llm", "chat", model="gpt-4o", inputTokens=tokens, outputTokens=1))


def joins(id, conversation):
    return [event("span:update", spanId=id, runId=id, conversationId=conversation)]


def clocked(minute):
    """A call whose system prompt begins with the time."""
    system = {"role": "system", "content": f"The time is 10:0{minute}:00.\n{SYSTEM}"}
    usage = {"model": "gpt-4o", "inputTokens": 6000, "cachedTokens": 0}
    id, asked = f"clock{minute}", [system, {"role": "user", "content": "Go."}]
    return run(
        id, span(id, "llm", "chat", minute * MINUTE, input=asked, **usage), at=minute * MINUTE
    )


TURN = {"fiberId": "turn", "fiberName": "__cf_internal_chat_turn:q"}
TRY = {"incidentId": "nowhere"}

# Each has a rule, two steps, and whether the rule fires after each. In most, the second step has no
# event of the run or job that the finding is about.
FROM_AFAR = {
    "process lost": (
        "interrupted-run",
        by("p1", run("orphan", took=None)),
        [event("devtools:client:lost", 5, sender="p1")],
        (False, True),
    ),
    "process back": (
        "interrupted-run",
        [*by("p2", run("revived", took=None)), event("devtools:client:lost", 5, sender="p2")],
        [event("devtools:client:back", 6, sender="p2")],
        (True, False),
    ),
    "time passes": ("stuck-run", run("waits", took=None), activity(0, 6 * MINUTE), (False, True)),
    "job is late": (
        "schedule-overdue",
        [job("create", 0, intervalMs=5000)],
        activity(0, 2 * MINUTE),
        (False, True),
    ),
    "span moves in": (
        "tool-loop",
        run("home", calls("home", [1] * 3)) + calls("away", [1], at=90, id="m"),
        [event("span:update", spanId="m", runId="away", movedTo="home")],
        (False, True),
    ),
    "larger window": (
        "context-overflow",
        large_call("full", 120_000),
        large_call("larger", 150_000),
        (True, False),
    ),
    "other runs work": (
        "tool-failing",
        run("fails", calls("fails", range(3), status="error")),
        run("works", calls("works", range(3))),
        (True, False),
    ),
    "earlier run comes late": (
        "repeated-side-effect",
        refunds("second", 2000, conversationId="late"),
        refunds("first", 0, conversationId="late", status="waiting"),
        (False, True),
    ),
    "earlier run leaves": (
        "repeated-side-effect",
        refunds("leaves", 0, status="waiting") + refunds("stays", 2000),
        joins("leaves", "elsewhere"),
        (True, False),
    ),
    "run between leaves": (
        "repeated-side-effect",
        refunds("one", 0, status="waiting")
        + run("two", at=2000, input="Refund it")
        + refunds("three", 4000),
        joins("two", "apart"),
        (False, True),
    ),
    "turn fails": (
        "run-failed",
        [event("fiber:run:started", 0, **TURN), event("fiber:run:completed", 9, **TURN)],
        [event("message:error", 5, error="no")],
        (False, True),
    ),
    "agent destroyed": (
        "interrupted-run",
        [event("fiber:run:started", fiberId="doomed", fiberName="import")],
        [event("destroy", 5)],
        (False, True),
    ),
    "recovery of no run": (
        "recovery-failed",
        [event("recovery:attempt", 0, **TRY)],
        [event("recovery:failed", 1, **TRY)],
        (False, True),
    ),
    "blocked span comes late": (
        "blocked-loop",
        [event("loop:blocked", id="block", durationMs=700, spanId="slow")],
        run("slow"),
        (True, True),
    ),
    "cache breaks": ("cache-miss", clocked(0) + clocked(1), clocked(2), (False, True)),
}  # fmt: skip


def within(name, entries):
    """In an instance of their own, with a sender of their own unless they have one."""
    entries = (one if "event" in one else {"event": one, "sender": name} for one in entries)
    return [one | {"event": one["event"] | {"name": name}} for one in entries]


@pytest.mark.slow
@pytest.mark.parametrize("way", ["restored", "too many to copy"])
def test_a_run_is_judged_again_when_something_else_changes_it(live, monkeypatch, way):
    if way == "too many to copy":
        monkeypatch.setattr(judging, "_MOST_SPANS_COPIED", 0)
    for step in (0, 1):
        live.add([one for name, case in FROM_AFAR.items() for one in within(name, case[1 + step])])
        found = live.check()
        assert {name: (case[0], f"Shop/{name}") in found for name, case in FROM_AFAR.items()} == {
            name: case[3][step] for name, case in FROM_AFAR.items()
        }
        if way == "restored":
            live.restart()


def stories():
    told = {name: story for name, (_, story, _) in FAULTS.items()} | NEAR_MISSES
    told |= {name: [*case[1], *case[2]] for name, case in FROM_AFAR.items()}
    told["drops"] = [event("devtools:dropped", n, count=n) for n in (1, 2)]
    return [within(name, story) for name, story in told.items()]


def captures():
    for path in sorted((CAPTURES / "cloudflare").glob("*.ndjson")):
        lines = map(json.loads, path.read_text().splitlines())
        yield [{"event": one.get("event", one)} for one in lines if {"event", "type"} & set(one)]


def in_steps(told, steps, chance):
    """Every story is cut at its own places."""
    cuts = ([0, *sorted(chance.choices(range(len(one) + 1), k=steps - 1)), None] for one in told)
    parts = [[one[a:b] for a, b in pairwise(ends)] for one, ends in zip(told, cuts, strict=True)]
    return [[entry for part in step for entry in part] for step in zip(*parts, strict=True)]


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_the_stories_and_captures_in_steps_equal_a_rebuild(live, seed):
    fired = set()
    for step in in_steps([*stories(), *captures()], 8 if seed else 4, random.Random(seed)):
        live.add(step)
        fired |= {rule for rule, _ in live.check()}
    assert fired == {rule.name for rule in built_in_rules()}


def any_run(chance, id):
    """Of one instance, with so few prompts, tools and arguments that runs often meet."""
    pick, at = chance.choice, chance.randrange(400) * 1000
    steps = [
        span(
            id, "tool", pick(["pay", "search"]), at + 20 * n, input=pick([1, 1, 2]),
            **pick([{}, {"status": "error", "error": f"down in {id}"}]),
        )
        for n in range(pick([1, 2, 6]))
    ]  # fmt: skip
    usage = {"inputTokens": pick([10, 120_000]), "costUsd": chance.random()}
    steps.append(span(id, "llm", "chat", at + 200, model="gpt-4o", **usage))
    retries = ["attempt", pick(["completed", "failed"])] * pick([0, 0, 1])
    steps.append(
        [
            event(f"recovery:{s}", at + 15 + 300 * n, incidentId=id, runId=id)
            for n, s in enumerate(retries)
        ]
    )
    events = run(
        id, *steps, at=at, took=pick([900, 900, 900, None]), input=pick(["a", "b"]),
        status=pick(["ok", "error", "waiting", "interrupted"]),
    )  # fmt: skip
    events += joins(id, pick(["c1", "c2"])) * pick([0, 1])
    chance.shuffle(events)
    return by(pick(["p1", "p2"]), events)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_generated_runs_in_any_order_with_removals_and_restarts_equal_a_rebuild(live, seed):
    chance = random.Random(seed + 1)
    for step in range(10):
        # Only a few runs are touched at a time, so that one that is wrongly left out shows.
        if step % 2 == 0:
            told = [any_run(chance, f"r{step}-{n}") for n in range(3 if step else 20)]
            halves = in_steps(told, 2, chance)
        fate = event(f"devtools:client:{chance.choice(['lost', 'back'])}", sender="p1")
        gone = [(seq, seq + 2) for seq in chance.choices(list(live.lines), k=2)] if step > 2 else []
        live.add([*halves[step % 2], fate], [(a, min(b, live.index.last_seq)) for a, b in gone])
        assert live.check()
        if chance.random() < 0.3:
            live.restart()


@pytest.mark.slow
def test_findings_go_with_the_events_that_are_taken_out(live):
    live.add(run("stays", status="error", error="a"))
    faults = [*run("goes", status="error", error="b"), mcp(0, "failed"), *sockets(1, 0, 9, 1006)]
    seqs = live.add(of("gone", faults))
    assert len(live.check()) == len(run_query(live.index, "from findings", at=seqs[1]).rows) == 4
    live.add([], [seqs])
    assert live.check() == {("run-failed", "Shop/east")}
    assert len(run_query(live.index, "from findings", at=seqs[1]).rows) == 1


@pytest.fixture
def spied(monkeypatch):
    """Rules that tell when they ran for each run, and how many rows they could see."""
    select = """select run_id, run_id as group_key, [first_seq] as evidence,
        concat(getvariable('last_seq'), ' saw ', (select count(*) from _native_spans)) as summary
        from _native_runs"""
    headers = {"run": "@per run", "thread": "@per thread", "type": "@reads span:start ping"}
    spies = [
        Rule(name, name, "info", "", "", f"-- {line}\n{select}") for name, line in headers.items()
    ]
    for module in ("judging", "diagnosis"):
        path = f"agents_devtools_collector.index.{module}.built_in_rules"
        monkeypatch.setattr(path, lambda: [*built_in_rules(), *spies])


@pytest.mark.slow
@pytest.mark.parametrize("is_restored", [False, True])
def test_an_untouched_run_is_not_judged_again(spied, live, is_restored):
    def judged(rule):
        return dict(live.rows(f"select run_id, summary from findings where rule = '{rule}'"))

    live.add(run("a", conversationId="x", status="error") + run("b", conversationId="y"))
    assert judged("run") == {"a": "4 saw 2", "b": "4 saw 2"}
    if is_restored:
        live.restart()
    live.add(run("c", conversationId="y"))
    assert judged("run") == {"a": "4 saw 2", "b": "4 saw 2", "c": "6 saw 1"}
    assert judged("thread") == {"a": "4 saw 2", "b": "6 saw 2", "c": "6 saw 2"}
    live.add([event("rpc")])
    assert set(judged("type").values()) == {"6 saw 3"}


def test_restored_findings_need_no_table(live):
    live.add(run("r", status="error"))
    before = live.index._diagnosis.runs
    found = _found(live.index._diagnosis, live.index)
    assert live.index._diagnosis.runs > before
    live.restart()
    asked = live.restart()
    runs = live.index._diagnosis.runs
    assert _found(live.index._diagnosis, live.index) == found != {}
    assert (asked, live.index._diagnosis.runs) == ([], runs)


def test_a_broken_rule_is_tried_again_after_a_restart_and_ours_are_not(tmp_path):
    (tmp_path / "mine.sql").write_text("select error('not now') as summary, [1] as evidence")
    engine = Engine(Settings(rules=tmp_path))
    try:
        live = Live(engine)
        live.add(run("r", status="error"))
        assert live.rows("select rule from findings") == [["run-failed"], ["broken-rule"]]
        asked = live.restart()
        mended = "select 'now' as summary, [1] as evidence"
        engine.user_rules = [Rule("mine", "mine", "info", "", "", mended)]
        assert (live.rows("select rule from findings"), asked) == ([["run-failed"], ["mine"]], [])
    finally:
        engine.close()


@pytest.mark.parametrize(("start", "latest"), [(T0, "r29"), (946_684_800_000, "r0")])
def test_the_latest_occurrence_goes_by_time_and_without_times_by_seq(live, start, latest):
    for n in reversed(range(30)):
        live.add(run(f"r{n}", at=start - T0 + n * 2000, status="error", error="no"))
    [[run_id, last_at, evidence]] = live.rows("select run_id, last_at, evidence from findings")
    [[ts, seq]] = live.rows(f"select max(ts), max(seq) from events where run_id = '{latest}'")
    assert (run_id, last_at) == (latest, ts if start == T0 else None)
    assert seq in evidence
    assert len(evidence) == 20


@pytest.mark.parametrize(
    ("rule", "view"),
    [
        ("schedule-failed", "_schedules"),
        ("abnormal-close", "_sockets"),
        ("reconnect-storm", "_sockets"),
    ],
)
def test_a_rule_names_the_types_of_the_view_that_it_reads(rule, view):
    header = catalog.parse(rule, catalog.sql_file(f"rules/{rule}.sql"))
    assert header.event_types == catalog.views()[view].event_types
