"""Programs that build each request anew, as aider does: with examples, made-up replies, files
that move, a reminder at the end, and rounds in which they tell the model what went wrong."""

import pytest

from tests.collector.conversation.talks import Thread, asks, result, says, user

RUNS = """
    select dense_rank() over (order by opened), trim(split_part(input, chr(10), 1)), spans
    from (select *, min(first_seq) over (partition by conversation_id) as opened from runs)
    order by first_seq
"""
RULES = "Every edit must name its file, and quote the old lines exactly.\n" * 5
EXAMPLES = [
    user("Rename f"),
    says("Here is the edit to f."),
    user("That was an example."),
    says("Ok."),
]
REMINDERS = {
    "appended": lambda last: [user(f"{last['content']}\n\n{RULES}")],
    "system": lambda last: [last, {"role": "system", "content": RULES}],
    "none": lambda last: [last],
}
FEEDBACK = [
    "# 1 SEARCH/REPLACE block failed to match!\n\nNo such lines in a.py",
    "a.py\n<<<<<<< SEARCH\nx\n^^^ Expected `=======`",
    "\n# Fix any errors below, if possible.\n\na.py:3: bad indent",
    "I ran this command:\n\npytest\n\nAnd got this output:\n\n1 failed",
    "I added these files to the chat: b.py",
]


class Editor:
    def __init__(self, thread, reminder="appended"):
        self.thread, self.remind = thread, REMINDERS[reminder]
        self.done, self.current, self.edits = [], [], 0

    def send(self, text, reply):
        files = [
            user(f"The files now:\na.py, version {self.edits}"),
            says("Ok, I will edit those."),
        ]
        system = {"role": "system", "content": "You edit code."}
        before = [system, *EXAMPLES, *self.done, *files, *self.current]
        self.thread.call([*before, *self.remind(user(text))], says(reply))
        self.current += [user(text), says(reply)]

    def aside(self, instructions, messages, reply):
        told = "\n".join(f"{one['role'].upper()}: {one['content']}\n" for one in messages)
        system = {"role": "system", "content": instructions}
        self.thread.call([system, user(f"{told}\n# Diffs:\n{'+ x' * 99}")], says(reply))

    def edit(self, text, reply):
        self.send(text, reply)
        self.edits += 1
        self.done += [*self.current, user(f"Saved as version {self.edits}."), says("Ok.")]
        self.current = []


@pytest.fixture
def events():
    return []


@pytest.fixture(params=["", None], ids=["hook", "tap"])
def follows(request):
    return request.param


@pytest.mark.parametrize("reminder", REMINDERS)
def test_a_run_for_each_message_of_the_person(load, events, follows, reminder):
    for sender in ("first", "second"):  # the same words, in two processes
        editor = Editor(Thread(events, follows, sender), reminder)
        editor.edit("Fix add", "Done.")
        editor.edit("Add mul", "Here is mul.")
        for number, feedback in enumerate(FEEDBACK):
            editor.current += [user(feedback), says("Ok.")] * ("pytest" in feedback)
            (editor.send if number == 1 else editor.edit)(feedback, f"Try {number}.")
        editor.send("Thanks", "Ok.")
        editor.send("Traceback (most recent call last): why?", "A typo.")
    runs = [["Fix add", 1], ["Add mul", 7], ["Thanks", 1]]
    runs.append(["Traceback (most recent call last): why?", 1])
    assert load(events).rows(RUNS) == [[session, *run] for session in (1, 2) for run in runs]


def test_sessions_that_share_only_canned_messages_stay_apart(load, events, follows):
    thread = Thread(events, follows)
    editors = [Editor(thread), Editor(thread)]
    for text in ("Task", "More"):
        for editor, number in zip(editors, (1, 10), strict=True):
            editor.edit(f"{text} {number}", "Ok." if text == "Task" else "Done.")
    Editor(thread).send("Task 100", "Ok.")
    assert [row[:2] for row in load(events).rows(RUNS)] == [
        [1, "Task 1"], [2, "Task 10"], [1, "More 1"], [2, "More 10"], [3, "Task 100"],
    ]  # fmt: skip


def test_passages_before_a_question_are_not_kept_in_the_history(load, events, follows):
    thread = Thread(events, follows)
    thread.call([user("Passage one.\nQuestion: Is it open?")], says("Yes."))
    thread.call(
        [user("Is it open?"), says("Yes."), user("Passage two.\nQuestion: When?")], says("9")
    )
    assert [row[0] for row in load(events).rows(RUNS)] == [1, 1]


def test_a_call_that_is_given_a_transcript_is_a_side_call(load, events, follows):
    editor = Editor(Thread(events, follows))
    editor.edit("Fix the function add", "Here is the edit.")
    editor.aside("Write a commit message.", editor.done[:2], "fix: add")
    editor.aside("Write a commit message.", [user("Some other chat"), says("Its answer.")], "fix")
    editor.edit(FEEDBACK[1], "Here is another.")
    editor.aside("Write a commit message.", editor.done[4:6], "fix: add again")
    data = load(events)
    assert data.rows(RUNS) == [
        [1, "Fix the function add", 3],
        [1, "USER: Fix the function add", 1],
        [2, "USER: Some other chat", 1],
        [1, "USER: a.py", 1],
    ]
    assert data.column("select output from runs order by first_seq")[0] == "Here is another."


def test_a_summary_after_the_examples_keeps_the_conversation(load, events, follows):
    editor, summary = Editor(Thread(events, follows)), "I asked for two functions, and got them."
    editor.edit("Fix the function add", "Here is the edit.")
    editor.aside("Be brief about this chat.", editor.done, summary)
    editor.send("Why?", "It subtracted.")
    editor.done, editor.current = [user(f"We spoke before.\n{summary}"), says("Ok.")], []
    editor.send("Add div", "Here is div.")
    Editor(editor.thread).send("Start again", "Gladly.")
    assert [row[0] for row in load(events).rows(RUNS)] == [1, 1, 1, 1, 2]


def test_a_missing_call_that_said_ok_still_ended_its_turn(load, events):
    thread, asked = Thread(events), asks("save")
    talk = thread.call([user("Save")], asked)
    thread.call([*talk, result(asked, "saved"), says("Ok, saved."), user("Quit")], says("Bye."))
    assert [row[:2] for row in load(events).rows(RUNS)] == [[1, "Save"], [1, "Quit"]]
