"""The chat keeps each sub-agent's exchange together, and names it."""

import pytest
from playwright.sync_api import expect

from tests.collector.sources.test_session_logs import jsonl, reply, result, use, user
from tests.support import event, span

pytestmark = pytest.mark.slow

OUTLINE = """(chat) => {
    const tell = (parent) => [...parent.children].flatMap((one) =>
        one.matches("section") ? [{ [one.ariaLabel]: tell(one) }]
        : one.matches(".thread") ? [tell(one)]
        : one.matches(".turn, .agent") ? (one.querySelector("a") ?? one).textContent : []);
    return tell(chat);
}"""


def outline(page):
    return page.locator(".chat").evaluate(OUTLINE)


def in_run(run, *events):
    return [one | {"payload": one["payload"] | {"runId": run}} for one in events]


def says(text, parent, at, took=2):
    return span(text, parent, at, took, kind="llm", output=text)


def start(name, parent, at, kind):
    started = event("span:start", at, spanId=name, parentId=parent, kind=kind)
    started["payload"]["name"] = name
    return started


def test_sub_agents_branches_and_handoffs(own_collector, visit):
    own_collector.send(
        *in_run(
            "nested",
            span("root", None, 0, 200, kind="agent"),
            says("first", "root", 1),
            span("ask a", "root", 10, 60, kind="tool"),
            span("A", "ask a", 11, 58, kind="agent"),
            span("B", "root", 12, 60, kind="agent"),
            *(says(f"a{at}", "A", at) for at in (13, 60)),
            *(says(f"b{at}", "B", at) for at in (15, 40, 65)),
            span("ask c", "A", 20, 30, kind="tool"),
            *(says(f"c{at}", "ask c", at) for at in (21, 45)),
            *(span(branch, "root", 100, 50) for branch in "xy"),
            *(
                says(f"{one}{at}", one, at)
                for one, at in zip("xyxy", range(101, 140, 10), strict=True)
            ),
            span("background", "root", 180, 19, kind="agent"),
            says("unasked", "background", 195),
            span("model", "root", 189, 4, attributes={"framework_step": True}),
            says("last", "model", 190),
        ),
        *in_run(
            "handed",
            span("top", None, 0, 50, kind="agent"),
            says("hello", "top", 1),
            span("transfer", "top", 5, kind="handoff"),
            span("Billing", "top", 10, 20, kind="agent"),
            says("refunded", "Billing", 11),
        ),
    )
    page = visit(own_collector, "tab=runs&run=nested")
    assert outline(page) == [
        "first",
        "ask a",
        {"A": ["a13", "ask c", {"ask c": ["c21", "c45"]}, "a60"]},
        {"B": ["b15", "b40", "b65"]},
        {"x": ["x101", "x121"]},
        {"y": ["y111", "y131"]},
        {"background": ["unasked"]},
        "last",
    ]
    page.goto(f"{own_collector.url}/#tab=runs&run=handed")
    expect(page.locator(".chat")).to_contain_text("refunded")
    assert outline(page) == ["hello", "transfer", "Billing", "refunded"]


def test_a_long_chat_follows_the_sub_agent_at_work_and_pages(own_collector, visit):
    own_collector.send(
        *in_run(
            "long",
            start("lead", None, 0, "agent"),
            start("Slow", "lead", 1, "agent"),
            span("Quick", "lead", 2, 500, kind="agent"),
            *(says(f"slow {n}", "Slow", 10 + n * 10) for n in range(40)),
            *(says(f"quick {n}", "Quick", 15 + n * 10) for n in range(40)),
        )
    )
    page = visit(own_collector, "tab=runs&run=long")
    chat = page.locator(".chat")
    expect(chat.get_by_text("slow 39")).to_be_in_viewport()
    own_collector.send(*in_run("long", says("slow 40", "Slow", 600)))
    expect(chat.get_by_text("slow 40")).to_be_in_viewport()
    (onward := chat.get_by_role("button", name="Next")).press("Enter")
    expect(chat.locator(".thread-head")).to_contain_text(["Quick(continued)"])
    assert outline(page) == [{"Quick": [f"quick {n}" for n in range(9, 40)]}]
    expect(onward).to_be_disabled()
    expect(onward).to_be_focused()


def test_loops_that_share_a_tool_are_told_apart_by_their_messages(own_collector, visit):
    def loop(city, at):
        asked = [{"role": "user", "content": f"Weather in {city}?"}]
        wanted = {"id": city, "type": "function", "function": {"name": "look", "arguments": "{}"}}
        said = {"role": "assistant", "content": f"Looking at {city}", "tool_calls": [wanted]}
        history = [*asked, said, {"role": "tool", "tool_call_id": city, "content": "Rain"}]
        answer = {"role": "assistant", "content": f"Rain in {city}"}
        yield span(f"{city} 1", "fan", at, 10, kind="llm", input=asked, output=said)
        yield span(city, "fan", at + 11, 5, kind="tool", attributes={"tool_call_id": city})
        yield span(f"{city} 2", "fan", at + 20, 10, kind="llm", input=history, output=answer)

    around = [span("main", None, 0, 90, kind="agent"), span("fan", "main", 1, 80, kind="tool")]
    own_collector.send(*in_run("fanned", *around, *loop("Oslo", 2), *loop("Rome", 4)))
    page = visit(own_collector, "tab=runs&run=fanned")
    expect(page.locator(".thread-head .task")).to_have_text(
        ["Weather in Oslo?", "Weather in Rome?"]
    )
    assert outline(page) == [
        "fan",
        {"Conversation 1": ["Looking at Oslo", "Oslo", "Rain in Oslo"]},
        {"Conversation 2": ["Looking at Rome", "Rome", "Rain in Rome"]},
    ]


def test_claude_code_s_sub_agents_go_by_their_type_and_task(start_collector, visit, tmp_path):
    lines = [user(1, "Review")]
    for n, kind in enumerate(("Explore", "Plan")):
        lines.append(
            reply(2 + n / 10, "m", use(f"t{n}", "Task", subagent_type=kind, prompt=f"Job {n}"))
        )
        own = [user(3 + n, f"Job {n}"), reply(5 + n, f"a{n}", use(f"r{n}", "Read"))]
        own += [result(7 + n, f"r{n}", "text"), reply(9 + n, f"b{n}", f"Done {n}")]
        (folder := tmp_path / "s1/subagents").mkdir(parents=True, exist_ok=True)
        marked = (one | {"isSidechain": True, "agentId": kind} for one in own)
        (folder / f"agent-{kind}.jsonl").write_bytes(jsonl(marked))
    for n, kind in enumerate(("Explore", "Plan")):
        lines.append(result(11 + n, f"t{n}", "Done", toolUseResult={"agentId": kind}))
    (tmp_path / "s1.jsonl").write_bytes(jsonl([*lines, reply(14, "end", "All good")]))
    collector = start_collector("open", tmp_path)
    [run] = collector.column("select run_id from runs")
    page = visit(collector, f"tab=runs&run={run}")
    expect(page.locator(".thread-head .task")).to_have_text(["Job 0", "Job 1"])
    assert outline(page)[1:] == [
        "Task",
        {"Explore": ["The model asks for Read", "Read", "Done 0"]},
        "Task",
        {"Plan": ["The model asks for Read", "Read", "Done 1"]},
        "All good",
    ]
