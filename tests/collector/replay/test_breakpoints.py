"""`--break`, driven as the page drives it. tests/ui/test_paused.py has the page itself."""

import json
import os
import re
import signal
import time

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.collector.replay.pausing import KEY, Provider, Session
from tests.support import cli, wait_for

COST = (1000 * 0.15 + 100 * 0.6) / 1e6  # of each reply


@pytest.fixture
def session(own_collector, tmp_path):
    session = Session(own_collector, Provider(), tmp_path)
    session.since = own_collector.get("/api/status")["lastSeq"]
    yield session
    session.close()


def rows(session, columns, table, where="true"):
    sql = f"select {columns} from {table} where first_seq > {session.since} and {where}"
    return session.collector.rows(f"{sql} order by first_seq")


def record(session, source, status=0):
    session.write(source)
    session.start("run")
    session.finish(status)
    session.provider.take()
    calls = rows(session, "span_id", "spans", "kind = 'llm'")
    session.since = session.collector.get("/api/status")["lastSeq"]
    return [one for [one] in calls]


def test_a_replay_is_changed_at_one_step_and_only_that_conversation_goes_live(session):
    calls = record(
        session,
        """
        for prompt in ("Refund 7", "Refund mine", "Refund 9"):
            try:
                loop(prompt, by_urllib)
            except ValueError:
                print("failed")
        """,
    )
    session.start("replay", "--break", calls[4])
    pause = session.next_pause()
    assert session.provider.take() == []
    assert (pause.about["number"], pause.about["reason"]) == (5, "named")
    wait_for(lambda: rows(session, "status", "runs")[1:] == [["waiting"]])
    assert rows(session, "kind, waiting_for", "spans", "status = 'waiting'") == [
        ["llm", "breakpoint"]
    ]

    recorded, *tries = pause.tried(draft := pause.reworded("Refund mine", "Refund 8"), times=3)
    assert session.provider.take() == [("Refund 8", 4)] * 3
    assert session.provider.headers[-1]["Authorization"] == f"Bearer {KEY}"
    asked = [one["output"]["tool_calls"][0]["function"]["arguments"] for one in (recorded, *tries)]
    assert [json.loads(one)["order"] for one in asked] == ["mine", "8", "8", "8"]
    assert [(one["inputTokens"], one["costUsd"]) for one in (recorded, *tries)] == [
        (1000, pytest.approx(COST))
    ] * 4
    diff = "@@ messages[1].content @@\n-Refund mine\n+Refund 8"
    assert pause.state["diff"] == diff

    pause.do("continue", "2", draft=draft)
    assert session.finish() == [
        "Done: paid 10 for 7",
        "paid 10 for 8",
        "Done: paid 10 for 8",
        "Done: paid 10 for 9",
    ]
    assert session.provider.take() == [("Refund 8", 6)]  # the edit stays
    assert "Sent to the provider from breakpoints: 4 requests." in session.said
    # The first call of the three was replayed, and the provider has served four.
    assert rows(session, "status, input_tokens, cost_usd, unreported", "runs")[1] == [
        "ok",
        5000,
        pytest.approx(4 * COST),
        0,
    ]
    marks = "name, attributes ->> 'edit'"
    assert rows(session, marks, "spans", "kind = 'try'") == [
        [f"try {number}", diff] for number in (1, 2, 3, 1)
    ]
    given = rows(session, "attributes ->> 'given'", "spans", "kind = 'llm' and not replayed")
    assert given == [["try 2"], ["try 1"]]
    compared = cli("diff", "last~1", "last", "--format", "json", cwd=session.folder).stdout
    assert [
        one["edit"] for run in json.loads(compared)["runs"] for one in run["steps"] if "edit" in one
    ] == [diff] * 4
    changed = [one["after"] for one in json.loads(compared)["runs"] if one["answer_changed"]]
    assert [(one["answer"], one["edited"]) for one in changed] == [("Done: paid 10 for 8", True)]


