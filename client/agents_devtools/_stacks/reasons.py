"""Recognise a stack that waits for a person or a debugger, so that it is not called stuck."""

import os
import re

from agents_devtools._stacks.places import StackEntry, line_of, own_path

_DEBUGGERS = ("bdb.py", "pdb.py", "pydevd")
_PROMPTS = {
    ("getpass.py", "unix_getpass"), ("getpass.py", "win_getpass"), ("termui.py", "prompt"),
    ("termui.py", "confirm"), ("kernelbase.py", "_input_request"), ("prompt.py", "prompt"),
    ("prompt.py", "prompt_async"),
}  # fmt: skip
_READS_INPUT = r"(?<![\w.])input\(|stdin(\.buffer)?\.read|\bin sys\.stdin\b"
_HANDS_ON_INPUT = r"(to_thread|run_sync|run_in_executor)\((\w+, )?(input|sys\.stdin\.read\w*)\b"


def reason_for(stack: list[StackEntry]) -> str | None:
    own = [place for place, (code, _) in enumerate(stack) if own_path(code.co_filename)]
    # Check only what the user's code called. A debugger further out has merely started it.
    deeper = stack[own[-1] + 1 :] if own else stack[-8:]
    names = [(os.path.basename(code.co_filename), code.co_name) for code, _ in deeper]
    if any(file.startswith(_DEBUGGERS) for file, _ in names):
        return "debugger"
    # A built-in such as `input` has no frame, so check the source line that calls it.
    is_asking = bool(stack) and _matches(_READS_INPUT, stack[-1])
    if is_asking or (own and _matches(_HANDS_ON_INPUT, stack[own[-1]])):
        return "person"
    return None if _PROMPTS.isdisjoint(names) else "person"


def _matches(pattern: str, frame: StackEntry) -> bool:
    names = frame[0].co_names
    return ("input" in names or "stdin" in names) and bool(re.search(pattern, line_of(*frame)))
