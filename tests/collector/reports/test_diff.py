import json

import pytest

from tests.collector.stories import calls, run, span
from tests.histories import prose
from tests.support import Collector, cli, write_recording


def answering(id, tools, answer, tokens, system="Be brief.", at=0):
    prompt = [{"role": "system", "content": system}, {"role": "tool", "tool_call_id": id}]
    return run(
        id,
        span(id, "llm", "chat", at + 1, input=prompt, inputTokens=tokens, costUsd=tokens / 1000),
        *(calls(id, [given], name, at + 100 * n) for n, (name, given) in enumerate(tools, 1)),
        at=at,
        input="Where is my order?",
        output=answer,
    )


def paying(id, *within, **marks):
    call = span(id, "llm", "chat", 1, inputTokens=100, costUsd=0.1, **marks)
    return run(id, call, span(id, "tool", "refund", 20, id="pay", **marks), *within)


TOOLS = [("search", {"q": "tent"}), ("sql", {"id": 1})]
LONG = prose(200_000)
ROWS = [{"id": n, "state": "sent"} for n in range(3000)]
HIDDEN = {
    "late": (f"{LONG} paid {LONG} sent", f"{LONG} owed {LONG} lost"),
    "text": (json.dumps(ROWS), json.dumps([*ROWS[:-1], {"id": "2999", "state": "sent"}])),
    "type": (1042, "1042"),
    "truth": (1, True),
    "null": (None, "null"),
    "empty": (None, ""),
    "space": ("a b", "a  b"),
    "unseen": ("ab", "a\u200bb"),
    "signature": ("Ann", "Bob"),
    "long": ("x", "y" * 500 + "middle" + "y" * 500),
}


def giving(id, side, **more):
    result = {name: values[side] for name, values in HIDDEN.items()} | more
    return run(id, span(id, "tool", "read", output=result))


RUNS = [
    *giving("plain", 0, gone=None),
    *giving("subtle", 1),
    *answering("base", TOOLS, "On its way.", 100),
    *answering("same", TOOLS, "On its way.", 100),
    *answering("prompt", TOOLS, "On its way.", 100, system="Be thorough."),
    *paying("paid", span("paid", "step", "POST /refunds", 21, parent="pay")),
    *paying("served", replayed=True),
    *answering("extra", [("search", {"q": "stove"}), *TOOLS], "On its way.", 100),
]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    path = write_recording(tmp_path_factory.mktemp("diff") / "runs.ndjson", RUNS)
    collector = Collector("open", path)
    yield collector.url
    collector.stop()


def compare(url, other, *flags):
    return cli("diff", "--url", url, "--run", "base", "--run", other, "--exit-code", *flags)


def test_runs_that_differ_only_in_ids_are_the_same(url):
    done = compare(url, "same")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "The same steps in 1 run.")


def test_a_replay_is_marked_and_is_no_saving_and_what_a_served_tool_skips_is_no_change(url):
    arguments = "diff", "--url", url, "--run", "paid", "--run", "served", "--exit-code"
    done = cli(*arguments)
    assert done.returncode == 0, done.stdout
    assert "Cost          $0.100 → $0.00 (replayed)\n" in done.stdout
    result = json.loads(cli(*arguments, "--format", "json").stdout)
    assert [result[side]["replayed"] for side in ("before", "after")] == [None, "wholly"]
    assert [step["after"]["replayed"] for step in result["runs"][0]["steps"]] == [False, True, True]


def test_a_changed_prompt_is_located(url):
    done = compare(url, "prompt")
    assert done.returncode == 1
    assert "First divergence: step 2, llm chat (changed)" in done.stdout
    assert 'input[0].content: "Be brief." → "Be thorough."' in done.stdout


def test_an_extra_call_is_added_and_its_like_still_matches(url):
    [compared] = json.loads(compare(url, "extra", "--format", "json").stdout)["runs"]
    changes = [step["change"] for step in compared["steps"]]
    assert (changes, compared["first_divergence"]) == (["same", "same", "added", "same", "same"], 2)


def test_every_difference_shows_and_what_is_left_out_can_be_had(url):
    arguments = "diff", "--url", url, "--run", "plain", "--run", "subtle"
    assert "(7 differences cut or left out; --all shows everything)" in cli(*arguments).stdout
    said = cli(*arguments, "--all").stdout
    for words in (
        "[-paid-]{+owed+}", "[-sent-]{+lost+}", '{+"+}2999{+"+}', 'type: 1042 → "1042"',
        "truth: 1 → true", 'null: null → "null"', 'empty: null → ""', "space: a {+␣+}b",
        r'"ab" → "a\u200bb"', '"Ann" → "Bob"', "ymiddley", "gone: null → (none)",
    ):  # fmt: skip
        assert words in said
    assert len(said) < 3000