TRANSPORTS = """
import aiohttp, httpx, requests

def by_httpx(body):
    return httpx.post(URL, json=body, headers=HEADERS, timeout=2, verify=False).json()

def by_requests(body):
    return requests.post(URL, json=body, headers=HEADERS, timeout=2).json()

async def by_async_httpx(body):
    async with httpx.AsyncClient(timeout=2, verify=False) as client:
        return (await client.post(URL, json=body, headers=HEADERS)).json()

async def by_aiohttp(body):
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=2)) as client:
        async with client.post(URL, json=body, headers=HEADERS) as reply:
            return await reply.json()

async def main():
    await asyncio.gather(
        asyncio.to_thread(loop, "Refund 1", by_httpx),
        asyncio.to_thread(loop, "Refund 2", by_requests),
        loop_async("Refund 3", by_async_httpx),
        loop_async("Refund 4", by_aiohttp),
    )

asyncio.run(main())
"""


def test_each_http_library_waits_past_its_timeout_while_the_others_go_on(session):
    session.write(TRANSPORTS)
    session.start("run", *(word for number in "1234" for word in ("--break", number)))
    pauses = [session.next_pause() for _ in range(4)]  # two of them share one event loop
    time.sleep(2.2)  # the timeouts are 2 s
    for pause in pauses:
        pause.tried(draft := pause.reworded("Refund ", "Refund 1"))
        pause.do("continue", "1", draft=draft, keep=False)
    done = sorted(one for one in session.finish() if one.startswith("Done"))
    assert done == [f"Done: paid 10 for {number}" for number in "1234"]
    expected = [(f"Refund 1{n}", 2) for n in "1234"]
    expected += [(f"Refund {n}", size) for n in "1234" for size in (4, 6)]
    assert sorted(session.provider.take()) == sorted(expected)
    assert {one["Authorization"] for one in session.provider.headers} == {f"Bearer {KEY}"}
    assert rows(session, "status, input_tokens", "runs") == [["ok", 3000]] * 4


def test_steps_go_through_tools_that_are_edited_or_answered_by_hand(session):
    session.write('loop("Refund 7", by_urllib)')
    session.start("run", "--break", "1", "--break", "never")
    pause = session.next_pause()
    assert "`stream` must stay" in pause.do("try", draft='{"stream": true}', status=400)["error"]
    assert "not valid JSON" in pause.do("edit", draft="{", status=400)["error"]
    assert "has not come" in pause.do("continue", "1", status=400)["error"]
    assert pause.do("try", url="http://127.0.0.1:1", status=400)
    for headers in ({}, {"Origin": "http://localhost:3000"}):
        for ending in ("", "/read"):
            answer = session.collector.request("POST", pause.path + ending, {"do": "try"}, headers)
            assert answer[0] == 403
    pause.do("step", "typed", calls=[{"name": "lookup", "arguments": '{"order": "8"}'}])

    pause = session.next_pause()
    assert (pause.about["name"], pause.about["original"]) == ("lookup", '{"order": "8"}')
    pause.do("step", "result", text='"made up"')
    pause = session.next_pause()
    assert json.loads(pause.about["original"])["messages"][-1]["content"] == "made up"
    pause.do("step", "send")
    pause = session.next_pause()
    pause.do("continue", "run", draft='{"order": "7", "amount": 3}')

    assert session.finish() == ["paid 3 for 7", "Done: paid 3 for 7"]
    assert session.provider.take() == [("Refund 7", 4), ("Refund 7", 6)]
    assert "The program never came to the tool never." in session.said
    columns = "kind, attributes ->> 'given', attributes ->> 'edit', replayed"
    assert rows(session, columns, "spans", "kind <> 'agent'") == [
        ["llm", "typed", None, False],
        ["tool", "result", None, False],
        ["llm", None, None, False],
        ["tool", "run", "@@ amount @@\n+3", False],
        ["llm", None, None, False],
    ]
    assert rows(session, "input_tokens, unreported", "runs") == [[2000, 0]]

    session.start("replay")
    session.finish()
    assert rows(session, "edited", "runs") == [[True], [True]]
    given = rows(session, "attributes ->> 'given'", "spans", "replayed")
    assert given == [["typed"], ["result"], [None], ["run"], [None]]


