"""Memory, cancel and retry, schedules and background tasks."""

import asyncio

import pytest

from agents_devtools_demo.scheduler import schedule
from agents_devtools_demo.tasks import TaskQueue
from agents_devtools_demo.turn import AgentError, Audience, Conversation

REPORT = "Why did sales fall in the east? Write a report"


def ended(events, kind):
    ends = [event["payload"] for event in events if event["type"] == "span:end"]
    return [(end["name"], end["status"]) for end in ends if end["kind"] == kind]


async def test_facts_follow_a_user_and_messages_a_conversation(agent, conversation):
    await agent.ask(conversation, "Remember that I camp in winter")

    def recalled(user, thread):
        system, *earlier = agent.memory.recall(Conversation(user, thread), "")
        return "camp in winter" in system["content"], len(earlier)

    assert recalled("customer", "one") == (True, 2)
    assert recalled("customer", "two") == (True, 0)
    assert recalled("other", "one") == (False, 0)


async def test_old_messages_become_a_summary(agent, conversation):
    for number in range(4):
        await agent.ask(conversation, f"{number} + 10")
    system, *recent = agent.memory.recall(conversation, "")
    assert system["content"].endswith("0 + 10 -> 0 + 10 = 10\n1 + 10 -> 1 + 10 = 11")
    assert [message["content"] for message in recent[::2]] == ["2 + 10", "3 + 10"]


async def test_a_run_cancelled_after_every_tool_ends_the_same_and_repeats_no_tool(agent, events):
    expected = (await agent.ask(Conversation("customer", "calm"), REPORT)).answer
    expected_tools = ended(events, "tool")
    events.clear()

    class Impatient(Audience):
        async def on_message(self, message):
            if message["role"] == "tool":
                asyncio.current_task().cancel()
                await asyncio.sleep(0)

    conversation = Conversation("customer", "impatient")
    run = asyncio.create_task(agent.ask(conversation, REPORT, Impatient()))
    while await asyncio.wait([run]) and run.cancelled():
        run = asyncio.create_task(agent.resume(conversation, Impatient()))
    assert run.result().answer == expected
    assert ended(events, "tool") == expected_tools
    assert ended(events, "agent") == [("answer", "cancelled")] * 5 + [("answer", "ok")]


async def test_an_approval_outlives_the_agent_and_a_retry_is_no_approval(
    agent, conversation, tmp_path
):
    assert (await agent.ask(conversation, "Refund order 1042")).answer is None
    restarted = type(agent)("test", agent.model, tmp_path)
    assert (await restarted.resume(conversation)).answer is None
    assert "is refunded" in (await restarted.resume(conversation, approved=True)).answer
    with pytest.raises(AgentError, match="nothing to carry on"):
        await restarted.resume(conversation, approved=True)


async def test_a_recurring_job_survives_a_failure_until_it_is_cancelled(agent, events, load):
    divisors, ran_out = [1, 0, 1], asyncio.Event()

    async def divide():
        if not divisors:
            ran_out.set()
            await asyncio.Event().wait()
        return 1 / divisors.pop()

    timer = schedule(agent.observability, divide, 0, repeat=True)
    await ran_out.wait()
    timer.cancel()
    await asyncio.wait([timer])
    assert load(events).rows("select status, runs, failures, last_error from schedules") == [
        ["cancelled", 4, 1, "ZeroDivisionError: division by zero"]
    ]


async def test_tasks_complete_fail_are_cancelled_and_archived(agent, events, tmp_path):
    queue = TaskQueue(agent, tmp_path)
    good = queue.add("good", ["1 + 1", "2 + 2"])
    bad = queue.add("bad", ["Tell me when order 1043 has shipped"])
    unwanted = queue.add("unwanted", ["3 + 3"])
    stopped = queue.add("stopped", ["4 + 4", "5 + 5", "6 + 6"])

    class CancelAtTen(Audience):
        async def on_text(self, piece):
            if piece == " 10":
                queue.move(stopped, "cancelled")

    assert queue.move(unwanted, "cancelled")
    assert not queue.move(good, "archived")
    await queue.work(CancelAtTen())
    assert [
        (task.status, task.answers) for task in map(queue.get, [good, bad, unwanted, stopped])
    ] == [
        ("completed", ["1 + 1 = 2", "2 + 2 = 4"]),
        ("failed", []),
        ("cancelled", []),
        ("cancelled", ["4 + 4 = 8"]),
    ]
    assert ended(events, "task") == [("good", "ok"), ("bad", "error"), ("stopped", "cancelled")]
    assert queue.move(bad, "archived")
    assert not queue.move(bad, "running")