def test_two_recordings_diverge_at_the_cause_and_not_at_the_answer(tmp_path):
    other = run("other", at=5000, input="Hello")
    changed = [TOOLS[0], ("sql", {"id": 2})]
    before = write_recording(tmp_path / "a.ndjson", answering("a", TOOLS, "Sent.", 100) + other)
    after = write_recording(
        tmp_path / "b.ndjson", other + answering("b", changed, "Lost.", 150, at=9000)
    )
    done = cli("diff", before, after, "--row", 1)
    assert done.returncode == 0
    for words in (
        "First divergence: step 4, tool sql (changed)",
        "input.id: 1 → 2",
        "Steps differ in 1 of 1 run.",
        "Input tokens  100 → 150 (+50, +50%)",
        "Cost          $0.100 → $0.150 (+$0.0500, +50%)",
    ):
        assert words in done.stdout
    assert "Output tokens" not in done.stdout


def test_wrong_usage_is_named(url):
    assert "There is no run 'gone'" in compare(url, "gone").stderr
    assert cli("diff", "--run", "base").returncode == 2


@pytest.mark.slow
def test_the_whole_request_is_compared(tmp_path):
    def recording(name, **request):
        tools = [{"name": "tide", "description": request.pop("description", "Tides")}]
        body = {"temperature": 0, "tools": tools, "previous_response_id": name} | request
        events = run("r", span("r", "llm", "chat", 1, input="Hello", request=body))
        return write_recording(tmp_path / f"{name}.ndjson", events)

    base, changed = recording("base"), recording("changed", temperature=1, description="Moon")
    assert "The same steps" in cli("diff", base, recording("same")).stdout
    said = cli("diff", base, changed).stdout
    assert "request.temperature: 0 → 1" in said
    assert 'request.tools[0].description: "Tides" → "Moon"' in said


def test_messages_added_in_the_middle_leave_the_later_ones_the_same(tmp_path):
    def asked(id, *tools):
        messages = [{"role": "user", "content": "Lend me Dune"}]
        for name in tools:
            call = {"id": id + name, "function": {"name": name, "arguments": "{}"}}
            messages.append({"role": "assistant", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": id + name, "content": f"{name} done"})
        events = run(id, span(id, "llm", "chat", input=messages))
        return write_recording(tmp_path / f"{id}.ndjson", events)

    files = asked("a", "find", "lend"), asked("b", "log_in", "find", "count", "lend")
    [compared] = json.loads(cli("diff", *files, "--format", "json").stdout)["runs"]
    [step] = [one for one in compared["steps"] if one["kind"] == "llm"]
    assert [(one["path"], one["before"]) for one in step["differences"]] == [
        (f"[{place}]", None) for place in (1, 2, 5, 6)
    ]


def test_runs_with_the_same_prompt_are_paired_by_what_was_said_before(tmp_path):
    def chat(name, *order):
        turns = [(who, f"I am {who}") for who in ("ann", "bob")]
        turns += [(who, "Thanks") for who in order]
        runs = (
            run(f"{name}{n}", at=n, input=text, output=f"For {who}", conversationId=name + who)
            for n, (who, text) in enumerate(turns)
        )
        return write_recording(tmp_path / f"{name}.ndjson", [one for told in runs for one in told])

    done = cli("diff", chat("a", "ann", "bob"), chat("b", "bob", "ann"))
    assert done.stdout.startswith("The same steps in 4 runs.")


def sending(tmp_path, name, messages, **request):
    sent = {"input": messages, "request": {"messages": messages} | request}
    return write_recording(tmp_path / f"{name}.ndjson", run("r", span("r", "llm", "chat", **sent)))


@pytest.mark.slow
@pytest.mark.parametrize("size", [10, 20_000])
def test_a_window_that_has_slid_is_two_messages_gone_and_two_new(tmp_path, size):
    talk = [{"role": ("user", "assistant")[n % 2], "content": prose(size, n)} for n in range(8)]
    files = sending(tmp_path, "a", talk[:6]), sending(tmp_path, "b", talk[2:])
    [compared] = json.loads(cli("diff", *files, "--format", "json").stdout)["runs"]
    assert [(one["before"], one["after"]) for one in compared["steps"][1]["differences"]] == [
        (talk[0], None), (talk[1], None), (None, talk[6]), (None, talk[7]),
    ]  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("size", [10, 100_000])
def test_a_cache_marker_is_no_difference(tmp_path, size):
    text, marker = prose(size), {"cache_control": {"type": "ephemeral"}}
    block, tool = {"type": "text", "text": text}, {"name": "tide"}
    plain = sending(tmp_path, "a", [{"role": "user", "content": text}], system=text, tools=[tool])
    marked = sending(
        tmp_path, "b", [{"role": "user", "content": [block | marker]}],
        system=[block | marker], tools=[tool | marker, {"cachePoint": {}}], **marker,
    )  # fmt: skip
    assert cli("diff", plain, marked, "--exit-code").returncode == 0
