"""A crash, a failing exit and a hang show as such, and a run that had finished is not blamed."""

import pytest

from tests.support import wait_for

NICE = '"Weather in Nice?"'


def test_an_exception_in_a_tool_fails_the_run_with_its_stack(node):
    node.run(f"""
        async function getWeather() {{
          await new Promise((resolve) => setTimeout(resolve, 5));
          throw new TypeError("No forecast", {{ cause: new Error("DNS") }});
        }}
        await converse({NICE}, getWeather);
    """, status=1)  # fmt: skip
    assert node.runs("status, error") == [["error", "TypeError: No forecast"]]
    [[name, stack, causes]] = node.spans(
        "name, stack, causes", "kind = 'tool' and status = 'error'"
    )
    assert (name, stack[-1]) == ("get_weather", f"{node.line_of('throw new')} in getWeather")
    assert [cause["error"] for cause in causes] == ["Error: DNS"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "status", "expected"),
    [
        (f"converse({NICE}, () => 'Sun').then(JSON.parse)", 1, "SyntaxError"),
        (f"await converse({NICE}, () => new Promise(() => setTimeout(() => null.x)))", 1, "TypeE"),
        (f"await converse({NICE}, () => 'Sun'); process.exit(3)", 3, "The program exited with"),
        (f"await converse({NICE}, () => 'Sun'); process.exitCode = 3", 3, "The program exited"),
        (f"await converse({NICE}, () => Promise.reject('Out of luck'))", 1, "Out of luck"),
        (
            f"process.on('unhandledRejection', () => {{}}); converse({NICE}, () => null.x)",
            0,
            "TypeError",
        ),
        (
            "for await (const _ of await client.chat.completions.create("
            "request('Pause', { stream: true }))) null.x",
            1,
            "TypeError",
        ),
    ],
)
def test_work_that_fails_after_its_call_fails_its_run(node, source, status, expected):
    node.run(source, status=status)
    [[shown, error]] = node.runs("status, error")
    assert (shown, error[: len(expected)]) == ("error", expected)


def test_a_failing_exit_has_its_line(node):
    node.run(f"await converse({NICE}, () => 'Sun');\nprocess.exit(3);", status=3)
    [[stack]] = node.spans("stack", "kind = 'agent'")
    assert stack == [f"{node.line_of('process.exit')} in <anonymous>"]


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("process.on('SIGINT', () => process.exit(130)); process.kill(process.pid, 'SIGINT')", 130),
        ("process.kill(process.pid, 'SIGKILL')", -9),
    ],
)
def test_a_signal_loses_no_call_and_fails_no_finished_run(node, ending, status):
    node.run(f"await converse('Hello'); {ending}; await forever()", status=status)
    assert node.runs("status") == [["ok"]]


def test_only_the_conversation_that_threw_is_blamed(node):
    node.run(f"""
        await converse("Hello", null);
        let isWaiting = false;
        converse("Send it", () => ((isWaiting = true), forever()));
        while (!isWaiting) await new Promise((resolve) => setTimeout(resolve, 5));
        await converse({NICE}, () => null.x);
    """, status=1)  # fmt: skip
    assert node.runs("input, status") == [
        ["Hello", "ok"],
        ["Send it", "interrupted"],
        ["Weather in Nice?", "error"],
    ]


def test_a_loop_that_has_come_round_does_not_blame_its_last_job(node):
    node.run("""
        for (const job of [{ text: "Hello" }, null]) {
          const { text } = job;
          await converse(text, null);
        }
    """, status=1)  # fmt: skip
    assert node.runs("status") == [["ok"]]


def test_a_request_for_a_tool_with_no_sequel_is_unanswered_unless_it_was_forced(node):
    node.run(f"""
        const tool_choice = {{ type: "function", function: {{ name: "send_email" }} }};
        await client.chat.completions.create(request("Send it", {{ tool_choice }}));
        await converse({NICE}, () => null.x).catch(() => {{}});
    """)
    assert node.runs("status") == [["ok"], ["unanswered"]]


def test_a_servers_500_fails_the_run_of_that_request(node):
    node.run(f"""
        import {{ createServer }} from "node:http";

        const server = createServer((given, response) => {{
          given.resume().on("end", async () => {{
            await converse(given.url === "/good" ? "Hello" : {NICE}, () => "Sun");
            setImmediate(() => response.writeHead(given.url === "/good" ? 200 : 500).end());
          }});
        }}).listen(0, "127.0.0.1");
        await new Promise((resolve) => server.once("listening", resolve));
        const ask = (path) => fetch(`http://127.0.0.1:${{server.address().port}}${{path}}`);
        await Promise.all([ask("/bad"), ask("/good")]);
        server.close();
    """)
    assert sorted(node.runs("input, status, error")) == [
        ["Hello", "ok", None],
        ["Weather in Nice?", "error", "The server answered a GET request with 500"],
    ]


def test_a_hang_is_a_running_tool_even_if_it_blocks_the_process(node):
    block = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)"
    process = node.start(node.write(f"await converse({NICE}, () => {block})"))
    node.wait_for_spans("name, status", "kind = 'tool'", [["get_weather", "running"]])
    assert node.runs("status") == [["running"]]
    process.kill()
    wait_for(lambda: node.runs("status") == [["interrupted"]])