def test_a_plain_tool_of_an_async_loop_waits_without_blocking_it(session):
    session.write("""
        import httpx

        async def ask(body):
            async with httpx.AsyncClient(verify=False) as client:
                return (await client.post(URL, json=body, headers=HEADERS)).json()

        async def lookup(order):
            return "found"

        async def main():
            await asyncio.gather(loop_async("Refund 1", ask), loop_async("Refund 2", ask))

        asyncio.run(main())
    """)
    session.start("run", "--break", "lookup", "--break", "refund")
    for pause in [session.next_pause(), session.next_pause()]:
        pause.do("continue", "run")
    first, second = session.next_pause(), session.next_pause()
    assert [(one.about["name"], one.about["blocksLoop"]) for one in (first, second)] == [
        ("refund", False)
    ] * 2
    wait_for(lambda: rows(session, "status", "runs") == [["waiting"]] * 2)
    second.do("continue", "run", draft='{"order": "5"}')
    wait_for(lambda: sorted(rows(session, "status", "runs")) == [["ok"], ["waiting"]])
    first.do("continue", "result", text='"refused"')
    assert session.finish() == ["paid 10 for 5", "Done: paid 10 for 5", "Done: refused"]


def test_error_pauses_at_a_refused_call_and_at_a_tool_that_raises(session):
    session.write('loop("Refund bad", by_urllib)')
    session.start("run", "--break", "error")
    pause = session.next_pause()
    [own] = pause.state["replies"]
    assert (pause.about["reason"], own["error"]) == ("error", "HTTP 400: No: [redacted]")
    pause.do("continue", "send")
    pause = session.next_pause()  # it has failed again
    pause.do("continue", "send", draft=pause.reworded("bad", "mine"))
    pause = session.next_pause()
    assert pause.state["replies"][0]["error"].startswith("ValueError: invalid literal")
    pause.do("continue", "run", draft='{"order": "4"}')
    assert session.finish() == ["lookup mine", "paid 10 for 4", "Done: paid 10 for 4"]
    assert session.provider.take() == [("Refund bad", 2)] * 2 + [
        ("Refund mine", n) for n in (2, 4, 6)
    ]
    assert (
        rows(session, "kind, name, error", "spans", "status = 'error'")
        == [["try", "own request", "HTTP 400: No: [redacted]"]] * 2
    )
    [[first]] = rows(session, "attributes ->> 'first_error'", "spans", "name = 'refund'")
    assert first.startswith("ValueError")


@pytest.mark.slow
def test_a_replay_pauses_before_its_recorded_failure_and_costs_nothing_unchanged(session):
    record(session, 'loop("Refund mine", by_urllib)', status=1)
    session.start("replay", "--break", "error")
    pause = session.next_pause()
    assert (pause.about["name"], pause.state["replies"][0]["status"]) == ("refund", "error")
    pause.do("continue", "recorded")
    assert (session.finish(1), session.provider.take()) == ([], [])

    session.start("replay", "--break", "refund")
    session.next_pause().do("continue", "result", text='"paid by hand"')
    assert session.finish() == ["Done: paid by hand"]
    assert session.provider.take() == [("Refund mine", 6)]


def test_a_program_that_is_killed_in_a_pause_is_interrupted(session):
    session.write('print(os.getpid(), flush=True); loop("Refund 7", by_urllib)')
    pid = int(session.start("run", "--break", "2").stdout.readline())
    session.next_pause()
    wait_for(lambda: rows(session, "status", "runs") == [["waiting"]])
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: rows(session, "status", "runs") == [["interrupted"]])
    assert session.collector.get("/api/status")["pauses"] == []


@pytest.mark.slow
def test_a_changed_call_that_is_answered_by_hand_is_no_drift(session):
    session.write('loop("Refund 7", by_urllib)')
    session.start("run")
    session.finish()
    session.write('refund = lambda order, amount=10: "twice"; loop("Refund 7", by_urllib)')
    for give, drifts in (("recorded", True), ("typed", False)):
        session.start("replay", "--break", "3", "--live-tools", "all")
        session.next_pause().do("continue", give, text="Done")
        session.finish()
        assert ("Drift" in session.said) == drifts, session.said


def test_a_call_that_a_stopped_replay_had_paused_at_does_not_count_as_replayed(session):
    session.write('loop("Refund 7", by_urllib)')
    session.start("run")
    session.finish()
    replay = session.start("replay", "--break", "3")
    session.next_pause()
    replay.terminate()
    session.finish(-signal.SIGTERM)
    assert "2 of 3 recorded calls replayed.\nPaused, and never answered: call 3." in session.said


