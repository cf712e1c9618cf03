"""What a tool did: its requests and commands. And commands that a reply wrote as text."""

import pytest

from agents_devtools._program.steps import path_without_secrets

GETS = {
    "urllib": "urllib.request.urlopen(urllib.request.Request(url, headers=headers)).close()",
    "requests": "import requests; requests.get(url, headers=headers)",
    "httpx": "import httpx; httpx.get(url, headers=headers)",
    "aiohttp": "asyncio.run(by_aiohttp(url, headers))",
}


@pytest.mark.parametrize("library", GETS)
def test_requests_inside_a_tool_are_its_steps(program, library):
    program.run(f"""
    async def by_aiohttp(url, headers):
        import aiohttp
        async with aiohttp.ClientSession() as session, session.get(url, headers=headers): pass
    def get(url, headers={{"X-Note": "made-up"}}):
        try: {GETS[library]}
        except Exception: pass
    def look():
        for url in (SERVER + "/orders/7?q=made-up", SERVER + "/missing", "http://127.0.0.1:1/a?q=made-up"):
            get(url)
    get(SERVER + "/outside")
    loop([[["look", {{}}]]], {{"look": look}})
    """)
    host = program.env["SERVER"].removeprefix("http://")
    assert program.tree("name, status, attributes -> 'status_code'")[2:-1] == [
        [f"GET {host}/orders/7", "ok", 200, "look"],
        [f"GET {host}/missing", "error", 404, "look"],
        ["GET 127.0.0.1:1/a", "error", None, "look"],
    ]
    assert "made-up" not in program.everything_sent()


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("/bot123456789:AAE-made9up_Tok3nXyZ/sendMessage", "/[redacted]/sendMessage"),
        ("/services/T0A1/B0B2/qWzXnYtRvKmPsLdHfGbJcAeU", "/services/T0A1/B0B2/[redacted]"),
        ("/ping/0a1b2c3d-0000-4000-8000-123456789012", "/ping/[redacted]"),
        ("/v1/token/opensesame/quota", "/v1/token/[redacted]/quota"),
        ("/cart;jsessionid=made-up", "/cart"),
        ("/v6/plainword/latest", "/v6/[redacted]/latest"),
        *((one, one) for one in (
            "/wiki/2024_Summer_Olympics", "/v1/getUserAccountById/1042", "/keys/list",
            "/blog/2026-12-31/top-10-things-to-do", "/api/v2/internationalization",
        )),
    ],
)  # fmt: skip
def test_a_secret_in_a_path_is_redacted(path, shown, monkeypatch):
    monkeypatch.setenv("RATES_API_KEY", "plainword")
    assert path_without_secrets(path) == shown


def test_commands_inside_a_tool_are_its_steps(program):
    program.run("""
    async def awaited(): await (await asyncio.create_subprocess_shell("exit 4")).wait()
    def build():
        subprocess.run(["sh", "-c", "echo no rule >&2; exit 2"], capture_output=True)
        subprocess.call("true")
        os.system("exit 3")
        asyncio.run(awaited())
        for command in (["no-such-program"], ["sleep", "60"]):
            try: subprocess.run(command, timeout=0.05)
            except Exception: pass
        global left
        left = subprocess.Popen(["sleep", "61"])
    loop([[["build", {}]]], {"build": build})
    left.kill(), left.wait()
    """)
    assert program.tree("name, status, left(error, 20)")[2:-1] == [
        ["sh -c 'echo no rule >&2; exit 2'", "error", "Exit code 2: no rule", "build"],
        ["true", "ok", None, "build"],
        ["exit 3", "error", "Exit code 3", "build"],
        ["exit 4", "error", "Exit code 4", "build"],
        ["no-such-program", "error", "FileNotFoundError: [", "build"],
        ["sleep 60", "error", "TimeoutExpired", "build"],
        ["sleep 61", "unknown", None, "build"],
    ]


ACTS = """
    def act(*turns, report=lambda done: f"It printed: {done.stdout}", wrap=lambda command: command):
        history = planning(*turns)
        while "```" in (said := ask(history))["content"]:
            command = said["content"].split("```")[1].removeprefix("sh").strip()
            subprocess.run(["git", "--version"], capture_output=True)
            done = subprocess.run(["sh", "-c", wrap(command)], capture_output=True, text=True)
            history += [said, {"role": "user", "content": report(done)}]
    steps = [f"Let me see.\\n```sh\\n{one}\\n```" for one in ("echo two words", "exit 2", "true")]
"""


@pytest.mark.parametrize("wrap", ["command", "f'cd / && {command}'"])
def test_commands_that_a_reply_wrote_are_its_tools(program, wrap):
    program.run(f"{ACTS}    act(*steps, wrap=lambda command: {wrap})")
    assert program.rows("status, spans") == [["ok", 8]]
    assert program.tools("input ->> 'command', error, output") == [
        ["echo two words", None, "two words\n"], ["exit 2", "Exit code 2", ""], ["true", None, ""],
    ]  # fmt: skip


def test_a_message_without_the_output_is_a_new_turn(program):
    program.run(f"{ACTS}    act(steps[0], report=lambda done: 'Thanks. And now?')")
    assert program.rows("status, spans") == [["ok", 3], ["ok", 1]]


def test_a_command_in_the_arguments_of_a_tool_that_is_not_found_is_that_tool(program):
    program.run("""
    def use(_, requests):
        return [subprocess.call(given["cmd"], shell=True) for _, given in requests]
    loop([[["shell", {"cmd": "true"}], ["shell", {"cmd": "exit 1"}]]], {}, use)
    """)
    assert program.tools("name, input ->> 'cmd', error, inferred") == [
        ["shell", "true", None, False], ["shell", "exit 1", "Exit code 1", False],
    ]  # fmt: skip


def test_code_that_is_run_from_a_file_is_a_command_too(program):
    program.run("""
    history = planning("```python\\nprint(6 * 7)\\n```")
    with open("step.py", "w") as file:
        file.write((said := ask(history))["content"].split("\\n")[1])
    printed = subprocess.check_output([sys.executable, "step.py"], text=True)
    ask([*history, said, {"role": "user", "content": f"It printed {printed}"}])
    """)
    assert program.tools("input ->> 'command', output") == [["print(6 * 7)", "42\n"]]
    assert program.rows("status") == [["ok"]]


def test_a_failed_command_that_the_model_was_told_of_explains_no_exit_status(program):
    program.run(f"{ACTS}    act(*steps)\n    sys.exit(1)", 1)
    assert program.rows("error") == [["The program exited with status 1"]]
