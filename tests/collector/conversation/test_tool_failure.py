"""Which results say that their tool failed."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents_devtools_collector.conversation.tool_failure import failure_in

LONG = "a line of output, {with: [marks]}\n" * 3_000


def parts(text):
    return [{"type": "text", "text": text}]


FAILED_TEXTS = [
    "Error: no such user", "error: denied", "Error executing tool x: boom", "ERROR: 1",
    "Traceback (most recent call last):", "KeyError('a')", "<tool_use_error>no</tool_use_error>",
    "An error occurred while running the tool.", "Error reading file: no such file",
    "Error reading file config.yaml: No such file", "Error fetching https://a.example/b.c: 404",
    "requests.exceptions.ConnectTimeout: timed out", "httpx.ReadTimeout: no answer",
    "psycopg.errors.UniqueViolation: twice", "PermissionDenied: not yours",
    "fatal: not a git repository", "Payment failed: card declined",
    "Request failed with status code 500", "Command 'make' returned non-zero exit status 2.",
    "<returncode>2</returncode>\n<output>\nno\n</output>", "<returncode>-9</returncode>",
    f"<exception>late</exception>\n<returncode>-1</returncode>\n<output>{LONG}</output>",
    "Exit code: 1", "Exit code 127\nsh: x: not found", "exitcode: 1 (execution failed)\nno",
    f"{LONG}\nExit code: 1\n[Command failed with exit code 1]",
    f"{LONG}[Command failed with exit code 2]\n[Output was truncated due to size limits]",
    "Wall time: 1 s\nProcess exited with code 1\nOutput:\nExit code: 0",
    "CompletedProcess(args=['ls', 'x'], returncode=2, stdout=b'', stderr=b'no x')",
    "Script failed\nWall time 0.1 seconds\nOutput:\nReferenceError: x", "Operation failed.",
    "Outcome(success=False, message='declined')",
    '{"success": false, "rows": [{"a": "cut sh…(truncated)',
    "{'when': datetime.date(2026, 1, 1), 'rows': [{'a': 1}], 'ok': False}",
]  # fmt: skip
FINE_TEXTS = [
    "", "No error", "Error rate is 0.1%", "Errors: 0", "Error: None", "Exceptional service",
    "Error handling in Python is done with try.", "Error handling: use try.",
    "ERROR 2026-01-01 disk full", "ConnectTimeout: 30", "Timeout: thirty seconds",
    "Failed: 0, passed: 12", "Tests failed: 0", "The bank failed in 1929.",
    "<returncode>0</returncode>\n<output>\nError: in the log\nExit code: 1\n</output>",
    "Exit code: 0\nOutput:\nError: in the log\nExit code: 1",
    "Error: in the log\n[Command succeeded with exit code 0]",
    "Exit code: 1\n[Command succeeded with exit code 0]", f"{LONG}Exit code: 1\n{LONG}",
    "Exit code 1 means that something failed.", "    Exit Code:    1", "exit_code = 1",
    "CompletedProcess(args='cat log', returncode=0, stdout='returncode=1, ok=False')",
]  # fmt: skip
FAILED_DATA = [
    {"error": "down"}, {"tool": "x", "error": "no berth"}, {"error": {"code": 7}},
    {"success": False, "message": "card declined"}, {"ok": False}, {"status": "failed"},
    {"id": 1, "status": "ERROR"}, {"returncode": 1, "output": "no"}, {"exitCode": -1},
    {"stdout": LONG, "exit_code": 2}, {"success": True, "returncode": 1},
    {"content": parts("no"), "isError": True}, {"result": "Error: down"},
]  # fmt: skip
FINE_DATA = [
    {"error": None, "data": 1}, {"error": ""}, {"error": False}, {"error": 0.02}, {"error": []},
    {"error": "none"}, {"error": {"code": 0, "message": ""}}, {"success": 0, "failed": 3},
    {"returncode": 0, "output": "Error: in the log"}, {"returncode": 0, "error": "a warning"},
    {"returncode": None}, {"success": True, "error": "a warning"}, {"status": "shipped"},
    {"order": {"status": "failed"}}, {"note": "'ok': False, \"ok\": false"}, {"type": ["a"]},
    {"title": "Error: a story", "text": "Error: once"}, {"stdout": LONG, "exit_code": 0},
    [{"status": "failed"}, {"error": "x"}], [{"text": "Error: x", "id": 1}], [], 0, False,
    {"result": [{"success": False}]}, {"content": parts("fine"), "isError": False},
]  # fmt: skip
WRAPPED = [
    lambda text: text,
    parts,
    json.dumps,
    lambda text: {"result": text},
    lambda text: {"content": parts(text), "isError": False},
    lambda text: {"type": "tool", "data": {"type": "tool", "content": text, "status": "success"}},
]


@pytest.mark.parametrize(
    ("texts", "is_failure"), [(FAILED_TEXTS, True), (FINE_TEXTS, False)], ids=["failed", "fine"]
)
def test_a_text_in_any_wrapper(texts, is_failure):
    assert not [
        (number, text[-80:])
        for text in texts
        for number, wrap in enumerate(WRAPPED[:3] if LONG in text else WRAPPED)
        if bool(failure_in({"content": wrap(text)})) != is_failure
    ]


@pytest.mark.parametrize("form", [lambda one: one, json.dumps, repr], ids=["data", "json", "repr"])
def test_data_in_any_form(form):
    assert not [str(one)[-80:] for one in FAILED_DATA if not failure_in({"content": form(one)})]
    assert not [str(one)[-80:] for one in FINE_DATA if failure_in({"content": form(one)})]


@pytest.mark.parametrize(
    ("message", "error"),
    [
        ({"content": {"success": False, "message": "declined"}}, "declined"),
        ({"content": "{'error': {'message': 'down'}}"}, "down"),
        ({"content": repr({"ok": False, "error": "it's\ndown"})}, "it's\ndown"),
        ({"content": {"error": {"message": "down"}}}, "down"),
        ({"content": {"returncode": 2, "stdout": "a", "stderr": "no x"}}, "Exit code 2\nno x"),
        ({"content": {"content": parts("no"), "isError": True}}, "no"),
        ({"content": "no", "is_error": True}, "no"),
        ({"is_error": True}, "The tool failed"),
        ({"content": f"Error: {LONG}"}, f"Error: {LONG}"[:2_000]),
    ],
    ids=lambda one: str(one)[:30],
)
def test_the_error_is_the_reason_that_the_result_gives(message, error):
    assert failure_in(message) == error


_MARKS = [*"{}[]():,='\"\\b \n", "error", "ok", "False", "type", "text", "A(a=", "{'"]


@given(st.lists(st.sampled_from(_MARKS)).map("".join))
def test_no_text_raises(text):
    failure_in({"content": text})