@pytest.mark.slow
def test_without_its_collector_a_live_run_goes_on_and_a_replay_stops(start_collector, session):
    record(session, 'loop("Refund 7", by_urllib)')
    for words, status, printed, sent in (
        (("replay", "last"), 1, [], []),
        (("run",), 0, ["lookup 7", "paid 10 for 7", "Done: paid 10 for 7"], [2, 4, 6]),
    ):
        session.collector = start_collector()
        session.start(*words, "--break", "1", "--break", "refund")
        pause = session.next_pause()
        pause.do("edit", draft=pause.reworded("7", "8"))
        session.collector.kill()
        assert session.finish(status) == printed
        assert session.provider.take() == [("Refund 7", size) for size in sent]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--break", "0123456789abcdef"), "a new run has new span ids"),
        (("--break", "1", "--tap"), "--break needs the hook"),
    ],
)
def test_a_breakpoint_that_cannot_work_is_refused(words, message):
    done = cli("run", "--port", "0", *words, "--", "true")
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


@pytest.mark.slow
def test_a_tool_that_no_hook_can_hold_pauses_at_the_calls_around_it(session):
    source = """
        def use(call):  # it stands in the loop, and is no function
            print(call["function"]["name"], flush=True)
            return "done"

        del lookup, refund
        loop("Refund 7", by_urllib)
        loop("Refund 8", by_urllib)
    """
    session.write(source)
    session.start("run", "--break", "refund")
    pause = session.next_pause()
    assert [pause.about[one] for one in ("reason", "tool", "number")] == ["unseen", "refund", 3]
    pause.do("continue", "send")
    pause = session.next_pause()  # now it is known, so the reply that asks for it is held
    assert [pause.about[one] for one in ("reason", "number")] == ["asks", 5]
    pause.do("continue", "typed", text="No refund.")
    assert session.finish() == ["lookup", "refund", "Done: done", "lookup", "No refund."]
    assert rows(session, "input_tokens, edited", "runs") == [[3000, False], [2000, True]]

    session.start("replay", "--break", "refund", "--live-tools", "all")
    pause = session.next_pause()
    assert [pause.about[one] for one in ("reason", "number")] == ["asks", 2]
    pause.do("finish", "recorded")
    assert session.finish()[-1] == "No refund."


def test_a_command_is_edited_or_answered_in_its_place(session):
    session.write("""
        import subprocess

        def use(call):
            command = json.loads(call["function"]["arguments"])["order"]
            return subprocess.run(command, shell=True, capture_output=True, text=True).stdout

        del lookup, refund
        loop("Run true>asked.txt", by_urllib)
    """)
    session.start("run", "--break", "lookup")
    session.next_pause().do("step", "run", draft='{"order": "true>edited.txt"}')
    session.next_pause().do("step", "send")
    session.next_pause().do("continue", "result", text='"made up"')
    assert session.finish() == ["Done: made up"]
    assert [one.name for one in session.folder.glob("*.txt")] == ["edited.txt"]


SIGNED = """
import anthropic, botocore.session

keys = {"aws_access_key": "AKIAMADEUP", "aws_secret_key": "made-up", "aws_region": "us-east-1"}
base = os.environ["OPENAI_BASE_URL"]
client = botocore.session.get_session().create_client(
    "bedrock-runtime", "us-east-1", endpoint_url=base, aws_access_key_id="AKIAMADEUP",
    aws_secret_access_key="made-up",
)
client.converse(modelId="amazon.nova", messages=[{"role": "user", "content": [{"text": "One"}]}])
anthropic.AnthropicBedrock(base_url=base, **keys).messages.create(
    model="claude", max_tokens=9, messages=[{"role": "user", "content": "One"}]
)
"""


@pytest.mark.slow
def test_an_edited_request_to_amazon_is_signed_again(session):
    session.write(SIGNED)
    session.start("run", "--break", "1", "--break", "2")
    for _ in range(2):
        pause = session.next_pause()
        pause.do("continue", "send", draft=pause.reworded("One", "Another"))
    session.finish()
    assert len(session.provider.raw) == 2
    for (path, body), headers in zip(session.provider.raw, session.provider.headers, strict=True):
        names = re.search("SignedHeaders=([^,]+)", headers["Authorization"])[1].split(";")
        url = f"http://{headers['Host']}{path}"
        request = AWSRequest("POST", url, {name: headers[name] for name in names}, body)
        request.context["timestamp"] = headers["X-Amz-Date"]
        signer = SigV4Auth(Credentials("AKIAMADEUP", "made-up"), "bedrock", "us-east-1")
        text = signer.string_to_sign(request, signer.canonical_request(request))
        assert b"Another" in body
        assert headers["Authorization"].endswith(signer.signature(text, request))
